"""What a deck takes from its executed lecture: figures, tables, numbers and code, each by name."""

import ast
import base64
import io
import re
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import suppress
from html import escape
from typing import Any

import numpy
from nbformat import NotebookNode
from PIL import Image
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from course_lib.notebooks.io import code_cells
from course_lib.notebooks.notices import RECORD


class Missing(Exception):
    """The lecture lacks what a deck names."""


class Excerpts:
    """A cell's name is `name` in its metadata. Functions and classes go by their own names."""

    def __init__(self, lecture: NotebookNode) -> None:
        self.cells = code_cells(lecture)

    def cell(self, name: str) -> NotebookNode:
        for cell in self.cells:
            if cell.metadata.get("name") == name:
                return cell
        raise Missing(f"no cell named '{name}'")

    def output_with(self, name: str, kind: str, marker: str = "", number: int = 1) -> NotebookNode:
        found = [o for o in self.cell(name).outputs if kind in o.get("data", {})]
        found = [output for output in found if marker in output.data[kind]]
        if len(found) < number:
            raise Missing(f"no such output in the cell '{name}'")
        return found[number - 1]

    def figure(
        self,
        name: str,
        number: int = 1,
        panel: tuple[int, int] = (1, 1),
        row: tuple[int, int] = (1, 1),
    ) -> str:
        """A part can be shown larger: `panel=(2, 3)` is the second of three, side by side."""
        output = self.output_with(name, "image/png", number=number)
        image = Image.open(io.BytesIO(base64.b64decode(output.data["image/png"]))).convert("RGB")
        flip, png = Image.Transpose.TRANSPOSE, io.BytesIO()
        part = cropped(cropped(image.transpose(flip), *row).transpose(flip), *panel)
        part.save(png, "png")
        kind = "figure tall" if part.height > 590 else "figure"  # the headline then goes beside it
        return (
            f'<img class="{kind}" style="max-height: {2 * part.height}px"'
            f' src="data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"'
            f' alt="{escape(output.metadata.get("alt", ""))}">'
        )

    def view(self, name: str) -> str:
        html = self.output_with(name, "text/html", "data-view").data["text/html"]
        return f'<div class="interactive">{html}</div>'

    def grid(self, name: str, number: int = 1) -> dict[str, dict[str, str]]:
        html = self.output_with(name, "text/html", "<table", number).data["text/html"]
        head, *rows = (re.findall(r"<t[hd]>(.*?)</t[hd]>", row) for row in html.split("<tr>")[1:])
        return {row[0]: dict(zip(head[1:], row[1:], strict=True)) for row in rows}

    def table(
        self, name: str, rows: Sequence[str] = (), columns: Sequence[str] = (), number: int = 1
    ) -> str:
        grid = self.grid(name, number)
        columns = columns or list(next(iter(grid.values())))
        head = "".join(f"<th>{column}</th>" for column in columns)
        body = "".join(
            f"<tr><th>{row}</th>"
            + "".join(f"<td>{look_up(grid, name, row, column)}</td>" for column in columns)
            + "</tr>"
            for row in rows or grid
        )
        return f'<table class="results"><tr><th></th>{head}</tr>{body}</table>'

    def value(self, name: str, *keys: str | int, digits: int = 2) -> str:
        """By a row and a column of the cell's table, or by the name of a figure of its claims."""
        known: dict[str, Any] = {}
        for output in self.cell(name).outputs:
            claim = output.get("metadata", {}).get(RECORD, {}).get("claim", {})
            known |= claim.get("control", {}).get("figures", {}) | claim.get("figures", {})
        if keys[0] not in known:
            with suppress(Missing):
                known |= self.grid(name)
        found = look_up(known, name, *keys)
        return f"{found:,.{digits}f}" if isinstance(found, int | float) else str(found)

    def output(self, name: str) -> str:
        outputs = [o for o in self.cell(name).outputs if o.output_type != "display_data"]
        if not outputs:
            raise Missing(f"no printed output in the cell '{name}'")
        text = "".join(output.get("text") or output.data["text/plain"] for output in outputs)
        return f'<pre class="printed" style="{font_for(text)}">{escape(text.rstrip())}</pre>'

    def code(self, name: str, start: str = "", end: str = "") -> str:
        """A function, class, `Class.method` or cell, or its lines from `start` to `end`."""
        lines = (dict(self.definitions()).get(name) or self.cell(name).source).splitlines()
        first = line_with(lines, start, name) if start else 0
        last = first + line_with(lines[first:], end, name) if end else len(lines)
        source = textwrap.dedent("\n".join(lines[first : last + 1]))
        source = re.sub(r"\n{3,}", "\n\n", source)
        return highlight(source, PythonLexer(), HtmlFormatter(prestyles=font_for(source)))

    def definitions(self) -> Iterator[tuple[str, str]]:
        for cell in self.cells:
            with suppress(SyntaxError):  # a cell with IPython's magics
                for node in ast.parse(cell.source).body:
                    if not isinstance(node, ast.FunctionDef | ast.ClassDef):
                        continue
                    yield node.name, ast.get_source_segment(cell.source, node) or ""
                    for part in (part for part in node.body if isinstance(part, ast.FunctionDef)):
                        source = ast.get_source_segment(cell.source, part, padded=True)
                        yield f"{node.name}.{part.name}", source or ""


def font_for(text: str) -> str:
    """As large as its lines allow, on half of a slide."""
    lines = text.rstrip().splitlines()
    size = min(1970 / max(map(len, lines)), 230 / len(lines), 28)
    return f"font-size: {max(20, int(size))}px;"


def look_up(found: Any, name: str, *keys: str | int) -> Any:
    for key in keys:
        try:
            found = found[key]
        except (KeyError, IndexError, TypeError):
            raise Missing(f"no '{key}' in the cell '{name}'") from None
    return found


def line_with(lines: Sequence[str], text: str, name: str) -> int:
    for number, line in enumerate(lines):
        if text in line:
            return number
    raise Missing(f"no line with '{text}' in '{name}'")


def cropped(image: Image.Image, panel: int, panels: int) -> Image.Image:
    """One panel, cut at the emptiest columns near its borders, and without its white margin."""
    ink = numpy.asarray(image.convert("L")) < 250
    width = ink.shape[1]

    def border(number: int) -> int:
        even = width * number // panels
        near = range(even - width // 10, even + width // 10) if 0 < number < panels else [0]
        found = min(near, key=lambda x: (ink[:, x : x + 6].sum(), abs(x - even)))
        return found + 3 if 0 < number < panels else even

    left, right = border(panel - 1), border(panel)
    rows, columns = ink[:, left:right].nonzero()
    box = left + columns.min(), rows.min(), left + columns.max() + 1, rows.max() + 1
    return image.crop(box)
