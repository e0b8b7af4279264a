"""The checks of lecture 12's exercises."""

from collections import Counter

import torch
from torch import Tensor
from torch.nn import functional as F

from course_lib.grading import Mistake, Question
from course_lib.grading.authoring import mistakes, normal


def tags_by_word(owners: list[int | None], tags: list[int], step: int) -> list[int]:
    kept = dict(zip(owners[::step], tags[::step], strict=True))
    return [kept[word] for word in range(len(kept) - 1)]


def common(guess: list[str], truth: list[str]) -> int:
    return (Counter(guess) & Counter(truth)).total()


def contrastive(u: Tensor, v: Tensor, temperature: float, bug: str = "") -> Tensor:
    logits = u @ v.T * (temperature if bug == "times" else 1 / temperature)
    return F.cross_entropy(logits.T if bug == "axis" else logits, torch.arange(len(u)))


def reciprocal_rank(ranking: Tensor, wanted: Tensor, bug: str = "") -> Tensor:
    each = ((ranking == wanted[:, None]) / torch.arange(1, ranking.shape[1] + 1)).sum(dim=1)
    return each[each > 0].mean() if bug == "missing" else each.mean()


QUESTIONS = [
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
        name="contrastive_loss",
        cases=lambda rng, _: [
            ("", {name: F.normalize(normal(rng, 4, 5)) for name in "uv"} | {"temperature": 0.1})
        ],
        reference=contrastive,
        mistakes=mistakes(
            contrastive,
            {"times": "Divide by the temperature.", "axis": "Each row of `u` chooses among `v`."},
        ),
    ),
    Question(
        name="mean_reciprocal_rank",
        cases=lambda rng, _: [
            ("", {"ranking": torch.arange(12).view(4, 3), "wanted": torch.tensor([0, 5, 7, 1])})
        ],
        reference=reciprocal_rank,
        mistakes=mistakes(reciprocal_rank, {"missing": "A missing passage counts, with 0."}),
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
