"""Nothing that an instructor typed is dropped."""

from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from course_lib.errors import CourseError
from course_lib.grading.manual.sheets import key_of
from course_lib.grading.result import Cause, Flag
from course_lib.grading.store.times import parse_time, readings_of
from course_lib.notebooks.io import write_notebook
from tests.grading.marks import hand_in, lines_of, put, report, save_lines
from tests.grading.toy import rows_of, scores_in, solved

MARKS = {"007": "0.25", "ann": "1", "bo": "0.5", "zed": "0"}
MARKED = {student: ("graded", f"{6 + float(mark):g}") for student, mark in MARKS.items()}
HEADER = "student,question,score,extension,comment,reviewed\n"


def marked_folder(toy, out):
    for student in MARKS:
        hand_in(out, student)
    report(toy, out)
    header, *rows = lines_of(out / "written.csv")
    for row in rows:
        row[3:5] = MARKS[row[1]], f"For {row[1]}."
    save_lines(out / "written.csv", [header, *rows])
    return out


@pytest.fixture
def out(toy, tmp_path):
    return marked_folder(toy, tmp_path)


def feedback(out, student):
    return (out / "feedback" / f"{student}.html").read_text(encoding="utf-8")


@settings(max_examples=25, deadline=None)
@given(random=st.randoms(use_true_random=False), separator=st.sampled_from(",;\t"))
def test_the_order_of_rows_and_columns_never_changes_a_mark(
    toy, tmp_path_factory, random, separator
):
    out = marked_folder(toy, tmp_path_factory.mktemp("out"))
    put(
        out / "overrides.csv",
        f"{HEADER}ann,double,1,,,\nann,normalise,3,,,\nbo,,2,,Why.,\n7,,,yes,,",
    )
    for name in ("written.csv", "overrides.csv"):
        lines = [[*line, f"own {n}"] for n, line in enumerate(lines_of(out / name))]
        order = random.sample(range(len(lines[0])), len(lines[0]))
        shuffled = [[line[i] for i in order] for line in random.sample(lines, len(lines))]
        save_lines(out / name, shuffled, delimiter=separator)
    for _ in range(2):
        assert report(toy, out) == ""
        assert scores_in(out) == MARKED | {"ann": ("graded", "5"), "bo": ("graded", "2")}
    assert sorted(row["own 0"] for row in rows_of(out / "written.csv")) == [
        f"own {n}" for n in (1, 2, 3, 4)
    ]


def test_every_replaced_sheet_is_kept(toy, out):
    save_lines(out / "written.csv", lines_of(out / "written.csv"), delimiter=";")
    put(out / "gradebook.csv", "typed here")
    typed = {(out / name).read_bytes() for name in ("written.csv", "gradebook.csv")}
    assert "gradebook.csv had been edited" in report(toy, out)
    assert report(toy, out) == ""
    assert {path.read_bytes() for path in (out / "history").iterdir()} >= typed


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (
            lambda lines: [[*line, "" if n else "Score"] for n, line in enumerate(lines)],
            "two columns",
        ),
        (
            lambda lines: [[*line, "" if n else "Comment"] for n, line in enumerate(lines)],
            "two columns",
        ),
        (lambda lines: [[c.replace("score", "mark") for c in lines[0]], *lines[1:]], "renamed"),
        (lambda lines: lines[1:], "lost its header"),
        (lambda lines: [*lines, lines[1]], "a row already"),
        (
            lambda lines: [*lines[:2], [lines[2][0], "bo", *lines[2][2:]], *lines[3:]],
            "another student",
        ),
    ],
)
def test_a_sheet_in_doubt_is_refused_and_left_alone(edit, message, toy, out):
    before = save_lines(out / "written.csv", edit(lines_of(out / "written.csv"))).read_bytes()
    with pytest.raises(CourseError, match=message):
        report(toy, out)
    assert (out / "written.csv").read_bytes() == before


@pytest.mark.parametrize("dropped", ["key", "student", "version", "answer"])
def test_a_sheet_without_one_column_is_read(dropped, toy, out):
    lines = lines_of(out / "written.csv")
    at = lines[0].index(dropped)
    save_lines(out / "written.csv", [line[:at] + line[at + 1 :] for line in lines])
    assert report(toy, out) == "" and scores_in(out) == MARKED


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("student,question,points\nann,double,1", "line 2, was not applied: it has no score"),
        (f"{HEADER}ann,,1\nANN,,2", "line 3, was not applied: another row"),
        (f"{HEADER}ann,trouble,,,Well done.", "no question 'trouble'"),
        (f"{HEADER}ann,,,,,later", "'later' under `reviewed` was not applied"),
        (f"{HEADER},double,1", "'' matches 0 students"),
    ],
)
def test_a_row_that_is_not_applied_is_named(text, said, toy, out):
    put(out / "overrides.csv", text)
    assert said in report(toy, out) and scores_in(out)["ann"][1] == "7"


@pytest.mark.parametrize("column", ["points", "answer", "rubric"])
def test_what_is_typed_in_one_of_our_columns_is_named(column, toy, out):
    lines = lines_of(out / "written.csv")
    lines[2][lines[0].index(column)] = "0.5"
    save_lines(out / "written.csv", lines)
    assert f"line 3: what was typed under `{column}`" in report(toy, out)


def test_a_renamed_question_column_does_not_make_a_final_score(toy, out):
    put(out / "overrides.csv", "student,part,score\nann,double,1")
    with pytest.raises(CourseError, match="rename 'part'"):
        report(toy, out)


def test_a_row_that_is_not_applied_gives_exit_status_1(toy, course, tmp_path):
    write_notebook(solved(toy), tmp_path / "in/ann.ipynb")
    put(tmp_path / "overrides.csv", f"{HEADER}nobody,,1")
    assert course("grade", toy.folder, tmp_path / "in", "--out", tmp_path)[0] == 1


def test_comments_need_no_score_and_stray_sheets_are_named(toy, out):
    header, *rows = lines_of(out / "written.csv")
    rows[1][0], rows[1][3] = "WHY", ""
    save_lines(out / "written.csv", [header, *rows])
    put(out / "overrides.csv", f"{HEADER}ann,DOUBLE,,,Neat.")
    put(out / "written.xlsx", "")
    assert "written.xlsx is not read" in report(toy, out)
    assert "For ann." in feedback(out, "ann") and "Neat." in feedback(out, "ann")


def test_a_dropped_students_page_goes_and_their_marks_stay(toy, out):
    (out / "results/bo.json").unlink()
    assert "'bo' has no result here" in report(toy, out)
    assert not (out / "feedback/bo.html").exists()
    assert rows_of(out / "written.csv")[-1]["comment"] == "For bo."


def test_7_is_007_unless_there_is_a_7_too(toy, out):
    put(out / "overrides.csv", f"{HEADER}7,,1")
    assert report(toy, out) == "" and scores_in(out)["007"][1] == "1"
    hand_in(out, "7")
    assert "'7' matches 2 students" in report(toy, out)
    put(out / "overrides.csv", f"{HEADER}{key_of('7')},,1")
    report(toy, out)
    assert [scores_in(out)[student][1] for student in ("7", "007")] == ["1", "6.25"]


def test_an_override_clears_its_own_flag_only(toy, out):
    flags = [Flag("a", Cause.SIBLING, "double"), Flag("b", Cause.ODD_FILE)]
    for student, count in (("ann", 1), ("bo", 2), ("zed", 2)):
        hand_in(out, student, flags=flags[:count])
    put(out / "overrides.csv", f"{HEADER}ann,double,2\nbo,double,2\nzed,,,,,yes")
    report(toy, out)
    assert scores_in(out) == MARKED | {"bo": ("review", "6.5")}
    assert "may change" in feedback(out, "bo") and "may change" not in feedback(out, "ann")


def test_an_override_is_flagged_once_the_work_changes(toy, course, tmp_path):
    command = ["grade", toy.folder, tmp_path / "in", "--out", tmp_path / "out"]
    write_notebook(solved(toy, double="double = abs"), tmp_path / "in/ann.ipynb")
    course(*command)
    put(tmp_path / "out/overrides.csv", f"{HEADER}ann,double,1")
    write_notebook(solved(toy), tmp_path / "in/ann.ipynb")
    for _ in range(2):
        course(*command)
        assert scores_in(tmp_path / "out") == {"ann": ("review", "5")}
    put(tmp_path / "out/overrides.csv", f"{HEADER}ann,double,1,,Copied.")
    course(*command)
    assert scores_in(tmp_path / "out") == {"ann": ("graded", "5")}


@pytest.mark.parametrize(
    ("text", "days", "clock"),
    [
        ("2027-03-02 18:00", [(3, 2)], (18, 0, 0)),
        (f"{datetime(2027, 3, 2, 18).astimezone(UTC):%F %T} UTC", [(3, 2)], (18, 0, 0)),
        ("2027/3/2 18:00", [(3, 2)], (18, 0, 0)),
        ("02.03.2027 18:00", [(3, 2)], (18, 0, 0)),
        ("2 March 2027 18:00", [(3, 2)], (18, 0, 0)),
        ("3/22/27 6:00 PM", [(3, 22)], (18, 0, 0)),
        ("22/03/2027", [(3, 22)], (23, 59, 59)),
        ("46448.75", [(3, 2)], (18, 0, 0)),
        ("3/2/2027 18:00", [(2, 3), (3, 2)], (18, 0, 0)),
    ],
)
def test_a_time_as_a_spreadsheet_saves_it(text, days, clock):
    assert readings_of(text) == [datetime(2027, *day, *clock).astimezone() for day in days]


@pytest.mark.parametrize(
    "text", ["2", "March", "18:00", "two days", "3/2", "2 March 2027 06:00 CST"]
)
def test_what_is_no_whole_date_is_refused(text):
    with pytest.raises(ValueError):  # noqa: PT011
        readings_of(text)


def test_a_time_with_two_readings_is_named_only_where_they_differ(toy, out):
    for student, day in (("ann", "02-02"), ("bo", "02-20"), ("zed", "03-09")):
        hand_in(out, student, handed_in_at=f"2027-{day}T12:00:00")
    put(out / "overrides.csv", HEADER + "".join(f"{s},,,3/2/2027 18:00\n" for s in MARKS))
    said = report(toy, out, due=parse_time("2027-02-01"), late_penalty=100)
    assert said.count("not applied") == 1 and "03 February or 02 March" in said
    assert scores_in(out) == MARKED | {"bo": ("review", "0"), "zed": ("graded", "0")}


def test_a_folder_remembers_its_settings_until_told_otherwise(toy, out, tmp_path_factory):
    for student in MARKS:
        hand_in(out, student, handed_in_at=f"2027-03-0{2 if student == 'ann' else 1}T12:00:00")
    roster = put(tmp_path_factory.mktemp("in") / "list.csv", "\n".join([*MARKS, "absent"]))
    report(toy, out, roster=roster, due=parse_time("2027-03-01"), late_penalty=50)
    roster.unlink()
    report(toy, out)
    assert scores_in(out) == MARKED | {"ann": ("graded", "3.5"), "absent": ("missing", "")}
    report(toy, out, late_penalty=0)
    assert scores_in(out) == MARKED | {"absent": ("missing", "")}
    report(toy, out, forget=True), report(toy, out)
    assert scores_in(out) == MARKED


def test_a_renamed_column_of_reviews_is_named(toy, out):
    put(out / "overrides.csv", HEADER.replace("reviewed", "checked") + "ann,,,,Fine.,yes")
    assert "'checked' is applied, and no column is named reviewed" in report(toy, out)


def test_after_a_final_score_nothing_waits_for_a_mark(toy, out):
    hand_in(out, "new")
    put(out / "overrides.csv", f"{HEADER}new,,3,,Use $x^2$ and `a*b*c` for $5 or $6.")
    assert "not yet marked" not in report(toy, out)
    page = feedback(out, "new")
    assert "not marked yet" not in page and "<msup>" in page and "a*b*c</code> for $5 or $6" in page
