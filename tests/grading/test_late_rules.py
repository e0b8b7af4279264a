"""A penalty for each day, a grace period and a last day, from every source of times."""

import os
import shlex
import subprocess
import sys

import pytest
import yaml

from course_lib import settings
from course_lib.cli.homework import policy_of, with_course_rules
from course_lib.cli.parser import build_parser
from course_lib.errors import CourseError
from course_lib.files import course_root
from course_lib.grading.store.times import exact_time
from tests.grading.marks import documented_rules, hand_in, put, report
from tests.grading.test_rosters import CANVAS
from tests.grading.toy import rows_of

DUE = "--due '1 March 2027 23:00 America/New_York'"
RULES = "--penalty-per-day 10 --grace 15m --last-day 3"
LATE_IN_CANVAS = "alderann_LATE_11_9_toy.ipynb"


@pytest.fixture
def graded(toy, tmp_path, monkeypatch):
    """Returns the first scored row's status, score, hours and days. The work is worth 6."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(settings, "course_root", lambda: tmp_path)

    def graded(options="", **files):
        for name, text in files.items():
            put(tmp_path / f"{name}.csv", text)
        options += "".join(f" --{name} {name}.csv" for name in files if name != "overrides")
        arguments = build_parser().parse_args(shlex.split(f"grade a b --out . {options}"))
        policy, warnings = with_course_rules(arguments, toy.name)
        graded.said = "\n".join([*warnings, report(toy, tmp_path, **vars(policy))])
        row = next(row for row in rows_of(tmp_path / "gradebook.csv") if row["score"])
        return " ".join(row[c] for c in ("status", "score", "hours_late", "days_late")).strip()

    return graded


def stamped(out, time):
    hand_in(out, "ann", timestamp=time, handed_in_at=exact_time(time))


@pytest.mark.parametrize(
    ("time", "expected"),
    [
        ("2027-03-01 23:00:00 EST", "graded 6"),
        ("2027-03-01 23:15:00 EST", "graded 6 0.25"),
        ("2027-03-01 23:15:01 EST", "graded 5.4 0.25 1"),
        ("2027-03-03 04:00:00 UTC", "graded 5.4 24 1"),
        ("2027-03-03 05:06:00 +01:00", "graded 4.8 24.1 2"),
        ("2027-03-04 23:00:00 EST", "graded 4.2 72 3"),
        ("2027-03-04 23:06:00 EST", "graded 0 72.1 4"),
        ("3/4/2027 12:00 UTC", "review 4.2"),
        ("soon", "review 6"),
    ],
)
def test_each_day_or_part_of_one_costs(time, expected, graded, tmp_path):
    stamped(tmp_path, time)
    assert graded(f"{DUE} {RULES}") == expected
    assert graded() == expected  # the folder remembers the rules


def test_two_kinds_of_penalty_add_up_only_if_given_together(graded, tmp_path):
    stamped(tmp_path, "2027-03-03 01:30:00 EST")
    assert graded(f"{DUE} --late-penalty 50") == "graded 3 26.5 2"
    assert graded("--penalty-per-day 10") == "graded 4.8 26.5 2"
    assert "1 d 2 h 30 min late, which cost 1.2" in (tmp_path / "feedback/ann.html").read_text(
        "utf-8"
    )
    assert graded("--penalty-per-day 10 --late-penalty 30") == "graded 3 26.5 2"
    assert graded("--penalty-per-day 60") == "graded 0 26.5 2"


@pytest.mark.parametrize(
    ("extension", "expected"),
    [
        ("yes", "graded 6"),
        ("5 March 2027 11:50 EST", "graded 6 0.17"),
        ("4 March 2027 11:00 EST", "graded 4.8 25 2"),
        ("1 January 2027 11:00 EST", "graded 0 85 4"),
    ],
)
def test_an_extension_moves_the_grace_period_and_the_last_day(
    extension, expected, graded, tmp_path
):
    stamped(tmp_path, "2027-03-05 12:00:00 EST")
    assert graded(f"{DUE} {RULES}", overrides=f"student,extension\nann,{extension}") == expected


def test_an_extension_whose_zone_matters_is_flagged(graded, tmp_path):
    stamped(tmp_path, "2027-03-05T12:01:00")  # in this machine's zone, as the extension is
    due = "--due '1 March 2027 23:00 -11:30' --penalty-per-day 10"
    assert graded(due, overrides="student,extension\nann,5 March 2027 12:00") == "review 5.4 0.02 1"


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        ("student,time\nAnn Alder,2027-03-02 23:30", "graded 4.8 24.5 2"),
        ("ID;Submitted at\n11;2027-03-02T05:00:00Z", "graded 5.4 1 1"),
        ("Times\n\nlogin,date,time\nann,02.03.2027,11:00 PM", "graded 5.4 24 1"),
        ("student,time\nann,46448.5", "graded 5.4 13 1"),
        ("student,time\nann,3/4/2027 11:00\ncy,2/28/2027 9:00", "graded 4.2 60 3"),
        ("student,time\nann,3/4/2027 11:00", "review 4.2"),
        ("student,time\nann,2027-03-01 22:00", "review 6"),  # Canvas calls it late
        ("student,time\nann,2027-03-02 10:00\nann,2027-03-03 10:00", "review 5.4"),
        ("student,time\nann,\ncy,2027-03-02 10:00", "review 6"),
    ],
)
def test_canvas_takes_its_times_from_a_table(times, expected, graded, tmp_path):
    hand_in(tmp_path, LATE_IN_CANVAS)
    assert graded(f"{DUE} {RULES}", roster=CANVAS, times=times) == expected
    (tmp_path / "times.csv").unlink()
    assert graded() == expected


def test_a_time_without_a_zone_follows_the_deadlines_clocks(graded, tmp_path):
    hand_in(tmp_path, "ann")
    due = "--due '13 March 2027 23:00 America/New_York' --penalty-per-day 10"
    assert graded(due, times="student,time\nann,2027-03-14 23:30") == "graded 5.4 23.5 1"


def test_late_work_without_a_time_is_flagged_also_after_an_extension(graded, tmp_path):
    hand_in(tmp_path, LATE_IN_CANVAS)
    assert graded(RULES) == "review 6"
    assert graded(overrides="student,extension\nalderann,2027-03-04") == "review 6"
    assert graded(overrides="student,extension\nalderann,yes") == "graded 6"


def test_a_time_that_fits_nobody_is_named_and_an_unreadable_one_refused(graded, tmp_path):
    hand_in(tmp_path, LATE_IN_CANVAS)
    graded(f"{DUE} {RULES}", roster=CANVAS, times="name,id,time\nAnn Alder,13,2027-03-02 10:00")
    assert "times.csv, line 2, was not applied" in graded.said
    for time in ("2 March 2027", "10:00", "2 March 2027 10:00 CST+"):
        with pytest.raises(CourseError, match="line 2"):
            graded(times=f"student,time\nann,{time}")


ENGLISH = "Identifier,Full name,Status,Grade,Maximum grade,Last modified (submission)"
GERMAN = "ID,Name,Status,Bewertung,Bestwertung,Zuletzt geändert (Abgabe)"


def worksheet(status, time, header=ENGLISH):
    row = f'Participant 11,Ann Alder,Submitted - {status} - ,,7,"{time}"'
    return f"{header}\n{row}".replace(",Status", ",Email,Status").replace("Alder,", "Alder,,")


@pytest.mark.parametrize(
    ("status", "time", "due", "expected"),
    [
        ("3 mins 31 secs late", "Monday, 1 March 2027, 11:03 PM", "", "graded 6 0.06"),
        ("1 day 2 hours late", "Wednesday, 3 March 2027, 1:30 AM", "", "graded 4.8 26 2"),
        ("1 day 2 hours late", "Wednesday, 3 March 2027, 1:30 AM", DUE, "graded 4.8 26.5 2"),
        ("1 day late", "Tuesday, March 2, 2027, 11:30 PM", "", "graded 4.8 24 2"),
        ("1 day late", "Tuesday, March 2, 2027, 11:00 PM", DUE, "graded 5.4 24 1"),
        ("late", "Tuesday, 2 March 2027, 9:00 AM", DUE, "graded 5.4 10 1"),
        ("late", "-", DUE, "review 6"),
        ("2 fortnights late", "-", "", "review 6"),
        ("", "Tuesday, 2 March 2027, 9:00 AM", DUE, "review 6"),
        ("Extension granted until: x", "Tuesday, 2 March 2027, 9:00 AM", DUE, "graded 6"),
    ],
)
def test_moodles_worksheet_says_how_late(status, time, due, expected, graded, tmp_path):
    hand_in(tmp_path, "Ann Alder_11_assignsubmission_file")
    assert graded(f"{due} {RULES}", roster=worksheet(status, time)) == expected


def test_a_german_worksheet_is_compared_with_an_extension(graded, tmp_path):
    hand_in(tmp_path, "Ann Alder_11_assignsubmission_file")
    roster = worksheet("2 Tage 1 Stunde zu spät", "Donnerstag, 4. März 2027, 00:30", GERMAN)
    roster = roster.replace("ID,", "Identifier,")
    assert graded(RULES, roster=roster) == "graded 4.2 49 3"
    extension = "student,extension\nAnn Alder,3 March 2027 23:00"
    assert graded(overrides=extension) == "graded 5.4 1.5 1"


def test_course_toml_gives_the_rules_that_an_option_does_not(graded, tmp_path):
    stamped(tmp_path, "2027-03-03 01:30:00 EST")
    put(tmp_path / "course.toml", documented_rules())
    assert graded(DUE) == "graded 4.8 26.5 2" and "course.toml" not in graded.said
    assert graded("--late-penalty 50") == graded() == "graded 3 26.5 2"
    assert "differ from course.toml" in graded.said
    for text in ("grace = 15", "penalty_per_day = 200", "per_day = 1", "last_day = 2027-03-04"):
        put(tmp_path / "course.toml", f"[late]\n{text}")
        with pytest.raises(CourseError, match=text.split()[0]):
            graded()


@pytest.mark.skipif(sys.platform == "win32", reason="the workflow runs in bash")
def test_the_workflow_passes_on_the_deadline_and_the_penalty():
    workflow = yaml.safe_load((course_root() / ".github/workflows/grade.yml").read_bytes())
    inputs = dict.fromkeys(workflow[True]["workflow_dispatch"]["inputs"], "")  # YAML's `on`
    inputs |= {"homework": "hw1", "due": "1 March 2027 23:00 UTC", "times": "my times.csv"}
    inputs |= {"penalty_per_day": "10", "grace": "1 hour", "last_day": "3"}
    variables = {name: inputs[text[11:-3]] for name, text in workflow["env"].items()}
    (script,) = [step["run"] for step in workflow["jobs"]["merge"]["steps"] if "run" in step]
    script = script.replace("python start.py", r"printf '%s\n'")
    words = subprocess.check_output(["bash", "-c", script], env=os.environ | variables, text=True)
    assert policy_of(build_parser().parse_args(words.splitlines())).describe() == (
        "times my times.csv, due 2027-03-01 23:00 +0000, penalty per day 10%, grace 60 minutes,"
        " last day 3"
    )
