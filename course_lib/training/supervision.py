"""What `course train` asks of every call to the loop, whichever recipe makes it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from course_lib.files import write_atomically
from course_lib.training.checkpoints import State
from course_lib.training.recipe import Recipe


@dataclass
class Supervisor:
    folder: Path | None = None  # for checkpoints
    save_seconds: float = 30.0
    steps: int | None = None  # these two replace the recipe's
    accumulate: int | None = None
    settings: dict[str, Any] = field(default_factory=dict)  # which a resumed run must share
    calls: int = 0

    def adjust(self, recipe: Recipe) -> Recipe:
        return replace(
            recipe,
            steps=self.steps or recipe.steps,
            accumulate=self.accumulate or recipe.accumulate,
        )

    def next_checkpoint(self) -> Path | None:
        """A recipe may train several models, always in the same order."""
        self.calls += 1
        return self.folder and self.folder / f"model-{self.calls}.safetensors"

    def save(self, state: State, checkpoint: Path) -> None:
        write_atomically(checkpoint.with_name("run.json"), json.dumps(self.settings, indent=1))
        state.save(checkpoint)


CURRENT: ContextVar[Supervisor | None] = ContextVar("supervisor", default=None)


@contextmanager
def supervised(supervisor: Supervisor) -> Iterator[None]:
    token = CURRENT.set(supervisor)
    try:
        yield
    finally:
        CURRENT.reset(token)
