"""What every recipe is given, and what it returns."""

from dataclasses import dataclass, field

from torch import nn

from course_lib.errors import CourseError
from course_lib.models import Config
from course_lib.training.engine.recipe import Recipe


@dataclass(frozen=True)
class Plan:
    config: Config
    recipe: Recipe
    batch_size: int


@dataclass
class Trained:
    model: nn.Module
    metrics: dict[str, float | str]
    files: dict[str, str | bytes] = field(default_factory=dict)  # saved beside the model, by name
    notes: list[str] = field(default_factory=list)  # for the user to read


def require_data(given: str | None, only: str, task: str) -> None:
    if given not in (None, only):
        raise CourseError(
            f"`course train {task}` reads only {only}, not '{given}': leave out --data."
        )
