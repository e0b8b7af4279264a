"""The markers around a master's solutions, and the stubs that students get in their place."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from nbformat import NotebookNode

from course_lib.errors import CourseError
from course_lib.grading.questions.metadata import describe_cell, nbgrader

MARKER = re.compile(r"\A\s*### (BEGIN|END) (SOLUTION|HIDDEN TESTS)(?: +(\w+))?\s*\Z")
LOOKS_LIKE_A_MARKER = re.compile(r"\s*#+\s*(begin|start|end)[\s_-]*(sol|hid)", re.IGNORECASE)
CODE_STUB = ["# YOUR CODE HERE", "raise NotImplementedError"]
WRITTEN_STUB = "YOUR ANSWER HERE"


@dataclass(frozen=True)
class MarkerSyntax:
    """How one kind of assignment writes its markers."""

    marker: re.Pattern[str]  # its groups are BEGIN or END, and the kind of region
    code_stub: list[str]
    required_metadata: Mapping[str, str]  # for a kind of region, what its cell must be
    strict: bool  # refuse nested regions, a doubled END, and any line that resembles a marker

    def is_mistyped(self, line: str, cell: NotebookNode) -> bool:
        suspect = self.strict or (cell.cell_type == "code" and line.strip().isupper())
        return suspect and bool(LOOKS_LIKE_A_MARKER.match(line))


OUR_SYNTAX = MarkerSyntax(MARKER, CODE_STUB, {"SOLUTION": "solution"}, strict=True)
NBGRADER_SYNTAX = MarkerSyntax(
    re.compile(r"(BEGIN|END) (SOLUTION|HIDDEN TESTS|MARK SCHEME)"),  # anywhere in a line
    ["# YOUR CODE HERE", "raise NotImplementedError()"],
    {"SOLUTION": "solution", "HIDDEN TESTS": "grade", "MARK SCHEME": "task"},
    strict=False,
)


def split_cell(
    cell: NotebookNode, syntax: MarkerSyntax = OUR_SYNTAX
) -> tuple[str, list[list[str]]]:
    """Return the cell as students see it, and the lines of each region that was taken out."""
    kept: list[str] = []
    removed: list[list[str]] = []
    opened: set[str] = set()
    inside, where = None, describe_cell(cell)
    stub = syntax.code_stub if cell.cell_type == "code" else [WRITTEN_STUB]
    for line in cell.source.split("\n"):
        if (marker := syntax.marker.search(line)) is None:
            if syntax.is_mistyped(line, cell):
                raise CourseError(
                    f"{line.strip()!r} in {where} is a mistyped marker: write it like '### BEGIN"
                    " SOLUTION'."
                )
            (removed[-1] if inside else kept).append(line)
        elif marker[1] == "BEGIN" and inside is None:
            inside = marker[2]
            required = syntax.required_metadata.get(inside)
            if required and not nbgrader(cell).get(required):
                kind = "an answer cell" if inside == "SOLUTION" else "such a cell"
                raise CourseError(
                    f"'BEGIN {inside}' is in {where}: mark it as {kind}, with `{required}` in its"
                    " nbgrader metadata."
                )
            opened.add(inside)
            removed.append([])
            if inside == "SOLUTION":
                indent = line.removesuffix(line.lstrip())
                kept += [indent + text for text in stub]
        elif marker[1] == "END" and inside == marker[2]:
            inside = None
        elif syntax.strict or inside == marker[2] or (inside is None and marker[2] not in opened):
            raise CourseError(
                f"{line.strip()!r} is out of place in {where}: pair each BEGIN with an END."
            )
    if inside:
        raise CourseError(f"'### BEGIN {inside}' is never closed in {where}: add its END.")
    if nbgrader(cell).get("solution") and "SOLUTION" not in opened:  # the whole cell goes
        return "\n".join(stub), [cell.source.split("\n")]
    return "\n".join(kept), removed


def without_markers(source: str, syntax: MarkerSyntax = OUR_SYNTAX) -> str:
    """Remove the marker lines, and keep the solutions between them."""
    return "\n".join(line for line in source.split("\n") if not syntax.marker.search(line))
