"""Small helpers for writing a `questions.py`."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any

import torch

from course_lib.grading.questions.question import Case, Mistake

Cases = Callable[[torch.Generator, bool], Iterable[tuple[str, Case]]]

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


def integer(rng: torch.Generator, low: int, high: int) -> int:
    """Draw a whole number from `low` to `high`, both included."""
    return int(torch.randint(low, high + 1, (), generator=rng))


def uniform(rng: torch.Generator, low: float, high: float) -> float:
    return low + (high - low) * torch.rand((), generator=rng).item()


def padding_mask(rng: torch.Generator, batch: int, length: int, least: int = 1) -> torch.Tensor:
    """Draw a mask that is True at the real tokens, of which each row has at least `least`.

    Every row has padding, and neighbouring rows have different amounts. The first row is padded on
    the right, the second on the left, and the others between their real tokens.
    """
    if length < least + 2:
        raise ValueError(f"Rows of {length} tokens leave no room for different amounts of padding.")
    counts = sizes(rng, length - least, least, length - 1)
    mask = torch.zeros(batch, length, dtype=torch.bool)
    for row in range(batch):
        inner = 1 + torch.randperm(length - 2, generator=rng)
        scattered = torch.cat([torch.tensor([0, length - 1]), inner])
        order = [torch.arange(length), torch.arange(length).flip(0), scattered][min(row, 2)]
        mask[row, order[: counts[row % len(counts)]]] = True
    return mask


def drawn_again(cases: Cases, times: int = 3) -> Cases:
    """Draw the hidden cases several times, so that no size or constant passes by luck."""

    def draw(rng: torch.Generator, hidden: bool) -> Iterator[tuple[str, Case]]:
        for _ in range(times if hidden else 1):
            yield from cases(rng, hidden)

    return draw


# A probe: its source travels in the hand-out, so it must stand alone.
def arguments_unchanged(answer: Callable[..., Any], /, **case: Any) -> dict[str, Any]:
    """Call the answer, and also report its arguments, which it must leave as they are."""
    result = {"the result": answer(*case.values())}
    return result | {f"the caller's `{name}` after the call": value for name, value in case.items()}


def mistakes(answer: Callable[..., Any], hints: Mapping[str, str]) -> list[Mistake]:
    """Make a mistake for each `bug: hint`, by calling `answer` with that `bug=`."""
    return [Mistake(partial(answer, bug=bug), hint) for bug, hint in hints.items()]


def random_state(rng: torch.Generator, module: torch.nn.Module) -> dict[str, torch.Tensor]:
    """Draw weights for a probe to load. None is zero or one, where a mistake could hide."""
    return {name: normal(rng, *tensor.shape) / 2 for name, tensor in module.state_dict().items()}
