"""The Transformer block (lectures 04 and 05). Every model in the course is a stack of these."""

from collections.abc import Callable
from dataclasses import dataclass, field

from torch import Tensor, nn

from course_lib.layers.cache import Cache
from course_lib.layers.masks import NO_MASK, Mask
from course_lib.layers.positions import NO_POSITIONS, Positions


@dataclass
class Trace:
    """Pass one to a model as `trace=`, and each block adds its own entry to these lists."""

    weights: list[Tensor] = field(default_factory=list)  # (batch, heads, queries, keys)
    cross_weights: list[Tensor] = field(default_factory=list)
    hidden_states: list[Tensor] = field(default_factory=list)  # a stack's input comes first
    keep_weights: bool = True  # without them, attention can use the fused kernel


class Block(nn.Module):
    """Self-attention, cross-attention if given, then feed-forward: each a residual sublayer."""

    def __init__(
        self,
        attention: nn.Module,
        feed_forward: nn.Module,
        make_norm: Callable[[], nn.Module],
        *,
        pre_norm: bool,
        cross_attention: nn.Module | None = None,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.pre_norm = pre_norm
        self.attention, self.attention_norm = attention, make_norm()
        self.cross_attention = cross_attention
        if cross_attention is not None:
            self.cross_attention_norm = make_norm()
        self.feed_forward, self.feed_forward_norm = feed_forward, make_norm()
        self.dropout = nn.Dropout(dropout)

    def sublayer(self, x: Tensor, layer: Callable[[Tensor], Tensor], norm: nn.Module) -> Tensor:
        """The residual connection and its normalization: "Add & Norm" in the paper."""
        if self.pre_norm:
            return x + self.dropout(layer(norm(x)))
        return norm(x + self.dropout(layer(x)))

    def forward(
        self,
        x: Tensor,  # (batch, length, width)
        *,
        mask: Mask = NO_MASK,
        positions: Positions = NO_POSITIONS,
        context: Tensor | None = None,  # the encoder's output, for cross-attention
        context_mask: Mask = NO_MASK,
        cache: Cache | None = None,
        trace: Trace | None = None,
    ) -> Tensor:
        if (context is None) != (self.cross_attention is None):
            raise ValueError("A block takes a context if, and only if, it has cross-attention.")
        tracing = trace is not None and trace.keep_weights

        def self_attention(x: Tensor) -> Tensor:
            output, weights = self.attention(
                x, mask=mask, positions=positions, cache=cache, need_weights=tracing
            )
            if trace is not None and tracing:
                trace.weights.append(weights)
            return output

        def cross_attention(x: Tensor) -> Tensor:
            assert self.cross_attention is not None
            output, weights = self.cross_attention(
                x, context, mask=context_mask, cache=cache, need_weights=tracing
            )
            if trace is not None and tracing:
                trace.cross_weights.append(weights)
            return output

        # The residual stream `x` is (batch, length, width) throughout.
        x = self.sublayer(x, self_attention, self.attention_norm)
        if context is not None:
            x = self.sublayer(x, cross_attention, self.cross_attention_norm)
        x = self.sublayer(x, self.feed_forward, self.feed_forward_norm)
        if trace is not None:
            trace.hidden_states.append(x)
        return x
