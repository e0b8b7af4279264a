"""The five hooks through which position enters a Transformer. A scheme overrides some of them."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn


class PositionScheme(nn.Module):
    """On its own this is the scheme "none". A stack owns one scheme for all its layers."""

    has_value_term = False  # it needs the weights, which rules out the fused kernel

    def share(self, positions: "Positions") -> Tensor | None:
        """Computed once a forward pass, for all layers. The hooks find it in `positions.shared`."""
        return None

    def add_to_embeddings(self, x: Tensor, positions: "Positions") -> Tensor:
        return x

    def rotate(self, x: Tensor, positions: "Positions") -> Tensor:
        """Applied to the new queries and the new keys, (batch, heads, length, head_width)."""
        return x

    def scale(self, head_width: int) -> float:
        """The factor on q.k."""
        return head_width**-0.5

    def score_term(self, query: Tensor, key: Tensor, positions: "Positions") -> Tensor | None:
        """Added to the scores after they are scaled, (batch, heads, queries, keys)."""
        return None

    def value_term(self, weights: Tensor, positions: "Positions") -> Tensor:
        """Added to the heads' outputs, if `has_value_term`."""
        raise NotImplementedError


@dataclass(frozen=True)
class Positions:
    """The position ids of one forward pass. The batch dimension is 1 unless there is padding."""

    scheme: PositionScheme
    query: Tensor  # (batch, queries): the new tokens
    key: Tensor  # (batch, keys): the cached tokens, then the new ones
    shared: Tensor | None = None
    layer: int = 0

    def offsets(self) -> Tensor:
        """Key position minus query position, (batch, queries, keys)."""
        return self.key[:, None, :] - self.query[:, :, None]

    def of_queries(self, rows: slice) -> "Positions":
        """The same pass, for some of its new tokens only."""
        part = replace(self, query=self.query[:, rows])
        if part.query.shape == self.query.shape:
            return self
        return replace(part, shared=self.scheme.share(part))


def count_positions(
    scheme: PositionScheme,
    queries: int,
    keys: int | None = None,
    padding: Tensor | None = None,
    device: torch.device | None = None,
) -> Positions:
    """Number the tokens from 0. Padding is not counted, so it moves no real token."""
    keys = queries if keys is None else keys
    key = torch.arange(keys, device=device)[None]
    if padding is not None:
        key = torch.where(padding, padding.cumsum(dim=1) - 1, key)
    query = key[:, keys - queries :]
    return Positions(scheme, query, key, shared=scheme.share(Positions(scheme, query, key)))


def angles(positions: Tensor, width: int, base: float = 10_000.0) -> Tensor:
    """(..., width / 2): pair k rotates by base^(-2k / width) radians a position."""
    if width % 2:
        raise ValueError(
            f"Sines and cosines come in pairs, so the width must be even, not {width}."
        )
    # Half precision cannot tell position 257 from 256, so angles never use it.
    dtype = torch.promote_types(positions.dtype, torch.float32)
    two_k = torch.arange(0, width, 2, device=positions.device, dtype=dtype)
    frequencies = 1.0 / base ** (two_k / width)
    return positions[..., None].to(dtype) * frequencies


NO_POSITIONS = count_positions(PositionScheme(), 0)
