"""The checks of lecture 03's exercises."""

import math
from typing import Any

import torch
from torch import Tensor

from course_lib.grading import Mistake, Question
from course_lib.grading.authoring import integer, mistakes, normal, sizes
from course_lib.layers import causal_mask
from course_lib.layers.positions import rope
from course_lib.lecture.exercises.cases import drawn


def penalty(slopes: Tensor, length: int) -> Tensor:
    return -slopes[:, None, None] * (torch.arange(length)[:, None] - torch.arange(length)).abs()


def rope_half(x: Tensor, positions: Tensor, bug: str = "") -> Tensor:
    positions = {"backwards": -positions, "arange": torch.arange(len(positions))}.get(
        bug, positions
    )
    _, heads, length, width = x.shape
    divisor = {"model width": heads * width, "length": length}.get(bug, width)
    return rope(x, positions, 10_000 ** (width / divisor), half_split=bug != "neighbours")


class SmallBaseRoPE:
    def __init__(self, width: int, heads: int, bug: str = "") -> None:
        self.bug = bug

    def scores(self, query: Tensor, key: Tensor) -> Tensor:
        length, width = query.shape[-2:]
        base = 10_000 if self.bug == "old base" else 10
        positions = torch.arange(length)
        query = rope(query, positions, base)
        key = rope(key, -positions if self.bug == "opposite" else positions, base)
        return query @ key.mT / (1 if self.bug == "unscaled" else width**0.5)


def heads_of(rng: torch.Generator, *names: str) -> dict[str, Tensor]:
    batch, heads, length = sizes(rng, 3, 2, 5)
    width = 2 * integer(rng, 3, 8)
    return {name: normal(rng, batch, heads, length, width) for name in names}


def heads_and_positions(rng: torch.Generator) -> dict[str, Tensor]:
    case = heads_of(rng, "x")
    return case | {"positions": torch.tensor(sizes(rng, case["x"].shape[-2], 3, 40))}


def scores_of(answer: Any, query: Any, key: Any) -> Any:
    _, heads, _, head_width = query.shape
    return answer(heads * head_width, heads).scores(query, key)


QUESTIONS = [
    Question(
        name="rope_half",
        cases=drawn(heads_and_positions),
        reference=rope_half,
        mistakes=mistakes(
            rope_half,
            {
                "neighbours": "You pair neighbours, and not the two halves.",
                "backwards": "You rotate the other way: check the signs of the sines.",
                "arange": "You number the tokens yourself, and never use `positions`.",
                "model width": "The frequencies come from the head's width, not from the model's.",
                "length": (
                    "The frequencies come from the head's width, not from the sequence's length."
                ),
            },
        ),
    ),
    Question(
        name="query_for_offset",
        cases=drawn(
            lambda rng: {"key": normal(rng, 2 * integer(rng, 3, 8)), "back": integer(rng, 1, 9)}
        ),
        reference=lambda key, back: rope(key, torch.tensor(-back)),
        mistakes=[
            Mistake(lambda key, back: rope(key, torch.tensor(back)), "That query looks ahead."),
            Mistake(lambda key, back: key, "That query likes its own position best."),
        ],
    ),
    Question(
        name="causal_alibi",
        cases=drawn(
            lambda rng: {
                "slopes": torch.rand(integer(rng, 2, 4), generator=rng),
                "length": integer(rng, 5, 9),
            }
        ),
        reference=lambda s, n: penalty(s, n).masked_fill(~causal_mask(n), -math.inf),
        mistakes=[
            Mistake(penalty, "The bias is right, but later keys are not masked."),
            Mistake(
                lambda s, n: (-penalty(s, n)).masked_fill(~causal_mask(n), -math.inf),
                "Your bias rewards distance. It should be a penalty.",
            ),
            Mistake(
                lambda s, n: penalty(s, n).masked_fill(~causal_mask(n).T, -math.inf),
                "You hide the past. The row is the query.",
            ),
        ],
    ),
    Question(
        name="SmallBaseRoPE",
        cases=drawn(lambda rng: heads_of(rng, "query", "key")),
        reference=SmallBaseRoPE,
        probe=scores_of,
        mistakes=mistakes(
            SmallBaseRoPE,
            {
                "old base": "Those are the frequencies for a base of 10,000.",
                "unscaled": "The scores are still divided by the root of the head's width.",
                "opposite": "Queries and keys turn in the same direction.",
            },
        ),
        accepted={"dim=-2).flatten": "Queries and keys are reordered alike."},
    ),
]
