"""Position schemes (lectures 02 and 03). Read `scheme.py` first."""

from course_lib.layers.positions.absolute import Learned, Sinusoidal, sinusoids
from course_lib.layers.positions.biases import TUPE, ALiBi, T5Bias, alibi_slopes, t5_buckets
from course_lib.layers.positions.relative import DeBERTa, Shaw, TransformerXL
from course_lib.layers.positions.rotary import Rotary, rope
from course_lib.layers.positions.scheme import (
    NO_POSITIONS,
    Positions,
    PositionScheme,
    count_positions,
)

__all__ = [
    "ALiBi",
    "DeBERTa",
    "Learned",
    "NO_POSITIONS",
    "PositionScheme",
    "Positions",
    "Rotary",
    "Shaw",
    "Sinusoidal",
    "T5Bias",
    "TUPE",
    "TransformerXL",
    "alibi_slopes",
    "count_positions",
    "rope",
    "sinusoids",
    "t5_buckets",
]
