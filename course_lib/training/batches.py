"""Turning examples into batches: shuffling, padding and padding masks."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from course_lib.datasets.vocabulary import PAD
from course_lib.training.engine.batches import PaddedBatch

Batch = tuple[Tensor, ...]
IGNORE = -100  # a target that cross-entropy skips


def pad(sequences: Sequence[Sequence[int]]) -> Tensor:
    """Ids of shape (batch, longest), padded on the right with PAD."""
    longest = max(1, *map(len, sequences))
    return torch.tensor([[*ids, *[PAD] * (longest - len(ids))] for ids in sequences])


def padding_mask(sequences: Sequence[Sequence[int]]) -> Tensor:
    """True at the real tokens of `pad(sequences)`. In some vocabularies, id 0 is a real token."""
    lengths = torch.tensor([len(ids) for ids in sequences])
    return torch.arange(max(1, int(lengths.max()))) < lengths[:, None]


def padding_of(batch: Batch, index: int = 0) -> Tensor:
    """The padding mask of `batch[index]`. A plain tuple has no masks, and so no padding."""
    if isinstance(batch, PaddedBatch):
        return batch.masks[index]
    return torch.ones_like(batch[index], dtype=torch.bool)


def shuffled_rows(
    count: int, batch_size: int, seed: int, lengths: Sequence[int] | None = None
) -> Iterator[list[int]]:
    """Row numbers for one batch after another, epoch after epoch.

    Given `lengths`, a batch holds rows of similar length, so that little of it is padding.
    """
    if count < 1 or batch_size < 1:
        raise ValueError(f"Cannot make batches of {batch_size} from {count} examples.")
    generator = torch.Generator().manual_seed(seed)
    pool_size = 20 * batch_size  # sorting small pools, not everything, keeps the batches varied
    while True:
        order = torch.randperm(count, generator=generator).tolist()
        if lengths is not None:
            pools = [order[start : start + pool_size] for start in range(0, count, pool_size)]
            order = [row for pool in pools for row in sorted(pool, key=lengths.__getitem__)]
        starts = range(0, count, batch_size)
        for index in torch.randperm(len(starts), generator=generator).tolist():
            yield order[starts[index] : starts[index] + batch_size]
