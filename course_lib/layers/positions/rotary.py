"""Rotary position embedding, RoPE (lecture 03; Su et al. 2021)."""

import torch
from torch import Tensor

from course_lib.layers.positions.scheme import Positions, PositionScheme, angles


def rotate_pairs(x: Tensor, cos: Tensor, sin: Tensor, *, half_split: bool = False) -> Tensor:
    """Rotate each pair of features by its own angle.

    The pairs are (0, 1), (2, 3), ... as in RoFormer, or with `half_split`, feature k and feature
    k + width / 2, as in Llama checkpoints.
    """
    first, second = x.chunk(2, dim=-1) if half_split else x.unflatten(-1, (-1, 2)).unbind(-1)
    rotated = [first * cos - second * sin, first * sin + second * cos]
    return torch.cat(rotated, dim=-1) if half_split else torch.stack(rotated, dim=-1).flatten(-2)


def rope(
    x: Tensor, positions: Tensor, base: float = 10_000.0, *, half_split: bool = False
) -> Tensor:
    """Rotate x, (..., length, head_width), to the given positions, (length,)."""
    dtype = torch.promote_types(x.dtype, torch.float32)
    angle = angles(positions.to(dtype), x.shape[-1], base)
    return rotate_pairs(x, angle.cos(), angle.sin(), half_split=half_split).to(x.dtype)


class Rotary(PositionScheme):
    def __init__(self, head_width: int, base: float = 10_000.0, half_split: bool = False) -> None:
        super().__init__()
        if head_width % 2:
            raise ValueError(
                f"RoPE rotates pairs, so the head width must be even, not {head_width}."
            )
        self.head_width, self.base, self.half_split = head_width, base, half_split

    def share(self, positions: Positions) -> Tensor:
        angle = angles(positions.query[:, None], self.head_width, self.base)
        return torch.stack([angle.cos(), angle.sin()])  # (2, batch, 1, length, pairs)

    def rotate(self, x: Tensor, positions: Positions) -> Tensor:
        if x.shape[-1] != self.head_width:  # a Performer's features (lecture 09)
            return rope(x, positions.query[:, None], self.base, half_split=self.half_split)
        assert positions.shared is not None
        cos, sin = positions.shared.to(x.dtype)
        return rotate_pairs(x, cos, sin, half_split=self.half_split)
