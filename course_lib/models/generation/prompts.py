"""Checking what `generate` is given, so that a mistake is named before any work is done."""

import warnings
from collections.abc import Mapping, Sequence, Sized
from typing import Any

import torch
from torch import Tensor, nn

from course_lib.layers.masks import check_padding
from course_lib.layers.positions import TUPE, Learned
from course_lib.models.encoder_decoder import EncoderDecoder
from course_lib.models.language_model import LanguageModel

Prompts = Tensor | Sequence[Sequence[int]]
Generative = LanguageModel | EncoderDecoder


def check_model(model: nn.Module) -> Generative:
    if isinstance(model, Generative):
        return model
    if hasattr(model, "_orig_mod"):
        raise TypeError(
            "generate does not take the wrapper that torch.compile returns: give it the original"
            " model, `model._orig_mod`, which has the same weights."
        )
    raise TypeError(f"A {type(model).__name__} does not predict next tokens, so cannot generate.")


def holds_text(ids: Any) -> bool:
    return isinstance(ids, str) or (isinstance(ids, list | tuple) and any(map(holds_text, ids)))


def as_batch(
    ids: Prompts, padding: Tensor | None, pad_token: int, device: torch.device
) -> tuple[Tensor, Tensor | None]:
    if isinstance(ids, Mapping):
        raise TypeError("Give generate the token ids alone: tokenizer(...)['input_ids'].")
    if not isinstance(ids, Tensor):
        if holds_text(ids):
            raise TypeError("generate takes token ids, not text: give it [tokenizer.encode(text)].")
        if padding is not None or len(ids) == 0 or not all(isinstance(r, Sized) for r in ids):
            raise ValueError("Give a list of prompts, each a list of ids, and no padding with it.")
        longest = max(map(len, ids))
        padding = torch.tensor([[False] * (longest - len(row)) + [True] * len(row) for row in ids])
        ids = torch.tensor([[pad_token] * (longest - len(row)) + list(row) for row in ids])
    if ids.ndim != 2 or ids.numel() == 0:
        raise ValueError(f"Prompts must be (batch, length) and not empty, not {tuple(ids.shape)}.")
    if ids.dtype not in (torch.int64, torch.int32):
        raise TypeError(f"Token ids must be integers (torch.long), not {ids.dtype}.")
    if padding is None:
        return ids.to(device), None
    check_padding(padding, *ids.shape)
    if not padding.any(dim=1).all():
        raise ValueError("Every prompt needs at least one token.")
    return ids.to(device), None if padding.all() else padding.to(device)


def check_vocabulary(ids: Tensor, vocab_size: int) -> None:
    unknown = ids[(ids < 0) | (ids >= vocab_size)]
    if len(unknown):
        raise ValueError(
            f"The token id {int(unknown[0])} is outside the model's vocabulary, 0 to"
            f" {vocab_size - 1}: use the tokenizer that belongs to this model."
        )


def check_length(model: Generative, prompt: int, max_new_tokens: int, can_end: bool) -> None:
    """Where an end token may come before the position table ends, this is only a warning."""
    decoder = model.decoder if isinstance(model, EncoderDecoder) else model
    if not isinstance(decoder.stack.position, Learned | TUPE) or not max_new_tokens:
        return
    rows = decoder.stack.position.table.num_embeddings
    if prompt > rows:
        raise ValueError(
            f"The prompt has {prompt} tokens, and the model's position table has {rows} rows"
            " (max_length): shorten the prompt."
        )
    # The last new token is never an input. An encoder-decoder starts from its start token alone.
    room = rows if isinstance(model, EncoderDecoder) else rows - prompt + 1
    if max_new_tokens > room:
        problem = (
            f"The model's position table has {rows} rows (max_length), which leaves room for {room}"
            f" new tokens, not {max_new_tokens}: lower max_new_tokens."
        )
        if not can_end:
            raise ValueError(problem)
        warnings.warn(f"{problem} This call fails unless an end token comes first.", stacklevel=3)
