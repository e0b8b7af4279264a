"""Homework: defining questions, checking answers, handing out and grading.

A homework's `questions.py` uses `Question`, `Mistake`, `Manual`, `choice` and `number`; its
notebook uses `Checks`.

To read the grader, begin with `result.py` and `grade.py`. docs/grader-design.md follows a
submission through the folders, and defines the terms.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from course_lib.grading.questions.checks import Checks
    from course_lib.grading.questions.question import Manual, Mistake, Question
    from course_lib.grading.questions.value_questions import choice, number

__all__ = ["Checks", "Manual", "Mistake", "Question", "choice", "number"]
MODULES = {"Checks": "checks", "choice": "value_questions", "number": "value_questions"}


def __getattr__(name: str) -> Any:
    """Import a public name on first use, so that the grader can start its servers before torch."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.questions.{MODULES.get(name, 'question')}"), name)
