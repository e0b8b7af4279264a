"""Scoring a submission to an nbgrader assignment."""

from collections.abc import Mapping

from nbformat import NotebookNode

from course_lib.grading.execution.limits import Budget
from course_lib.grading.execution.restarts import with_retry
from course_lib.grading.execution.sandbox import Sandbox, describe_isolation
from course_lib.grading.execution.scoring import LONGEST_CODE
from course_lib.grading.intake.cell_outputs import parts_of, with_figures
from course_lib.grading.intake.extra_files import ExtraFiles
from course_lib.grading.nbgrader.assignment import NbgraderAssignment
from course_lib.grading.nbgrader.intake import RestoredNotebook, answer_cells, restore
from course_lib.grading.nbgrader.running import AUTOGRADE, ExecutedCells, mark_test, run_cells
from course_lib.grading.questions.metadata import is_by_hand, is_long, is_test, nbgrader
from course_lib.grading.result import Cause, Flag, Mark, Result


def score_notebooks(
    assignment: NbgraderAssignment,
    parts: Mapping[str, NotebookNode],
    extra_files: ExtraFiles,
    sandbox: Sandbox,
    environment: dict[str, str] = AUTOGRADE,
) -> Result:
    """Score a student's notebooks, with a second try after a fault of the machine."""
    return with_retry(
        lambda budget: score_once(assignment, parts, extra_files, sandbox, budget, environment),
        sandbox.limits,
    )


def score_once(
    assignment: NbgraderAssignment,
    parts: Mapping[str, NotebookNode],
    extra_files: ExtraFiles,
    sandbox: Sandbox,
    budget: Budget,
    environment: dict[str, str],
) -> Result:
    """Run each notebook with the master's tests put back, and collect the marks."""
    result = Result("", "graded", isolation=describe_isolation(sandbox.guards()))
    for file, master in assignment.notebooks.items():
        graded = {
            assignment.name_of(file, c): c for c in master.cells if is_test(c) or is_by_hand(c)
        }
        if file not in parts:
            add_as_missing(result, file, graded)
            continue
        work = restore(parts[file], master)
        tests = {work.names.index(nbgrader(c)["grade_id"]) for c in master.cells if is_test(c)}
        ran = run_cells(work, tests, extra_files, sandbox, budget, environment)
        result.notes += work.notes
        for name, cell in graded.items():
            (add_test if is_test(cell) else add_by_hand)(result, name, cell, master, work, ran)
        if experiments := parts_of(filter(is_long, parts[file].cells)):
            result.shown.setdefault("", []).extend(experiments)
    return result


def add_as_missing(result: Result, file: str, graded: Mapping[str, NotebookNode]) -> None:
    missing = f"{file} was not handed in."
    for name, cell in graded.items():
        if is_test(cell):
            result.marks.append(
                Mark(name, nbgrader(cell)["points"], "unanswered", faults=[missing])
            )
        else:
            result.written[name] = ""
    if graded:
        result.flag(Flag(missing, Cause.ODD_FILE))


def add_test(
    result: Result,
    name: str,
    cell: NotebookNode,
    master: NotebookNode,
    work: RestoredNotebook,
    ran: ExecutedCells,
) -> None:
    """Add a test cell's mark to the result, with the answer that stands above it."""
    marks = nbgrader(cell)
    place = work.names.index(marks["grade_id"])
    mark, flags = mark_test(name, marks["points"], place, "BEGIN HIDDEN" in cell.source, ran)
    result.marks.append(mark)
    for flag in flags:
        result.flag(flag)
    solutions = [nbgrader(c)["grade_id"] for c in master.cells if nbgrader(c).get("solution")]
    above = [at for at in range(place) if work.names[at] in solutions]
    if code := [work.cells[at] for at in above if work.cells[at].cell_type == "code"]:
        result.code[name] = code[-1].source[:LONGEST_CODE]


def add_by_hand(
    result: Result,
    name: str,
    cell: NotebookNode,
    master: NotebookNode,
    work: RestoredNotebook,
    ran: ExecutedCells,
) -> None:
    """Add a manually marked answer to the result, with our run's outputs if it has none saved."""
    cells = answer_cells(work, master, nbgrader(cell)["grade_id"])
    text = with_figures("\n\n".join(each.source.strip() for each in cells), parts_of(cells))
    for place, own in enumerate(work.cells):
        if any(own is each for each in cells) and not own.get("outputs") and place in ran.cells:
            own.outputs = ran.cells[place].outputs
    result.written[name], result.shown[name] = text, parts_of(cells)
