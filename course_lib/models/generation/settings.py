"""Following a checkpoint's own settings for generation, which `load_pretrained` attaches."""

import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

# From the tokens generated so far and the next token's scores, to new scores. With beam search,
# each prompt has several rows, which are adjacent.
Adjust = Callable[[Tensor, Tensor], Tensor]


def unchanged(generated: Tensor, scores: Tensor) -> Tensor:
    return scores


def warn_of_unused(
    settings: Any, sampling: dict[str, Any], beams: int | None, penalty: float
) -> None:
    """Name the settings that this call neither follows nor replaces with its own arguments."""
    if beams is not None:
        open_choices = ["length_penalty"] if penalty == 1 else []
    elif sampling["temperature"] == 0:
        open_choices = []
    elif any(value is not None for value in sampling.values()):
        open_choices = [name for name, value in sampling.items() if value is None]
    else:
        open_choices = list(settings.strategy)
    if unused := {name: x for name, x in settings.strategy.items() if name in open_choices}:
        warnings.warn(
            f"The checkpoint suggests {unused}, and generate decodes as its own arguments say. Pass"
            " temperature, top_k, top_p, beams or length_penalty; temperature=0 is greedy.",
            stacklevel=3,
        )
    if settings.not_built:
        warnings.warn(
            f"generate does not apply the checkpoint's {settings.not_built}: use transformers for"
            " those, or pass checkpoint_settings=False to do without all of its settings.",
            stacklevel=3,
        )


def adjustment(
    settings: Any, sources: list[Tensor], prompts: list[Tensor], new_tokens: int, ends: list[int]
) -> Adjust:
    """Apply the settings to each prompt alone, so that its batch and its padding do not matter."""
    processors = [
        settings.processors(source[None], len(prompt), new_tokens, ends)
        for source, prompt in zip(sources, prompts, strict=True)
    ]

    def adjust(generated: Tensor, scores: Tensor) -> Tensor:
        rows = []
        for row, (tokens, own) in enumerate(zip(generated, scores[:, None], strict=True)):
            index = row * len(prompts) // len(scores)
            for process in processors[index]:
                own = process(torch.cat([prompts[index], tokens])[None], own)
            rows.append(own)
        return torch.cat(rows)

    return adjust
