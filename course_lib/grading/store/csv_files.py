"""Reading a CSV file that a spreadsheet has saved."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from course_lib.datasets.tables import Row, Table, plain_name, read_table
from course_lib.encodings import LARGEST_MB, is_utf8, read_users_file
from course_lib.errors import CourseError
from course_lib.spreadsheets import from_text


@dataclass(frozen=True)
class Entry:
    where: str  # its sheet and line
    cells: dict[str, str]  # by column, the instructor's own columns too
    score: float | None
    extension: Sequence[datetime] = ()  # two, if its day and month could be swapped
    reviewed: bool = False
    excused: bool = False  # its homework or question does not count
    dispute: str = ""  # what another marker's copy has in its place


@dataclass
class Sheet:
    table: Table
    rows: list[tuple[Row, dict[str, str]]] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def where(self, row: Row) -> str:
        return f"{self.table.name}, line {row.line}"


def open_sheet(path: Path, encoding: str | None, largest_mb: int = LARGEST_MB) -> Table:
    """Read a table. `encoding` serves several files, so a file in UTF-8 ignores it."""
    in_utf8 = is_utf8(read_users_file(path, largest_mb))
    return read_table(path, encoding=None if in_utf8 else encoding)


def read_sheet(
    path: Path, known: Sequence[str], is_header: Callable[[set[str]], bool], encoding: str | None
) -> Sheet:
    """Read a sheet by column name.

    Its header may be anywhere, since sorting a sheet can move it.
    """
    if not path.exists():
        return Sheet(Table(path.name, []), columns=list(known))
    table = open_sheet(path, encoding)
    header = next((row for row in table.rows if is_header(set(map(plain_name, row.cells)))), None)
    if header is None:
        raise CourseError(
            f"{path.name} has lost its header, or a column was renamed: restore the names"
            f" {', '.join(known)}."
        )
    names = [plain_name(n) if plain_name(n) in known else n for n in map(from_text, header.cells)]
    if twice := [name for name, count in Counter(names).items() if name and count > 1]:
        raise table.fault(header, f"two columns are named '{twice[0]}'. Rename one.")
    sheet = Sheet(table, warnings=list(table.encoding_notes))
    same_as_header = list(map(plain_name, header.cells))
    rows = [row for row in table.rows if list(map(plain_name, row.cells)) != same_as_header]
    for row in rows:
        if any(row.cells[len(names) :]):
            raise table.fault(
                row,
                "a cell lies outside the header's columns. Name its column, or put quotes around a"
                f" cell that contains {table.separator!r}.",
            )
    used = {i: name or f"column {i + 1}" for i, name in enumerate(names)}
    used = {i: n for i, n in used.items() if names[i] or any(any(r.cells[i : i + 1]) for r in rows)}
    sheet.columns = list(used.values())
    for row in rows:
        if row.line < header.line and row.filled() == 1:
            sheet.warnings.append(f"{sheet.where(row)}, was taken for a title.")
            continue
        cells = {name: from_text("".join(row.cells[i : i + 1])) for i, name in used.items()}
        sheet.rows.append((row, dict.fromkeys(known, "") | cells))
    return sheet


WRITTEN = (
    "question",
    "student",
    "answer",
    "score",
    "comment",
    "points",
    "rubric",
    "key",
    "version",
)
