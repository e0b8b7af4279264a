"""Absolute positional encodings (lecture 02): a vector for each position, added to the input."""

import torch
from torch import Tensor, nn

from course_lib.layers.positions.scheme import Positions, PositionScheme, angles


def sinusoids(positions: Tensor, width: int, base: float = 10_000.0) -> Tensor:
    """(..., width): sin, cos, sin, cos, ... from the highest frequency to the lowest."""
    angle = angles(positions, width, base)
    return torch.stack([angle.sin(), angle.cos()], dim=-1).flatten(-2)


def precise(positions: Tensor, like: Tensor) -> Tensor:
    """Positions as floats, at least as precise as float32 and as `like`."""
    return positions.to(torch.promote_types(like.dtype, torch.float32))


def check_table_covers(positions: Positions, table: nn.Embedding) -> None:
    length, rows = positions.key.shape[1], table.num_embeddings
    if length > rows:
        raise ValueError(
            f"The learned position table ends at position {rows - 1}, but the sequence has "
            f"{length} tokens. Shorten it, or build the model with a larger max_length."
        )


class Sinusoidal(PositionScheme):
    """Vaswani et al. 2017."""

    def add_to_embeddings(self, x: Tensor, positions: Positions) -> Tensor:
        return x + sinusoids(precise(positions.query, x), x.shape[-1]).to(x.dtype)


class Learned(PositionScheme):
    """Learned position embeddings, as in BERT, GPT-2 and ViT."""

    def __init__(self, max_length: int, width: int) -> None:
        super().__init__()
        self.table = nn.Embedding(max_length, width)
        nn.init.normal_(self.table.weight, std=0.02)

    def add_to_embeddings(self, x: Tensor, positions: Positions) -> Tensor:
        check_table_covers(positions, self.table)
        return x + self.table(positions.query)  # (batch, length, width)
