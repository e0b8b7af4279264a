"""The parts of a Transformer. They need torch alone."""

from course_lib.layers.block import Block, Trace
from course_lib.layers.cache import Cache
from course_lib.layers.feed_forward import FeedForward
from course_lib.layers.masks import Mask, causal_mask
from course_lib.layers.multi_head import MultiHeadAttention, attention
from course_lib.layers.norms import BatchNorm, LayerNorm, RMSNorm, layer_norm, rms_norm

__all__ = [
    "BatchNorm",
    "Block",
    "Cache",
    "FeedForward",
    "LayerNorm",
    "Mask",
    "MultiHeadAttention",
    "RMSNorm",
    "Trace",
    "attention",
    "causal_mask",
    "layer_norm",
    "rms_norm",
]
