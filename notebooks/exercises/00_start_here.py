"""The checks of lecture 00's exercises."""

from functools import partial
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from course_lib.grading import Mistake, Question
from course_lib.grading.authoring import mistakes, normal, sizes
from course_lib.lecture.exercises.cases import drawn, normal_tensors


def train_step(model: nn.Module, optimizer: Any, x: Tensor, y: Tensor, bug: str = "") -> Any:
    loss = F.cross_entropy(model(x).softmax(-1) if bug == "softmax" else model(x), y)
    if bug != "accumulates":
        optimizer.zero_grad()
    loss.backward()
    if bug != "no update":
        optimizer.step()
    return None if bug == "no return" else loss.item()


def three_steps(answer: Any, x: Any, y: Any, classes: int) -> Any:
    torch.manual_seed(0)
    model = torch.nn.Linear(x.shape[1], classes)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.5, momentum=0.5)
    losses = [answer(model, optimizer, x, y) for _ in range(3)]
    losses = [loss.item() if isinstance(loss, torch.Tensor) else loss for loss in losses]
    return {
        "the first loss": losses[0],
        "the weights": model.weight,
        "the later losses": losses[1:],
    }


def build_mlp(sizes: list[int], bug: str = "") -> Any:
    activation = nn.Identity if bug == "linear" else nn.ReLU
    layers = [layer for pair in pairwise(sizes) for layer in (nn.Linear(*pair), activation())]
    if bug == "list":
        return layers[:-1]
    return nn.Sequential(*(layers if bug == "last ReLU" else layers[:-1]))


def labelled_batch(rng: torch.Generator) -> dict[str, Any]:
    rows, features, classes = sizes(rng, 3, 3, 8)
    y = torch.randint(classes, (rows,), generator=rng)
    return {"x": normal(rng, rows, features), "y": y, "classes": classes}


def mlp_case(rng: torch.Generator, count: int) -> dict[str, Any]:
    widths = sizes(rng, count, 3, 9)
    return {"sizes": widths, "x": normal(rng, 5, widths[0])}


def run_mlp(answer: Any, sizes: Any, x: Any) -> Any:
    model = answer(sizes)
    if not isinstance(model, torch.nn.Module):
        return {"whether the result is an `nn.Module`": False, "the output": None}
    torch.manual_seed(0)
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter)
    return {"whether the result is an `nn.Module`": True, "the output": model(x)}


QUESTIONS = [
    Question(
        name="mean_token",
        cases=drawn(lambda rng: normal_tensors(rng, x="blw")),
        reference=lambda x: x.mean(1),
        mistakes=[
            Mistake(lambda x: x.mean(0), "That averages across the batch, mixing the sequences."),
            Mistake(lambda x: x.mean(2), "That averages each token's own features."),
            Mistake(lambda x: x.mean(), "Without `dim`, `mean` averages everything."),
        ],
    ),
    Question(
        name="all_dot_products",
        cases=drawn(lambda rng: normal_tensors(rng, a="bmw", b="bnw")),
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
        name="train_step",
        cases=drawn({"three steps": labelled_batch}),
        reference=train_step,
        probe=three_steps,
        mistakes=mistakes(
            train_step,
            {
                "accumulates": "The gradients of earlier steps are still there: set them to zero.",
                "no update": "The weights never change. Is `optimizer.step()` missing?",
                "softmax": "`F.cross_entropy` takes logits, and applies the softmax itself.",
                "no return": "The step is right. Return the loss too.",
            },
        ),
    ),
    Question(
        name="build_mlp",
        cases=drawn({f"{n} sizes": partial(mlp_case, count=n) for n in (4, 3, 2)}, times=1),
        reference=build_mlp,
        probe=run_mlp,
        mistakes=mistakes(
            build_mlp,
            {
                "last ReLU": "Logits may be negative, so no ReLU follows the last layer.",
                "linear": "Without a ReLU between them, the linear layers act as one.",
                "list": (
                    "A list of layers is not a module. `nn.Sequential(*layers)` makes one of it."
                ),
            },
        ),
    ),
]
