"""Dates as people write them, and the step from one to the next."""

import re
import warnings
from collections.abc import Sequence
from typing import Any

import pandas

from course_lib.datasets.tables import Table

DAY_AND_MONTH = re.compile(r"(\d{1,2})[./-] ?(\d{1,2})[./-] ?(\d{4}|\d\d)(?!\d)")
LOOKS_LIKE_A_DATE = re.compile(
    rf"{DAY_AND_MONTH.pattern}|\d{{4}}[./-]\d\d?[./-]\d|\d{{4}}[/-]\d\d?$|\d{{4}}[-"
    r" ]?q[1-4]$|\d{8}t\d"
    r"|(.*[\W\d])?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W*\d",
    re.IGNORECASE,
)


def is_date(cell: str) -> bool:
    return bool(LOOKS_LIKE_A_DATE.match(cell))


def parse(cells: Sequence[str], day_first: bool) -> pandas.DatetimeIndex:
    """NaT where a cell cannot be read so. Times with a zone become UTC."""

    def spelt_out(cell: str) -> str:  # left to itself, the parser swaps a month of 13 and its day
        found = DAY_AND_MONTH.match(cell)
        if found is None:
            return cell if re.search(r"\d{4}|\d\W*[a-z]{3}", cell, re.IGNORECASE) else ""
        first, second, year = map(int, found.groups())
        day, month = (first, second) if day_first else (second, first)
        year += 0 if year > 99 else 2000 if year < 69 else 1900
        return f"{year}-{month:02}-{day:02}{cell[found.end() :]}" if month <= 12 else ""

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about names of time zones
        spelt = [spelt_out(cell) for cell in cells]
        times = pandas.to_datetime(spelt, format="mixed", errors="coerce", utc=True)
    return times.tz_localize(None)


def read_dates(table: Table, cells: Sequence[str], order: str | None) -> pandas.DatetimeIndex:
    """Day first or month first: whichever reads every cell and, if both do, spaces them evenly."""
    numeric = [i for i, cell in enumerate(cells) if DAY_AND_MONTH.match(cell)]
    orders = [order == "day-first"] if order or not numeric else [True, False]
    readings = sorted((parse(cells, first) for first in orders), key=lambda t: t.isna().sum())
    if readings[0].hasnans:
        index = int(readings[0].isna().argmax())
        raise table.fault(
            table.rows[index],
            f"{cells[index][:40]!r} is not a date like the others. Correct it, or see --time-column"
            " and --dates.",
        )
    if len(readings) == 1 or readings[1].hasnans or readings[0].equals(readings[1]):
        return readings[0]
    even = [times for times in readings if is_even(times.unique().sort_values())]
    if len(even) != 1:
        index = int((readings[0] != readings[1]).argmax())
        raise table.fault(
            table.rows[index],
            f"{cells[index]!r} could have the day or the month first. Say --dates day-first or"
            " --dates month-first.",
        )
    return even[0]


def usual_step(times: pandas.Index) -> Any:
    """What most often leads from one of these sorted times to the next."""
    gap = pandas.Series(times[1:] - times[:-1]).mode()[0]
    steps = [gap]
    if isinstance(gap, pandas.Timedelta) and gap.days == 1 and (times.day_of_week < 5).all():
        steps.append(pandas.offsets.BusinessDay())
    if isinstance(gap, pandas.Timedelta) and gap.days >= 28:
        months = round(gap.days / 30.44)
        steps += [pandas.DateOffset(months=months), pandas.offsets.MonthEnd(months)]
    return max(steps, key=lambda step: (times[:-1] + step == times[1:]).sum())


def is_even(times: pandas.Index) -> bool:
    return len(times) < 2 or bool((times[:-1] + usual_step(times) == times[1:]).all())
