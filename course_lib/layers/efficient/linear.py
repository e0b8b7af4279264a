"""Linear attention: with no softmax over the scores, (Q K^T) V can be computed as Q (K^T V).

A subclass gives the feature map of the queries and keys, and the denominator.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from course_lib.layers.cache import Cache
from course_lib.layers.efficient.causal import chunks_together
from course_lib.layers.masks import Mask, real_new_tokens
from course_lib.layers.multi_head import masked_softmax, repeat_kv
from course_lib.layers.positions import Positions

SEGMENT = 1024  # tokens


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
        key, value = repeat_kv(key, query), repeat_kv(value, query)
        real = real_new_tokens(mask, key)[:, None, :, None]
        memory = cache.states.get(self, ()) if cache else ()

        # A long causal text goes in segments that fit in the CPU's cache.
        size = SEGMENT if mask.causal and not need_weights else max(query.shape[2], key.shape[2])
        segments = zip(*(x.split(size, dim=2) for x in (query, key, value, real)), strict=True)
        outputs = []
        for number, segment in enumerate(segments):
            segment_positions = positions.of_queries(slice(number * size, (number + 1) * size))
            with without_autocast(value):
                output, weights, memory = self.attend(
                    segment, mask, segment_positions, memory, need_weights
                )
            outputs.append(output.to(value.dtype))
        if cache is not None:
            cache.states[self] = memory
        return outputs[0] if len(outputs) == 1 else torch.cat(outputs, dim=2), weights

    def attend(
        self,
        stretch: tuple[Tensor, ...],
        mask: Mask,
        positions: Positions,
        memory: tuple[Tensor, ...],
        need_weights: bool,
    ) -> tuple[Tensor, Tensor | None, tuple[Tensor, ...]]:
        """`stretch` is one segment's query, key, value and padding mask."""
        *heads, real = stretch
        # Sums over thousands of tokens need more than the three digits of half precision.
        query, key, value = (x.to(torch.promote_types(x.dtype, torch.float32)) for x in heads)
        query, key = self.features(query, key, real)
        if mask.padding is not None:
            key = key * real

        state, past_total = memory or (None, 0)
        counted = self.counted(key, real)
        total = past_total + counted.cumsum(2) if mask.causal else counted.sum(2, keepdim=True)
        divisor = self.divisor(query, total)
        # RoPE rotates the features in the numerator only: rotated, the denominator could be zero.
        query, key = (positions.scheme.rotate(x, positions) for x in (query, key))
        if mask.causal:
            sums, state = chunks_together(query, key, value, state)
            memory = (state, total[:, :, -1:].clone())
        else:
            sums = query @ (key.mT @ value)

        weights = query @ key.mT / divisor if need_weights else None
        if weights is not None and mask.causal:
            weights = weights.tril()
        return sums / divisor, weights, memory


def without_autocast(x: Tensor) -> torch.autocast:
    return torch.autocast("cpu" if x.is_meta else x.device.type, enabled=False)


class KernelAttention(LinearAttention):
    """Katharopoulos et al. 2020: elu + 1 makes every feature positive, and so every weight."""

    def features(self, query: Tensor, key: Tensor, real: Tensor) -> tuple[Tensor, Tensor]:
        return F.elu(query).add_(1), F.elu(key).add_(1)


class TwoSoftmaxAttention(LinearAttention):
    """Shen et al. 2021: a softmax over each query's features, and one over the keys' positions."""

    def features(self, query: Tensor, key: Tensor, real: Tensor) -> tuple[Tensor, Tensor]:
        return query.softmax(dim=-1), masked_softmax(key.mT, real.mT).mT

    def forward(self, *heads: Tensor, mask: Mask, **options: Any) -> tuple[Tensor, Tensor | None]:
        if mask.causal:
            raise ValueError("The causal form of two-softmax attention is not implemented.")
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
