"""Reading a class list: a plain one, Canvas's exported gradebook, or Moodle's grading worksheet."""

import re
from dataclasses import replace
from pathlib import Path

from course_lib.datasets.tables import Row, Table, plain_name, read_table
from course_lib.errors import CourseError
from course_lib.grading.reports.roster import Member, Roster

GRADE_NAMES = ("Grade", "Bewertung", "Note", "Calificación", "Valutazione", "Nota", "Cijfer")
COMMENT_NAMES = (
    "Feedback comments",
    "Feedback als Kommentar",
    "Feedback par commentaires",
    "Comentarios de retroalimentación",
)
LIST_NAMES = ("student", "login", "username", "id", "name", "full name")


def cell(row: Row, column: int | None) -> str:
    text = row.cells[column] if column is not None and column < len(row.cells) else ""
    return re.sub(r"^(\d+)\.0$", r"\1", text)  # an ID that has been through pandas


def as_number(text: str) -> float | None:
    return float(text.replace(",", ".")) if re.fullmatch(r"\d+([.,]\d+)?", text) else None


def read_roster(
    path: Path, homework: str, column: str | None, encoding: str | None = None
) -> Roster:
    roster = recognise(read_table(path, encoding=encoding), homework, column)
    if not roster.members:
        raise CourseError(f"{path.name} lists no students: export it again.")
    return roster


def recognise(table: Table, homework: str, column: str | None) -> Roster:
    known = set(map(plain_name, (*LIST_NAMES, "Identifier", "Identifiant", "Identificador")))
    top = next(
        (i for i, row in enumerate(table.rows[:10]) if known & set(map(plain_name, row.cells))),
        None,
    )
    table = replace(table, rows=table.rows[top or 0 :], header=table.rows[top or 0].cells)
    body = table.rows[1:]
    if (
        table.column("SIS User ID", "SIS Login ID", "Section") is not None
        and table.column("Student") is not None
        and table.column("ID") is not None
    ):
        return canvas(table, homework, column)
    if (
        body
        and len(table.header) > 3
        and all(re.fullmatch(r"\D+\d+", row.cells[0]) for row in body)
        and table.column(*LIST_NAMES[:3]) != 0
    ):
        return moodle(table, column)
    if top is None and len(table.header) > 1:
        raise CourseError(
            f"{table.name} is neither a Canvas nor a Moodle export: name its column of students"
            " `student`."
        )
    at = table.column(*LIST_NAMES) or 0
    rows = table.rows if top is None else body
    return Roster(
        table, [Member(row, cell(row, at), aliases=row.cells) for row in rows if cell(row, at)]
    )


def canvas(table: Table, homework: str, column: str | None) -> Roster:
    name_at, id_at = table.column("Student"), table.column("ID")
    titles = {
        i: found[1]
        for i, name in enumerate(table.header)
        if (found := re.fullmatch(r"(.*) \(\d+\)", name))
    }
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
    logins = [table.column(name) for name in ("SIS User ID", "SIS Login ID")]
    members = [
        Member(row, cell(row, name_at), cell(row, id_at), [cell(row, i) for i in logins])
        for row in table.rows[1:]
        if cell(row, id_at)
    ]
    possible = [
        row for row in table.rows if not cell(row, id_at) and as_number(cell(row, matches[0]))
    ]
    return Roster(
        table,
        members,
        matches[0],
        maximum=as_number(cell(possible[0], matches[0])) if possible else None,
    )


def moodle(table: Table, column: str | None) -> Roster:
    """Its headers are in the course's language, but the first column is always the participant."""
    grade_at = table.named_column(column) if column else table.column(*GRADE_NAMES)
    if grade_at is None:
        raise CourseError(
            f"{table.name} has no column named Grade: choose with --column from"
            f" {', '.join(table.header)}."
        )
    status_at, maximum_at = table.column("Status"), table.column("Maximum Grade")
    members = [
        Member(
            row,
            cell(row, 1),
            re.sub(r"\D", "", row.cells[0]),
            late=bool(re.search(r"\blate\b|zu spät|en retard", cell(row, status_at))),
        )
        for row in table.rows[1:]
    ]
    maximum = as_number(cell(table.rows[1], grade_at + 1 if maximum_at is None else maximum_at))
    return Roster(table, members, grade_at, table.column(*COMMENT_NAMES), maximum)
