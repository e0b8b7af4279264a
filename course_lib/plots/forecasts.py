"""A series with its forecasts."""

from collections.abc import Mapping
from typing import Any

from matplotlib.axes import Axes

from course_lib.plots.charts import as_array, literal
from course_lib.plots.style import GREY


def forecast(
    ax: Axes,
    past: Any,
    forecasts: Mapping[str, Any],
    *,
    title: str,
    truth: Any = None,
    y: str = "standardised value",
) -> None:
    """One channel. Step 0 is the first that is forecast."""
    known = [*as_array(past), *(() if truth is None else as_array(truth))]
    ax.plot(range(-len(past), len(known) - len(past)), known, color=GREY, lw=1, label="observed")
    for index, (name, values) in enumerate(forecasts.items()):
        marker = "o" if len(values) < 5 else None
        ax.plot(as_array(values), label=name, color=f"C{index}", marker=marker, markersize=4)
    ax.axvline(-0.5, color=GREY, linestyle=":", linewidth=1)
    ax.set(title=literal([title])[0], xlabel="step", ylabel=y)
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1))
