"""The checks of lecture 10's exercises."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from course_lib.grading import Mistake, Question
from course_lib.grading.authoring import mistakes, normal


def masked_batch(rng: torch.Generator) -> dict[str, Tensor]:
    logits = normal(rng, 2, 5, 4)
    targets = logits.argmax(dim=-1)
    targets[0, 1] = (targets[0, 1] + 1) % 4
    targets[0, 3:], targets[1, 1:] = -100, -100
    return {"logits": logits, "targets": targets}


def hits(logits: Tensor, targets: Tensor) -> Tensor:
    return (logits.argmax(dim=-1) == targets).float()


def mlm_loss(logits: Tensor, labels: Tensor, bug: str = "") -> Tensor:
    each = F.cross_entropy(logits.mT, labels, reduction="none")
    if bug == "rows":
        return (each.sum(dim=1) / (labels != -100).sum(dim=1)).mean()
    return each.mean() if bug == "all" else each[labels != -100].mean()


def with_a_tokenizer(answer: Any, ids: Any, chosen: Any) -> Any:
    from types import SimpleNamespace

    return answer(ids, chosen, SimpleNamespace(mask_token_id=4))


IDS = torch.tensor([[5, 8, 6, 7], [7, 5, 0, 0]])


QUESTIONS = [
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
        name="mlm_loss",
        cases=lambda rng, _: [("two rows", masked_batch(rng))],
        reference=mlm_loss,
        mistakes=mistakes(
            mlm_loss,
            {
                "all": "Divide by the number of chosen positions, not of all positions.",
                "rows": "Rows have different numbers of labels, so do not average row by row.",
            },
        ),
    ),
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
        name="always_mask",
        cases=lambda rng, _: [("two rows", {"ids": IDS, "chosen": IDS % 2 == 1})],
        reference=lambda ids, chosen, tokenizer: ids.masked_fill(chosen, 4),
        probe=with_a_tokenizer,
        mistakes=[Mistake(lambda ids, chosen, _: ids.where(chosen, 4), "Mask the chosen tokens.")],
    ),
]
