"""The checks of lecture 11's exercises."""

from typing import Any

import torch
from torch import Tensor, nn

from course_lib.grading import Mistake, Question
from course_lib.grading.authoring import mistakes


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


def with_a_small_bert(answer: Any, ids: Any, padding: Any) -> Any:
    from course_lib.models import Bert, Config

    return answer(Bert(Config(vocab_size=9, width=8, layers=1)), 3).eval()(ids, padding)


IDS = torch.tensor([[5, 8, 6, 7], [7, 5, 0, 0]])


QUESTIONS = [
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
        name="MeanPoolClassifier",
        cases=lambda rng, _: [("a padded batch", {"ids": IDS, "padding": IDS > 0})],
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
        cases=lambda rng, _: [("BERT-base", {"d": 768, "layers": 12, "r": 8})],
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
        cases=lambda rng, _: [
            ("three classes", {"confusion": torch.tensor([[5, 3, 2], [0, 4, 1], [1, 1, 9]])})
        ],
        reference=lambda confusion: rates(confusion, 0),
        mistakes=[Mistake(lambda c: rates(c, 1), "Precision divides by the column's total.")],
    ),
]
