"""Canvas's exported gradebook."""

import re

from course_lib.datasets.tables import Table, plain_name
from course_lib.errors import CourseError
from course_lib.grading.result import Platform
from course_lib.grading.roster.members import Member, Roster, as_number, cell

NAMES = ("Student", "LastName", "FirstName")
LOGINS = ("SIS User ID", "SIS Login ID", "Integration ID")
ASSIGNMENT = re.compile(r"(.*) \(\d+\)")
TEST_STUDENT = "Student, Test"  # every course has one


def is_canvas(table: Table) -> bool:
    named = table.column(*NAMES[:2]) is not None and table.column("ID") is not None
    assignments = table.column("Section") is not None and any(
        map(ASSIGNMENT.fullmatch, table.header)
    )
    return named and (assignments or table.column(*LOGINS) is not None)


def read_canvas(table: Table, homework: str, column: str | None) -> Roster:
    """Read the students and this assignment's column from Canvas's gradebook."""
    grade_at, id_at = assignment_column(table, homework, column), table.column("ID")
    members = [
        Member(
            row,
            ", ".join(filter(None, (cell(row, table.column(name)) for name in NAMES))),
            cell(row, id_at),
            [cell(row, table.column(name)) for name in LOGINS],
            excused=cell(row, grade_at).upper() in ("EX", "EXCUSED"),
        )
        for row in table.rows[1:]
        if cell(row, id_at)
    ]
    for member in members:
        if not str(member.platform_id).isalnum():  # such as 1.23E+11
            raise table.fault(member.row, "a spreadsheet has changed the ID. Export it again.")
    # N/A is "not assigned to this student". An unpublished assignment has it in every row.
    students = [member for member in members if member.name != TEST_STUDENT]
    unassigned = [member for member in students if cell(member.row, grade_at).upper() == "N/A"]
    for member in unassigned if len(unassigned) < len(students) else ():
        member.excused = True
    possible = [as_number(cell(row, grade_at)) for row in table.rows if not cell(row, id_at)]
    # Canvas would take any other assignment's column for changes to that assignment.
    kept = {table.column(name) for name in (*NAMES, "ID", *LOGINS, "Root Account", "Section")}
    return Roster(
        table,
        members,
        Platform.CANVAS,
        grade_at,
        upload_columns=[i for i in range(len(table.header)) if i in kept or i == grade_at],
        maximum=next(filter(None, possible), None),
    )


def assignment_column(table: Table, homework: str, column: str | None) -> int:
    """Find the one column of Canvas's gradebook that belongs to this homework."""
    found = {i: ASSIGNMENT.fullmatch(name) for i, name in enumerate(table.header)}
    titles = {i: match[1] for i, match in found.items() if match}
    wanted = column or homework
    matches = [
        i
        for i, title in titles.items()
        if plain_name(wanted) in (plain_name(title), plain_name(table.header[i]))
    ]
    if not matches and not column:  # "HW1: Attention" for hw1_attention, but never "HW10"
        short = re.compile(rf"\b{re.escape(homework.split('_')[0])}(?![a-z0-9])", re.IGNORECASE)
        matches = [i for i, title in titles.items() if short.search(title)]
    if len(matches) != 1:
        raise CourseError(
            f"{table.name} has no one column for {wanted}: choose with --column from"
            f" {', '.join(titles.values()) or 'an export that has it'}."
        )
    return matches[0]
