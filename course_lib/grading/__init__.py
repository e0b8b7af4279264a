"""Homework: defining questions, checking answers, handing out and grading.

A homework's `questions.py` uses `Question`, `Mistake`, `Manual`, `choice` and `number`; its
notebook uses `Checks`.

`questions/` defines a homework and `release/` hands it out. A submission then passes one way
through `intake/`, `execution/` and `reports/`, led by `grader.py`.
"""

from course_lib.grading.questions.checks import Checks
from course_lib.grading.questions.question import Manual, Mistake, Question
from course_lib.grading.questions.values_asked import choice, number

__all__ = ["Checks", "Manual", "Mistake", "Question", "choice", "number"]
