"""An nbgrader assignment: notebooks whose test cells decide, with no `questions.py`."""

import copy
import hashlib
import json
import re
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from course_lib.encodings import decode
from course_lib.errors import CourseError
from course_lib.grading.questions.config import FILE, files_under, holds_solutions, read_config
from course_lib.grading.questions.homework import Homework
from course_lib.grading.questions.markers import NBGRADER_SYNTAX, split_cell, without_markers
from course_lib.grading.questions.metadata import (
    check_metadata,
    describe_cell,
    is_by_hand,
    is_locked,
    is_test,
    nbgrader,
)
from course_lib.notebooks.io import read_notebook

NOT_A_MODULE = re.compile(r"BEGIN (HIDDEN TESTS|MARK SCHEME)|^# (%%|In\[|---$)", re.MULTILINE)
AUTOTEST = re.compile(r"^\s*### (HASHED )?AUTOTEST", re.MULTILINE)


@dataclass
class NbgraderAssignment(Homework):
    """Its `master` joins all its notebooks, with their cells under the names that reports use."""

    notebooks: dict[str, NotebookNode] = field(default_factory=dict)  # by file name
    modules: dict[str, str] = field(default_factory=dict)  # .py files that students complete

    def module_files(self, *, solved: bool = False) -> dict[str, bytes]:
        """Return the modules with stubs in place of their solutions, or else with the solutions."""
        return {
            name: (without_markers(code, NBGRADER_SYNTAX) if solved else stubbed(code)).encode()
            for name, code in self.modules.items()
        }

    def name_of(self, file: str, cell: NotebookNode) -> str:
        name = nbgrader(cell)["grade_id"]
        return f"{Path(file).stem}.{name}" if len(self.notebooks) > 1 else name

    def coded(self) -> dict[str, float]:
        marks = [nbgrader(cell) for cell in self.master.cells if is_test(cell)]
        return {mark["grade_id"]: mark["points"] for mark in marks}

    def rubric(self, name: str) -> str:
        cell = next(c for c in self.master.cells if nbgrader(c).get("grade_id") == name)
        removed = "\n".join(chain(*split_cell(cell, NBGRADER_SYNTAX)[1])).strip()
        return f"````python\n{removed}\n````" if cell.cell_type == "code" else removed

    def public_cells(self, *, solved: bool = False) -> list[NotebookNode]:
        return released(self.master, solved=solved).cells

    def fingerprint(self) -> str:
        cells = [(cell.source, nbgrader(cell)) for cell in self.master.cells]
        return hashlib.sha256(json.dumps(cells).encode()).hexdigest()

    def secret(self) -> str:
        """Return no secret, since nbgrader's tests draw no cases."""
        return ""


def load_assignment(folder: Path) -> NbgraderAssignment:
    """Read and check the notebooks in an nbgrader assignment's source folder."""
    found = {path.name: read_notebook(path) for path in sorted(folder.glob("*.ipynb"))}
    notebooks = {name: nb for name, nb in found.items() if any(map(nbgrader, nb.cells))}
    if not any(is_test(c) or is_by_hand(c) for nb in notebooks.values() for c in nb.cells):
        raise CourseError(
            f"{folder} has no questions.py, and no notebook with nbgrader's graded cells: add one."
        )
    for name, notebook in found.items():
        check_notebook(notebook, name)
    modules = modules_in(folder, list(notebooks))
    config = read_config(folder, [folder / name for name in notebooks], modules)
    notes = []
    if not config.files:
        private = re.compile(rf"{FILE}$|feedback/|.*\.pyc$")
        names = [
            n for n in files_under(folder, folder) if n not in notebooks and not private.match(n)
        ]
        for name in [
            name for name in names if name not in modules and holds_solutions(folder / name)
        ]:
            notes.append(f"{name} holds solutions or hidden tests, and is not handed out.")
            names.remove(name)
        # nbgrader hands out no notebook from a subfolder, where an old master may lie.
        config = replace(config, files=[n for n in names if n in found or not n.endswith(".ipynb")])
    modules = {name: code for name, code in modules.items() if name in config.files}
    config = replace(config, files=[name for name in config.files if name not in modules])
    joined = nbformat.v4.new_notebook()
    assignment = NbgraderAssignment(
        folder.name, folder, joined, [], notes, config, notebooks=notebooks, modules=modules
    )
    for name, notebook in notebooks.items():
        for cell in copy.deepcopy(notebook.cells):
            if nbgrader(cell).get("grade_id"):
                nbgrader(cell)["grade_id"] = assignment.name_of(name, cell)
            joined.cells.append(cell)
    return assignment


def modules_in(folder: Path, notebooks: list[str]) -> dict[str, str]:
    """Read the .py files that have solution regions, and are no export of a master."""
    modules = {}
    for name in files_under(folder, folder):
        if not name.endswith(".py") or f"{Path(name).stem}.ipynb" in notebooks:
            continue
        if not holds_solutions(folder / name):
            continue
        try:
            code = re.sub(r"\r\n?", "\n", decode((folder / name).read_bytes()))
            if not NOT_A_MODULE.search(code):
                stubbed(code)  # which raises for a faulty marker
                modules[name] = code
        except (CourseError, ValueError) as error:
            raise CourseError(f"In {name}: {error}") from error
    return modules


def stubbed(code: str) -> str:
    cell = nbformat.v4.new_code_cell(code, metadata={"nbgrader": {"solution": True}})
    return split_cell(cell, NBGRADER_SYNTAX)[0]


def check_notebook(notebook: NotebookNode, file: str) -> None:
    """Raise an error if a master cannot be handed out or graded."""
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
            split_cell(cell, NBGRADER_SYNTAX)
        except CourseError as error:
            raise CourseError(f"In {file}, {error}") from error


def released(master: NotebookNode, *, solved: bool = False) -> NotebookNode:
    """Make the hand-out that `nbgrader generate_assignment` makes with its default settings."""
    notebook = copy.deepcopy(master)
    notebook.metadata.pop("celltoolbar", None)
    for cell in notebook.cells:
        marks = nbgrader(cell)
        if solved:
            cell.source = without_markers(cell.source, NBGRADER_SYNTAX)
        else:
            cell.source = split_cell(cell, NBGRADER_SYNTAX)[0]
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
    """Compute nbgrader's checksum of a cell, so that its `validate` accepts our hand-out."""
    marks = nbgrader(cell)
    kinds = [marks.get("grade", False), marks.get("solution", False), is_locked(cell)]
    points = [float(marks["points"])] if marks.get("grade") else []
    parts = [cell.source, cell.cell_type, *kinds, marks["grade_id"], *points]
    return hashlib.md5("".join(map(str, parts)).encode(), usedforsecurity=False).hexdigest()
