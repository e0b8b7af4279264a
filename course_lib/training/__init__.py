"""One loop, and for each task its batches, loss and metrics."""

from course_lib.training import classification, next_token
from course_lib.training.checkpoints import History
from course_lib.training.loop import Diverged, train
from course_lib.training.recipe import Recipe

__all__ = ["Diverged", "History", "Recipe", "classification", "next_token", "train"]
