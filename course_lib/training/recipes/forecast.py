"""Forecasters compared on one series (lectures 13, 14), and the forecast of the best one."""

import json
from dataclasses import dataclass, field, replace
from typing import Any

import pandas
import torch
from torch import Tensor, nn

from course_lib.datasets import calendars
from course_lib.datasets import series as named
from course_lib.datasets.own import OwnSeries, read_series
from course_lib.datasets.series import Series
from course_lib.errors import CourseError, Unavailable
from course_lib.models import Config
from course_lib.models.forecasters import Linear, NLinear, PatchTST, Repeat, StepTransformer
from course_lib.pretrained import load_pretrained
from course_lib.spreadsheets import as_csv
from course_lib.training import History, Recipe, TrainingRun, backtest, forecasting, train
from course_lib.training.engine import distributed
from course_lib.training.recipes.continuing import (
    FORMAT,
    as_rows,
    continued,
    picture,
    within_bounds,
)
from course_lib.training.recipes.plan import Plan, Trained
from course_lib.training.recipes.selection import NAIVE, Selection, select

NAMED = {
    "etth1": lambda: named.ett("ETTh1"),
    "etth2": lambda: named.ett("ETTh2"),
    "exchange": named.exchange,
}
CHRONOS = "amazon/chronos-bolt-tiny"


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


def best_ridge(
    model: Linear, training: forecasting.Windows, held_out: forecasting.Windows
) -> float:
    """Find the ridge penalty with the least held-out error. The model's weights are overwritten."""

    def error(ridge: float) -> float:
        return forecasting.evaluate(forecasting.solve(model, training, ridge), held_out)["mse"]

    return min((1e-6, 1e-2, 1), key=error)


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
    models: dict[str, Any] = field(default_factory=dict)
    plans: dict[str, Plan] = field(default_factory=dict)  # how the Transformers were trained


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
    if any(part.isnan().all() for part in data.targets().tensor_split(data.ends, dim=1)):
        raise CourseError(
            f"{data.name} has a gap so long that no measured value is left to score a forecast on:"
            " keep only the rows before or after it."
        )
    standard = data.standardised()
    models: dict[str, Any] = {
        "Repeat": Repeat(look_back, horizon),
        "seasonal naive": Repeat(
            look_back, horizon, find_period(standard[:, : data.ends[0]], look_back)
        ),
    }
    training, held_out = (
        forecasting.windows(data, part, look_back, horizon) for part in ("train", "validation")
    )
    for name, kind in {"Linear, DLinear": Linear, "NLinear": NLinear}.items():
        linear = kind(look_back, horizon)
        models[name] = forecasting.solve(linear, training, best_ridge(linear, training, held_out))

    torch.manual_seed(seed)
    step = step_plan(profile).kept_by(training_run, "Transformer")
    patch, seconds = patch_plan(profile).kept_by(training_run, "PatchTST"), 0.0
    models["Transformer"] = StepTransformer(step.config, min(96, look_back), horizon, len(standard))
    models["PatchTST"] = PatchTST(patch.config, look_back, horizon, min(16, look_back // 2))
    plans = {"Transformer": step, "PatchTST": patch}
    for name, plan in plans.items():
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
    future = within_bounds(future.double() * std + mean, data)
    return Comparison(table, winner, model, future, seconds, models, plans)


def choose(data: Series, models: dict[str, Any], profile: str, device: torch.device) -> Selection:
    """Add Chronos to `models` if it can be had, and choose among them by the latest errors."""
    horizon, skipped = models[NAIVE].horizon, []
    passes = len(data.channels) * (1 + 9 * ((horizon - 1) // 64))  # of Chronos, for one origin
    most = max(3, min(100, {"smoke": 40, "laptop": 2500, "full": 50_000}[profile] // passes))
    try:
        models["Chronos"] = chronos = load_pretrained(CHRONOS).to(device)
    except Unavailable as error:
        skipped.append(f"Chronos was skipped. {error}")
    else:
        vars(chronos).update(horizon=horizon, look_back=512)
    selection = select(data, models, horizon, most)
    return replace(selection, notes=skipped + selection.notes)


def refit(
    name: str, result: Comparison, data: Series, seed: int, training_run: TrainingRun | None
) -> str:
    """Fit the chosen model to the whole series, and say what was done."""
    model = result.models[name]
    if not isinstance(model, Linear) and name not in result.plans:
        return f"The forecast is by {name}, from the latest values."
    everything = forecasting.windows(data, "all", model.look_back, model.horizon)
    if isinstance(model, Linear):  # the latest values choose its ridge penalty too
        before_test = everything[: data.ends[1] - model.look_back - model.horizon + 1]
        test = forecasting.windows(data, "test", model.look_back, model.horizon)
        forecasting.solve(model, everything, best_ridge(model, before_test, test))
    else:  # It goes on from its best weights, briefly, because no data is left for early stopping.
        recipe, batch_size = result.plans[name].recipe, result.plans[name].batch_size
        recipe = replace(
            recipe, steps=max(1, recipe.steps // 4), learning_rate=recipe.learning_rate / 4
        )
        stream = forecasting.batches(everything, batch_size, seed)
        result.seconds += train(model, stream, forecasting.loss, recipe, run=training_run).seconds
    return f"The forecast is by {name}, which was then fitted to the whole series."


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
    if distributed.rank() == 0:
        print(*own.summary(), sep="\n", flush=True)  # now, so that a misreading can be stopped
    series = own.series
    result = compare(series, horizon, profile, device, seed, look_back, training_run)
    selection = choose(series, result.models, profile, device)
    chosen, errors = selection.chosen, selection.errors
    model, (mean, std), margin = result.models[chosen], series.scale(), None
    if chosen != "Chronos":
        margin = backtest.error_margin(model, series, ("validation", "test"))  # before it sees them
    notes = [*selection.notes, refit(chosen, result, series, seed, training_run)]
    metrics: dict[str, float | str] = {
        "train_seconds": result.seconds,
        "model": chosen,
        "val_loss": errors["validation mse"],
        "mse": errors["mse"],
        "mae": errors["mae"],
    }
    scale = {
        "format": FORMAT,
        "channels": series.channels,
        "mean": mean[:, 0].tolist(),
        "spread": std[:, 0].tolist(),
        "margin": None if margin is None else margin.nan_to_num(-1).tolist(),
        "reading": {k: v for k, v in reading.items() if v is not None and k != "encoding"},
    }
    scale |= (
        {"step": calendars.describe(own.step)}
        if isinstance(own.last_time, pandas.Timestamp)
        else {}
    )
    forecast = continued(model, series, mean, std, margin)
    header, rows = as_rows(own, forecast)
    files: dict[str, str | bytes] = {
        "forecast.csv": as_csv(
            [header, *(["" if cell is None else str(cell) for cell in row] for row in rows)]
        ),
        "forecast.png": picture(own, forecast, chosen),
        "scale.json": json.dumps(scale) + "\n",
    }
    for name, table in {
        "comparison.csv": result.table,
        "backtest.csv": selection.backtests,
    }.items():
        files[name] = pandas.DataFrame(table).T.rename_axis("model").to_csv(float_format="%.6g")
    return Trained(model, metrics, files, notes)
