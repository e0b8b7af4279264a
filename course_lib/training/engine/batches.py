"""What the loop does with batches: drawing them, moving them to a device and splitting them.

A batch is a tensor, or a tuple, list or dict of tensors. Anything else in it is left as it is.
"""

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping
from typing import Any, Self

import torch
from torch import Tensor, nn


class PaddedBatch(tuple[Tensor, ...]):
    """A tuple of tensors that carries their padding masks, by each tensor's index in the tuple."""

    masks: dict[int, Tensor]

    def __new__(cls, tensors: Iterable[Tensor], masks: dict[int, Tensor] | None = None) -> Self:
        batch = super().__new__(cls, tensors)
        batch.masks = masks or {}
        return batch


def is_column(part: Any) -> bool:
    """A list of plain values with one for each row, such as the texts themselves."""
    return isinstance(part, list | tuple) and all(isinstance(x, str | int | float) for x in part)


def map_columns(batch: Any, change: Callable[[Any], Any]) -> Any:
    """The same structure, with `change` applied to each tensor and each list of plain values."""
    if isinstance(batch, Tensor) or is_column(batch):
        return change(batch)
    if isinstance(batch, Mapping):
        # A copy keeps the class, and so `batch.input_ids` on a tokenizer's output.
        changed = copy.copy(batch) if isinstance(batch, MutableMapping) else {}
        changed.update({name: map_columns(part, change) for name, part in batch.items()})
        return changed
    if not isinstance(batch, list | tuple):
        return batch
    parts = [map_columns(part, change) for part in batch]
    if isinstance(batch, PaddedBatch):
        return PaddedBatch(parts, map_columns(batch.masks, change))
    return batch._make(parts) if hasattr(batch, "_make") else type(batch)(parts)  # a namedtuple


def device_of(model: nn.Module) -> torch.device:
    return next(model.parameters(), torch.empty(0)).device  # a baseline may have no weights


def move(batch: Any, device: torch.device) -> Any:
    return map_columns(batch, lambda x: x.to(device) if isinstance(x, Tensor) else x)


def row_count(column: Any) -> int | None:
    return None if isinstance(column, Tensor) and column.ndim == 0 else len(column)


def count_rows(batch: Any) -> int:
    """The length of the batch's first tensor."""
    columns: list[Any] = []
    map_columns(batch, columns.append)
    lengths = (len(x) for x in columns if isinstance(x, Tensor) and x.ndim)
    if (rows := next(lengths, None)) is None:
        raise ValueError("To be split into micro-batches, a batch needs a tensor with rows.")
    return rows


def take_rows(batch: Any, rows: slice) -> Any:
    size = count_rows(batch)
    return map_columns(batch, lambda x: x[rows] if row_count(x) == size else x)


def endless(batches: Iterable[Any]) -> Iterator[Any]:
    """A DataLoader or a list is read epoch after epoch. An iterator can be read only once."""
    if isinstance(batches, Iterator):
        return batches
    if isinstance(batches, Tensor | Mapping) or not isinstance(batches, Iterable):
        raise TypeError(
            f"`batches` is a {type(batches).__name__}: give a DataLoader, or a list of batches."
        )
    return epochs(batches, seed=int(torch.randint(2**62, ())))


def epochs(batches: Iterable[Any], seed: int) -> Iterator[Any]:
    """Shuffling gets a random stream apart from dropout's, so that a resumed run can repeat it."""

    def read() -> Iterator[Any]:
        empty = False
        while not empty:
            empty = True
            for batch in batches:
                empty = False
                yield batch

    stream, state = read(), torch.Generator().manual_seed(seed).get_state()
    while True:
        with torch.random.fork_rng(devices=[]):
            torch.set_rng_state(state)
            batch = next(stream, None)
            state = torch.get_rng_state()
        yield batch
