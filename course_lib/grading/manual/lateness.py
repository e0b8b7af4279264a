"""How late work is, by the platform's word or by its time, and what that costs."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from course_lib.grading.manual.marks import ManualMarks
from course_lib.grading.result import Cause, Flag, Platform
from course_lib.grading.roster.gradebook import GradebookRow, Lateness
from course_lib.grading.store.csv_files import Entry
from course_lib.grading.store.settings import Policy
from course_lib.grading.store.times import FOREVER, parse_time, readings_of, timestamp_readings

NO_DELAY, SECOND, MINUTE = timedelta(), timedelta(seconds=1), timedelta(minutes=1)
HOUR, DAY = timedelta(hours=1), timedelta(days=1)


def charge(delay: timedelta, policy: Policy) -> Lateness:
    """Apply the rules to work that came `delay` after its deadline."""
    if delay <= MINUTE * (policy.grace_minutes or 0):
        return Lateness(delay=delay if delay > NO_DELAY else None)
    lateness = Lateness(True, delay)
    if policy.last_day is not None and lateness.days > policy.last_day:
        return replace(lateness, percent=100)
    percent = (policy.late_penalty or 0) + lateness.days * (policy.penalty_per_day or 0)
    return replace(lateness, percent=min(100, percent))


def cost(delay: timedelta, policy: Policy) -> tuple[bool, float]:
    lateness = charge(delay, policy)
    return lateness.is_late, lateness.percent


def lateness_of(row: GradebookRow, manual: ManualMarks, policy: Policy) -> Lateness:
    """Work out how late a row's work is. Where that is in doubt, flag it and charge the least."""
    extensions: list[Entry] = []
    for entry in (entry for entry in manual.overrides[row] if entry.cells["extension"]):
        extensions = [*extensions, entry] if entry.extension else []  # a member's `no` wins
    if any(entry.extension[0] == FOREVER for entry in extensions):
        return Lateness()
    given = manual.times.get(row.record.result.student, []) if row.record.content else []
    times = given or timestamps_of(row, policy.due)
    if extensions and not times and not policy.needs_times():
        return Lateness()
    doubts: list[str] = []
    delays = delays_of(row, given, policy, doubts)
    times = times or moodle_times(row, policy)
    if extensions and (delays or platform_says_late(row)):
        if times:
            delays, doubts = after_extensions(row, manual, policy, extensions, times, delays), []
        elif max(delays, default=DAY) > NO_DELAY:
            delays = []
    if not delays:
        return without_a_time(row, policy)
    if len({cost(delay, policy) for delay in delays}) > 1:
        source = "Its time in --times" if given else f"Its timestamp, '{row.record.timestamp}',"
        doubts.append(
            f"{source} has several readings, and the lowest penalty was taken. Give one time, with"
            " its zone and with the month as a word."
        )
    row.flags += [Flag(doubt, Cause.NO_TIMESTAMP) for doubt in doubts]
    lateness = charge(min(delays), policy)
    return lateness if len(set(delays)) == 1 else replace(lateness, delay=None)


def platform_says_late(row: GradebookRow) -> bool | None:
    """Return the platform's word on whether the work is late, or None if there is none."""
    on_roster = row.member.late if row.member and row.record.content else None
    if row.record.platform in (Platform.CANVAS, Platform.ANONYMOUS_CANVAS) or row.record.late:
        return row.record.late or bool(on_roster)
    return on_roster


def delays_of(
    row: GradebookRow, given: Sequence[datetime], policy: Policy, doubts: list[str]
) -> list[timedelta]:
    """List how long after the class's deadline the work may have come: nothing if unknown."""
    late, due = platform_says_late(row), policy.due
    if given and due:
        if late is not None and all((time > due) != late for time in given):
            doubts.append(
                f"The platform calls this work {'late' if late else 'on time'}, but its time in"
                " --times does not. That time was used: check it, its zone, and any extension."
            )
        return [time - due for time in given]
    if due and not late and (stamps := timestamps_of(row, due)):
        return [time - due for time in stamps]
    by_clock = [time - due for time in moodle_times(row, policy)] if due else []
    stated = NO_DELAY if late is False else row.member.delay if late and row.member else None
    if stated is None:
        return [delay for delay in by_clock if late and delay > NO_DELAY]
    # Moodle's status drops the minutes after a day, and its clock drops the seconds.
    precision = HOUR if stated >= DAY else MINUTE
    if close := [delay for delay in by_clock if stated - MINUTE < delay < stated + precision]:
        return [max(stated, close[0])]
    stated += SECOND * (stated >= HOUR)
    disagrees = by_clock and all(cost(each, policy) != cost(stated, policy) for each in by_clock)
    if disagrees and policy.needs_times() and row.member and not row.member.has_extension:
        doubts.append(
            f"Moodle's status was used, but its time, '{row.member.handed_in}', gives another"
            " penalty with --due. Check that --due is Moodle's deadline, in Moodle's time zone."
        )
    return [stated]


def after_extensions(
    row: GradebookRow,
    manual: ManualMarks,
    policy: Policy,
    extensions: Sequence[Entry],
    times: Sequence[datetime],
    delays: Sequence[timedelta],
) -> list[timedelta]:
    """Count the delays from the latest extension, and name one that has two meanings."""

    def counted_from(end: datetime) -> list[timedelta]:
        return [min([time - end, *sorted(delays)[-1:]]) for time in times]

    def costs(end: datetime) -> list[tuple[bool, float]]:
        return [cost(delay, policy) for delay in counted_from(end)]

    end = max(entry.extension[0] for entry in extensions)
    for entry in extensions:
        first, last = entry.extension[0], entry.extension[-1]
        if costs(max(end, last)) != costs(end):
            reason = f"its extension could be {first:%d %B} or {last:%d %B}."
            manual.refuse(entry, f"{reason} Write the month as a word.", [row])
        in_deadlines_zone = readings_of(entry.cells["extension"], local=policy.time_zone())[0]
        if first == end and costs(in_deadlines_zone) != costs(end):
            reason = (
                f"{entry.where}: the extension was read in this machine's time zone, and gives"
                " another penalty in the deadline's. Add its zone."
            )
            row.flags.append(Flag(reason, Cause.NO_TIMESTAMP))
    return counted_from(end)


def timestamps_of(row: GradebookRow, due: datetime | None) -> list[datetime]:
    """List the readings of a timestamp. Of a zone's meanings, the deadline's own is taken."""
    if row.record.handed_in_at:
        return [parse_time(row.record.handed_in_at)]
    times = timestamp_readings(row.record.timestamp)
    return [time for time in times if due and time.utcoffset() == due.utcoffset()] or times


def moodle_times(row: GradebookRow, policy: Policy) -> list[datetime]:
    """List the readings of the time in Moodle's worksheet, which names no zone."""
    text = row.member.handed_in if row.member and row.record.content else ""
    return timestamp_readings(text, local=policy.time_zone())


def without_a_time(row: GradebookRow, policy: Policy) -> Lateness:
    """Charge what is certain for work whose delay is unknown, and flag the rest."""
    record = row.record
    if platform_says_late(row):
        if not policy.needs_times():
            return Lateness(True, percent=policy.late_penalty or 0)
        reason = "This work is late, but it is not known how late. No penalty was taken."
        row.flags.append(Flag(f"{reason} Give --due, and its time in --times.", Cause.NO_TIMESTAMP))
        return Lateness(True)
    if record.result.score is None or platform_says_late(row) is False:
        return Lateness()
    if record.platform is Platform.MOODLE and (policy.due or policy.needs_times()):
        reason = "No status was read from Moodle's grading worksheet"
    elif not policy.due:
        return Lateness()
    elif record.timestamp:
        reason = f"Its timestamp, '{record.timestamp}', cannot be read"
    else:
        reason = "It has no readable timestamp.txt and no time in --times"
    row.flags.append(
        Flag(f"{reason}, so it may be late. No penalty was taken.", Cause.NO_TIMESTAMP)
    )
    return Lateness()
