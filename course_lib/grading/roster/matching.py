"""Whose work each submission is. A match in doubt is never made: it is flagged."""

import copy
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping

from course_lib.errors import CourseError
from course_lib.grading.result import Cause, Flag, Platform, Record, Result
from course_lib.grading.roster.canvas import TEST_STUDENT
from course_lib.grading.roster.gradebook import GradebookRow
from course_lib.grading.roster.members import Member, Roster
from course_lib.grading.roster.names import alike, comparable, spellings
from course_lib.grading.roster.repositories import members_by_login, owners_named


class Matcher:
    """Finds the student or the group on the roster that a submission is from."""

    def __init__(self, roster: Roster, records: Iterable[Record], homework: str) -> None:
        self.roster, self.by_login = roster, members_by_login(roster)
        folders = [record.name for record in records if record.platform is None]
        self.owners = owners_named(folders, roster, homework)
        self.by_number = {m.platform_id: m for m in roster.members if m.platform_id}
        self.by_name: dict[str, list[Member]] = defaultdict(list)
        for member in roster.members:
            for name in spellings(*member.known_as()):
                self.by_name[name].append(member)

    def person(self, record: Record) -> Member | None:
        """Find the one student whom a submission is from, by ID and then by name."""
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
        if not found and record.platform is None and record.name in self.owners:
            found = list(self.by_login.get(self.owners[record.name], ()))
        exact = [member for member in found if member.name == record.name]
        return (exact or found)[0] if len(exact or found) == 1 else None

    def group(self, record: Record) -> str | None:
        """Find the group that a submission is named for."""
        groups = {member.group for member in self.roster.members} - {""}
        named = {g for g in groups if g == record.name} or {
            g for g in groups if comparable(g) == comparable(record.name)
        }
        if not named and record.name in self.owners:
            named = {g for g in groups if comparable(g) == comparable(self.owners[record.name])}
        if record.platform is Platform.CANVAS and not named:  # its ID may be a part of its name
            numbered = [g for g in groups if comparable(g) == comparable(record.result.student)]
            return numbered[0] if len(numbered) == 1 else None
        person = self.person(record)
        if len(named) != 1 or (
            person and person.group not in named and record.platform is not Platform.MOODLE
        ):
            return None
        return named.pop()


def latest_uploads(records: Mapping[str, Record]) -> dict[str, Record]:
    """Keep only the latest record for each Canvas ID, since a student may change their name."""
    latest: dict[object, Record] = {}
    for student, record in sorted(records.items(), key=lambda item: item[1].upload):
        identity = (record.platform_id,) if record.platform is Platform.CANVAS else student
        if older := latest.get(identity):
            record = copy.deepcopy(record)
            reason = f"This replaces {older.result.student}, an earlier upload with the same ID."
            record.result.flag(Flag(reason, Cause.REPLACED))
        latest[identity] = record
    return {record.result.student: record for record in latest.values()}


def match_to_roster(
    records: Mapping[str, Record], roster: Roster | None, homework: str
) -> list[GradebookRow]:
    """Make a gradebook row for each student on the roster, and for each unmatched submission."""
    records = latest_uploads(records)
    if roster is None:
        return [GradebookRow(student, records[student]) for student in sorted(records)]
    if any(record.platform is Platform.ANONYMOUS_CANVAS for record in records.values()):
        raise CourseError(
            f"Canvas's anonymous file names match no row of {roster.table.name}: download the"
            " submissions again once names are shown, or leave out the roster with --forget and"
            " enter the scores in SpeedGrader."
        )
    unify_group_names(roster)
    matcher = Matcher(roster, records.values(), homework)
    rows: dict[str, GradebookRow] = {}
    own: dict[Member, GradebookRow] = {}
    shared: dict[str, list[Record]] = defaultdict(list)
    for student in sorted(records, key=lambda s: (records[s].platform is None, s)):
        record = records[student]
        if group := matcher.group(record):
            shared[group].append(record)
            continue
        row, member = (
            rows.setdefault(student, GradebookRow(student, record)),
            matcher.person(record),
        )
        if member is None or member in own:
            row.flags.append(
                Flag("This work matches no one row of the roster.", Cause.NOT_ON_ROSTER)
            )
            if member:
                reason = f"{student} may be this student's work too."
                own[member].flags.append(Flag(reason, Cause.SEVERAL_ATTEMPTS))
            continue
        row.member, own[member] = member, row
        if roster.groups_share_work and member.group:
            shared[member.group].append(record)

    for member in roster.members:
        if member not in own:
            if member.name == TEST_STUDENT:
                continue
            student = member.label
            student += f" (line {member.row.line})" * (student in rows)
            own[member] = rows[student] = GradebookRow(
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
    return [rows[student] for student in sorted(rows)]


def unify_group_names(roster: Roster) -> None:
    """Give one spelling to group names that differ only in case or spaces."""
    spelled: dict[str, str] = {}
    for member in roster.members if roster.platform is not Platform.MOODLE else ():
        plain = "".join(unicodedata.normalize("NFKC", member.group).casefold().split())
        member.group = spelled.setdefault(plain, member.group)


def nothing_from(member: Member, student: str, homework: str) -> Record:
    result = Result(student, "excused" if member.excused else "missing")
    if not member.excused:
        result.notes.append("Nothing was handed in.")
    return Record(homework, result, member.name, member.platform_id)


def share_work(row: GradebookRow, group: str, works: list[Record]) -> None:
    """Give a member the group's latest work, unless they have work of their own."""
    scored = [work for work in works if work.result.score is not None]
    if row.record.result.score is None:
        row.record = max(scored or works, key=lambda work: (work.upload, work.handed_in_at or ""))
    row.group = group
    if len({work.content for work in scored}) > 1:
        names = ", ".join(work.result.student for work in scored)
        reason = f"{group} handed in different work: {names}. This mark is for"
        row.flags.append(Flag(f"{reason} {row.record.result.student}.", Cause.SEVERAL_ATTEMPTS))


def roster_warnings(roster: Roster, rows: list[GradebookRow]) -> list[str]:
    """List what looks wrong in the match between the submissions and the roster."""
    warnings = list(roster.warnings)
    if strangers := sum(row.member is None for row in rows):
        warnings.append(f"Submissions that match no one row of {roster.table.name}: {strangers}.")
    if roster.platform is None and any(row.record.platform for row in rows):
        warnings.append(
            f"{roster.table.name} is a plain list, so there is no upload.csv. For one, give the"
            " platform's own export."
        )
    handed_in = {row.member.group for row in rows if row.member and row.record.content}
    missing = {row.member.group for row in rows if row.member and not row.record.content}
    if groups := sorted((handed_in & missing) - {""}):
        warnings.append(
            f"In the group {groups[0]}, some handed in and some are missing. If a group shares one"
            " submission, give the list of groups with --groups."
        )
    for row in rows:
        is_canvas = row.member and row.record.platform is roster.platform is Platform.CANVAS
        if is_canvas and not row.group and not alike(row.record.name, row.name):
            warnings.append(
                f"{row.student} went to {row.name} alone. If that is a group's work, give the"
                " list of groups with --groups."
            )
    return warnings
