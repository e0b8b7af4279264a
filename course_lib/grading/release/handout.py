"""From a master notebook to the copy that students get."""

import re

import nbformat
from nbformat import NotebookNode

from course_lib.grading.questions.checks import pack
from course_lib.grading.questions.homework import FORMAT, Homework
from course_lib.grading.questions.key import Key
from course_lib.notebooks.io import KERNELSPEC
from course_lib.notebooks.lectures import text_hash

CHECKS_CELL = """\
# @title Run this cell to load the checks. There is nothing to read or edit in it.
from course_lib.grading import Checks

check = Checks("{packed}")  # fmt: skip"""
PACKED = re.compile(r'check = Checks\(\s*"([^"]*)"')


def make_handout(homework: Homework, keys: list[Key], *, solved: bool = False) -> NotebookNode:
    """Make the students' notebook, or with `solved`, the worked one for after the deadline."""
    cells = homework.public_cells(solved=solved)
    code = CHECKS_CELL.format(packed=pack(keys)) + homework.config.as_comment()
    loader = nbformat.v4.new_code_cell(code, id="checks")
    loader.metadata = {"jupyter": {"source_hidden": True}, "cellView": "form", "editable": False}
    first_code = next((i for i, cell in enumerate(cells) if cell.cell_type == "code"), 1)
    cells.insert(first_code, loader)
    stamp = {"format": FORMAT, "homework": homework.name, "master": homework.fingerprint()}
    if not solved:
        stamp["blank"] = text_hash(cells)
    return nbformat.v4.new_notebook(
        cells=nbformat.from_dict(cells),
        metadata={"kernelspec": KERNELSPEC, "language_info": {"name": "python"}, "course": stamp},
    )


def is_unsolved(notebook: NotebookNode) -> bool:
    """Tell whether a notebook is a blank hand-out, with nothing typed or run in it since."""
    blank = notebook.metadata.get("course", {}).get("blank")
    return blank == text_hash(notebook.cells) and not any(c.get("outputs") for c in notebook.cells)


def packed_checks(notebook: NotebookNode) -> str | None:
    found = (PACKED.search(cell.source) for cell in notebook.cells)
    return next((match[1] for match in found if match), None)
