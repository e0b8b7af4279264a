"""Leading one submission through intake and execution to its record."""

import queue
from collections.abc import Callable, Sequence

from nbformat import NotebookNode, from_dict

from course_lib.files import PACKAGE
from course_lib.grading.execution.resources import fetch, limits_of
from course_lib.grading.execution.sandbox import Sandbox, describe_isolation
from course_lib.grading.execution.scoring import mark_program
from course_lib.grading.intake.extra_files import SideFiles
from course_lib.grading.intake.selection import Choice, choose, handed_in_at
from course_lib.grading.intake.submissions import Submission
from course_lib.grading.intake.work import own_code, read_work
from course_lib.grading.nbgrader.assignment import PlainAssignment
from course_lib.grading.nbgrader.intake import best_parts
from course_lib.grading.nbgrader.scoring import mark_parts
from course_lib.grading.questions.homework import Homework
from course_lib.grading.questions.metadata import nbgrader
from course_lib.grading.result import OF_THE_MACHINE, TRANSIENT, Cause, Flag, Record, Result
from course_lib.grading.store import records
from course_lib.notebooks.execution import KernelDidNotStart


def deciding_code() -> list[bytes]:
    """All that can change a score: references and answers may use the library too."""
    folders = ("grading", "notebooks", "layers", "models", "pretrained", "training", "lecture")
    paths = [path for folder in folders for path in sorted((PACKAGE / folder).rglob("*.py"))]
    after_scoring = ("store", "roster", "manual", "reports")
    return [path.read_bytes() for path in paths if path.parent.name not in after_scoring]


def private_files(homework: Homework) -> str:
    """A hash of the files that `questions.py` names, such as held-out data."""
    files = [path for path in homework.folder.glob("[!.]*") if path.is_file()]
    source = "".join(path.read_text("utf-8") for path in files if path.name == "questions.py")
    return records.digest_of_files({p.name: p.read_bytes() for p in files if p.name in source})


def sign_of_a_wrong_file(result: Result) -> str | None:
    if not result.source.strip() and not any(result.written.values()):
        return "This is the untouched hand-out"
    unanswered = result.marks and all(mark.status == "unanswered" for mark in result.marks)
    return "No coding question is answered" if unanswered else None


class Grader:
    def __init__(
        self, homework: Homework, sandboxes: Sequence[Sandbox], earlier: dict[str, Record]
    ) -> None:
        self.homework, self.earlier = homework, earlier
        self.keys = homework.keys(hidden=True)
        self.handout = from_dict({"cells": homework.public_cells()})
        self.guards = sandboxes[0].guards()
        self.conditions = records.digest(
            homework.fingerprint(),
            homework.secret(),
            private_files(homework),
            sandboxes[0].resources.digest,
            sandboxes[0].limits,
            deciding_code(),
        )
        self.idle: queue.Queue[Sandbox] = queue.Queue()
        self.ran: list[str] = []
        self.warnings: list[str] = []
        for sandbox in sandboxes:
            self.idle.put(sandbox)

    def grade(self, submission: Submission) -> Record:
        student = submission.student
        record = Record(self.homework.name, Result(student, "error"), submission.name)
        record.platform, record.platform_id = submission.platform, submission.platform_id
        record.late, record.upload = submission.late, submission.upload
        record.conditions = self.conditions
        try:
            record.handed_in_at = handed_in_at(submission)
            choice = self.choose(submission)
            cells = choice.notebook.cells if choice.notebook else []
            content = [(c.cell_type, c.get("id"), nbgrader(c), c.source) for c in cells]
            record.content = records.digest(content, choice.notes, choice.flags)
            record.side_files = records.digest_of_files(choice.beside.contents)
            record.outputs = records.digest(
                [(c.get("outputs"), c.get("attachments")) for c in cells]
            )
            record.result = self.still_valid(record) or self.result_of(choice, student)
        except Exception as error:  # our fault is neither this student's zero nor the class's loss
            reason = f"The grader failed: {type(error).__name__}: {error}"
            record.result.flag(Flag(reason, Cause.GRADER_FAULT))
        return record

    def choose(self, submission: Submission) -> Choice:
        return choose(submission, self.homework)

    def still_valid(self, record: Record) -> Result | None:
        old = self.earlier.get(record.result.student)
        if old is None or old.conditions != record.conditions or not old.is_for_work_of(record):
            return None
        if old.outputs != record.outputs:
            return None
        same_jail = old.result.isolation in (None, describe_isolation(self.guards))
        return old.result if same_jail and not old.result.has_flag(OF_THE_MACHINE) else None

    def result_of(self, choice: Choice, student: str) -> Result:
        result = Result("", choice.status)
        if choice.notebook:
            result = self.mark_choice(choice)
            result.source = own_code(
                choice.notebook, self.handout.cells, choice.beside, self.homework.needs.files
            )
            if sign := sign_of_a_wrong_file(result):
                result.flag(Flag(f"{sign}: it may be the wrong file.", Cause.UNTOUCHED))
        result.student, result.notes = student, choice.notes + result.notes
        for reason in choice.flags:
            result.flag(reason)
        self.ran.append(student)
        return result

    def mark_choice(self, choice: Choice) -> Result:
        assert choice.notebook is not None
        return self.mark(choice.notebook, choice.beside)

    def mark(self, notebook: NotebookNode, beside: SideFiles | None = None) -> Result:
        work = read_work(notebook, self.homework, self.handout, beside)
        result = self.in_a_sandbox(
            lambda sandbox: mark_program(work.program, self.keys, sandbox, hidden=True)
        )
        result.written, result.shown = work.written, work.shown
        result.notes += work.notes
        for reason in work.flags:
            result.flag(reason)
        return result

    def in_a_sandbox(self, run: Callable[[Sandbox], Result]) -> Result:
        sandbox = self.idle.get()
        try:
            return run(sandbox)
        except (KernelDidNotStart, OSError):  # the machine may only have been busy
            return run(sandbox)
        finally:
            self.idle.put(sandbox)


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
