"""The one training loop. A task supplies batches and a loss; the recipe says how to descend."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from course_lib.devices import bfloat16_is_faster
from course_lib.errors import CourseError
from course_lib.progress import progress
from course_lib.training.batches import Batch, device_of, move
from course_lib.training.recipe import Recipe, build_optimizers


class Diverged(CourseError):
    """The loss stopped being a number. The model keeps the weights from before that step."""


@dataclass
class History:
    losses: list[float] = field(default_factory=list)  # one for each step
    evaluations: dict[int, dict[str, float]] = field(default_factory=dict)  # by steps done
    seconds: float = 0.0  # training alone, without evaluation

    def curve(self, name: str) -> tuple[list[int], list[float]]:
        """The steps and the values of one evaluated figure, ready to plot."""
        return list(self.evaluations), [figures[name] for figures in self.evaluations.values()]


def train(
    model: nn.Module,
    batches: Iterator[Batch],
    loss_of: Callable[[nn.Module, Batch], Tensor],
    recipe: Recipe,
    *,
    evaluate: Callable[[nn.Module], dict[str, float]] | None = None,
    evaluations: int = 10,
    keep_best: str | None = None,
    label: str = "training",
) -> History:
    """Train `model` in place, on the device where it lives, and leave it in eval mode.

    `evaluate` runs `evaluations` times, evenly spaced and last at the end. With `keep_best`, the
    name of one of its figures, the model ends with the weights that made that figure lowest.
    """
    if keep_best and evaluate is None:
        raise ValueError("keep_best needs an `evaluate` function to judge by.")
    device = device_of(model)
    mixed = recipe.mixed_precision and bfloat16_is_faster(device)
    optimizers = build_optimizers(model, recipe)
    schedules = [torch.optim.lr_scheduler.LambdaLR(o, recipe.rate_factor) for o in optimizers]
    pauses = {math.ceil(recipe.steps * (n + 1) / evaluations) for n in range(evaluations)}
    history, lowest, best_weights = History(), math.inf, None

    model.train()
    for step in progress(range(1, recipe.steps + 1), label):
        started = time.perf_counter()
        batch = next(batches, None)
        if batch is None:
            raise ValueError(f"The batches ran out at step {step} of {recipe.steps}.")
        with torch.autocast(device.type, torch.bfloat16, enabled=mixed):
            loss = loss_of(model, move(batch, device))
        history.losses.append(loss.item())
        if not math.isfinite(history.losses[-1]):
            raise Diverged(
                f"The loss became {history.losses[-1]} at step {step}: "
                "lower the learning rate or lengthen the warm-up."
            )
        model.zero_grad()
        loss.backward()
        if recipe.clip is not None:
            nn.utils.clip_grad_norm_(model.parameters(), recipe.clip, foreach=device.type != "mps")
        for optimizer, schedule in zip(optimizers, schedules, strict=True):
            optimizer.step()
            schedule.step()
        history.seconds += time.perf_counter() - started

        if evaluate is not None and step in pauses:
            with torch.no_grad():
                figures = history.evaluations[step] = evaluate(model.eval())
            model.train()
            if keep_best and figures[keep_best] < lowest:
                lowest = figures[keep_best]
                best_weights = {name: value.clone() for name, value in model.state_dict().items()}

    if best_weights is not None:
        model.load_state_dict(best_weights)
    model.zero_grad()
    model.eval()
    return history
