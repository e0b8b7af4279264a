"""A class list, whichever system it came from."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta

from course_lib.datasets.tables import Row, Table
from course_lib.grading.result import Platform


@dataclass(eq=False)
class Member:
    """One student on a roster."""

    row: Row
    name: str
    platform_id: str | None = None
    aliases: Sequence[str] = ()
    full_name: str = ""  # where `name` is a login
    group: str = ""
    github: str = ""
    late: bool | None = None  # None unless the roster says
    delay: timedelta | None = None  # how late, by Moodle's status
    handed_in: str = ""  # the time in Moodle's worksheet
    has_extension: bool = False  # in Moodle
    draft: bool = False
    excused: bool = False

    @property
    def label(self) -> str:
        """Return the gradebook's name for a member who has no submission under their own name."""
        return "_".join(filter(None, [self.name, self.platform_id]))

    def known_as(self) -> list[str]:
        return [self.name, self.full_name, *self.aliases, self.github]


@dataclass
class Roster:
    table: Table  # with its header as the first row
    members: list[Member]
    platform: Platform | None = None
    grade_column: int | None = None
    comment_column: int | None = None
    upload_columns: list[int] | None = None  # if not all
    maximum: float | None = None  # the platform's own full marks
    groups_share_work: bool = False  # otherwise a group may be only a tutorial's
    groups_in_doubt: set[str] = field(default_factory=set)  # each section may have a team 1
    warnings: list[str] = field(default_factory=list)


def cell(row: Row, column: int | None) -> str:
    text = row.cells[column] if column is not None and column < len(row.cells) else ""
    return re.sub(r"^(\d+)\.0$", r"\1", text)  # an ID that has been through pandas


def as_number(text: str) -> float | None:
    return float(text.replace(",", ".")) if re.fullmatch(r"\d+([.,]\d+)?", text) else None
