"""Whose work each submission is. A match in doubt is never made: it is flagged."""

import copy
import unicodedata
from collections import defaultdict
from collections.abc import Mapping

from course_lib.errors import CourseError
from course_lib.grading.result import Cause, Flag, Platform, Record, Result
from course_lib.grading.roster.canvas import TEST_STUDENT
from course_lib.grading.roster.gradebook import Seat
from course_lib.grading.roster.members import Member, Roster
from course_lib.grading.roster.names import alike, comparable, spellings


class Matcher:
    def __init__(self, roster: Roster) -> None:
        self.roster = roster
        self.by_number = {m.platform_id: m for m in roster.members if m.platform_id}
        self.by_name: dict[str, list[Member]] = defaultdict(list)
        for member in roster.members:
            for name in spellings(*member.known_as()):
                self.by_name[name].append(member)

    def person(self, record: Record) -> Member | None:
        numbered = self.by_number.get(record.platform_id or "")
        on_one_platform = record.platform is not None and record.platform is self.roster.platform
        if on_one_platform and record.platform is Platform.CANVAS:
            return numbered
        # Moodle's numbers differ for each assignment, and a group's number is not a participant's.
        if numbered and any(alike(record.name, name) for name in numbered.known_as() if name):
            return numbered
        if on_one_platform:
            return None
        if record.platform is None and (numbered := self.by_number.get(record.name)):
            others = [m for m in self.by_name.get(record.name, []) if m is not numbered]
            return None if others else numbered
        listed = self.by_name.get(record.platform_id or "", [])
        if record.platform is Platform.CANVAS and len(listed) == 1:
            names = [name for name in listed[0].known_as() if name and not name.isdecimal()]
            if not names or any(alike(record.name, name) for name in names):
                return listed[0]
        found = self.by_name.get(comparable(record.name), [])
        exact = [member for member in found if member.name == record.name]
        return (exact or found)[0] if len(exact or found) == 1 else None

    def group(self, record: Record) -> str | None:
        """The group that the submission is named for."""
        groups = {member.group for member in self.roster.members} - {""}
        named = {g for g in groups if g == record.name} or {
            g for g in groups if comparable(g) == comparable(record.name)
        }
        person = self.person(record)
        if len(named) != 1 or (
            person and person.group not in named and record.platform is not Platform.MOODLE
        ):
            return None
        return named.pop()


def latest_uploads(records: Mapping[str, Record]) -> dict[str, Record]:
    """A student who changes their name in Canvas keeps their ID."""
    latest: dict[object, Record] = {}
    for student, record in sorted(records.items(), key=lambda item: item[1].upload):
        identity = (record.platform_id,) if record.platform is Platform.CANVAS else student
        if older := latest.get(identity):
            record = copy.deepcopy(record)
            reason = f"This replaces {older.result.student}, an earlier upload with the same ID."
            record.result.flag(Flag(reason, Cause.REPLACED))
        latest[identity] = record
    return {record.result.student: record for record in latest.values()}


def enrol(records: Mapping[str, Record], roster: Roster | None, homework: str) -> list[Seat]:
    records = latest_uploads(records)
    if roster is None:
        return [Seat(student, records[student]) for student in sorted(records)]
    if any(record.platform is Platform.ANONYMOUS_CANVAS for record in records.values()):
        raise CourseError(
            f"Canvas's anonymous file names match no row of {roster.table.name}: download the"
            " submissions again once names are shown, or leave out the roster with --forget and"
            " enter the scores in SpeedGrader."
        )
    unify_group_names(roster)
    matcher = Matcher(roster)
    seats: dict[str, Seat] = {}
    own: dict[Member, Seat] = {}
    shared: dict[str, list[Record]] = defaultdict(list)
    for student in sorted(records, key=lambda s: (records[s].platform is None, s)):
        record = records[student]
        if group := matcher.group(record):
            shared[group].append(record)
            continue
        seat, member = seats.setdefault(student, Seat(student, record)), matcher.person(record)
        if member is None or member in own:
            seat.flags.append(
                Flag("This work matches no one row of the roster.", Cause.NOT_ON_ROSTER)
            )
            if member:
                reason = f"{student} may be this student's work too."
                own[member].flags.append(Flag(reason, Cause.SEVERAL_ATTEMPTS))
            continue
        seat.member, own[member] = member, seat
        if roster.groups_share_work and member.group:
            shared[member.group].append(record)

    for member in roster.members:
        if member not in own:
            if member.name == TEST_STUDENT:
                continue
            student = member.label
            student += f" (line {member.row.line})" * (student in seats)
            own[member] = seats[student] = Seat(
                student, nothing_from(member, student, homework), member
            )
        if works := shared.get(member.group):
            had_none = own[member].record.result.score is None
            share_work(own[member], member.group, works)
            if had_none and member.group in roster.groups_in_doubt:
                reason = f"The team {member.group} is in several sections. Is this the right work?"
                own[member].flags.append(Flag(reason, Cause.SEVERAL_ATTEMPTS))
        if member.draft and own[member].record.content:
            reason = "In Moodle this is a draft, which was never submitted."
            own[member].flags.append(Flag(reason, Cause.DRAFT))
    return [seats[student] for student in sorted(seats)]


def unify_group_names(roster: Roster) -> None:
    """In a list that was typed by hand, "Team  red" is "Team Red"."""
    spelled: dict[str, str] = {}
    for member in roster.members if roster.platform is not Platform.MOODLE else ():
        plain = "".join(unicodedata.normalize("NFKC", member.group).casefold().split())
        member.group = spelled.setdefault(plain, member.group)


def nothing_from(member: Member, student: str, homework: str) -> Record:
    result = Result(student, "excused" if member.excused else "missing")
    result.notes.append("Nothing was handed in.")
    return Record(homework, result, member.name, member.platform_id)


def share_work(seat: Seat, group: str, works: list[Record]) -> None:
    """A member keeps their own work, and otherwise gets the group's latest."""
    scored = [work for work in works if work.result.score is not None]
    if seat.record.result.score is None:
        seat.record = max(scored or works, key=lambda work: (work.upload, work.handed_in_at or ""))
    seat.group = group
    if len({work.content for work in scored}) > 1:
        names = ", ".join(work.result.student for work in scored)
        reason = f"{group} handed in different work: {names}. This mark is for"
        seat.flags.append(Flag(f"{reason} {seat.record.result.student}.", Cause.SEVERAL_ATTEMPTS))


def roster_warnings(roster: Roster, seats: list[Seat]) -> list[str]:
    warnings = list(roster.warnings)
    if strangers := sum(seat.member is None for seat in seats):
        warnings.append(f"Submissions that match no one row of {roster.table.name}: {strangers}.")
    if roster.platform is None and any(seat.record.platform for seat in seats):
        warnings.append(
            f"{roster.table.name} is a plain list, so there is no upload.csv. For one, give the"
            " platform's own export."
        )
    handed_in = {seat.member.group for seat in seats if seat.member and seat.record.content}
    missing = {seat.member.group for seat in seats if seat.member and not seat.record.content}
    if groups := sorted((handed_in & missing) - {""}):
        warnings.append(
            f"In the group {groups[0]}, some handed in and some are missing. If a group shares one"
            " submission, give the list of groups with --groups."
        )
    for seat in seats:
        is_canvas = seat.member and seat.record.platform is roster.platform is Platform.CANVAS
        if is_canvas and not seat.group and not alike(seat.record.name, seat.name):
            warnings.append(
                f"{seat.student} went to {seat.name} alone. If that is a group's work, give the"
                " list of groups with --groups."
            )
    return warnings
