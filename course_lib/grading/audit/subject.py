"""What an audit works on: pieces of a solution, and a way to grade a changed piece."""

import __future__

import ast
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from types import CodeType
from typing import Any, Protocol

from nbformat import NotebookNode

from course_lib.grading.questions.markers import NBGRADER_SYNTAX

MAGIC = re.compile(r"^([ \t]*)(?=[%!])", re.MULTILINE)


@dataclass(frozen=True)
class Snippet:
    """A piece of the solution, such as one function, and the question that it belongs to."""

    question: str
    source: str
    editable: frozenset[int]  # the lines that a student writes, counted from 1
    accepted: Mapping[str, str] = field(default_factory=dict)  # as in `Question`
    is_helper: bool = False  # other code of the solution chooses its arguments
    text: str = ""  # of the question


class Subject(Protocol):
    name: str
    snippets: list[Snippet]
    left_out: list[str]  # the questions that are not audited, each with the reason
    files: Mapping[str, Path]  # what a student has beside the notebook

    def prepare(self) -> None:
        """Do the work that all mutants share. The working folder has the `files`."""

    def fault(self, index: int, code: CodeType) -> str | None:
        """Grade the solution with `code` in place of a snippet. Return None for full marks."""

    def run_visible(self, index: int, code: CodeType, names: Mapping[str, Any]) -> None:
        """Run the visible checks with `code` in place of a snippet, and these extra globals."""


def compiled(code: str | ast.Module) -> CodeType:
    """Compile a piece of a notebook as the grader does, which does not evaluate annotations."""
    return compile(code, "<solution>", "exec", flags=__future__.annotations.compiler_flag)


def as_python(cell_source: str) -> str:
    """Turn a cell's magics and shell lines into comments. What is still not Python is dropped."""
    for source in (cell_source, MAGIC.sub(r"\1pass  # ", cell_source)):
        try:
            ast.parse(source)
        except SyntaxError:
            continue
        return source
    return ""


def text_above(cells: Sequence[NotebookNode], cell: NotebookNode) -> str:
    """Return the nearest Markdown cell above a cell, which usually holds its question."""
    above = takewhile(lambda other: other is not cell, cells)
    return ["", *(other.source for other in above if other.cell_type == "markdown")][-1]


def solution_lines(source: str) -> frozenset[int]:
    """Return the numbers of the lines between the solution markers, or all if there are none."""
    lines, inside, found = source.split("\n"), False, set()
    for number, line in enumerate(lines, start=1):
        marker = NBGRADER_SYNTAX.marker.search(line)
        if marker and marker[2] == "SOLUTION":
            inside = marker[1] == "BEGIN"
        elif inside:
            found.add(number)
    return frozenset(found or range(1, len(lines) + 1))
