"""Lectures 10 to 12."""

from collections import Counter

import torch
from torch import Tensor

from course_lib.grading import Mistake, Question
from course_lib.grading.authoring import normal


def masked_batch(rng: torch.Generator) -> dict[str, Tensor]:
    logits = normal(rng, 2, 5, 4)
    targets = logits.argmax(dim=-1)
    targets[0, 1] = (targets[0, 1] + 1) % 4
    targets[0, 3:], targets[1, 1:] = -100, -100
    return {"logits": logits, "targets": targets}


def hits(logits: Tensor, targets: Tensor) -> Tensor:
    return (logits.argmax(dim=-1) == targets).float()


def around(p: float, margin: float) -> tuple[float, float]:
    return p - margin, p + margin


def rates(confusion: Tensor, first: int) -> list[Tensor]:
    return [confusion.diagonal() / confusion.sum(dim) for dim in (first, 1 - first)]


def tags_by_word(owners: list[int | None], tags: list[int], step: int) -> list[int]:
    kept = dict(zip(owners[::step], tags[::step], strict=True))
    return [kept[word] for word in range(len(kept) - 1)]


def common(guess: list[str], truth: list[str]) -> int:
    return (Counter(guess) & Counter(truth)).total()


QUESTIONS = [
    Question(
        name="masked_accuracy",
        cases=lambda rng, _: [("two rows", masked_batch(rng))],
        reference=lambda x, t: (hits(x, t).sum() / (t != -100).sum()).item(),
        mistakes=[
            Mistake(lambda x, t: hits(x, t).mean(), "Divide by the number of wanted predictions."),
            Mistake(
                lambda x, t: (hits(x, t).sum(1) / (t != -100).sum(1)).mean(),
                "Rows have different numbers of targets, so do not average row by row.",
            ),
        ],
    ),
    Question(
        name="masking_counts",
        cases=lambda rng, _: [("2,000 tokens", {"tokens": 2000})],
        reference=lambda n: (0.15 * n, 0.12 * n, 0.015 * n),
        mistakes=[
            Mistake(
                lambda n: (0.15 * n, 0.8 * n, 0.1 * n), "80% and 10% are shares of the chosen."
            ),
            Mistake(lambda n: (0.12 * n, 0.12 * n, 0.015 * n), "Every chosen token has a target."),
        ],
    ),
    Question(
        name="accuracy_interval",
        cases=lambda rng, _: [("65% of 200", {"p": 0.65, "n": 200})],
        reference=lambda p, n: around(p, 2 * (p * (1 - p) / n) ** 0.5),
        mistakes=[
            Mistake(
                lambda p, n: around(p, (p * (1 - p) / n) ** 0.5), "That is one standard error."
            ),
            Mistake(lambda p, n: around(p, 2 * p * (1 - p) / n), "The square root is missing."),
        ],
    ),
    Question(
        name="precision_and_recall",
        cases=lambda rng, _: [
            ("three classes", {"confusion": torch.tensor([[5, 3, 2], [0, 4, 1], [1, 1, 9]])})
        ],
        reference=lambda confusion: rates(confusion, 0),
        mistakes=[Mistake(lambda c: rates(c, 1), "Precision divides by the column's total.")],
    ),
    Question(
        name="word_tags",
        cases=lambda rng, _: [
            (
                "three words",
                {"owners": [None, 0, 0, 1, 2, 2, 2, None], "piece_tags": [9, 3, 4, 3, 5, 6, 7, 8]},
            )
        ],
        reference=lambda owners, tags: tags_by_word(owners, tags, -1),
        mistakes=[
            Mistake(
                lambda o, t: tags_by_word(o, t, 1),
                "Only each word's first subword token was trained.",
            ),
            Mistake(
                lambda o, t: t[1:-1], "That is a tag for each subword token, not for each word."
            ),
        ],
    ),
    Question(
        name="answer_f1",
        cases=lambda rng, _: [
            ("an answer that is too long", {"guess": ["in", "may", "1921"], "truth": ["1921"]}),
            ("a repeated word", {"guess": ["bora", "bora", "bora"], "truth": ["bora", "bora"]}),
            ("nothing in common", {"guess": ["paris"], "truth": ["rome"]}),
        ],
        reference=lambda g, t: 2 * common(g, t) / (len(g) + len(t)),
        mistakes=[
            Mistake(
                lambda g, t: 2 * len({*g} & {*t}) / (len(g) + len(t)), "Sets lose the repeats."
            ),
            Mistake(lambda g, t: common(g, t) / len(t), "That is recall: it rewards long guesses."),
        ],
    ),
]
