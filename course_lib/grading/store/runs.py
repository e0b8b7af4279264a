"""What a results folder knows of its last grading run."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from course_lib.errors import CourseError, check_format
from course_lib.files import write_atomically
from course_lib.grading.result import Cause, Flag, Record
from course_lib.grading.store import records

FORMAT = 1
FILE = "settings/run.json"
Scores = dict[str, float | None]  # one student's, by question; "" is the total


@dataclass
class LastRun:
    finished: bool = True
    conditions: str = ""  # unknown in a folder of an earlier release
    before: dict[str, Scores] = field(default_factory=dict)  # by student, when it began
    moves: list[str] = field(default_factory=list)  # a sentence for each student whose marks moved


def load(out: Path) -> LastRun:
    if not (out / FILE).exists():
        return LastRun()
    try:
        fields = json.loads((out / FILE).read_bytes())
        check_format(fields.pop("format"), FORMAT, out / FILE)
        return LastRun(**fields)
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise CourseError(f"{out / FILE} is damaged: delete it, and grade again.") from error


def save(run: LastRun, out: Path) -> None:
    write_atomically(out / FILE, json.dumps({"format": FORMAT} | asdict(run)))


def require_finished(out: Path) -> None:
    if not load(out).finished:
        raise CourseError(
            f"Grading into {out} has not finished, so some scores may be old or missing: run"
            " `course grade` (or `course merge`) again. Your own marks are safe."
        )


def current_records(out: Path, homework: str) -> dict[str, Record]:
    """Load all records, and flag those that the last run would have graded differently."""
    found, conditions = records.load_all(out, homework), load(out).conditions
    for record in found.values():
        if conditions and record.conditions != conditions:
            reason = "Graded under other conditions, and not among the last run's files."
            record.result.flag(Flag(reason, Cause.OTHER_CONDITIONS))
    return found
