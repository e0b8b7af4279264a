"""The checks of lecture 03's exercises."""

import math
from typing import Any

import torch
from torch import Tensor

from course_lib.grading import Mistake, Question
from course_lib.grading.authoring import mistakes, normal
from course_lib.layers import causal_mask
from course_lib.layers.positions import rope


def penalty(slopes: Tensor, length: int) -> Tensor:
    return -slopes[:, None, None] * (torch.arange(length)[:, None] - torch.arange(length)).abs()


def rope_half(x: Tensor, positions: Tensor, bug: str = "") -> Tensor:
    return rope(x, -positions if bug == "backwards" else positions, half_split=bug != "neighbours")


class SmallBaseRoPE:
    def __init__(self, width: int, heads: int, bug: str = "") -> None:
        self.bug = bug

    def scores(self, query: Tensor, key: Tensor) -> Tensor:
        length, width = query.shape[-2:]
        base = 10_000 if self.bug == "old base" else 10
        query, key = rope(torch.stack([query, key]), torch.arange(length), base)
        return query @ key.mT / (1 if self.bug == "unscaled" else width**0.5)


def scores_of(answer: Any, query: Any, key: Any) -> Any:
    return answer(16, 2).scores(query, key)


QUESTIONS = [
    Question(
        name="rope_half",
        cases=lambda rng, _: [
            ("5 tokens", {"x": normal(rng, 2, 3, 5, 8), "positions": torch.arange(4, 9)})
        ],
        reference=rope_half,
        mistakes=mistakes(
            rope_half,
            {
                "neighbours": "You pair neighbours, and not the two halves.",
                "backwards": "You rotate the other way: check the signs of the sines.",
            },
        ),
    ),
    Question(
        name="query_for_offset",
        cases=lambda rng, _: [
            ("three tokens back", {"key": torch.randn(8, generator=rng), "back": 3})
        ],
        reference=lambda key, back: rope(key, torch.tensor(-back)),
        mistakes=[
            Mistake(lambda key, back: rope(key, torch.tensor(back)), "That query looks ahead."),
            Mistake(lambda key, back: key, "That query likes its own position best."),
        ],
    ),
    Question(
        name="causal_alibi",
        cases=lambda rng, _: [("two heads", {"slopes": torch.tensor([0.5, 0.125]), "length": 4})],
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
        cases=lambda rng, _: [
            ("heads of width 8", {name: normal(rng, 1, 2, 5, 8) for name in ("query", "key")})
        ],
        reference=SmallBaseRoPE,
        probe=scores_of,
        mistakes=mistakes(
            SmallBaseRoPE,
            {
                "old base": "Those are the frequencies for a base of 10,000.",
                "unscaled": "The scores are still divided by the root of the head's width.",
            },
        ),
    ),
]
