"""Grading one submission inside Gradescope's container."""

import json
import math
import os
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import psutil

from course_lib.errors import CourseError
from course_lib.files import PACKAGE, write_atomically
from course_lib.grading.execution.resources import fetch, limits_of
from course_lib.grading.execution.sandbox import Sandbox
from course_lib.grading.grade import grader_for
from course_lib.grading.intake.files import files_in_folder
from course_lib.grading.intake.submissions import Submission
from course_lib.grading.loading import load_homework
from course_lib.grading.questions.homework import Homework
from course_lib.grading.result import Cause, Flag, Result, reasons

MEMORY_MB, SECONDS = 250, 540  # its default machine has half a CPU, 768 MB and 10 minutes
STUDENT = "nobody"  # the account that runs student code
NOT_MARKED = "This is not a mark of 0: the submission could not be graded ({status})."


def test(name: str, lines: list[str], visibility: str, passed: bool) -> dict[str, Any]:
    return {
        "name": name,
        "score": 0,
        "max_score": 0,
        "status": "passed" if passed else "failed",
        "output": "\n".join(lines),
        "visibility": visibility,
    }


def as_results(result: Result, homework: Homework) -> dict[str, Any]:
    """Convert a result to Gradescope's format. It hides the marks until the due date."""
    items = homework.outline().items
    tests = [
        test(
            items[mark.name].title,
            reasons(mark),
            "after_due_date",
            mark.status == "correct",
        )
        | {"score": mark.score, "max_score": mark.points}
        for mark in result.marks
    ]
    if result.score is None:  # the spec demands a score even so
        output = "\n".join([NOT_MARKED.format(status=result.status), *result.notes])
        tests.append(test("The submission", [output], "visible", False))
    else:
        output = "Your notebook was received. Its results are shown after the due date."
        if result.notes:
            tests.append(test("About the notebook", result.notes, "after_due_date", True))
    if result.flags and result.score is not None:
        # Not a hidden test, which would hide the total from the student for good.
        lines = ["The grader asks your instructor to look at this work, so its score may change."]
        tests.append(test("Flagged for review", lines, "after_due_date", False))
    return {
        "score": result.score or 0,
        "output": output,
        "stdout_visibility": "hidden",
        "tests": tests,
        "extra_data": {"flags": result.flags, "isolation": result.isolation},
    }


def can_run_as(user: str) -> bool:
    """Tell whether we are root, and `user` can read our Python."""
    if os.geteuid() != 0:
        return False
    paths = [str(PACKAGE / "__init__.py"), os.__file__, sys.prefix]
    command = ["/bin/sh", "-c", 'for path; do test -r "$path" || exit 1; done', "sh", *paths]
    return subprocess.run(command, user=user, extra_groups=[], cwd="/").returncode == 0


def needs_larger_machine(homework: Homework) -> bool:
    config = homework.config
    return bool(config.datasets or config.checkpoints or config.memory_mb)


def machine_advice(homework: Homework) -> str:
    """Say which of Gradescope's machines and timeouts this homework needs."""
    limits, changes = limits_of(homework), []
    if needs_larger_machine(homework):
        changes.append(f"a machine with at least {math.ceil(limits.memory_mb / 1000) + 1} GB")
    if homework.config.cell_seconds:
        changes.append(f"a timeout of at least {math.ceil(limits.submission_seconds / 30)} minutes")
    if not changes:
        return "Gradescope's default machine and timeout are enough for it."
    return f"In Gradescope's autograder settings, choose {' and '.join(changes)}."


def grade(root: Path, homework: Homework) -> Result:
    """Grade the submission within the limits of Gradescope's machine."""
    try:
        submission = Submission("student", "student", files=files_in_folder(root / "submission"))
    except CourseError as error:
        return Result("student", "unreadable", notes=[str(error)])
    user = STUDENT if can_run_as(STUDENT) else None
    config = homework.config
    limits = limits_of(homework, memory_mb=None if needs_larger_machine(homework) else MEMORY_MB)
    if not config.cell_seconds:  # an instructor who sets it also chooses a longer timeout there
        # Counted from this process's start, since imports and keys take time too.
        limits = replace(limits, deadline=psutil.Process().create_time() + SECONDS)
    resources = fetch(config, homework.folder)
    with Sandbox(limits, [homework.folder], user=user, resources=resources) as sandbox:
        result = grader_for(homework, [sandbox], {}).grade(submission).result
        if user is None and "files" not in sandbox.guards():
            reason = f"Student code could not run as `{STUDENT}`, so it could read the solutions."
            result.flag(Flag(reason, Cause.GRADER_FAULT))
    return result


def run(root: Path) -> None:
    started = time.monotonic()
    os.umask(0o022)  # the other user must read the requests
    for closed in ("source", "results"):
        (root / closed).mkdir(exist_ok=True)
        (root / closed).chmod(0o700)
    if (root / "source" / "resources").is_dir():
        os.environ["COURSE_DATA"] = str(root / "source" / "resources")
    homework = load_homework(next((root / "source" / "homework").iterdir()))
    result = grade(root, homework)
    print(f"Isolation: {result.isolation}.", *result.flags, sep="\n")  # only staff see stdout
    results = as_results(result, homework)
    results["execution_time"] = round(time.monotonic() - started)
    write_atomically(root / "results" / "results.json", json.dumps(results, indent=1))


if __name__ == "__main__":
    run(Path(sys.argv[1]))
