"""Grading a class."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from course_lib.errors import CourseError
from course_lib.grading.homework import Homework
from course_lib.grading.intake import Submission, find_submissions
from course_lib.grading.key import Key, make_key
from course_lib.grading.marking import Result, mark_run, run_notebook, written_answer
from course_lib.grading.reports import write_reports
from course_lib.notebooks.io import read_notebook
from course_lib.progress import progress


def grade_class(homework: Homework, source: Path, out: Path, jobs: int = 1) -> list[Result]:
    out.mkdir(parents=True, exist_ok=True)  # fail now, not after an hour's work
    keys = [make_key(question, homework.secret()) for question in homework.questions]
    with tempfile.TemporaryDirectory() as scratch:
        submissions = find_submissions(source, homework.name, Path(scratch))
        pool = ThreadPoolExecutor(jobs)
        try:
            futures = [pool.submit(grade_one, homework, keys, each) for each in submissions]
            results = [future.result() for future in progress(futures, "grading")]
        finally:
            pool.shutdown(cancel_futures=True)
    write_reports(homework, results, out)
    return results


def grade_one(homework: Homework, keys: list[Key], submission: Submission) -> Result:
    student = submission.student
    if submission.path is None:
        return Result(student, "unreadable", notes=submission.notes)
    try:
        notebook = read_notebook(submission.path)
    except CourseError as error:
        return Result(student, "unreadable", notes=[*submission.notes, str(error)])
    try:
        result = mark_run(student, run_notebook(notebook, keys), keys, hidden=True)
    except Exception as error:  # our fault is neither this student's zero nor the class's loss
        return Result(
            student, "error", notes=[f"The grader failed: {type(error).__name__}: {error}"]
        )

    result.notes = submission.notes + result.notes
    stamp = notebook.metadata.get("course")
    handed_out_as = (
        stamp.get("homework", homework.name) if isinstance(stamp, dict) else homework.name
    )
    if handed_out_as != homework.name:
        result.status = "review"
        result.notes.append(f"This notebook was handed out as {handed_out_as}.")
    for name in homework.written():
        text = written_answer(notebook, name)
        result.written[name] = text or ""
        if text is None:
            result.status = "review"
            result.notes.append(
                f"The cell for the written answer {name} is gone: look for its text."
            )
    return result
