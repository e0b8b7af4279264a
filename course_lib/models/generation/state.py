"""The state of one batch during decoding: its input ids, its padding mask and its KV cache."""

import torch
from torch import Tensor

from course_lib.layers import Cache
from course_lib.models.encoder_decoder import EncoderDecoder
from course_lib.models.language_model import LanguageModel


class DecodingState:
    def __init__(
        self,
        model: LanguageModel | EncoderDecoder,
        ids: Tensor,
        padding: Tensor | None,
        use_cache: bool,
    ) -> None:
        self.context: Tensor | None = None
        self.context_padding: Tensor | None = None
        if isinstance(model, EncoderDecoder):
            self.context, self.context_padding = model.encode(ids, padding=padding), padding
            ids, padding = ids.new_full((len(ids), 1), model.start_token), None
            model = model.decoder
        self.decoder, self.prompt = model, ids
        if padding is not None:  # move it to the left, so that every prompt ends in the last column
            order = padding.int().argsort(dim=1, stable=True)
            ids, padding = ids.gather(1, order), padding.gather(1, order)
        self.input_ids, self.padding = ids, padding
        self.cache = Cache() if use_cache else None

    def next_logits(self) -> Tensor:
        """(batch, vocab_size). Call `append` before asking again."""
        logits = self.decoder(
            self.input_ids,
            padding=self.padding,
            context=self.context,
            context_padding=self.context_padding,
            cache=self.cache,
            last_only=True,
        )
        return logits[:, 0].float()

    def append(self, tokens: Tensor) -> None:
        column = tokens[:, None]
        if self.cache is not None:
            self.input_ids, self.padding = column, None
            return
        self.input_ids = torch.cat([self.input_ids, column], dim=1)  # no cache: every token again
        if self.padding is not None:
            self.padding = torch.cat(
                [self.padding, torch.ones_like(column, dtype=torch.bool)], dim=1
            )

    def select(self, rows: Tensor) -> None:
        """Go on with these rows of the batch, which may repeat."""
        for name in ("input_ids", "padding", "context", "context_padding"):
            if (tensor := getattr(self, name)) is not None:
                setattr(self, name, tensor[rows])
        if self.cache is not None:
            self.cache.select(rows)
