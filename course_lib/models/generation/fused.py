"""Decoding one text on the CPU with as few calls into torch as possible.

With one token, each call costs more than its arithmetic. So this does what `Stack` does for GPT-2
and Llama, with joined matrices and a KV cache that is allocated once. Tests hold the two equal.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from course_lib import layers
from course_lib.layers.multi_head import SoftmaxAttention
from course_lib.layers.positions import Learned, PositionScheme, Rotary, Sinusoidal, count_positions
from course_lib.layers.positions.absolute import check_table_covers
from course_lib.layers.positions.scheme import angles
from course_lib.models.generation.matvec import head_product, joined_product
from course_lib.models.generation.state import DecodingState
from course_lib.models.language_model import LanguageModel, LMHead
from course_lib.models.quantization import QuantizedEmbedding, QuantizedLinear
from course_lib.models.stack import Stack, TokenEmbedding

KNOWN = {
    *(LanguageModel, Stack, LMHead, TokenEmbedding, QuantizedEmbedding, QuantizedLinear),
    *(layers.Block, layers.MultiHeadAttention, layers.FeedForward, SoftmaxAttention),
    *(layers.LayerNorm, layers.RMSNorm, PositionScheme, Sinusoidal, Learned, Rotary),
    *(nn.Linear, nn.Embedding, nn.ModuleList, nn.Dropout, nn.Identity),
}
WORTH_FUSING = 16  # new tokens


def can_fuse(model: Any, new_tokens: int, *, in_a_batch: bool = False) -> bool:
    """Only for a model that computes what its config says, and that nobody is watching."""
    if type(model) is not LanguageModel or new_tokens < WORTH_FUSING:
        return False
    config, parts = model.config, list(model.modules())
    return (
        (in_a_batch or config.position in ("learned", "rope_half"))
        and config.norm_placement == "pre"
        and not (config.embedding_norm or config.cross_attention)
        and (in_a_batch or type(model.stack.position) in (Learned, Rotary))
        and all(type(part) in KNOWN and "forward" not in vars(part) for part in parts)
        and all(is_a_block_as_built(block) for block in model.stack.blocks)
        and not any(part._forward_hooks or part._forward_pre_hooks for part in parts)
        and not nn.modules.module._global_forward_hooks
        and all(p.dtype == torch.float32 and p.is_cpu for p in model.parameters())
        and not torch.is_autocast_enabled("cpu")
    )


def is_a_block_as_built(block: Any) -> bool:
    parts = [type(getattr(block, name, None)) for name in ("attention", "feed_forward")]
    if parts != [layers.MultiHeadAttention, layers.FeedForward]:
        return False
    linear = [*block.attention.children(), *block.feed_forward.children()]
    kinds = {type(layer) for layer in linear} - {SoftmaxAttention}
    return block.pre_norm and kinds in ({nn.Linear}, {QuantizedLinear})


def quick_norm(norm: Any) -> Callable[[Tensor], Tensor]:
    if type(norm) is not layers.RMSNorm:
        return norm.forward
    gain, zeros = norm.weight, torch.zeros_like(norm.weight)
    return lambda x: torch.addcmul(zeros, x, gain, value=(float(x @ x) / len(x) + norm.eps) ** -0.5)


class FusedBlock:
    def __init__(self, block: Any, past: tuple[Tensor, ...], capacity: int, scale: float) -> None:
        attention, feed_forward = block.attention, block.feed_forward
        self.norms = quick_norm(block.attention_norm), quick_norm(block.feed_forward_norm)
        self.qkv = joined_product(attention.query, attention.key, attention.value)
        self.output, self.down = joined_product(attention.output), joined_product(feed_forward.down)
        self.is_gated, self.activation = feed_forward.gate is not None, feed_forward.activation
        self.up = joined_product(*[feed_forward.gate] * self.is_gated, feed_forward.up)
        _, self.kv_heads, length, self.head_width = past[0].shape
        self.cache = past[0].new_empty(2, 1, self.kv_heads, capacity, self.head_width)
        self.cache[..., :length, :] = torch.stack(past)
        self.scale = attention.kind.scale or scale

    def __call__(self, x: Tensor, position: int, rotation: Tensor | None) -> Tensor:  # (width,)
        heads, kv = self.qkv(self.norms[0](x)).view(-1, self.head_width), self.kv_heads
        if rotation is not None:
            heads[:-kv] = heads[:-kv] @ rotation
        self.cache[:, 0, :, position] = heads[-2 * kv :].view(2, kv, -1)
        keys, values = self.cache[..., : position + 1, :]
        # The queries that share a key-value head take the place of a sequence of queries.
        queries = heads[: -2 * kv].view(1, kv, -1, self.head_width)
        mixed = F.scaled_dot_product_attention(queries, keys, values, scale=self.scale)
        x = x + self.output(mixed.reshape(-1))
        hidden = self.up(self.norms[1](x))
        if self.is_gated:
            gate, up = hidden.chunk(2)
            return x + self.down(self.activation(gate).mul_(up))
        return x + self.down(self.activation(hidden))


def rotation_matrix(scheme: Rotary, position: int) -> Tensor:
    """RoPE as one product, for the pairs (k, k + head_width / 2)."""
    angle = angles(torch.tensor(position), scheme.head_width, scheme.base)
    cos, sin = angle.cos().diag(), angle.sin().diag()
    return torch.cat([torch.cat([cos, sin], dim=1), torch.cat([-sin, cos], dim=1)])


class FusedState(DecodingState):
    """The prompt takes the ordinary path, and every later token this one."""

    def __init__(self, model: Any, ids: Tensor, new_tokens: int) -> None:
        super().__init__(model, ids, None, use_cache=True)
        self.model, self.last = model, ids.shape[1] + new_tokens
        self.blocks: list[FusedBlock] = []

    def take_over(self) -> None:
        assert self.cache is not None
        stack, states = self.model.stack, self.cache.states
        scale = stack.position.scale(self.model.config.width_per_head)
        self.blocks = [
            FusedBlock(block, states.pop(block.attention.kind), self.last, scale)
            for block in stack.blocks
        ]
        self.head = head_product(self.model.output, self.model.tokens)

    def next_logits(self) -> Tensor:
        assert self.cache is not None
        if not self.cache.length:
            return super().next_logits()
        if not self.blocks:
            self.take_over()
        position, scheme = self.cache.length, self.model.stack.position
        self.cache.advance(1, None)
        x, rotation = self.model.tokens(self.input_ids)[0, 0], None
        if isinstance(scheme, Rotary):
            rotation = rotation_matrix(scheme, position)
        else:
            check_table_covers(count_positions(scheme, 1, position + 1), scheme.table)
            x = x + scheme.table.weight[position]
        for block in self.blocks:
            x = block(x, position, rotation)
        return self.head(self.model.stack.final_norm(x))[None]
