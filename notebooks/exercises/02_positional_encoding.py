"""The checks of lecture 02's exercises."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from course_lib.grading import Mistake, Question
from course_lib.grading.authoring import integer, mistakes, normal, sizes
from course_lib.layers.positions import sinusoids
from course_lib.layers.positions.absolute import angles
from course_lib.lecture.exercises.cases import drawn
from course_lib.lecture.exercises.modules import module_question


def frequencies(width: int) -> Tensor:
    return angles(torch.tensor(1), width)


def as_tensor(answer: Any, width: int) -> Any:
    return torch.as_tensor(answer(width))


def encode_positions(positions: Tensor, width: int, bug: str = "") -> Tensor:
    angle = angles(positions, width, base=100 if bug == "exponent" else 10_000)
    pair = [angle.cos(), angle.sin()] if bug == "swapped" else [angle.sin(), angle.cos()]
    return torch.cat(pair, -1) if bug == "halves" else torch.stack(pair, -1).flatten(-2)


class BinaryPositions(nn.Module):
    def __init__(self, max_length: int, width: int, bug: str = "") -> None:
        super().__init__()
        bits = torch.arange(max_length)[:, None] // 2 ** torch.arange(width) % 2
        self.bits, self.bug = bits.flip(1) if bug == "reversed" else bits, bug

    def forward(self, x: Tensor) -> Tensor:
        return x * (self.bug != "replaces") + self.bits[: x.shape[1]]


def scattered_positions(rng: torch.Generator) -> dict[str, Any]:
    batch, length, pairs = sizes(rng, 3, 2, 7)
    return {"positions": torch.randint(60, (batch, length), generator=rng), "width": 2 * pairs}


def some_offsets(rng: torch.Generator) -> dict[str, Any]:
    offsets = [0, -5, *sizes(rng, integer(rng, 2, 5), 1, 40)]
    return {"offsets": torch.tensor(offsets), "width": 2 * integer(rng, 3, 9)}


def short_batch(rng: torch.Generator) -> tuple[list[int], dict[str, Tensor]]:
    batch, width = sizes(rng, 2, 2, 6)
    length = integer(rng, 2 ** (width - 1) + 1, 2**width)  # every bit is used
    return [length + integer(rng, 0, 1), width], {"x": normal(rng, batch, length, width)}


QUESTIONS = [
    Question(
        name="encode_positions",
        cases=drawn(scattered_positions),
        reference=encode_positions,
        mistakes=mistakes(
            encode_positions,
            {
                "halves": "Sines and cosines alternate: features 2k and 2k + 1 are one pair.",
                "swapped": "The sine comes first in each pair.",
                "exponent": "The exponent of pair k is 2k / width, not k / width.",
            },
        ),
    ),
    Question(
        name="wavelengths",
        cases=lambda rng, _: [("a width of 8", {"width": 8}), ("a width of 512", {"width": 512})],
        reference=lambda width: math.tau / frequencies(width),
        probe=as_tensor,
        mistakes=[
            Mistake(frequencies, "Those are the frequencies, in radians a step."),
            Mistake(
                lambda width: 1 / frequencies(width),
                "That many steps make one radian, not one turn.",
            ),
        ],
    ),
    Question(
        name="sinusoid_dot",
        cases=drawn(some_offsets),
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
    module_question(
        "BinaryPositions",
        BinaryPositions,
        short_batch,
        {
            "reversed": "Feature 0 gets bit 0, the one that flips at every step.",
            "replaces": "That is the encoding alone. Add it to `x`.",
        },
    ),
]
