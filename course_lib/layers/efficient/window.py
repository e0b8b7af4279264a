"""Sparse attention: a sliding window, and a few global tokens (Beltagy et al. 2020).

Token i may attend to token j if |i - j| <= window, or if either is among the first `global_tokens`.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from course_lib.layers.cache import Cache
from course_lib.layers.masks import Mask, real_new_tokens
from course_lib.layers.multi_head import attention, fused_attention, repeat_kv
from course_lib.layers.positions import Positions


@dataclass(frozen=True)
class Pattern:
    window: int
    global_tokens: int
    causal: bool

    def allows(self, queries: Tensor, keys: Tensor) -> Tensor:
        """From the position ids (..., queries) and (..., keys), with -1 at padding, to a mask."""
        i, j = queries[..., :, None], keys[..., None, :]
        linked = ((i - j).abs() <= self.window) | (torch.minimum(i, j) < self.global_tokens)
        return linked & (i >= 0) & (j >= 0) & ((j <= i) | (not self.causal))


def window_attention(
    query: Tensor,  # (batch, heads, length, head_width)
    key: Tensor,
    value: Tensor,
    places: Tensor,  # (batch, length): 0, 1, 2, ..., then -1 at padding
    pattern: Pattern,
) -> Tensor:
    """Cut the queries into blocks of one window, and show each only the keys that it can reach."""
    length, count = query.shape[2], pattern.global_tokens
    size = min(pattern.window, length)
    fill, ahead = -length % size, 0 if pattern.causal else size

    def blocks(x: Tensor, before: int = 0, after: int = 0, filler: int = 0) -> Tensor:
        x = F.pad(x, (0, 0, before, fill + after), value=filler)
        return x.unfold(2, before + size + after, size).mT  # (batch, heads, blocks, tokens, width)

    def in_reach(x: Tensor, local: Tensor, filler: int = 0) -> Tensor:
        near = blocks(local, size, ahead, filler)
        return torch.cat([x[:, :, None, :count].expand(-1, -1, near.shape[2], -1, -1), near], dim=3)

    at = places[:, None, :, None]
    only_local = at.masked_fill(at < count, -1)  # or a global key nearby would count twice
    allowed = pattern.allows(blocks(at, filler=-1)[..., 0], in_reach(at, only_local, -1)[..., 0])
    parts = blocks(query), in_reach(key, key), in_reach(value, value), allowed
    q, k, v, pairs = (x.transpose(1, 2).flatten(0, 1) for x in parts)  # blocks join the batch
    output = fused_attention(q, k, v, Mask(pairs=pairs))
    output = output.unflatten(0, (len(query), -1)).transpose(1, 2).flatten(2, 3)[:, :, :length]
    if count and not pattern.causal:  # the few global queries see every key
        pairs = pattern.allows(places[:, :count], places)[:, None]
        first = fused_attention(query[:, :, :count], key, value, Mask(pairs=pairs))
        output = torch.cat([first, output[:, :, count:]], dim=2)
    return output


def take(x: Tensor, order: Tensor) -> Tensor:
    """Reorder the tokens of (batch, heads, length, width), each row of the batch in its own way."""
    return x.take_along_dim(order[:, None, :, None], dim=2)


class SlidingWindowAttention(nn.Module):
    """The cache holds the global tokens and the last window, so its size is fixed."""

    def __init__(self, window: int, global_tokens: int = 0) -> None:
        super().__init__()
        self.window, self.global_tokens = window, global_tokens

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
        pattern = Pattern(self.window, self.global_tokens, mask.causal)
        query, key = (positions.scheme.rotate(x, positions) for x in (query, key))
        real = real_new_tokens(mask, key)
        past = cache.states.get(self) if cache else None
        latest = -1 if past is None else past[2].amax(dim=1, keepdim=True)
        position_ids = key_ids = torch.where(real, latest + real.cumsum(dim=1), -1)
        if past is not None:
            key, value = torch.cat([past[0], key], dim=2), torch.cat([past[1], value], dim=2)
            key_ids = torch.cat([past[2], position_ids], dim=1)
        if cache is not None:
            cache.states[self] = self.evict(key, value, key_ids)
        key, value = repeat_kv(key, query), repeat_kv(value, query)

        if need_weights or past is not None:
            allowed = pattern.allows(position_ids, key_ids)[:, None]
            output, weights = attention(query, key, value, allowed)
            return output, weights if need_weights else None
        if mask.padding is None:
            return window_attention(query, key, value, position_ids, pattern), None
        order = (~real).int().argsort(dim=1, stable=True)  # padding must not use up the window
        query, key, value = (take(x, order) for x in (query, key, value))
        output = window_attention(query, key, value, position_ids.gather(1, order), pattern)
        return take(output, order.argsort(dim=1)), None

    def evict(self, key: Tensor, value: Tensor, places: Tensor) -> tuple[Tensor, ...]:
        """Keep the global tokens and the last window. `places` are the keys' position ids."""
        is_global = (places >= 0) & (places < self.global_tokens)
        priority = places.masked_fill(is_global, torch.iinfo(places.dtype).max)
        room = min(places.shape[1], self.global_tokens + self.window)
        kept = priority.topk(room, dim=1).indices.sort(dim=1).values
        return take(key, kept), take(value, kept), places.gather(1, kept)
