"""The web site: Sphinx with MyST-NB, in the Furo theme."""

import copy
import html
import io
import os
import re
import shutil
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import nbformat
from nbformat import NotebookNode
from sphinx.application import Sphinx
from sphinx.util.console import strip_escape_sequences
from sphinx.util.docutils import docutils_namespace, patch_docutils

from course_lib.errors import CourseError
from course_lib.export import files
from course_lib.grading.release.stages import colab_address
from course_lib.notebooks.glossary import ROW, teaching_place
from course_lib.notebooks.io import code_cells, write_notebook
from course_lib.notebooks.lectures import deck_path, has_tag, title_of
from course_lib.settings import course_title

SETTINGS = {
    "extensions": ["myst_nb"],
    "html_theme": "furo",
    "html_static_path": ["_static"],
    "html_css_files": ["site.css"],
    "html_js_files": ["search.js"],
    "html_use_index": False,
    "html_show_copyright": False,
    "html_copy_source": False,
    "mathjax_path": "mathjax.js",
    "myst_enable_extensions": ["dollarmath"],
    "myst_heading_anchors": 3,
    "myst_heading_slug_func": "course_lib.notebooks.glossary.anchor_of",
    "suppress_warnings": ["config.cache"],  # about that function
    "myst_dmath_double_inline": True,
    "nb_execution_mode": "off",
    "nb_merge_streams": True,
}
HOME = """\
# {name}

A hands-on course on Transformers. Each lecture builds an idea in PyTorch, tries it on real data,
and tests its own conclusions. These pages show the lectures with their outputs, and the sliders and
attention viewers work. To run the code and have your answers checked, get {repository}
and type `python start.py` in it.

| lecture | |
|---|---|
{rows}

In the slides, the arrow keys move on, S opens the speaker's notes, and Esc shows an overview.
"""


def build(
    lectures: Mapping[str, NotebookNode],
    homework: Mapping[str, NotebookNode],
    scratch: Path,
    glossary: NotebookNode | None = None,
    url: str | None = None,
    with_pdf: bool = False,
) -> Path:
    source, built = scratch / "source", scratch / "built"
    rows = list(ROW.finditer(glossary.cells[0].source)) if glossary else []
    pages = {name: lecture_page(name, notebook) for name, notebook in lectures.items()}
    pages |= {f"homework/{name}": copy.deepcopy(notebook) for name, notebook in homework.items()}
    for name, page in pages.items():
        add_index_entries(page, [row["term"] for row in rows if row["lecture"] == name])
        top = links(name, url, with_pdf)
        page.cells.insert(1, nbformat.v4.new_markdown_cell(top, id="links"))
    reference = {"glossary": glossary} if glossary else {}
    for name, notebook in (pages | reference).items():
        write_notebook(with_alt_texts(notebook), source / f"{name}.ipynb")
    (source / "index.md").write_text(
        home_page(lectures, homework, list(reference), url), encoding="utf-8"
    )
    (source / "_static").mkdir()
    for asset in ("site.css", "search.js"):
        shutil.copyfile(files.ASSETS / asset, source / "_static" / asset)
    shutil.copyfile(files.mathjax(), source / "_static" / "mathjax.js")

    # The theme puts the title into its pages as HTML.
    settings = SETTINGS | dict.fromkeys(("project", "html_title"), html.escape(course_title()))
    warnings = io.StringIO()
    with patch_docutils(), docutils_namespace():
        Sphinx(source, None, built, scratch / "trees", "html", settings, None, warnings).build()
    if problems := strip_escape_sequences(warnings.getvalue()).splitlines():
        problem = problems[0].replace(f"{source}{os.sep}", "")
        raise CourseError(f"A page would come out wrong: mend {problem}")
    return built


def home_page(
    lectures: Mapping[str, NotebookNode],
    homework: Mapping[str, NotebookNode],
    reference: Sequence[str] = (),
    url: str | None = None,
) -> str:
    rows = [
        f'| [{title_of(notebook)}]({name}.ipynb) | <a href="slides/{name}.html">slides</a> |'
        for name, notebook in lectures.items()
    ]
    parts = {
        "Lectures": list(lectures),
        "Homework": [f"homework/{name}" for name in homework],
        "Reference": list(reference),
    }
    trees = [
        "\n".join(["```{toctree}", ":hidden:", f":caption: {caption}", *names, "```"])
        for caption, names in parts.items()
        if names
    ]
    repository = "a copy of the course from your instructor"
    if url:
        repository = f"[the course's repository]({url.partition('@')[0]})"
    title = re.sub(r"([^\w\s])", r"\\\1", course_title())  # so that Markdown leaves it as text
    return "\n".join([HOME.format(name=title, rows="\n".join(rows), repository=repository), *trees])


def lecture_page(name: str, notebook: NotebookNode) -> NotebookNode:
    """Without the settings, which a reader cannot change."""
    page = copy.deepcopy(notebook)
    page.cells = [cell for cell in page.cells if not has_tag(cell, "parameters")]
    return page


def links(name: str, url: str | None, with_pdf: bool) -> str:
    place, is_lecture = f"notebooks/{name}.ipynb", "/" not in name
    found = [f'<a download href="{"" if is_lecture else "../"}{place}">Download the notebook</a>']
    found += [f'<a href="slides/{name}.html">Slides</a>'] * is_lecture
    found += [f'<a href="slides/{name}.pdf">PDF</a>'] * (with_pdf and deck_path(name).is_file())
    if url and (colab := colab_address(url, place)):
        found.append(f'<a href="{colab}">Open in Colab</a>')
    return f'<p class="links">{" · ".join(found)}</p>'


def add_index_entries(page: NotebookNode, terms: Sequence[str]) -> None:
    """Make a search for a term of the glossary find first the place that teaches it."""
    by_cell = defaultdict(list)
    for term in terms:
        place = teaching_place(term, page)
        by_cell[max(1, place[0] if place else 1)].append(term)
    for index in sorted(by_cell, reverse=True):
        entries = nbformat.v4.new_markdown_cell(index_entries(by_cell[index]), id=f"terms-{index}")
        page.cells.insert(index, entries)


def index_entries(terms: Sequence[str]) -> str:
    names = [name.strip() for term in terms for name in re.split(r"[(),;]", term) if name.strip()]
    names += [re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name) for name in names]  # also "Layer Norm"
    return "\n".join(f"```{{index}} !{name}\n```" for name in dict.fromkeys(names))


def with_alt_texts(notebook: NotebookNode) -> NotebookNode:
    """MyST-NB looks for a picture's description in its cell, and we keep it with the picture."""
    for cell in code_cells(notebook):
        described = [output.get("metadata", {}).get("alt") for output in cell.outputs]
        if any(described):
            cell.metadata["mystnb"] = {"image": {"alt": " ".join(filter(None, described))}}
    return notebook
