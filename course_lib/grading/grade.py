"""Grading one submission: select its notebook, run it, and return its record."""

import queue
from collections.abc import Callable, Sequence

from nbformat import NotebookNode, from_dict

from course_lib.files import PACKAGE
from course_lib.grading.execution.resources import fetch, limits_of
from course_lib.grading.execution.sandbox import Sandbox, describe_isolation
from course_lib.grading.execution.scoring import mark_program
from course_lib.grading.intake.extra_files import ExtraFiles
from course_lib.grading.intake.selection import Selection, choose, handed_in_at
from course_lib.grading.intake.submissions import Submission
from course_lib.grading.intake.work import own_code, read_work
from course_lib.grading.nbgrader.assignment import NbgraderAssignment
from course_lib.grading.nbgrader.intake import select_notebooks
from course_lib.grading.nbgrader.scoring import score_notebooks
from course_lib.grading.questions.homework import Homework
from course_lib.grading.questions.metadata import nbgrader
from course_lib.grading.result import MACHINE_FAULTS, Cause, Flag, Record, Result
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
    """Grades the submissions to one homework, and reuses earlier results that are still valid."""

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
        """Return a submission's record. A failure of the grader becomes the status `error`."""
        student = submission.student
        record = Record(self.homework.name, Result(student, "error"), submission.name)
        record.platform, record.platform_id = submission.platform, submission.platform_id
        record.late, record.upload = submission.late, submission.upload
        record.conditions = self.conditions
        try:
            record.handed_in_at = handed_in_at(submission)
            selection = self.choose(submission)
            cells = selection.notebook.cells if selection.notebook else []
            content = [(c.cell_type, c.get("id"), nbgrader(c), c.source) for c in cells]
            record.content = records.digest(content, selection.notes, selection.flags)
            record.side_files = records.digest_of_files(selection.extra_files.contents)
            record.outputs = records.digest(
                [(c.get("outputs"), c.get("attachments")) for c in cells]
            )
            record.result = self.still_valid(record) or self.result_of(selection, student)
        except Exception as error:  # our fault is neither this student's zero nor the class's loss
            reason = f"The grader failed: {type(error).__name__}: {error}"
            record.result.flag(Flag(reason, Cause.GRADER_FAULT))
        return record

    def choose(self, submission: Submission) -> Selection:
        return choose(submission, self.homework)

    def still_valid(self, record: Record) -> Result | None:
        old = self.earlier.get(record.result.student)
        if old is None or old.conditions != record.conditions or not old.is_for_work_of(record):
            return None
        if old.outputs != record.outputs:
            return None
        same_jail = old.result.isolation in (None, describe_isolation(self.guards))
        return old.result if same_jail and not old.result.has_flag(MACHINE_FAULTS) else None

    def result_of(self, selection: Selection, student: str) -> Result:
        """Score the selected notebook, and add the notes and flags of the selection."""
        result = Result("", selection.status)
        if selection.notebook:
            result = self.score_selection(selection)
            result.source = own_code(
                selection.notebook,
                self.handout.cells,
                selection.extra_files,
                self.homework.config.files,
            )
            if sign := sign_of_a_wrong_file(result):
                result.flag(Flag(f"{sign}: it may be the wrong file.", Cause.UNTOUCHED))
        result.student, result.notes = student, selection.notes + result.notes
        for reason in selection.flags:
            result.flag(reason)
        self.ran.append(student)
        return result

    def score_selection(self, selection: Selection) -> Result:
        assert selection.notebook is not None
        return self.mark(selection.notebook, selection.extra_files)

    def mark(self, notebook: NotebookNode, extra_files: ExtraFiles | None = None) -> Result:
        work = read_work(notebook, self.homework, self.handout, extra_files)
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


class NbgraderGrader(Grader):
    """Grades an nbgrader assignment. It first runs the master, to find tests that fail here."""

    homework: NbgraderAssignment

    def __init__(
        self, homework: NbgraderAssignment, sandboxes: Sequence[Sandbox], earlier: dict[str, Record]
    ) -> None:
        super().__init__(homework, sandboxes, earlier)
        own = score_notebooks(homework, homework.notebooks, ExtraFiles(), sandboxes[0])
        self.unsound = {mark.name: mark for mark in own.marks if not mark.score and mark.points}
        self.warnings = [
            f"The master's own solution fails {name} here. {mark.faults[0]}"
            for name, mark in self.unsound.items()
        ]

    def choose(self, submission: Submission) -> Selection:
        return choose(submission, self.homework, select_notebooks)

    def score_selection(self, selection: Selection) -> Result:
        def mark(sandbox: Sandbox) -> Result:
            return score_notebooks(self.homework, selection.parts, selection.extra_files, sandbox)

        result = self.in_a_sandbox(mark)
        for lost in (m for m in result.marks if m.name in self.unsound and m.status != "correct"):
            reason = f"{lost.name}: The master's own solution fails these tests here too."
            result.flag(Flag(reason, Cause.FAILED_STATEMENT, lost.name))
        return result


def grader_for(
    homework: Homework, sandboxes: Sequence[Sandbox], earlier: dict[str, Record]
) -> Grader:
    if isinstance(homework, NbgraderAssignment):
        return NbgraderGrader(homework, sandboxes, earlier)
    return Grader(homework, sandboxes, earlier)


def warnings_about(homework: Homework) -> list[str]:
    """Run an nbgrader master, and name the tests that its own solution fails."""
    if not isinstance(homework, NbgraderAssignment):
        return []
    with Sandbox(limits_of(homework), resources=fetch(homework.config, homework.folder)) as sandbox:
        return NbgraderGrader(homework, [sandbox], {}).warnings
