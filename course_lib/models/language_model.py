"""The decoder-only family (lecture 07): GPT-2 and Llama are this class with different configs."""

from dataclasses import replace

from torch import Tensor, nn

from course_lib.layers import Cache, Trace
from course_lib.models.config import Config
from course_lib.models.embedding import OutputLayer, TokenEmbedding
from course_lib.models.stack import Stack


class LanguageModel(nn.Module):
    """Token ids (batch, length) to logits (batch, length, vocab_size) for each next token."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = replace(config, causal=True)
        self.arguments: dict[str, int] = {}  # what else a checkpoint needs to build it again
        self.tokens = TokenEmbedding(self.config)
        self.stack = Stack(self.config)
        self.output = OutputLayer(self.config)

    def forward(
        self,
        ids: Tensor,
        *,
        padding: Tensor | None = None,
        context: Tensor | None = None,  # an encoder's output, with cross-attention (lecture 08)
        context_padding: Tensor | None = None,
        cache: Cache | None = None,
        trace: Trace | None = None,
        last_only: bool = False,  # generation needs no logits for the earlier positions
    ) -> Tensor:
        hidden = self.stack(
            self.tokens(ids),
            padding=padding,
            context=context,
            context_padding=context_padding,
            cache=cache,
            trace=trace,
        )
        return self.output(hidden[:, -1:] if last_only else hidden, self.tokens)
