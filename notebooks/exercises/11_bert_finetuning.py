"""The checks of lecture 11's exercises."""

from typing import Any

import torch
from torch import Tensor, nn

from course_lib.grading import Mistake, Question
from course_lib.grading.authoring import integer, mistakes, padding_mask, sizes, uniform
from course_lib.lecture.exercises.cases import drawn


def around(p: float, margin: float) -> tuple[float, float]:
    return p - margin, p + margin


def rates(confusion: Tensor, first: int) -> list[Tensor]:
    return [confusion.diagonal() / confusion.sum(dim) for dim in (first, 1 - first)]


class MeanPoolClassifier(nn.Module):
    def __init__(self, bert: Any, classes: int, bug: str = "") -> None:
        super().__init__()
        self.bert, self.head, self.bug = bert, nn.Linear(bert.config.width, classes), bug

    def forward(self, ids: Tensor, padding: Tensor) -> Tensor:
        hidden = self.bert(ids, padding=None if self.bug == "unmasked" else padding)
        total = (hidden * padding[..., None]).sum(dim=1)
        count = ids.shape[1] if self.bug == "length" else padding.sum(dim=1, keepdim=True)
        return self.head(hidden.mean(dim=1) if self.bug == "padding" else total / count)


def with_a_small_bert(answer: Any, ids: Any, padding: Any, classes: int) -> Any:
    from course_lib.grading.probing import gradients
    from course_lib.models import Bert, Config

    bert = Bert(Config(vocab_size=9, width=8, layers=1))
    for parameter in bert.parameters():
        torch.nn.init.normal_(parameter, std=0.3)
    logits = answer(bert, classes).eval()(ids, padding)
    return {"the logits": logits} | gradients(logits, dict([next(bert.named_parameters())]))


def padded_texts(rng: torch.Generator) -> dict[str, Any]:
    batch, length, classes = sizes(rng, 3, 3, 7)
    padding = padding_mask(rng, batch, length).sort(descending=True).values  # on the right
    ids = torch.randint(1, 9, (batch, length), generator=rng) * padding
    return {"ids": ids, "padding": padding, "classes": classes}


def confusion_case(rng: torch.Generator) -> dict[str, Tensor]:
    return {"confusion": torch.randint(1, 20, [integer(rng, 2, 5)] * 2, generator=rng)}


QUESTIONS = [
    Question(
        name="accuracy_interval",
        cases=drawn(lambda rng: {"p": uniform(rng, 0.6, 0.9), "n": integer(rng, 50, 500)}),
        reference=lambda p, n: around(p, 2 * (p * (1 - p) / n) ** 0.5),
        mistakes=[
            Mistake(
                lambda p, n: around(p, (p * (1 - p) / n) ** 0.5), "That is one standard error."
            ),
            Mistake(lambda p, n: around(p, 2 * p * (1 - p) / n), "The square root is missing."),
        ],
    ),
    Question(
        name="MeanPoolClassifier",
        cases=drawn({"a padded batch": padded_texts}),
        reference=MeanPoolClassifier,
        probe=with_a_small_bert,
        mistakes=mistakes(
            MeanPoolClassifier,
            {
                "unmasked": "The encoder needs the padding mask too.",
                "length": "Divide by the number of real tokens.",
                "padding": "The hidden states at padded positions must not count.",
            },
        ),
    ),
    Question(
        name="lora_parameters",
        cases=lambda rng, _: [
            ("BERT-base", {"d": 768, "layers": 12, "r": 8}),
            ("BERT-large", {"d": 1024, "layers": 24, "r": 5}),
        ],
        reference=lambda d, layers, r: 18 * r * d * layers,
        mistakes=[
            Mistake(
                lambda d, layers, r: 12 * r * d * layers,
                "The feed-forward layer's matrices are not square.",
            )
        ],
    ),
    Question(
        name="precision_and_recall",
        cases=drawn(confusion_case),
        reference=lambda confusion: rates(confusion, 0),
        mistakes=[Mistake(lambda c: rates(c, 1), "Precision divides by the column's total.")],
    ),
]
