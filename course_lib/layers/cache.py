"""What a decoder remembers between calls, so that it reads each token once (lecture 07)."""

import torch
from torch import Tensor, nn


class Cache:
    """Pass one to successive calls of a causal model, each with the new tokens only.

    A layer files whatever it needs under itself: past keys and values, or a running sum.
    Every stored tensor has the batch first.
    """

    def __init__(self) -> None:
        self.length = 0
        self.padding: Tensor | None = None  # (batch, length), None while every token is real
        self.states: dict[nn.Module, tuple[Tensor, ...]] = {}

    def advance(self, new_tokens: int, padding: Tensor | None) -> Tensor | None:
        """Count the new tokens in, and return the padding of everything seen so far."""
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
