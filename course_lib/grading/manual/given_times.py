"""Reading the instructor's table of the times at which work was handed in."""

import re
from dataclasses import dataclass
from datetime import datetime, tzinfo
from pathlib import Path

from course_lib.errors import CourseError
from course_lib.grading.roster.moodle import HANDED_IN, with_english_month
from course_lib.grading.roster.student_tables import names_in, read_student_table
from course_lib.grading.store.times import timestamp_readings

TIME = ("time", "submitted at", "submitted", "submission time", "handed in", "timestamp")
DATE = ("date", "submission date")
NUMERIC_DATE = re.compile(r"(\d\d?)[/-](\d\d?)[/-]")


@dataclass(frozen=True)
class GivenTime:
    where: str  # its file and line
    names: list[str]
    readings: list[datetime]


def read_times(path: Path, encoding: str | None, zone: tzinfo | None) -> list[GivenTime]:
    """Read the file of `--times`. A time without a zone of its own is in `zone`."""
    table = read_student_table(path, encoding)
    found = (
        table.column(*DATE),
        table.column(*TIME, *HANDED_IN),
        table.column("time zone", "zone"),
    )
    columns = [column for column in found if column is not None]
    if not columns:
        raise CourseError(f"{path.name} has no column named time: add one, or rename it.")
    texts = [" ".join(row.cells[i] for i in columns).strip() for row in table.rows]
    # One date such as 3/15/2027 shows where the day stands in all of them.
    dates = [NUMERIC_DATE.match(text) for text in texts]
    day_at = {at for date in dates if date for at in (1, 2) if int(date[at]) > 12}
    times = []
    for row, text, date in zip(table.rows, texts, dates, strict=True):
        if text in ("", "-"):
            continue
        readings = timestamp_readings(with_english_month(text), local=zone)
        if date and len(day_at) == 1:
            readings = [time for time in readings if time.day == int(date[min(day_at)])]
        if not readings:
            problem = f"'{text}' is not a date with a time of day in a known zone."
            raise table.fault(row, f"{problem} Write it like 2 March 2027 18:00 -05:00.")
        where = f"{table.name}, line {row.line}"
        times.append(GivenTime(where, names_in(table, row, columns), readings))
    return times
