"""What every recipe is given, and what it returns."""

from dataclasses import asdict, dataclass, field
from typing import Any

from torch import nn

from course_lib.errors import CourseError
from course_lib.models import Config
from course_lib.training.engine.recipe import Recipe
from course_lib.training.engine.runs import TrainingRun


@dataclass(frozen=True)
class Plan:
    config: Config
    recipe: Recipe
    batch_size: int

    def kept_by(self, run: TrainingRun | None, name: str = "plan") -> "Plan":
        """Store this plan with the run. A resumed run gets the plan that it began with."""
        kept = keep(run, name, asdict(self))
        config = {"vocab_size": self.config.vocab_size} | kept["config"]  # it may follow the data
        config["end_tokens"] = tuple(config.get("end_tokens", ()))
        return Plan(Config(**config), Recipe(**kept["recipe"]), kept["batch_size"])


def keep(run: TrainingRun | None, name: str, choices: dict[str, Any]) -> dict[str, Any]:
    return choices if run is None else run.keep(name, choices)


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
