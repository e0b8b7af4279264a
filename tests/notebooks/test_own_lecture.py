"""The page that shows an instructor how to add a lecture, followed in a copy of the course."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from course_lib.errors import CourseError
from course_lib.files import course_root, write_atomically
from course_lib.grading.release.repository import copy_course
from course_lib.grading.release.stages import Release
from course_lib.lecture import Lecture
from course_lib.notebooks.io import write_notebook

PAGE = (course_root() / "docs/own-lecture.md").read_text(encoding="utf-8")
BLOCKS = re.findall(r"^(```+)(\w*) ?(\S*) ?(.*?)\n((?s:.*?))^\1$", PAGE, re.MULTILINE)


def write_the_files(root):
    cells = []
    for _, language, place, metadata, text in BLOCKS:
        if place == "cell":
            new_cell = new_code_cell if language == "python" else new_markdown_cell
            cells.append(new_cell(text.strip(), metadata=json.loads(metadata or "{}")))
        elif place:
            write_atomically(root / place, text)
    write_notebook(new_notebook(cells=cells), root / "notebooks/90_dropout.ipynb")


def test_following_the_page_gives_a_lecture_with_an_exercise_a_quiz_and_a_deck(tmp_path):
    root = tmp_path / "course"
    copy_course(root, Release(lectures=["00"]))
    write_the_files(root)
    printed = ""
    for line in next(text for _, language, _, _, text in BLOCKS if not language).splitlines():
        command = [sys.executable, "-m", "course_lib", *shlex.split(line)[1:]]
        environment = os.environ | {"PYTHONPATH": str(root)}
        done = subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        printed += done.stdout

    def read(name):
        return (root / name).read_text(encoding="utf-8")

    assert "claims: holds 1" in printed
    assert "00_start_here links to lectures that are not there: 01_attention" in printed
    assert "glossary links to lectures that are not there: 00_start_here" in printed
    assert "is not answered yet" in read("site/90_dropout.html")
    assert "What does dropout reduce?" in read("site/90_dropout.html")
    assert re.search(r"ones is (0\.99|1\.0[01])\.", read("site/slides/90_dropout.html"))
    assert "<h1>Deep learning for language &amp; time" in read("site/index.html")
    assert "&amp;amp;" not in read("site/index.html")
    released = sorted(path.name for path in tmp_path.glob("class/notebooks/exercises/*"))
    assert released == ["90_dropout.py", "90_dropout.toml"]


def test_a_release_has_no_quiz_of_a_later_lecture(tmp_path):
    copy_course(tmp_path, Release(lectures=["00", "01"]))
    with_answers = [p.stem for p in tmp_path.rglob("*.toml") if b"why = " in p.read_bytes()]
    assert sorted(with_answers) == ["00_start_here", "01_attention"]


@pytest.fixture
def exercises(tmp_path, monkeypatch):
    """The folder of exercises beside a notebook that is outside the course."""
    write_the_files(tmp_path)
    monkeypatch.chdir(tmp_path / "notebooks")
    return tmp_path / "notebooks/exercises"


def test_exercises_beside_a_notebook_are_found_and_read_again_after_an_edit(exercises):
    lecture, file = Lecture("smoke", "cpu", 0), exercises / "90_dropout.py"
    assert lecture.check("dropout_scale", lambda p: 1 / (1 - p)).tone == "good"
    assert "kept with probability" in repr(lecture.check("dropout_scale", lambda p: 1 / p))
    file.write_bytes(file.read_bytes().replace(b"1 / (1 - p)", b"2 / (1 - p)"))
    assert lecture.check("dropout_scale", lambda p: 1 / (1 - p)).tone == "bad"
    assert lecture.check("mean_token", lambda x: x.mean(1)).tone == "good"  # the course's own
    assert len(lecture.quiz("dropout").items) == 3


def test_two_exercises_of_one_name_are_refused(exercises):
    shutil.copy(exercises / "90_dropout.py", exercises / "90_dropout.update1.py")
    assert Lecture("smoke", "cpu", 0).check("dropout_scale", abs).tone == "bad"
    shutil.copy(exercises / "90_dropout.py", exercises / "91_again.py")
    with pytest.raises(CourseError, match="90_dropout.py and 91_again.py"):
        Lecture("smoke", "cpu", 0).check("dropout_scale", abs)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("answer = false", 'answer = "false"', "Item 1 .* true or false"),
        ("answer = 5", 'answer = "five"', "Item 2 .* a number"),
        ('answer = "Overfitting"', 'answer = "overfitting"', "Item 3 .* among its options"),
        ("why =", "because =", "Item 1 .* `why`"),
        ("[[quiz]]", "[[item]]", "has no quiz"),
        ("answer = 5", "answer = ", "not valid TOML"),
    ],
)
def test_a_mistake_in_a_quiz_is_named(old, new, message, exercises):
    file = exercises / "90_dropout.toml"
    file.write_bytes(file.read_bytes().replace(old.encode(), new.encode()))
    with pytest.raises(CourseError, match=message):
        Lecture("smoke", "cpu", 0).quiz("90_dropout")
    assert Lecture("smoke", "cpu", 0).quiz("01_attention").items
