"""A time that cannot be read is never taken as on time."""

from datetime import UTC, datetime

import pytest

from course_lib.cli.homework import policy_of
from course_lib.cli.parser import build_parser
from course_lib.errors import CourseError
from course_lib.grading.store.times import exact_time, parse_time
from tests.grading.marks import hand_in, put, report
from tests.grading.toy import scores_in

ON_TIME, LATE, UNKNOWN = ("graded", "6"), ("graded", "3"), ("review", "6")
DUE = "2027-03-01T23:00Z"


@pytest.mark.parametrize(
    ("timestamp", "due", "expected"),
    [
        ("2027-03-01 22:59:00.123456 UTC", DUE, ON_TIME),
        ("2027-03-01 14:58:23.948203 America/Los_Angeles", DUE, ON_TIME),
        ("2027-03-01 15:01:00.5 America/Los_Angeles", DUE, LATE),
        ("2027-03-01 18:01:00 EST", DUE, LATE),
        ("2027-03-02 00:01:00 CET", DUE, LATE),
        ("2027-03-01 23:30:00 GMT+1", DUE, ON_TIME),
        ("2027-03-01 15:01:00 -0800", DUE, LATE),
        ("Mon Mar  1 23:01:00 UTC 2027", DUE, LATE),
        ("2027-03-03 15:01:00 PST", DUE, LATE),  # in California and in the Philippines
        ("2027-03-01 15:01:00 PST", DUE, UNKNOWN),
        ("2027-03-01 15:01:00 PST", "2027-03-01T15:00-08:00", LATE),
        ("2/3/2027 10:00 UTC", DUE, UNKNOWN),
        ("2027-03-01 10:00:00 Mars/Olympus", DUE, UNKNOWN),
        ("2027-03-01", DUE, UNKNOWN),
        ("0001-01-01T00:00:00+14:00", DUE, UNKNOWN),
        ("yesterday", DUE, UNKNOWN),
        ("", DUE, UNKNOWN),
    ],
)
def test_a_timestamp_is_read_or_flagged(timestamp, due, expected, toy, tmp_path):
    hand_in(tmp_path, "ann", timestamp=timestamp, handed_in_at=exact_time(timestamp))
    report(toy, tmp_path, due=parse_time(due), late_penalty=50)
    assert scores_in(tmp_path) == {"ann": expected}


def test_a_platform_or_an_extension_needs_no_timestamp(toy, tmp_path):
    for name in ("ann_1_9_toy.ipynb", "bo", "Cy_3_assignsubmission_file"):
        hand_in(tmp_path, name)
    put(tmp_path / "overrides.csv", "student,extension\nbo,yes")
    report(toy, tmp_path, due=parse_time(DUE))
    assert scores_in(tmp_path) == {"ann_1": ON_TIME, "bo": ON_TIME, "Cy_3": UNKNOWN}


def test_a_penalty_without_a_deadline_is_named(toy, tmp_path):
    hand_in(tmp_path, "ann", handed_in_at="2027-03-02T12:00:00")
    assert "give the deadline with --due" in report(toy, tmp_path, late_penalty=10)
    assert "--due" not in report(toy, tmp_path, due=parse_time(DUE))


def due_from(text):
    return policy_of(build_parser().parse_args(["grade", "a", "b", "--out=c", "--due", text])).due


@pytest.mark.parametrize(
    "text", ["1 March 2027 23:00 UTC", "March 1, 2027 6:00 PM America/New_York", DUE]
)
def test_a_deadline_is_written_like_an_extension(text):
    assert due_from(text) == datetime(2027, 3, 1, 23, tzinfo=UTC)


@pytest.mark.parametrize("text", ["3/1/2027 23:00", "1 March 2027 23:00 CST", "Monday"])
def test_an_uncertain_deadline_is_refused(text):
    with pytest.raises(CourseError, match="not one certain time"):
        due_from(text)
