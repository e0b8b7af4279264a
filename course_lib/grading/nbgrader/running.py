"""Running an nbgrader assignment's notebook, and scoring its test cells as nbgrader does."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from nbformat import NotebookNode

from course_lib.grading.execution.limits import Budget, Stop
from course_lib.grading.execution.plans import Step
from course_lib.grading.execution.restarts import run_with_restarts
from course_lib.grading.execution.running import check_preamble, error_in, lay_out
from course_lib.grading.execution.sandbox import Sandbox
from course_lib.grading.intake.extra_files import ExtraFiles
from course_lib.grading.intake.long_experiments import without_experiments
from course_lib.grading.nbgrader.intake import RestoredNotebook
from course_lib.grading.questions.error_causes import GPU
from course_lib.grading.questions.metadata import is_long
from course_lib.grading.result import Cause, Flag, Mark
from course_lib.notebooks.io import new_notebook

PREAMBLE = (
    "from course_lib.grading.execution.in_kernel import prepare_nbgrader as _p;"
    " _p(get_ipython(), {folder!r}, {gpu}, {environment!r})"
)
AUTOGRADE = {"NBGRADER_EXECUTION": "autograde"}
VALIDATE = {"NBGRADER_EXECUTION": "validate", "NBGRADER_VALIDATING": "1"}
# One number as NumPy, torch or `decimal` shows it, such as np.float64(0.5) or tensor([0.5]).
WRAPPED_NUMBER = re.compile(
    r"(?:np\.(?:float|u?int)\d+|array|tensor|Decimal)\([\[']*([^,\s\[\]']+)[\]']*(?:,\s+\w+=.*)?\)"
)
FRACTION = re.compile(r"Fraction\((\d+), (\d+)\)")
LIKE_A_SCORE = re.compile(r"(?!\[?<).{0,40}(\d|False|nan|inf\b).{0,40}")
WRITABLE_BYTES = 5_000_000  # under nbgrader, a notebook may change its data files
CAUSES = {
    "ModuleNotFoundError": Cause.NO_PACKAGE,
    "ImportError": Cause.NO_PACKAGE,
    "FileNotFoundError": Cause.NO_FILE,
    "MemoryError": Cause.LIMIT,
    **dict.fromkeys(("PermissionError", "OSError", "URLError", "ConnectionError"), Cause.JAIL),
}


@dataclass
class ExecutedCells:
    cells: dict[int, NotebookNode] = field(default_factory=dict)  # by their place in the notebook
    stopped: dict[int, Stop] = field(default_factory=dict)


def run_cells(
    work: RestoredNotebook,
    tests: set[int],
    extra_files: ExtraFiles,
    sandbox: Sandbox,
    budget: Budget,
    environment: dict[str, str],
) -> ExecutedCells:
    """Run a notebook's cells in order. One that hangs or crashes is shortened or left out."""
    code = {str(i): c.source for i, c in enumerate(work.cells) if c.cell_type == "code"}
    long = [i for i in code if is_long(work.cells[int(i)])]
    shortened = without_experiments(code, long)[0]
    steps = [
        Step(
            i,
            code[i] if int(i) in tests and i not in long else shortened[i],
            is_test=int(i) in tests,
        )
        for i in code
    ]
    ran, gpu = ExecutedCells(), any(map(GPU.search, code.values()))

    def run_in_new_kernel(steps: list[Step]) -> tuple[Step | None, Stop | None]:
        with sandbox.scratch() as scratch:
            folder = lay_out(extra_files, scratch / "work", sandbox, WRITABLE_BYTES)
            preamble = PREAMBLE.format(folder=str(folder), gpu=gpu, environment=environment)
            notebook, at, stop = sandbox.execute(
                new_notebook([preamble, *(step.code for step in steps)]),
                scratch,
                [math.inf, *[sandbox.limits.cell_seconds] * len(steps)],
                lambda index: None,
                budget,
                keep_outputs=True,
            )
        check_preamble(notebook, at, stop)
        ran.cells |= {int(s.label): c for s, c in zip(steps, notebook.cells[1:at], strict=False)}
        return steps[at - 1] if at else None, stop

    for each in run_with_restarts(steps, run_in_new_kernel, budget):
        ran.stopped[int(each.step.label)] = each.stop
    if stop := budget.used_up():
        ran.stopped = dict.fromkeys(set(map(int, code)) - ran.cells.keys(), stop) | ran.stopped
    return ran


def score_of(cell: NotebookNode, points: float) -> tuple[float, str]:
    """Score a test cell: 0 after an error or stderr, and otherwise its value or its full points."""
    for output in cell.outputs:
        if output.output_type == "error":
            return 0.0, "error"
        if output.output_type == "stream" and output.name == "stderr":
            return 0.0, "stderr"
        if output.output_type == "execute_result":
            value = number_in(output.data.get("text/plain", ""))
            if value is None or not value >= 0:
                return points, "unreadable"
            if value > points:
                return 0.0, "too high"
            return value, "partial" if value < points else ""
    return points, ""


def number_in(text: str) -> float | None:
    """Read the one number that a cell's value shows, if it is one."""
    if fraction := FRACTION.fullmatch(text):
        return int(fraction[1]) / int(fraction[2])
    wrapped = WRAPPED_NUMBER.fullmatch(text)
    try:
        return float(wrapped[1] if wrapped else text)
    except ValueError:
        return None


def unreadable_value(cell: NotebookNode) -> tuple[str, Cause]:
    """Describe a test's value that is no score. It is only unusual if it does not resemble one."""
    output = next(each for each in cell.outputs if each.output_type == "execute_result")
    text = re.sub(r" at 0x[0-9a-fA-F]+", "", output.data.get("text/plain", ""))
    cause = Cause.UNREADABLE_SCORE if LIKE_A_SCORE.fullmatch(text) else Cause.UNUSUAL_VALUE
    shown = " ".join(text.split())[:80]
    return f"The tests ended with `{shown}`, which is no score, and got full points.", cause


def mark_test(
    name: str, points: float, place: int, has_hidden_tests: bool, ran: ExecutedCells
) -> tuple[Mark, list[Flag]]:
    """Return a test cell's mark, and any flags for it."""

    def flag(text: str, cause: Cause) -> Flag:
        return Flag(f"{name}: {text}", cause, name)

    if stop := ran.stopped.get(place):
        fault = f"Your code {stop.text}."
        return Mark(name, points, "no reply", faults=[fault]), [flag(fault, stop.cause)]
    cell = ran.cells[place]
    score, why = score_of(cell, points)
    if not why:
        return Mark(name, points, "correct", points), []
    if why == "unreadable":  # the points are nbgrader's
        return Mark(name, points, "correct", points), [flag(*unreadable_value(cell))]
    error = next((output.ename for output in cell.outputs if output.output_type == "error"), "")
    faults = {
        # The message of a hidden test may quote it.
        "error": f"The tests {f'raised {error[:80]}' if has_hidden_tests else error_in(cell)}.",
        "stderr": "The tests wrote a warning or a failure to stderr, which earns no points.",
        "too high": "The tests gave a score above the cell's points.",
        "partial": "The tests gave partial credit.",
    }
    unanswered = why == "error" and error == "NotImplementedError"
    mark = Mark(name, points, "unanswered" if unanswered else "wrong", score, [faults[why]])
    doubts = [(faults[why], Cause.FAILED_STATEMENT)] if why in ("stderr", "too high") else []
    return mark, [flag(*doubt) for doubt in doubts + list(error_causes(place, error, ran))[:1]]


def error_causes(place: int, error: str, ran: ExecutedCells) -> Iterator[tuple[str, Cause]]:
    """Yield errors that the machine may have caused, in this cell or in one above."""
    if error in CAUSES:
        yield f"The tests raised {error}.", CAUSES[error]
    for above in range(place) if error == "NameError" else ():
        if stop := ran.stopped.get(above):
            yield f"Cell {above + 1} {stop.text}.", stop.cause
        for output in ran.cells[above].outputs if above in ran.cells else ():
            if output.output_type == "error" and output.ename in CAUSES:
                yield f"Cell {above + 1} {error_in(ran.cells[above])}.", CAUSES[output.ename]
