"""Finds the links between notebooks that lead to a lecture that is not there."""

import re
from collections.abc import Collection, Mapping

from nbformat import NotebookNode

# The groups are the link's text, and the name of the notebook that it leads to.
LINK = re.compile(r"\[([^]]*)\]\((?:[\w./]*/)?([\w-]+)\.ipynb(?:#[^)\s]*(?:\([^)\s]*\))*)?\)")
LECTURE = re.compile(r"\d\d_")


def missing_lectures(notebooks: Mapping[str, NotebookNode], present: Collection[str]) -> list[str]:
    """Return a line for each notebook that links to a lecture whose name is not in `present`."""
    lines = []
    for name, notebook in notebooks.items():
        text = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
        targets = {target for _, target in LINK.findall(text) if LECTURE.match(target)}
        if missing := sorted(targets - set(present)):
            lines.append(f"{name} links to lectures that are not there: {', '.join(missing)}")
    return lines
