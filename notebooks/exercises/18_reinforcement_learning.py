"""The checks of lecture 18's exercises."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from course_lib.grading import Mistake, Question
from course_lib.grading.authoring import integer, mistakes, normal, padding_mask, sizes, uniform
from course_lib.lecture.exercises.cases import drawn, normal_tensors


def reinforce_loss(logps: Tensor, mask: Tensor, rewards: Tensor, bug: str = "") -> Tensor:
    totals = (logps if bug == "mask" else logps * mask).sum(dim=1)
    totals = totals / mask.sum(dim=1) if bug == "mean" else totals
    advantages = rewards if bug == "baseline" else rewards - rewards.mean()
    return (advantages * totals).mean() * (1 if bug == "sign" else -1)


def gradient_of(answer: Callable[..., Tensor], logps: Tensor, **others: Tensor) -> dict[str, Any]:
    """The text fixes only the gradient, so a loss may differ from ours by a constant."""
    logps = logps.clone().requires_grad_()
    loss = answer(logps, *others.values())
    has_gradient = isinstance(loss, torch.Tensor) and loss.requires_grad and loss.numel() == 1
    gradient = torch.autograd.grad(loss, logps)[0] if has_gradient else None
    return {"the gradient of the loss with respect to logps": gradient}


def replies(rng: torch.Generator) -> dict[str, Tensor]:
    count, length = sizes(rng, 2, 4, 9)
    return {
        "logps": -normal(rng, count, length).abs(),
        "mask": padding_mask(rng, count, length).roll(1, dims=1),
        "rewards": 1 + normal(rng, count),
    }


def groups(rng: torch.Generator) -> dict[str, Tensor]:
    """Some groups have equal rewards, which are 0, 1 or another number. The rest are mixed."""
    size, equal, mixed = integer(rng, 3, 8), integer(rng, 1, 3), integer(rng, 1, 7)
    same = torch.tensor([0.0, 1.0, *[2 / 3] * equal])[:, None].expand(-1, size)
    one_differs = torch.eye(size)[torch.randint(size, (mixed,), generator=rng)]
    return {"rewards": torch.cat([same, one_differs, 3 + normal(rng, 1, size) / 9])}


def leave_one_out(rewards: Tensor, bug: str = "") -> Tensor:
    size = rewards.shape[1]
    centred = rewards - (rewards.mean() if bug == "batch" else rewards.mean(dim=1, keepdim=True))
    return centred if bug else centred * size / (size - 1)


QUESTIONS = [
    Question(
        name="reinforce_loss",
        cases=drawn(replies),
        reference=reinforce_loss,
        probe=gradient_of,
        mistakes=mistakes(
            reinforce_loss,
            {
                "sign": "The optimizer minimises the loss, so this would lower the reward.",
                "baseline": "Subtract the mean reward from each reward.",
                "mask": "Only the tokens where `mask` is true belong to the reply.",
                "mean": "A reply's log-probability is the sum over its tokens, and not their mean.",
            },
        ),
    ),
    Question(
        name="samples_needed",
        cases=drawn(
            lambda rng: {"p": uniform(rng, 0.02, 0.4), "target": uniform(rng, 0.7, 0.99)}, times=12
        ),
        reference=lambda p, target: math.ceil(math.log(1 - target) / math.log(1 - p)),
        mistakes=[
            Mistake(
                lambda p, target: math.ceil(target / p),
                "The probabilities do not add up, because several samples can be correct.",
            ),
            Mistake(
                lambda p, target: int(math.log(1 - target) / math.log(1 - p)),
                "Round up: one sample fewer does not reach the target.",
            ),
        ],
    ),
    Question(
        name="useful_share",
        cases=drawn(groups, times=5),
        reference=lambda rewards: (rewards != rewards[:, :1]).any(dim=1).float().mean().item(),
        mistakes=[
            Mistake(
                lambda rewards: (rewards != 0).any(dim=1).float().mean().item(),
                "A group in which every reply succeeds gives no gradient either.",
            )
        ],
    ),
    Question(
        name="leave_one_out",
        cases=drawn(lambda rng: normal_tensors(rng, rewards="pg")),
        reference=leave_one_out,
        mistakes=mistakes(
            leave_one_out,
            {
                "own": "That mean includes the reply's own reward.",
                "batch": "Each prompt has its own baseline, from its own row.",
            },
        ),
    ),
]
