"""Times as people write them. A few spellings are rewritten, and pandas parses the result."""

import warnings
from collections.abc import Callable
from datetime import timezone
from re import Match

import pandas

from course_lib.datasets.calendars import is_even
from course_lib.datasets.tables import Table, plain_name
from course_lib.errors import CourseError

MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
YEAR = r"(?:1[5-9]|20)\d\d"
COMPACT_DATE = rf"{YEAR}(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])?"
DAY_AND_MONTH = r"^(\d{1,2})[./-] ?(\d{1,2})[./-] ?(\d{4}|\d\d)(?!\d)"
SHORT_YEAR = (  # as in 01/12/74, 1-Dec-74, Dec-74 and Dec 1, 74
    rf"^(\d\d?[./ -] ?(?:\d\d?|{MONTH})[./ -] ?|{MONTH}[ '-]+|{MONTH} \d\d?, )"
    r"(\d\d)(?![\d,]|[ -]\d+$| \d{4})"
)
ZONE = r"(?<=:\d\d)(?:\.0+)? ?(?:z|utc|gmt|(?:utc|gmt)?([+-]\d\d):?(\d\d)?)$"
REWRITES: dict[str, str | Callable[[Match[str]], str]] = {
    r"^q([1-4])\W*(\d{4})$": r"\2q\1",
    r"^(\d{4})\W*q([1-4])$": lambda found: f"{found[1]}-{3 * int(found[2]) - 2:02}",
    r"^(\d{4})\W*m(\d\d?)$": r"\1-\2",
    r"^(\d\d?)[./-](\d{4})$": r"\2-\1",
    r"^(\d{4})(\d\d)$": r"\1-\2",
}
LOOKS_LIKE_A_DATE = (
    rf"{DAY_AND_MONTH}|\d{{4}}[./-] ?\d\d?[./-] ?\d|\d{{4}}[/-]\d\d?$|\d\d?[/-]\d{{4}}$|\d{{8}}t\d"
    rf"|\d{{4}}\W*(q[1-4]|[mw]\d\d?|{MONTH})$|q[1-4]\W*\d{{4}}$|(.*[\W\d])?{MONTH}\W*\d"
)


def is_date(cells: pandas.Series) -> pandas.Series:
    return cells.astype(object).str.match(LOOKS_LIKE_A_DATE, case=False).astype(bool)


def parse(cells: pandas.Series, day_first: bool) -> pandas.DatetimeIndex:
    """The times on the local clock, with NaT where a cell cannot be read in this order."""
    text = cells.str.replace(SHORT_YEAR, r"\g<1>20\2", regex=True)
    had_short_year = text != cells
    for pattern, replacement in REWRITES.items():
        text = text.str.replace(pattern, replacement, regex=True)
    # Left to itself, the parser swaps a month of 13 with its day, and reads "12" as a day.
    text = text.str.replace(DAY_AND_MONTH, r"\3-\2-\1" if day_first else r"\3-\1-\2", regex=True)
    text = text.where(
        text.str.contains(r"\d{4}") & ~text.str.match(r"\d{4}-(1[3-9]|[2-9]\d)\b"), ""
    )
    times = pandas.to_datetime(text.str.upper(), format="ISO8601", errors="coerce", utc=True)
    for pattern, suffix in (("%G-w%V-%u", "-1"), ("mixed", "")):
        if times.hasnans:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # about names of time zones
                rest = text[times.isna()] + suffix
                rest = rest.str.replace(r"\b(?!am|pm)[a-z]{1,2}[sde]t$", "", regex=True)
                times = times.fillna(
                    pandas.to_datetime(rest, format=pattern, errors="coerce", utc=True)
                )
    times = times.dt.tz_localize(None)
    too_late = had_short_year & (times.dt.year > pandas.Timestamp.now().year + 1)
    return pandas.DatetimeIndex(times.mask(too_late, times - pandas.DateOffset(years=100)))


def read_times(
    table: Table,
    cells: pandas.DataFrame,
    timing: dict[str, int],
    order: str | None,
    zone: str | None,
) -> pandas.Index:
    """Read the columns that `timing` names by their roles, as dates or as whole numbers."""
    part = {role: cells[at].str.replace(r"\.0$", "", regex=True) for role, at in timing.items()}
    if "time" in part:
        text, name = part["time"], plain_name(table.header[timing["time"]])
        if text.str.fullmatch(r"[2-5]\d{4}(\.\d+)?").all() and name not in ("step", "index"):
            table.notes.append("The times were read as Excel's serial dates.")
            days = pandas.to_datetime(text.astype(float), unit="D", origin="1899-12-30")
            text = days.dt.round("s").astype(str)
        elif text.str.fullmatch(r"-?\d{1,18}").all() and not text.str.fullmatch(COMPACT_DATE).all():
            return pandas.Index(text.astype("int64"))
        elif text.str.fullmatch(rf"{YEAR}(\.\d+)?").all():  # years with fractions, as in R
            months = (12 * text.astype(float) + 0.1).astype(int)
            text = (months // 12).astype(str) + "-" + (months % 12 + 1).astype(str)
    elif "month" in part:
        text = (
            part["year"]
            + "-"
            + part["month"].str.replace(r"^M(?=\d)", "", regex=True)
            + "-"
            + part.get("day", "1")
        )
    elif "week" in part:
        text = part["year"] + "-w" + part["week"].str.zfill(2)
    else:
        text = part["year"] + "q" + part["quarter"].str[-1]
    if "clock" in part:
        text = text + " " + part["clock"].str.replace(r"^(\d\d)\.(\d\d)\.", r"\1:\2:", regex=True)
    times = read_dates(table, text, order, zone)
    for unit in {"hour", "minute"} & set(part):
        times += pandas.to_timedelta(pandas.to_numeric(part[unit], "coerce").fillna(0).array, unit)
    return times


def read_dates(
    table: Table, cells: pandas.Series, order: str | None, zone: str | None
) -> pandas.DatetimeIndex:
    """Day first or month first: whichever reads every cell and, if both do, spaces them evenly."""
    codes, distinct = pandas.factorize(cells.astype(object).str.casefold())
    text = pandas.Series(distinct, dtype=object)
    clock = text.str.replace(ZONE, "", regex=True)
    orders = (
        [True, False]
        if clock.str.match(DAY_AND_MONTH).any() and not order
        else [order == "day-first"]
    )
    readings = sorted((parse(clock, first) for first in orders), key=lambda t: t.isna().sum())

    def fault(where: pandas.Series, problem: str) -> CourseError:
        row = int(where[codes].argmax())
        return table.fault(table.rows[row], f"{cells[row][:40]!r} {problem}")

    if readings[0].hasnans:
        raise fault(
            readings[0].isna(),
            "is not a date like the others. Correct or delete it, or see --time-column, --dates and"
            " --header-line. For no dates, say --order oldest-first or --order newest-first.",
        )
    if len(readings) > 1 and not (readings[1].hasnans or readings[0].equals(readings[1])):
        even = [times for times in readings if is_even(times.unique().sort_values())]
        if len(even) != 1:
            raise fault(
                readings[0] != readings[1],
                "could have the day or the month first. Say --dates day-first or --dates"
                " month-first.",
            )
        readings = even
    return in_its_zone(readings[0][codes], text.str.extract(ZONE).iloc[codes], zone)


def in_its_zone(
    times: pandas.DatetimeIndex, written: pandas.DataFrame, zone: str | None
) -> pandas.DatetimeIndex:
    """Days stay on the local calendar. Shorter steps are even only as instants."""
    hours = pandas.to_numeric(written[0]).fillna(0)
    minutes = pandas.to_numeric(written[1]).fillna(0)
    offsets = pandas.to_timedelta(
        (60 * hours + minutes.where(hours >= 0, -minutes)).to_numpy(), "min"
    )
    if (times - times.normalize()).nunique() == 1 or not (zone or offsets.any()):
        return times
    try:
        if offsets.any():
            latest = offsets[times.argmax()].to_pytimedelta()
            return (times - offsets).tz_localize("UTC").tz_convert(zone or timezone(latest))
        return times.tz_localize(zone, ambiguous=~times.duplicated())  # summer time comes first
    except Exception as error:  # pandas passes on the errors of several libraries
        raise CourseError(
            f"The times are not those of the zone {zone} ({error}): check --timezone."
        ) from error
