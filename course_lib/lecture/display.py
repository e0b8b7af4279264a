"""Tables and highlighted text, shown in a notebook."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

from IPython.display import display

from course_lib.notebooks.notices import as_html


def format_cell(value: Any, digits: int) -> str:
    value = value.item() if hasattr(value, "item") else value
    if isinstance(value, float):
        return f"{round(value, digits) + 0.0:.{digits}f}"  # adding 0.0 turns -0.0 into 0.0
    return f"{value:,}" if type(value) is int else str(value)


def html_cells(tag: str, cells: list[str]) -> str:
    return "".join(f"<{tag}>{as_html(cell)}</{tag}>" for cell in cells)


def show_table(rows: Mapping[Any, Mapping[Any, Any]], digits: int = 3, missing: str = "") -> None:
    """`rows` maps each row's label to its cells by column name."""
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    grid = [["", *map(str, columns)]] + [
        [str(label), *(format_cell(row.get(column, missing), digits) for column in columns)]
        for label, row in rows.items()
    ]
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    text = "\n".join("  ".join(map(str.rjust, line, widths)) for line in grid)
    head = html_cells("th", grid[0])
    body = "".join(
        f"<tr>{html_cells('th', row[:1])}{html_cells('td', row[1:])}</tr>" for row in grid[1:]
    )
    html = f'<table style="margin-left: 0"><thead><tr>{head}</tr></thead>{body}</table>'
    display({"text/plain": text, "text/html": html}, raw=True)


def show_spans(text: str, spans: Sequence[tuple[int, int, str]]) -> None:
    """Highlight the characters from `begin` to `end` of each `(begin, end, label)`, in order."""
    plain, marked, done = "", "", 0
    for begin, end, label in spans:
        plain += f"{text[done:begin]}[{text[begin:end]}: {label}]"
        marked += (
            f'{escape(text[done:begin])}<span style="background-color: #E69F0040; padding: 2px">'
            f"{escape(text[begin:end])} <sub>{escape(label)}</sub></span>"
        )
        done = end
    html = f'<p class="tex2jax_ignore" style="line-height: 2">{marked}{escape(text[done:])}</p>'
    display({"text/plain": plain + text[done:], "text/html": html}, raw=True)
