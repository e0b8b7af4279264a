"""Lectures 04 to 06."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from course_lib.grading import Mistake, Question
from course_lib.grading.authoring import normal
from course_lib.models import Config, VisionTransformer, count_parameters


def vit_size(side: int, patch: int, width: int, layers: int, classes: int) -> int:
    with torch.device("meta"):
        config = Config(width=width, layers=layers, position="learned")
        return count_parameters(VisionTransformer(config, side, patch, 3, classes))


def fold(patches: Tensor, channels: int, size: int) -> Tensor:
    return F.fold(patches.mT, size * round(patches.shape[1] ** 0.5), size, stride=size)


def highest(x: Tensor, padding: Tensor, filler: float = -math.inf) -> Tensor:
    return torch.where(padding[..., None], x, filler).amax(dim=1)


QUESTIONS = [
    Question(
        name="feed_forward_share",
        cases=lambda rng, _: [
            ("the usual sizes", {"width": 16, "ff_width": 64}),
            ("a narrow layer", {"width": 16, "ff_width": 8}),
        ],
        reference=lambda d, f: (2 * d * f + d + f) / (2 * d * f + f + 4 * d * d + 9 * d),
        mistakes=[
            Mistake(lambda d, f: f / (f + 2 * d), "Count the biases and the norms too."),
            Mistake(
                lambda d, f: (2 * d * f + d + f) / (2 * d * f + f + 4 * d * d + 5 * d),
                "The two LayerNorms have a gain and a shift each.",
            ),
        ],
    ),
    Question(
        name="max_pool",
        cases=lambda rng, _: [
            (
                "a padded batch",
                {"x": normal(rng, 2, 5, 6), "padding": torch.arange(5) < torch.tensor([[5], [1]])},
            )
        ],
        reference=highest,
        mistakes=[
            Mistake(lambda x, padding: x.amax(1), "Padded positions can still win."),
            Mistake(
                lambda x, padding: highest(x, padding, 0.0), "A zero beats every negative number."
            ),
        ],
    ),
    Question(
        name="image_of",
        cases=lambda rng, _: [
            ("a 3 by 3 grid", {"patches": normal(rng, 2, 9, 8), "channels": 2, "size": 2})
        ],
        reference=fold,
        mistakes=[
            Mistake(
                lambda p, channels, size: p.reshape(fold(p, channels, size).shape),
                "A reshape alone leaves the pixels in patch order. Permute first.",
            ),
            Mistake(
                lambda p, channels, size: fold(p, channels, size).mT,
                "Rows and columns are swapped.",
            ),
        ],
    ),
    Question(
        name="vit_parameters",
        cases=lambda rng, _: [
            ("ViT-B/16", {"side": 224, "patch": 16, "width": 768, "layers": 12, "classes": 1000})
        ],
        reference=vit_size,
        mistakes=[
            Mistake(
                lambda *s: vit_size(*s) - s[2],
                "You are one vector short. The class token has a position too.",
            ),
            Mistake(
                lambda *s: vit_size(*s) - 2 * s[2],
                "You are two vectors short. Did you count the final norm?",
            ),
            Mistake(lambda *s: vit_size(*s) - 2 * s[1] ** 2 * s[2], "A pixel has three colours."),
        ],
    ),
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
]
