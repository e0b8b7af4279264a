"""Backtesting: forecasts from many past origins, with 80% prediction intervals (lecture 14)."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from course_lib.datasets.series import Series
from course_lib.training import forecasting
from course_lib.training.engine.batches import device_of

COVERAGE = 0.8
SERIES_AT_ONCE = 32


def origins(data: Series, part: str, horizon: int, most: int) -> list[int]:
    """Evenly spread steps at which a forecast begins, and lies wholly in the part."""
    edges = {"validation": data.ends, "test": (data.ends[1], data.values.shape[1])}[part]
    first, last = edges[0], edges[1] - horizon
    return sorted(set(torch.linspace(first, last, most).round().long().tolist()))


def stretches(values: Tensor, starts: list[int], length: int) -> Tensor:
    """(starts, channels, length). Steps before the series begins are NaN."""
    before = max(0, -min(starts))
    padded = F.pad(values, (before, 0), value=torch.nan)
    return torch.stack([padded[:, start + before : start + before + length] for start in starts])


def error_margin(model: Any, data: Series, parts: tuple[str, ...]) -> Tensor:
    """(channels, horizon): the size that 80% of the model's errors in these parts stayed within."""
    errors = []
    for part in parts:
        cut = forecasting.windows(data, part, model.look_back, model.horizon)
        for past, future in cut[:: 1 + len(cut) // 300].chunks():
            errors.append((forecasting.predict(model, past) - future).abs())
    ranked = torch.cat(errors).sort(dim=0).values  # NaN, for a filled value, comes last
    counts = (~ranked.isnan()).sum(dim=0, keepdim=True)
    rank = (COVERAGE * (counts + 1).double()).ceil().long().minimum(counts)
    return ranked.gather(0, (rank - 1).clamp(min=0))[0]


@torch.no_grad()
def with_interval(model: Any, past: Tensor, margin: Tensor | None) -> Tensor:
    """(3, batch, channels, horizon): the forecast, and its interval's lower and upper end."""
    if not hasattr(model, "quantiles"):
        point = forecasting.predict(model, past)
        margin = torch.full_like(point, torch.nan) if margin is None else margin
        return torch.stack([point, point - margin, point + margin])
    rows = past.flatten(0, 1)[:, None].to(device_of(model))
    found = torch.cat([model.quantiles(some).cpu() for some in rows.split(SERIES_AT_ONCE)])[:, 0]
    point, low, high = (found[:, model.levels.index(level)] for level in (0.5, 0.1, 0.9))
    ends = torch.stack([point, low.minimum(point), high.maximum(point)])  # quantiles can cross
    return ends.unflatten(1, past.shape[:2])


def past_of(model: Any, data: Series, starts: list[int]) -> Tensor:
    look_back = min(model.look_back, max(starts))
    return stretches(data.standardised(), [start - look_back for start in starts], look_back)


@dataclass(frozen=True)
class Backtest:
    """One model's forecasts from several origins, on the standardised scale."""

    errors: Tensor  # (origins, channels, horizon); NaN where the true value was not measured
    covered: Tensor  # 1 where the true value is inside the interval; NaN without one of the two

    def scores(self, rows: slice | Tensor = slice(None)) -> dict[str, float]:
        return {
            "mse": self.errors[rows].square().nanmean().item(),
            "mae": self.errors[rows].abs().nanmean().item(),
            "coverage": self.covered[rows].nanmean().item(),
        }


def forecast_from(model: Any, data: Series, starts: list[int], margin: Tensor | None) -> Backtest:
    point, low, high = with_interval(model, past_of(model, data, starts), margin)
    truth = stretches(data.targets(), starts, model.horizon)
    covered = ((low <= truth) & (truth <= high)).float()
    # A model that returns NaN is wrong, and must not pass for a value that was not measured.
    errors = point.nan_to_num(torch.inf) - truth
    return Backtest(errors, covered.masked_fill((truth + low).isnan(), torch.nan))


def backtest(model: Any, data: Series, part: str, starts: list[int]) -> dict[str, float]:
    """On the standardised scale. An interval from past errors uses those in validation."""
    needs_margin = part == "test" and not hasattr(model, "quantiles")
    margin = error_margin(model, data, ("validation",)) if needs_margin else None
    return forecast_from(model, data, starts, margin).scores()
