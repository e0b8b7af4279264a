"""Leading a submission to a plain nbgrader assignment through intake and execution."""

from collections.abc import Mapping, Sequence

from nbformat import NotebookNode

from course_lib.grading.execution.kernels import Sandbox, describe_isolation
from course_lib.grading.execution.limits import Budget
from course_lib.grading.execution.marking import LONGEST_CODE, Result
from course_lib.grading.execution.plain import Ran, mark_test, run_cells
from course_lib.grading.execution.resources import fetch, limits_of
from course_lib.grading.flags import TRANSIENT, Cause, Flag
from course_lib.grading.grader import Grader
from course_lib.grading.intake.beside import SideFiles
from course_lib.grading.intake.choosing import Choice, choose
from course_lib.grading.intake.plain import Restored, answer_cells, best_parts, restore
from course_lib.grading.intake.shown import parts_of, with_figures
from course_lib.grading.intake.submissions import Submission
from course_lib.grading.questions.homework import Homework
from course_lib.grading.questions.judge import Mark
from course_lib.grading.questions.metadata import is_by_hand, is_long, nbgrader
from course_lib.grading.questions.plain import PlainAssignment, is_test
from course_lib.grading.reports.records import Record


class PlainGrader(Grader):
    homework: PlainAssignment

    def __init__(
        self, homework: PlainAssignment, sandboxes: Sequence[Sandbox], earlier: dict[str, Record]
    ) -> None:
        super().__init__(homework, sandboxes, earlier)
        own = mark_parts(homework, homework.notebooks, SideFiles(), sandboxes[0])
        self.unsound = {mark.name: mark for mark in own.marks if not mark.score and mark.points}
        self.warnings = [
            f"The master's own solution fails {name} here. {mark.faults[0]}"
            for name, mark in self.unsound.items()
        ]

    def choose(self, submission: Submission) -> Choice:
        return choose(submission, self.homework, best_parts)

    def mark_choice(self, choice: Choice) -> Result:
        def mark(sandbox: Sandbox) -> Result:
            return mark_parts(self.homework, choice.parts, choice.beside, sandbox)

        result = self.in_a_sandbox(mark)
        if result.has_flag(TRANSIENT):
            result = max(self.in_a_sandbox(mark), result, key=lambda each: each.score or 0)
        for lost in (m for m in result.marks if m.name in self.unsound and m.status != "correct"):
            reason = f"{lost.name}: The master's own solution fails these tests here too."
            result.flag(Flag(reason, Cause.FAILED_STATEMENT, lost.name))
        return result


def grader_for(
    homework: Homework, sandboxes: Sequence[Sandbox], earlier: dict[str, Record]
) -> Grader:
    if isinstance(homework, PlainAssignment):
        return PlainGrader(homework, sandboxes, earlier)
    return Grader(homework, sandboxes, earlier)


def warnings_about(homework: Homework) -> list[str]:
    """Unlike a master of ours, a plain one may fail its own tests and still be handed out."""
    if not isinstance(homework, PlainAssignment):
        return []
    with Sandbox(limits_of(homework), resources=fetch(homework.needs, homework.folder)) as sandbox:
        return PlainGrader(homework, [sandbox], {}).warnings


def mark_parts(
    assignment: PlainAssignment,
    parts: Mapping[str, NotebookNode],
    beside: SideFiles,
    sandbox: Sandbox,
) -> Result:
    result = Result("", "graded", isolation=describe_isolation(sandbox.guards()))
    budget = Budget(sandbox.limits)
    for file, master in assignment.notebooks.items():
        graded = {
            assignment.name_of(file, c): c for c in master.cells if is_test(c) or is_by_hand(c)
        }
        if file not in parts:
            add_as_missing(result, file, graded)
            continue
        work = restore(parts[file], master)
        tests = {work.names.index(nbgrader(c)["grade_id"]) for c in master.cells if is_test(c)}
        ran = run_cells(work, tests, beside, sandbox, budget)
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
    result: Result, name: str, cell: NotebookNode, master: NotebookNode, work: Restored, ran: Ran
) -> None:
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
    result: Result, name: str, cell: NotebookNode, master: NotebookNode, work: Restored, ran: Ran
) -> None:
    """A cell that was saved without outputs is shown with those of our run."""
    cells = answer_cells(work, master, nbgrader(cell)["grade_id"])
    text = with_figures("\n\n".join(each.source.strip() for each in cells), parts_of(cells))
    for place, own in enumerate(work.cells):
        if any(own is each for each in cells) and not own.get("outputs") and place in ran.cells:
            own.outputs = ran.cells[place].outputs
    result.written[name], result.shown[name] = text, parts_of(cells)
