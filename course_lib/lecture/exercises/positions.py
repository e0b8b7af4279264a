"""Lectures 02 and 03."""

import math

import torch
from torch import Tensor

from course_lib.grading import Mistake, Question
from course_lib.layers import causal_mask
from course_lib.layers.positions import rope, sinusoids
from course_lib.layers.positions.absolute import angles


def speeds(width: int) -> Tensor:
    return angles(torch.tensor(1), width)


def penalty(slopes: Tensor, length: int) -> Tensor:
    return -slopes[:, None, None] * (torch.arange(length)[:, None] - torch.arange(length)).abs()


QUESTIONS = [
    Question(
        name="wavelengths",
        cases=lambda rng, _: [("a width of 8", {"width": 8}), ("a width of 512", {"width": 512})],
        reference=lambda width: math.tau / speeds(width),
        mistakes=[
            Mistake(speeds, "Those are the frequencies, in radians a step."),
            Mistake(
                lambda width: 1 / speeds(width), "That many steps make one radian, not one turn."
            ),
        ],
    ),
    Question(
        name="sinusoid_dot",
        cases=lambda rng, _: [
            ("four offsets", {"offsets": torch.tensor([0, 1, -5, 40]), "width": 16})
        ],
        reference=lambda s, width: sinusoids(s + 3, width) @ sinusoids(torch.tensor(3), width),
        mistakes=[
            Mistake(
                lambda s, width: 2 * angles(s, width).cos().sum(1),
                "There is one term for each pair, not for each feature.",
            ),
            Mistake(
                lambda s, width: angles(s, width).cos().mean(1),
                "That is the cosine of the two encodings. The dot product is a sum.",
            ),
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
]
