"""A mark reaches the right student, and nothing else changes."""

import pytest

from course_lib.errors import CourseError
from course_lib.grading.result import Record, Result
from course_lib.grading.roster.matching import match_to_roster
from course_lib.grading.roster.reading import read_roster
from tests.grading.marks import hand_in, lines_of, put, report, save_lines
from tests.grading.toy import rows_of, scores_in

CANVAS = """\
Student,ID,SIS User ID,SIS Login ID,Section,Toy (501),Other (502),Current Score
    Points Possible,,,,,7.00,25.00,(read only)
"Alder, Ann",11,s11,ann,A,,20.00,
"Birch, Bo",12,s12,bo,A,EX,,
"Cedar, Cy",13,s13,cy,A,,,
"Student, Test",99,,abc,A,,,
"""
MOODLE = """\
Identifier,Full name,Email address,Status,Group,Grade,Maximum grade
Participant 11,Ann Alder,a@example.org,Submitted for grading,Team Red,,7.00
Participant 12,Bo Birch,b@example.org,Submitted for grading,Team Red,,7.00
Participant 13,Cy Cedar,c@example.org,No submission,Team Blue,,7.00
"""
CANVAS_GROUPS = """\
name,canvas_user_id,user_id,login_id,sections,group_name,canvas_group_id
"Alder, Ann",11,s11,ann,A,Red,12
"Cedar, Cy",13,s13,cy,A,Red,12
"Birch, Bo",12,s12,bo,A,,
"""


@pytest.fixture
def graded(toy, tmp_path):
    def graded(roster, *files, **policy):
        for name in files:
            hand_in(tmp_path, name)
        return report(toy, tmp_path, roster=put(tmp_path / "roster.csv", roster), **policy)

    return graded


def uploaded(out, column):
    return [row[column] for row in rows_of(out / "upload.csv")]


def test_canvas_gets_only_this_column_and_an_excuse_stays(graded, tmp_path):
    said = graded(CANVAS, "alderann_11_9_toy.ipynb", "birchbo_12_9_toy.ipynb")
    assert lines_of(tmp_path / "upload.csv")[0] == CANVAS.split(",")[:6]
    assert uploaded(tmp_path, "Toy (501)") == ["7.00", "6"] and "stays excused" in said
    assert list(scores_in(tmp_path)) == ["Cedar, Cy_13", "alderann_11", "birchbo_12"]


def test_canvas_with_split_names(graded, tmp_path):
    graded(
        CANVAS.replace('"', "")
        .replace("Student,ID", "LastName,FirstName,ID")
        .replace("ble,", "ble,,"),
        "alderann_11_9_toy.ipynb",
    )
    assert uploaded(tmp_path, "Toy (501)")[1] == "6"
    assert scores_in(tmp_path)["Birch, Bo_12"] == ("excused", "")


def test_a_canvas_group_needs_its_list(graded, tmp_path):
    assert "--groups" in graded(CANVAS, "red_13_9_toy.ipynb")
    graded(CANVAS, groups=put(tmp_path / "groups.csv", CANVAS_GROUPS))
    assert uploaded(tmp_path, "Toy (501)") == ["7.00", "6", "6"]


def test_a_moodle_team_is_found_by_its_name_and_marked_once(graded, tmp_path):
    graded(MOODLE, "Team Red_13_assignsubmission_file")
    header, row = lines_of(tmp_path / "written.csv")
    save_lines(tmp_path / "written.csv", [header, [*row[:3], "1", *row[4:]]])
    graded(MOODLE)
    assert uploaded(tmp_path, "Grade") == ["7", "7"]
    put(tmp_path / "overrides.csv", "student,score\nBo Birch,2\nteam red,5")
    graded(MOODLE)
    assert uploaded(tmp_path, "Grade") == ["5", "2"]


def test_a_moodle_number_under_another_name_goes_to_nobody(graded, tmp_path):
    graded(MOODLE, "Team Green_13_assignsubmission_file", "Ann Alder_12_assignsubmission_file")
    assert uploaded(tmp_path, "Grade") == []
    assert scores_in(tmp_path)["Team Green_13"] == ("review", "6")


@pytest.mark.parametrize(
    ("column", "file", "bo"),
    [("team", "s1", "6"), ("group", "red", "6"), ("group", "s1", "")],
    ids=["a member's file", "named for the group", "perhaps a tutorial group"],
)
def test_groups_in_a_plain_roster(column, file, bo, graded, tmp_path):
    said = graded(
        f"id,name,email,{column}\ns1,Ann,a@x.org,Red\ns2,Bo,b@x.org,Red\ns3,Cy,c@x.org,Blue", file
    )
    assert {s: score for s, (_, score) in scores_in(tmp_path).items()} == {
        "s1": "6",
        "s2": bo,
        "s3": "",
    }
    assert ("--groups" in said) == (not bo)


def test_a_team_with_two_different_works_is_flagged(graded, tmp_path):
    hand_in(tmp_path, "bo", double=0)
    graded("student,team\nann,1\nbo,1\ncy,1", "ann")
    assert scores_in(tmp_path) == {
        "ann": ("review", "6"),
        "bo": ("review", "4"),
        "cy": ("review", "6"),
    }


@pytest.mark.parametrize("header", ["id,name,email,group", "id,student,email,section"])
def test_a_plain_roster_is_not_taken_for_a_platforms(header, graded, tmp_path):
    graded(f"{header}\ns1,Ann Alder,ann@x.org,A\ns2,Bo,b@x.org,B", "ann")
    assert sorted(scores_in(tmp_path).values()) == [("graded", "6"), ("missing", "")]


def test_a_platforms_number_is_not_a_plain_rosters_id(graded, tmp_path):
    graded("id,name\n11,Bo Birch\n12,Ann Alder", "Ann Alder_11_assignsubmission_file")
    assert scores_in(tmp_path) == {"11": ("missing", ""), "Ann Alder_11": ("graded", "6")}


@pytest.mark.parametrize("name", ['"Alder, Ann"', "Ann Alder", "ann", "S11", "11"])
def test_an_override_takes_the_rosters_spelling(name, graded, tmp_path):
    put(tmp_path / "overrides.csv", f"student,score\n{name},3")
    assert "not applied" not in graded(CANVAS, "alderann_11_9_toy.ipynb")
    assert uploaded(tmp_path, "Toy (501)")[1] == "3"


@pytest.mark.parametrize(
    ("header", "row", "expected", "said"),
    [
        (
            "Identifiant,Nom complet,Statut,Note,Note maximale",
            "Remis - En retard de 2 heures",
            ("graded", "3"),
            "",
        ),
        (
            "Identifier,Full name,Status,Grade,Maximum grade",
            "Draft (not submitted)",
            ("review", "6"),
            "",
        ),
        (
            "Identificador,Nombre,Estado,Calificación,Máxima",
            "2 horas después",
            ("graded", "6"),
            "Lateness",
        ),
    ],
)
def test_moodles_status(header, row, expected, said, graded, tmp_path):
    roster = f"{header}\nParticipant11,Ann Alder,{row},,7"
    assert said in graded(roster, "Ann Alder_11_assignsubmission_file", late_penalty=50)
    assert scores_in(tmp_path) == {"Ann Alder_11": expected}


def test_blind_marking_in_moodle(graded, tmp_path):
    roster = "Identifier,Status,Grade,Maximum grade\nParticipant 11,In,,7\nParticipant 12,No,,7"
    graded(roster, "Participant_11_assignsubmission_file")
    assert uploaded(tmp_path, "Grade") == ["6"]
    assert list(scores_in(tmp_path)) == ["Participant_11", "Participant_12"]


@pytest.mark.parametrize(
    ("roster", "file", "reason"),
    [
        (
            'Identifier,Full name,Status,Grade,Scale\nParticipant 1,A,-,,"Fail\nPass"',
            "a",
            "on a scale",
        ),
        (MOODLE + "Average,,,,,,", "a", "line 5: this row is no participant's"),
        ("Full name,Identifier,Status,Grade\nAnn,Participant 1,-,", "a", "were moved"),
        (CANVAS, "anon_x7K_9_toy.ipynb", "anonymous"),
        (CANVAS.replace(",13,", ",12,"), "a", "12 has a row already"),
        (CANVAS.replace(",13,", ",1.3E+11,"), "a", "changed the ID"),
    ],
)
def test_a_roster_that_cannot_be_used_is_refused(roster, file, reason, graded, tmp_path):
    with pytest.raises(CourseError, match=reason):
        graded(roster, file)
    assert not (tmp_path / "upload.csv").exists()


def test_another_persons_name_in_a_row_is_not_the_students(graded, tmp_path):
    graded("login,name,TA,partner name\nbob,Bob Kim,Ann,Ann", "ann")
    assert scores_in(tmp_path) == {"ann": ("review", "6"), "bob": ("missing", "")}


@pytest.mark.parametrize(
    ("rows", "bo"), [("A,N/A\nbo,A,N/A", ("missing", "")), ("A,1\nbo,B,1", ("review", "6"))]
)
def test_a_team_that_may_be_none(rows, bo, graded, tmp_path):
    graded(f"login,section,team\nann,{rows}", "ann")
    assert scores_in(tmp_path) == {"ann": ("graded", "6"), "bo": bo}


def test_a_typed_roster_may_have_odd_spaces_and_capitals(graded, tmp_path):
    graded("login,name,team\na,Ann\xa0Alder,Team Red\nb,Bo,team  red", "alderann_11_9_toy.ipynb")
    assert scores_in(tmp_path) == dict.fromkeys(["alderann_11", "b"], ("graded", "6"))


def test_a_new_name_in_canvas_is_the_same_student(graded, tmp_path):
    hand_in(tmp_path, "ashann_11_9_toy.ipynb", upload=9)
    hand_in(tmp_path, "alderann_11_10_toy.ipynb", double=0, upload=10)
    graded(CANVAS)
    assert uploaded(tmp_path, "Toy (501)")[1] == "4" and "ashann_11" not in scores_in(tmp_path)


def test_a_members_own_row_wins_or_is_named(graded, tmp_path):
    hand_in(tmp_path, "red", late=True)
    put(tmp_path / "overrides.csv", "student,question,score,extension\nred,,,yes\nbo,,,no")
    graded("student,team\nann,red\nbo,red", late_penalty=50)
    assert scores_in(tmp_path) == {"ann": ("graded", "6"), "bo": ("graded", "3")}
    put(tmp_path / "overrides.csv", "student,question,score\nred,,5\nbo,double,0")
    assert "line 3, was not applied" in graded("student,team\nann,red\nbo,red")


def test_canvas_gets_no_row_for_a_mark_that_we_did_not_give(graded, tmp_path):
    graded(CANVAS.replace("cy,A,", "cy,A,5"), "alderann_11_9_toy.ipynb")
    assert uploaded(tmp_path, "ID") == ["", "11"]


def test_an_id_that_pandas_made_a_float_is_uploaded_as_canvas_knows_it(graded, tmp_path):
    graded(CANVAS.replace(",11,", ",11.0,"), "alderann_11_9_toy.ipynb")
    assert uploaded(tmp_path, "ID") == ["", "11"]


@pytest.mark.parametrize(("everybody", "status"), [(False, "excused"), (True, "missing")])
def test_not_assigned_is_excused_unless_it_is_everybody(everybody, status, graded, tmp_path):
    roster = CANVAS.replace("cy,A,", "cy,A,N/A")
    if everybody:
        roster = roster.replace("EX", "N/A").replace("ann,A,", "ann,A,N/A")
    graded(roster, "alderann_11_9_toy.ipynb")
    assert scores_in(tmp_path)["Cedar, Cy_13"] == (status, "")
    assert uploaded(tmp_path, "Toy (501)") == ["7.00", "6"]
    (page,) = tmp_path.glob("feedback/Cedar*")
    assert ("Nothing was handed in" in page.read_text(encoding="utf-8")) == everybody


@pytest.mark.parametrize(
    ("group", "file"),
    [("Team 12", "team_12_13_9_toy.ipynb"), ("Owls 12", "owls_12_13_9_toy.ipynb")],
)
def test_a_number_in_a_groups_name_is_no_students_id(group, file, graded, tmp_path):
    graded(CANVAS, file, groups=put(tmp_path / "groups.csv", CANVAS_GROUPS.replace("Red", group)))
    assert uploaded(tmp_path, "ID") == ["", "11", "13"]


def test_a_huge_roster_is_refused_unread(toy, tmp_path, monkeypatch):
    with open(tmp_path / "roster.csv", "wb") as file:
        file.truncate(201_000_000)
    monkeypatch.setattr("pathlib.Path.read_bytes", None)
    with pytest.raises(CourseError, match="201 MB"):
        report(toy, tmp_path, roster=tmp_path / "roster.csv")


LOGINS = "login,github_username\njane,\nmary-jane,\nann,https://github.com/Ann-A/\nanna,\nbo,@ann\n"


@pytest.mark.parametrize(
    ("folders", "owners"),
    [
        ("toy-mary-jane toy-jane", "mary-jane jane"),
        ("toy-ann-a toy-anna toy-ann", "ann anna bo"),
        ("toy-sue-jane", "nobody"),
        ("sue-jane", "nobody"),
        ("Lab-1-anna Lab-1-mary-jane Lab-1-sue-jane", "anna mary-jane nobody"),
        ("toy-anna other-jane", "anna nobody"),
    ],
)
def test_a_cloned_repository_goes_to_its_owner(folders, owners, tmp_path):
    roster = read_roster(put(tmp_path / "roster.csv", LOGINS), "toy", None)
    records = {name: Record("toy", Result(name, "graded"), name) for name in folders.split()}
    found = {row.student: row.member for row in match_to_roster(records, roster, "toy")}
    assert [found[name].name if found[name] else "nobody" for name in records] == owners.split()


def test_repositories_reach_canvas_by_login_or_github_name_and_a_team_shares_one(graded, tmp_path):
    roster = CANVAS.replace("Current Score", "github_username").replace("cy,A,,,", "cy,A,,,c-c")
    graded(roster, "toy-ann", "toy-c-c")
    assert uploaded(tmp_path, "ID") == ["", "11", "13"]
    graded("student,team\ndi,Team Red\ned,Team Red", "toy-team-red")
    assert scores_in(tmp_path)["di"] == scores_in(tmp_path)["ed"] == ("graded", "6")
