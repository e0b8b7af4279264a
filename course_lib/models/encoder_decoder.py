"""The encoder-decoder family (lecture 08): the original Transformer and T5."""

from dataclasses import replace

from torch import Tensor, nn

from course_lib.layers import Trace
from course_lib.models.config import Config
from course_lib.models.language_model import LanguageModel
from course_lib.models.stack import Stack


class EncoderDecoder(nn.Module):
    """An encoder, and a decoder with cross-attention to it. They share their token embeddings.

    `target_ids` is the decoder's input, so it begins with `start_token`.
    """

    def __init__(self, config: Config, start_token: int, decoder_layers: int | None = None) -> None:
        super().__init__()
        self.config, self.start_token = config, start_token
        self.arguments = {"start_token": start_token, "decoder_layers": decoder_layers}
        self.encoder = Stack(replace(config, causal=False, cross_attention=False))
        self.decoder = LanguageModel(
            replace(config, cross_attention=True, layers=decoder_layers or config.layers)
        )

    def encode(
        self, source_ids: Tensor, *, padding: Tensor | None = None, trace: Trace | None = None
    ) -> Tensor:
        return self.encoder(self.decoder.tokens(source_ids), padding=padding, trace=trace)

    def forward(
        self,
        source_ids: Tensor,
        target_ids: Tensor,
        *,
        source_padding: Tensor | None = None,
        target_padding: Tensor | None = None,
        trace: Trace | None = None,  # records the decoder; `encode` takes its own
    ) -> Tensor:
        """Logits (batch, target length, vocab_size)."""
        context = self.encode(source_ids, padding=source_padding)
        return self.decoder(
            target_ids,
            padding=target_padding,
            context=context,
            context_padding=source_padding,
            trace=trace,
        )
