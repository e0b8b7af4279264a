"""The options about late work, and their defaults in `course.toml`."""

import argparse
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from course_lib.errors import CourseError
from course_lib.settings import read_section, settings_path

MINUTES_IN = {"m(in(ute)?s?)?": 1, "h(ours?)?": 60, "d(ays?)?": 24 * 60}


def percent(text: str) -> float:
    if not re.fullmatch(r"\d+(\.\d+)?%?", text) or float(text.rstrip("%")) > 100:
        raise argparse.ArgumentTypeError(f"'{text}' is not a percentage from 0 to 100")
    return float(text.rstrip("%"))


def minutes(text: str) -> float:
    for unit, factor in MINUTES_IN.items():
        if found := re.fullmatch(rf"(\d{{1,4}}(\.\d+)?) ?{unit}|(0)", text.lower()):
            return float(found[1] or 0) * factor
    raise argparse.ArgumentTypeError(f"'{text}' is not a length of time such as 15m, 2h or 1d")


def days(text: str) -> int:
    if not re.fullmatch(r"\d{1,3}", text):
        raise argparse.ArgumentTypeError(f"'{text}' is not a number of days after the deadline")
    return int(text)


# Each key of [late] is named as its option is. Beside it are its field of `Policy` and its reader.
RULES: dict[str, tuple[str, Callable[[str], float]]] = {
    "late_penalty": ("late_penalty", percent),
    "penalty_per_day": ("penalty_per_day", percent),
    "grace": ("grace_minutes", minutes),
    "last_day": ("last_day", days),
}


def add_late_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("late work").add_argument
    add("--due", metavar="TIME", help="the deadline, such as '1 March 2027 23:00 Europe/Paris'")
    add("--times", type=Path, metavar="CSV", help="when work was handed in: student, time")
    add("--late-penalty", type=percent, metavar="PERCENT", help="of the score, however late")
    add("--penalty-per-day", type=percent, metavar="PERCENT", help="for each day or part of one")
    add("--grace", type=minutes, metavar="LENGTH", help="such as 15m: work within it is on time")
    add("--last-day", type=days, metavar="N", help="work that is more than N days late scores 0")


def rules_in_options(arguments: argparse.Namespace) -> dict[str, Any]:
    return {field: getattr(arguments, key) for key, (field, _) in RULES.items()}


def rules_of_the_course() -> dict[str, Any]:
    """Read the table [late] of `course.toml`, as fields of `Policy`."""
    rules = {}
    for key, value in read_section("late", list(RULES)).items():
        field, read = RULES[key]
        try:
            rules[field] = read(str(value))
        except argparse.ArgumentTypeError as error:
            raise CourseError(f"In {settings_path()}, {key}: {error}. Correct it.") from error
    return rules
