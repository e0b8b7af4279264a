"""Writing the table of `course predict`, with every value as it came where the format allows."""

import json
import math
from collections.abc import Sequence
from datetime import date, time, timedelta
from pathlib import Path
from typing import Any

from course_lib.datasets.tables import ABSENT, as_cell
from course_lib.errors import CourseError
from course_lib.files import write_atomically
from course_lib.spreadsheets import as_csv, as_workbook

OUTPUTS = (".csv", ".tsv", ".jsonl", ".xlsx")
EXCEL_ROWS, EXCEL_COLUMNS, EXCEL_CHARACTERS = 1_048_576, 16_384, 32_767


def write_table(out: Path, header: Sequence[str], rows: Sequence[Sequence[Any]]) -> list[str]:
    """Write the format that the file's name ends with. Returns what it could not hold."""
    suffix = out.suffix.lower()
    if suffix == ".xlsx":
        return write_workbook(out, [header, *rows])
    if suffix == ".jsonl":
        names = [n if n and header.count(n) == 1 else f"{n}_{i}" for i, n in enumerate(header, 1)]
        records = (
            {k: v for k, v in zip(names, row, strict=True) if v is not ABSENT} for row in rows
        )
        lines = (json.dumps(record, ensure_ascii=False, default=as_cell) for record in records)
        write_atomically(out, "".join(f"{line}\n" for line in lines))
    else:
        text = as_csv(
            ([*map(as_string, row)] for row in (header, *rows)), "\t" if suffix == ".tsv" else ","
        )
        write_atomically(out, text if text.isascii() else "\ufeff" + text)  # Excel needs the mark
    return []


def as_string(value: Any) -> str:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False)
    return value if isinstance(value, str) else as_cell(value)


def for_excel(value: Any) -> Any:
    """Keep dates and numbers, but for those that Excel's 15 digits would round."""
    fits = isinstance(value, int) and abs(value) < 1e15
    is_real = isinstance(value, float) and math.isfinite(value)
    is_time = isinstance(value, date | time | timedelta)
    return value if fits or is_real or is_time else as_string(value) or None


def write_workbook(out: Path, rows: Sequence[Sequence[Any]]) -> list[str]:
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    if len(rows) > EXCEL_ROWS or len(rows[0]) > EXCEL_COLUMNS:
        raise CourseError("The table is larger than an Excel sheet: end --out with .csv or .jsonl.")
    cells = [[*map(for_excel, row)] for row in rows]
    write_atomically(out, as_workbook(cells))
    texts = [(n, cell) for n, row in enumerate(cells, 1) for cell in row if isinstance(cell, str)]
    changes = {
        f"were cut to Excel's limit of {EXCEL_CHARACTERS:,} characters": [
            n for n, text in texts if len(text) > EXCEL_CHARACTERS
        ],
        "got spaces for control characters": [
            n for n, text in texts if ILLEGAL_CHARACTERS_RE.search(text)
        ],
    }
    return [
        f"Texts that {change}: {len(where)}, the first in row {where[0]}. A .jsonl file keeps them."
        for change, where in changes.items()
        if where
    ]
