"""The instant checks that a student calls in a notebook."""

import base64
import zlib
from collections.abc import Sequence
from typing import Any

from course_lib.errors import CourseError, check_format
from course_lib.grading.questions import serialization
from course_lib.grading.questions.judge import judge
from course_lib.grading.questions.key import Key
from course_lib.grading.questions.probe import run_probe
from course_lib.grading.result import Mark
from course_lib.notebooks.notices import Notice

FORMAT = 2
# These decide only the flags, and the functions that the reference calls would be a hint.
FOR_THE_GRADER = ("allowed_siblings", "too_good", "off_limits")


def pack(keys: Sequence[Key]) -> str:
    """Encode the keys to the visible cases as one line of text, for a hand-out."""
    fields = [{k: v for k, v in vars(key).items() if k not in FOR_THE_GRADER} for key in keys]
    content = zlib.compress(serialization.encode(fields), 9)
    return f"{FORMAT}:{base64.b64encode(content).decode()}"


def unpack(packed: str) -> list[Key]:
    version, _, content = packed.strip().partition(":")
    if version.isdecimal():
        check_format(version, FORMAT, "This homework")
    try:
        return [
            Key(**fields)
            for fields in serialization.decode(zlib.decompress(base64.b64decode(content)))
        ]
    except (ValueError, TypeError, zlib.error) as error:
        raise CourseError(
            "The cell that loads the checks is damaged: copy it from a fresh hand-out."
        ) from error


class Checks:
    """`check("name", answer)` tries an answer on the visible cases. It never stops Run All."""

    def __init__(self, packed: str) -> None:
        self.keys = {key.name: key for key in unpack(packed)}

    def __call__(self, name: str, answer: Any) -> Notice:
        if name not in self.keys:
            raise CourseError(f"There is no question '{name}': choose from {', '.join(self.keys)}.")
        return check(self.keys[name], answer)


def check(key: Key, answer: Any) -> Notice:
    mark = judge(key, run_probe(key.request(), answer))
    if key.form_only and mark.status == "correct":
        return Notice("neutral", f"`{key.name}` has the right form. It is judged when you hand in.")
    return notice_for(mark)


def passed(name: str) -> str:
    return f"`{name}` passes the visible checks."


def failed(name: str) -> str:
    return f"`{name}` is not right yet."


def notice_for(mark: Mark) -> Notice:
    if mark.status == "correct":
        return Notice("good", passed(mark.name), mark.measured())
    if mark.status == "unanswered":
        return Notice("neutral", f"`{mark.name}` is not answered yet.")
    hints = [f"Hint: {hint}" for hint in mark.hints]
    return Notice("bad", failed(mark.name), [*mark.faults, *hints])
