"""The checks of lecture 12's exercises."""

from collections import Counter
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from course_lib.grading import Mistake, Question
from course_lib.grading.authoring import integer, mistakes, sizes, uniform
from course_lib.lecture.exercises.cases import drawn, normal_tensors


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


def tagged_tokens(rng: torch.Generator) -> dict[str, list[Any]]:
    lengths = sizes(rng, integer(rng, 3, 4), 1, 4)
    word_ids = [None, *(word for word, n in enumerate(lengths) for _ in range(n)), None]
    return {"word_ids": word_ids, "token_tags": sizes(rng, len(word_ids), 0, 30)}


def unit_pairs(rng: torch.Generator) -> dict[str, Any]:
    pairs = {name: F.normalize(rows) for name, rows in normal_tensors(rng, u="bw", v="bw").items()}
    return pairs | {"temperature": uniform(rng, 0.05, 0.5)}


def some_rankings(rng: torch.Generator) -> dict[str, Tensor]:
    questions, k = sizes(rng, 2, 3, 7)
    orders = torch.stack([torch.randperm(k + 1, generator=rng) for _ in range(questions)])
    places = [k, *(integer(rng, 0, k - 1) for _ in range(questions - 1))]  # the first is missing
    return {"ranking": orders[:, :k], "wanted": orders[range(questions), places]}


QUESTIONS = [
    Question(
        name="word_tags",
        cases=drawn(tagged_tokens),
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
        cases=drawn(unit_pairs),
        reference=contrastive,
        mistakes=mistakes(
            contrastive,
            {"times": "Divide by the temperature.", "axis": "Each row of `u` chooses among `v`."},
        ),
    ),
    Question(
        name="mean_reciprocal_rank",
        cases=drawn(some_rankings),
        reference=reciprocal_rank,
        mistakes=mistakes(reciprocal_rank, {"missing": "A missing passage counts, with 0."}),
    ),
    Question(
        name="answer_f1",
        cases=lambda rng, _: [
            ("an answer that is too long", {"guess": ["in", "may", "1921"], "truth": ["1921"]}),
            ("a repeated word", {"guess": ["bora", "bora", "bora"], "truth": ["bora", "bora"]}),
            (
                "an answer that is too short",
                {"guess": ["new", "york"], "truth": ["york", "new", "york", "city"]},
            ),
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
