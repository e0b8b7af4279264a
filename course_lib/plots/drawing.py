"""Boxes and arrows, from which the diagrams are made. Data flows upwards in all of them."""

from collections.abc import Sequence
from itertools import pairwise

from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import FancyBboxPatch

from course_lib.plots.style import GREY

Point = tuple[float, float]
Step = tuple[str, str | None]  # a label, and the colour of its box; None for bare text
HALF_HEIGHT = 0.29
ADD: Step = ("+", GREY)


def canvas(ax: Axes, width: float, height: float, title: str) -> None:
    ax.set(xlim=(0, width), ylim=(-0.5, height), title=title)
    ax.axis("off")


def box(ax: Axes, at: Point, step: Step, width: float = 2.6) -> None:
    (x, y), (label, colour) = at, step
    if step == ADD:
        ax.plot(x, y, "o", markersize=17, markerfacecolor="white", markeredgecolor=GREY)
    elif colour:
        corner, fill = (x - width / 2, y - HALF_HEIGHT), to_rgba(colour, 0.2)
        ax.add_patch(
            FancyBboxPatch(
                corner, width, 2 * HALF_HEIGHT, "round,pad=0,rounding_size=0.08", fc=fill, ec=colour
            )
        )
    ax.text(x, y, label, ha="center", va="center", fontsize=9.5)


def arrow(ax: Axes, *points: Point) -> None:
    if len(points) > 2:
        ax.plot(*zip(*points[:-1], strict=True), color=GREY, linewidth=1)
    link(ax, points[-2], points[-1], GREY)


def link(ax: Axes, start: Point, end: Point, colour: str, thickness: float = 1.0) -> None:
    style = {"arrowstyle": "-|>", "color": colour, "shrinkA": 0, "shrinkB": 0, "lw": thickness}
    ax.annotate("", end, start, arrowprops=style)


def column(
    ax: Axes, x: float, steps: Sequence[Step], bottom: float = 0, width: float = 2.6
) -> None:
    for index, step in enumerate(steps):
        box(ax, (x, bottom + index), step, width)
    for low, high in pairwise(range(len(steps))):
        arrow(ax, (x, bottom + low + HALF_HEIGHT), (x, bottom + high - HALF_HEIGHT))
