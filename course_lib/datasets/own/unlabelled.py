"""A user's file of texts to label. Every row and column is kept, to be written out again."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from course_lib.datasets.own.labelled import PAIR_NAMES, TEXT_NAMES, find_pair
from course_lib.datasets.tables import Row, Table, as_cell, plain_name, read_table, read_text
from course_lib.errors import CourseError


def read_new_texts(
    path: Path, asked: Sequence[str | None], trained_on: Sequence[str], encoding: str | None = None
) -> tuple[Table, list[int]]:
    """The table, and its column of texts or its two. `asked` has an entry for each of those."""
    table = lines_of(path, encoding) if path.suffix.lower() == ".txt" and len(asked) == 1 else None
    if not table or not table.rows or "\t" in table.rows[0].cells[0]:
        table = read_table(path, encoding=encoding, workbook=True, originals=True)
    top = find_header(table.rows, trained_on, asked)
    if top is not None and len(table.rows[top].cells) == 1 < max(len(r.cells) for r in table.rows):
        table = read_table(path, "\x1f", encoding, originals=True)  # its commas are in the texts
    notes = table.starting_at(top or 0, header=top is not None).notes  # it refuses ragged rows
    first, width = table.rows[top or 0], max(len(row.cells) for row in table.rows[top or 0 :])
    header, after = first.cells + [""] * (width - len(first.cells)), first.line
    if top is None:
        header, after = [f"column_{n + 1}" for n in range(width)], 0
        notes.append(f"Line {first.line} has no known column name, so it was taken for data.")
    last = max(line for line, values in table.originals.items() if values)
    lines = {n: values for n, values in table.originals.items() if after < n <= last}
    rows = [Row(n, [*map(as_cell, row), *[""] * (width - len(row))]) for n, row in lines.items()]
    table = replace(table, rows=rows, header=header, notes=notes)

    defaults = [table.column(name) for name in trained_on] if len(trained_on) == len(asked) else []
    if not defaults or None in defaults:
        found = find_pair(table) if len(asked) == 2 else [table.column(*TEXT_NAMES)]
        filled = [i for i in range(width) if any(row.cells[i] for row in (first, *rows))]
        defaults = [*(filled if len(filled) == len(asked) else found or [None] * 2)]
    columns = [table.named_column(n) if n else d for n, d in zip(asked, defaults, strict=True)]
    if None in columns or len(set(columns)) < len(columns):
        flags = "--text-column" + " and --second-text-column" * (len(asked) - 1)
        cells = ", ".join(repr(cell[:30]) for cell in first.cells)
        raise CourseError(f"{path.name} begins with {cells}: say where the texts are with {flags}.")
    return table, [column for column in columns if column is not None]


def find_header(rows: list[Row], trained_on: Sequence[str], asked: Sequence[Any]) -> int | None:
    """Find the row of column names: one with a name that was asked for, or else a usual one."""
    wanted = {plain_name(name) for name in asked if name and not name.isdecimal()}
    usual = {*map(plain_name, chain(TEXT_NAMES, *PAIR_NAMES, trained_on))} - {""}
    found = 0 if rows[0].line == 0 else None  # the keys of JSON
    for index, row in enumerate(rows[:10] if found is None else []):
        if wanted & set(map(plain_name, row.cells)):
            return index
        # Only a narrower row can be a title. A name is no number, and does not recur below.
        names = {cell for cell in enumerate(row.cells) if plain_name(cell[1]) in usual}
        names -= {cell for below in rows[index + 1 : 1000] for cell in enumerate(below.cells)}
        has_title = all(above.filled() < row.filled() for above in rows[:index])
        if names and has_title and not (index and any(map(str.isdecimal, row.cells))):
            found = index
    return found


def lines_of(path: Path, encoding: str | None) -> Table:
    text, notes = read_text(path, encoding)
    lines = {n: [line] for n, line in enumerate(text.rstrip("\n").split("\n"), 1)}
    rows = [Row(n, [as_cell(line)]) for n, (line,) in lines.items() if line.strip()]
    return Table(path.name, rows, encoding_notes=notes, originals=lines)
