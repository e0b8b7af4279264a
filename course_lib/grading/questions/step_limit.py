"""The limit on the optimizer steps of a student's training function."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from torch.optim import Optimizer
from torch.optim.optimizer import register_optimizer_step_pre_hook
from torch.utils.weak import WeakIdKeyDictionary


class TooManySteps(BaseException):
    """Not an Exception, which a training loop may catch."""


@contextmanager
def at_most(steps: int | None) -> Iterator[None]:
    """Limit the optimizer steps for each parameter, so that two optimizers may share a model."""
    if steps is None:
        yield
        return
    taken = WeakIdKeyDictionary()

    def count(optimizer: Optimizer, *arguments: Any) -> None:
        for parameter in {p for group in optimizer.param_groups for p in group["params"]}:
            taken[parameter] = taken.get(parameter, 0) + 1
            if taken[parameter] > steps:
                raise TooManySteps

    with register_optimizer_step_pre_hook(count):
        yield
