"""Notebook files."""

import json
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode

from course_lib.encodings import decode
from course_lib.errors import CourseError
from course_lib.files import write_atomically

KERNELSPEC = {"name": "python3", "display_name": "Python 3 (ipykernel)", "language": "python"}


def to_stderr(line: str) -> None:
    print(line, file=sys.stderr)


def read_notebook(path: Path) -> NotebookNode:
    """Accepts whatever has readable cells, whichever editor or encoding saved it."""
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise CourseError(f"Cannot read {path} ({error.strerror}): check the path.") from error
    return parse_notebook(raw, path.name)


def parse_notebook(
    raw: bytes, name: str, tell: Callable[[str], object] = to_stderr
) -> NotebookNode:
    """`tell` hears of a guessed encoding. Jupyter itself always writes UTF-8."""
    remedy = "save it again from Jupyter as .ipynb."
    if not raw.strip():
        raise CourseError(f"{name} is empty: {remedy}")
    guesses: list[str] = []
    try:
        content = json.loads(decode(raw, guesses=guesses))
    except (ValueError, RecursionError) as error:
        cause = (
            "holds git conflict markers" if b"\n<<<<<<< " in raw else f"is not valid JSON ({error})"
        )
        raise CourseError(f"{name} {cause}: {remedy}") from error
    for guessed in guesses:
        tell(f"{name} was read as {guessed}. If its letters look wrong, {remedy}")
    cells = content.get("cells") if isinstance(content, dict) else None
    if not isinstance(cells, list) or not all(map(is_cell, cells)):
        raise CourseError(f"{name} is not a version 4 notebook: {remedy}")
    for holder in (content, *cells):
        if not isinstance(holder.get("metadata"), dict):
            holder["metadata"] = {}
    for cell in cells:
        cell["source"] = "".join(cell.get("source", "")).replace("\r\n", "\n")
        cell["source"] = cell["source"].encode(errors="replace").decode()  # half an emoji
        for output in cell["outputs"] if isinstance(cell.get("outputs"), list) else []:
            join_lines(output)
    try:
        return nbformat.from_dict(content)
    except RecursionError as error:
        raise CourseError(f"{name} is nested too deeply: {remedy}") from error


def is_text(value: Any) -> bool:
    return isinstance(value, str | list) and all(isinstance(line, str) for line in value)


def is_cell(cell: Any) -> bool:
    return isinstance(cell, dict) and "cell_type" in cell and is_text(cell.get("source", ""))


def join_lines(output: Any) -> None:
    """On disk, the text of an output is a list of lines."""
    for holder in (output, output.get("data")) if isinstance(output, dict) else ():
        if not isinstance(holder, dict):
            continue
        for key, value in holder.items():
            if key.startswith(("text", "image")) and is_text(value):
                holder[key] = "".join(value)


def write_notebook(notebook: NotebookNode, path: Path) -> None:
    write_atomically(path, notebook_text(notebook))


def notebook_text(notebook: NotebookNode) -> str:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about cell ids, which nbformat then adds
        return nbformat.writes(notebook) + "\n"


def code_cells(notebook: NotebookNode) -> list[NotebookNode]:
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def new_notebook(sources: list[str]) -> NotebookNode:
    """Built directly, since nbformat's helpers validate each cell, which is slow."""
    blank: dict[str, Any] = {
        "cell_type": "code",
        "metadata": {},
        "outputs": [],
        "execution_count": None,
    }
    cells = [blank | {"id": f"cell-{n}", "source": source} for n, source in enumerate(sources)]
    about = {"nbformat": 4, "nbformat_minor": 5, "metadata": {"kernelspec": KERNELSPEC}}
    return nbformat.from_dict(about | {"cells": cells})
