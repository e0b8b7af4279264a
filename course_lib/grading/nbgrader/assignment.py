"""A plain nbgrader assignment: notebooks whose test cells decide, with no `questions.py`."""

import copy
import hashlib
import json
import re
from dataclasses import dataclass, field, replace
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from course_lib.errors import CourseError
from course_lib.grading.questions.config import FILE, files_under, holds_solutions, read_needs
from course_lib.grading.questions.homework import Homework
from course_lib.grading.questions.markers import LOOKS_LIKE_A_MARKER, WRITTEN_STUB
from course_lib.grading.questions.metadata import (
    check_metadata,
    describe_cell,
    is_by_hand,
    is_locked,
    is_test,
    nbgrader,
)
from course_lib.notebooks.io import read_notebook

CODE_STUB = "# YOUR CODE HERE\nraise NotImplementedError()"
# Each kind of region that students do not get, and the kind of cell in which it may stand.
REGIONS = {"SOLUTION": "solution", "HIDDEN TESTS": "grade", "MARK SCHEME": "task"}
MARKER = re.compile(rf"(BEGIN|END) ({'|'.join(REGIONS)})")  # as in nbgrader, anywhere in a line
AUTOTEST = re.compile(r"^\s*### (HASHED )?AUTOTEST", re.MULTILINE)


@dataclass
class PlainAssignment(Homework):
    """Its `master` joins all its notebooks, with their cells under the names that reports use."""

    notebooks: dict[str, NotebookNode] = field(default_factory=dict)  # by file name

    def name_of(self, file: str, cell: NotebookNode) -> str:
        name = nbgrader(cell)["grade_id"]
        return f"{Path(file).stem}.{name}" if len(self.notebooks) > 1 else name

    def coded(self) -> dict[str, float]:
        marks = [nbgrader(cell) for cell in self.master.cells if is_test(cell)]
        return {mark["grade_id"]: mark["points"] for mark in marks}

    def rubric(self, name: str) -> str:
        cell = next(c for c in self.master.cells if nbgrader(c).get("grade_id") == name)
        removed = "\n".join(split(cell)[1]).strip()
        return f"````python\n{removed}\n````" if cell.cell_type == "code" else removed

    def public_cells(self, *, solved: bool = False) -> list[NotebookNode]:
        return released(self.master, solved=solved).cells

    def fingerprint(self) -> str:
        cells = [(cell.source, nbgrader(cell)) for cell in self.master.cells]
        return hashlib.sha256(json.dumps(cells).encode()).hexdigest()

    def secret(self) -> str:
        """Its tests draw no cases."""
        return ""


def load_plain(folder: Path) -> PlainAssignment:
    found = {path.name: read_notebook(path) for path in sorted(folder.glob("*.ipynb"))}
    notebooks = {name: nb for name, nb in found.items() if any(map(nbgrader, nb.cells))}
    if not any(is_test(c) or is_by_hand(c) for nb in notebooks.values() for c in nb.cells):
        raise CourseError(
            f"{folder} has no questions.py, and no notebook with nbgrader's graded cells: add one."
        )
    for name, notebook in found.items():
        check_notebook(notebook, name)
    needs = read_needs(folder, [folder / name for name in notebooks])
    notes = []
    if not needs.files:
        private = re.compile(rf"{FILE}$|feedback/|.*\.pyc$")
        names = [
            n for n in files_under(folder, folder) if n not in notebooks and not private.match(n)
        ]
        for name in [name for name in names if holds_solutions(folder / name)]:
            notes.append(f"{name} holds solutions or hidden tests, and is not handed out.")
            names.remove(name)
        # nbgrader hands out no notebook from a subfolder, where an old master may lie.
        needs = replace(needs, files=[n for n in names if n in found or not n.endswith(".ipynb")])
    joined = nbformat.v4.new_notebook()
    assignment = PlainAssignment(folder.name, folder, joined, [], notes, needs, notebooks=notebooks)
    for name, notebook in notebooks.items():
        for cell in copy.deepcopy(notebook.cells):
            if nbgrader(cell).get("grade_id"):
                nbgrader(cell)["grade_id"] = assignment.name_of(name, cell)
            joined.cells.append(cell)
    return assignment


def check_notebook(notebook: NotebookNode, file: str) -> None:
    if "course" in notebook.metadata or any(
        re.fullmatch(r"""check\(["'](\w+)["'], *\1\)""", cell.source.strip())
        for cell in notebook.cells
    ):
        raise CourseError(
            f"{file} is written for a questions.py, and none is beside it: restore it."
        )
    language = notebook.metadata.get("kernelspec", {}).get("language", "python")
    if language != "python":
        raise CourseError(f"{file} is in {language}, and only Python can be graded: use nbgrader.")
    check_metadata(notebook, file)
    for cell in notebook.cells:
        if AUTOTEST.search(cell.source):
            raise CourseError(
                f"In {file}, {describe_cell(cell)} uses AUTOTEST: expand it with `nbgrader"
                " generate_assignment --source_with_tests`, and give that folder."
            )
        try:
            split(cell)
        except CourseError as error:
            raise CourseError(f"In {file}, {error}") from error


def split(cell: NotebookNode) -> tuple[str, list[str]]:
    """The cell as students see it, and the lines that were taken out."""
    kept: list[str] = []
    removed: list[str] = []
    inside, had_solution, where = None, False, describe_cell(cell)
    stub = CODE_STUB if cell.cell_type == "code" else WRITTEN_STUB
    for line in cell.source.split("\n"):
        if (marker := MARKER.search(line)) is None:
            if (
                cell.cell_type == "code"
                and line.strip().isupper()
                and LOOKS_LIKE_A_MARKER.match(line)
            ):
                raise CourseError(f"{where} has the mistyped marker {line.strip()!r}: correct it.")
            (removed if inside else kept).append(line)
        elif marker[1] == "BEGIN" and inside is None:
            inside = marker[2]
            if not nbgrader(cell).get(REGIONS[inside]):
                raise CourseError(
                    f"{where} has '{marker[0]}': set `{REGIONS[inside]}` in its nbgrader metadata."
                )
            if inside == "SOLUTION":
                indent = line[: len(line) - len(line.lstrip())]
                kept, had_solution = kept + [indent + text for text in stub.split("\n")], True
        elif marker[1] == "END" and inside == marker[2]:
            inside = None
        elif inside is None or inside == marker[2]:
            raise CourseError(
                f"{where} has '{marker[0]}' out of place: pair each BEGIN with an END."
            )
    if inside:
        raise CourseError(f"{where} never closes 'BEGIN {inside}': add its END.")
    if nbgrader(cell).get("solution") and not had_solution:
        return stub, cell.source.split("\n")
    return "\n".join(kept), removed


def released(master: NotebookNode, *, solved: bool = False) -> NotebookNode:
    """The hand-out that `nbgrader generate_assignment` makes with its default settings."""
    notebook = copy.deepcopy(master)
    notebook.metadata.pop("celltoolbar", None)
    for cell in notebook.cells:
        marks = nbgrader(cell)
        if solved:
            cell.source = "\n".join(x for x in cell.source.split("\n") if not MARKER.search(x))
        else:
            cell.source = split(cell)[0]
        if cell.cell_type == "code":
            cell.outputs, cell.execution_count = [], None
            for name in ("collapsed", "scrolled"):
                cell.metadata.pop(name, None)
        elif "attachments" in cell:  # a picture in a solution is a part of it
            cell.attachments = {k: v for k, v in cell.attachments.items() if k in cell.source}
        if is_locked(cell):
            cell.metadata["editable"] = False
        if is_locked(cell) or marks.get("solution"):
            cell.metadata["deletable"] = False
            marks.update(cell_type=cell.cell_type, checksum=checksum(cell))
    return notebook


def checksum(cell: NotebookNode) -> str:
    """nbgrader's own, so that its `validate` accepts our hand-out."""
    marks = nbgrader(cell)
    kinds = [marks.get("grade", False), marks.get("solution", False), is_locked(cell)]
    points = [float(marks["points"])] if marks.get("grade") else []
    parts = [cell.source, cell.cell_type, *kinds, marks["grade_id"], *points]
    return hashlib.md5("".join(map(str, parts)).encode(), usedforsecurity=False).hexdigest()
