"""Lectures 07 and 08."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from course_lib.grading import Mistake, Question
from course_lib.grading.authoring import normal


def keep(logits: Tensor, k: int, filler: float = -math.inf, largest: bool = True) -> Tensor:
    best = logits.topk(k, largest=largest)
    return torch.full_like(logits, filler).scatter(-1, best.indices, best.values)


def shift_right(target: Tensor, start: int, places: int = 1) -> Tensor:
    return target.roll(places, 1).index_fill(1, torch.tensor(0), start)


QUESTIONS = [
    Question(
        name="keep_top_k",
        cases=lambda rng, _: [("three rows", {"logits": normal(rng, 3, 6), "k": 2})],
        reference=keep,
        mistakes=[
            Mistake(lambda x, k: keep(x, k, 0.0), "A logit of 0 still has a probability."),
            Mistake(lambda x, k: keep(x, k - 1), "The k-th largest should stay too."),
            Mistake(lambda x, k: keep(x, k, largest=False), "You keep the smallest."),
        ],
    ),
    Question(
        name="cache_bytes",
        cases=lambda rng, _: [
            ("GPT-2's sizes", {"layers": 12, "kv_heads": 12, "head_width": 64, "length": 1024})
        ],
        reference=lambda *sizes: 8 * math.prod(sizes),
        mistakes=[
            Mistake(lambda *sizes: 4 * math.prod(sizes), "Both keys and values are kept."),
            Mistake(lambda *sizes: 12 * math.prod(sizes), "Old queries are never needed again."),
            Mistake(lambda *sizes: 2 * math.prod(sizes), "That counts numbers, not bytes."),
        ],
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
