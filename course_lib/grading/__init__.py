"""Homework: defining questions, checking answers, handing out and grading.

A homework's `questions.py` needs `Question` and `Mistake`; its notebook needs `Checks`.

`questions/` defines a homework and `release/` hands it out. A submission then passes one way
through `intake/`, `execution/` and `reports/`, led by `grader.py`.
"""

from course_lib.grading.questions.checks import Checks
from course_lib.grading.questions.question import Mistake, Question

__all__ = ["Checks", "Mistake", "Question"]
