"""Where a table of series has its header, its times, and the names of its series."""

import re
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import pandas

from course_lib.datasets.own.dates import MONTH, is_date
from course_lib.datasets.own.numbers import is_missing, is_number
from course_lib.datasets.tables import SEPARATORS, Row, Table, plain_name, read_table
from course_lib.errors import CourseError

TIME_NAMES = ("date", "datetime", "timestamp", "time", "year", "step", "index", "ds")
PERIOD_NAMES = ("month", "period", "quarter", "week", "day", "yearmonth", "yyyymm")
PARTS = {
    "year": ("year", "yr", "yyyy"),
    "month": ("month", "mon", "mo", "mm"),
    "quarter": ("quarter", "qtr"),
    "day": ("day", "dy", "dd"),
    "hour": ("hour", "hr"),
    "minute": ("minute",),
}
COUNTERS = ("", "rownames", "unnamed0", "no")  # as pandas and R save their row numbers
COMPACT_DATE = r"(1[5-9]|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])?"
LONGEST_TITLE = 400  # rows


def data_rows(rows: list[Row]) -> list[bool]:
    """A title can hold a date or a number, but a row of data begins with one or holds both."""
    cells = (
        pandas.DataFrame([dict(enumerate(row.cells[:30])) for row in rows], dtype=str)
        .fillna("")
        .stack()
    )
    numbers, dates = (test(cells).groupby(level=0).sum() for test in (is_number, is_date))
    known = (~is_missing(cells)).groupby(level=0).sum()
    return [
        (2 * (n + d) > filled and (n > 0 or row.cells[0][:1].isdecimal()))
        or (
            n > 0
            and (d > 0 or any(re.fullmatch(r"(1[5-9]|20)\d\d", c) for c in row.cells))
            and filled > 2
        )
        for row, n, d, filled in zip(rows, numbers, dates, known, strict=True)
    ]


def open_table(path: Path, encoding: str | None, decimal: str | None) -> Table:
    table = read_table(path, encoding=encoding, workbook=True)
    top = table.rows[:LONGEST_TITLE]
    if (
        len(top[-1].cells) == 1
        and re.search(r"\d\s+-?\d", top[-1].cells[0])
        and not any(data_rows(top[-1:]))
    ):
        table = read_table(path, " ", encoding)  # columns that are aligned with spaces
    elif table.separator == "," and is_split_number_column(table):
        if decimal is None:
            raise table.fault(
                table.rows[-1],
                "this could be one number or two. Say --decimal comma for one, or --decimal point"
                " for two.",
            )
        if decimal == "comma":
            table = read_table(path, SEPARATORS.replace(",", ""), encoding)
    return with_header(without_footnotes(table))


def is_split_number_column(table: Table) -> bool:
    """One column with decimal commas looks like two columns of whole numbers with no header."""
    is_data = data_rows(table.rows[:LONGEST_TITLE])
    first = is_data.index(True) if any(is_data) else 0
    rows, named_twice = table.rows[first:], first > 0 and len(table.rows[first - 1].cells) > 1
    return (
        not named_twice
        and all(re.fullmatch(r"-?\d+(,\d+)?", ",".join(row.cells)) for row in rows)
        and any(len(row.cells) > 1 for row in rows)
    )


def without_footnotes(table: Table) -> Table:
    end, is_wide = len(table.rows), table.rows[len(table.rows) // 2].filled() > 1
    while (
        is_wide
        and table.rows[end - 1].filled() == 1
        and re.match(r"\D{4}", table.rows[end - 1].cells[0])
    ):
        end -= 1
    notes = [f"Line {row.line} was taken for a footnote." for row in table.rows[end:]]
    return replace(table, rows=table.rows[:end], notes=table.notes + notes)


def is_second_header(row: Row, above: Row) -> bool:
    """A row of units or of tickers, under the row that has the names."""
    if len(above.cells) != len(row.cells) or above.filled() < max(2, len(above.cells) - 1):
        return False
    first, first_above = plain_name(row.cells[0]), plain_name(above.cells[0])
    names = (*TIME_NAMES, *PERIOD_NAMES)
    return (
        row.filled() == 1
        or first in ("ticker", "unit", "units")
        or (first not in names and (first_above in names or bool(first_above and not first)))
    )


def with_header(table: Table) -> Table:
    rows = table.rows
    is_data = data_rows(rows[:LONGEST_TITLE])
    # The data is the first run of such rows. A single one is a title's "Latitude,52.5".
    starts = [i for i in range(len(is_data)) if is_data[i] and all(is_data[i : i + 3])]
    if not any(is_data):  # mostly text: the user may yet choose columns from it
        return table.starting_at(0, header=True)
    first = starts[0] if starts else is_data.index(True)
    # A damaged first row of data must be reported as such, and not be taken for the header.
    dated = is_date(pandas.Series([row.cells[0] for row in rows[:first]], dtype=str))
    while (
        first > 1
        and len(rows[first - 1].cells) == len(rows[first - 2].cells)
        and (dated[first - 1] or is_data[first - 1] or (is_data[first - 2] and dated[first - 2]))
    ):
        first -= 1
    top = first - 1
    while top > 0 and is_second_header(rows[top], rows[top - 1]):
        top -= 1
    if top < 0 or (rows[top].filled() == 1 and rows[top].cells[0] and rows[first].filled() > 1):
        return table.starting_at(first, header=False)
    notes = [f"Line {row.line} was taken for a second header." for row in rows[top + 1 : first]]
    table = replace(table, rows=rows[: top + 1] + rows[first:], notes=table.notes + notes)
    return table.starting_at(top, header=True)


def check_times_run_down(table: Table) -> None:
    for cells in (table.header, table.rows[0].cells):
        names = pandas.Series(cells, dtype=str)
        is_time = is_date(names) | names.str.fullmatch(r"(19|20)\d\d( \[.*)?")
        if names[is_time].nunique() >= 10 and 2 * is_time.sum() > len(names) and not is_time[0]:
            raise CourseError(
                f"In {table.name} the times run across the columns: transpose it, so that each"
                " time is a row."
            )


def find_times(table: Table, cells: pandas.DataFrame, asked: str | None) -> dict[str, int]:
    """The columns that hold the time, by their roles: a `time` and its `clock`, or its parts."""
    sample = cells.head(20)
    dated = [i for i in sample if is_date(sample[i]).mean() > 0.5]
    compact = [
        i
        for i in sample
        if (i == 0 or plain_name(table.header[i]) in (*TIME_NAMES, *PERIOD_NAMES))
        and cells[i].str.fullmatch(COMPACT_DATE).all()
    ]
    parts = {part: at for part, names in PARTS.items() if (at := table.column(*names)) is not None}
    found = table.named_column(asked) if asked else next(iter(dated + compact), None)
    if found in (None, parts.get("year")) and "year" in parts and {"month", "quarter"} & set(parts):
        return parts
    found = table.column(*TIME_NAMES) if found is None else found
    if found is None:
        return {}
    clocks = [i for i in sample if re.match(r"\d\d?:\d\d", sample[i][0]) and i != found]
    roles = {"time": found} | ({"clock": clocks[0]} if clocks else {})
    return roles | (
        {"hour": parts["hour"]}
        if "hour" in parts and not clocks and cells[found].duplicated().any()
        else {}
    )


def find_counter(table: Table, cells: pandas.DataFrame) -> list[int]:
    name = plain_name(table.header[0])
    counts = cells[0].str.fullmatch(r"\d+").all() and cells[0].is_unique
    return [0] if any(table.header) and name in COUNTERS and (counts or not name) else []


def find_series_names(
    cells: pandas.DataFrame, times: pandas.Index, candidates: list[int], texts: list[int]
) -> list[int]:
    """In long format, the one or two columns that say which series a row belongs to."""
    if 2 * times.nunique() > 1.5 * len(times):
        return []
    few = [i for i in candidates if 1 < cells[i].nunique() <= len(times) / 3]
    few = sorted(few, key=lambda column: column not in texts)[:6]
    for chosen in (*combinations(few, 1), *combinations(few, 2)):
        keys = cells[list(chosen)]
        is_full = len(times) >= 0.5 * times.nunique() * len(keys.drop_duplicates())
        if (is_full or {*chosen} <= {*texts}) and keys.assign(
            time=times
        ).duplicated().mean() < 0.02:
            return list(chosen)
    return []


def has_a_column_for_each_month(table: Table) -> bool:
    return sum(bool(re.fullmatch(MONTH, name.casefold())) for name in table.header) >= 12
