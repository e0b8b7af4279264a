"""The decoder-only family (lecture 07): GPT-2 and Llama are this class with different configs."""

from dataclasses import replace

from torch import Tensor, nn

from course_lib.layers import Cache, Trace
from course_lib.models.config import Config
from course_lib.models.stack import Stack, TokenEmbedding


class LMHead(nn.Module):
    """Hidden states to logits, through its own matrix or, with weight tying, the embeddings'."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        tied = config.tie_embeddings
        self.linear = None if tied else nn.Linear(config.width, config.vocab_size, bias=False)
        self.factor = config.width**-0.5 if config.scale_output else 1.0

    def forward(self, hidden: Tensor, tokens: TokenEmbedding) -> Tensor:
        hidden = hidden * self.factor  # (batch, length, width)
        if self.linear is None:
            return hidden @ tokens.weight.T  # (batch, length, vocab_size)
        return self.linear(hidden)


class LanguageModel(nn.Module):
    """Token ids (batch, length) to logits (batch, length, vocab_size) for each next token."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = replace(config, causal=True)
        self.arguments: dict[str, int] = {}  # what else a checkpoint needs to build it again
        self.tokens = TokenEmbedding(self.config)
        self.stack = Stack(self.config)
        self.output = LMHead(self.config)

    def forward(
        self,
        ids: Tensor,  # (batch, length)
        *,
        padding: Tensor | None = None,
        context: Tensor | None = None,  # an encoder's output, with cross-attention (lecture 08)
        context_padding: Tensor | None = None,
        cache: Cache | None = None,
        trace: Trace | None = None,
        last_only: bool = False,  # generation needs no logits for the earlier positions
    ) -> Tensor:
        x = self.tokens(ids)  # (batch, length, width)
        hidden = self.stack(
            x,
            padding=padding,
            context=context,
            context_padding=context_padding,
            cache=cache,
            trace=trace,
        )
        if last_only:
            hidden = hidden[:, -1:]  # (batch, 1, width)
        return self.output(hidden, self.tokens)  # (batch, length, vocab_size)
