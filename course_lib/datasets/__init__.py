"""The course's data: a catalogue, a verified download, and a reader for each task."""

from course_lib.datasets.splits import Splits
from course_lib.datasets.vocabulary import PAD, Vocabulary

__all__ = ["PAD", "Splits", "Vocabulary"]
