"""What a lecture notebook calls. It begins with `lecture = start(profile, device, seed)`."""

from course_lib.lecture.display import show_source, show_spans, show_table
from course_lib.lecture.setup import Lecture, start

__all__ = ["Lecture", "show_source", "show_spans", "show_table", "start"]
