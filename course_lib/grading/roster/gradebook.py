"""The rows of the gradebook."""

import math
from dataclasses import dataclass, field
from datetime import timedelta

from course_lib.grading.result import Flag, Record, Result
from course_lib.grading.roster.members import Member


@dataclass(eq=False)
class GradebookRow:
    """A row of the gradebook. The members of a group share one record."""

    student: str
    record: Record
    member: Member | None = None
    group: str = ""
    flags: list[Flag] = field(default_factory=list)

    @property
    def name(self) -> str:
        return (self.member.full_name or self.member.name) if self.member else self.record.name


@dataclass(frozen=True)
class Lateness:
    is_late: bool = False  # not within the grace period
    delay: timedelta | None = None  # after the student's own deadline, if there is a known delay
    percent: float = 0.0  # of the score, which the penalty takes

    @property
    def days(self) -> int:
        """Count the days of 24 hours that have begun since the deadline: 0 if that is unknown."""
        return math.ceil(self.delay / timedelta(days=1)) if self.delay and self.is_late else 0

    @property
    def hours(self) -> float | None:
        return max(0.01, round(self.delay / timedelta(hours=1), 2)) if self.delay else None

    def describe(self) -> str:
        """Return words such as "1 d 2 h 5 min late"."""
        if not self.delay:
            return "late"
        hours, minutes = divmod(max(1, self.delay // timedelta(minutes=1)), 60)
        parts = {"d": hours // 24, "h": hours % 24, "min": minutes}
        return " ".join([*(f"{count} {unit}" for unit, count in parts.items() if count), "late"])


@dataclass
class FinalGrade:
    """One student's score after the manual marks and any late penalty."""

    student: str
    result: Result
    row: GradebookRow
    scores: dict[str, float] = field(default_factory=dict)  # by question; none if not marked
    comments: dict[str, str] = field(default_factory=dict)  # the instructor's; "" is the whole
    score: float | None = None
    max_score: float = 0.0  # a written answer counts here once it has been marked
    lateness: Lateness = Lateness()
    penalty: float = 0.0
    is_final: bool = False  # the instructor gave one score for the whole homework
    left_out: set[str] = field(default_factory=set)  # questions that are withdrawn or excused
    full_score: float = 0.0  # what `max_score` is once everything is marked

    @property
    def excused(self) -> bool:
        """Tell whether overrides.csv or the platform excuses the student from this homework."""
        return self.result.status == "excused" or bool(self.row.member and self.row.member.excused)
