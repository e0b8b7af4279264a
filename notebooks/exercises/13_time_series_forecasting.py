"""The checks of lecture 13's exercises."""

from typing import Any

import torch
from torch import Tensor, nn

from course_lib.grading import Mistake, Question
from course_lib.grading.authoring import mistakes, normal


def seasons(past: Tensor, horizon: int, period: int, early: int = 0) -> Tensor:
    return past[..., torch.arange(horizon) % period - period - early]


class LastValueNorm(nn.Module):
    def __init__(self, model: nn.Module, bug: str = "") -> None:
        super().__init__()
        self.model, self.bug = model, bug

    def forward(self, past: Tensor) -> Tensor:
        last = past[..., :1] if self.bug == "first" else past[..., -1:]
        return self.model(past - last) + last * (self.bug != "not undone")


def around_a_linear_layer(answer: Any, past: Any) -> Any:
    return answer(torch.nn.Linear(past.shape[-1], 4))(past)


def best_period(past: Tensor, periods: list[int], bug: str = "") -> Tensor:
    errors = torch.stack([(past[:, p:] - past[:, :-p]).square().mean(dim=1) for p in periods])
    return errors.argmin(dim=0) if bug else torch.tensor(periods)[errors.argmin(dim=0)]


def periodic(rng: torch.Generator) -> Tensor:
    return torch.stack([normal(rng, period).repeat(8)[:24] for period in (5, 3, 7)])


QUESTIONS = [
    Question(
        name="count_windows",
        cases=lambda rng, _: [("ETT's test", {"steps": 2880, "horizon": 96, "batch_size": 32})],
        reference=lambda n, h, b: (n - h + 1, (n - h + 1) // b * b),
        mistakes=[
            Mistake(
                lambda n, h, b: (n - h, (n - h) // b * b), "One horizon's length is one window."
            ),
            Mistake(lambda n, h, b: (n - h + 1, (n - h + 1) // b), "Count windows, not batches."),
        ],
    ),
    Question(
        name="seasonal_naive",
        cases=lambda rng, _: [
            ("a short horizon", {"past": normal(rng, 2, 3, 10), "horizon": 3, "period": 4}),
            ("several seasons", {"past": normal(rng, 2, 3, 10), "horizon": 9, "period": 4}),
        ],
        reference=seasons,
        mistakes=[
            Mistake(lambda x, h, p: seasons(x, h, p, 1), "You begin one step too early."),
            Mistake(lambda x, h, p: x[..., -h:], "Go back one period, not one horizon."),
        ],
    ),
    Question(
        name="LastValueNorm",
        cases=lambda rng, _: [("", {"past": normal(rng, 2, 3, 6)})],
        reference=LastValueNorm,
        probe=around_a_linear_layer,
        mistakes=mistakes(
            LastValueNorm,
            {"first": "The last value has the index -1.", "not undone": "Add the value back."},
        ),
    ),
    Question(
        name="best_period",
        cases=lambda rng, _: [("", {"past": periodic(rng), "periods": [3, 4, 5, 7]})],
        reference=best_period,
        mistakes=mistakes(best_period, {"index": "Return the period, not its place in the list."}),
    ),
]
