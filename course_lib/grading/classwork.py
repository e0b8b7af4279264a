"""Grading a class. Each result is saved at once, and is reused until its inputs change."""

import os
import queue
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from nbformat import NotebookNode

from course_lib.errors import CourseError
from course_lib.grading import records, shards
from course_lib.grading.answers import find_program, written_answer
from course_lib.grading.handout import make_handout
from course_lib.grading.homework import Homework, nbgrader
from course_lib.grading.intake import Submission, find_submissions
from course_lib.grading.intake.choosing import Choice, choose, handed_in_at
from course_lib.grading.key import make_key
from course_lib.grading.marking import Result, mark_program
from course_lib.grading.records import Record
from course_lib.grading.sandbox.kernels import Sandbox, describe_isolation, isolation_warning
from course_lib.grading.sandbox.limits import Limits
from course_lib.progress import progress


@dataclass
class Outcome:
    records: dict[str, Record]  # of everybody in the results folder
    ran: int = 0
    warnings: list[str] = field(default_factory=list)


class Grader:
    def __init__(
        self, homework: Homework, sandboxes: Sequence[Sandbox], earlier: dict[str, Record]
    ) -> None:
        self.homework, self.earlier = homework, earlier
        self.keys = [make_key(question, homework.secret()) for question in homework.questions]
        self.handout = make_handout(homework, [])
        self.guards = sandboxes[0].guards()
        code = [path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py"))]
        self.conditions = records.digest(
            homework.fingerprint(), homework.secret(), sandboxes[0].limits, code
        )
        self.idle: queue.Queue[Sandbox] = queue.Queue()
        self.ran: list[str] = []
        self.stopping = threading.Event()
        for sandbox in sandboxes:
            self.idle.put(sandbox)

    def grade(self, submission: Submission) -> Record:
        student = submission.student
        record = Record(self.homework.name, Result(student, "error"), submission.name)
        record.platform_id, record.late = submission.platform_id, submission.late
        record.upload, record.conditions = submission.upload, self.conditions
        try:
            record.handed_in_at = handed_in_at(submission)
            choice = choose(submission, self.homework)
            cells = choice.notebook.cells if choice.notebook else []
            content = [(c.cell_type, c.get("id"), nbgrader(c), c.source) for c in cells]
            record.content = records.digest(content, choice.notes, choice.flags)
            record.result = self.still_valid(record) or self.result_of(choice, student)
        except Exception as error:  # our fault is neither this student's zero nor the class's loss
            record.result.flag(f"The grader failed: {type(error).__name__}: {error}")
        return record

    def still_valid(self, record: Record) -> Result | None:
        old = self.earlier.get(record.result.student)
        if old is None or (old.conditions, old.content) != (record.conditions, record.content):
            return None
        same_jail = old.result.isolation in (None, describe_isolation(self.guards))
        return old.result if same_jail and old.result.status != "error" else None

    def result_of(self, choice: Choice, student: str) -> Result:
        result = self.mark(choice.notebook) if choice.notebook else Result("", choice.status)
        result.student, result.notes = student, choice.notes + result.notes
        for reason in choice.flags:
            result.flag(reason)
        self.ran.append(student)
        return result

    def mark(self, notebook: NotebookNode) -> Result:
        program = find_program(notebook, [key.name for key in self.keys], self.handout)
        sandbox = self.idle.get()
        try:
            result = mark_program(program, self.keys, sandbox, hidden=True)
        finally:
            self.idle.put(sandbox)
        for name in self.homework.written():
            text, moved = written_answer(notebook, name, self.handout)
            result.written[name] = text or ""
            result.notes += [f"The written answer {name} was found outside its own cell."] * moved
            if text is None:
                result.flag(
                    f"No text was found for {name}, but the notebook was changed there: look."
                )
        return result


def grade_class(
    homework: Homework,
    source: Path,
    out: Path,
    *,
    jobs: int = 1,
    limits: Limits | None = None,
    require_isolation: bool = False,
    regrade: bool = False,
    shard: tuple[int, int] | None = None,
) -> Outcome:
    if shard and os.environ.get("CI") and not os.environ.get("COURSE_SECRET"):
        raise CourseError("Each shard would make up a secret of its own: set COURSE_SECRET.")
    earlier = records.load_all(out, homework.name)
    with ExitStack() as opened:
        everybody = find_submissions(source, homework.name, opened, out)
        mine = everybody[shard[0] - 1 :: shard[1]] if shard else everybody
        trains = any("optim" in cell.source for cell in homework.master.cells)
        private = (homework.folder, source, out)
        sandboxes = [
            opened.enter_context(Sandbox(limits, private, optimizers=trains))
            for _ in range(max(1, min(jobs, len(mine))))
        ]
        grader = Grader(homework, sandboxes, {} if regrade else earlier)
        warning = isolation_warning(grader.guards)
        if warning and require_isolation:
            raise CourseError(
                f"{warning} Nothing was graded: use Linux 6.2 or newer, with libseccomp, and keep"
                " your files outside Python's own folders."
            )
        out.mkdir(parents=True, exist_ok=True)
        superseded: set[str] = set()

        def grade_and_save(submission: Submission) -> None:
            old = earlier.get(submission.student)
            if old and records.is_newer(old, submission.upload, handed_in_at(submission)):
                superseded.add(submission.student)
                return
            record = grader.grade(submission)
            if not grader.stopping.is_set() and record != old:
                records.replace_with(record, old, out)

        pool = ThreadPoolExecutor(len(sandboxes))
        try:
            for future in progress([pool.submit(grade_and_save, each) for each in mine], "grading"):
                future.result()
        finally:
            grader.stopping.set()  # a kernel that we end here has not crashed
            for sandbox in sandboxes:
                sandbox.interrupt()
            pool.shutdown(cancel_futures=True)

    outcome = Outcome(
        records.load_all(out, homework.name), len(grader.ran), [warning] if warning else []
    )
    if shard:
        shards.write_manifest(out, shard, grader.conditions, [each.student for each in everybody])
    for student in outcome.records.keys() - {each.student for each in everybody} | superseded:
        record = outcome.records[student]
        record.result.notes.append("This result was kept from an earlier run.")
        if record.conditions != grader.conditions:
            record.result.flag("Graded under other conditions, and not among this run's files.")
    return outcome
