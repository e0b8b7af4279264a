"""Relative position embeddings: a vector for each offset between query and key (lecture 03).

Looking up a vector for every pair of tokens would take (queries, keys, head_width) numbers.
Instead each query is multiplied by every row of the table, and each pair gathers its product.
"""

import torch
from torch import Tensor, nn

from course_lib.layers.positions.absolute import precise, sinusoids
from course_lib.layers.positions.scheme import Positions, PositionScheme


def dot_with_rows(x: Tensor, table: Tensor, rows: Tensor) -> Tensor:
    """result[b, h, i, j] = x[b, h, i] . table[h, rows[b, i, j]]; heads may share the table."""
    products = x @ table.transpose(-2, -1)  # (batch, heads, length, rows of the table)
    return products.gather(-1, rows[:, None].expand(*x.shape[:3], -1))


def per_head(table: Tensor, head_width: int) -> Tensor:
    return table.unflatten(-1, (-1, head_width)).transpose(0, 1)  # (heads, rows, head_width)


def linear_layers(layers: int, inputs: int, outputs: int) -> nn.ModuleList:
    return nn.ModuleList(nn.Linear(inputs, outputs, bias=False) for _ in range(layers))


class Shaw(PositionScheme):
    """A learned vector for each clipped offset, added to keys and to values (Shaw et al. 2018)."""

    has_value_term = True

    def __init__(self, layers: int, head_width: int, max_offset: int) -> None:
        super().__init__()
        self.max_offset = max_offset
        shape = (layers, 2 * max_offset + 1, head_width)
        self.key_table = nn.Parameter(0.02 * torch.randn(shape))
        self.value_table = nn.Parameter(0.02 * torch.randn(shape))

    def share(self, positions: Positions) -> Tensor:
        return positions.offsets().clamp(-self.max_offset, self.max_offset) + self.max_offset

    def score_term(self, query: Tensor, key: Tensor, positions: Positions) -> Tensor:
        assert positions.shared is not None
        scaled_table = self.key_table[positions.layer] * self.scale(query.shape[-1])
        return dot_with_rows(query, scaled_table, positions.shared)

    def value_term(self, weights: Tensor, positions: Positions) -> Tensor:
        assert positions.shared is not None
        table = self.value_table[positions.layer]
        rows = positions.shared[:, None].expand_as(weights)
        weight_per_row = weights.new_zeros(*weights.shape[:3], len(table))
        return weight_per_row.scatter_add(-1, rows, weights) @ table


class TransformerXL(PositionScheme):
    """(q + u).k + (q + v).(W_R R), with R a fixed sinusoid of the offset (Dai et al. 2019)."""

    def __init__(self, layers: int, width: int, heads: int, head_width: int) -> None:
        super().__init__()
        self.width, self.head_width = width, head_width
        self.key = linear_layers(layers, width, heads * head_width)  # W_R
        self.u = nn.Parameter(torch.zeros(layers, heads, 1, head_width))
        self.v = nn.Parameter(torch.zeros(layers, heads, 1, head_width))

    def score_term(self, query: Tensor, key: Tensor, positions: Positions) -> Tensor:
        layer, farthest = positions.layer, key.shape[-2] - 1
        scale = self.scale(self.head_width)
        behind = torch.arange(-farthest, farthest + 1, device=key.device)  # every possible i - j
        encodings = sinusoids(precise(behind, key), self.width).to(key.dtype)
        table = per_head(self.key[layer](encodings), self.head_width) * scale
        on_position = dot_with_rows(query + self.v[layer], table, farthest - positions.offsets())
        on_content = (self.u[layer] * scale) @ key.transpose(-2, -1)
        return on_position + on_content


class DeBERTa(PositionScheme):
    """Disentangled attention: content-to-position and position-to-content (He et al. 2021)."""

    def __init__(self, layers: int, width: int, heads: int, head_width: int, span: int) -> None:
        super().__init__()
        self.span, self.head_width = span, head_width
        self.table = nn.Embedding(2 * span, width)
        self.key = linear_layers(layers, width, heads * head_width)
        self.query = linear_layers(layers, width, heads * head_width)

    def scale(self, head_width: int) -> float:
        return (3 * head_width) ** -0.5  # a sum of three dot products

    def share(self, positions: Positions) -> Tensor:
        return (self.span - positions.offsets()).clamp(0, 2 * self.span - 1)

    def score_term(self, query: Tensor, key: Tensor, positions: Positions) -> Tensor:
        assert positions.shared is not None
        rows, table = positions.shared, self.table.weight * self.scale(self.head_width)
        position_keys = per_head(self.key[positions.layer](table), self.head_width)
        position_queries = per_head(self.query[positions.layer](table), self.head_width)
        content_to_position = dot_with_rows(query, position_keys, rows)
        position_to_content = dot_with_rows(key, position_queries, rows.transpose(1, 2))
        return content_to_position + position_to_content.transpose(-2, -1)
