"""A series' calendar: its step, the times at which it is closed, and its gaps."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas
from pandas import offsets

from course_lib.errors import CourseError

Fault = Callable[[Any, str], CourseError]  # from a time, and what is wrong at its row
MONTHLY = (offsets.MonthEnd, offsets.BusinessMonthEnd, offsets.BusinessMonthBegin)
CYCLES = ("%H:%M:%S", "%a", "%a %H:%M:%S", "%m-%d")  # a time's place in a day, a week and a year


@dataclass(frozen=True)
class Calendar:
    step: Any
    closed: frozenset[str] = frozenset()  # places in CYCLES, such as "Sun" or "12-25"

    def after(self, time: Any) -> Any:
        """The next time at which the series is open."""
        if isinstance(self.step, offsets.MonthEnd | offsets.BusinessMonthEnd):
            time = self.step.base.rollforward(time.replace(day=1))
        time += self.step
        while self.closed and self.closed & {time.strftime(form) for form in CYCLES}:
            time += self.step
        return time


def usual_step(times: pandas.Index) -> Any:
    """What most often leads from one of these sorted times to the next."""
    gap = pandas.Series(times[1:] - times[:-1]).mode()[0]
    steps = [gap]
    days = gap.days if isinstance(gap, pandas.Timedelta) else 0
    if days == 1 and (times.day_of_week < 5).all():
        steps.append(offsets.BusinessDay())
    if 13 <= days <= 17:
        steps += [offsets.SemiMonthBegin(), offsets.SemiMonthEnd()]
    if days >= 28:
        months, day = round(days / 30.44), int(times.day.max())
        steps += [pandas.DateOffset(months=months), *(kind(months) for kind in MONTHLY)]
        steps.insert(1, pandas.DateOffset(months=months, day=day))  # the 30th, after February too
    return max(steps, key=lambda step: (moved(times[:-1], step) == times[1:]).sum())


def moved(times: pandas.Index, step: Any) -> pandas.Index:
    return times.map(lambda t: t + step) if type(step) is pandas.DateOffset else times + step


def jumps_in(times: pandas.Index, step: Any) -> pandas.Index:
    """The times that do not follow the one before them."""
    is_jump = moved(times[:-1], step) != times[1:]
    if (
        isinstance(step, MONTHLY) or type(step) is pandas.DateOffset
    ):  # the day in the month may move
        months = 12 * times.year + times.month
        is_jump = months[1:] - months[:-1] != step.kwds.get("months", step.n)
    return times[1:][is_jump]


def is_even(times: pandas.Index) -> bool:
    return len(times) < 2 or jumps_in(times, usual_step(times)).empty


def describe(step: Any) -> str:
    if isinstance(step, pandas.Timedelta):
        parts = step.components._asdict().items()
        return " ".join(f"{n} {unit[: -1 if n == 1 else None]}" for unit, n in parts if n)
    if not isinstance(step, pandas.DateOffset):
        return f"{step:g}"
    named = {"B": "1 business day", "SMS-15": "half a month", "SME-15": "half a month"}
    months = step.kwds.get("months", step.n)
    return named.get(step.freqstr, f"{months} month" + "s" * (months > 1))


def as_text(time: Any) -> str:
    return str(time).removesuffix(" 00:00:00")


def clock_advice(time: Any) -> str:
    at_night = isinstance(time, pandas.Timestamp) and time.tz is None and 1 <= time.hour <= 4
    return " If the clocks changed then, name the zone with --timezone." * at_night


def without_closed_times(present: pandas.Series) -> tuple[pandas.Series, frozenset[str]]:
    """Find the places in a day, week or year that are absent too regularly to be chance."""
    closed: set[str] = set()
    for form in CYCLES:
        places = present.index.strftime(form)
        table = pandas.DataFrame({"absent": ~present, "day": present.index.normalize()})
        absent = table.groupby(places).agg(share=("absent", "mean"), days=("day", "nunique"))
        # Once is no rule, unless it is the weekend of a series that closes at night too.
        is_weekend = absent.index.isin(["Sat", "Sun"] if closed else [])
        found = absent[(absent.share >= 0.8) & ((absent.days >= 2) | is_weekend)]
        chance = (~present[~places.isin(found.index)]).mean()
        found = found[chance ** (found.days * found.share) * len(absent) < 0.05]
        closed |= set(found.index)
        present = present[present | ~places.isin(found.index)]
    return present, frozenset(closed)


def without_gaps(
    frame: pandas.DataFrame, rule: str | None, may_close: bool, fault: Fault, notes: list[str]
) -> tuple[pandas.DataFrame, Calendar]:
    """Add a row for every open time, unless the rule is to treat the rows as consecutive."""
    times = frame.index
    calendar, grid = Calendar(step := usual_step(times)), None
    if (jumps := jumps_in(times, step)).empty:
        return frame, calendar
    on_some_weekdays = isinstance(step, pandas.Timedelta) and times.day_of_week.nunique() < 7
    if may_close and on_some_weekdays and 1 < step.days < 7:  # such as Monday, Wednesday and Friday
        calendar = Calendar(step := pandas.Timedelta(days=1))
    if not (is_dated := isinstance(times, pandas.DatetimeIndex)):
        grid = pandas.RangeIndex(times[0], times[-1] + 1, step)[: 20 * len(times)]
    elif times[-1] - times[0] < 20 * len(times) * (times[0] + step - times[0]):
        grid = pandas.date_range(times[0], times[-1], freq=step)
    if grid is not None and times.isin(grid).all():
        present = pandas.Series(grid.isin(times), grid)
        if is_dated and may_close:
            present, closed = without_closed_times(present)
            calendar = Calendar(step, closed)
            if closed:
                shown = ", ".join(sorted(closed, key=lambda place: (len(place), place))[:4])
                notes.append(f"Regular closures are no gaps: {shown}{', ...' * (len(closed) > 4)}.")
        grid, jumps = present.index, times[times.searchsorted(present.index[~present])].unique()
        if jumps.empty:
            return frame, calendar
    can_fill = grid is not None and len(grid) <= 2 * len(times) + 1 and times.isin(grid).all()
    first, before = as_text(jumps[0]), times[times.get_loc(jumps[0]) - 1]
    are_holidays = isinstance(step, offsets.BusinessDay) and len(jumps) <= max(2, len(times) // 12)
    if rule == "ignore" or (not rule and are_holidays and times.diff().max().days <= 11):
        what = "Gaps in time were ignored" if rule else "Missing weekdays count as holidays"
        notes.append(f"{what}: {len(jumps)}, the first before {first}.")
        return frame, calendar
    if rule and can_fill:
        return frame.reindex(grid), calendar
    fill = f"Say --gaps interpolate to fill such gaps ({len(jumps)}), or"
    raise fault(
        jumps[0],
        f"{as_text(before)} is followed by {first}, where {as_text(calendar.after(before))} was"
        f" expected. {fill if can_fill else 'The times are too uneven to fill. Say'} --gaps ignore"
        f" to treat the rows as consecutive.{clock_advice(jumps[0])}",
    )
