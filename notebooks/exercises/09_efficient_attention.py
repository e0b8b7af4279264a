"""The checks of lecture 09's exercises."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from course_lib.grading import Mistake, Question
from course_lib.grading.authoring import integer, mistakes, normal, sizes
from course_lib.lecture.exercises.cases import drawn, normal_tensors


def merge(a: Tensor, log_a: Tensor, b: Tensor, log_b: Tensor) -> Tensor:
    share = torch.sigmoid(log_a - log_b)
    return share * a + (1 - share) * b


def two_blocks(rng: torch.Generator, level: float) -> dict[str, Tensor]:
    logs, (a, b) = level + normal(rng, 2), normal(rng, 2, integer(rng, 3, 7))
    return {"a": a, "log_a": logs[0], "b": b, "log_b": logs[1]}


def causal_linear(query: Tensor, key: Tensor, value: Tensor, bug: str = "") -> Tensor:
    if bug == "matrix":
        similarity = (query @ key.mT).tril()
        return similarity @ value / similarity.sum(dim=-1, keepdim=True)
    # A column of ones among the values collects the divisor.
    products = torch.einsum("blf,blw->blfw", key, F.pad(value, (0, 1), value=1.0))
    running = torch.einsum("blf,blfw->blw", query, products.cumsum(dim=1))
    whole = query @ products.sum(dim=1)
    numerator = (whole if bug == "all tokens" else running)[..., :-1]
    return numerator / (whole if bug in ("all tokens", "divisor") else running)[..., -1:]


def taylor_features(x: Tensor, bug: str = "") -> Tensor:
    products = (x[..., :, None] * x[..., None, :]).flatten(-2)
    divisor = {"no divisor": 1, "half": 2}.get(bug, 2**0.5)
    return torch.cat([torch.ones_like(x[..., :1]), x, products / divisor], dim=-1)


def similarities(answer: Any, query: Any, key: Any) -> Any:
    return answer(query) @ answer(key).mT


def features_and_values(rng: torch.Generator, length: int | None = None) -> dict[str, Tensor]:
    batch, features, width, usual = sizes(rng, 4, 2, 7)
    query, key = normal(rng, 2, batch, length or usual, features).exp()
    return {"query": query, "key": key, "value": normal(rng, batch, length or usual, width)}


def with_largest_tensor(answer: Any, query: Any, key: Any, value: Any) -> Any:
    from torch.overrides import TorchFunctionMode

    largest = [0]

    class Sizes(TorchFunctionMode):
        def __torch_function__(
            self, func: Any, types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            result = func(*args, **(kwargs or {}))
            if isinstance(result, torch.Tensor):
                largest[0] = max(largest[0], result.numel())
            return result

    with Sizes():
        result = answer(query, key, value)
    length = query.shape[1]
    is_quadratic = length > 100 and largest[0] >= length**2
    return {"the result": result, "whether it makes a tensor with length² entries": is_quadratic}


QUESTIONS = [
    Question(
        name="merge_blocks",
        cases=drawn(
            {
                "small scores": lambda rng: two_blocks(rng, 0),
                "scores near 200": lambda rng: two_blocks(rng, 200),
            }
        ),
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
            ("an exact multiple", {"distance": 150, "window": 10}),
        ],
        reference=lambda distance, window: -(-distance // window),
        mistakes=[
            Mistake(lambda d, w: d // w, "The last, shorter hop needs a layer too."),
            Mistake(lambda d, w: d // w + 1, "An exact multiple needs no extra layer."),
        ],
    ),
    Question(
        name="causal_linear",
        cases=drawn(
            {
                "a few tokens": features_and_values,
                "500 tokens": lambda rng: features_and_values(rng, 500),
            },
            times=2,
        ),
        reference=causal_linear,
        mistakes=mistakes(
            causal_linear,
            {
                "all tokens": "Both sums include later tokens. Use running sums.",
                "divisor": "The divisor includes later tokens. It needs a running sum too.",
                "matrix": (
                    "The result is right, but you build the L by L matrix. Multiply the keys with"
                    " the values first."
                ),
            },
        ),
        probe=with_largest_tensor,
    ),
    Question(
        name="taylor_features",
        cases=drawn(lambda rng: normal_tensors(rng, query="bqw", key="bkw")),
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
