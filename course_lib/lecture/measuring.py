"""Time and memory. Lectures show times but test bytes, since a busy machine changes only times."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn


def median_seconds(work: Callable[[], Any], repeats: int = 5) -> float:
    times = []
    for _ in range(1 + repeats):  # the first call pays for set-up
        started = time.perf_counter()
        work()
        if torch.accelerator.is_available():
            torch.accelerator.synchronize()
        times.append(time.perf_counter() - started)
    return statistics.median(times[1:])


def bytes_kept_for_backward(model: nn.Module, *inputs: Tensor) -> int:
    """The size of the tensors that autograd saves in one forward pass, each counted once."""
    storages = {}

    def note(tensor: Tensor) -> Tensor:
        storages[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()
        return tensor.detach()

    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        model(*inputs)
    return sum(storage.nbytes() for storage in storages.values())
