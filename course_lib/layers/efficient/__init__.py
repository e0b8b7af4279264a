"""Kinds of attention whose cost grows in proportion to the length (lecture 09)."""

from course_lib.layers.efficient.causal import chunked, parallel, recurrent
from course_lib.layers.efficient.linear import (
    CosineAttention,
    KernelAttention,
    TwoSoftmaxAttention,
)
from course_lib.layers.efficient.performer import PerformerAttention, random_features
from course_lib.layers.efficient.window import Pattern, SlidingWindowAttention, window_attention

__all__ = [
    "CosineAttention",
    "KernelAttention",
    "Pattern",
    "PerformerAttention",
    "TwoSoftmaxAttention",
    "SlidingWindowAttention",
    "chunked",
    "parallel",
    "random_features",
    "recurrent",
    "window_attention",
]
