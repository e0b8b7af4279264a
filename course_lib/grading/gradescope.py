"""Grading one submission inside Gradescope's container."""

import json
import sys
import time
from pathlib import Path
from typing import Any

from course_lib.files import write_atomically
from course_lib.grading.execution.kernels import Sandbox
from course_lib.grading.execution.limits import Limits
from course_lib.grading.execution.marking import Result
from course_lib.grading.grader import Grader
from course_lib.grading.intake.files import files_in_folder
from course_lib.grading.intake.submissions import Submission
from course_lib.grading.questions.homework import load_homework
from course_lib.grading.reports.exports import reasons

LIMITS = Limits(memory_mb=250, submission_seconds=480)  # its default machine has 768 MB and 10 min


def as_results(result: Result) -> dict[str, Any]:
    """Without a score Gradescope reports a failed run, which is not a zero."""
    about = f"Status: {result.status}. Isolation: {result.isolation}."
    if result.score is None:
        return {
            "output": "\n".join([f"Not marked ({result.status}).", *result.notes, *result.flags])
        }
    tests = [
        {
            "name": mark.name,
            "score": mark.score,
            "max_score": mark.points,
            "status": "passed" if mark.status == "correct" else "failed",
            "output": "\n".join(reasons(mark)),
            "visibility": "after_due_date",  # or students could probe the hidden cases
        }
        for mark in result.marks
    ]
    review = {
        "name": "For the instructor",
        "score": 0,
        "max_score": 0,
        "status": "failed",
        "output": "\n".join(result.flags),
        "visibility": "hidden",
    }
    return {
        "score": result.score,
        "output": "\n".join([about, *result.notes]),
        "tests": tests + [review] * bool(result.flags),
    }


def run(root: Path) -> None:
    started = time.monotonic()
    homework = load_homework(next((root / "source" / "homework").iterdir()))
    submission = Submission("student", "student", files=files_in_folder(root / "submission"))
    with Sandbox(LIMITS, [homework.folder]) as sandbox:
        result = Grader(homework, [sandbox], {}).grade(submission).result
    results = as_results(result) | {"execution_time": round(time.monotonic() - started)}
    write_atomically(root / "results" / "results.json", json.dumps(results, indent=1))


if __name__ == "__main__":
    run(Path(sys.argv[1]))
