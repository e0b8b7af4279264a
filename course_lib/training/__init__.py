"""One loop, and for each task its batches, loss and metrics."""

from course_lib.training import classification, next_token
from course_lib.training.loop import Diverged, History, train
from course_lib.training.recipe import Recipe

__all__ = ["Diverged", "History", "Recipe", "classification", "next_token", "train"]
