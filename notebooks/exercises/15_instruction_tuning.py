"""The checks of lecture 15's exercises."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from course_lib.grading import Mistake, Question
from course_lib.grading.authoring import integer, mistakes, normal, sizes, uniform
from course_lib.lecture.exercises.cases import drawn, normal_tensors


def conversation(rng: torch.Generator) -> dict[str, Any]:
    roles = ["system", *["user", "assistant"] * integer(rng, 1, 3)]
    return {"turns": [[role, sizes(rng, integer(rng, 1, 4), 1, 99)] for role in roles]}


def log_probabilities(rng: torch.Generator) -> dict[str, Any]:
    names = ("chosen", "rejected", "reference_chosen", "reference_rejected")
    rows = normal(rng, 4, integer(rng, 3, 7)) - 5
    return dict(zip(names, rows, strict=True)) | {
        "beta": uniform(rng, 0.1, 0.9),
        "weight": uniform(rng, 0.1, 0.9),
    }


def some_rewards(rng: torch.Generator) -> dict[str, Tensor]:
    rewards = normal_tensors(rng, rewards="pr")["rewards"]
    rewards[0] = 1  # a group of equal replies
    rewards[1] /= 1000  # so close together that the 1e-4 matters
    return {"rewards": rewards}


def conversation_labels(turns: list[Any], bug: str = "") -> tuple[list[int], list[int]]:
    ids = [token for _, message in turns for token in message]
    trained = ("assistant", "system") if bug == "system" else ("assistant",)
    labels = [t if role in trained else -100 for role, message in turns for t in message]
    if bug == "twice":
        return ids[:-2], labels[2:]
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
        cases=drawn(conversation),
        reference=conversation_labels,
        mistakes=mistakes(
            conversation_labels,
            {
                "unshifted": "The label at each position is the next token.",
                "system": "The system's message is not the assistant's.",
                "twice": "The labels are shifted twice. Each one is the very next token.",
            },
        ),
    ),
    Question(
        name="reward_model_loss",
        cases=drawn(lambda rng: normal_tensors(rng, chosen="p", rejected="p")),
        reference=lambda chosen, rejected: F.softplus(rejected - chosen).mean(),
        mistakes=[
            Mistake(lambda a, b: F.softplus(a - b).mean(), "The chosen reply should score higher."),
            Mistake(lambda a, b: F.logsigmoid(a - b).mean(), "A loss is the negative of that."),
        ],
    ),
    Question(
        name="dpo_with_sft",
        cases=drawn(log_probabilities),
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
        cases=drawn(some_rewards),
        reference=advantages,
        mistakes=mistakes(
            advantages, {"all": "Compare a reply only with those to its own prompt."}
        ),
    ),
]
