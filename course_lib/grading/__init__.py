"""Homework: defining questions, checking answers, handing out and grading.

A homework's `questions.py` needs `Question` and `Mistake`; its notebook needs `Checks`.
"""

from course_lib.grading.checks import Checks
from course_lib.grading.question import Mistake, Question

__all__ = ["Checks", "Mistake", "Question"]
