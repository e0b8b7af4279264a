"""Reading a table with a row for each student, such as the times of submissions or exam marks."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from course_lib.datasets.tables import Row, Table, plain_name
from course_lib.errors import CourseError
from course_lib.grading.roster.members import cell
from course_lib.grading.roster.reading import (
    FAMILY_NAME,
    GIVEN_NAME,
    LARGEST_ROSTER_MB,
    STUDENT,
    identifying_columns,
)
from course_lib.grading.store.csv_files import open_sheet
from course_lib.spreadsheets import from_text

HEADERS = (*STUDENT, *FAMILY_NAME, "email address", "id number", "student number", "student name")
Student = TypeVar("Student")


def read_student_table(path: Path, encoding: str | None) -> Table:
    """Read the rows below the header, which is the first row that names a column of students."""
    table, known = open_sheet(path, encoding, LARGEST_ROSTER_MB), set(map(plain_name, HEADERS))
    for index, row in enumerate(table.rows[:10]):
        if row.filled() > 1 and known & set(map(plain_name, row.cells)):
            return table.starting_at(index, header=True)
    raise CourseError(
        f"{path.name} needs a header with two columns or more: name that of the students `student`."
    )


def names_in(table: Table, row: Row, other_columns: Sequence[int]) -> list[str]:
    """List a row's names and IDs for its student. `other_columns` hold something else."""
    parts = [table.column(*GIVEN_NAME), table.column(*FAMILY_NAME)]
    columns = [i for i in identifying_columns(table) if i not in (*parts, *other_columns)]
    names = [from_text(cell(row, i)) for i in columns]
    return list(filter(None, [*names, " ".join(cell(row, i) for i in parts).strip()]))


def named_by(names: Sequence[str], find: Callable[[str], set[Student]]) -> set[Student]:
    """Return the students whom all of a row's known names fit."""
    found = [students for students in map(find, names) if students]
    return set.intersection(*found) if found else set()
