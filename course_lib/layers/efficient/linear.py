"""Linear attention: with no softmax over the scores, (Q K^T) V can be computed as Q (K^T V).

A kind says what becomes of the queries and keys first, and what the sums are divided by.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from course_lib.layers.cache import Cache
from course_lib.layers.dot_product import masked_softmax, share_heads
from course_lib.layers.efficient.causal import chunked
from course_lib.layers.masks import Mask, real_new_tokens
from course_lib.layers.positions import Positions


class LinearAttention(nn.Module):
    """The cache holds two sums of a fixed size: the state, and the total for the divisor."""

    def features(self, query: Tensor, key: Tensor, real: Tensor) -> tuple[Tensor, Tensor]:
        raise NotImplementedError

    def counted(self, key: Tensor, real: Tensor) -> Tensor:
        """What each token adds to the total."""
        return key

    def divisor(self, query: Tensor, total: Tensor) -> Tensor:
        """By default the sum of a query's similarities, so that its weights sum to 1."""
        similarity = (query * total).sum(dim=-1, keepdim=True)
        return torch.where(similarity > 1e-18, similarity, 1.0)  # a query that sees nothing

    def forward(
        self,
        query: Tensor,  # (batch, heads, length, head_width)
        key: Tensor,
        value: Tensor,
        *,
        mask: Mask,
        positions: Positions,
        cache: Cache | None,
        need_weights: bool,
    ) -> tuple[Tensor, Tensor | None]:
        if need_weights and cache is not None:
            raise ValueError("Linear attention keeps no old keys: trace it without a cache.")
        key, value = share_heads(key, query), share_heads(value, query)
        real = real_new_tokens(mask, key)[:, None, :, None]
        state, past_total = cache.states.get(self, (None, 0)) if cache else (None, 0)

        # Sums over thousands of tokens need more than the three digits of half precision.
        given, wide = value.dtype, torch.promote_types(value.dtype, torch.float32)
        with without_autocast(value):
            query, key = self.features(query.to(wide), key.to(wide), real)
            key, value = key * real, value.to(wide)
            counted = self.counted(key, real)
            total = past_total + counted.cumsum(2) if mask.causal else counted.sum(2, keepdim=True)
            divisor = self.divisor(query, total)
            # RoPE turns the features in the numerator only: turned, the divisor could be zero.
            query, key = (positions.scheme.rotate(x, positions) for x in (query, key))
            if mask.causal:
                sums, state = chunked(query, key, value, state)
            else:
                sums = query @ (key.mT @ value)
            if cache is not None and state is not None:
                cache.states[self] = (state, total[:, :, -1:].clone())
            weights = query @ key.mT / divisor if need_weights else None
        if weights is not None and mask.causal:
            weights = weights.tril()
        return (sums / divisor).to(given), weights


def without_autocast(x: Tensor) -> torch.autocast:
    return torch.autocast("cpu" if x.is_meta else x.device.type, enabled=False)


class KernelAttention(LinearAttention):
    """Katharopoulos et al. 2020: elu + 1 makes every feature positive, and so every weight."""

    def features(self, query: Tensor, key: Tensor, real: Tensor) -> tuple[Tensor, Tensor]:
        return F.elu(query) + 1, F.elu(key) + 1


def random_features(x: Tensor, projection: Tensor) -> Tensor:
    """With Gaussian rows in `projection`, the product of q's and k's averages exp(q . k)."""
    exponent = x @ projection.T - x.square().sum(dim=-1, keepdim=True) / 2
    return exponent.exp() / math.sqrt(len(projection))


class PerformerAttention(LinearAttention):
    """Choromanski et al. 2020: an estimate of softmax attention. The features are drawn once."""

    projection: Tensor

    def __init__(self, head_width: int, features: int) -> None:
        super().__init__()
        self.register_buffer("projection", torch.randn(features, head_width))

    def features(self, query: Tensor, key: Tensor, real: Tensor) -> tuple[Tensor, Tensor]:
        scale, projection = query.shape[-1] ** -0.25, self.projection.to(query.dtype)
        # Any factor on a query's features cancels, so softmax can keep them from underflowing.
        query = (scale * query @ projection.T).softmax(dim=-1)
        return query, random_features(scale * key, projection)


class TwoSoftmaxAttention(LinearAttention):
    """Shen et al. 2021: a softmax over each query's features, and one over the keys' positions."""

    def features(self, query: Tensor, key: Tensor, real: Tensor) -> tuple[Tensor, Tensor]:
        return query.softmax(dim=-1), masked_softmax(key.mT, real.mT).mT

    def forward(self, *heads: Tensor, mask: Mask, **options: Any) -> tuple[Tensor, Tensor | None]:
        if mask.causal:
            raise ValueError("Two-softmax attention sees every position, and has no causal form.")
        return super().forward(*heads, mask=mask, **options)


class CosineAttention(LinearAttention):
    """Mongaras et al. 2024: cosines, over a learned power of the number of tokens in view."""

    def __init__(self, heads: int) -> None:
        super().__init__()
        self.power = nn.Parameter(torch.full((heads, 1, 1), 0.5))

    def features(self, query: Tensor, key: Tensor, real: Tensor) -> tuple[Tensor, Tensor]:
        return F.normalize(query, dim=-1), F.normalize(key, dim=-1)

    def counted(self, key: Tensor, real: Tensor) -> Tensor:
        return real.to(key.dtype)

    def divisor(self, query: Tensor, total: Tensor) -> Tensor:
        return total.clamp(min=1) ** self.power.sigmoid()
