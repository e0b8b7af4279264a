"""What grading writes. All of it is made again from the results and the instructor's sheets."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from course_lib.files import write_atomically
from course_lib.grading.questions.homework import Homework
from course_lib.grading.reports import exports, pages, sheets
from course_lib.grading.reports.platforms import read_roster
from course_lib.grading.reports.records import Record, file_stem
from course_lib.grading.reports.roster import Roster
from course_lib.grading.reports.standing import Standing, standings


@dataclass(frozen=True)
class Policy:
    roster: Path | None = None
    column: str | None = None  # the roster's column for this homework
    due: datetime | None = None
    late_penalty: float = 0.0  # percent of the score
    encoding: str | None = None  # of the roster and the sheets


def check_inputs(homework: Homework, out: Path, policy: Policy) -> Roster | None:
    """A mistake in a sheet should show now, and not after an hour of grading."""
    sheets.read_written(out, homework, policy.encoding)
    sheets.read_overrides(out, homework, policy.encoding)
    return (
        read_roster(policy.roster, homework.name, policy.column, policy.encoding)
        if policy.roster
        else None
    )


def write_reports(
    homework: Homework, records: Mapping[str, Record], out: Path, policy: Policy
) -> tuple[list[Standing], list[str]]:
    """Returns each student's standing, and what the instructor should be told."""
    roster = check_inputs(homework, out, policy)
    records = roster.with_the_missing(records, homework.name) if roster else dict(records)
    written, overrides = (
        sheets.read_written(out, homework, policy.encoding),
        sheets.read_overrides(out, homework, policy.encoding),
    )
    rows, warnings = standings(
        homework, records, written, overrides, policy.due, policy.late_penalty
    )
    warnings += sheets.encoding_notes(out, policy.encoding)
    if roster:
        warnings += roster.table.encoding_notes + roster.flag_strangers(rows)
        if roster.grade_column is not None:
            write_atomically(out / "upload.csv", roster.filled(rows, homework.points(), warnings))
    for row in rows:
        write_atomically(
            out / "feedback" / f"{file_stem(row.student)}.html", pages.feedback(homework, row)
        )
    sheets.write_sheets(out, homework, [row.result for row in rows], written)
    write_atomically(out / "report.html", pages.class_report(homework, rows, warnings))
    write_atomically(out / "junit.xml", exports.junit(homework.name, rows))
    write_atomically(out / "gradebook.csv", exports.gradebook(homework, rows))
    return rows, warnings
