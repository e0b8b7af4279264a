"""A reveal.js deck for each lecture: its written deck, or else one made from its slide types.

In the second kind, plain paragraphs become the speaker's notes, and so does the code of a figure.
"""

import copy
import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from jinja2 import Environment, FileSystemLoader
from nbconvert import HTMLExporter
from nbconvert.filters import markdown2html_mistune
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_notebook
from pygments.formatters import HtmlFormatter

from course_lib.export import files
from course_lib.export.decks import read_deck
from course_lib.notebooks.lectures import deck_path, is_collapsed, slide_type, title_of

# Headings, lists, tables, quotations, bold terms, and formulas on a line of their own.
WORTH_SHOWING = re.compile(r"^(#|[-*] |\d+\. |\||>)|\*\*|\$\$")
DEFINES = re.compile(r"^(def|class) ", re.MULTILINE)
LINK_TO_NOTEBOOK = re.compile(r'href="([\w/]+)\.ipynb"')


@dataclass
class Slide:
    section: str
    parts: list[tuple[str, bool]] = field(default_factory=list)  # HTML, and whether it comes later
    notes: list[str] = field(default_factory=list)


def build(lectures: Mapping[str, NotebookNode], folder: Path) -> None:
    folder.mkdir()
    assets = ("deck.css", "deck.js", "written.css", "written.js", "keys.js")
    for path in [*files.reveal(), *(files.ASSETS / name for name in assets)]:
        shutil.copyfile(path, folder / path.name)
    colours = HtmlFormatter(style="friendly").get_style_defs(".highlight")
    (folder / "code.css").write_text(colours, encoding="utf-8")
    template = Environment(loader=FileSystemLoader(files.ASSETS), autoescape=True).get_template
    exporter = HTMLExporter(
        template_name="basic",
        exclude_input_prompt=True,
        exclude_output_prompt=True,
        exclude_anchor_links=True,
    )
    for name, notebook in lectures.items():
        title = title_of(notebook)
        if deck_path(name).is_file():
            slides = read_deck(deck_path(name), notebook)
            page = template("written.html").render(title=title, slides=slides)
        else:
            page = template("deck.html").render(title=title, columns=arrange(notebook, exporter))
        page = LINK_TO_NOTEBOOK.sub(r'href="../\1.html"', page)
        (folder / f"{name}.html").write_text(page, encoding="utf-8")


def arrange(notebook: NotebookNode, exporter: HTMLExporter) -> list[list[Slide]]:
    """A `slide` begins a column, and a `subslide` goes below it."""
    columns: list[list[Slide]] = []
    section = ""
    for cell in notebook.cells:
        kind = slide_type(cell)
        if kind == "skip" or cell.cell_type == "raw":
            continue
        is_text = cell.cell_type == "markdown"
        heading = re.match(r"#+ (.*)", cell.source) if is_text else None
        section = heading[1] if heading else section
        if kind == "slide" or not columns:
            columns.append([])
        if kind == "subslide" or not columns[-1]:
            columns[-1].append(Slide("" if heading else section))
        if not is_text and kind != "notes" and draws(cell) and teaches_code(cell):
            # The code is worth showing, and a figure below it would make both too small.
            code, _ = split_code(new_code_cell(cell.source), exporter)
            columns[-1][-1].parts.append((code, kind == "fragment"))
            columns[-1].append(Slide(section))
        slide = columns[-1][-1]
        shown, said = split_text(cell.source) if is_text else split_code(cell, exporter)
        if kind == "notes":
            slide.notes.append(markdown2html_mistune(cell.source) if is_text else shown + said)
        else:
            slide.parts.append((shown, kind == "fragment"))
            slide.notes.append(said)
    return columns


def split_text(source: str) -> tuple[str, str]:
    """As HTML: what the audience sees, and what the speaker does."""
    paragraphs = re.split(r"\n{2,}", source)
    shown = [
        text
        for text, following in zip(paragraphs, [*paragraphs[1:], ""], strict=True)
        if WORTH_SHOWING.search(text) or following.startswith(("$$", "- ", "|", "1. "))
    ]
    if not shown or "```" in source or "<details>" in source or source.startswith("**Exercise"):
        shown = paragraphs
    said = source if shown != paragraphs else ""
    return markdown2html_mistune("\n\n".join(shown)), markdown2html_mistune(said)


def teaches_code(cell: NotebookNode) -> bool:
    return bool(DEFINES.search(cell.source)) and not is_collapsed(cell)


def draws(cell: NotebookNode) -> bool:
    return any("image/png" in output.get("data", {}) for output in cell.outputs)


def split_code(cell: NotebookNode, exporter: HTMLExporter) -> tuple[str, str]:
    shown = copy.deepcopy(cell)
    only_shows = re.match(r"(from .*\n+)*lecture\.(claim|quiz)\(", cell.source)
    collapsed = is_collapsed(cell) and bool(cell.outputs)
    hidden = (
        collapsed
        or draws(cell)
        or bool(cell.outputs and only_shows and not DEFINES.search(cell.source))
    )
    if hidden:
        shown.metadata["transient"] = {"remove_source": True}
    html, _ = exporter.from_notebook_node(new_notebook(cells=[shown]))
    return html, markdown2html_mistune(f"```python\n{cell.source}\n```") if hidden else ""
