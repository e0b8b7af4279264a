"""Why a person should look at a result. The grader decides by the cause, never by the sentence."""

from enum import StrEnum, auto


class Cause(StrEnum):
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
    SEVERAL_ATTEMPTS = auto()
    ODD_FILE = auto()
    UNTOUCHED = auto()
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
OF_THE_MACHINE = TRANSIENT | {Cause.NO_PACKAGE, Cause.NO_GPU, Cause.NO_COMPILER}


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
