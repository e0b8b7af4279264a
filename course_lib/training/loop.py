"""The one training loop. A task supplies batches and a loss; the recipe says how to descend."""

import math
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import torch
from torch import Tensor, nn

from course_lib.errors import CourseError
from course_lib.progress import progress
from course_lib.training import sharing, supervision
from course_lib.training.batches import Batch, device_of
from course_lib.training.checkpoints import History, State
from course_lib.training.recipe import Recipe, build_optimizers


class Diverged(CourseError):
    """The loss stopped being a number. The model keeps the weights from before that step."""


def train(
    model: nn.Module,
    batches: Iterator[Batch],
    loss_of: Callable[[nn.Module, Batch], Tensor],
    recipe: Recipe,
    *,
    evaluate: Callable[[nn.Module], dict[str, float]] | None = None,
    evaluations: int = 10,
    keep_best: str | None = None,
    target: float | None = None,
    count: Callable[[Batch], int] = sharing.count_rows,
    label: str = "training",
) -> History:
    """Train `model` in place, on the device where it lives, and leave it in eval mode.

    `evaluate` runs `evaluations` times, evenly spaced and last at the end. With `keep_best`, the
    name of one of its figures, the model ends with the weights that made that figure lowest, and
    training stops once it is down to `target`. Where a batch is split, `count` must say how many
    terms its loss averages.
    """
    if (keep_best and evaluate is None) or (target is not None and not keep_best):
        raise ValueError("keep_best needs an `evaluate` function, and a target needs keep_best.")
    supervisor = supervision.CURRENT.get() or supervision.Supervisor()
    recipe, checkpoint = supervisor.adjust(recipe), supervisor.next_checkpoint()
    gradients = sharing.Gradients(model, loss_of, count, recipe.accumulate, recipe.mixed_precision)
    state = State(model, build_optimizers(model, recipe))
    peaks = [group["lr"] for optimizer in state.optimizers for group in optimizer.param_groups]
    resume(state, checkpoint, batches)
    history, saved_at = state.history, time.monotonic()
    pauses = {math.ceil(recipe.steps * (n + 1) / evaluations) for n in range(evaluations)}

    def lowest() -> float:
        return min(history.curve(keep_best)[1] if keep_best else [], default=math.inf)

    model.train()
    for step in progress(range(len(history.losses) + 1, recipe.steps + 1), label):
        if target is not None and lowest() <= target:
            break
        started, batch = time.perf_counter(), next(batches, None)
        if batch is None:
            raise ValueError(f"The batches ran out at step {step} of {recipe.steps}.")
        with sharing.own_randomness():
            history.losses.append(gradients(batch))
        if not math.isfinite(history.losses[-1]):
            kept = (
                f" The last good checkpoint is {checkpoint}."
                if checkpoint and checkpoint.exists()
                else ""
            )
            raise Diverged(
                f"The loss became {history.losses[-1]} at step {step}: "
                f"lower the learning rate or lengthen the warm-up.{kept}"
            )
        descend(state, [peak * recipe.rate_factor(step - 1) for peak in peaks], recipe.clip)
        history.seconds += time.perf_counter() - started

        if evaluate is not None and step in pauses:
            before = lowest()
            with torch.no_grad():
                history.evaluations[step] = sharing.on_the_first(lambda: evaluate(model.eval()))
            model.train()
            if keep_best and history.evaluations[step][keep_best] < before:
                state.best_weights = {name: x.clone() for name, x in model.state_dict().items()}
        due = time.monotonic() - saved_at >= supervisor.save_seconds or step == recipe.steps
        if checkpoint and due and sharing.rank() == 0:
            supervisor.save(state, checkpoint)
            saved_at = time.monotonic()

    if state.best_weights:
        model.load_state_dict(state.best_weights)
    model.zero_grad()
    model.eval()
    return history


def descend(state: State, rates: list[float], clip: float | None) -> None:
    if clip is not None:
        together = device_of(state.model).type != "mps"
        nn.utils.clip_grad_norm_(state.model.parameters(), clip, foreach=together)
    groups = [group for optimizer in state.optimizers for group in optimizer.param_groups]
    for group, rate in zip(groups, rates, strict=True):
        group["lr"] = rate
    for optimizer in state.optimizers:
        optimizer.step()


def resume(state: State, checkpoint: Path | None, batches: Iterator[Batch]) -> None:
    """The batches already learned from are drawn again and thrown away."""
    if checkpoint is not None and sharing.on_the_first(checkpoint.exists):
        state.load(checkpoint)
        with torch.random.fork_rng(devices=[]):
            for _ in state.history.losses:
                next(batches)
