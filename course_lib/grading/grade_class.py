"""Grading a class. Each result is saved at once, and is reused until its inputs change."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from course_lib.errors import CourseError
from course_lib.grading.execution.limits import Limits
from course_lib.grading.execution.resources import fetch, limits_of
from course_lib.grading.execution.sandbox import Sandbox, isolation_warning
from course_lib.grading.execution.server_start import StartedServer
from course_lib.grading.grade import Grader, grader_for
from course_lib.grading.intake.selection import timestamp_of
from course_lib.grading.intake.submissions import Submission, find_submissions
from course_lib.grading.questions.homework import Homework
from course_lib.grading.reports.regrade import begin_run
from course_lib.grading.result import Record
from course_lib.grading.store import records, runs, shards
from course_lib.grading.store.settings import Policy
from course_lib.grading.store.times import exact_time
from course_lib.notebooks.io import code_cells
from course_lib.progress import progress


@dataclass
class ClassResults:
    records: dict[str, Record]  # of everybody in the results folder
    ran: int = 0
    warnings: list[str] = field(default_factory=list)


def grade_class(
    homework: Homework,
    source: Path,
    out: Path,
    *,
    jobs: int = 1,
    limits: Limits | None = None,
    policy: Policy | None = None,
    require_isolation: bool = True,
    regrade: bool = False,
    shard: tuple[int, int] | None = None,
    started: list[StartedServer] | None = None,
) -> ClassResults:
    """Grade every submission in `source`, and save each record in the results folder `out`."""
    if shard and os.environ.get("CI") and not os.environ.get("COURSE_SECRET"):
        raise CourseError("Each shard would make up a secret of its own: set COURSE_SECRET.")
    earlier = records.load_all(out, homework.name)
    resources = fetch(homework.config, homework.folder)
    limits = limits or limits_of(homework)
    warnings: list[str] = []
    with ExitStack() as opened:
        everybody = find_submissions(source, homework.name, opened, out, warnings)
        mine = everybody[shard[0] - 1 :: shard[1]] if shard else everybody
        code = "\n".join(cell.source for cell in code_cells(homework.master))
        private = (homework.folder, source, out)
        sandboxes = [
            opened.enter_context(
                Sandbox(
                    limits,
                    private,
                    optimizers="optim" in code,
                    resources=resources,
                    code=code,
                    started=started.pop() if started else None,
                )
            )
            for _ in range(max(1, min(jobs, len(mine))))
        ]
        for sandbox in sandboxes if require_isolation else ():
            require_jail(sandbox)
        grader = grader_for(homework, sandboxes, {} if regrade else earlier, (source, out))
        warnings += grader.warnings
        warnings += begin_run(homework.outline(), out, grader.conditions, policy or Policy())
        if shard:
            (out / "shard.json").unlink(missing_ok=True)  # until this run has finished too
        superseded = grade_each(mine, grader, sandboxes, earlier, out)

    students = [each.student for each in everybody]
    if shard:
        shards.write_manifest(out, shard, grader.conditions, students)
    results = runs.current_records(out, homework.name)
    for student in results.keys() - set(students) | superseded:
        results[student].result.notes.append("This result was kept from an earlier run.")
    if warning := isolation_warning(grader.guards):
        warnings.append(warning)
    return ClassResults(results, len(grader.ran), warnings)


def require_jail(sandbox: Sandbox) -> None:
    """Refuse to grade unless this sandbox has full isolation, and name the ways out."""
    if warning := isolation_warning(sandbox.guards()):
        moved = "move the homework, the submissions and --out outside Python's own folders, "
        raise CourseError(
            f"{warning} Nothing was graded: {moved if sandbox.exposes_private_files else ''}grade"
            " in the course's container (Dockerfile) or with its GitHub Actions workflow"
            " (grade.yml), as docs/grading.md shows, or accept the risk with"
            " --no-require-isolation."
        )


def grade_each(
    submissions: Sequence[Submission],
    grader: Grader,
    sandboxes: Sequence[Sandbox],
    earlier: dict[str, Record],
    out: Path,
) -> set[str]:
    """Grade in parallel. Return the students who were skipped, since later work is on record."""
    superseded: set[str] = set()

    def grade_and_save(submission: Submission) -> None:
        old = earlier.get(submission.student)
        if old and records.is_newer(old, submission.upload, exact_time(timestamp_of(submission))):
            superseded.add(submission.student)
            return
        record = grader.grade(submission)
        cut_short = any(sandbox.interrupted for sandbox in sandboxes)  # which is not a crash
        if not cut_short:
            records.replace_with(record, old, out)

    pool = ThreadPoolExecutor(len(sandboxes))
    try:
        futures = [pool.submit(grade_and_save, each) for each in submissions]
        for future in progress(futures, "grading"):
            while wait([future], timeout=0.2).not_done:
                pass  # on Windows, Ctrl-C cannot end a wait that has no time limit
            future.result()
    finally:
        for sandbox in sandboxes:
            sandbox.interrupt()
        pool.shutdown(cancel_futures=True)
    return superseded
