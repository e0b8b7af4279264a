"""The checks of lecture 15's exercises."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from course_lib.grading import Mistake, Question
from course_lib.grading.authoring import mistakes, normal

TURNS = [
    ["system", [8, 9]],
    ["user", [2, 3]],
    ["assistant", [4, 5]],
    ["user", [6]],
    ["assistant", [7]],
]


def conversation_labels(turns: list[Any], bug: str = "") -> tuple[list[int], list[int]]:
    ids = [token for _, message in turns for token in message]
    trained = ("assistant", "system") if bug == "system" else ("assistant",)
    labels = [t if role in trained else -100 for role, message in turns for t in message]
    return (ids, labels) if bug == "unshifted" else (ids[:-1], labels[1:])


def dpo_with_sft(*arguments: Any, bug: str = "") -> Tensor:
    chosen, rejected, reference_chosen, reference_rejected, beta, weight = arguments
    margin = chosen - rejected - (reference_chosen - reference_rejected) * (bug != "reference")
    return F.softplus(-beta * margin).mean() + weight * chosen.mean() * (1 if bug == "sign" else -1)


def advantages(rewards: Tensor, bug: str = "") -> Tensor:
    std, mean = torch.std_mean(rewards, dim=None if bug else 1, keepdim=True)
    return (rewards - mean) / (std + 1e-4)


QUESTIONS = [
    Question(
        name="conversation_labels",
        cases=lambda rng, _: [("five messages", {"turns": TURNS})],
        reference=conversation_labels,
        mistakes=mistakes(
            conversation_labels,
            {
                "unshifted": "The label at each position is the next token.",
                "system": "The system's message is not the assistant's.",
            },
        ),
    ),
    Question(
        name="reward_model_loss",
        cases=lambda rng, _: [("", {"chosen": normal(rng, 5), "rejected": normal(rng, 5)})],
        reference=lambda chosen, rejected: F.softplus(rejected - chosen).mean(),
        mistakes=[
            Mistake(lambda a, b: F.softplus(a - b).mean(), "The chosen reply should score higher."),
            Mistake(lambda a, b: F.logsigmoid(a - b).mean(), "A loss is the negative of that."),
        ],
    ),
    Question(
        name="dpo_with_sft",
        cases=lambda rng, _: [
            ("", {name: normal(rng, 4) - 5 for name in "abcd"} | {"beta": 0.5, "weight": 0.2})
        ],
        reference=dpo_with_sft,
        mistakes=mistakes(
            dpo_with_sft,
            {
                "reference": "Subtract the reference's log-probabilities.",
                "sign": "The SFT loss is the negative log-probability.",
            },
        ),
    ),
    Question(
        name="group_advantages",
        cases=lambda rng, _: [("", {"rewards": torch.tensor([[1.0, 0, 0, 0], [1, 1, 1, 1]])})],
        reference=advantages,
        mistakes=mistakes(
            advantages, {"all": "Compare a reply only with those to its own prompt."}
        ),
    ),
]
