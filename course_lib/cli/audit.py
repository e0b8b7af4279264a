"""`course audit`: list the wrong answers that a homework gives full marks."""

import os
import sys
import time
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from course_lib.errors import CourseError

if TYPE_CHECKING:
    from course_lib.grading.audit.subject import Subject

LOG_SECONDS = 10  # between lines of progress, where there is no terminal for a bar


def homework_subject(folder: Path, skip_training: bool = False) -> "Subject":
    from course_lib.grading.audit.nbgrader_subject import NbgraderSubject
    from course_lib.grading.audit.question_subject import master_subject
    from course_lib.grading.loading import load_homework
    from course_lib.grading.nbgrader.assignment import NbgraderAssignment

    homework = load_homework(folder)
    if isinstance(homework, NbgraderAssignment):
        return NbgraderSubject(homework)
    return master_subject(homework, skip_training=skip_training)


def exercises_subject(lecture: Path, skip_training: bool = False) -> "Subject":
    from course_lib.grading.audit.question_subject import lecture_subject
    from course_lib.lecture.exercises import read_exercises

    path = lecture.parent / "exercises" / f"{lecture.stem}.py"
    if not path.is_file():
        raise CourseError(f"{lecture.name} has no exercises, since there is no {path}: add it.")
    questions = list(read_exercises(path).values())
    return lecture_subject(lecture, questions, skip_training=skip_training)


def audit(arguments: Namespace) -> int:
    if not arguments.homework and not arguments.lecture:
        raise CourseError("Name a homework, or give --lecture: see `course audit --help`.")
    os.environ["CUDA_VISIBLE_DEVICES"] = ""  # as in the grader
    from course_lib.grading.loading import find_homework
    from course_lib.notebooks.lectures import find_lecture

    skip = arguments.skip_training
    loaders = [partial(homework_subject, find_homework(name), skip) for name in arguments.homework]
    loaders += [partial(exercises_subject, find_lecture(name), skip) for name in arguments.lecture]
    survivors = [audit_and_print(load, arguments.jobs) for load in loaders]
    return int(any(survivors))


def audit_and_print(load: Callable[[], "Subject"], jobs: int) -> int:
    """Audit one homework with a display of its progress, and return the number of survivors."""
    from course_lib.grading.audit import auditing
    from course_lib.grading.audit.report import report_lines
    from course_lib.progress import progress_bar

    logged = time.monotonic()
    with progress_bar("grading changed solutions", unit=" changes") as bar:

        def show(done: int, total: int) -> None:
            nonlocal logged
            bar.total = total
            bar.update(done - bar.n)
            if bar.disable and (done == 1 or time.monotonic() > logged + LOG_SECONDS):
                print(f"graded {done} of {total} changed solutions", file=sys.stderr, flush=True)
                logged = time.monotonic()

        result = auditing.audit(load, jobs, show)
    print(*report_lines(result), sep="\n", flush=True)
    return len(result.survivors())
