"""The checks of lecture 04's exercises."""

from typing import Any

import torch
from torch import Tensor, nn

from course_lib.grading import Mistake, Question
from course_lib.grading.authoring import mistakes, normal
from course_lib.lecture.exercises.modules import module_question


class ZeroCentredNorm(nn.LayerNorm):
    def __init__(self, width: int, bug: str = "") -> None:
        super().__init__(width)
        self.bug = bug

    def forward(self, x: Tensor) -> Tensor:
        dim, correction = 1 if self.bug == "length" else -1, int(self.bug == "n - 1")
        variance, mean = torch.var_mean(x, dim, keepdim=True, correction=correction)
        gain = self.weight if self.bug == "plain gain" else 1 + self.weight
        return gain * (x - mean) / (variance + self.eps).sqrt() + self.bias


class DeepNorm:
    def __init__(self, width: int, bug: str = "") -> None:
        self.bug = bug

    def sublayer(self, x: Tensor, f: Any, norm: Any) -> Tensor:
        if self.bug == "branch":
            return norm(x + 8 * f(x))
        return norm(8 * x + f(8 * x if self.bug == "both" else x))


def sublayer_of(answer: Any, x: Any) -> Any:
    return answer(8).sublayer(x, torch.cos, torch.nn.LayerNorm(8))


def clipped(gradients: list[Tensor], max_norm: float, bug: str = "") -> list[Tensor]:
    if bug == "values":
        return [gradient.clamp(-max_norm, max_norm) for gradient in gradients]
    if bug == "separately":
        return [clipped([gradient], max_norm)[0] for gradient in gradients]
    factor = max_norm / nn.utils.get_total_norm(gradients)
    return [
        gradient * (factor if bug == "always" else factor.clamp(max=1)) for gradient in gradients
    ]


QUESTIONS = [
    Question(
        name="standardise_like",
        cases=lambda rng, _: [
            ("5 training rows", {"train": 3 * normal(rng, 5, 2) + 1, "test": normal(rng, 3, 2)})
        ],
        reference=lambda train, test: (test - train.mean(0)) / train.std(0, correction=0),
        mistakes=[
            Mistake(
                lambda train, test: (test - train.mean(0)) / train.std(0),
                "`std` divides by n - 1 unless you pass correction=0.",
            ),
            Mistake(
                lambda train, test: (test - test.mean(0)) / test.std(0, correction=0),
                "Those are the test data's own statistics.",
            ),
            Mistake(
                lambda train, test: (test - train.mean()) / train.std(correction=0),
                "Each feature needs its own mean and deviation.",
            ),
        ],
    ),
    module_question(
        "ZeroCentredNorm",
        ZeroCentredNorm,
        [6],
        lambda rng: [normal(rng, 2, 5, 6)],
        {
            "length": "The statistics run over each token's features, the last dimension.",
            "n - 1": "`var` divides by n - 1 unless you pass correction=0.",
            "plain gain": "The gain is `1 + self.weight`.",
        },
    ),
    Question(
        name="paper_rate",
        cases=lambda rng, _: [
            ("a step in the warm-up", {"step": 30, "width": 16, "warmup": 100}),
            ("a later step", {"step": 400, "width": 16, "warmup": 100}),
        ],
        reference=lambda step, d, warmup: (
            min(step / warmup, (warmup / step) ** 0.5) / (d * warmup) ** 0.5
        ),
        mistakes=[
            Mistake(
                lambda step, d, warmup: max(step**-0.5, step * warmup**-1.5) / d**0.5,
                "Take the smaller of the two branches.",
            ),
            Mistake(
                lambda step, d, warmup: min(step**-0.5, step * warmup**-1.5),
                "The factor for the width is missing.",
            ),
        ],
    ),
    Question(
        name="DeepNormBlock",
        cases=lambda rng, _: [("", {"x": normal(rng, 2, 3, 8)})],
        reference=DeepNorm,
        probe=sublayer_of,
        mistakes=mistakes(
            DeepNorm,
            {
                "branch": "The factor belongs to the stream, and not to the branch.",
                "both": "The branch reads `x` without the factor.",
            },
        ),
    ),
    Question(
        name="clipped",
        cases=lambda rng, _: [
            (situation, {"gradients": [normal(rng, 3, 4), normal(rng, 5)], "max_norm": limit})
            for situation, limit in (("a large gradient", 1.0), ("a small gradient", 50.0))
        ],
        reference=clipped,
        mistakes=mistakes(
            clipped,
            {
                "values": "That limits each entry. Scale the whole vector instead.",
                "separately": "Use one norm for the whole list, and not one for each tensor.",
                "always": "A gradient below the limit should stay as it is.",
            },
        ),
    ),
]
