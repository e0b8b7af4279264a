"""The checks of lecture 16's exercises."""

from torch import Tensor

from course_lib.grading import Mistake, Question
from course_lib.grading.authoring import mistakes, normal


def batch_throughput(*arguments: float, bug: str = "") -> float:
    batch, length, weight_bytes, token_bytes, bandwidth = arguments
    weights = weight_bytes * (batch if bug == "weights" else 1)
    caches = length * token_bytes * (1 if bug == "one cache" else batch)
    return (1 if bug == "steps" else batch) * bandwidth / (weights + caches)


def asymmetric(groups: Tensor, bits: int, bug: str = "") -> Tensor:
    low, high = groups.aminmax(dim=-1, keepdim=True)
    step = (high - low) / (2**bits - (bug != "levels"))
    return ((groups - low) / step).round() * step + low * (bug != "offset")


QUESTIONS = [
    Question(
        name="decoding_limit",
        cases=lambda rng, _: [("", {"parameters": 8e9, "bits": 4, "gigabytes": 50})],
        reference=lambda parameters, bits, gigabytes: 8e9 * gigabytes / parameters / bits,
        mistakes=[Mistake(lambda p, bits, g: 1e9 * g / p / bits, "A byte has 8 bits.")],
    ),
    Question(
        name="batch_throughput",
        cases=lambda rng, _: [
            (
                "",
                {
                    "batch": 8,
                    "length": 4096,
                    "weight_bytes": 14e9,
                    "token_bytes": 5e5,
                    "bandwidth": 1e12,
                },
            )
        ],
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
        cases=lambda rng, _: [("", {"groups": 1 + normal(rng, 3, 8), "bits": 3})],
        reference=asymmetric,
        mistakes=mistakes(
            asymmetric,
            {"levels": "The largest integer is 2^b - 1.", "offset": "Add the minimum back."},
        ),
    ),
    Question(
        name="tokens_per_pass",
        cases=lambda rng, _: [("", {"a": 0.8, "guesses": 4})],
        reference=lambda a, guesses: (1 - a ** (guesses + 1)) / (1 - a),
        mistakes=[
            Mistake(lambda a, n: 1 + a * n, "A guess counts only if all before it were accepted."),
            Mistake(lambda a, n: a * (1 - a**n) / (1 - a), "The target always adds one token."),
        ],
    ),
]
