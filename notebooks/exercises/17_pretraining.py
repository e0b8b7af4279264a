"""The checks of lecture 17's exercises."""

import math

import torch

from course_lib.grading import Question
from course_lib.grading.authoring import integer, mistakes, uniform
from course_lib.lecture.exercises.cases import drawn


def training_days(*arguments: float, bug: str = "") -> float:
    parameters, tokens, gpus, peak, utilization = arguments
    flops = (2 if bug == "forward" else 6) * parameters * tokens
    speed = gpus * peak * (1 if bug == "peak" else utilization)
    return flops / speed / (3600 if bug == "hours" else 86_400)


def cluster(rng: torch.Generator) -> dict[str, float]:
    return {
        "parameters": uniform(rng, 1e9, 9e10),
        "tokens": uniform(rng, 1e11, 9e12),
        "gpus": integer(rng, 8, 900),
        "peak": uniform(rng, 1e14, 9e14),
        "utilization": uniform(rng, 0.2, 0.6),
    }


def deduplicate(training: list[str], held_out: list[str], bug: str = "") -> list[str]:
    def key(caption: str) -> object:
        return caption if bug == "exact" else caption.lower().split()

    return [
        caption
        for place, caption in enumerate(training)
        if (bug == "leak" or key(caption) not in map(key, held_out))
        and (bug == "repeats" or key(caption) not in map(key, training[:place]))
    ]


def captions(rng: torch.Generator) -> dict[str, list[str]]:
    a, b, c, d, e = (
        f"A {integer(rng, 2, 99)} year old {x}" for x in ["man", "cat", "dog", "oak", "car"]
    )
    backwards = " ".join(reversed(d.split()))
    training = [a.upper(), b, d, a, c.replace(" ", "  "), backwards, d, f"{b} sits", e.lower()]
    order = torch.randperm(len(training), generator=rng).tolist()
    return {"training": [training[i] for i in order], "held_out": [c, e.upper(), "A bird"]}


def plan_run(size: float, flops: float, a: float, new_flops: float, bug: str = "") -> object:
    new_size = size * (new_flops / flops) ** (0.5 if bug == "half" else a)
    return new_size, new_flops / (6 * (size if bug == "old size" else new_size))


def sweep(rng: torch.Generator) -> dict[str, float]:
    return {
        "size": uniform(rng, 1e5, 9e5),
        "flops": uniform(rng, 1e12, 9e12),
        "a": uniform(rng, 0.55, 0.75),
        "new_flops": uniform(rng, 1e14, 9e15),
    }


def width_for(weights: int, layers: int, bug: str = "") -> int:
    vocabulary = 0 if bug == "no head" else 2048
    width = (math.sqrt(vocabulary**2 + 48 * layers * weights) - vocabulary) / (24 * layers)
    return 4 * (int(width / 4) if bug == "down" else round(width / 4))


QUESTIONS = [
    Question(
        name="training_days",
        cases=drawn(cluster),
        reference=training_days,
        mistakes=mistakes(
            training_days,
            {
                "forward": "That is only the forward pass. Training costs 6 FLOPs for each weight.",
                "peak": "A GPU reaches only the fraction `utilization` of its peak.",
                "hours": "That is the number of hours.",
            },
        ),
        accepted={"tokens // (gpus": "That drops less than one second of a run of many hours."},
    ),
    Question(
        name="deduplicate",
        cases=drawn(captions),
        reference=deduplicate,
        mistakes=mistakes(
            deduplicate,
            {
                "exact": "Captions that differ only in letter case or in spacing are equal.",
                "leak": "Also remove the captions that equal a held-out caption.",
                "repeats": "Also remove the captions that equal an earlier training caption.",
            },
        ),
    ),
    Question(
        name="plan_run",
        cases=drawn(sweep),
        reference=plan_run,
        mistakes=mistakes(
            plan_run,
            {
                "half": "Use the exponent `a`. It is not always 0.5.",
                "old size": "The tokens are those that the new budget pays for at the new size.",
            },
        ),
        accepted={"new_flops // (6": "That drops less than one of millions of tokens."},
    ),
    Question(
        name="width_for",
        cases=drawn(
            lambda rng: {"weights": integer(rng, 50_000, 9_000_000), "layers": integer(rng, 2, 12)},
            times=16,
        ),
        reference=width_for,
        mistakes=mistakes(
            width_for,
            {
                "down": "Round to the nearest multiple of 4, which can be the one above.",
                "no head": "The LM head has 2048 weights for each unit of width. Count them too.",
            },
        ),
    ),
]
