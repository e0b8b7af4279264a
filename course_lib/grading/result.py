"""The types that carry a score from a question's mark to the stored record, and the flags."""

from dataclasses import dataclass, field
from enum import StrEnum, auto


class Cause(StrEnum):
    """Why a person should look at a result. Code decides by the cause, never by the sentence."""

    # The machine may be at fault.
    BUSY_MACHINE = auto()
    FULL_DISK = auto()
    CRASH = auto()
    NO_PACKAGE = auto()
    NO_GPU = auto()
    NO_COMPILER = auto()
    GRADER_FAULT = auto()
    # The code may have worked on the student's machine.
    LIMIT = auto()
    NO_FILE = auto()
    JAIL = auto()
    FAILED_STATEMENT = auto()
    OTHER_VERSION = auto()
    PASSED_AT_HOME = auto()
    # What was handed in.
    FORBIDDEN = auto()
    SIBLING = auto()
    MEDDLING = auto()
    HELD_OUT = auto()
    OTHER_ATTENTION = auto()
    SEVERAL_ATTEMPTS = auto()
    ODD_FILE = auto()
    UNTOUCHED = auto()
    RELEASED_SOLUTION = auto()
    NO_TIMESTAMP = auto()
    UNREADABLE_SCORE = auto()  # the value of an nbgrader test
    UNUSUAL_VALUE = auto()
    NO_WRITTEN_ANSWER = auto()
    DRAFT = auto()
    # The results folder.
    REPLACED = auto()
    OTHER_CONDITIONS = auto()
    CHANGED_SINCE_MARKED = auto()
    NOT_APPLIED = auto()
    NOT_ON_ROSTER = auto()
    UNRECORDED = auto()  # in a record of format 1


# These may pass by themselves, so the notebook gets a second try at once.
TRANSIENT = {Cause.BUSY_MACHINE, Cause.FULL_DISK, Cause.CRASH, Cause.GRADER_FAULT}
# A result with one of these is never reused: the instructor may have mended the machine.
MACHINE_FAULTS = TRANSIENT | {Cause.NO_PACKAGE, Cause.NO_GPU, Cause.NO_COMPILER}


class Flag(str):
    """A sentence for the instructor, with its cause and the question that it concerns, if any."""

    cause: Cause
    question: str | None

    def __new__(
        cls, text: str, cause: Cause = Cause.UNRECORDED, question: str | None = None
    ) -> "Flag":
        flag = super().__new__(cls, text)
        flag.cause, flag.question = cause, question
        return flag


@dataclass
class Mark:
    """The automatic score of one question, with its feedback."""

    name: str
    points: float
    status: str  # correct, wrong, unanswered, no reply or forbidden
    score: float = 0.0
    faults: list[str] = field(default_factory=list)
    hints: list[str] = field(default_factory=list)
    measures: dict[str, float] = field(default_factory=dict)  # by situation, where there are bands

    def measured(self) -> list[str]:
        return [f"For {when}, the result is {x:.3f}." for when, x in self.measures.items()]


@dataclass(frozen=True)
class Part:
    """A piece of a student's cell that a marker sees: text, code, an output or a figure."""

    kind: str  # markdown, code, output, or the MIME type of a figure
    content: str  # a figure is in base64, but for SVG


@dataclass
class Result:
    """All that the grader found in one submission."""

    student: str
    status: str  # graded, review, or without a score: unreadable, wrong homework, missing, error
    marks: list[Mark] = field(default_factory=list)
    written: dict[str, str] = field(default_factory=dict)  # the text of each written answer
    notes: list[str] = field(default_factory=list)  # for the student too
    flags: list[Flag] = field(default_factory=list)  # why a person should look
    isolation: str | None = None
    code: dict[str, str] = field(default_factory=dict)  # each answer's cell
    shown: dict[str, list[Part]] = field(default_factory=dict)  # for a marker, by question
    source: str = ""  # all of the student's own code
    blank: list[str] = field(default_factory=list)  # written answers that are surely not there

    @property
    def score(self) -> float | None:
        """Return the sum of the marks, or None if the work could not be marked."""
        has_marks = self.marks or self.status in ("graded", "review")
        return round(sum(mark.score for mark in self.marks), 2) if has_marks else None

    def flag(self, reason: str) -> None:
        if reason not in self.flags:
            self.flags.append(reason if isinstance(reason, Flag) else Flag(reason))
        self.status = "review" if self.status == "graded" else self.status

    def has_flag(self, causes: set[Cause]) -> bool:
        return any(flag.cause in causes for flag in self.flags)


class Platform(StrEnum):
    MOODLE = auto()
    ANONYMOUS_CANVAS = auto()
    CANVAS = auto()


@dataclass
class Record:
    """A result as it is stored: with whose work it is, and hashes of what it was computed from."""

    homework: str
    result: Result
    name: str  # without the platform's number
    platform_id: str | None = None
    late: bool = False
    handed_in_at: str | None = None
    upload: int = 0
    conditions: str = ""  # a hash of the homework, the secret, the limits and the grader
    content: str = ""  # a hash of the notebook's cells
    replaced_score: float | None = None  # of the student's earlier work
    platform: Platform | None = None
    side_files: str | None = None  # a hash of the files beside the notebook; unknown in format 1
    outputs: str = ""  # a hash of the whole notebook, with its outputs and metadata
    environment: str = ""  # a hash of the installed packages, and of the keys that they computed
    timestamp: str = ""  # the text of timestamp.txt, which may be too unclear for `handed_in_at`

    def is_for_work_of(self, other: "Record") -> bool:
        same_files = self.side_files == other.side_files or None in (
            self.side_files,
            other.side_files,
        )
        return self.content == other.content and same_files


def reasons(mark: Mark) -> list[str]:
    return mark.faults + [f"Hint: {hint}" for hint in mark.hints]
