"""A notebook's parameters. papermill only warns about a misspelt one; we refuse it."""

import ast
import copy
from collections.abc import Mapping
from typing import Any

import nbformat
from nbformat import NotebookNode
from papermill.translators import translate_parameters

from course_lib.errors import CourseError
from course_lib.notebooks.io import code_cells
from course_lib.notebooks.lectures import has_tag


def parameter_names(notebook: NotebookNode, name: str) -> list[str]:
    source = "\n".join(cell.source for cell in code_cells(notebook) if has_tag(cell, "parameters"))
    try:
        nodes = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name)]
    except SyntaxError as error:
        raise CourseError(
            f"The parameters cell of {name} is not plain Python ({error.msg}): correct it."
        ) from error
    names = [node.id for node in nodes if isinstance(node.ctx, ast.Store)]
    for node in nodes:
        if isinstance(node.ctx, ast.Load) and node.id in names:
            raise CourseError(
                f"The parameters cell of {name} derives a value from '{node.id}', which would go "
                "stale when that is overridden: move the line to a later cell."
            )
    return names


def with_parameters(notebook: NotebookNode, parameters: Mapping[str, Any]) -> NotebookNode:
    """A copy without outputs, in which a cell after the parameters cell overrides them."""
    notebook = copy.deepcopy(notebook)
    notebook.cells = [cell for cell in notebook.cells if not has_tag(cell, "injected-parameters")]
    for cell in code_cells(notebook):
        cell.outputs, cell.execution_count = [], None
    if parameters:
        source = translate_parameters("python3", "python", parameters)
        last = max(i for i, cell in enumerate(notebook.cells) if has_tag(cell, "parameters"))
        injected = nbformat.v4.new_code_cell(source, metadata={"tags": ["injected-parameters"]})
        notebook.cells.insert(last + 1, injected)
    return notebook


def without_parameters(notebook: NotebookNode) -> None:
    """Take the overriding cell out of an executed notebook, and close the gap in the numbering."""
    notebook.cells = [cell for cell in notebook.cells if not has_tag(cell, "injected-parameters")]
    for count, cell in enumerate((c for c in code_cells(notebook) if c.execution_count), start=1):
        for holder in (cell, *cell.outputs):
            if "execution_count" in holder:
                holder.execution_count = count
