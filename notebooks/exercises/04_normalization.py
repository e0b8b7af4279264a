"""The checks of lecture 04's exercises."""

from typing import Any

import torch
from torch import Tensor, nn

from course_lib.grading import Mistake, Question
from course_lib.grading.authoring import integer, mistakes, normal, sizes, uniform
from course_lib.lecture.exercises.cases import drawn, normal_tensors
from course_lib.lecture.exercises.modules import module_question


class ZeroCentredNorm(nn.Module):
    def __init__(self, width: int, bug: str = "") -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.full((width,), float(bug == "ones")))
        self.bias, self.bug = nn.Parameter(torch.zeros(width)), bug

    def forward(self, x: Tensor) -> Tensor:
        dim, correction = 1 if self.bug == "length" else -1, int(self.bug == "n - 1")
        variance, mean = torch.var_mean(x, dim, keepdim=True, correction=correction)
        gain = self.weight if self.bug == "plain gain" else 1 + self.weight
        root = variance.sqrt() + 1e-5 if self.bug == "eps outside" else (variance + 1e-5).sqrt()
        return gain * (x - mean) / root + self.bias


class DeepNorm:
    def __init__(self, width: int, bug: str = "") -> None:
        self.bug = bug

    def sublayer(self, x: Tensor, f: Any, norm: Any) -> Tensor:
        if self.bug == "branch":
            return norm(x + 8 * f(x))
        return norm(8 * x + f(8 * x if self.bug == "both" else x))


def tokens_of_all_sizes(rng: torch.Generator) -> tuple[list[int], dict[str, Tensor]]:
    x = normal_tensors(rng, x="blw")["x"]
    x[:, 0] /= 30  # so small that the epsilon matters
    return [x.shape[-1]], {"x": x}


def rate_case(rng: torch.Generator, low: int, high: int) -> dict[str, int]:
    return {
        "step": integer(rng, low, high),
        "width": integer(rng, 4, 20),
        "warmup": integer(rng, 12, 20),
    }


def gradient_case(rng: torch.Generator, low: float, high: float) -> dict[str, Any]:
    gradients = [*normal_tensors(rng, matrix="ab", vector="c").values(), normal(rng, 2, 1, 2)]
    norm = nn.utils.get_total_norm(gradients).item()
    return {
        "gradients": gradients[: integer(rng, 2, 3)],
        "max_norm": norm * uniform(rng, low, high),
    }


def sublayer_of(answer: Any, x: Any) -> Any:
    from course_lib.grading.probing import gradients

    result = answer(8).sublayer(x.requires_grad_().clone(), torch.cos, torch.nn.LayerNorm(8))
    return {"the result": result} | gradients(result, {"x": x})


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
        cases=drawn(lambda rng: normal_tensors(rng, train="af", test="bf")),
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
        tokens_of_all_sizes,
        {
            "length": "The statistics run over each token's features, the last dimension.",
            "n - 1": "`var` divides by n - 1 unless you pass correction=0.",
            "plain gain": "The gain is `1 + self.weight`.",
            "ones": "`self.weight` starts at 0, so that the gain starts at 1.",
            "eps outside": "The epsilon is added to the variance, under the square root.",
        },
        checks_start=True,
    ),
    Question(
        name="paper_rate",
        cases=drawn(
            {
                "a step in the warm-up": lambda rng: rate_case(rng, 1, 10),
                "a later step": lambda rng: rate_case(rng, 25, 60),
            }
        ),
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
        cases=drawn(lambda rng: {"x": normal(rng, *sizes(rng, 2, 2, 5), 8)}),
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
        cases=drawn(
            {
                "a large gradient": lambda rng: gradient_case(rng, 0.1, 0.4),
                "a small gradient": lambda rng: gradient_case(rng, 1.2, 3),
            }
        ),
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
