"""The checks of lecture 13's exercises."""

from typing import Any

import torch
from torch import Tensor, nn

from course_lib.grading import Mistake, Question
from course_lib.grading.authoring import integer, mistakes, normal, sizes
from course_lib.lecture.exercises.cases import drawn, normal_tensors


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
    from course_lib.grading.probing import gradients

    model = torch.nn.Linear(past.shape[-1], 4)
    forecast = answer(model)(past)
    return {"the forecast": forecast, "the caller's `past` after the call": past} | gradients(
        forecast, {"model.weight": model.weight}
    )


def best_period(past: Tensor, periods: list[int], bug: str = "") -> Tensor:
    errors = torch.stack([(past[:, p:] - past[:, :-p]).square().mean(dim=1) for p in periods])
    return errors.argmin(dim=0) if bug else torch.tensor(periods)[errors.argmin(dim=0)]


def seasonal_case(rng: torch.Generator, seasons: int) -> dict[str, Any]:
    period = integer(rng, 3, 7)
    past = normal(rng, *sizes(rng, 2, 2, 4), 4 * period + 1)
    return {
        "past": past,
        "horizon": seasons * period + integer(rng, 1, period - 1),
        "period": period,
    }


def periodic(rng: torch.Generator) -> dict[str, Any]:
    """Draw rows with no clear period, so that another measure would choose other periods."""
    past = normal(rng, integer(rng, 30, 40), integer(rng, 12, 16))
    return {"past": past, "periods": sizes(rng, integer(rng, 3, 5), 2, 8)}


QUESTIONS = [
    Question(
        name="count_windows",
        cases=drawn(
            lambda rng: {
                "steps": integer(rng, 500, 3000),
                "horizon": integer(rng, 24, 96),
                "batch_size": integer(rng, 16, 64),
            }
        ),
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
        cases=drawn(
            {
                "a short horizon": lambda rng: seasonal_case(rng, 0),
                "several seasons": lambda rng: seasonal_case(rng, 3),
            }
        ),
        reference=seasons,
        mistakes=[
            Mistake(lambda x, h, p: seasons(x, h, p, 1), "You begin one step too early."),
            Mistake(lambda x, h, p: x[..., -h:], "Go back one period, not one horizon."),
        ],
        accepted=dict.fromkeys(["horizon + 1", "period + 2"], "The extra repeats are cut off."),
    ),
    Question(
        name="LastValueNorm",
        cases=drawn(lambda rng: normal_tensors(rng, past="bcl")),
        reference=LastValueNorm,
        probe=around_a_linear_layer,
        mistakes=mistakes(
            LastValueNorm,
            {"first": "The last value has the index -1.", "not undone": "Add the value back."},
        ),
        accepted={"past.detach()": "`past` is data, and every parameter gets its gradient."},
    ),
    Question(
        name="best_period",
        cases=drawn(periodic),
        reference=best_period,
        mistakes=mistakes(best_period, {"index": "Return the period, not its place in the list."}),
    ),
]
