"""A user's table as a time series: a column of times, if it has one, and columns of numbers."""

import os
import re
from dataclasses import dataclass
from itertools import accumulate, repeat
from pathlib import Path
from typing import Any

import pandas
import torch

from course_lib.datasets.own.dates import is_date, read_dates, usual_step
from course_lib.datasets.own.numbers import MARKS, is_number, read_numbers
from course_lib.datasets.series import Series, usual_ends
from course_lib.datasets.tables import SEPARATORS, Row, Table, read_table
from course_lib.errors import CourseError

TIME_NAMES = ("date", "datetime", "timestamp", "time", "year", "step", "index", "ds")
CHOICES = {
    "decimal": tuple(MARKS),
    "dates": ("day-first", "month-first"),
    "gaps": ("interpolate", "ignore"),
    "duplicates": ("first", "last", "mean"),
}


@dataclass(frozen=True)
class OwnSeries:
    series: Series
    last_time: Any  # a date, or a number
    step: Any
    notes: tuple[str, ...]

    def next_times(self, count: int) -> list[Any]:
        return list(accumulate(repeat(self.step, count), initial=self.last_time))[1:]


def read_series(
    path: str | os.PathLike[str],
    *,
    time_column: str | None = None,
    columns: str | None = None,  # names or numbers, separated by commas
    encoding: str | None = None,
    **choices: str | None,  # see CHOICES
) -> OwnSeries:
    for name, value in choices.items():
        if value not in (None, *CHOICES.get(name, ())):
            raise CourseError(f"{name}={value!r} is not an option: choose from {CHOICES}.")
    decimal = choices.get("decimal")
    table = read_table(Path(path), encoding=encoding)
    if table.separator == "," and is_split_number_column(table):
        if decimal is None:
            raise table.fault(
                table.rows[-1],
                "this could be one number or two. Say --decimal comma for one, or --decimal point"
                " for two.",
            )
        if decimal == "comma":
            table = read_table(Path(path), SEPARATORS.replace(",", ""), encoding)
    table = find_header(table)
    timing = find_times(table, time_column)
    wanted = (
        [table.named_column(name.strip()) for name in columns.split(",")]
        if columns
        else [i for i in range(len(table.header)) if i not in timing]
    )
    if not wanted or len(table.rows) < 3:
        raise CourseError(f"{table.name} holds no series: it needs a column with many numbers.")

    frame = pandas.DataFrame(
        read_numbers(table, wanted, decimal), read_times(table, timing, choices.get("dates"))
    )
    notes = table.encoding_notes + table.notes
    rows = dict(zip(frame.index, table.rows, strict=True))
    frame = without_duplicates(table, frame, choices.get("duplicates"), notes)
    if not frame.index.is_monotonic_increasing:
        frame = frame.sort_index()
        notes.append("The rows were put in order, oldest first.")
    if len(frame) < 3:
        raise CourseError(f"{table.name} has hardly any different times: check --time-column.")
    step = usual_step(frame.index)
    frame = without_gaps(table, rows, frame, step, choices.get("gaps"), notes)
    names = tuple(table.header[i] or f"column {i + 1}" for i in wanted)
    series = Series(
        table.name, torch.tensor(frame.to_numpy().T.copy()), names, usual_ends(len(frame))
    )
    return OwnSeries(series, frame.index[-1], step, tuple(notes))


def is_split_number_column(table: Table) -> bool:
    """One column with decimal commas looks like two columns of whole numbers with no header."""
    rows = [row for row in table.rows if is_data(row)]
    above = table.rows[: table.rows.index(rows[0])] if rows else []
    named_twice = any(len(row.cells) > 1 for row in above[-1:])
    return (
        bool(rows)
        and not named_twice
        and all(re.fullmatch(r"-?\d+(,\d+)?", ",".join(row.cells)) for row in rows)
    )


def is_data(row: Row) -> bool:
    """A title can hold a date or a number, but a row of data begins with one or holds both."""
    numbers, dates = sum(map(is_number, row.cells)), sum(map(is_date, row.cells))
    return 2 * (numbers + dates) > row.filled() and (numbers > 0 or row.cells[0][:1].isdecimal())


def find_header(table: Table) -> Table:
    first = next((i for i, row in enumerate(table.rows) if is_data(row)), None)
    if first is None:  # mostly text: the user may yet choose columns from it
        return table.starting_at(0, header=True)
    # A damaged first row of data must be reported as such, and not be taken for the header.
    while (
        first > 1
        and len(table.rows[first - 1].cells) == len(table.rows[first - 2].cells)
        and is_date(table.rows[first - 1].cells[0])
    ):
        first -= 1
    above = table.rows[first - 1] if first else None
    lone_title = above and above.filled() == 1 and above.cells[0] and table.rows[first].filled() > 1
    has_header = above is not None and not lone_title
    return table.starting_at(first - has_header, header=has_header)


def find_times(table: Table, asked: str | None) -> list[int]:
    """The column of times, and a second one if it holds the time of day."""
    sample = list(zip(*(row.cells for row in table.rows[:20]), strict=True))
    dated = [i for i, cells in enumerate(sample) if 2 * sum(map(is_date, cells)) > len(cells)]
    found = table.named_column(asked) if asked else dated[0] if dated else table.column(*TIME_NAMES)
    counter = [0] if any(table.header) and not table.header[0] else []  # as pandas saves its index
    if found is None:
        return counter
    clocks = [
        i for i, cells in enumerate(sample) if re.match(r"\d\d?:\d\d", cells[0]) and i != found
    ]
    return [found, *clocks[:1], *counter]


def read_times(table: Table, timing: list[int], order: str | None) -> pandas.Index:
    if not timing:
        return pandas.RangeIndex(len(table.rows))
    cells = [row.cells[timing[0]] for row in table.rows]
    if all(re.fullmatch(r"-?\d{1,18}", cell) for cell in cells) and not re.fullmatch(
        r"(19|20)\d{6}", cells[0]
    ):
        return pandas.Index([int(cell) for cell in cells])
    clock = [i for i in timing[1:] if ":" in table.rows[0].cells[i]]
    return read_dates(
        table, [" ".join(row.cells[i] for i in [timing[0], *clock]) for row in table.rows], order
    )


def without_duplicates(
    table: Table, frame: pandas.DataFrame, rule: str | None, notes: list[str]
) -> pandas.DataFrame:
    repeated = frame.index.duplicated()
    if not repeated.any():
        return frame
    row = table.rows[int(repeated.argmax())]
    if rule is None:
        raise table.fault(
            row,
            f"the time {frame.index[repeated][0]} occurs twice. Delete one row, or say --duplicates"
            " first, last or mean.",
        )
    notes.append(
        f"Rows that repeat a time: {repeated.sum()}, the first at line {row.line}. The {rule} was"
        " kept."
    )
    return frame.groupby(level=0, sort=False).agg(rule)


def without_gaps(
    table: Table,
    rows: dict[Any, Row],
    frame: pandas.DataFrame,
    step: Any,
    rule: str | None,
    notes: list[str],
) -> pandas.DataFrame:
    times = frame.index
    jumps = times[1:][times[:-1] + step != times[1:]]
    if len(jumps):
        row, before = rows[jumps[0]], times[times.get_loc(jumps[0]) - 1]
        problem = f"{before} is followed by {jumps[0]}, where {before + step} was expected."
        if rule is None:
            raise table.fault(
                row,
                f"{problem} Say --gaps interpolate to fill such gaps, or --gaps ignore to treat the"
                " rows as consecutive.",
            )
        if rule == "ignore":
            notes.append(f"Gaps in time were ignored: {len(jumps)}, the first at line {row.line}.")
        else:
            grid = [times[0]]
            while grid[-1] < times[-1] and len(grid) <= 2 * len(times):
                grid.append(grid[-1] + step)
            if not times.isin(grid).all():
                raise table.fault(
                    row,
                    f"{problem} The times are too uneven to fill: resample the series, or say"
                    " --gaps ignore.",
                )
            frame = frame.reindex(grid)

    missing = frame.isna().any(axis="columns")
    if missing.any() and rule != "interpolate":
        raise table.fault(
            rows[missing.idxmax()], "a value is missing. Add it, or say --gaps interpolate."
        )
    filled = frame.interpolate(limit_area="inside")
    if (at_an_end := filled.isna().any(axis="columns")).any():
        raise table.fault(
            rows[at_an_end.idxmax()],
            "a value is missing at one end of the series, where it cannot be interpolated. Delete"
            " the row.",
        )
    if missing.any():
        notes.append(
            f"Values were interpolated: {frame.isna().sum().sum()}, the first at"
            f" {missing.idxmax()}."
        )
    return filled
