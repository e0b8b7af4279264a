"""The training loop in `engine/`, a module for each task, and the lectures' `recipes/`."""

from course_lib.training import classification, next_token
from course_lib.training.engine.batches import PaddedBatch
from course_lib.training.engine.checkpoints import History
from course_lib.training.engine.loop import Diverged, Step, train
from course_lib.training.engine.recipe import Recipe
from course_lib.training.engine.runs import TrainingRun

__all__ = [
    "Diverged",
    "History",
    "PaddedBatch",
    "Recipe",
    "Step",
    "TrainingRun",
    "classification",
    "next_token",
    "train",
]
