"""Whether work is late: by the platform's word or by its timestamp, after any extension."""

from datetime import datetime

from course_lib.grading.manual.marks import ManualMarks
from course_lib.grading.result import Cause, Flag, Platform
from course_lib.grading.roster.gradebook import GradebookRow
from course_lib.grading.store.csv_files import Entry
from course_lib.grading.store.times import FOREVER, parse_time, timestamp_readings


def is_late(row: GradebookRow, manual: ManualMarks, due: datetime | None) -> bool:
    """Decide whether a row's work is late. Where that is not known, flag it and return False."""
    extensions: list[Entry] = []
    for entry in (entry for entry in manual.overrides[row] if entry.cells["extension"]):
        extensions = [*extensions, entry] if entry.extension else []  # a member's `no` wins
    times = times_handed_in(row, due)
    late = row.record.late or bool(row.member and row.member.late and row.record.content)
    if any(entry.extension[0] == FOREVER for entry in extensions):
        return False
    if not times:
        if due and not extensions and not late and (reason := why_unknown(row)):
            flag_as_unknown(row, reason)
        return late and not extensions
    deadlines = [entry.extension[0] for entry in extensions] + ([due] if due and not late else [])
    if not (late or due) or (deadlines and times[-1] <= max(deadlines)):
        return False
    if deadlines and times[0] <= max(deadlines):
        flag_as_unknown(row, f"Its timestamp, '{row.record.timestamp}', has several readings")
        return False
    for entry in (entry for entry in extensions if times[0] <= entry.extension[-1]):
        first, last = entry.extension
        reason = f"its extension could be {first:%d %B} or {last:%d %B}. Write the month as a word."
        manual.refuse(entry, reason, [row])
    return True


def times_handed_in(row: GradebookRow, due: datetime | None) -> list[datetime]:
    """List the readings of a timestamp. Of a zone's meanings, the deadline's own is taken."""
    if row.record.handed_in_at:
        return [parse_time(row.record.handed_in_at)]
    times = timestamp_readings(row.record.timestamp)
    return [time for time in times if due and time.utcoffset() == due.utcoffset()] or times


def why_unknown(row: GradebookRow) -> str | None:
    """Say why work without a time cannot be compared with the deadline, unless a platform did."""
    record = row.record
    if record.result.score is None or record.platform in (
        Platform.CANVAS,
        Platform.ANONYMOUS_CANVAS,
    ):
        return None
    if row.member and row.member.late is not None:
        return None
    if record.platform is Platform.MOODLE:
        return "No status was read from Moodle's grading worksheet"
    if record.timestamp:
        return f"Its timestamp, '{record.timestamp}', cannot be read"
    return "It has no readable timestamp.txt"


def flag_as_unknown(row: GradebookRow, reason: str) -> None:
    row.flags.append(
        Flag(f"{reason}, so it may be late. No penalty was taken.", Cause.NO_TIMESTAMP)
    )
