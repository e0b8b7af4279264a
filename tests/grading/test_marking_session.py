"""A mark from the page and a spreadsheet never overwrite each other in silence."""

import errno

import pytest

from course_lib.errors import CourseError
from course_lib.grading.manual import session as desks
from course_lib.grading.manual.session import Conflict, MarkingSession
from course_lib.grading.manual.sheets import key_of
from course_lib.grading.result import Cause, Flag
from tests.grading.marks import hand_in, lines_of, report, save_lines
from tests.grading.toy import rows_of, scores_in


@pytest.fixture
def out(toy, tmp_path):
    hand_in(tmp_path, "007", flags=[Flag("Look.", Cause.SIBLING, "double")])
    hand_in(tmp_path, "ann")
    report(toy, tmp_path)
    return tmp_path


def mark(out, student, score, comment="", question="why", seen=None):
    session = MarkingSession(out)
    seen = seen or session.answer(question, key_of(student), names=False)
    return session.save(question, key_of(student), {"score": score, "comment": comment}, seen)


def typed(out):
    return [(row["score"], row["comment"]) for row in rows_of(out / "written.csv")]


def test_a_mark_is_in_the_sheet_at_once_and_stays_text(toy, out):
    mark(out, "ann", "0,5", "=1+1\r\nGut ")
    assert typed(out) == [("", ""), ("0.5", "'=1+1\nGut")]
    mark(out, "ann", "1", "=1+1\nGut")
    assert "put back" not in report(toy, out) and scores_in(out)["ann"] == ("graded", "7")
    with pytest.raises(CourseError, match="from 0 to 1"):
        mark(out, "ann", "2")


def test_a_mark_that_changed_since_it_was_shown_is_not_overwritten(out):
    seen = MarkingSession(out).answer("why", key_of("ann"), names=False)
    mark(out, "ann", "1")
    with pytest.raises(Conflict):
        mark(out, "ann", "0", seen=seen)
    assert typed(out)[1] == ("1", "")


def test_a_spreadsheet_that_was_open_all_along_undoes_nothing(toy, out):
    opened = lines_of(out / "written.csv")
    mark(out, "007", "0.5"), mark(out, "007", "1", "Good.")
    opened[1][1], opened[2][3] = "7", "0.25"
    save_lines(out / "written.csv", opened)
    assert "put back: 1" in report(toy, out)
    assert typed(out) == [("1", "Good."), ("0.25", "")]


def test_a_later_edit_in_a_spreadsheet_wins_and_a_clash_is_named(toy, out):
    opened = lines_of(out / "written.csv")
    mark(out, "ann", "1")
    later = lines_of(out / "written.csv")
    later[2][3] = ""
    save_lines(out / "written.csv", later)
    assert "page" not in report(toy, out) and typed(out)[1] == ("", "")
    opened[2][3] = "0.5"
    save_lines(out / "written.csv", opened)
    for _ in range(2):
        assert "also marked in the page, with 1" in report(toy, out)
    mark(out, "ann", "0.75")
    assert "page" not in report(toy, out) and typed(out)[1] == ("0.75", "")


def test_a_mark_is_kept_while_the_sheet_cannot_be_written(toy, out, monkeypatch):
    def locked(path, content):
        raise OSError(errno.EACCES, "Permission denied")

    monkeypatch.setattr(desks, "write_atomically", locked)
    assert "cannot be written" in mark(out, "ann", "1")["note"]
    report(toy, out)
    assert typed(out)[1] == ("1", "")


def test_an_automatic_mark_is_overridden_and_a_lost_row_is_named_once(toy, out):
    empty = lines_of(out / "overrides.csv")
    mark(out, "007", "1", "A sibling.", "double")
    report(toy, out)
    assert scores_in(out)["007"] == ("graded", "5")
    mark(out, "007", "", "", "double")
    assert "overrides.csv" not in report(toy, out) and scores_in(out)["007"] == ("review", "6")
    mark(out, "007", "0", "", "double")
    save_lines(out / "overrides.csv", empty)
    assert "is gone from overrides.csv" in report(toy, out) and "gone" not in report(toy, out)


def test_comments_are_numbered_in_the_order_of_saving_however_fast_the_marker_is(out):
    mark(out, "ann", "1", "First.")
    mark(out, "007", "0", "Second.")  # the page has asked for no overview in between
    comments = MarkingSession(out).overview("why", names=True)["comments"]
    assert comments[:2] == [("1", "First."), ("0", "Second.")]
