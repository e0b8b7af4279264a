"""Running the cells, then the probes. What hangs or crashes is left out, and the rest run again."""

import math
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nbformat import NotebookNode

from course_lib.files import write_atomically
from course_lib.grading import values
from course_lib.grading.key import Key
from course_lib.grading.sandbox.kernels import Sandbox
from course_lib.grading.source import definitions_in
from course_lib.notebooks.execution import Execution, KernelDidNotStart
from course_lib.notebooks.io import new_notebook

MAX_REPLY_BYTES = 20_000_000
PREAMBLE = "from course_lib.grading.sandbox.inside import prepare as _p; _p(get_ipython())"
PROBE = """\
from course_lib.grading.sandbox.inside import answer_request as _answer_request
_answer_request({request!r}, {reply!r}, get_ipython().user_ns)
"""


@dataclass
class Run:
    replies: dict[str, Any] = field(default_factory=dict)  # by question
    unfinished: dict[str, str] = field(default_factory=dict)  # by question: why there is no reply
    failures: dict[str, str] = field(default_factory=dict)  # by cell: what happened to it
    out_of_time: bool = False


def run_cells(sandbox: Sandbox, cells: dict[str, str], keys: Sequence[Key]) -> Run:
    """`cells` maps a label, by which the student can find a cell, to its code."""
    run, cells, waiting = Run(), dict(cells), {key.name: key for key in keys}
    deadline = time.monotonic() + sandbox.limits.submission_seconds
    while waiting and time.monotonic() < deadline:
        execution, replies = attempt(sandbox, cells, list(waiting.values()), deadline)
        for label, cell in zip(cells, execution.notebook.cells[1:], strict=False):
            if error := error_in(cell):
                run.failures.setdefault(label, error)
        stopped = (
            "" if execution.stopped_at is None else [*cells, *waiting][execution.stopped_at - 1]
        )
        for name, reply in replies.items():
            if reply is not None or not stopped:
                run.replies[name] = reply
                del waiting[name]
        if time.monotonic() >= deadline:
            break
        if stopped in cells:
            smaller = definitions_in(cells[stopped])
            if smaller and smaller != cells[stopped]:
                run.failures[stopped] = f"{execution.reason}, so only its definitions were used"
                cells[stopped] = smaller
            else:
                run.failures[stopped] = f"{execution.reason}, so it was left out"
                del cells[stopped]
        elif stopped in waiting:
            run.unfinished[stopped] = f"Your code {execution.reason}."
            del waiting[stopped]
    run.out_of_time = bool(waiting)
    too_long = f"The notebook had used all its {sandbox.limits.submission_seconds} seconds."
    run.unfinished |= dict.fromkeys(waiting, too_long)
    return run


def attempt(
    sandbox: Sandbox, cells: dict[str, str], keys: list[Key], deadline: float
) -> tuple[Execution, dict[str, Any]]:
    with sandbox.scratch() as scratch:
        files = [
            {kind: str(scratch / f"{key.name}.{kind}") for kind in ("request", "reply")}
            for key in keys
        ]
        notebook = new_notebook(
            [PREAMBLE, *cells.values(), *(PROBE.format(**pair) for pair in files)]
        )
        timeouts = [
            120,
            *[sandbox.limits.cell_seconds] * len(cells),
            *(key.seconds for key in keys),
        ]

        def before_cell(index: int) -> None:
            if index:
                timeouts[index] = min(
                    timeouts[index], max(1, math.ceil(deadline - time.monotonic()))
                )
            # Written only now, so that no cell can quote the hidden cases in an error.
            if (number := index - 1 - len(cells)) >= 0:
                write_request(Path(files[number]["request"]), keys[number])

        execution = sandbox.execute(notebook, scratch, timeouts, before_cell=before_cell)
        cause = (
            execution.reason if execution.stopped_at == 0 else error_in(execution.notebook.cells[0])
        )
        if cause:
            raise KernelDidNotStart(f"The grader's own first cell {cause}: run `course doctor`.")
        return execution, {
            key.name: read_reply(Path(pair["reply"])) for key, pair in zip(keys, files, strict=True)
        }


def write_request(path: Path, key: Key) -> None:
    with suppress(IsADirectoryError, PermissionError):
        write_atomically(
            path, values.encode(key.request())
        )  # replaces a link, and never follows it


def read_reply(path: Path) -> Any:
    try:
        usable = path.is_file() and not path.is_symlink() and path.stat().st_size <= MAX_REPLY_BYTES
        return values.decode(path.read_bytes()) if usable else None
    except (OSError, ValueError):
        return None


def error_in(cell: NotebookNode) -> str:
    errors = [output for output in cell.outputs if output.output_type == "error"]
    return f"raised {errors[0].ename[:80]}: {errors[0].evalue[:200]}" if errors else ""
