"""The forward and backward passes of one step, with gradient accumulation and data parallelism.

Every rank draws the same batch and takes its own rows of it, in micro-batches. The gradient is
that of one process on the whole batch.
"""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from course_lib.devices import use_bfloat16
from course_lib.training.engine.batches import count_rows, device_of, move, take_rows
from course_lib.training.engine.distributed import rank, world_size

LossFunction = Callable[[nn.Module, Any], Tensor]


class Objective(nn.Module):
    """A model with its loss, so that DistributedDataParallel sees one call for any loss."""

    def __init__(self, model: nn.Module, loss_of: LossFunction) -> None:
        super().__init__()
        self.model, self.loss_of = model, loss_of

    def forward(self, batch: Any) -> Tensor:
        return self.loss_of(self.model, batch)


class Gradients:
    """Called on a batch, it leaves the gradient of its mean loss on the model and returns the loss.

    `count` says how many terms that mean has, so that each micro-batch gets the right weight.
    """

    def __init__(
        self,
        model: nn.Module,
        loss_of: LossFunction,
        count: Callable[[Any], int],
        accumulate: int,
        mixed_precision: bool,
    ) -> None:
        self.model, self.count, self.accumulate = model, count, accumulate
        self.device = device_of(model)
        self.mixed = mixed_precision and use_bfloat16(self.device)
        self.objective: nn.Module = Objective(model, loss_of)
        if world_size() > 1:  # a BERT's pooler, for one, may have no part in the loss
            self.objective = DistributedDataParallel(self.objective, find_unused_parameters=True)

    def micro_batches(self, batch: Any) -> list[tuple[Any, float]]:
        """This rank's micro-batches, each with its weight in the whole batch's loss."""
        total = world_size() * self.accumulate
        if total == 1:
            return [(batch, 1.0)]
        starts = range(rank(), min(total, count_rows(batch)), world_size())
        parts = [take_rows(batch, slice(start, None, total)) for start in starts]
        weighted = [(part, self.count(part) / self.count(batch)) for part in parts]
        # With no row of its own, a rank must still take part in averaging the gradients.
        return [(part, weight) for part, weight in weighted if weight] or [(batch, 0.0)]

    def __call__(self, batch: Any) -> float:
        self.model.zero_grad()
        parts, total = self.micro_batches(batch), torch.zeros((), device=self.device)
        for number, (part, weight) in enumerate(parts, start=1):
            wait = isinstance(self.objective, DistributedDataParallel) and number < len(parts)
            with self.objective.no_sync() if wait else nullcontext():  # type: ignore[operator]
                with torch.autocast(self.device.type, torch.bfloat16, enabled=self.mixed):
                    loss = weight * self.objective(move(part, self.device))
                (loss * world_size()).backward()  # the ranks' gradients are averaged, not added
            total += loss.detach()
        if world_size() > 1:
            torch.distributed.all_reduce(total)
        return total.item()
