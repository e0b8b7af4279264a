"""Markers work on copies of a results folder, and no mark is lost when they are joined."""

import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from course_lib.grading.manual.session import MarkingSession
from course_lib.grading.manual.sheets import key_of
from course_lib.grading.reports.writing import update_reports
from tests.grading.marks import hand_in, lines_of, put, report, save_lines
from tests.grading.toy import rows_of, scores_in

OURS, FIRST, SECOND = Path("marks"), Path("first"), Path("second")


def in_page(folder, student, score, question="why"):
    session = MarkingSession(folder, marker=f"{folder} marker")
    seen = session.answer(question, key_of(student), names=False)
    session.save(question, key_of(student), {"score": score, "comment": ""}, seen)


def in_sheet(folder, student, score):
    lines = lines_of(folder / "written.csv")
    next(line for line in lines if line[1] == student)[3] = score
    save_lines(folder / "written.csv", lines, delimiter=",")


@pytest.fixture
def join(toy, course, tmp_path, monkeypatch):
    """Ann's written answer has 1 when the copies are made, and Bo's has no mark."""
    monkeypatch.chdir(tmp_path)
    hand_in(OURS, "ann"), hand_in(OURS, "bo")
    report(toy, OURS)
    in_sheet(OURS, "ann", "1")
    report(toy, OURS)
    shutil.copytree(OURS, FIRST), shutil.copytree(OURS, SECOND)

    def join(*copies):
        status, _, join.said = course("join", OURS, *(copies or (FIRST, SECOND)))
        return status, *(" ".join(each) for each in scores_in(OURS).values())

    return join


@pytest.mark.parametrize("mark", [in_page, in_sheet])
def test_each_copys_changes_are_taken_once(mark, join):
    mark(FIRST, "ann", "0.5"), mark(SECOND, "bo", "1")
    assert join() == (0, "graded 6.5", "graded 7")
    log = (OURS / "history/marks.jsonl").read_bytes()
    assert join() == (0, "graded 6.5", "graded 7")
    assert (OURS / "history/marks.jsonl").read_bytes() == log
    mark(OURS, "ann", "0")
    assert join() == (0, "graded 6", "graded 7") and "keeps" not in join.said


def test_a_mark_that_was_joined_can_be_changed_again(join):
    in_page(FIRST, "ann", "0.5"), in_page(FIRST, "bo", "1")
    join()
    in_sheet(FIRST, "ann", "0.25"), in_page(FIRST, "bo", "")
    assert join() == (0, "graded 6.25", "graded 6")


def test_a_second_sheet_in_the_same_copy_replaces_no_mark(join):
    in_sheet(FIRST, "ann", "0.5"), in_sheet(FIRST, "bo", "1")
    join()
    in_sheet(FIRST, "ann", "0.25"), in_sheet(FIRST, "bo", "")
    assert join() == (1, "review 6.5", "graded 7") and "keeps 1 for bo, why" in join.said


@pytest.mark.parametrize("mark", [in_page, in_sheet])
@pytest.mark.parametrize(("student", "at"), [("ann", 1), ("bo", 2)])
def test_a_conflict_is_named_until_it_is_settled(mark, student, at, join):
    mark(FIRST, student, "0.5"), mark(SECOND, student, "0.25")
    for _ in range(2):
        outcome = join()
        assert (outcome[0], outcome[at]) == (1, "review 6.5")
        assert f"({student}, why)" in join.said and "second has 0.25" in join.said
        assert "keeps 0.5 (first" in join.said
    update_reports(FIRST)
    mark(FIRST, student, "0.75")
    assert join(FIRST)[at] == "review 6.75"
    in_page(OURS, student, "0.75")
    outcome = join()
    assert (outcome[0], outcome[at]) == (0, "graded 6.75")


def test_markers_who_agree_have_no_conflict(join):
    in_page(FIRST, "bo", "0.5"), in_sheet(SECOND, "bo", "0,50"), in_page(OURS, "bo", ".5")
    assert join() == (0, "graded 7", "graded 6.5")


def test_overrides_are_joined_and_flagged_if_the_work_has_changed(join, toy):
    put(FIRST / "overrides.csv", "student,question,score\nbo,,excused")
    update_reports(FIRST)
    in_page(SECOND, "ann", "0", question="double")
    hand_in(OURS, "ann", double=1)
    report(toy, OURS)
    assert join() == (0, "review 5", "excused ")
    put(FIRST / "overrides.csv", "student,question,score")
    assert join() == (0, "review 5", "graded 6") and "is gone" not in join.said


def test_a_spreadsheet_that_was_open_during_the_join_undoes_nothing(join):
    opened = lines_of(OURS / "written.csv")
    in_sheet(FIRST, "bo", "1")
    join()
    save_lines(OURS / "written.csv", opened)
    assert join() == (0, "graded 7", "graded 7")


def test_the_log_says_who_and_when(join):
    in_page(FIRST, "bo", "0.5"), in_sheet(SECOND, "ann", "0")
    update_reports(SECOND, marker="=typist")
    join()
    log = rows_of(OURS / "history/marks.csv")[1:]
    assert [(row["marker"], row["student"], row["mark"], row["joined_from"]) for row in log] == [
        ("first marker", "bo", "0.5", "first"),
        ("'=typist", "ann", "0", "second"),
    ]
    ages = [datetime.now(UTC) - datetime.fromisoformat(row["time"]) for row in log]
    assert all(timedelta() <= age < timedelta(minutes=10) for age in ages)


def test_nothing_is_joined_unless_every_copy_can_be_read(join):
    in_page(FIRST, "bo", "1"), in_sheet(SECOND, "bo", "2")
    hand_in(Path("other"), "ann", homework="other")
    for copy, cause in [(SECOND, "In second: written.csv"), (OURS, "only its"), ("other", "holds")]:
        assert join(FIRST, copy) == (2, "graded 7", "graded 6") and cause in join.said
