"""The Performer (Choromanski et al. 2020): linear attention that estimates softmax attention."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from course_lib.layers.efficient.causal import as_chunks
from course_lib.layers.efficient.linear import LinearAttention
from course_lib.layers.masks import Mask
from course_lib.layers.positions import Positions

LOWEST = -1e30  # a logarithm of 0 that can be subtracted from itself


def log_features(x: Tensor, projection: Tensor) -> Tensor:
    return x @ projection.T - x.square().sum(dim=-1, keepdim=True) / 2


def random_features(x: Tensor, projection: Tensor) -> Tensor:
    """With Gaussian rows in `projection`, the product of q's and k's averages exp(q . k)."""
    return log_features(x, projection).exp() / math.sqrt(len(projection))


class PerformerAttention(LinearAttention):
    """The features are drawn once.

    A long key's features underflow. So, as in a stable softmax, each key's largest exponent is
    taken out, and each query measures those exponents against the largest one that it can see.
    """

    projection: Tensor

    def __init__(self, head_width: int, features: int) -> None:
        super().__init__()
        self.register_buffer("projection", torch.randn(features, head_width))

    def attend(
        self,
        stretch: tuple[Tensor, ...],
        mask: Mask,
        positions: Positions,
        memory: tuple[Tensor, ...],
        need_weights: bool,
    ) -> tuple[Tensor, Tensor | None, tuple[Tensor, ...]]:
        *heads, real = stretch
        query, key, value = (x.to(torch.promote_types(x.dtype, torch.float32)) for x in heads)
        scale, projection = query.shape[-1] ** -0.25, self.projection.to(query.dtype)
        query = (scale * query @ projection.T).softmax(dim=-1)  # any factor on a query cancels
        exponents = log_features(scale * key, projection)  # (batch, heads, length, features)
        own = exponents.detach().amax(dim=-1, keepdim=True)  # (batch, heads, length, 1)
        key, own = (exponents - own).exp() * real, own.masked_fill(~real, LOWEST)
        # RoPE rotates the features in the numerator only: rotated, the denominator could be zero.
        rotated_query, rotated_key = (positions.scheme.rotate(x, positions) for x in (query, key))

        if mask.causal:
            state, total, before = memory or (0.0, 0.0, torch.full_like(own[:, :, :1], LOWEST))
            seen = torch.cat([before, own], dim=2).cummax(dim=2).values
            sums, state = running_sums(rotated_query, rotated_key, value, own, seen, state)
            divisor, total = running_sums(query, key, torch.ones_like(own), own, seen, total)
            memory, largest = (state, total, seen[:, :, -1:].clone()), seen[:, :, 1:]
        else:
            largest = own.amax(dim=2, keepdim=True)
            factors = (own - largest).exp()
            sums = rotated_query @ (rotated_key.mT @ (factors * value))
            divisor = query @ (key.mT @ factors)
        divisor = torch.where(divisor > 1e-30, divisor, 1.0)  # a query that sees nothing

        weights = None
        if need_weights:
            weights = rotated_query @ rotated_key.mT * ratio(own.mT, largest) / divisor
            weights = weights.tril() if mask.causal else weights
        return sums / divisor, weights, memory


def ratio(exponent: Tensor, largest: Tensor) -> Tensor:
    """exp(exponent) / exp(largest). Only a masked pair could exceed 1, and it might overflow."""
    return (exponent - largest).clamp(max=0).exp()


def running_sums(
    query: Tensor, key: Tensor, value: Tensor, own: Tensor, seen: Tensor, state: Tensor | float
) -> tuple[Tensor, Tensor]:
    """`causal.chunks_together`, with key j weighted by exp(own[j] - seen[i + 1]) for query i.

    `seen` is the largest exponent before the first token, and then after each. A state is measured
    against the largest exponent at its time. Returns the sums, and the new state.
    """
    length, size = query.shape[2], min(64, query.shape[2])
    q, k, v, own = (as_chunks(x, size) for x in (query, key, value, own))
    seen = F.pad(seen, (0, 0, 0, -length % size), mode="replicate")
    at_borders, at_tokens = seen[:, :, ::size], as_chunks(seen[:, :, 1:], size)
    updates = k.mT @ (ratio(own, at_borders[:, :, 1:, None]) * v)
    updates = torch.cat([(torch.zeros_like(updates[:, :, 0]) + state)[:, :, None], updates], dim=2)
    states = (ratio(at_borders.mT, at_borders).tril() @ updates.flatten(-2)).view_as(updates)
    earlier = q @ states[:, :, :-1] * ratio(at_borders[:, :, :-1, None], at_tokens)
    within = (q @ k.mT * ratio(own.mT, at_tokens)).tril() @ v
    return (earlier + within).flatten(2, 3)[:, :, :length], states[:, :, -1]
