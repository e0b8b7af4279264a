"""A run that can be stopped and resumed: where its checkpoints go, and what it was started with."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from course_lib.files import write_atomically
from course_lib.training.engine.checkpoints import FORMAT, State
from course_lib.training.engine.recipe import Recipe


@dataclass
class TrainingRun:
    """Give one to `train`. A new one with the same folder resumes from its checkpoints."""

    folder: Path | None = None
    save_seconds: float = 30.0
    steps: int | None = None  # these two replace the recipe's
    accumulate: int | None = None
    settings: dict[str, Any] = field(default_factory=dict)  # which a resumed run must share
    # Every choice of the recipe, by name. It is stored with the settings.
    recipe: dict[str, Any] = field(default_factory=dict)
    calls: int = field(default=0, init=False)

    def keep(self, name: str, choices: dict[str, Any]) -> dict[str, Any]:
        """Record a part of the recipe. A resumed run gets the choices that it began with."""
        self.recipe[name] = choices | self.recipe.get(name, {})
        return self.recipe[name]

    def adjust(self, recipe: Recipe) -> Recipe:
        """Return the hyperparameters for the next model that this run trains."""
        recipe = Recipe(**self.keep(f"model-{self.calls + 1}", asdict(recipe)))
        return replace(
            recipe,
            steps=self.steps or recipe.steps,
            accumulate=self.accumulate or recipe.accumulate,
        )

    def next_checkpoint(self) -> Path | None:
        """A run may train several models, always in the same order."""
        self.calls += 1
        return self.folder and Path(self.folder, f"model-{self.calls}.safetensors")

    def save(self, state: State, checkpoint: Path) -> None:
        record = json.dumps({"format": FORMAT, "recipe": self.recipe} | self.settings, indent=1)
        write_atomically(checkpoint.with_name("run.json"), record)
        state.save(checkpoint, self.settings, self.recipe)
