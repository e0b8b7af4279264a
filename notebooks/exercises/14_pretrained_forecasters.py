"""The checks of lecture 14's exercises."""

import math
from typing import Any

import torch
from torch import Tensor

from course_lib.grading import Mistake, Question
from course_lib.grading.authoring import integer, mistakes, normal
from course_lib.lecture.exercises.cases import drawn, normal_tensors


def weighted_loss(predicted: Tensor, truth: Tensor, levels: Tensor, bug: str = "") -> Tensor:
    error = (truth[:, None] - predicted) * (-1 if bug == "sign" else 1)
    each = error * (levels[:, None] - (error < 0).float())
    return (1 if bug == "half" else 2) * each.sum() / truth.abs().sum() / len(levels)


def margin(errors: Tensor, bug: str = "") -> Tensor:
    k = math.ceil(0.8 * (len(errors) + 1)) + (bug == "index")
    return (errors if bug == "signed" else errors.abs()).kthvalue(k, dim=0).values


def only_the_head(model: Any, bug: str = "") -> Any:
    model.requires_grad_(False).head.requires_grad_(not bug)
    return model


def trainable_names(answer: Any) -> Any:
    model = torch.nn.Module()
    model.encoder, model.head = torch.nn.Linear(2, 2), torch.nn.Linear(2, 2)
    return {name: p.requires_grad for name, p in answer(model).named_parameters()}


def quantile_forecasts(rng: torch.Generator) -> dict[str, Tensor]:
    case = normal_tensors(rng, predicted="slt", truth="st")
    return case | {"levels": torch.rand(case["predicted"].shape[1], generator=rng).sort().values}


QUESTIONS = [
    Question(
        name="token_count",
        cases=lambda rng, _: [
            (f"{n} steps", {"length": n, "size": size})
            for n, size in ((512, 16), (100, 16), (50, 7))
        ],
        reference=lambda length, size: math.ceil(length / size) + 1,
        mistakes=[
            Mistake(lambda n, size: math.ceil(n / size), "One learned token follows the patches."),
            Mistake(lambda n, size: n // size + 1, "A partly filled patch is a token too."),
        ],
    ),
    Question(
        name="weighted_quantile_loss",
        cases=drawn(quantile_forecasts),
        reference=weighted_loss,
        mistakes=mistakes(
            weighted_loss,
            {"sign": "The error is the truth minus the forecast.", "half": "Double the loss."},
        ),
        accepted={"abs_()": "The text does not ask to leave `truth` as it is."},
    ),
    Question(
        name="error_margin",
        cases=lambda rng, _: [
            ("", {"errors": normal(rng, n, integer(rng, 2, 5))}) for n in (20, 9, 37, 13)
        ],
        reference=margin,
        mistakes=mistakes(
            margin,
            {"signed": "Sort the absolute errors.", "index": "The k-th has the index k - 1."},
        ),
        accepted={"abs_()": "The text does not ask to leave `errors` as they are."},
    ),
    Question(
        name="train_only_the_head",
        cases=lambda rng, _: [("", {})],
        reference=only_the_head,
        probe=trainable_names,
        mistakes=mistakes(only_the_head, {"all": "The head must stay trainable."}),
    ),
]
