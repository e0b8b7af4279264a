"""Running a plain nbgrader assignment's notebook, and scoring its test cells as nbgrader does."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from nbformat import NotebookNode

from course_lib.grading.execution.limits import Budget, Stop
from course_lib.grading.execution.running import check_preamble, cut_down, error_in, lay_out
from course_lib.grading.execution.sandbox import Sandbox
from course_lib.grading.intake.extra_files import SideFiles
from course_lib.grading.intake.long_experiments import without_experiments
from course_lib.grading.nbgrader.intake import Restored
from course_lib.grading.questions.error_causes import GPU
from course_lib.grading.questions.metadata import is_long
from course_lib.grading.result import Cause, Flag, Mark
from course_lib.notebooks.io import new_notebook

PREAMBLE = (
    "from course_lib.grading.execution.in_kernel import prepare_plain as _p;"
    " _p(get_ipython(), {folder!r}, {gpu})"
)
WRITABLE_BYTES = 5_000_000  # under nbgrader, a notebook may change its data files
CAUSES = {
    "ModuleNotFoundError": Cause.NO_PACKAGE,
    "ImportError": Cause.NO_PACKAGE,
    "FileNotFoundError": Cause.NO_FILE,
    "MemoryError": Cause.LIMIT,
    **dict.fromkeys(("PermissionError", "OSError", "URLError", "ConnectionError"), Cause.JAIL),
}


@dataclass
class Ran:
    cells: dict[int, NotebookNode] = field(default_factory=dict)  # by their place in the notebook
    stopped: dict[int, Stop] = field(default_factory=dict)


def run_cells(
    work: Restored, tests: set[int], beside: SideFiles, sandbox: Sandbox, budget: Budget
) -> Ran:
    """A cell that hangs or crashes is cut down or left out, and the rest run again."""
    code = {str(i): c.source for i, c in enumerate(work.cells) if c.cell_type == "code"}
    long = [i for i in code if is_long(work.cells[int(i)])]
    shortened = without_experiments(code, long)[0]
    sources = {int(i): code[i] if int(i) in tests and i not in long else shortened[i] for i in code}
    ran, gpu = Ran(), any(map(GPU.search, code.values()))
    while sources:
        if stop := budget.used_up():
            ran.stopped = dict.fromkeys(sources.keys() - ran.cells.keys(), stop) | ran.stopped
            break
        places = list(sources)
        with sandbox.scratch() as scratch:
            folder = lay_out(beside, scratch / "work", sandbox, WRITABLE_BYTES)
            notebook, at, stop = sandbox.execute(
                new_notebook([PREAMBLE.format(folder=str(folder), gpu=gpu), *sources.values()]),
                scratch,
                [math.inf, *[sandbox.limits.cell_seconds] * len(sources)],
                lambda index: None,
                budget,
                keep_outputs=True,
            )
        check_preamble(notebook, at, stop)
        ran.cells |= dict(zip(places, notebook.cells[1:at], strict=False))
        if at is None or stop is None:
            break
        place = places[at - 1]
        ran.stopped[place] = stop
        if place not in tests and (smaller := cut_down(sources[place])):
            sources[place] = smaller
        else:
            del sources[place]
    return ran


def score_of(cell: NotebookNode, points: float) -> tuple[float, str]:
    """An error or anything on stderr earns nothing. A number as the cell's value is its score."""
    for output in cell.outputs:
        if output.output_type == "error":
            return 0.0, "error"
        if output.output_type == "stream" and output.name == "stderr":
            return 0.0, "stderr"
        if output.output_type == "execute_result":
            try:
                value = float(output.data.get("text/plain", ""))
            except ValueError:
                break
            if value > points:
                return 0.0, "too high"
            return (value, "partial") if 0 <= value < points else (points, "")
    return points, ""


def mark_test(
    name: str, points: float, place: int, has_hidden_tests: bool, ran: Ran
) -> tuple[Mark, list[Flag]]:
    def flag(text: str, cause: Cause) -> Flag:
        return Flag(f"{name}: {text}", cause, name)

    if stop := ran.stopped.get(place):
        fault = f"Your code {stop.text}."
        return Mark(name, points, "no reply", faults=[fault]), [flag(fault, stop.cause)]
    cell = ran.cells[place]
    score, why = score_of(cell, points)
    if not why:
        return Mark(name, points, "correct", points), []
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
    return mark, [flag(*doubt) for doubt in doubts + list(obstacles(place, error, ran))[:1]]


def obstacles(place: int, error: str, ran: Ran) -> Iterator[tuple[str, Cause]]:
    """Errors that the machine may have caused, here or, for a missing name, in a cell above."""
    if error in CAUSES:
        yield f"The tests raised {error}.", CAUSES[error]
    for above in range(place) if error == "NameError" else ():
        if stop := ran.stopped.get(above):
            yield f"Cell {above + 1} {stop.text}.", stop.cause
        for output in ran.cells[above].outputs if above in ran.cells else ():
            if output.output_type == "error" and output.ename in CAUSES:
                yield f"Cell {above + 1} {error_in(ran.cells[above])}.", CAUSES[output.ename]
