"""Forecasters compared on one series (lectures 13, 14). The best on validation data is kept."""

import json
from dataclasses import dataclass, field
from typing import Any

import pandas
import torch
from torch import Tensor, nn

from course_lib.datasets import series as named
from course_lib.datasets.own import OwnSeries, frequency, read_series
from course_lib.datasets.series import Series
from course_lib.errors import CourseError, Unavailable
from course_lib.models import Config
from course_lib.models.forecasters import Linear, NLinear, PatchTST, Repeat, StepTransformer
from course_lib.pretrained import load_pretrained
from course_lib.spreadsheets import as_csv
from course_lib.training import History, Recipe, TrainingRun, backtest, forecasting, train
from course_lib.training.engine import distributed
from course_lib.training.recipes.continuing import FORMAT, as_rows, continued, picture
from course_lib.training.recipes.plan import Plan, Trained

NAMED = {
    "etth1": lambda: named.ett("ETTh1"),
    "etth2": lambda: named.ett("ETTh2"),
    "exchange": named.exchange,
}
CHRONOS, NAIVE = "amazon/chronos-bolt-tiny", "seasonal naive"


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
    models: dict[str, Any] = field(default_factory=dict)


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
    step = step_plan(profile).kept_by(training_run, "Transformer")
    patch, seconds = patch_plan(profile).kept_by(training_run, "PatchTST"), 0.0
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
    return Comparison(table, winner, model, future.double() * std + mean, seconds, models)


def against_chronos(
    data: Series, result: Comparison, profile: str, device: torch.device
) -> tuple[str, dict[str, float], dict[str, dict[str, float]], list[str]]:
    """The choice on validation data and its errors, every model's backtest, and the verdict."""
    models, chosen, notes = result.models, result.winner, []
    horizon = models[chosen].horizon
    passes = len(data.channels) * (1 + 9 * ((horizon - 1) // 64))  # of Chronos, for one origin
    most = max(3, min(100, {"smoke": 40, "laptop": 2500, "full": 50_000}[profile] // passes))
    try:
        chronos: Any = load_pretrained(CHRONOS).to(device)
    except Unavailable as error:
        notes.append(f"Chronos was skipped. {error}")
    else:
        chronos.horizon, chronos.look_back = horizon, 512
        models["Chronos"], starts = chronos, backtest.origins(data, "validation", horizon, most)
        validation = {
            name: backtest.backtest(models[name], data, "validation", starts)["mse"]
            for name in (chosen, "Chronos")
        }
        chosen = min(validation, key=validation.__getitem__)
    starts = backtest.origins(data, "test", horizon, most)
    table = {name: backtest.backtest(model, data, "test", starts) for name, model in models.items()}
    winner = min(table, key=lambda name: table[name]["mse"])

    def beside_naive(name: str) -> str:
        ours, naive = table[name]["mse"], table[NAIVE]["mse"]
        if abs(ours - naive) <= 0.005 * naive or not naive:
            return (
                "Nothing beat seasonal naive."
                if name == winner
                else "It did not beat seasonal naive."
            )
        side = "below" if ours < naive else "above"
        return f"Its MSE is {abs(ours / naive - 1):.0%} {side} seasonal naive's."

    notes += [
        f"Backtest from {len(starts)} rolling origins in the test part, on the standardised scale."
        " Coverage is the share of values inside the 80% interval.",
        pandas.DataFrame(table).T.round(3).to_string(),
        f"{winner} won the backtest. {beside_naive(winner)}",
        f"The forecast is by {chosen}, which was best on the validation part."
        + f" {beside_naive(chosen)}" * (chosen != winner),
    ]
    if len(starts) < 10 or starts[-1] - starts[0] < 3 * horizon:
        notes.append("The test part is short, so this ranking may be luck.")
    errors = result.table.get(chosen) or table[chosen] | {"validation mse": validation[chosen]}
    return chosen, errors, table, notes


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
    chosen, errors, backtests, notes = against_chronos(series, result, profile, device)
    model, (mean, std), margin = result.models[chosen], series.scale(), None
    if chosen != "Chronos":
        margin = backtest.error_margin(model, series, ("validation", "test"))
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
        "margin": None if margin is None else margin.tolist(),
        "reading": {name: value for name, value in reading.items() if value and name != "encoding"},
    }
    scale |= (
        {"step": frequency.describe(own.step)}
        if isinstance(own.last_time, pandas.Timestamp)
        else {}
    )
    forecast = continued(model, series.values, mean, std, margin)
    header, rows = as_rows(own, forecast)
    files: dict[str, str | bytes] = {
        "forecast.csv": as_csv([header, *([str(cell) for cell in row] for row in rows)]),
        "forecast.png": picture(own, forecast, chosen),
        "scale.json": json.dumps(scale) + "\n",
    }
    for name, table in {"comparison.csv": result.table, "backtest.csv": backtests}.items():
        files[name] = pandas.DataFrame(table).T.rename_axis("model").to_csv(float_format="%.6g")
    return Trained(model, metrics, files, notes)
