"""One row of overrides.csv excuses a student, or withdraws a question."""

import pytest

from course_lib.grading.manual.session import MarkingSession
from course_lib.grading.result import Cause, Flag
from tests.grading.marks import hand_in, put, report
from tests.grading.test_rosters import CANVAS, MOODLE, uploaded
from tests.grading.toy import rows_of, scores_in


@pytest.fixture
def graded(toy, tmp_path):
    def graded(rows, roster=CANVAS, **policy):
        put(tmp_path / "overrides.csv", f"student,question,score,comment\n{rows}")
        return report(toy, tmp_path, roster=put(tmp_path / "roster.csv", roster), **policy)

    hand_in(tmp_path, "ann", double=1, flags=[Flag("Look.", Cause.SIBLING, "double")])
    return graded


def test_an_excuse_replaces_a_score_and_reaches_canvas(graded, tmp_path):
    said = graded("ann,,Excused\ncy,,EX")
    assert set(scores_in(tmp_path).values()) == {("excused", "")} and "not yet marked" not in said
    assert uploaded(tmp_path, "ID") == ["", "11", "13"]
    assert uploaded(tmp_path, "Toy (501)") == ["7.00", "EX", "EX"]
    assert "You are excused" in (tmp_path / "feedback/ann.html").read_text(encoding="utf-8")
    graded("")
    assert scores_in(tmp_path)["ann"] == ("review", "5")


def test_moodle_gets_no_row_for_an_excused_student(graded, tmp_path):
    said = graded("Ann Alder,,excused", MOODLE.replace("a@", "ann@"))
    assert "Ann Alder is excused" in said and uploaded(tmp_path, "Grade") == []


def test_a_withdrawn_question_counts_for_nobody(graded, tmp_path):
    hand_in(tmp_path, "cy", double=2, late=True)
    said = graded("Everyone,Double,withdrawn,It was unclear.\n*,why,withdrawn", late_penalty=50)
    found = [(r["status"], r["score"], r["max_score"]) for r in rows_of(tmp_path / "gradebook.csv")]
    assert found[1:] == [("graded", "4", "4"), ("graded", "2", "4")]
    assert uploaded(tmp_path, "Toy (501)") == ["7.00", "7", "3.5"] and "not yet" not in said
    page = (tmp_path / "feedback/cy.html").read_text(encoding="utf-8")
    assert "does not count" in page and "It was unclear." in page
    assert MarkingSession(tmp_path).overview("why", names=True)["students"] == []


def test_missing_work_gets_no_score_from_a_withdrawal_and_a_final_score_keeps_its_scale(
    graded, tmp_path
):
    graded("everyone,double,withdrawn\neveryone,normalise,withdrawn\nann,,3.5")
    assert uploaded(tmp_path, "Toy (501)") == ["7.00", "3.5"]


def test_one_student_is_excused_from_one_question(graded, tmp_path):
    hand_in(tmp_path, "cy", double=1)
    graded("ann,double,excused")
    assert uploaded(tmp_path, "Toy (501)") == ["7.00", "5.6", "5"]


@pytest.mark.parametrize(
    "row", ["everyone,,excused", "everyone,triple,withdrawn", "everyone,double,2", "zoe,,excused"]
)
def test_a_row_that_cannot_be_applied_is_named(row, graded, tmp_path):
    assert "line 2, was not applied" in graded(row)
    assert scores_in(tmp_path)["ann"] == ("review", "5")
