"""Attention for a decoding step, which neither copies the KV cache nor repeats its heads."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from torch import Tensor, nn

from course_lib.layers import Cache, Mask
from course_lib.layers.multi_head import SoftmaxAttention
from course_lib.layers.positions import (
    TUPE,
    ALiBi,
    Learned,
    Positions,
    PositionScheme,
    Rotary,
    Sinusoidal,
    T5Bias,
)
from course_lib.models.overrides import Override, is_plain

SPARE_TOKENS = 8
BIASES = (ALiBi, T5Bias, TUPE)
# The other schemes multiply each query head by a table of its own, or need the weights.
GROUPABLE = (PositionScheme, Sinusoidal, Learned, Rotary, *BIASES)


def append_in_place(
    attention: nn.Module, key: Tensor, value: Tensor, cache: Cache
) -> tuple[Tensor, Tensor]:
    """`update_cache`, with stored tensors that have room for later tokens."""
    end = cache.length
    start = end - key.shape[2]
    stored = cache.states.get(attention, (key[:, :, :0], value[:, :, :0]))
    if stored[0].shape[2] < end:
        capacity = end + max(SPARE_TOKENS, end // 4)
        larger = tuple(old.new_empty(*old.shape[:2], capacity, old.shape[3]) for old in stored)
        for new, old in zip(larger, stored, strict=True):
            new[:, :, :start] = old[:, :, :start]
        stored = cache.states[attention] = larger
    keys, values = stored
    keys[:, :, start:end], values[:, :, start:end] = key, value
    return keys[:, :, :end], values[:, :, :end]


def attend_in_groups(
    attention: SoftmaxAttention,
    query: Tensor,  # (batch, heads, queries, head_width)
    key: Tensor,  # (batch, kv_heads, new keys, head_width)
    value: Tensor,
    *,
    mask: Mask,
    positions: Positions,
    **options: Any,
) -> tuple[Tensor, Tensor | None]:
    """For one new token, the heads that share a key-value head become a sequence of queries."""
    batch, heads, queries, _ = query.shape
    kv_heads, scheme = key.shape[1], type(positions.scheme)
    is_plain_step = queries == 1 and mask.pairs is None and not options["need_weights"]
    if is_plain_step and kv_heads < heads and scheme in GROUPABLE:
        query, mask = (
            query.reshape(batch, kv_heads, heads // kv_heads, -1),
            Mask(padding=mask.padding),
        )
        if scheme in BIASES and (bias := positions.shared) is not None:
            positions = replace(positions, shared=bias.reshape(len(bias), *query.shape[1:3], -1))
    output, weights = SoftmaxAttention.forward(
        attention, query, key, value, mask=mask, positions=positions, **options
    )
    return output.reshape(batch, heads, queries, -1), weights


def attention_overrides(model: nn.Module) -> Iterator[Override]:
    for module in model.modules():
        if is_plain(module, SoftmaxAttention):
            yield module, "update_cache", partial(append_in_place, module)
            yield module, "forward", partial(attend_in_groups, module)
