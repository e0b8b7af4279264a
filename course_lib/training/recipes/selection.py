"""Choosing a forecaster by its latest errors, and scoring that rule out of sample."""

from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean
from typing import Any

import pandas
import torch

from course_lib.datasets.series import Series
from course_lib.training import backtest, forecasting

NAIVE = "seasonal naive"


@dataclass(frozen=True)
class Selection:
    chosen: str
    errors: dict[str, float]  # of the rule on the test part, and of the choice on validation data
    backtests: dict[str, dict[str, float]]  # of each model on the test part
    notes: list[str]


def select(data: Series, models: dict[str, Any], horizon: int, most_origins: int) -> Selection:
    """Choose the model that forecast the latest fifth of the series best.

    Its own error there would flatter it, because that error chose it. So the reported error is the
    rule's: each forecast in the test part is made by the model that was best on the fifth before.
    """
    earlier, tested = (
        backtest.origins(data, part, horizon, most_origins) for part in ("validation", "test")
    )
    starts, steps = torch.tensor(earlier + tested), data.values.shape[1]
    results = {}
    for name, model in models.items():
        has_interval = hasattr(model, "quantiles")
        margin = None if has_interval else backtest.error_margin(model, data, ("validation",))
        results[name] = backtest.forecast_from(model, data, earlier + tested, margin)

    def best_before(step: int) -> str:
        known = starts + horizon <= step  # their true values have all been seen
        latest = known & (starts >= min(step - (steps - data.ends[1]), int(starts[known].max())))
        errors = {name: result.scores(latest)["mse"] for name, result in results.items()}
        return min(errors, key=errors.__getitem__)

    # Chronos is slow, so one origin stands for the windows up to the next. The others do them all.
    scores, counts = [], []
    for row, (start, stop) in enumerate(pairwise([*tested, tested[-1] + 1]), len(earlier)):
        model = models[name := best_before(start)]
        if hasattr(model, "quantiles"):
            found = results[name].scores(slice(row, row + 1))
        else:
            cut = forecasting.windows(data, "test", model.look_back, horizon)
            found = forecasting.evaluate(model, cut[start - tested[0] : stop - tested[0]])
        if not pandas.isna(found["mse"]):  # unless all of these values were filled in
            scores.append(found)
            counts.append(stop - start)

    chosen = best_before(steps)
    errors = {key: fmean([found[key] for found in scores], counts) for key in ("mse", "mae")}
    errors["validation mse"] = results[chosen].scores(slice(len(earlier)))["mse"]
    table = {name: result.scores(slice(len(earlier), None)) for name, result in results.items()}
    notes = [
        f"Backtest from {len(tested)} rolling origins in the test part, on the standardised scale."
        " Coverage is the share of values inside the 80% interval.",
        pandas.DataFrame(table).T.round(3).to_string(),
        f"{chosen} won the backtest. {beside_naive(table[chosen]['mse'], table[NAIVE]['mse'])}",
        "The mse and mae below are out of sample: each of their forecasts is by the model that was"
        " best before it.",
    ]
    if len(tested) < 10 or tested[-1] - tested[0] < 3 * horizon:
        notes.append("The test part is short, so this ranking may be luck.")
    return Selection(chosen, errors, table, notes)


def beside_naive(ours: float, naive: float) -> str:
    if naive - ours <= 0.005 * naive:
        return "Nothing beat seasonal naive."
    return f"Its MSE is {1 - ours / naive:.0%} below seasonal naive's."
