"""The checks of lecture 16's exercises."""

import torch
from torch import Tensor

from course_lib.grading import Mistake, Question
from course_lib.grading.authoring import integer, mistakes, normal, sizes, uniform
from course_lib.lecture.exercises.cases import drawn


def batch_throughput(*arguments: float, bug: str = "") -> float:
    batch, length, weight_bytes, token_bytes, bandwidth = arguments
    weights = weight_bytes * (batch if bug == "weights" else 1)
    caches = length * token_bytes * (1 if bug == "one cache" else batch)
    return (1 if bug == "steps" else batch) * bandwidth / (weights + caches)


def asymmetric(groups: Tensor, bits: int, bug: str = "") -> Tensor:
    low, high = groups.aminmax(dim=-1, keepdim=True)
    step = (high - low) / (2**bits - (bug != "levels"))
    return ((groups - low) / step).round() * step + low * (bug != "offset")


def serving_case(rng: torch.Generator) -> dict[str, float]:
    return {
        "batch": integer(rng, 2, 32),
        "length": integer(rng, 1000, 8000),
        "weight_bytes": uniform(rng, 5e9, 2e10),
        "token_bytes": uniform(rng, 1e5, 9e5),
        "bandwidth": uniform(rng, 5e11, 3e12),
    }


QUESTIONS = [
    Question(
        name="decoding_limit",
        cases=drawn(
            lambda rng: {
                "parameters": uniform(rng, 1e9, 9e9),
                "bits": integer(rng, 2, 16),
                "gigabytes": integer(rng, 20, 400),
            }
        ),
        reference=lambda parameters, bits, gigabytes: 8e9 * gigabytes / parameters / bits,
        mistakes=[Mistake(lambda p, bits, g: 1e9 * g / p / bits, "A byte has 8 bits.")],
        accepted={"// 8": "That drops less than one byte of the weights."},
    ),
    Question(
        name="batch_throughput",
        cases=drawn(serving_case),
        reference=batch_throughput,
        mistakes=mistakes(
            batch_throughput,
            {
                "steps": "That is the steps a second. Each step gives a token for each text.",
                "one cache": "Each text has its own KV cache.",
                "weights": "The weights are read once for the whole batch.",
            },
        ),
    ),
    Question(
        name="asymmetric",
        cases=drawn(
            lambda rng: {
                "groups": 1 + normal(rng, *sizes(rng, 2, 5, 9)),
                "bits": integer(rng, 2, 6),
            }
        ),
        reference=asymmetric,
        mistakes=mistakes(
            asymmetric,
            {"levels": "The largest integer is 2^b - 1.", "offset": "Add the minimum back."},
        ),
    ),
    Question(
        name="tokens_per_pass",
        cases=drawn(lambda rng: {"a": uniform(rng, 0.5, 0.9), "guesses": integer(rng, 2, 8)}),
        reference=lambda a, guesses: (1 - a ** (guesses + 1)) / (1 - a),
        mistakes=[
            Mistake(lambda a, n: 1 + a * n, "A guess counts only if all before it were accepted."),
            Mistake(lambda a, n: a * (1 - a**n) / (1 - a), "The target always adds one token."),
        ],
    ),
]
