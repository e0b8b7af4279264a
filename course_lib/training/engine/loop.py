"""The one training loop. A task supplies batches and a loss, and a recipe the hyperparameters."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from course_lib.errors import CourseError
from course_lib.models.overrides import overridden
from course_lib.progress import progress
from course_lib.training.engine import distributed
from course_lib.training.engine.batches import count_rows, device_of, endless
from course_lib.training.engine.checkpoints import History, State
from course_lib.training.engine.cpu_kernels import cpu_overrides
from course_lib.training.engine.gradients import Gradients, LossFunction
from course_lib.training.engine.recipe import Recipe, build_optimizers
from course_lib.training.engine.runs import TrainingRun


class Diverged(CourseError):
    """The loss or its gradient is NaN or infinite. The weights are those from before that step."""


@dataclass(frozen=True)
class Step:
    """What `on_step` is told after each optimizer step. The gradients are still on the model."""

    number: int  # from 1
    loss: float
    learning_rate: float
    gradient_norm: float  # before clipping
    metrics: dict[str, float] | None  # from `evaluate`, if it ran after this step
    model: nn.Module


def train(
    model: nn.Module,
    batches: Iterable[Any],
    loss_of: LossFunction,
    recipe: Recipe,
    *,
    evaluate: Callable[[nn.Module], dict[str, float]] | None = None,
    evaluations: int = 10,
    keep_best: str | None = None,
    target: float | None = None,
    count: Callable[[Any], int] = count_rows,
    label: str = "training",
    on_step: Callable[[Step], object] | None = None,
    run: TrainingRun | None = None,
) -> History:
    """Train `model` in place, on the device where it lives, and leave it in eval mode.

    `batches` is a DataLoader or any other iterable, and is read epoch after epoch. Each batch is
    moved to the device and given to `loss_of(model, batch)`.

    `evaluate` runs `evaluations` times, evenly spaced and last at the end. With `keep_best`, the
    name of one of its metrics, the model ends with the weights that made that metric lowest, and
    training stops early once it is down to `target`. Where a batch is split into micro-batches,
    `count` must say how many terms its loss averages. With a `run`, checkpoints are saved.
    """
    if (keep_best and evaluate is None) or (target is not None and not keep_best):
        raise ValueError("keep_best needs an `evaluate` function, and a target needs keep_best.")
    run = run or TrainingRun()
    recipe, checkpoint, stream = run.adjust(recipe), run.next_checkpoint(), endless(batches)
    gradients = Gradients(model, loss_of, count, recipe.accumulate, recipe.mixed_precision)
    state = State(model, build_optimizers(model, recipe))
    peaks = [group["lr"] for optimizer in state.optimizers for group in optimizer.param_groups]
    if checkpoint is not None and distributed.on_rank_zero(checkpoint.exists):
        state.load(checkpoint, run.settings)
        skip(stream, len(state.history.losses))
    history, saved_at = state.history, time.monotonic()
    pauses = {math.ceil(recipe.steps * (n + 1) / evaluations) for n in range(evaluations)}

    def lowest() -> float:
        return min(history.curve(keep_best)[1] if keep_best else [], default=math.inf)

    model.train()
    with overridden(cpu_overrides(model) if device_of(model).type == "cpu" else ()):
        for step in progress(range(len(history.losses) + 1, recipe.steps + 1), label):
            if target is not None and lowest() <= target:
                break
            started, batch = time.perf_counter(), next(stream, None)
            if batch is None:
                raise ValueError(
                    f"The batches ran out at step {step} of {recipe.steps}: for more than one"
                    " epoch, give a DataLoader or a list, and not an iterator."
                )
            with distributed.per_rank_rng():
                loss = gradients(batch)
            norm = gradient_norm(model)
            check_finite(model, loss, norm, step, checkpoint)
            factor = recipe.learning_rate_factor(step - 1)
            optimizer_step(state, [peak * factor for peak in peaks], norm, recipe.clip)
            history.losses.append(loss)
            history.seconds += time.perf_counter() - started

            if evaluate is not None and step in pauses:
                before = lowest()
                history.evaluations[step] = validate(model, evaluate)
                if keep_best and history.evaluations[step][keep_best] < before:
                    state.best_weights = {k: x.clone() for k, x in model.state_dict().items()}
            if on_step is not None:
                metrics = history.evaluations.get(step)
                on_step(
                    Step(step, loss, recipe.learning_rate * factor, float(norm), metrics, model)
                )
                model.train()  # the callback may have switched to eval mode
            due = time.monotonic() - saved_at >= run.save_seconds or step == recipe.steps
            if checkpoint and due and distributed.rank() == 0:
                run.save(state, checkpoint)
                saved_at = time.monotonic()

    if state.best_weights:
        model.load_state_dict(state.best_weights)
    model.zero_grad()
    model.eval()
    return history


def skip(stream: Iterator[Any], count: int) -> None:
    """On resuming, the batches of the finished steps are drawn again and thrown away."""
    with torch.random.fork_rng(devices=[]):
        for _ in range(count):
            next(stream, None)


def gradients_of(model: nn.Module) -> list[Tensor]:
    return [parameter.grad for parameter in model.parameters() if parameter.grad is not None]


def has_foreach(model: nn.Module) -> bool:
    return device_of(model).type != "mps"


def gradient_norm(model: nn.Module) -> Tensor:
    return nn.utils.get_total_norm(gradients_of(model), foreach=has_foreach(model))


def check_finite(
    model: nn.Module, loss: float, norm: Tensor, step: int, checkpoint: Path | None
) -> None:
    remedy = "lower the learning rate or lengthen the warm-up"
    if not math.isfinite(loss):
        problem = f"The loss became {loss}"
    elif norm.isfinite() or all(gradient.isfinite().all() for gradient in gradients_of(model)):
        return  # the norm of finite gradients can overflow, and clipping deals with that
    else:
        problem = f"The gradient became {float(norm)}"
        remedy += ", or look for a square root, logarithm or division at 0"
    kept = checkpoint is not None and checkpoint.exists()
    raise Diverged(
        f"{problem} at step {step}: {remedy}."
        + f" The last good checkpoint is {checkpoint}." * kept
    )


def optimizer_step(
    state: State, learning_rates: list[float], norm: Tensor, clip: float | None
) -> None:
    if clip is not None:
        parameters = state.model.parameters()
        nn.utils.clip_grads_with_norm_(parameters, clip, norm, foreach=has_foreach(state.model))
    groups = [group for optimizer in state.optimizers for group in optimizer.param_groups]
    for group, learning_rate in zip(groups, learning_rates, strict=True):
        group["lr"] = learning_rate
    for optimizer in state.optimizers:
        optimizer.step()


@torch.no_grad()
def validate(
    model: nn.Module, evaluate: Callable[[nn.Module], dict[str, float]]
) -> dict[str, float]:
    metrics = distributed.on_rank_zero(lambda: evaluate(model.eval()))
    model.train()
    return metrics
