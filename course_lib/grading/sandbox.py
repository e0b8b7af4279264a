"""Running a student's notebook in a kernel of its own, and collecting the probes' replies.

The kernel gets a scratch folder and a bare environment. It is a separate process, not a jail:
student code has the rights of whoever runs the grader.
"""

import ast
import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from IPython.core.inputtransformer2 import TransformerManager
from nbformat import NotebookNode

from course_lib.files import PACKAGE
from course_lib.grading import values
from course_lib.grading.handout import PACKED
from course_lib.grading.probe import Request
from course_lib.notebooks.execution import KernelDidNotStart, execute
from course_lib.notebooks.io import new_notebook
from course_lib.progress import UNATTENDED

ISOLATION = "process"
CELL_SECONDS = 30
MAX_RESTARTS = 12
MAX_REPLY_BYTES = 50_000_000
PASSED_ON = ("PATH", "LANG", "LC_ALL", "SYSTEMROOT", "WINDIR", "LD_LIBRARY_PATH")

# The visible checks are not run again, and shell lines and installers do nothing.
PREAMBLE = """\
import course_lib.grading.probe
check = lambda *arguments: None
_shell = get_ipython()
_shell.system = _shell.getoutput = lambda *arguments, **options: []
for _magic in ("pip", "conda", "mamba", "micromamba", "uv"):
    _shell.register_magic_function(check, "line", _magic)
"""
PROBE = """\
from course_lib.grading.probe import answer_request as _answer_request
_answer_request({request!r}, {reply!r}, get_ipython().user_ns)
"""


@dataclass
class Run:
    replies: dict[str, Any] = field(default_factory=dict)  # by question
    unfinished: dict[str, str] = field(default_factory=dict)  # by question: why there is no reply
    notes: list[str] = field(default_factory=list)  # about cells that failed


def student_cells(notebook: NotebookNode) -> dict[str, str]:
    """The code to run, by a name that lets the student find the cell."""
    cells = {}
    for number, cell in enumerate(notebook.cells, start=1):
        if cell.cell_type == "code" and cell.source.strip() and not only_checks(cell.source):
            first_line = cell.source.strip().split("\n")[0][:50]
            cells[f"Cell {number} (`{first_line}`)"] = cell.source
    return cells


def only_checks(source: str) -> bool:
    try:
        statements = ast.parse(TransformerManager().transform_cell(source)).body
    except (SyntaxError, ValueError, RecursionError):
        return False
    if PACKED.search(source):
        return len(statements) == 2
    return all(isinstance(s, ast.Expr) and ast.unparse(s).startswith("check(") for s in statements)


def environment(scratch: Path) -> dict[str, str]:
    homes = ("HOME", "USERPROFILE", "TMPDIR", "TEMP", "TMP", "COURSE_DATA")
    return (
        {name: os.environ[name] for name in PASSED_ON if name in os.environ}
        | {name: str(scratch) for name in homes}
        | {"PYTHONPATH": str(PACKAGE.parent), "PYTHONUTF8": "1", UNATTENDED: "1", "USER": "student"}
        | {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": "", "HF_HUB_OFFLINE": "1"}
    )


def run_submission(
    notebook: NotebookNode, requests: Sequence[Request], seconds: Sequence[int]
) -> Run:
    """A cell or a probe that hangs or crashes is left out, and the rest is run again without it."""
    run, cells = Run(), student_cells(notebook)
    waiting = {
        request["name"]: (request, limit) for request, limit in zip(requests, seconds, strict=True)
    }
    errors: list[str] = []
    for _ in range(MAX_RESTARTS):
        with tempfile.TemporaryDirectory(prefix="grading-", ignore_cleanup_errors=True) as name:
            scratch = Path(name)
            probes = [write_probe(request, scratch) for request, _ in waiting.values()]
            execution = execute(
                new_notebook([PREAMBLE, *cells.values(), *probes]),
                folder=scratch,
                environment=environment(scratch),
                timeouts=[
                    120,
                    *[CELL_SECONDS] * len(cells),
                    *(limit for _, limit in waiting.values()),
                ],
                allow_errors=True,
            )
            replies = {question: read_reply(scratch / f"{question}.reply") for question in waiting}

        preamble, *executed = execution.notebook.cells
        if execution.stopped_at == 0 or error_in(preamble):
            cause = execution.reason or error_in(preamble)
            raise KernelDidNotStart(f"The grader's own first cell {cause}: run `course doctor`.")
        errors = [
            f"{label} {error_in(cell)}."
            for label, cell in zip(cells, executed, strict=False)
            if error_in(cell)
        ]
        steps = [*cells, *waiting]
        stopped = "" if execution.stopped_at is None else steps[execution.stopped_at - 1]
        for question, reply in replies.items():
            if reply is not None or not stopped:
                run.replies[question] = reply
                del waiting[question]
        if stopped in cells:
            run.notes.append(f"{stopped} {execution.reason}, so it was left out.")
            del cells[stopped]
        elif stopped in waiting:
            run.unfinished[stopped] = f"Your code {execution.reason}."
            del waiting[stopped]
        if not waiting:
            break
    run.unfinished |= dict.fromkeys(waiting, "Too many cells hung or crashed to get this far.")
    run.notes += errors
    return run


def write_probe(request: Request, scratch: Path) -> str:
    path = scratch / f"{request['name']}.request"
    path.write_bytes(values.encode(request))
    return PROBE.format(request=str(path), reply=str(path.with_suffix(".reply")))


def read_reply(path: Path) -> Any:
    try:
        usable = path.is_file() and path.stat().st_size <= MAX_REPLY_BYTES
        return values.decode(path.read_bytes()) if usable else None
    except (OSError, ValueError):
        return None


def error_in(cell: NotebookNode) -> str:
    errors = [output for output in cell.outputs if output.output_type == "error"]
    return f"raised {errors[0].ename}: {errors[0].evalue[:200]}" if errors else ""
