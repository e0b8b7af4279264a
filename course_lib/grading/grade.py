"""Grading one submission: select its notebook, run it, and return its record."""

import queue
from collections.abc import Callable, Sequence
from pathlib import Path

from nbformat import NotebookNode, from_dict

from course_lib.grading.execution.resources import fetch, limits_of
from course_lib.grading.execution.sandbox import Sandbox, describe_isolation
from course_lib.grading.execution.scoring import mark_program
from course_lib.grading.intake.extra_files import ExtraFiles
from course_lib.grading.intake.selection import Selection, choose, timestamp_of
from course_lib.grading.intake.submissions import Submission
from course_lib.grading.intake.work import own_code, read_work
from course_lib.grading.intake.written_answers import blank_answers
from course_lib.grading.nbgrader.assignment import NbgraderAssignment
from course_lib.grading.nbgrader.intake import select_notebooks, with_modules
from course_lib.grading.nbgrader.scoring import score_notebooks
from course_lib.grading.questions import serialization
from course_lib.grading.questions.homework import Homework
from course_lib.grading.questions.metadata import nbgrader
from course_lib.grading.result import MACHINE_FAULTS, Cause, Flag, Record, Result
from course_lib.grading.store import hashes, records
from course_lib.grading.store.times import exact_time
from course_lib.notebooks.execution import KernelDidNotStart


def sign_of_a_wrong_file(result: Result) -> str | None:
    if not result.source.strip() and not any(result.written.values()):
        return "This is the untouched hand-out"
    unanswered = result.marks and all(mark.status == "unanswered" for mark in result.marks)
    return "No coding question is answered" if unanswered else None


class Grader:
    """Grades the submissions to one homework, and reuses earlier results that are still valid.

    `not_homework` has the submissions and the results, which may lie in the homework's folder.
    """

    def __init__(
        self,
        homework: Homework,
        sandboxes: Sequence[Sandbox],
        earlier: dict[str, Record],
        not_homework: Sequence[Path] = (),
    ) -> None:
        self.homework, self.earlier = homework, earlier
        self.keys = homework.keys(hidden=True)
        self.handout = from_dict({"cells": homework.public_cells()})
        self.guards = sandboxes[0].guards()
        self.conditions = records.digest(
            homework.secret(),
            hashes.folder_hash(homework.folder, not_homework),
            sandboxes[0].resources.digest,
            sandboxes[0].limits,
            hashes.library_hash(),
        )
        # Shards need not agree on this, since CPUs round differently. The keys cover whatever
        # questions.py reads from outside its folder.
        keys = {key.name: serialization.encode(vars(key)) for key in self.keys}
        self.environment = records.digest(
            hashes.installed_versions(), records.digest_of_files(keys)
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
        record.conditions, record.environment = self.conditions, self.environment
        try:
            record.timestamp = timestamp_of(submission)
            record.handed_in_at = exact_time(record.timestamp)
            selection = self.choose(submission)
            cells = selection.notebook.cells if selection.notebook else []
            content = [(c.cell_type, c.get("id"), nbgrader(c), c.source) for c in cells]
            record.content = records.digest(content, selection.notes, selection.flags)
            record.side_files = records.digest_of_files(selection.extra_files.contents)
            record.outputs = records.digest(
                selection.parts or selection.notebook,
                selection.extra_files.folder,
                selection.is_solution,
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
        if (old.outputs, old.environment) != (record.outputs, record.environment):
            return None
        same_jail = old.result.isolation in (None, describe_isolation(self.guards))
        return old.result if same_jail and not old.result.has_flag(MACHINE_FAULTS) else None

    def result_of(self, selection: Selection, student: str) -> Result:
        """Score the selected notebook, and add the notes and flags of the selection."""
        result = Result("", selection.status)
        if selection.notebook:
            result = self.score_selection(selection)
            result.source = self.own_code(selection.notebook, selection.extra_files)
            in_doubt = {flag.question for flag in result.flags} | {
                n for n, p in result.shown.items() if p
            }
            blank = blank_answers(result.written, selection.notebook, self.handout)
            result.blank = [name for name in blank if name not in in_doubt]
            if selection.is_solution:
                reason = "This is the solution that you released, or a copy of it."
                result.flag(Flag(reason, Cause.RELEASED_SOLUTION))
            if sign := sign_of_a_wrong_file(result):
                result.flag(Flag(f"{sign}: it may be the wrong file.", Cause.UNTOUCHED))
        result.student, result.notes = student, selection.notes + result.notes
        for reason in selection.flags:
            result.flag(reason)
        self.ran.append(student)
        return result

    def own_code(self, notebook: NotebookNode, extra_files: ExtraFiles) -> str:
        return own_code(notebook, self.handout.cells, extra_files, self.homework.config.files)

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
        self,
        homework: NbgraderAssignment,
        sandboxes: Sequence[Sandbox],
        earlier: dict[str, Record],
        not_homework: Sequence[Path] = (),
    ) -> None:
        super().__init__(homework, sandboxes, earlier, not_homework)
        modules = ExtraFiles(homework.module_files(solved=True))
        own = score_notebooks(homework, homework.notebooks, modules, sandboxes[0])
        self.usual_values = [flag for flag in own.flags if flag.cause is Cause.UNUSUAL_VALUE]
        self.unsound = {mark.name: mark for mark in own.marks if not mark.score and mark.points}
        self.warnings = [
            f"The master's own solution fails {name} here. {mark.faults[0]}"
            for name, mark in self.unsound.items()
        ]

    def choose(self, submission: Submission) -> Selection:
        return choose(submission, self.homework, select_notebooks)

    def own_code(self, notebook: NotebookNode, extra_files: ExtraFiles) -> str:
        stubs = self.homework.module_files().values()
        changed = {name: code for name, code in extra_files.contents.items() if code not in stubs}
        return super().own_code(notebook, ExtraFiles(changed, extra_files.folder))

    def score_selection(self, selection: Selection) -> Result:
        files, missing = with_modules(selection.extra_files, self.homework)
        result = self.in_a_sandbox(
            lambda sandbox: score_notebooks(self.homework, selection.parts, files, sandbox)
        )
        result.flags = [flag for flag in result.flags if flag not in self.usual_values]
        result.status = "review" if result.flags else "graded"
        for name in missing:
            result.notes.append(f"{name} was not handed in, so its stub was used.")
            result.flag(Flag(result.notes[-1], Cause.ODD_FILE))
        for lost in (m for m in result.marks if m.name in self.unsound and m.status != "correct"):
            reason = f"{lost.name}: The master's own solution fails these tests here too."
            result.flag(Flag(reason, Cause.FAILED_STATEMENT, lost.name))
        return result


def grader_for(
    homework: Homework,
    sandboxes: Sequence[Sandbox],
    earlier: dict[str, Record],
    not_homework: Sequence[Path] = (),
) -> Grader:
    if isinstance(homework, NbgraderAssignment):
        return NbgraderGrader(homework, sandboxes, earlier, not_homework)
    return Grader(homework, sandboxes, earlier, not_homework)


def warnings_about(homework: Homework) -> list[str]:
    """Run an nbgrader master, and name the tests that its own solution fails."""
    if not isinstance(homework, NbgraderAssignment):
        return []
    with Sandbox(limits_of(homework), resources=fetch(homework.config, homework.folder)) as sandbox:
        return NbgraderGrader(homework, [sandbox], {}).warnings
