"""Position biases: a number added to each attention score, whatever the tokens are (lecture 03).

The bias is the same in every layer, so each of them computes it once, in `share`.
"""

import math

import torch
from torch import Tensor, nn

from course_lib.layers.norms import LayerNorm
from course_lib.layers.positions.absolute import check_table_covers
from course_lib.layers.positions.scheme import Positions, PositionScheme


class SharedBias(PositionScheme):
    def score_term(self, query: Tensor, key: Tensor, positions: Positions) -> Tensor:
        assert positions.shared is not None
        return positions.shared.to(query.dtype)


def t5_buckets(
    offsets: Tensor, *, causal: bool, buckets: int = 32, max_distance: int = 128
) -> Tensor:
    """The bucket of each offset (key minus query): one each when near, ever wider when far."""
    if causal:
        distance, first = (-offsets).clamp(min=0), torch.zeros_like(offsets)
    else:
        buckets //= 2  # half for the keys behind, half for those ahead
        distance, first = offsets.abs(), (offsets > 0) * buckets
    exact = buckets // 2
    fraction = torch.log(distance.clamp(min=exact) / exact) / math.log(max_distance / exact)
    far = (exact + (fraction * (buckets - exact)).long()).clamp(max=buckets - 1)
    return first + torch.where(distance < exact, distance, far)


class T5Bias(SharedBias):
    """A learned number for each bucket and head (Raffel et al. 2020)."""

    def __init__(
        self, heads: int, causal: bool, buckets: int = 32, max_distance: int = 128
    ) -> None:
        super().__init__()
        exact = buckets // (2 if causal else 4)
        if not 0 < exact < max_distance:
            raise ValueError(f"{buckets} buckets do not suit a maximum distance of {max_distance}.")
        self.causal, self.buckets, self.max_distance = causal, buckets, max_distance
        self.table = nn.Embedding(buckets, heads)
        nn.init.zeros_(self.table.weight)

    def scale(self, head_width: int) -> float:
        return 1.0  # T5 leaves the scaling to the size of its initial query weights

    def share(self, positions: Positions) -> Tensor:
        bucket = t5_buckets(
            positions.offsets(),
            causal=self.causal,
            buckets=self.buckets,
            max_distance=self.max_distance,
        )
        return self.table(bucket).permute(0, 3, 1, 2)  # (batch, heads, queries, keys)


def alibi_slopes(heads: int) -> list[float]:
    """2^(-8r / heads) for r = 1..heads. Other head counts borrow from the next power of two."""
    power = 2 ** int(math.log2(heads))
    slopes = [2 ** (-8 * r / power) for r in range(1, power + 1)]
    between = [2 ** (-8 * (r - 0.5) / power) for r in range(1, heads - power + 1)]
    return slopes + between


class ALiBi(SharedBias):
    """A fixed penalty that grows with distance (Press et al. 2022).

    The paper is about decoders. In an encoder we penalise both directions alike, so this scheme
    cannot tell a sequence from its mirror image there.
    """

    def __init__(self, heads: int) -> None:
        super().__init__()
        self.slopes = alibi_slopes(heads)

    def share(self, positions: Positions) -> Tensor:
        distance = positions.offsets().abs()[:, None]  # (batch, 1, queries, keys)
        slopes = torch.tensor(self.slopes, device=distance.device)
        return -slopes[:, None, None] * distance


class TUPE(SharedBias):
    """Positions attend to positions, through projections of their own (Ke et al. 2021).

    A T5 bias is added. In an encoder, position 0 is taken to be the class token, and its row and
    column are replaced by learned numbers.
    """

    def __init__(
        self, max_length: int, width: int, heads: int, head_width: int, relative: T5Bias
    ) -> None:
        super().__init__()
        self.head_width = head_width
        self.table = nn.Embedding(max_length, width)
        self.norm = LayerNorm(width)
        self.query = nn.Linear(width, heads * head_width, bias=False)
        self.key = nn.Linear(width, heads * head_width, bias=False)
        self.relative = relative
        self.class_scores = None if relative.causal else nn.Parameter(torch.zeros(2, heads, 1, 1))

    def scale(self, head_width: int) -> float:
        return (2 * head_width) ** -0.5  # a sum of two dot products

    def project(self, positions: Tensor, projection: nn.Linear) -> Tensor:
        vectors = projection(self.norm(self.table(positions)))
        return vectors.unflatten(-1, (-1, self.head_width)).transpose(1, 2)

    def share(self, positions: Positions) -> Tensor:
        check_table_covers(positions, self.table)
        query = self.project(positions.query, self.query)  # (batch, heads, queries, head_width)
        key = self.project(positions.key, self.key)
        scores = query @ key.transpose(-2, -1) * self.scale(self.head_width)
        scores = scores + self.relative.share(positions)
        if self.class_scores is None:
            return scores
        from_class, to_class = self.class_scores
        scores = torch.where(positions.key[:, None, None, :] == 0, to_class, scores)
        return torch.where(positions.query[:, None, :, None] == 0, from_class, scores)
