"""A user's table as time series: a column of times, if it has one, and columns of numbers."""

import csv
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas
import torch

from course_lib.datasets import calendars
from course_lib.datasets.calendars import Fault, as_text
from course_lib.datasets.own import dates, layout
from course_lib.datasets.own.numbers import MARKS, is_missing, is_number, read_numbers
from course_lib.datasets.series import Series, usual_ends
from course_lib.datasets.tables import Table
from course_lib.errors import CourseError

CHOICES = {
    "decimal": tuple(MARKS),
    "dates": ("day-first", "month-first"),
    "gaps": ("interpolate", "ignore"),
    "duplicates": ("first", "last", "mean"),
    "order": ("oldest-first", "newest-first"),
}
MOST_SERIES = 1000


@dataclass(frozen=True)
class OwnSeries:
    series: Series
    last_time: Any  # a date, or a number
    step: Any
    notes: tuple[str, ...]  # whatever was skipped, merged or filled
    first_time: Any = 0
    closed: frozenset[str] = frozenset()

    def next_times(self, count: int) -> list[Any]:
        time, calendar = self.last_time, calendars.Calendar(self.step, self.closed)
        return [time := calendar.after(time) for _ in range(count)]

    def summary(self) -> list[str]:
        """Say what was understood."""
        names, counts = self.series.channels, not isinstance(self.last_time, pandas.Timestamp)
        has_gaps = any(word in n for n in self.notes for word in ("Gaps", "holiday", "filled"))
        return [
            f"Read {len(names)} series from {self.series.name}: {', '.join(names[:12])}"
            + ", ..." * (len(names) > 12),
            f"{self.series.values.shape[1]} steps from {as_text(self.first_time)} to"
            f" {as_text(self.last_time)}. Frequency: {calendars.describe(self.step)}."
            + ("" if has_gaps else " No gaps."),
            *["The times are plain numbers: those of a column, or else of the rows."] * counts,
            *self.notes,
        ]


def read_series(
    path: str | os.PathLike[str],
    *,
    time_column: str | None = None,
    columns: str | None = None,  # names or numbers of columns, or names of series, with commas
    encoding: str | None = None,
    series_column: str | None = None,  # what names a series, in long format or with times across
    timezone: str | None = None,
    missing: str | None = None,  # what the file has in place of a missing value
    skip_incomplete: bool | None = False,
    header_line: int | None = None,  # 0 if there is no header
    may_close: bool = True,  # False takes regular closures for gaps
    **choices: str | None,  # see CHOICES
) -> OwnSeries:
    for name, value in choices.items():
        if value not in (None, *CHOICES.get(name, ())):
            raise CourseError(f"{name}={value!r} is not an option: choose from {CHOICES}.")
    decimal, order, gaps = choices.get("decimal"), choices.get("order"), choices.get("gaps")
    table = layout.open_table(Path(path), encoding, decimal, header_line, series_column)
    is_across = table.unit == "column"
    check_count(table, 0 if columns else len(table.header) - 10)  # before the slow work
    cells = pandas.DataFrame([row.cells for row in table.rows], dtype=str)
    timing = layout.find_times(table, cells, time_column, bool(order))
    times: pandas.Index = pandas.RangeIndex(len(cells))[:: -1 if order == "newest-first" else 1]
    if timing and not order:
        times = dates.read_times(table, cells, timing, choices.get("dates"), timezone)
    notes = table.encoding_notes + table.notes
    keys, wanted, picked = choose_columns(
        table, cells, times, timing, None if is_across else series_column, columns, notes
    )
    if not wanted or len(table.rows) < 3:
        raise CourseError(f"{table.name} holds no series: it needs a column with many numbers.")
    frame = read_numbers(table, cells[wanted], decimal, missing, notes)
    frame.index, frame.columns = times, [table.header[i] or f"column {i + 1}" for i in wanted]

    def fault(time: Any, problem: str) -> CourseError:
        return table.fault(table.rows[int((times == time).argmax())], problem)

    frame = one_row_a_time(table, frame, cells[keys], picked, choices.get("duplicates"), notes)
    if is_across or keys:  # the times at which only other series have values
        frame = frame.loc[frame.first_valid_index() : frame.last_valid_index()]
    if len(frame) < 3:
        raise CourseError(f"{table.name} has hardly any different times: check --time-column.")
    if sum(bool(re.fullmatch(dates.MONTH, name.casefold())) for name in frame) >= 12:
        notes.append("Each month is a series of its own. For one monthly series, stack them.")
    frame = without_empty_ends(frame, bool(skip_incomplete), fault, notes)
    frame, calendar = calendars.without_gaps(frame, gaps, may_close, fault, notes)
    if (holes := frame.isna() & frame.ffill().notna()).any(axis=None):
        count, time = holes.sum().sum(), holes.any(axis="columns").idxmax()
        if not gaps:
            remedy = f"Add it, or fill all such gaps ({count}) with --gaps interpolate."
            raise fault(time, f"a value is missing. {remedy}")
        notes.append(
            f"Gaps were filled with the value before them: {count}, the first at {as_text(time)}."
            " Filled values are not scored."
        )
    values = torch.tensor(frame.ffill().bfill().to_numpy().T.copy())
    filled = torch.tensor(frame.isna().to_numpy().T.copy()) if frame.isna().any(axis=None) else None
    series = Series(table.name, values, tuple(frame), usual_ends(len(frame)), filled=filled)
    first, last = frame.index[[0, -1]]
    return OwnSeries(series, last, calendar.step, tuple(notes), first, calendar.closed)


def check_count(table: Table, count: int) -> None:
    if count > MOST_SERIES:
        limit = f"more series than the limit of {MOST_SERIES:,}"
        raise CourseError(f"{table.name} has {limit}: choose some with --columns.")


def choose_columns(
    table: Table,
    cells: pandas.DataFrame,
    times: pandas.Index,
    timing: dict[str, int],
    series_column: str | None,
    columns: str | None,
    notes: list[str],
) -> tuple[list[int], list[int], list[str]]:
    """The columns that name the series in long format, those with values, and the series wanted."""
    listed = next(csv.reader([columns or ""], skipinitialspace=True))
    if len(listed) > 1 and (table.column(str(columns)) or cells.eq(columns).any(axis=None)):
        listed = [str(columns)]  # a name may have a comma in it
    numbers = [str(i + 1) for i in cells]
    picked = [name for name in listed if table.column(name) is None and name not in numbers]
    asked = [table.named_column(name) for name in listed if name not in picked]
    if asked and (times.is_unique and not picked and not series_column):
        return [], asked, []
    rest = [i for i in cells if i not in (*timing.values(), *layout.find_counter(table, cells))]
    sample = cells[rest].iloc[:: 1 + len(cells) // 500]
    texts = [i for i in rest if (~is_missing(sample[i])).sum() > 2 * is_number(sample[i]).sum()]
    keys = layout.named_columns(table, series_column) or layout.find_series_names(
        cells, times, [i for i in rest if i not in asked], texts
    )
    if picked and not keys:
        table.named_column(picked[0])  # raises the error that lists the columns
    unused = [i for i in rest if i not in keys and (i in texts or is_missing(cells[i]).all())]
    if keys:  # such as a station's latitude
        constant = cells[rest].groupby(keys).nunique().max() == 1
        unused += [i for i in constant.index[constant] if i not in unused]
        notes.append(f"Long format: {', '.join(table.header[i] for i in keys)} names the series.")
    if unused and not asked:
        skipped = ", ".join(table.header[i] or f"column {i + 1}" for i in unused)
        notes.append(f"Columns that hold no series were skipped: {skipped}.")
    return keys, asked or [i for i in rest if i not in (*keys, *unused)], picked


def one_row_a_time(
    table: Table,
    frame: pandas.DataFrame,
    keys: pandas.DataFrame,
    picked: list[str],
    rule: str | None,
    notes: list[str],
) -> pandas.DataFrame:
    """Sort the rows, and give each series a column."""
    names = keys.iloc[:, 0].str.cat(keys.iloc[:, 1:], sep=" ") if keys.shape[1] else None
    rows = pandas.RangeIndex(len(frame))
    if names is not None:
        frame = frame.set_index(names.to_numpy(), append=True)
        for name in picked:
            if name not in names.values and not keys.eq(name).any(axis=None):
                known = ", ".join([*frame.columns, *names.unique()[:12]])
                raise CourseError(
                    f"{table.name} has no column or series '{name}' (it has {known})."
                )
        if picked:
            rows = rows[names.isin(picked) | keys.isin(picked).any(axis="columns")]
            frame, names = frame.iloc[rows], names[rows]
    check_count(table, frame.shape[1] * (1 if names is None else names.nunique()))
    if (repeated := frame.index.duplicated()).any():
        row, time = table.rows[rows[repeated][0]], frame.index.get_level_values(0)[repeated][0]
        if rule is None:
            remedy = "Delete one row, or say --duplicates first, last or mean."
            if repeated.mean() > 0.3:
                remedy = (
                    "If the rows belong to several series, name their column with --series-column."
                    " To merge them, say --duplicates first, last or mean."
                )
            remedy += calendars.clock_advice(time)
            raise table.fault(row, f"the time {as_text(time)} occurs twice. {remedy}")
        notes.append(
            f"Rows that repeat a time: {repeated.sum()}, the first at line {row.line}. The {rule}"
            " was kept."
        )
        frame = frame.groupby(level=list(range(frame.index.nlevels)), sort=False).agg(rule)
    if names is not None:
        is_one = frame.shape[1] == 1
        frame = frame.unstack().reindex(columns=names.unique(), level=1)
        frame.columns = [name if is_one else f"{name} {value}" for value, name in frame.columns]
    elif not frame.index.is_monotonic_increasing:
        notes.append("The rows were put in order, oldest first.")
    return frame.sort_index()


def without_empty_ends(
    frame: pandas.DataFrame, skip: bool, fault: Fault, notes: list[str]
) -> pandas.DataFrame:
    """Keep the times from that at which the series have begun, to that at which the first ends."""
    before, after = frame.ffill().isna(), frame.bfill().isna()
    if not skip and 0 < (late := before.iloc[0] & ~before.iloc[-1]).mean() <= 0.1:
        before.loc[:, late] = False  # a few young series do not cost the others their history
        notes.append(
            f"Series that begin late were filled with their first value: {late.sum()}, such as"
            f" '{late.idxmax()}'. One that begins after the training part is not scored."
        )
    if not (outside := (before | after).any(axis="columns")).any():
        return frame
    time, count, values = outside.idxmax(), outside.sum(), frame.count()
    if len(frame) - count < 3 or not (skip or len(frame) - count >= 30 or len(frame) < 40):
        raise fault(
            time,
            f"the series have only {len(frame) - count} times in common ('{values.idxmin()}' has"
            f" the fewest values). Choose some, as in --columns '{values.idxmax()}'.",
        )
    if not skip:
        raise fault(
            time,
            "a value is missing at one end of the series, where it cannot be filled. Leave out all"
            f" such times ({count} of {len(frame)}) with --skip-incomplete, or choose series with"
            f" --columns. '{values.idxmin()}' has the fewest values.",
        )
    notes.append(
        f"Incomplete rows at the ends were skipped: {count}, the first at {as_text(time)}."
    )
    return frame[~outside]
