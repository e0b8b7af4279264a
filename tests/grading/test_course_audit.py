"""`course audit` lists nothing for the problem sets and the lectures' exercises."""

import pytest

from course_lib.grading.loading import homework_folders
from tests.helpers import listed_lectures

pytestmark = pytest.mark.long
PROBLEM_SETS = [folder.name for folder in homework_folders() if folder.name.startswith("hw")]


def assert_clean(status, printed, error):
    assert status == 0 and "can be deleted" not in printed, printed + error


@pytest.mark.parametrize("name", PROBLEM_SETS)
def test_a_problem_set_gives_no_wrong_answer_full_marks(name, course, monkeypatch):
    monkeypatch.setenv("COURSE_SECRET", "for the tests")
    # The training questions leave the design free, so any model that passes them is right.
    assert_clean(*course("audit", name, "--skip-training", "--jobs", "1"))


@pytest.mark.parametrize("path", listed_lectures(), ids=lambda path: path.stem)
def test_a_lectures_checks_pass_no_wrong_answer(path, course):
    assert_clean(*course("audit", "--lecture", path, "--jobs", "1"))
