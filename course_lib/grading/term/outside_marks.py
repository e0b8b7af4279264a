"""Reading a table of marks that were given elsewhere, such as an exam's."""

import re
from dataclasses import dataclass
from pathlib import Path

from course_lib.datasets.tables import Row, Table, plain_name
from course_lib.errors import CourseError
from course_lib.grading.roster.canvas import TEST_STUDENT
from course_lib.grading.roster.members import as_number
from course_lib.grading.roster.reading import identifying_columns
from course_lib.grading.roster.student_tables import names_in, read_student_table
from course_lib.grading.term.weights import Assessment

# Such as "midterm / 60", "midterm (60)" and "midterm (out of 60 points)".
WITH_FULL_MARKS = re.compile(
    r"(.+?)\s*(?:[(\[]?\s*(?:/|out of)|[(\[])\s*(\d+(?:[.,]\d+)?|%)\s*(?:points|pts)?\s*[)\]]?",
    re.IGNORECASE,
)
FULL_MARKS_ROW = ("pointspossible", "outof", "fullmarks", "maximum")
CANVAS_NOTE = "Manual Posting"  # in a row of its own, above the students
EXCUSED, ABSENT = ("ex", "excused"), ("absent",)


@dataclass(frozen=True)
class MarksRow:
    where: str  # its file and line
    names: list[str]
    scores: dict[Assessment, float | None]  # None is excused, and an empty cell is left out


@dataclass(frozen=True)
class OutsideMarks:
    assessments: list[Assessment]
    rows: list[MarksRow]
    warnings: list[str]


def read_outside_marks(path: Path, encoding: str | None) -> OutsideMarks:
    """Read each column that states its full marks, in its name or in a row `Points Possible`."""
    table = read_student_table(path, encoding)
    maxima = [r for r in table.rows if set(map(plain_name, r.cells)) & set(FULL_MARKS_ROW)]
    if len(maxima) > 1:
        raise table.fault(maxima[1], "the full marks have a row already. Delete one.")
    found = {i: assessment_in(table, i, maxima) for i in range(len(table.header))}
    columns = {i: assessment for i, assessment in found.items() if assessment}
    if not columns:
        raise CourseError(
            f"No column of {path.name} states its full marks: name it like 'final / 60'."
        )
    rows = []
    for row in (r for r in table.rows if r not in maxima and CANVAS_NOTE not in r.cells):
        scores = {a: score_in(table, row, i, a) for i, a in columns.items() if row.cells[i]}
        names = names_in(table, row, list(columns))
        if scores and TEST_STUDENT not in names:
            rows.append(MarksRow(f"{table.name}, line {row.line}", names, scores))
    used = {*columns, *identifying_columns(table)}
    warnings = list(table.encoding_notes)
    if unread := [
        name or f"column {i + 1}" for i, name in enumerate(table.header) if i not in used
    ]:
        warnings.append(
            f"In {path.name}, these columns state no full marks, and do not count:"
            f" {', '.join(unread)}."
        )
    return OutsideMarks(list(columns.values()), rows, warnings)


def assessment_in(table: Table, column: int, maxima: list[Row]) -> Assessment | None:
    found = WITH_FULL_MARKS.fullmatch(table.header[column])
    name, points = found.groups() if found else (table.header[column], "")
    if maxima:  # then a number in brackets is Canvas's ID of the assignment
        points = maxima[0].cells[column] or points
    full_marks = 100 if points == "%" else as_number(points)
    return Assessment(name, full_marks) if name and full_marks else None


def score_in(table: Table, row: Row, column: int, assessment: Assessment) -> float | None:
    text = row.cells[column].casefold()
    if text in (*EXCUSED, *ABSENT):
        return None if text in EXCUSED else 0.0
    score = as_number(re.sub(r"^(?=[.,])", "0", text.removesuffix("%").strip()))
    if score is not None and text.endswith("%"):
        score = score * assessment.points / 100
    if score is None or score > assessment.points:
        raise table.fault(
            row,
            f"'{row.cells[column]}' under {assessment.name} is not a number from 0 to"
            f" {assessment.points:g}, `absent` or `excused`. Correct it.",
        )
    return score
