"""Exams: questions with drawn numbers, printed as papers or exported to a learning platform."""

from course_lib.exams.authoring import Fault, find_the_fault, numbers, table
from course_lib.exams.problem import Choice, Curves, Grid, Number, Problem, Written, question

__all__ = [
    "Choice",
    "Curves",
    "Fault",
    "Grid",
    "Number",
    "Problem",
    "Written",
    "find_the_fault",
    "numbers",
    "question",
    "table",
]
