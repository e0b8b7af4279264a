"""A result is reused only if nothing has changed, and the instructor is told whose marks moved."""

import errno
import os
from pathlib import Path

import pytest

from course_lib.files import write_atomically
from course_lib.grading import grade_class
from course_lib.grading.manual.session import MarkingSession
from course_lib.grading.manual.sheets import key_of
from course_lib.grading.release import validation_cache
from course_lib.grading.reports.writing import update_reports
from course_lib.grading.store import hashes
from course_lib.notebooks import lectures
from course_lib.notebooks.io import write_notebook
from tests.grading.marks import hand_in, put, report
from tests.grading.toy import QUESTIONS, rows_of, scores_in, solved, write_toy

OUTPUTS = ("gradebook.csv", "upload.csv", "junit.xml", "feedback.zip", "feedback/*.html")
MOODLE = "Identifier,Full name,Status,Grade,Maximum grade\nParticipant 1,Ann,Submitted,,7"


def outputs_in(out):
    return [path.name for pattern in OUTPUTS for path in out.glob(pattern)]


@pytest.mark.parametrize("name", ["data/deep/held_out.csv", ".hidden", "helper.py", "linked/a.txt"])
def test_every_file_of_a_homework_is_hashed(name, tmp_path):
    (tmp_path / "elsewhere").mkdir(), (tmp_path / "hw").mkdir()
    try:
        (tmp_path / "hw/linked").symlink_to(tmp_path / "elsewhere")
        (tmp_path / "hw/loop").symlink_to(tmp_path / "hw")
    except OSError:
        pytest.skip("needs symbolic links")
    seen = {hashes.folder_hash(tmp_path / "hw")}
    for content in ("1", "2"):
        write_atomically(tmp_path / "hw" / name, content)
        seen.add(hashes.folder_hash(tmp_path / "hw"))
    assert len(seen) == 3


def test_what_tools_and_the_grader_write_is_not_hashed(tmp_path):
    before = hashes.folder_hash(tmp_path)
    for name in ("__pycache__/a.pyc", "marks/settings/lock", "marks/report.html", "in/a.ipynb"):
        write_atomically(tmp_path / name, "x")
    write_atomically(tmp_path / validation_cache.FILE, "x")
    assert hashes.folder_hash(tmp_path, [tmp_path / "in"]) == before != hashes.folder_hash(tmp_path)


def test_all_of_the_library_is_hashed(tmp_path, monkeypatch):
    monkeypatch.setattr(hashes, "PACKAGE", tmp_path)
    before = hashes.library_hash()
    write_atomically(tmp_path / "datasets/any.toml", "x")
    assert hashes.library_hash() != before


def test_the_lectures_exercises_are_hashed(tmp_path, monkeypatch):
    """`course new --lecture` makes a homework that imports them."""
    monkeypatch.setattr(lectures, "course_root", lambda: tmp_path)
    seen = set()
    for content in ("1", "2"):
        write_atomically(tmp_path / "notebooks/exercises/01_attention.py", content)
        seen.add(hashes.library_hash())
    assert len(seen) == 2


def test_a_regrade_follows_every_input_and_names_what_moved(toy, course, tmp_path, monkeypatch):
    factor = put(tmp_path / "factor.txt", "2")  # outside the homework's folder
    reference = f"lambda x: int(open({str(factor)!r}).read()) * x"
    folder = write_toy(tmp_path, QUESTIONS.replace("lambda x: 2 * x", reference))
    out = folder / "marks"
    command = ["grade", folder, folder / "in", "--out", out, "--jobs", 1]
    write_notebook(solved(toy), folder / "in/ann.ipynb")
    assert "moved" not in course(*command)[1]
    printed = course(*command)[1]
    assert "graded now: 0;" in printed and "moved" not in printed

    put(factor, "3")
    with monkeypatch.context() as killed:  # after the new result was saved
        killed.setattr(grade_class.runs, "current_records", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            course(*command)
    assert outputs_in(out) == [] and "6 of 6" not in (out / "report.html").read_text("utf-8")
    status, _, error = course("totals", out, "--out", tmp_path / "term.csv")
    assert status == 2 and "has not finished" in error

    assert "ann: 6 -> 4 (-2; double 2 -> 0)" in course(*command)[1]
    (changes,) = out.glob("history/changes*.csv")
    assert [(row["student"], row["change"]) for row in rows_of(changes)] == [("ann", "-2")]
    update_reports(out)
    assert "ann: 6 → 4" in (out / "report.html").read_text(encoding="utf-8")


def test_a_result_of_other_conditions_stays_flagged(toy, course, tmp_path):
    hand_in(tmp_path / "out", "ann", conditions="older")
    write_notebook(solved(toy), tmp_path / "late/bo.ipynb")
    course("grade", toy.folder, tmp_path / "late", "--out", tmp_path / "out", "--jobs", 1)
    update_reports(tmp_path / "out")
    assert scores_in(tmp_path / "out") == {"ann": ("review", "6"), "bo": ("graded", "6")}


@pytest.fixture
def out(toy, tmp_path):
    hand_in(tmp_path, "Ann_1_assignsubmission_file")
    said = report(toy, tmp_path, roster=put(tmp_path / "roster.csv", MOODLE))
    assert "(upload.csv) first" in said and "modified more recently" in said
    assert len(outputs_in(tmp_path)) == len(OUTPUTS)
    return tmp_path


def test_a_mark_in_the_page_removes_the_outputs_until_they_are_written_again(out):
    put(out / "gradebook.csv", "my own notes")
    session, key = MarkingSession(out), key_of("Ann_1")
    seen = session.answer("why", key, names=False)
    assert "edited" in session.save("why", key, {"score": "1", "comment": ""}, seen)["note"]
    assert outputs_in(out) == []
    assert [p.read_text("utf-8") for p in out.glob("history/gradebook*")] == ["my own notes"]
    update_reports(out)
    assert rows_of(out / "upload.csv")[0]["Grade"] == "7"


@pytest.mark.parametrize("full_at", ["outline.json", "gradebook.csv", "upload.csv", "feedback.zip"])
def test_after_a_full_disk_no_output_is_old(full_at, toy, out, monkeypatch):
    old = {path: path.read_bytes() for pattern in OUTPUTS for path in out.glob(pattern)}
    put(out / "overrides.csv", "student,question,score\nAnn,double,0")
    replace = os.replace

    def fail(source, target):
        if Path(target).name == full_at:
            raise OSError(errno.ENOSPC, "No space left on device")
        replace(source, target)

    monkeypatch.setattr(os, "replace", fail)
    with pytest.raises(OSError, match="No space"):
        report(toy, out)
    assert [path.name for path in old if path.exists() and path.read_bytes() == old[path]] == []
