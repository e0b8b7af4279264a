"""The config's kinds of attention, and what each cannot be combined with (lecture 09)."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from torch import nn

from course_lib.layers import efficient
from course_lib.layers.softmax_attention import SoftmaxAttention

if TYPE_CHECKING:
    from course_lib.models.config import Config

ATTENTION_KINDS: dict[str, Callable[["Config", float], nn.Module]] = {
    "softmax": lambda c, scale: SoftmaxAttention(c.attention_dropout, scale),
    "window": lambda c, _: efficient.WindowAttention(c.window, c.global_tokens),
    "two_softmax": lambda c, _: efficient.TwoSoftmaxAttention(),
    "elu": lambda c, _: efficient.KernelAttention(),
    "cosine": lambda c, _: efficient.CosineAttention(c.heads),
    "performer": lambda c, _: efficient.PerformerAttention(c.width_per_head, c.random_features),
}

ABSOLUTE, ROTARY = ("none", "sinusoidal", "learned"), ("rope", "rope_half")
# Every other scheme adds a term for each pair of tokens, and only softmax attention forms them all.
POSITIONS_ALLOWED = {
    "window": ABSOLUTE + ROTARY,
    "two_softmax": ABSOLUTE,
    "elu": ABSOLUTE + ROTARY,
    "cosine": ABSOLUTE,
    "performer": ABSOLUTE + ROTARY,
}


def check_combination(c: "Config") -> None:
    if c.attention == "softmax":
        return
    if c.position not in POSITIONS_ALLOWED[c.attention]:
        raise ValueError(
            f"attention={c.attention!r} has no form with position={c.position!r}: "
            f"choose from {', '.join(POSITIONS_ALLOWED[c.attention])}."
        )
    if c.causal and c.attention == "two_softmax":
        raise ValueError(
            "attention='two_softmax' has no causal form, since its softmax over positions sees the "
            "future: choose 'elu'."
        )
    if c.attention_dropout:
        raise ValueError(f"attention={c.attention!r} has no attention_dropout: set it to 0.")
    if c.attention == "performer" and c.position in ROTARY and c.random_features % 2:
        raise ValueError("RoPE turns pairs of features, so random_features must be even.")
