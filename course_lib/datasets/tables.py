"""The one reader of users' tables: CSV with any usual separator, TSV, JSON Lines and Excel.

It finds the cells. Whoever calls it knows what a header looks like, and says where that is.
"""

import csv
import io
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import date, time, timedelta
from pathlib import Path
from typing import Any

from course_lib.datasets.workbooks import check_cell_count, read_sheets
from course_lib.encodings import decode_file, read_users_file
from course_lib.errors import CourseError
from course_lib.progress import progress_bar

SEPARATORS = "\t;|,"  # of two that fit equally well, the comma is likelier to be part of a cell
SPREADSHEET_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
LONGEST_CELL = 2**30
EXCEL_ERRORS = ("#NULL!", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#N/A")
ABSENT = object()  # not even null
SAMPLE = 200_000  # the characters from which the separator is chosen


@dataclass(frozen=True, slots=True)
class Row:
    line: int  # where it begins in the file, counted from 1
    cells: list[str]

    def filled(self) -> int:
        return sum(map(bool, self.cells))


def plain_name(name: str) -> str:
    """Letter case, spaces and punctuation do not tell two column names apart."""
    return re.sub(r"[\W_]+", "", name.casefold())


@dataclass(frozen=True)
class Table:
    name: str
    rows: list[Row]  # without the empty ones
    separator: str = ","
    header: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # whatever was skipped
    encoding_notes: list[str] = field(default_factory=list)
    unit: str = "line"  # what `Row.line` counts: in a transposed table, the file's columns
    # If `read_table` was asked for them: each line's values as the file has them, of any type.
    originals: dict[int, list[Any]] = field(default_factory=dict)

    def fault(self, row: Row, problem: str) -> CourseError:
        return CourseError(f"{self.name}, {self.unit} {row.line}: {problem}")

    def column(self, *names: str) -> int | None:
        """The column with the first of these names that the header has."""
        plain = [plain_name(cell) for cell in self.header]
        for written in names:
            name = plain_name(written)
            if name and plain.count(name) > 1 and self.header.count(written) == 1:
                return self.header.index(written)
            if name and plain.count(name) > 1:
                raise CourseError(f"{self.name} has two columns named '{name}': rename one.")
            if name and name in plain:
                return plain.index(name)
        return None

    def named_column(self, name: str) -> int:
        """A column that the user asked for, by its name or by its number from 1."""
        found = self.column(name)
        if found is None and name.isdecimal() and 1 <= int(name) <= len(self.header):
            return int(name) - 1
        if found is None:
            known = ", ".join(filter(None, self.header)) or "no names"
            raise CourseError(f"{self.name} has no column '{name}' (it has {known}): check that.")
        return found

    def starting_at(self, index: int, *, header: bool) -> "Table":
        """Rows above `index` are a title. The result is a rectangle with no empty column."""
        rows = self.rows[index:]
        if len(rows) <= header:
            raise CourseError(f"{self.name} has no rows of data: check that it is the right file.")
        width = len(rows[0].cells) if header else usual_width(rows)
        check_cell_count(self.name, width * len(rows))
        if header and len(rows) > 3 and all(any(row.cells[width:]) for row in rows[1:4]):
            lacking = usual_width(rows[1:]) - width
            if lacking > 0:
                short = "one name" if lacking == 1 else f"{lacking} names"
                raise self.fault(
                    rows[0],
                    f"the header is {short} short of the {width + lacking} cells in the rows below."
                    f" Give every column a name, or put quotes around the cells that contain"
                    f" {self.separator!r}.",
                )
        for row in rows:
            if any(row.cells[width:]):
                raise self.fault(
                    row,
                    f"there are {len(row.cells)} cells where {width} were expected. Put quotes "
                    f"around a cell that contains {self.separator!r}.",
                )
        used = [i for i in range(width) if any(row.cells[i : i + 1] > [""] for row in rows)]
        rows = [Row(r.line, [r.cells[i] if i < len(r.cells) else "" for i in used]) for r in rows]
        titles = [f"Line {row.line} was taken for a title." for row in self.rows[:index]]
        if index > 3:
            titles = [f"Lines 1 to {self.rows[index - 1].line} were taken for a title."]
        names = rows[0].cells if header else [""] * len(used)
        return replace(self, rows=rows[header:], header=names, notes=titles + self.notes)


def usual_width(rows: Iterable[Row]) -> int:
    counts = Counter(len(row.cells) for row in rows)
    return max(counts, key=lambda width: (counts[width], width))


def read_text(path: Path, encoding: str | None) -> tuple[str, list[str]]:
    raw = read_users_file(path)
    if raw.startswith(SPREADSHEET_MARKS):
        raise CourseError(f"{path.name} is a workbook or an archive: save the sheet as CSV.")
    text, notes = decode_file(raw, path.name, encoding)
    return re.sub(r"\r+\n|\r", "\n", text).rstrip("\x1a"), notes


def read_table(
    path: Path,
    separators: str = SEPARATORS,
    encoding: str | None = None,
    *,
    workbook: bool = False,  # whether an Excel file is accepted
    originals: bool = False,  # whether to keep `Table.originals`
) -> Table:
    """Read a file's rows as text. Cells are stripped, and their letters are composed (NFC)."""
    if workbook and path.suffix.lower() in (".xlsx", ".xlsm"):
        table = from_workbook(path)
    else:
        text, encoding_notes = read_text(path, encoding)
        if re.match(r'\s*(\[\s*)?\{\s*["}]', text):
            table = from_json(path.name, text, merge_keys=not originals)
        else:
            table = from_separated(path.name, text, separators, originals)
        table = replace(table, encoding_notes=encoding_notes)
    if not table.rows:
        raise CourseError(f"{path.name} is empty: check that it is the right file.")
    return table if originals else replace(table, originals={})


def from_values(name: str, values: dict[int, list[Any]], notes: list[str]) -> Table:
    rows = (Row(line, list(map(as_cell, row))) for line, row in values.items())
    return Table(name, [row for row in rows if row.filled()], notes=notes, originals=values)


def from_workbook(path: Path) -> Table:
    sheets = read_sheets(path) or {"": {}}
    name = max(sheets, key=lambda name: sum(map(len, sheets[name].values())))
    columns = sorted({column for row in sheets[name].values() for column in row})
    check_cell_count(path.name, len(columns) * len(sheets[name]))
    values = {line: list(map(row.get, columns)) for line, row in sheets[name].items()}
    note = f"Of the sheets {', '.join(sheets)}, the largest was read: {name}."
    table = from_values(path.name, values, [note] * (len(sheets) > 1))
    for row in table.rows:
        row.cells[:] = ["" if cell in EXCEL_ERRORS else cell for cell in row.cells]
    return replace(table, rows=[row for row in table.rows if row.filled()])


def from_json(name: str, text: str, merge_keys: bool) -> Table:
    """Read records. Line 0 has their keys, and `ABSENT` stands where a record lacks one."""

    def load(source: str, line: int) -> Any:
        try:
            return json.loads(source)
        except (ValueError, RecursionError) as error:
            line += getattr(error, "lineno", 1) - 1
            raise CourseError(
                f"{name}, line {line}: this is not valid JSON. Correct it."
            ) from error

    if text.lstrip().startswith("["):
        records = list(enumerate(load(text, 1), start=1))
    else:
        lines = enumerate(text.split("\n"), start=1)
        records = [(number, load(line, number)) for number, line in lines if line.strip()]
    for number, record in records:
        if not isinstance(record, dict):
            raise CourseError(f"{name}, line {number}: expected an object with named fields.")
    # "Label" in one record and "label" in the next are one column, unless a record has both.
    shapes = dict.fromkeys(tuple(record) for _, record in records)
    merge_keys &= all(len(set(map(plain_name, keys))) == len(keys) for keys in shapes)
    column_of = {key: plain_name(key) if merge_keys else key for keys in shapes for key in keys}
    names: dict[str, str] = {}
    for key, column in column_of.items():
        names.setdefault(column, key)
    check_cell_count(name, len(names) * len(records))
    values: dict[int, list[Any]] = {0: list(names.values())}
    for number, record in records:
        by_column = {column_of[key]: value for key, value in record.items()}
        values[number] = [by_column.get(column, ABSENT) for column in names]
    return from_values(name, values, [])


def as_cell(value: Any) -> str:
    if value is None or value is ABSENT:
        return ""
    if isinstance(value, date | time | timedelta):
        return str(value).removesuffix(" 00:00:00")
    text = value if isinstance(value, str) else json.dumps(value)
    return unicodedata.normalize("NFC", text).replace("\r\n", "\n").strip()


def from_separated(name: str, text: str, separators: str, originals: bool = False) -> Table:
    if declared := re.match(r'"?sep=(.)"?\n', text, re.IGNORECASE):  # Excel's own convention
        separators, text = declared[1], text[declared.end() - 1 :]
    check_cell_count(name, max(map(text.count, separators)) + text.count("\n"))  # before the work
    as_written, text = text, unicodedata.normalize("NFC", text)
    if len(text) > SAMPLE and len(separators) > 1:
        rows_by = {s: split(text[:SAMPLE], s, quotes=True)[0] for s in separators}
        wide = [s for s, rows in rows_by.items() if rows and usual_width(rows) > 1]
        separators = "".join(wide) or separators
    readings = [(s, *split(text, s, quotes=True)) for s in separators if s in text or s == ","]
    if "\t" in separators and "\t" in text:  # many writers of TSV give quotes no meaning
        readings.insert(1, ("\t", *split(text, "\t", quotes=False)))
    readings = readings or [(separators[0], *split(text, separators[0], quotes=True))]

    def fit(reading: tuple[str, list[Row], int | None]) -> tuple[bool, float, int]:
        rows = [row for row in reading[1] if row.filled()]
        if not rows:
            return False, 0, 0
        width = usual_width(rows)
        agreeing = sum(len(row.cells) == width for row in rows)
        return width > 1, agreeing / (len(rows) + (reading[2] is not None)), agreeing

    separator, rows, broken_at = max(readings, key=fit)
    if broken_at is not None:
        raise CourseError(
            f"{name}, line {broken_at}: a quote is left open, or text follows it. Inside a quoted "
            "cell, write each quote twice."
        )
    filled = [row for row in rows if row.filled()]
    empty = (
        [r.line for r in rows if not r.filled() and filled[0].line < r.line < filled[-1].line]
        if filled
        else []
    )
    notes = (
        [f"Empty rows were skipped: {len(empty)}, the first at line {empty[0]}."] if empty else []
    )
    if not originals:
        return Table(name, filled, separator, notes=notes)
    quotes = separator != "\t" or split(text, separator, quotes=True)[0] == rows
    written = {row.line: row.cells for row in split(as_written, separator, quotes, strip=False)[0]}
    values = {}
    for row in rows:  # in `a, "b"` the space belongs to the separator, and the readings differ
        cells = written.get(row.line, [])
        values[row.line] = cells if list(map(as_cell, cells)) == row.cells else row.cells
    return Table(name, filled, separator, originals=values)


def split(
    text: str, separator: str, quotes: bool, strip: bool = True
) -> tuple[list[Row], int | None]:
    """The rows as far as they can be read, and the line of the first that cannot."""
    csv.field_size_limit(LONGEST_CELL)
    reader = csv.reader(
        io.StringIO(text, newline=""),
        delimiter=separator,
        quoting=csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE,
        skipinitialspace=strip,
        strict=True,
    )
    rows, line = [], 1
    try:
        for cells in progress_bar("reading", iterable=reader, unit=" rows"):
            rows.append(Row(line, [cell.strip() for cell in cells] if strip else cells))
            line = reader.line_num + 1
    except csv.Error:
        return rows, line
    return rows, None
