"""Numbers as people write them. One file uses one decimal mark throughout."""

import math
import re

import numpy

from course_lib.datasets.tables import Table

MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?"}
MARKS = {"point": (".", ","), "comma": (",", ".")}  # the decimal mark, and the one for thousands
PATTERNS = {
    name: re.compile(
        rf"[+-]?(([1-9]\d{{0,2}}([{thousands}"
        rf" ']\d{{3}})+|\d+)(\{mark}\d*)?|\{mark}\d+)(e[+-]?\d+)?",
        re.IGNORECASE | re.ASCII,
    )
    for name, (mark, thousands) in MARKS.items()
}
LOOKALIKES = str.maketrans("\u2212\u00a0\u202f\u2019", "-  '")


def parse_number(cell: str, decimal: str) -> float | None:
    """NaN for a missing value, and None for anything else that is not a finite number."""
    cell = cell.translate(LOOKALIKES)
    if cell.casefold() in MISSING:
        return math.nan
    if not PATTERNS[decimal].fullmatch(cell):
        return None
    mark, thousands = MARKS[decimal]
    number = float(cell.replace(thousands, "").replace(" ", "").replace("'", "").replace(mark, "."))
    return number if math.isfinite(number) else None


def is_number(cell: str) -> bool:
    return any(pattern.fullmatch(cell.translate(LOOKALIKES)) for pattern in PATTERNS.values())


def read_numbers(table: Table, columns: list[int], decimal: str | None) -> numpy.ndarray:
    """(rows, columns), with NaN where a value is missing."""
    cells = [(row, column) for row in table.rows for column in columns]
    readings = {}
    for name in [decimal] if decimal else MARKS:
        readings[name] = [parse_number(row.cells[column], name) for row, column in cells]
    chosen = min(readings, key=lambda name: readings[name].count(None))
    if None in readings[chosen]:
        row, column = cells[readings[chosen].index(None)]
        raise table.fault(
            row,
            f"{row.cells[column][:40]!r} in column {table.header[column] or column + 1} is not a"
            f" number with a decimal {chosen}. Correct it, or choose the columns with --columns.",
        )
    if not any(None in reading for reading in readings.values()) and not decimal:
        for row, column in cells:  # every mark is followed by three digits
            cell = row.cells[column]
            if "," in cell or ("." in cell and table.separator == ";"):
                raise table.fault(
                    row,
                    f"{cell!r} could have three decimals or be in the thousands. Say --decimal"
                    " point or --decimal comma.",
                )
    return numpy.array(readings[chosen], dtype=float).reshape(len(table.rows), len(columns))
