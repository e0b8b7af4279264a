"""Small helpers for writing a `questions.py`."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import torch

from course_lib.grading.questions.question import Mistake

# For `forbidden`. Every Transformer of the library runs its `Block`.
READY_MADE = (
    "torch.nn.functional.scaled_dot_product_attention",
    "torch.nn.MultiheadAttention",
    "torch.nn.TransformerEncoderLayer",
    "torch.nn.TransformerDecoderLayer",
    "course_lib.layers.attention",
    "course_lib.layers.MultiHeadAttention",
    "course_lib.layers.Block",
)


def normal(rng: torch.Generator, *shape: int) -> torch.Tensor:
    return torch.randn(shape, generator=rng)


def sizes(rng: torch.Generator, count: int, low: int, high: int) -> list[int]:
    """Draw sizes from `low` to `high`, all different, so that swapped dimensions show."""
    if count > high - low + 1:
        raise ValueError(f"There are not {count} different sizes from {low} to {high}.")
    return (low + torch.randperm(high - low + 1, generator=rng)[:count]).tolist()


def mistakes(answer: Callable[..., Any], hints: Mapping[str, str]) -> list[Mistake]:
    """Make a mistake for each `bug: hint`, by calling `answer` with that `bug=`."""
    return [Mistake(partial(answer, bug=bug), hint) for bug, hint in hints.items()]


def random_state(rng: torch.Generator, module: torch.nn.Module) -> dict[str, torch.Tensor]:
    """Draw weights for a probe to load. None is zero or one, where a mistake could hide."""
    return {name: normal(rng, *tensor.shape) / 2 for name, tensor in module.state_dict().items()}
