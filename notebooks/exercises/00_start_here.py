"""The checks of lecture 00's exercises."""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from course_lib.grading import Mistake, Question
from course_lib.grading.authoring import mistakes, normal


def train_step(model: nn.Module, optimizer: Any, x: Tensor, y: Tensor, bug: str = "") -> float:
    loss = F.cross_entropy(model(x).softmax(-1) if bug == "softmax" else model(x), y)
    if bug != "accumulates":
        optimizer.zero_grad()
    loss.backward()
    if bug != "no update":
        optimizer.step()
    return loss.item()


def three_steps(answer: Any, x: Any, y: Any) -> Any:
    torch.manual_seed(0)
    model = torch.nn.Linear(4, 3)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.5)
    losses = [torch.as_tensor(answer(model, optimizer, x, y)).item() for _ in range(3)]
    return {"the losses": torch.tensor(losses), "the weights": model.weight.detach()}


def build_mlp(sizes: list[int], bug: str = "") -> nn.Module:
    activation = nn.Identity if bug == "linear" else nn.ReLU
    layers = [layer for pair in pairwise(sizes) for layer in (nn.Linear(*pair), activation())]
    return nn.Sequential(*(layers if bug == "last ReLU" else layers[:-1]))


def run_mlp(answer: Any, sizes: Any, x: Any) -> Any:
    model = answer(sizes)
    torch.manual_seed(0)
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter)
    return model(x)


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
        name="train_step",
        cases=lambda rng, _: [("three steps", {"x": normal(rng, 6, 4), "y": torch.arange(6) % 3})],
        reference=train_step,
        probe=three_steps,
        mistakes=mistakes(
            train_step,
            {
                "accumulates": "The gradients of earlier steps are still there: set them to zero.",
                "no update": "The weights never change. Is `optimizer.step()` missing?",
                "softmax": "`F.cross_entropy` takes logits, and applies the softmax itself.",
            },
        ),
    ),
    Question(
        name="build_mlp",
        cases=lambda rng, _: [
            (f"the sizes {sizes}", {"sizes": sizes, "x": normal(rng, 5, 4)})
            for sizes in ([4, 6, 5, 3], [4, 3])
        ],
        reference=build_mlp,
        probe=run_mlp,
        mistakes=mistakes(
            build_mlp,
            {
                "last ReLU": "Logits may be negative, so no ReLU follows the last layer.",
                "linear": "Without a ReLU between them, the linear layers act as one.",
            },
        ),
    ),
]
