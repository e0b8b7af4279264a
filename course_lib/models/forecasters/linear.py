"""The simple forecasters of Zeng et al. (2023). All channels share one set of weights."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class Repeat(nn.Module):
    """The last value again or, with a `period`, the last season again: seasonal naive."""

    def __init__(self, look_back: int, horizon: int, period: int = 1) -> None:
        super().__init__()
        if not 1 <= period <= look_back:
            raise ValueError(f"A look-back of {look_back} does not hold a period of {period}.")
        self.look_back, self.horizon, self.period = look_back, horizon, period
        self.arguments = {"look_back": look_back, "horizon": horizon, "period": period}

    def forward(self, past: Tensor) -> Tensor:
        steps = torch.arange(self.horizon, device=past.device)
        return past[..., steps % self.period - self.period]


class Linear(nn.Module):
    """Each future step is a weighted sum of the past steps."""

    def __init__(self, look_back: int, horizon: int) -> None:
        super().__init__()
        self.look_back, self.horizon = look_back, horizon
        self.arguments = {"look_back": look_back, "horizon": horizon}
        self.linear = nn.Linear(look_back, horizon)

    def forward(self, past: Tensor) -> Tensor:
        return self.linear(past)


class NLinear(Linear):
    """Forecasts the change from the last value, so that a shift of level moves the forecast too."""

    def forward(self, past: Tensor) -> Tensor:
        last = past[..., -1:]
        return self.linear(past - last) + last


def moving_average(x: Tensor, size: int = 25) -> Tensor:
    """Centred, of (batch, channels, steps). Each end value is repeated, to keep the length."""
    return F.avg_pool1d(F.pad(x, (size // 2, (size - 1) // 2), mode="replicate"), size, stride=1)


class DLinear(Linear):
    """One linear layer for the trend, and another for what remains."""

    def __init__(self, look_back: int, horizon: int) -> None:
        super().__init__(look_back, horizon)
        self.trend = nn.Linear(look_back, horizon)

    def forward(self, past: Tensor) -> Tensor:
        trend = moving_average(past)
        return self.trend(trend) + self.linear(past - trend)
