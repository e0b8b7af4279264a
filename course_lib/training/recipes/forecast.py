"""Forecasters compared on one series (lecture 13). The best on validation data is kept."""

import io
import json
from dataclasses import dataclass
from typing import Any

import pandas
import torch
from matplotlib.figure import Figure
from torch import Tensor, nn

from course_lib import plots
from course_lib.datasets import series as named
from course_lib.datasets.own import OwnSeries, read_series
from course_lib.datasets.series import Series
from course_lib.errors import CourseError
from course_lib.models import Config
from course_lib.models.forecasters import Linear, NLinear, PatchTST, Repeat, StepTransformer
from course_lib.training import History, Recipe, TrainingRun, forecasting, train
from course_lib.training.recipes.plan import Plan, Trained

NAMED = {
    "etth1": lambda: named.ett("ETTh1"),
    "etth2": lambda: named.ett("ETTh2"),
    "exchange": named.exchange,
}
FORMAT = 1  # of scale.json


def step_plan(profile: str) -> Plan:
    """`full` is the size of the Transformers in Zeng et al.'s table."""
    width, heads, steps, learning_rate = {
        "smoke": (8, 2, 4, 1e-3),
        "laptop": (32, 2, 700, 5e-3),
        "full": (512, 8, 2000, 1e-4),
    }[profile]
    config = Config(width=width, heads=heads, activation="gelu", dropout=0.05 * (profile == "full"))
    return Plan(
        config, Recipe(steps=steps, learning_rate=learning_rate), 32 if profile == "full" else 16
    )


def patch_plan(profile: str) -> Plan:
    """`full` is PatchTST's own recipe for ETTh."""
    layers, ff_width, dropout, steps, learning_rate, batch_size = {
        "smoke": (1, 16, 0.0, 4, 2e-3, 8),
        "laptop": (1, 64, 0.3, 1200, 2e-3, 16),
        "full": (3, 128, 0.3, 6500, 1e-4, 128),
    }[profile]
    config = Config(
        width=16,
        layers=layers,
        heads=4 if profile == "full" else 2,
        ff_width=ff_width,
        activation="gelu",
        norm="batch",
        norm_placement="post",
        position="learned",
        dropout=dropout,
    )
    return Plan(config, Recipe(steps=steps, learning_rate=learning_rate), batch_size)


def fit(
    model: Any,
    data: Series,
    recipe: Recipe,
    batch_size: int,
    seed: int,
    training_run: TrainingRun | None = None,
) -> History:
    """By gradient descent, ending with the weights that did best on a sample of validation data."""
    sizes = model.look_back, model.horizon
    held_out = forecasting.windows(data, "validation", *sizes)
    sample = held_out[:: 1 + len(held_out) // 256]
    return train(
        model,
        forecasting.batches(forecasting.windows(data, "train", *sizes), batch_size, seed),
        forecasting.loss,
        recipe,
        evaluate=lambda model: forecasting.evaluate(model, sample),
        evaluations=6,
        keep_best="mse",
        run=training_run,
    )


def score(model: Any, data: Series, part: str = "test") -> dict[str, float]:
    return forecasting.evaluate(
        model, forecasting.windows(data, part, model.look_back, model.horizon)
    )


def find_period(train: Tensor, longest: int) -> int:
    """The lag at which the series best repeats itself; 1 if it never comes back towards itself."""
    change = torch.stack(
        [(train[:, n:] - train[:, :-n]).square().mean() for n in range(1, longest + 2)]
    )
    dips = [n for n in range(1, longest) if change[n] < min(change[n - 1], change[n + 1])]
    near_best = [n for n in dips if change[n] <= 1.1 * change[dips].min()]  # not a multiple of it
    return near_best[0] + 1 if near_best else 1


@dataclass
class Comparison:
    table: dict[str, dict[str, float]]
    winner: str
    model: nn.Module
    future: Tensor  # (channels, horizon), in the original units
    seconds: float


def compare(
    data: Series,
    horizon: int,
    profile: str,
    device: torch.device,
    seed: int,
    look_back: int | None = None,
    training_run: TrainingRun | None = None,
) -> Comparison:
    steps = data.values.shape[1]
    look_back = look_back or max(4, min(336, data.ends[0] // 4))
    needed = max(10 * horizon, 2 * (look_back + horizon), 30)
    if steps < needed or look_back < 4:
        raise CourseError(
            f"{data.name} has {steps} steps, and a horizon of {horizon} with a look-back of"
            f" {look_back} (4 at least) needs {needed}: get more data, or lower --horizon or"
            " --look-back."
        )
    standard = data.standardised()
    models: dict[str, Any] = {
        "Repeat": Repeat(look_back, horizon),
        "seasonal naive": Repeat(
            look_back, horizon, find_period(standard[:, : data.ends[0]], look_back)
        ),
    }
    training = forecasting.windows(data, "train", look_back, horizon)
    for name, kind in {"Linear, DLinear": Linear, "NLinear": NLinear}.items():
        fits = [forecasting.solve(kind(look_back, horizon), training, r) for r in (1e-6, 1e-2, 1)]
        models[name] = min(fits, key=lambda model: score(model, data, "validation")["mse"])

    torch.manual_seed(seed)
    step, patch, seconds = step_plan(profile), patch_plan(profile), 0.0
    models["Transformer"] = StepTransformer(step.config, min(96, look_back), horizon, len(standard))
    models["PatchTST"] = PatchTST(patch.config, look_back, horizon, min(16, look_back // 2))
    for name, plan in {"Transformer": step, "PatchTST": patch}.items():
        seconds += fit(
            models[name].to(device), data, plan.recipe, plan.batch_size, seed, training_run
        ).seconds

    table = {
        name: {"validation mse": score(model, data, "validation")["mse"]} | score(model, data)
        for name, model in models.items()
    }
    winner = min(table, key=lambda name: table[name]["validation mse"])
    model, (mean, std) = models[winner], data.scale()
    future = forecasting.predict(model, standard[None, :, -model.look_back :])[0]
    return Comparison(table, winner, model, future.double() * std + mean, seconds)


def picture(data: Series, result: Comparison) -> bytes:
    shown, horizon = data.channels[:8], result.future.shape[1]
    plots.use_style()
    canvas = Figure(figsize=(9, 0.4 + 2.2 * len(shown)), layout="constrained")
    for ax, name, past, future in zip(
        canvas.subplots(len(shown), squeeze=False).flat,
        shown,
        data.values,
        result.future,
        strict=False,
    ):
        recent = past[-max(4 * horizon, 48) :]
        plots.forecast(ax, recent, {result.winner: future}, title=name, y="original units")
    png = io.BytesIO()
    canvas.savefig(png, format="png", dpi=110)
    return png.getvalue()


def forecast_table(own: OwnSeries, result: Comparison) -> pandas.DataFrame:
    times = pandas.Index(own.next_times(result.future.shape[1]), name="time")
    return pandas.DataFrame(result.future.T.numpy(), times, list(own.series.channels))


def run(
    data: str | None,
    profile: str,
    device: torch.device,
    seed: int,
    *,
    horizon: int = 96,
    look_back: int | None = None,
    training_run: TrainingRun | None = None,
    **reading: Any,
) -> Trained:
    if (data or "etth1").lower() in NAMED:
        series = NAMED[(data or "etth1").lower()]()
        own = OwnSeries(series, series.values.shape[1] - 1, 1, ())
    else:
        own = read_series(str(data), **reading)
    result = compare(own.series, horizon, profile, device, seed, look_back, training_run)
    best, (mean, std) = result.table[result.winner], own.series.scale()
    metrics: dict[str, float | str] = {
        "train_seconds": result.seconds,
        "model": result.winner,
        "val_loss": best["validation mse"],
        "mse": best["mse"],
        "mae": best["mae"],
    }
    scale = {
        "format": FORMAT,
        "channels": own.series.channels,
        "mean": mean[:, 0].tolist(),
        "spread": std[:, 0].tolist(),
    }
    table = pandas.DataFrame(result.table).T.rename_axis("model")
    files: dict[str, str | bytes] = {
        "forecast.csv": forecast_table(own, result).to_csv(float_format="%.10g"),
        "forecast.png": picture(own.series, result),
        "comparison.csv": table.to_csv(float_format="%.6g"),
        "scale.json": json.dumps(scale, indent=1) + "\n",
    }
    return Trained(result.model, metrics, files, [*own.notes, table.round(3).to_string()])
