"""Times, as an instructor types them and as a spreadsheet saves them."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from dateutil import parser

SPREADSHEET_EPOCH = datetime(1899, 12, 30)
FOREVER = datetime.max.replace(year=9998, tzinfo=UTC)
NAMED_ZONE = re.compile(r"(.*[\dMm]) +\(?([A-Za-z]+(?:/[\w+-]+)+|[A-Z]{3,5})\)?")


def with_offset(time: datetime, local: tzinfo | None) -> datetime:
    """Give a time that has no offset that of the zone `local`, or else of this machine."""
    if time.tzinfo:
        return time
    offset = local.utcoffset(time) if local else None
    return time.astimezone() if offset is None else time.replace(tzinfo=timezone(offset))


def zone_named_in(text: str) -> str | None:
    """Return the zone that ends a time, if it is one such as Europe/Paris."""
    named = NAMED_ZONE.fullmatch(text.strip())
    return named[2] if named and "/" in named[2] else None


def parse_time(text: str, local: tzinfo | None = None) -> datetime:
    """Parse an ISO time, which is local unless it has an offset. A bare date lasts to its end."""
    text = re.sub(" ?UTC$", "+00:00", text.strip())  # as nbgrader writes it
    time = datetime.fromisoformat(f"{text} 23:59:59" if len(text) == 10 else text)
    if time.year >= 3000:  # Windows has no local time then
        return FOREVER
    return with_offset(time, local)


def zone(name: str | None, offset: int | None) -> int | None:
    """Refuse a zone's name that dateutil would ignore."""
    if name and offset is None:
        raise ValueError(name)
    return offset


@cache
def zone_names() -> set[str]:
    return available_timezones()


@cache
def offsets_named(name: str, year: int) -> set[timedelta]:
    """Look up the UTC offsets that an abbreviation such as CST stands for in this year."""
    seasons = (datetime(year, month, 15) for month in (1, 7))
    times = (t.replace(tzinfo=ZoneInfo(key)) for t in seasons for key in zone_names())
    return {time.utcoffset() or timedelta() for time in times if time.tzname() == name}


def in_zone(time: datetime, name: str) -> list[datetime]:
    """Return each moment that a time of day can mean in a named zone."""
    if "/" not in name:
        offsets = offsets_named(name, time.year)
    elif name in zone_names():  # an hour comes twice when the clocks go back
        both = (time.replace(tzinfo=ZoneInfo(name), fold=fold) for fold in (0, 1))
        offsets = {each.utcoffset() or timedelta() for each in both}
    else:
        offsets = set()
    if not offsets:
        raise ValueError(name)
    return [time.replace(tzinfo=timezone(offset)) for offset in offsets]


def timestamp_readings(text: str, local: tzinfo | None = None) -> list[datetime]:
    """Return each moment that a timestamp can mean: none if it cannot be read."""
    with suppress(ValueError, OverflowError, OSError):
        # A date alone does not say whether the work was on time.
        if ":" in text or re.fullmatch(r"\d{5}[.,]\d+", text):
            times = readings_of(text, any_zone=True, local=local)
            return [t for t in times if 2000 <= t.year < 3000]
    return []


def exact_time(timestamp: str) -> str | None:
    """Return a timestamp in ISO form, if it has exactly one reading."""
    readings = timestamp_readings(timestamp)
    return readings[0].isoformat() if len(readings) == 1 else None


def readings_of(
    text: str, *, any_zone: bool = False, local: tzinfo | None = None
) -> list[datetime]:
    """Parse a time, or return both readings of such as 3/2/2027. Raises ValueError for none.

    A zone's name with several meanings is refused, unless `any_zone` asks for them all.
    """
    text = re.sub(r"(UTC|GMT) ?(?=[+-]\d)", "", text.strip())  # dateutil would flip the sign
    with suppress(ValueError):
        return [parse_time(text, local)]
    if (named := NAMED_ZONE.fullmatch(text)) and named[2] not in ("UTC", "GMT"):
        meanings = [in_zone(time, named[2]) for time in readings_of(named[1])]
        if not any_zone and any(len(each) > 1 for each in meanings):
            raise ValueError(named[2])
        return sorted(time for each in meanings for time in each)
    if re.fullmatch(r"[4-9]\d{4}([.,]\d+)?", text):  # a spreadsheet's count of days
        days = float(text.replace(",", "."))
        seconds = round(days * 86_400) + 86_399 * days.is_integer()
        return [with_offset(SPREADSHEET_EPOCH + timedelta(seconds=seconds), local)]
    if re.match(r"\d{4}\D", text):
        day_first = [False]
    else:
        day_first = [True] if re.match(r"\d\d?\.\d\d?\.", text) else [False, True]
    clock = (0, 0, 0) if ":" in text else (23, 59, 59)
    readings = set()
    for order in day_first:
        try:  # with two defaults, a missing day, month or year shows as a difference
            one, other = (
                parser.parse(
                    text, default=datetime(2000 + n, n, n, *clock), dayfirst=order, tzinfos=zone
                )
                for n in (1, 3)
            )
            readings.add(with_offset(one, local))
        except (OverflowError, OSError) as error:
            raise ValueError(text) from error
        if one != other:
            raise ValueError(text)
    return sorted(readings)
