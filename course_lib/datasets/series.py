"""Time series: ETT and Exchange with the splits of Zeng et al. (2023), and their stand-ins."""

import json
import math
from dataclasses import dataclass

import numpy
import torch
from torch import Tensor

from course_lib.datasets.download import fetch
from course_lib.files import course_root


@dataclass(frozen=True, repr=False)
class Series:
    name: str
    values: Tensor  # (channels, steps), float64, in the original units
    channels: tuple[str, ...]
    ends: tuple[int, int]  # where training ends, and where validation does; the rest is the test
    period: int = 1  # of its season, in steps
    stand_in: bool = False
    filled: Tensor | None = None  # True where a value was missing, and another stands in its place

    def __repr__(self) -> str:
        return f"Series({self.name!r})"

    def scale(self) -> tuple[Tensor, Tensor]:
        """Each channel's mean and standard deviation in training. A constant one's counts as 1."""
        train = self.values[:, : self.ends[0]]
        constant = (train == train[:, :1]).all(dim=1, keepdim=True)
        std = train.std(dim=1, keepdim=True, correction=0)
        mean, std = train.mean(dim=1, keepdim=True), std.masked_fill(constant, 1.0)
        return mean, torch.where(self.begins_late() & (mean != 0), mean.abs(), std)

    def begins_late(self) -> Tensor:
        """(channels, 1): True for a channel without a measured value in the training part."""
        if self.filled is None:
            return torch.zeros(len(self.values), 1, dtype=torch.bool)
        return self.filled[:, : self.ends[0]].all(dim=1, keepdim=True)

    def targets(self) -> Tensor:
        """The standardised values that forecasts are scored on, with NaN for all the others."""
        if self.filled is None:
            return self.standardised()
        return self.standardised().masked_fill(self.filled | self.begins_late(), torch.nan)

    def standardised(self) -> Tensor:
        mean, std = self.scale()
        return ((self.values - mean) / std).float()


def usual_ends(steps: int) -> tuple[int, int]:
    """The first 70% for training, and the last 20% for the test."""
    return steps * 7 // 10, steps - steps // 5


def ett(name: str) -> Series:
    """Twelve months for training, four for validation and four for the test, of 30 days each."""
    lines = fetch(f"ett/{name}.csv").read_text(encoding="utf-8").splitlines()
    values = numpy.loadtxt(lines[1:14_401], delimiter=",", usecols=range(1, 8))
    channels = tuple(lines[0].split(",")[1:])
    return Series(name, torch.tensor(values.T.copy()), channels, (8640, 11_520), period=24)


def exchange() -> Series:
    values = numpy.loadtxt(fetch("exchange_rate/exchange_rate.txt.gz"), delimiter=",")
    channels = tuple(f"currency {number}" for number in range(values.shape[1]))
    return Series("Exchange", torch.tensor(values.T.copy()), channels, usual_ends(len(values)), 7)


def published_errors() -> dict[tuple[str, int, str], list[float]]:
    """The papers' [MSE, MAE], by data set, horizon and model."""
    file = course_root() / "data" / "recorded" / "published_forecasts.json"
    table = json.loads(file.read_text(encoding="utf-8"))
    return {
        (data, horizon, model): errors
        for data, models in table["mse_and_mae"].items()
        for model, column in models.items()
        for horizon, errors in zip(table["horizons"], column, strict=True)
    }


def generated(name: str, season: float, drift: float, seed: int) -> Series:
    """A daily wave of height `season`, on a random walk with steps of size `drift`, with noise."""
    rng, steps = torch.Generator().manual_seed(seed), 8000
    channels = tuple("abcdefg")  # as many as ETT has, since lectures pick channels by number
    phase = 2 * math.pi * (torch.arange(steps) / 24 + torch.rand(len(channels), 1, generator=rng))
    walk, noise = torch.randn(2, len(channels), steps, generator=rng)
    values = season * (phase.sin() + 0.3 * noise) + drift * walk.cumsum(dim=1)
    return Series(name, values.double(), channels, usual_ends(steps), 24, stand_in=True)
