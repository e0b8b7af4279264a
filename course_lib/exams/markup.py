"""Turns a problem's Markdown into HTML, and its curves into a picture."""

import io

from markdown_it import MarkdownIt
from matplotlib.figure import Figure
from mdit_py_plugins.dollarmath import dollarmath_plugin

from course_lib.exams.problem import Curves
from course_lib.export.decks import formula

# Without HTML, a token such as <pad> stays text.
MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable("table")
MARKDOWN.use(dollarmath_plugin, renderer=formula, allow_labels=False, double_inline=True)


def as_png(curves: Curves) -> bytes:
    """Draw the curves in black, with line styles that a photocopy keeps."""
    figure = Figure(figsize=(6.4, 2.7), layout="constrained")
    ax = figure.subplots()
    styles = [("-", "o"), ("--", "s"), (":", "^"), ("-.", "D")]
    for index, (label, (xs, ys)) in enumerate(curves.lines.items()):
        line, marker = styles[index % len(styles)]
        ax.plot(xs, ys, color="black", linestyle=line, marker=marker, markersize=4, label=label)
    ax.set(xlabel=curves.x, ylabel=curves.y, xticks=curves.x_ticks, yticks=curves.y_ticks)
    ax.grid(color="0.75", linewidth=0.6)
    if len(curves.lines) > 1:
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=150, metadata={"Software": None})
    return picture.getvalue()


def alt_text(curves: Curves) -> str:
    """Give the chart's data in words, for a student who uses a screen reader."""
    lines = [
        f"{label}: " + ", ".join(f"{y:g} at {x:g}" for x, y in zip(*points, strict=True))
        for label, points in curves.lines.items()
    ]
    return f"A chart of {curves.y} against {curves.x}. " + ". ".join(lines) + "."
