"""Lectures 00 and 01."""

import torch

from course_lib.grading import Mistake, Question

QUESTIONS = [
    Question(
        name="mean_token",
        cases=lambda rng, _: [
            ("2 sequences of 5 tokens", {"x": torch.randn(2, 5, 3, generator=rng)})
        ],
        reference=lambda x: x.mean(1),
        mistakes=[
            Mistake(lambda x: x.mean(0), "That averages across the batch, mixing the sequences."),
            Mistake(lambda x: x.mean(2), "That averages each token's own features."),
            Mistake(lambda x: x.mean(), "Without `dim`, `mean` averages everything."),
        ],
    ),
    Question(
        name="all_dot_products",
        cases=lambda rng, _: [
            (
                "3 vectors against 5",
                {
                    "a": torch.randn(2, 3, 4, generator=rng),
                    "b": torch.randn(2, 5, 4, generator=rng),
                },
            )
        ],
        reference=lambda a, b: a @ b.mT,
        mistakes=[
            Mistake(lambda a, b: b @ a.mT, "The rows of the result should belong to `a`."),
            Mistake(
                lambda a, b: a @ b.reshape(len(b), b.shape[2], -1),
                "Reshaping is not transposing: it keeps the numbers in their old order.",
            ),
        ],
    ),
    Question(
        name="effective_tokens",
        cases=lambda rng, _: [
            ("positive weights", {"weights": torch.randn(2, 3, 5, generator=rng).softmax(-1)}),
            ("weights of exactly 0", {"weights": torch.tensor([[1.0, 0, 0], [0.5, 0.5, 0]])}),
        ],
        reference=lambda w: torch.special.entr(w).sum(-1).exp(),
        mistakes=[
            Mistake(
                lambda w: (-(w * w.log()).sum(-1)).exp(), "0 times log(0) is NaN: treat it as 0."
            ),
            Mistake(
                lambda w: torch.special.entr(w).sum(-1), "That is the entropy. One step is left."
            ),
            Mistake(lambda w: torch.xlogy(w, w).sum(-1).exp(), "A minus sign is missing."),
        ],
    ),
    Question(
        name="padding_from_lengths",
        cases=lambda rng, _: [
            ("lengths 2, 5 and 0", {"lengths": torch.tensor([2, 5, 0]), "longest": 6})
        ],
        reference=lambda lengths, n: torch.arange(n) < lengths[:, None],
        mistakes=[
            Mistake(
                lambda lengths, n: torch.arange(n) >= lengths[:, None],
                "True should mark the real tokens.",
            ),
            Mistake(
                lambda lengths, n: torch.arange(n) <= lengths[:, None],
                "Positions count from 0, so a length of 2 covers positions 0 and 1.",
            ),
        ],
    ),
]
