"""Running the cells, then the probes. What hangs or crashes is left out, and the rest run again."""

import math
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from nbformat import NotebookNode

from course_lib.files import write_atomically
from course_lib.grading.execution.kernels import Sandbox
from course_lib.grading.intake.answers import Program
from course_lib.grading.intake.source import definitions_in, statements_in
from course_lib.grading.questions import values
from course_lib.grading.questions.key import Key
from course_lib.notebooks.execution import Execution, KernelDidNotStart
from course_lib.notebooks.io import new_notebook

MAX_REPLY_BYTES = 20_000_000
PREAMBLE = "from course_lib.grading.execution.inside import prepare as _p; _p(get_ipython())"
PROBE = """\
from course_lib.grading.execution.inside import answer_request as _answer_request
_answer_request({request!r}, {reply!r}, get_ipython().user_ns)
"""


@dataclass
class Run:
    replies: dict[str, Any] = field(default_factory=dict)  # by question
    unfinished: dict[str, str] = field(default_factory=dict)  # by question: why there is no reply
    failures: dict[str, str] = field(default_factory=dict)  # by cell: what happened to it
    out_of_time: bool = False


def run_program(sandbox: Sandbox, program: Program, keys: Sequence[Key]) -> Run:
    run, cells, waiting = Run(), dict(program.cells), {key.name: key for key in keys}
    deadline = time.monotonic() + sandbox.limits.submission_seconds
    while waiting and time.monotonic() < deadline:
        execution, replies = attempt(
            sandbox, replace(program, cells=cells), list(waiting.values()), deadline
        )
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
            if smaller := cut_down(cells[stopped]):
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


def cut_down(source: str) -> str | None:
    """First without the code that only uses things, then without computed values too."""
    for calls in (True, False):
        smaller = definitions_in(source, calls=calls)
        if len(statements_in(smaller) or []) < len(statements_in(source) or []):
            return smaller
    return None


def attempt(
    sandbox: Sandbox, program: Program, keys: list[Key], deadline: float
) -> tuple[Execution, dict[str, Any]]:
    cells = program.cells
    with sandbox.scratch() as scratch:
        files = [
            {kind: str(scratch / f"{key.name}.{kind}") for kind in ("request", "reply")}
            for key in keys
        ]
        probes = [
            f"{program.preludes.get(key.name, '')}\n{PROBE.format(**pair)}"
            for key, pair in zip(keys, files, strict=True)
        ]
        notebook = new_notebook([PREAMBLE, *cells.values(), *probes])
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
