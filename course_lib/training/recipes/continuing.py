"""A series continued by a chosen or a saved forecaster: the table with dates, and the plot."""

import io
import math
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas
import torch
from matplotlib.figure import Figure
from torch import Tensor

from course_lib import plots
from course_lib.datasets import calendars
from course_lib.datasets.own import OwnSeries, read_series
from course_lib.datasets.series import Series
from course_lib.errors import CourseError, check_format
from course_lib.pretrained import load_pretrained
from course_lib.pretrained.reading import read_json
from course_lib.training.backtest import with_interval

FORMAT = 3  # of scale.json. Up to format 2, regular closures were gaps. A margin of -1 is none.
PERCENT = r"(?i)%|percent|pct"
Cell = str | float | None


def within_bounds(forecast: Tensor, data: Series) -> Tensor:
    """Keep a forecast, (..., channels, horizon), within each channel's natural bounds.

    A channel that never changes its sign keeps it. A percentage, or a channel that reaches a
    ceiling of exactly 1 or 100 again and again, stays under that ceiling.
    """
    lowest, highest = data.values.aminmax(dim=1, keepdim=True)
    low = torch.where(lowest >= 0, 0.0, -torch.inf).double()
    high = torch.where(highest <= 0, 0.0, torch.inf).double()
    at_ceiling = (data.values == highest).sum(dim=1, keepdim=True) >= 3
    # Counts of 0 and 1 may well reach 2 one day, but a share has values in between.
    is_share = ((data.values > 0) & (data.values < highest)).any(dim=1, keepdim=True)
    named = torch.tensor([[bool(re.search(PERCENT, name))] for name in data.channels])
    high = high.masked_fill((lowest >= 0) & (highest == 1) & at_ceiling & is_share, 1)
    is_percent = (lowest >= 0) & (highest <= 100) & (named | ((highest == 100) & at_ceiling))
    return forecast.clamp(low, high.masked_fill(is_percent & (highest > 0), 100))


def continued(model: Any, data: Series, mean: Tensor, std: Tensor, margin: Tensor | None) -> Tensor:
    """(3, channels, horizon) in the original units: the forecast, and its interval's ends."""
    past = ((data.values[:, -model.look_back :] - mean) / std).float()
    return within_bounds(with_interval(model, past[None], margin)[:, 0].double() * std + mean, data)


def as_rows(own: OwnSeries, forecast: Tensor) -> tuple[list[str], list[list[Cell]]]:
    """A header, and a row for each future time. Without an interval, it has no columns."""
    suffixes = [""] if forecast[1].isnan().all() else ["", "_lower_80", "_upper_80"]
    header = [name + suffix for suffix in suffixes for name in own.series.channels]
    times = pandas.Index(own.next_times(forecast.shape[-1])).astype(str)
    values = forecast[: len(suffixes)].flatten(0, 1).T.tolist()
    rows: list[list[Cell]] = [
        [time, *(None if math.isnan(x) else float(f"{x:.10g}") for x in row)]
        for time, row in zip(times, values, strict=True)
    ]
    return ["time", *header], rows


def picture(own: OwnSeries, forecast: Tensor, label: str) -> bytes:
    shown, horizon = own.series.channels[:8], forecast.shape[-1]
    plots.use_style()
    canvas = Figure(figsize=(9, 0.4 + 2.2 * len(shown)), layout="constrained")
    for index, ax in enumerate(canvas.subplots(len(shown), squeeze=False).flat):
        recent, (point, *ends) = (
            own.series.values[index, -max(4 * horizon, 48) :],
            forecast[:, index],
        )
        plots.forecast(
            ax, recent, {label: point}, title=shown[index], y="original units", interval=ends
        )
        first = calendars.as_text(own.next_times(1)[0])
        ax.set_xlabel(f"steps of {calendars.describe(own.step)}, where 0 is {first}")
    png = io.BytesIO()
    canvas.savefig(png, format="png", dpi=110)
    return png.getvalue()


def forecast_file(folder: Path, data: Path, **reading: Any) -> tuple[OwnSeries, Tensor]:
    """What follows newer data. It is read as the training file was, unless `reading` differs."""
    about = read_json(folder / "scale.json")
    check_format(about.get("format"), FORMAT, folder)
    reading = about.get("reading", {}) | {k: v for k, v in reading.items() if v is not None}
    # An older model that had its closed times filled in expects them.
    may_close = int(about["format"]) >= 3 or reading.get("gaps") != "interpolate"
    own = read_series(data, may_close=may_close, **reading)
    found, wanted = own.series.channels, tuple(about["channels"])
    if missing := [name for name in wanted if name not in found]:
        raise CourseError(
            f"The model needs the series '{missing[0]}', and {data.name} has"
            f" {', '.join(found[:12])}: rename a column, or train a model on this file."
        )
    step = calendars.describe(own.step)
    # Up to format 2, a series of Mondays, Wednesdays and Fridays had steps of 2 days.
    if step != about.get("step", step) and not (int(about["format"]) < 3 and own.closed):
        raise CourseError(
            f"The model was trained on steps of {about['step']}, and {data.name} has steps of"
            f" {step}: resample it, or train a model on this file."
        )
    rows = list(range(len(found))) if found == wanted else [found.index(name) for name in wanted]
    own = replace(
        own,
        series=replace(own.series, values=own.series.values[rows], channels=wanted, filled=None),
    )
    model: Any = load_pretrained(folder)
    if own.series.values.shape[1] < model.look_back and not hasattr(model, "quantiles"):
        raise CourseError(
            f"The model reads the last {model.look_back} steps, and {data.name} has"
            f" {own.series.values.shape[1]}: add the earlier rows."
        )
    mean, std = (
        torch.tensor(about[key], dtype=torch.float64)[:, None] for key in ("mean", "spread")
    )
    margin = torch.tensor(about["margin"]) if about.get("margin") else None
    margin = None if margin is None else margin.masked_fill(margin < 0, torch.nan)
    return own, continued(model, own.series, mean, std, margin)
