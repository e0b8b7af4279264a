"""The rows of the gradebook."""

from dataclasses import dataclass, field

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
    late: bool = False
    penalty: float = 0.0
    is_final: bool = False  # the instructor gave one score for the whole homework
