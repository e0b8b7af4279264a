"""Generating text with a language model or an encoder-decoder."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from course_lib.layers.masks import check_padding
from course_lib.models.encoder_decoder import EncoderDecoder
from course_lib.models.generation.cached_attention import attention_overrides
from course_lib.models.generation.fused import FusedState, can_fuse
from course_lib.models.generation.fused_batch import FusedBatchState
from course_lib.models.generation.matvec import matvec_overrides
from course_lib.models.generation.prompts import (
    Prompts,
    as_batch,
    check_length,
    check_model,
    check_vocabulary,
)
from course_lib.models.generation.quick_sampling import QuickSampler
from course_lib.models.generation.sampling import next_token_probabilities, sample
from course_lib.models.generation.search import beam_search, decode_stepwise, plain_beam_search
from course_lib.models.generation.settings import Adjust, adjustment, unchanged, warn_of_unused
from course_lib.models.generation.shrinking import decode_unfinished_rows
from course_lib.models.generation.state import DecodingState
from course_lib.models.overrides import Override, is_untouched, overridden

__all__ = ["generate", "next_token_probabilities", "check_padding", "EncoderDecoder"]


def generate(
    model: nn.Module,
    ids: Prompts,
    max_new_tokens: int,
    *,
    padding: Tensor | None = None,
    temperature: float | None = None,
    top_k: int | None = None,
    top_p: float | None = None,
    generator: torch.Generator | None = None,
    beams: int | None = None,
    length_penalty: float = 1.0,
    end_tokens: Sequence[int] | None = None,
    use_cache: bool = True,
    checkpoint_settings: bool = True,
    set_finished_aside: bool = True,
) -> Tensor:
    """The prompts followed by their continuations, (batch, length).

    Decoding is greedy unless given a temperature, `top_k` or `top_p` to sample with, or `beams`.
    Prompts of unequal length come as lists, which are padded on the left, or with `padding`.
    A row stops at one of `end_tokens` (by default the model's own) and is then padded.
    For an encoder-decoder, `ids` is the source, and the prompt is the start token.
    A checkpoint's repetition penalty and the like apply, unless `checkpoint_settings` is False.
    With `set_finished_aside=False`, beam search takes the plain form of lecture 08.
    """
    model = check_model(model)
    if max_new_tokens < 0 or (beams is not None and beams < 1):
        raise ValueError("max_new_tokens cannot be negative, and beams must be at least 1.")
    sampling = temperature != 0 and (temperature, top_k, top_p) != (None, None, None)
    if sampling and beams is not None:
        raise ValueError("Beam search does not sample: give beams or sampling options, not both.")
    ends = list(model.config.end_tokens if end_tokens is None else end_tokens)
    pad_token = (
        model.config.pad_token if model.config.pad_token is not None else next(iter(ends), 0)
    )
    device = next(model.parameters()).device
    ids, padding = as_batch(ids, padding, pad_token, device)
    check_vocabulary(ids, model.config.vocab_size)
    can_end = any(token < model.config.vocab_size for token in ends)
    check_length(model, ids.shape[1], max_new_tokens, can_end)
    stops = torch.tensor(ends, dtype=torch.long, device=device)

    adjust: Adjust = unchanged
    if checkpoint_settings and (settings := getattr(model, "generation_settings", None)):
        given = {"temperature": temperature, "top_k": top_k, "top_p": top_p}
        warn_of_unused(settings, given, beams, length_penalty)
        if settings.applied:
            rows = prompts = [
                row if padding is None else row[padding[i]] for i, row in enumerate(ids)
            ]
            if isinstance(model, EncoderDecoder):
                prompts = [ids.new_tensor([model.start_token])] * len(ids)
            adjust = adjustment(settings, rows, prompts, max_new_tokens, ends)

    on_cpu = device.type == "cpu" and (generator is None or generator.device.type == "cpu")
    quick_sample = QuickSampler(len(ids), temperature or 1.0, top_k, top_p, generator)

    def choose(logits: Tensor, rows: Tensor | None = None) -> Tensor:
        if not sampling:
            return logits.argmax(dim=-1)
        if on_cpu:
            return quick_sample(logits, rows)
        return sample(next_token_probabilities(logits, temperature or 1.0, top_k, top_p), generator)

    is_one_text = len(ids) == 1 and padding is None and beams is None and use_cache
    fused = is_one_text and can_fuse(model, max_new_tokens)
    # A user's hook or layer may count on seeing the whole batch, and the plain KV cache.
    untouched = is_untouched(model)
    lean = untouched and use_cache and not fused
    fused_batch = lean and can_fuse(model, max_new_tokens, in_a_batch=True)
    shrinks = untouched and on_cpu and len(ids) > 1 and adjust is unchanged
    # After `model.compile()`, every new length of the KV cache would be compiled again.
    compiled = [m for m in model.modules() if m._compiled_call_impl is not None]
    overrides: list[Override] = [(module, "_compiled_call_impl", None) for module in compiled]
    if device.type == "cpu":
        overrides += matvec_overrides(model)
    if lean:
        overrides += attention_overrides(model)
    was_training = model.training
    model.eval()
    try:
        with torch.inference_mode(), overridden(overrides):
            state: DecodingState
            if fused:
                state = FusedState(model, ids, max_new_tokens)
            elif fused_batch:
                state = FusedBatchState(model, ids, padding)
            else:
                state = DecodingState(model, ids, padding, use_cache)
            if beams is None and shrinks:
                generated = decode_unfinished_rows(state, choose, max_new_tokens, stops, pad_token)
            elif beams is None:
                generated = decode_stepwise(state, adjust, choose, max_new_tokens, stops, pad_token)
            else:
                search = beam_search if set_finished_aside else plain_beam_search
                generated = search(
                    state, adjust, beams, length_penalty, max_new_tokens, stops, pad_token
                )
    finally:
        model.train(was_training)
    return torch.cat([state.prompt, generated], dim=1)
