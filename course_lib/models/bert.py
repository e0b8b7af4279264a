"""BERT's encoder (Devlin et al. 2018): a post-norm stack with segment embeddings."""

import torch
from torch import Tensor, nn

from course_lib.layers import Trace
from course_lib.models.config import Config
from course_lib.models.stack import Stack, TokenEmbedding


class Bert(nn.Module):
    """Token ids (batch, length) to last hidden states (batch, length, width)."""

    def __init__(self, config: Config, segment_types: int = 2, pooler: bool = True) -> None:
        super().__init__()
        self.config = config
        self.arguments = {"segment_types": segment_types, "pooler": pooler}
        self.tokens = TokenEmbedding(config)
        self.segments = nn.Embedding(segment_types, config.width)
        nn.init.normal_(self.segments.weight, std=0.02)
        self.stack = Stack(config)
        self.pooler = nn.Linear(config.width, config.width) if pooler else None

    def forward(
        self,
        ids: Tensor,
        *,
        padding: Tensor | None = None,
        segments: Tensor | None = None,  # token type ids: 0 for a pair's first text, else 1
        trace: Trace | None = None,
    ) -> Tensor:
        if segments is None:
            segments = torch.zeros_like(ids)
        x = self.tokens(ids) + self.segments(segments)
        return self.stack(x, padding=padding, trace=trace)

    def pool(self, hidden: Tensor) -> Tensor:
        """One vector for the whole input, tanh(W h_0 + b), from the [CLS] token."""
        if self.pooler is None:
            raise ValueError("This checkpoint has no pooler: use hidden[:, 0] or mean_pool.")
        return torch.tanh(self.pooler(hidden[:, 0]))
