"""Auditing a plain nbgrader assignment, whose test cells decide."""

import ast
import io
from collections.abc import Mapping
from contextlib import redirect_stderr, suppress
from dataclasses import dataclass
from types import CodeType
from typing import Any

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_output

from course_lib.grading.audit.subject import (
    Snippet,
    as_python,
    compiled,
    solution_lines,
    text_above,
)
from course_lib.grading.execution.resources import fetch
from course_lib.grading.nbgrader.assignment import NbgraderAssignment
from course_lib.grading.nbgrader.running import score_of
from course_lib.grading.questions.markers import NBGRADER_SYNTAX, split_cell
from course_lib.grading.questions.metadata import is_by_hand, is_long, is_test, nbgrader
from course_lib.grading.questions.probe import seeded
from course_lib.notebooks.io import code_cells

RESULT = "__result__"


@dataclass(frozen=True)
class Cell:
    name: str
    code: CodeType
    visible_code: CodeType  # without the hidden tests
    points: float  # 0 unless it is a test


class NbgraderSubject:
    """Runs a mutant's notebook from the top, and stops at the first test that loses points."""

    def __init__(self, assignment: NbgraderAssignment) -> None:
        self.name = assignment.name
        self.files: Mapping[str, Any] = fetch(assignment.config, assignment.folder).files
        self.snippets: list[Snippet] = []
        self.left_out: list[str] = []
        self.targets: list[tuple[list[Cell], int]] = []  # a snippet's notebook, and its cell
        for file, notebook in assignment.notebooks.items():
            cells: list[Cell] = []
            for cell in code_cells(notebook):
                name = assignment.name_of(file, cell) if nbgrader(cell).get("grade_id") else ""
                if nbgrader(cell).get("solution"):
                    self.add_solution(name, cell, text_above(notebook.cells, cell), cells)
                if not is_long(cell) or is_test(cell):
                    cells.append(cell_of(name, cell))

    def add_solution(self, name: str, cell: NotebookNode, text: str, cells: list[Cell]) -> None:
        source = as_python(cell.source)
        if is_by_hand(cell) or is_long(cell) or not source:
            reason = "a person marks it" if is_by_hand(cell) else "it is long, or not plain Python"
            self.left_out.append(f"{name} ({reason})")
        else:
            self.snippets.append(Snippet(name, source, solution_lines(source), text=text))
            self.targets.append((cells, len(cells)))

    def prepare(self) -> None:
        """Do nothing: mutants share no state, since a test may change what earlier cells made."""

    def fault(self, index: int, code: CodeType) -> str | None:
        cells, place = self.targets[index]
        namespace = new_namespace({})
        with seeded():
            for at, cell in enumerate(cells):
                fault = run_cell(code if at == place else cell.code, namespace, cell.points)
                if fault and cell.points:
                    return f"{cell.name}: {fault}"
        return None

    def run_visible(self, index: int, code: CodeType, names: Mapping[str, Any]) -> None:
        cells, place = self.targets[index]
        for is_visible in (True, False):  # the hidden tests add the code that only they reach
            namespace = new_namespace(names)
            with seeded():
                for at, cell in enumerate(cells):
                    usual = cell.visible_code if is_visible else cell.code
                    with suppress(Exception):
                        exec(code if at == place else usual, namespace)


def new_namespace(names: Mapping[str, Any]) -> dict[str, Any]:
    return {"__name__": "__main__", "display": print, **names}


def cell_of(name: str, cell: NotebookNode) -> Cell:
    tree = ast.parse(as_python(cell.source))
    if not is_test(cell):
        return Cell(name, compiled(tree), compiled(tree), 0)
    if tree.body and isinstance(last := tree.body[-1], ast.Expr):  # it may give partial credit
        tree.body[-1] = ast.Assign([ast.Name(RESULT, ast.Store())], last.value)
    visible = compiled(as_python(split_cell(cell, NBGRADER_SYNTAX)[0]))
    return Cell(name, compiled(ast.fix_missing_locations(tree)), visible, nbgrader(cell)["points"])


def run_cell(code: CodeType, namespace: dict[str, Any], points: float) -> str | None:
    """Run a cell, and say why it would lose points as a test."""
    with redirect_stderr(io.StringIO()) as errors:
        try:
            exec(code, namespace)
        except (Exception, SystemExit) as error:
            return f"it raised {type(error).__name__} ({error})"
    if errors.getvalue():
        return "it wrote to stderr"
    if (result := namespace.pop(RESULT, None)) is None:
        return None
    shown = new_code_cell(outputs=[new_output("execute_result", {"text/plain": repr(result)})])
    return None if score_of(shown, points)[0] == points else "it gave partial credit"
