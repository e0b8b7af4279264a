import json

import pytest

from course_lib.files import write_atomically
from course_lib.grading.execution.limits import Limits
from course_lib.grading.execution.sandbox import Sandbox
from course_lib.grading.grade import Grader
from course_lib.grading.intake.files import files_in_folder
from course_lib.grading.intake.submissions import Submission
from course_lib.grading.loading import load_homework
from tests.grading.toy import QUESTIONS, write_toy

LIMITS = Limits(cell_seconds=3, memory_mb=300, disk_mb=20)


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    questions = QUESTIONS.replace("points=2,", "points=2, seconds=3,")
    return load_homework(write_toy(tmp_path_factory.mktemp("homework"), questions))


@pytest.fixture(scope="module")
def sandbox():
    with Sandbox(LIMITS) as sandbox:
        yield sandbox


@pytest.fixture
def grade(toy, sandbox, tmp_path_factory):
    """The result for one notebook."""

    def grade(notebook, sandbox=sandbox, files=None):
        folder = tmp_path_factory.mktemp("student")
        (folder / "work.ipynb").write_text(json.dumps(notebook), encoding="utf-8")
        for name, text in (files or {}).items():
            write_atomically(folder / name, text)
        submission = Submission("s", "s", files=files_in_folder(folder))
        return Grader(toy, [sandbox], {}).grade(submission).result

    return grade


@pytest.fixture(scope="module")
def mark(toy, sandbox):
    """The same without files, for a property that is tried many times in one test."""
    return Grader(toy, [sandbox], {}).mark
