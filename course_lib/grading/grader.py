"""Leading one submission through intake and execution to its record."""

import queue
from collections.abc import Sequence

from nbformat import NotebookNode

from course_lib.files import PACKAGE
from course_lib.grading.execution.kernels import Sandbox, describe_isolation
from course_lib.grading.execution.marking import Result, mark_program
from course_lib.grading.flags import OF_THE_MACHINE, Cause, Flag
from course_lib.grading.intake.answers import is_stub
from course_lib.grading.intake.beside import SideFiles
from course_lib.grading.intake.choosing import Choice, choose, handed_in_at
from course_lib.grading.intake.submissions import Submission
from course_lib.grading.intake.work import read_work
from course_lib.grading.questions.homework import Homework, nbgrader
from course_lib.grading.questions.key import make_key
from course_lib.grading.release.handout import make_handout
from course_lib.grading.reports import records
from course_lib.grading.reports.records import Record
from course_lib.notebooks.execution import KernelDidNotStart


def deciding_code() -> list[bytes]:
    """All that can change a score: references and answers may use the layers and models too."""
    folders = ("grading", "notebooks", "layers", "models")
    paths = [path for folder in folders for path in sorted((PACKAGE / folder).rglob("*.py"))]
    return [path.read_bytes() for path in paths if path.parent.name != "reports"]


class Grader:
    def __init__(
        self, homework: Homework, sandboxes: Sequence[Sandbox], earlier: dict[str, Record]
    ) -> None:
        self.homework, self.earlier = homework, earlier
        self.keys = [make_key(question, homework.secret()) for question in homework.questions]
        self.handout = make_handout(homework, [])
        self.guards = sandboxes[0].guards()
        self.conditions = records.digest(
            homework.fingerprint(), homework.secret(), sandboxes[0].limits, deciding_code()
        )
        self.idle: queue.Queue[Sandbox] = queue.Queue()
        self.ran: list[str] = []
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
            choice = choose(submission, self.homework)
            cells = choice.notebook.cells if choice.notebook else []
            content = [(c.cell_type, c.get("id"), nbgrader(c), c.source) for c in cells]
            record.content = records.digest(content, choice.notes, choice.flags)
            record.side_files = records.digest_of_files(choice.beside.contents)
            record.result = self.still_valid(record) or self.result_of(choice, student)
        except Exception as error:  # our fault is neither this student's zero nor the class's loss
            reason = f"The grader failed: {type(error).__name__}: {error}"
            record.result.flag(Flag(reason, Cause.GRADER_FAULT))
        return record

    def still_valid(self, record: Record) -> Result | None:
        old = self.earlier.get(record.result.student)
        if old is None or old.conditions != record.conditions or not old.is_for_work_of(record):
            return None
        same_jail = old.result.isolation in (None, describe_isolation(self.guards))
        return old.result if same_jail and not old.result.has_flag(OF_THE_MACHINE) else None

    def result_of(self, choice: Choice, student: str) -> Result:
        result = Result("", choice.status)
        if choice.notebook:
            result = self.mark(choice.notebook, choice.beside)
        result.student, result.notes = student, choice.notes + result.notes
        for reason in choice.flags:
            result.flag(reason)
        self.ran.append(student)
        return result

    def mark(self, notebook: NotebookNode, beside: SideFiles | None = None) -> Result:
        work = read_work(notebook, self.homework, self.handout, beside)
        sandbox = self.idle.get()
        try:
            result = mark_program(work.program, self.keys, sandbox, hidden=True)
        except (KernelDidNotStart, OSError):  # the machine may only have been busy
            result = mark_program(work.program, self.keys, sandbox, hidden=True)
        finally:
            self.idle.put(sandbox)
        result.written = work.written
        result.notes += work.notes
        for reason in work.flags:
            result.flag(reason)
        if all(mark.status == "unanswered" for mark in result.marks):
            blank = all(map(is_stub, result.code.values())) and not any(work.written.values())
            what = "This is the untouched hand-out" if blank else "No coding question is answered"
            result.flag(Flag(f"{what}: it may be the wrong file.", Cause.UNTOUCHED))
        return result
