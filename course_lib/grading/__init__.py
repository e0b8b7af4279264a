"""Homework: defining questions, checking answers, handing out and grading.

A homework's `questions.py` uses `Question`, `Mistake`, `Manual`, `choice` and `number`; its
notebook uses `Checks`.

`questions/` defines a homework and `release/` hands it out. A submission then passes one way
through `intake/`, `execution/` and `reports/`, led by `grader.py`.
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
    """On first use, so that the grader can start its servers before it imports torch."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.questions.{MODULES.get(name, 'question')}"), name)
