"""Times, as an instructor types them and as a spreadsheet saves them."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from dateutil import parser

SPREADSHEET_EPOCH = datetime(1899, 12, 30)
FOREVER = datetime.max.replace(year=9998, tzinfo=UTC)


def parse_time(text: str) -> datetime:
    """Parse an ISO time, which is local unless it names a zone. A bare date lasts to its end."""
    text = re.sub(" ?UTC$", "+00:00", text.strip())  # as nbgrader writes it
    time = datetime.fromisoformat(f"{text} 23:59:59" if len(text) == 10 else text)
    return FOREVER if time.year >= 3000 else time.astimezone()  # Windows has no local time then


def zone(name: str | None, offset: int | None) -> int | None:
    """Accept a zone only as an offset, because a name such as CST stands for several zones."""
    if name and offset is None:
        raise ValueError(name)
    return offset


def readings_of(text: str) -> list[datetime]:
    """Parse a time, or return both readings of such as 3/2/2027. Raises ValueError for none."""
    with suppress(ValueError):
        return [parse_time(text)]
    if re.fullmatch(r"[4-9]\d{4}([.,]\d+)?", text):  # a spreadsheet's count of days
        days = float(text.replace(",", "."))
        seconds = round(days * 86_400) + 86_399 * days.is_integer()
        return [(SPREADSHEET_EPOCH + timedelta(seconds=seconds)).astimezone()]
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
            readings.add(one.astimezone())
        except (OverflowError, OSError) as error:
            raise ValueError(text) from error
        if one != other:
            raise ValueError(text)
    return sorted(readings)
