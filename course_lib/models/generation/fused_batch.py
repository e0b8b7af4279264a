"""The fused decoding step of `fused.py`, for a batch of texts with padding."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from course_lib.layers import Cache
from course_lib.layers.positions import Positions, Rotary, count_positions
from course_lib.models.generation.cached_attention import append_in_place
from course_lib.models.generation.matvec import head_product, joined_product, product_in_any_layout
from course_lib.models.generation.state import DecodingState


class FusedBatchBlock:
    def __init__(self, block: Any) -> None:
        attention, feed_forward = block.attention, block.feed_forward
        self.norms = block.attention_norm.forward, block.feed_forward_norm.forward
        self.qkv = joined_product(attention.query, attention.key, attention.value)
        self.output = product_in_any_layout(attention.output)
        self.down = product_in_any_layout(feed_forward.down)
        # Joining these two would copy half of the model, to save one call.
        self.gate = None if feed_forward.gate is None else product_in_any_layout(feed_forward.gate)
        self.up, self.activation = product_in_any_layout(feed_forward.up), feed_forward.activation
        self.kind, self.head_width = attention.kind, attention.head_width

    def __call__(
        self, x: Tensor, positions: Positions, bias: Tensor | None, cache: Cache
    ) -> Tensor:
        batch, kv, scheme = len(x), cache.states[self.kind][0].shape[1], positions.scheme
        heads = self.qkv(self.norms[0](x)).view(batch, -1, 1, self.head_width)
        queries_and_keys, values = heads[:, :-kv], heads[:, -kv:]
        if isinstance(scheme, Rotary):
            queries_and_keys = scheme.rotate(queries_and_keys, positions)
        keys, values = append_in_place(self.kind, queries_and_keys[:, -kv:], values, cache)
        # The queries that share a key-value head take the place of a sequence of queries.
        queries = queries_and_keys[:, :-kv].view(batch, kv, -1, self.head_width)
        scale = self.kind.scale or scheme.scale(self.head_width)
        mixed = F.scaled_dot_product_attention(queries, keys, values, bias, scale=scale)
        x = x.add_(self.output(mixed.reshape(batch, -1)))  # (batch, width)
        normed = self.norms[1](x)
        if self.gate is None:
            return x.add_(self.down(self.activation(self.up(normed))))
        return x.add_(self.down(self.activation(self.gate(normed)).mul_(self.up(normed))))


class FusedBatchState(DecodingState):
    """The prompts take the ordinary path, and every later token this one."""

    def __init__(self, model: Any, ids: Tensor, padding: Tensor | None) -> None:
        super().__init__(model, ids, padding, use_cache=True)
        self.blocks = [FusedBatchBlock(block) for block in model.stack.blocks]
        self.head = head_product(model.output, model.tokens)

    def next_logits(self) -> Tensor:
        assert self.cache is not None
        if not self.cache.length:
            return super().next_logits()
        stack, padding = self.decoder.stack, self.cache.advance(1, None)
        positions = count_positions(stack.position, 1, self.cache.length, padding)
        x = stack.position.add_to_embeddings(self.decoder.tokens(self.input_ids), positions)[:, 0]
        bias = None if padding is None else torch.where(padding, 0.0, -torch.inf)[:, None, None]
        for block in self.blocks:
            x = block(x, positions, bias, self.cache)
        return self.head(stack.final_norm(x))
