"""Every homework of the course is assigned and graded. The projects have their own tests."""

import csv
import re

import pytest

from course_lib.files import course_root
from course_lib.grading.loading import homework_folders, load_homework
from course_lib.grading.questions.checks import check, unpack
from course_lib.grading.questions.key import make_key, source_of
from course_lib.grading.release.handout import make_handout, packed_checks
from course_lib.grading.release.validation import question_faults
from course_lib.notebooks.io import read_notebook, write_notebook
from tests.grading.toy import score_of_the_solution

NAMES = [folder.name for folder in homework_folders()]
PROBLEM_SETS = [name for name in NAMES if name.startswith("hw")]
each_homework = pytest.mark.parametrize("name", PROBLEM_SETS)
# The many known mistakes of hw8 make its keys slow to compute.
each_homework_in_full = pytest.mark.parametrize(
    "name",
    [
        pytest.param(n, marks=[pytest.mark.long] if n.startswith("hw8") else [])
        for n in PROBLEM_SETS
    ],
)


def handout_path(root, name):
    return root / "notebooks" / "homework" / f"{name}.ipynb"


def scores(out):
    with open(out / "gradebook.csv", encoding="utf-8", newline="") as file:
        return {
            row["student"]: (row["status"], float(row["score"])) for row in csv.DictReader(file)
        }


@each_homework_in_full
def test_assign_then_grade(name, course, tmp_path):
    homework = load_homework(name)
    status, _, error = course("assign", name, "--out", tmp_path / "class", "--solutions")
    assert status == 0, error
    assert (
        course("grade", name, tmp_path / "class/notebooks/solutions", "--out", tmp_path / "out")[0]
        == 0
    )
    assert score_of_the_solution(tmp_path / "out") == sum(q.points for q in homework.questions)


def test_blank_and_half_wrong_hw1(course, tmp_path):
    blank = read_notebook(handout_path(course_root(), "hw1_attention"))
    half = make_handout(load_homework("hw1"), unpack(packed_checks(blank)), solved=True)
    for cell in half.cells:
        cell.source = cell.source.replace("weights * survives / (1 - p)", "weights * survives")
        cell.source = cell.source.replace(
            ".transpose(1, 2).flatten(2)", ".reshape(*x.shape[:2], -1)"
        )
        cell.source = cell.source.replace("allowed.tril()", "allowed.triu()")
    write_notebook(blank, tmp_path / "in" / "blank.ipynb")
    write_notebook(half, tmp_path / "in" / "half.ipynb")
    course("grade", "hw1", tmp_path / "in", "--out", tmp_path / "out")
    assert scores(tmp_path / "out") == {"blank": ("review", 0), "half": ("graded", 13)}
    feedback = (tmp_path / "out" / "feedback" / "half.html").read_text(encoding="utf-8")
    for hint in ("keep its expected value", "Bring the heads back", "faces the wrong way"):
        assert hint in feedback


@pytest.mark.parametrize("name", NAMES)
def test_the_committed_hand_out_is_fresh(name):
    homework, committed = load_homework(name), read_notebook(handout_path(course_root(), name))
    keys = unpack(packed_checks(committed))
    fresh = make_handout(homework, keys)
    remedy = "run `course assign --out .`"
    assert committed.metadata.course == fresh.metadata.course, remedy
    assert [c.source for c in committed.cells if c.id != "checks"] == [
        c.source for c in fresh.cells if c.id != "checks"
    ], remedy
    for key, question in zip(keys, homework.questions, strict=True):
        assert (key.points, key.probe) == (question.points, source_of(question.probe)), remedy
        if not homework.config.datasets:
            assert check(key, question.reference).tone == "good", remedy


@each_homework
def test_it_meets_the_courses_standard(name):
    homework = load_homework(name)
    text = "\n".join(cell.source for cell in homework.master.cells)
    assert len(re.findall(r"\*Prepared by", text)) == len(homework.questions) + len(
        homework.written()
    )
    assert text.count("**Forbidden:**") == sum(bool(q.forbidden) for q in homework.questions)
    assert all(len(q.mistakes) >= 3 and q.alternatives for q in homework.questions)


@each_homework_in_full
@pytest.mark.parametrize("secret", ["a", "b", "c"])
def test_it_is_sound_whatever_the_secret(name, secret):
    for question in load_homework(name).questions:
        assert list(question_faults(question, make_key(question, secret))) == []
