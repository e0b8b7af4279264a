"""Users' own tables, as labelled texts or as a time series. Nothing is skipped silently."""

from course_lib.datasets.own.labelled import read_texts
from course_lib.datasets.own.timed import OwnSeries, read_series

__all__ = ["OwnSeries", "read_series", "read_texts"]
