"""A checkpoint's settings for generation: those that `generate` applies, and the others."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from course_lib.pretrained.hub import quiet_transformers

Processor = Callable[[Tensor, Tensor], Tensor]  # from the ids so far and the scores, to new scores

# Settings that change the scores of the next token, each with the value that changes nothing.
APPLIED = {
    "sequence_bias": None,
    "encoder_repetition_penalty": 1,
    "repetition_penalty": 1,
    "no_repeat_ngram_size": 0,
    "encoder_no_repeat_ngram_size": 0,
    "bad_words_ids": None,
    "min_length": 0,
    "min_new_tokens": 0,
    "forced_bos_token_id": None,
    "forced_eos_token_id": None,
    "exponential_decay_length_penalty": None,
    "suppress_tokens": None,
    "begin_suppress_tokens": None,
}
# Settings that choose a way of decoding. `generate` leaves that to its arguments.
STRATEGY = {"do_sample": False, "num_beams": 1, "temperature": 1, "top_k": 50, "top_p": 1}
STRATEGY |= {"length_penalty": 1}
# Settings that we do not build. Any other in generation_config.json that is unknown counts as one.
NOT_BUILT = {"typical_p": 1, "num_beam_groups": 1, "num_return_sequences": 1}
HARMLESS = (  # the ends of the names of settings that change no token, or that the caller replaces
    *("token_id", "version", "_config", "cache", "cache_len", "cache_implementation", "max_length"),
    *("max_new_tokens", "attentions", "states", "scores", "output_logits", "in_generate"),
    *("assistant", "assistant_tokens", "schedule", "threshold", "lookbehind", "compile"),
    *("low_memory", "chunk_size", "invalid_values", "num_tokens", "matching_ngram_size"),
)


@dataclass(frozen=True)
class GenerationSettings:
    applied: dict[str, Any]
    strategy: dict[str, Any]
    not_built: dict[str, Any]

    def processors(
        self, source: Tensor, prompt_length: int, new_tokens: int, ends: list[int]
    ) -> list[Processor]:
        """Make transformers' logits processors for one prompt, in the order that it runs them."""
        hf, on = quiet_transformers(), {"device": source.device}
        end = torch.tensor(ends, dtype=torch.long, device=source.device)
        forces_start = prompt_length == 1 and "forced_bos_token_id" in self.applied
        makers: dict[str, Callable[[Any], Processor]] = {
            "sequence_bias": hf.SequenceBiasLogitsProcessor,
            "encoder_repetition_penalty": lambda x: hf.EncoderRepetitionPenaltyLogitsProcessor(
                float(x), source
            ),
            "repetition_penalty": lambda x: hf.RepetitionPenaltyLogitsProcessor(float(x)),
            "no_repeat_ngram_size": hf.NoRepeatNGramLogitsProcessor,
            "encoder_no_repeat_ngram_size": lambda x: hf.EncoderNoRepeatNGramLogitsProcessor(
                x, source
            ),
            "bad_words_ids": lambda x: hf.NoBadWordsLogitsProcessor(x, end),
            "min_length": lambda x: hf.MinLengthLogitsProcessor(x, end, **on),
            "min_new_tokens": lambda x: hf.MinLengthLogitsProcessor(prompt_length + x, end, **on),
            "forced_bos_token_id": hf.ForcedBOSTokenLogitsProcessor,
            "forced_eos_token_id": lambda x: hf.ForcedEOSTokenLogitsProcessor(
                prompt_length + new_tokens, x, **on
            ),
            "exponential_decay_length_penalty": lambda x: hf.ExponentialDecayLengthPenalty(
                x, end, prompt_length
            ),
            "suppress_tokens": lambda x: hf.SuppressTokensLogitsProcessor(x, **on),
            "begin_suppress_tokens": lambda x: hf.SuppressTokensAtBeginLogitsProcessor(
                x,
                prompt_length + forces_start,
                **on,
            ),
        }
        return [makers[name](value) for name, value in self.applied.items()]


def read_generation_settings(found: dict[str, Any], is_own_file: bool) -> GenerationSettings:
    """Sort the settings of generation_config.json, or those in an older model's config.json."""

    def changed(neutral: dict[str, Any]) -> dict[str, Any]:
        return {k: found[k] for k, same in neutral.items() if found.get(k) not in (None, [], same)}

    applied = changed(APPLIED)
    if "min_new_tokens" in applied:  # it takes precedence
        applied.pop("min_length", None)
    known = {*APPLIED, *STRATEGY, *NOT_BUILT}
    unknown = [k for k in found if is_own_file and k not in known and not k.endswith(HARMLESS)]
    unknown += ["watermarking_config"]
    return GenerationSettings(
        applied, changed(STRATEGY), changed(dict.fromkeys(unknown, 0) | NOT_BUILT)
    )
