"""The checks of lecture 10's exercises."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from course_lib.grading import Mistake, Question
from course_lib.grading.authoring import integer, mistakes, padding_mask, sizes
from course_lib.lecture.exercises.cases import drawn, normal_tensors


def masked_batch(rng: torch.Generator) -> dict[str, Tensor]:
    logits = normal_tensors(rng, logits="blv")["logits"]
    batch, length, vocabulary = logits.shape
    is_wrong = torch.rand(batch, length, generator=rng) < 0.5
    labels = (logits.argmax(dim=-1) + is_wrong) % vocabulary
    return {"logits": logits, "labels": labels.where(padding_mask(rng, batch, length), -100)}


def hits(logits: Tensor, targets: Tensor) -> Tensor:
    return (logits.argmax(dim=-1) == targets).float()


def mlm_loss(logits: Tensor, labels: Tensor, bug: str = "") -> Tensor:
    if bug == "shifted":
        logits, labels = logits[:, :-1], labels[:, 1:]
    each = F.cross_entropy(logits.mT, labels, reduction="none")
    if bug == "rows":
        return (each.sum(dim=1) / (labels != -100).sum(dim=1)).mean()
    return each.mean() if bug == "all" else each[labels != -100].mean()


def with_a_tokenizer(answer: Any, ids: Any, chosen: Any, mask_token_id: int) -> Any:
    from types import SimpleNamespace

    result = answer(ids, chosen, SimpleNamespace(mask_token_id=mask_token_id))
    return {"the result": result, "the caller's `ids` after the call": ids}


def chosen_tokens(rng: torch.Generator) -> dict[str, Any]:
    batch, length = sizes(rng, 2, 3, 7)
    ids = torch.randint(10, 99, (batch, length), generator=rng)
    return {
        "ids": ids,
        "chosen": padding_mask(rng, batch, length),
        "mask_token_id": integer(rng, 1, 9),
    }


def always_mask(ids: Tensor, chosen: Tensor, tokenizer: Any, bug: str = "") -> Tensor:
    ids = ids if bug == "in place" else ids.clone()
    return ids.masked_fill_(~chosen if bug == "inverted" else chosen, tokenizer.mask_token_id)


QUESTIONS = [
    Question(
        name="masking_counts",
        cases=drawn(lambda rng: {"tokens": integer(rng, 100, 5000)}),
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
        cases=drawn(masked_batch),
        reference=mlm_loss,
        mistakes=mistakes(
            mlm_loss,
            {
                "all": "Divide by the number of chosen positions, not of all positions.",
                "rows": "Rows have different numbers of labels, so do not average row by row.",
                "shifted": (
                    "BERT predicts the token at the same position, so the labels are not shifted."
                ),
            },
        ),
    ),
    Question(
        name="masked_accuracy",
        cases=drawn(masked_batch),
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
        cases=drawn(chosen_tokens),
        reference=always_mask,
        probe=with_a_tokenizer,
        mistakes=mistakes(
            always_mask,
            {
                "inverted": "Mask the chosen tokens.",
                "in place": "The labels are read from `ids` afterwards, so change a copy of it.",
            },
        ),
    ),
]
