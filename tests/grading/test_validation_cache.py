"""`course assign` validates a master once, and again when anything that decides it changes."""

import io
import json
import sys

import pytest

from course_lib.grading.execution.resources import Resources
from course_lib.grading.loading import load_homework
from course_lib.grading.questions.checks import pack
from course_lib.grading.release import validation, validation_cache
from course_lib.progress import UNATTENDED
from tests.grading.toy import QUESTIONS, write_toy


def test_a_validation_is_remembered_and_shows_its_progress(course, tmp_path, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    folder, terminal = write_toy(tmp_path), Terminal()
    with monkeypatch.context() as patch:
        patch.delenv(UNATTENDED, raising=False)
        patch.setattr(sys, "stderr", terminal)
        assert course("assign", folder, "--out", tmp_path / "first")[0] == 0
    assert "Validating toy" in terminal.getvalue() and "the whole notebook" in terminal.getvalue()
    stored = json.loads((folder / validation_cache.FILE).read_bytes())
    assert set(stored) == {"inputs", "checks"}
    assert stored["checks"] == pack(load_homework(folder).keys(hidden=False))
    assert not list(tmp_path.glob(f"first/**/{validation_cache.FILE}"))

    with monkeypatch.context() as patch:
        patch.setattr(validation, "Sandbox", None)
        assert course("assign", folder, "--out", tmp_path / "second")[0] == 0
    first, second = (tmp_path / out / "notebooks/homework/toy.ipynb" for out in ("first", "second"))
    assert first.read_bytes() == second.read_bytes()

    (folder / "questions.py").write_text(QUESTIONS.replace("x * x", "x + x"), encoding="utf-8")
    for _ in range(2):  # a failure is never remembered as a success
        status, _, error = course("assign", folder, "--out", tmp_path / "third")
        assert status == 2 and "loses no marks" in error


@pytest.mark.parametrize(
    "content", ["", "[]", '{"inputs": "x"}', '{"inputs": "x", "checks": "2:"}']
)
def test_a_damaged_file_counts_as_none(content, tmp_path):
    homework = load_homework(write_toy(tmp_path))
    (homework.folder / validation_cache.FILE).write_text(content, encoding="utf-8")
    assert validation_cache.remembered_keys(homework, "x") is None


def test_the_secret_the_data_and_each_file_are_inputs(tmp_path, monkeypatch):
    homework = load_homework(write_toy(tmp_path))

    def inputs(digest=""):
        return validation_cache.inputs_of(homework, Resources(digest=digest))

    seen = [inputs(), inputs("other data")]
    assert inputs() == seen[0]
    monkeypatch.setenv("COURSE_SECRET", "another")
    seen.append(inputs())
    (homework.folder / "private").mkdir()
    (homework.folder / "private/labels.csv").write_text("1", encoding="utf-8")
    seen.append(inputs())
    assert len(set(seen)) == len(seen)
