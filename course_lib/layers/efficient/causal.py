"""Four ways to compute the same sums, z_i = sum over j <= i of (q_i . k_j) v_j.

Queries and keys are (..., length, features), and values (..., length, width). The state is the sum
of k_j v_j^T over all the tokens so far, (..., features, width), however many those are.
"""

import torch
from torch import Tensor
from torch.nn import functional as F


def parallel(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """All at once, through the length x length matrix."""
    return (query @ key.mT).tril() @ value


def recurrent(
    query: Tensor, key: Tensor, value: Tensor, state: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """One token at a time, as an RNN. Returns the sums and the new state."""
    if state is None:
        state = value.new_zeros(*value.shape[:-2], key.shape[-1], value.shape[-1])
    outputs = []
    for q, k, v in zip(query.split(1, -2), key.split(1, -2), value.split(1, -2), strict=True):
        state = state + k.mT @ v
        outputs.append(q @ state)
    return torch.cat(outputs, dim=-2), state


def chunked(
    query: Tensor, key: Tensor, value: Tensor, state: Tensor | None = None, size: int = 64
) -> tuple[Tensor, Tensor]:
    """Parallel within each chunk of `size` tokens, and recurrent from chunk to chunk."""
    if state is None:
        state = value.new_zeros(*value.shape[:-2], key.shape[-1], value.shape[-1])
    outputs = []
    for q, k, v in zip(*(x.split(size, dim=-2) for x in (query, key, value)), strict=True):
        outputs.append(q @ state + parallel(q, k, v))  # the earlier chunks, then this one
        state = state + k.mT @ v
    return torch.cat(outputs, dim=-2), state


def chunks_together(
    query: Tensor, key: Tensor, value: Tensor, state: Tensor | None = None, size: int = 64
) -> tuple[Tensor, Tensor]:
    """`chunked` without its loop: the chunks are one more batch dimension, which is faster."""
    length = query.shape[-2]
    size = min(size, length)
    q, k, v = (as_chunks(x, size) for x in (query, key, value))  # (..., chunks, size, features)
    updates = k.mT @ v  # what each chunk adds to the state
    count = updates.shape[-3]
    earlier = updates.new_ones(count, count).tril(-1)
    states = (earlier @ updates.flatten(-2)).view_as(updates)  # as each chunk finds it
    if state is not None:
        states = states + state.unsqueeze(-3)
    sums = (q @ states + parallel(q, k, v)).flatten(-3, -2)
    return sums[..., :length, :], states[..., -1, :, :] + updates[..., -1, :, :]


def as_chunks(x: Tensor, size: int) -> Tensor:
    """The last chunk is filled up with zeros, which add nothing to any sum."""
    missing = -x.shape[-2] % size
    return (F.pad(x, (0, 0, 0, missing)) if missing else x).unflatten(-2, (-1, size))
