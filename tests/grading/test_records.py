"""What is remembered of a student's earlier work, and whose word is taken for its time."""

from pathlib import PurePosixPath

import pytest

from course_lib.grading.intake.files import File
from course_lib.grading.intake.selection import timestamp_of
from course_lib.grading.intake.submissions import Submission
from course_lib.grading.result import Mark, Result
from course_lib.grading.store import records
from course_lib.grading.store.times import exact_time


def hand_in(out, content, score):
    marks = [] if score is None else [Mark("q", points=5, score=score, status="wrong")]
    result = Result("s", "error" if score is None else "graded", marks=marks)
    record = records.Record("hw", result, "s", content=content)
    records.replace_with(record, records.load_all(out, "hw").get("s"), out)
    return records.load_all(out, "hw")["s"].result


def test_a_fall_stays_flagged_through_an_error_and_a_regrade(tmp_path):
    assert hand_in(tmp_path, "first", 5).flags == []
    for score in (None, 2, 2):
        (flag,) = hand_in(tmp_path, "second", score).flags
        assert "scored 5" in flag
    assert hand_in(tmp_path, "third", 5).flags == []


def test_an_error_does_not_destroy_the_score_of_the_same_work(tmp_path):
    hand_in(tmp_path, "same", 4), hand_in(tmp_path, "same", None)
    (kept,) = (tmp_path / "replaced").iterdir()
    assert '"score": 4' in kept.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("text", "platform_id", "time"),
    [
        ("2027-03-01 10:00:00 UTC", None, "2027-03-01T10:00:00+00:00"),
        ("2027-03-01 10:00:00 UTC", "1234", None),
        ("0001-01-01T00:00:00+14:00", None, None),
    ],
    ids=["collected", "uploaded by the student", "impossible"],
)
def test_which_timestamps_are_believed(text, platform_id, time):
    file = File(PurePosixPath("s/hw/timestamp.txt"), len(text), text.encode)
    assert exact_time(timestamp_of(Submission("s", "s", platform_id, [file]))) == time
