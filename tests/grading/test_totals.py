"""Groups, dropped scores and outside marks in the term's gradebook."""

from pathlib import Path

import pytest

from course_lib import settings
from course_lib.grading.questions.outline import Item, Outline
from course_lib.grading.result import Mark, Record, Result
from course_lib.grading.store import records
from tests.grading.marks import documented_rules, put, report
from tests.grading.toy import rows_of

ROSTER = """\
login,name,student number,email
ann,Ann Müller,007,ann@example.org
bo,Bo Birch,8,bo@example.org
"""
# Ann's fewest points are not her lowest percentage, and Bo handed in no hw2.
POINTS = {
    "hw1_a": (10, 8, 5),
    "hw2_b": (50, 20, None),
    "hw3_c": (20, 20, 15),
    "project1_d": (100, 70, 60),
}
EXAMS = "student,midterm / 60,final (100)\nann,45,80\nbo,30,50"
GROUPS = ("--group", "homework=hw*", "--drop-lowest", "homework=1")
WEIGHTS = ("--weights", "homework=20", "project1=20", "midterm=25", "final=35")
ANN = f"{0.2 * 90 + 0.2 * 70 + 0.25 * 75 + 0.35 * 80:g}"
BO = f"{0.2 * 62.5 + 0.2 * 60 + 0.25 * 50 + 0.35 * 50:g}"


@pytest.fixture
def totals(course, tmp_path, monkeypatch):
    """Returns the exit status and each student's total."""
    (tmp_path / "course").mkdir()
    monkeypatch.chdir(tmp_path / "course")
    monkeypatch.setattr(settings, "course_root", Path.cwd)
    for name, (points, *scores) in POINTS.items():
        for student, score in zip(("ann", "bo"), scores, strict=True):
            if score is not None:
                marks = [Mark("q", points - 2, "wrong", score - 2), Mark("r", 2, "correct", 2)]
                records.save(Record(name, Result(student, "graded", marks), student), Path(name))
        items = {"q": Item(points - 2, False, "q"), "r": Item(2, False, "r")}
        report(Outline(name, items), Path(name), roster=put(Path("roster.csv"), ROSTER))

    def totals(*options, exams=EXAMS, encoding="utf-8"):
        Path("../exams.csv").write_text(exams, encoding=encoding)
        options = options or (*GROUPS, *WEIGHTS, "--marks", "../exams.csv")
        status, _, totals.said = course("totals", *POINTS, "--out", "term.csv", *options)
        totals.rows = rows_of("term.csv") if status < 2 else []
        return status, *(row["total"] for row in totals.rows)

    return totals


def test_the_lowest_percentage_is_dropped_and_the_rest_count_equally(totals):
    assert totals() == (0, ANN, BO)
    found = [(row["homework (%)"], row["dropped"], row["midterm"]) for row in totals.rows]
    assert found == [("90", "hw2_b", "45"), ("62.5", "hw2_b", "30")]


def test_the_documented_course_toml_gives_the_same(totals):
    put(Path("course.toml"), documented_rules())
    assert totals("--encoding", "utf-8") == (0, ANN, BO)
    assert totals("--weights", "1", "1", "1", "1", "0", "0") == (0, "72.5", "46.25")
    midterm = "student,midterm / 60\nann,45\nbo,30"
    assert totals("--encoding", "utf-8", exams=midterm) == (2,) and "'final'" in totals.said
    assert totals("--so-far", exams=midterm)[1] == f"{(18 + 14 + 18.75) / 0.65:.2f}"


def test_excused_work_uses_up_no_drop_and_a_withdrawn_question_changes_no_weight(totals):
    put(Path("hw1_a/overrides.csv"), "student,question,score\nbo,,excused\neveryone,r,withdrawn")
    totals()
    assert [row["homework (%)"] for row in totals.rows] == ["87.5", "75"]
    put(Path("hw3_c/overrides.csv"), "student,score\nbo,excused")
    totals()
    assert (totals.rows[1]["homework (%)"], totals.rows[1]["dropped"]) == ("0", "")
    put(Path("hw2_b/overrides.csv"), "student,score\nbo,excused")
    assert totals()[2] == f"{(12 + 12.5 + 17.5) / 0.8:g}"


def test_work_that_could_not_be_graded_is_not_dropped(totals):
    records.save(Record("hw2_b", Result("bo", "unreadable"), "bo"), Path("hw2_b"))
    assert totals() == (0, ANN, "") and totals.rows[1]["dropped"] == ""


@pytest.mark.parametrize(
    "exams",
    [
        "Exams;;;\n\nName;Midterm (out of 60);Final /100;Room\n"
        "Müller, Ann;45,0;80;A\nBo Birch;30;50;B\n;;;",
        "Student number,midterm (%),final/100\n7,75,80%\n8.0,50%,50",
        "First name,Surname,midterm/60,final/100\nAnn,Muller,45,80\nBo,Birch,30,50",
        "Student,SIS Login ID,Midterm (501),Final (502)\n  Points Possible,,60.00,100.00\n"
        '"Birch, Bo",bo,30,50\n"Müller, Ann",ann,45,80\n"Student, Test",x,1,1',
    ],
)
def test_outside_marks_are_read_as_a_spreadsheet_saves_them(exams, totals):
    assert totals(exams=exams, encoding="cp1252") == (0, ANN, BO)


@pytest.mark.parametrize(
    ("row", "status", "total"),
    [
        ("", 0, ""),
        ("bo,,30,", 0, ""),
        ("bo,,30,Absent", 0, "37"),
        ("bo,,EX,50", 0, "56"),
        ("Bo Brich,,30,50", 1, ""),
        ("Bo Birch,another.bo@example.org,30,50", 1, ""),
    ],
)
def test_a_student_without_an_outside_mark_gets_no_total(row, status, total, totals):
    exams = f"student,email,midterm / 60,final / 100\nann,,45,80\n{row}"
    assert totals(exams=exams) == (status, ANN, total)


@pytest.mark.parametrize(
    ("exams", "cause"),
    [
        (EXAMS.replace("45", "61"), "line 2: '61' under midterm"),
        (EXAMS.replace("45", "#REF!"), "line 2"),
        (EXAMS + "\nAnn Müller,1,1", "line 2 too"),
        ("student,midterm,final\nann,1,1", "full marks"),
        (EXAMS.replace(" (100)", ""), "'final' is none of"),
        (EXAMS.replace("final", "HW1"), "count twice"),
    ],
)
def test_marks_in_doubt_are_refused(exams, cause, totals):
    assert totals(exams=exams) == (2,) and cause in totals.said


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--group a=hw* --weights a=1", "project1_d has no weight"),
        ("--group a=hw* b=hw1,project1 --weights a=1 b=1", "hw1_a counts in both"),
        ("--group a=hw*,project1", "'a' has no weight"),
        ("--group a=* --weights a=1 --drop-lowest b=1", "no group 'b'"),
        ("--group a=* --weights a=1 --drop-lowest a=4", "drop fewer"),
        ("--weights hw*=1 project1=1", "fits several"),
        ("--weights 0 0 0 0", "above 0"),
        ("--weights hw1=1 hw1=2", "each name once"),
        ("--marks term.csv", "choose another --out"),
    ],
)
def test_rules_in_doubt_are_refused(options, cause, totals):
    assert totals(*options.split()) == (2,) and cause in totals.said


@pytest.mark.parametrize(
    "line",
    [
        "weights = 3",
        "groups = { a = 'hw*' }",
        "drop_lowest = { a = 0.5 }",
        "marks = 'a'",
        "drop = 1",
    ],
)
def test_a_mistake_in_course_toml_is_named(line, totals):
    put(Path("course.toml"), f"[totals]\n{line}")
    assert totals() == (2,) and line.split()[0] in totals.said
