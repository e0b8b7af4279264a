"""The checks of lecture 08's exercises."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from course_lib.grading import Mistake, Question
from course_lib.grading.authoring import mistakes, normal
from course_lib.layers import attention


def shift_right(target: Tensor, start: int, places: int = 1) -> Tensor:
    return target.roll(places, 1).index_fill(1, torch.tensor(0), start)


def cross_attend(
    x: Tensor, memory: Tensor, padding: Tensor, *matrices: Tensor, bug: str = ""
) -> Tensor:
    W_Q, W_K, W_V = matrices
    mask = None if bug == "no mask" else padding[:, None, :]
    scale = 1.0 if bug == "unscaled" else None
    return attention(x @ W_Q, memory @ W_K, memory @ W_V, mask, scale=scale)[0]


def one_vector(memory: Tensor, mask: Tensor, bug: str = "") -> tuple[Tensor, Tensor]:
    real = mask[:, 0].mT | (bug == "padding")
    total = (memory * real).sum(dim=1, keepdim=True)
    count = memory.shape[1] if bug == "divisor" else real.sum(dim=1, keepdim=True)
    return total / count, mask[..., :1]


def source_padding() -> Tensor:
    return torch.arange(5) < torch.tensor([[5], [3]])


QUESTIONS = [
    Question(
        name="cross_attend",
        cases=lambda rng, _: [
            (
                "3 target tokens and 5 source tokens",
                {"x": normal(rng, 2, 3, 4), "memory": normal(rng, 2, 5, 4)}
                | {"padding": source_padding()}
                | {name: normal(rng, 4, 4) / 2 for name in "QKV"},
            )
        ],
        reference=cross_attend,
        mistakes=mistakes(
            cross_attend,
            {
                "no mask": "The source's padding still gets weight.",
                "unscaled": "The scores are not divided by the square root of the width.",
            },
        ),
    ),
    Question(
        name="decoder_input",
        cases=lambda rng, _: [
            ("two targets", {"target": torch.tensor([[7, 8, 9, 3], [5, 3, 0, 0]]), "start": 2})
        ],
        reference=shift_right,
        mistakes=[
            Mistake(
                lambda t, start: shift_right(t, start, 0),
                "You replace the first token. The others must move right.",
            ),
            Mistake(
                lambda t, start: F.pad(t, (1, 0), value=start),
                "The last column is never read: drop it.",
            ),
        ],
    ),
    Question(
        name="one_vector",
        cases=lambda rng, _: [
            (
                "a padded batch",
                {"memory": normal(rng, 2, 5, 4), "mask": source_padding()[:, None, None]},
            )
        ],
        reference=one_vector,
        mistakes=mistakes(
            one_vector,
            {
                "padding": "The mean includes the padding.",
                "divisor": "Divide by each sentence's own number of real tokens.",
            },
        ),
    ),
    Question(
        name="brevity_penalty",
        cases=lambda rng, _: [
            ("a short translation", {"length": 8, "reference_length": 10}),
            ("a long one", {"length": 12, "reference_length": 10}),
        ],
        reference=lambda c, r: min(1.0, math.exp(1 - r / c)),
        mistakes=[
            Mistake(lambda c, r: math.exp(1 - r / c), "A long translation gets no bonus."),
            Mistake(lambda c, r: min(1.0, math.exp(1 - c / r)), "The ratio is upside down."),
        ],
    ),
]
