"""The checks of lecture 09's exercises."""

from typing import Any

import torch
from torch import Tensor

from course_lib.grading import Mistake, Question
from course_lib.grading.authoring import mistakes, normal


def merge(a: Tensor, log_a: Tensor, b: Tensor, log_b: Tensor) -> Tensor:
    share = torch.sigmoid(log_a - log_b)
    return share * a + (1 - share) * b


def two_blocks(rng: torch.Generator, level: float) -> dict[str, Tensor]:
    logs = level + normal(rng, 2)
    return {"a": normal(rng, 4), "log_a": logs[0], "b": normal(rng, 4), "log_b": logs[1]}


def causal_linear(query: Tensor, key: Tensor, value: Tensor, bug: str = "") -> Tensor:
    similarity = query @ key.mT
    past = similarity if bug == "all tokens" else similarity.tril()
    return past @ value / (similarity if bug == "divisor" else past).sum(dim=-1, keepdim=True)


def taylor_features(x: Tensor, bug: str = "") -> Tensor:
    products = (x[..., :, None] * x[..., None, :]).flatten(-2)
    divisor = {"no divisor": 1, "half": 2}.get(bug, 2**0.5)
    return torch.cat([torch.ones_like(x[..., :1]), x, products / divisor], dim=-1)


def similarities(answer: Any, query: Any, key: Any) -> Any:
    return answer(query) @ answer(key).mT


QUESTIONS = [
    Question(
        name="merge_blocks",
        cases=lambda rng, _: [
            ("small scores", two_blocks(rng, 0)),
            ("scores near 200", two_blocks(rng, 200)),
        ],
        reference=merge,
        mistakes=[
            Mistake(lambda a, _, b, __: (a + b) / 2, "The block with the larger sum counts more."),
            Mistake(
                lambda a, x, b, y: (x.exp() * a + y.exp() * b) / (x.exp() + y.exp()),
                "exp(200) overflows. Only the difference of the two logarithms matters.",
            ),
        ],
    ),
    Question(
        name="layers_to_reach",
        cases=lambda rng, _: [
            ("a distance between two multiples", {"distance": 1000, "window": 64}),
            ("an exact multiple", {"distance": 128, "window": 64}),
        ],
        reference=lambda distance, window: -(-distance // window),
        mistakes=[
            Mistake(lambda d, w: d // w, "The last, shorter hop needs a layer too."),
            Mistake(lambda d, w: d // w + 1, "An exact multiple needs no extra layer."),
        ],
    ),
    Question(
        name="causal_linear",
        cases=lambda rng, _: [
            (
                "6 tokens",
                {
                    "q": normal(rng, 2, 6, 4).exp(),
                    "k": normal(rng, 2, 6, 4).exp(),
                    "v": normal(rng, 2, 6, 3),
                },
            )
        ],
        reference=causal_linear,
        mistakes=mistakes(
            causal_linear,
            {
                "all tokens": "Both sums include later tokens. Use running sums.",
                "divisor": "The divisor includes later tokens. It needs a running sum too.",
            },
        ),
    ),
    Question(
        name="taylor_features",
        cases=lambda rng, _: [("", {"query": normal(rng, 2, 3, 4), "key": normal(rng, 2, 5, 4)})],
        reference=taylor_features,
        probe=similarities,
        mistakes=mistakes(
            taylor_features,
            {
                "no divisor": "The square of the dot product should be halved.",
                "half": "The two divisors multiply, so each needs only the root of 2.",
            },
        ),
    ),
]
