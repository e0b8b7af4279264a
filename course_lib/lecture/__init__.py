"""What a lecture notebook calls. It begins with `lecture = start(profile, device, seed)`."""

from course_lib.lecture.comparing import copy_weights, largest_difference, randomised
from course_lib.lecture.display import show_spans, show_table
from course_lib.lecture.setup import Lecture, start

__all__ = [
    "Lecture",
    "copy_weights",
    "largest_difference",
    "randomised",
    "show_spans",
    "show_table",
    "start",
]
