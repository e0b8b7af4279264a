"""Reading a class list: a plain one, Canvas's or Moodle's, and any list of groups."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

from course_lib.datasets.tables import Row, Table, plain_name
from course_lib.errors import CourseError
from course_lib.grading.roster import canvas, moodle
from course_lib.grading.roster.members import Member, Roster, cell
from course_lib.grading.roster.names import spellings
from course_lib.grading.store.csv_files import open_sheet

LARGEST_ROSTER_MB = 20
GITHUB = ("github username", "github login", "github")
STUDENT = (
    "student",
    "login",
    "username",
    "id",
    "student id",
    "name",
    "full name",
    "email",
    *GITHUB,
)
GIVEN_NAME, FAMILY_NAME = ("first name", "given name"), ("last name", "surname", "family name")
TEAM, GROUP = ("team", "team name"), ("group", "group name")
# A column of a plain list identifies its row's student if its name has the one and not the other.
IDENTIFYING = re.compile("id$|login|user|name$|mail|number|^student|matri|github|account")
SOMEBODY_ELSE = re.compile(
    "^ta|tutor|partner|group|team|section|advis|supervis|instruct|grader|marker"
)
NO_GROUP = (
    "",
    "na",
    "none",
    "no",
    "nogroup",
    "noteam",
    "tbd",
    "solo",
    "alone",
    "individual",
    "unassigned",
    "0",
)


def read_roster(
    path: Path, homework: str, column: str | None, encoding: str | None = None
) -> Roster:
    """Read a class list, and recognise whether it is Canvas's, Moodle's or a plain one."""
    table = with_header(open_sheet(path, encoding, LARGEST_ROSTER_MB))
    if canvas.is_canvas(table):
        roster = canvas.read_canvas(table, homework, column)
    elif table.header and moodle.is_moodle(table):
        roster = moodle.read_moodle(table, column)
    elif table.column(*moodle.IDENTIFIER) and table.column(*moodle.GRADE) is not None:
        raise CourseError(f"The columns of {path.name} were moved: download it from Moodle again.")
    else:
        roster = read_list(table)
    if not roster.members:
        raise CourseError(f"{path.name} lists no students: export it again.")
    numbers = set()
    for member in (member for member in roster.members if member.platform_id):
        if member.platform_id in numbers:
            raise table.fault(member.row, f"{member.platform_id} has a row already. Delete one.")
        numbers.add(member.platform_id)
    for member in roster.members:  # people also give @alice, or their page's address
        member.github = re.split("[/@]", cell(member.row, table.column(*GITHUB)).rstrip("/"))[-1]
    if (team_at := table.column(*TEAM)) is not None:
        roster.groups_share_work = True
        for member in roster.members:
            member.group = group_in(member.row, team_at)
        sections = {
            (m.group, cell(m.row, table.column("section"))) for m in roster.members if m.group
        }
        roster.groups_in_doubt = {
            g for g, count in Counter(g for g, _ in sections).items() if count > 1
        }
    roster.warnings += table.encoding_notes
    return roster


def group_in(row: Row, column: int | None) -> str:
    return "" if plain_name(cell(row, column)) in NO_GROUP else cell(row, column)


def with_header(table: Table) -> Table:
    """Find the header, and drop any title above it. A bare list of names gets no header."""
    known = set(map(plain_name, (*STUDENT, *moodle.IDENTIFIER, *TEAM, *GROUP, *canvas.NAMES)))
    tops = (i for i, row in enumerate(table.rows[:10]) if known & set(map(plain_name, row.cells)))
    top = next(tops, None)
    if top is None and len(table.rows[0].cells) == 1:
        return table
    return replace(table, rows=table.rows[top or 0 :], header=table.rows[top or 0].cells)


def identifying_columns(table: Table) -> list[int]:
    """List the columns that hold a name or an ID of the row's own student."""
    headers = enumerate(map(plain_name, table.header))
    return [i for i, name in headers if IDENTIFYING.search(name) and not SOMEBODY_ELSE.search(name)]


def read_list(table: Table) -> Roster:
    """Read a plain list of students."""
    at = table.column(*STUDENT) if table.header else 0
    if at is None:
        raise CourseError(
            f"{table.name} is neither a Canvas nor a Moodle export: name its column of students"
            " `student`."
        )
    own = identifying_columns(table)
    name_at, group_at = table.column("name", "full name"), table.column(*TEAM, *GROUP)
    parts = [table.column(*GIVEN_NAME), table.column(*FAMILY_NAME)]
    members = []
    for row in table.rows[bool(table.header) :]:
        aliases = [cell(row, i) for i in own]
        full_name = cell(row, name_at) or " ".join(cell(row, i) for i in parts).strip()
        if name := cell(row, at) or full_name:
            members.append(Member(row, name, None, aliases, full_name, group_in(row, group_at)))
    return Roster(table, members)


def add_groups(roster: Roster | None, path: Path, encoding: str | None) -> Roster:
    """Add each student's group to the roster.

    Without a roster, the list of groups serves as one.
    """
    table = with_header(open_sheet(path, encoding, LARGEST_ROSTER_MB))
    if table.column(*TEAM, *GROUP) is None:
        raise CourseError(f"{path.name} has no column named group or team: add one.")
    listed = read_list(table)
    roster = roster or listed
    roster.groups_share_work = True
    roster.warnings += table.encoding_notes
    if roster is listed:
        return roster
    known = {m: spellings(*m.known_as(), m.platform_id or "") for m in roster.members}
    groups: dict[Member, str] = {}
    for entry in (entry for entry in listed.members if entry.group):
        own = spellings(*entry.known_as())
        shared = {member: len(own & names) for member, names in known.items()}
        most = max(shared.values())
        best = [member for member, count in shared.items() if count == most]
        if not most or len(best) > 1:
            problem = f"'{entry.name}' matches no one student of {roster.table.name}. Correct it."
            raise table.fault(entry.row, problem)
        if groups.setdefault(best[0], entry.group) != entry.group:
            raise table.fault(entry.row, f"'{entry.name}' is in two groups. Delete one row.")
    for member in roster.members:
        member.group = groups.get(member, "")
    return roster
