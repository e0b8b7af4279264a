"""Sequence classification: an encoder, mean pooling and a linear head (lecture 05)."""

from torch import Tensor, nn

from course_lib.layers import Trace
from course_lib.models.config import Config
from course_lib.models.stack import Stack, TokenEmbedding


def mean_pool(x: Tensor, padding: Tensor | None = None) -> Tensor:
    """The mean of the real tokens' vectors: (batch, length, width) to (batch, width)."""
    if padding is None:
        return x.mean(dim=1)
    real = padding[..., None]
    return x.masked_fill(~real, 0.0).sum(dim=1) / real.sum(dim=1).clamp(min=1)


class TextClassifier(nn.Module):
    """Token ids (batch, length) to logits (batch, classes)."""

    def __init__(self, config: Config, classes: int) -> None:
        super().__init__()
        self.config = config
        self.arguments = {"classes": classes}
        self.tokens = TokenEmbedding(config)
        self.stack = Stack(config)
        self.head = nn.Linear(config.width, classes)

    def forward(
        self, ids: Tensor, *, padding: Tensor | None = None, trace: Trace | None = None
    ) -> Tensor:
        hidden = self.stack(self.tokens(ids), padding=padding, trace=trace)
        return self.head(mean_pool(hidden, padding))
