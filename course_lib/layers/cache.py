"""The KV cache (lecture 07): a decoder keeps past keys and values, and computes them only once."""

import torch
from torch import Tensor, nn


class Cache:
    """Pass one to successive calls of a causal model, each with the new tokens only.

    `states` has an entry for each layer: its keys and values or, in linear attention, its sums.
    Every stored tensor has the batch first.
    """

    def __init__(self) -> None:
        self.length = 0
        self.padding: Tensor | None = None  # (batch, length), None while every token is real
        self.states: dict[nn.Module, tuple[Tensor, ...]] = {}

    def advance(self, new_tokens: int, padding: Tensor | None) -> Tensor | None:
        """Add the new tokens to the length, and return the padding mask of all tokens so far."""
        if padding is not None and self.padding is None:
            self.padding = padding.new_ones(len(padding), self.length)
        if self.padding is not None:
            if padding is None:
                padding = self.padding.new_ones(len(self.padding), new_tokens)
            self.padding = torch.cat([self.padding, padding], dim=1)
        self.length += new_tokens
        return self.padding

    def select(self, rows: Tensor) -> None:
        """Keep these rows of the batch, in this order. Beam search repeats and drops rows."""
        if self.padding is not None:
            self.padding = self.padding[rows]
        for owner, state in self.states.items():
            self.states[owner] = tuple(tensor[rows] for tensor in state)
