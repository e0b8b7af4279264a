"""The markers around a master's solutions, and the stubs that students get in their place."""

import re

from nbformat import NotebookNode

from course_lib.errors import CourseError
from course_lib.grading.questions.metadata import describe_cell, nbgrader

MARKER = re.compile(r"\s*### (BEGIN|END) (SOLUTION|HIDDEN TESTS)(?: +(\w+))?\s*")
LOOKS_LIKE_A_MARKER = re.compile(r"\s*#+\s*(begin|start|end)[\s_-]*(sol|hid)", re.IGNORECASE)
CODE_STUB = ["# YOUR CODE HERE", "raise NotImplementedError"]
WRITTEN_STUB = "YOUR ANSWER HERE"


def split_cell(cell: NotebookNode) -> tuple[str, list[list[str]]]:
    """The cell as students see it, and the lines of each region that was taken out."""
    kept: list[str] = []
    removed: list[list[str]] = []
    inside = None
    where = describe_cell(cell)
    for line in cell.source.split("\n"):
        marker = MARKER.fullmatch(line)
        if marker is None and LOOKS_LIKE_A_MARKER.match(line):
            raise CourseError(
                f"{line.strip()!r} in {where} is a mistyped marker: write it like '### BEGIN"
                " SOLUTION'."
            )
        if marker is None:
            (removed[-1] if inside else kept).append(line)
        elif marker[1] == "BEGIN" and inside is None:
            inside = marker[2]
            removed.append([])
            if inside == "SOLUTION":
                if not nbgrader(cell).get("solution"):
                    raise CourseError(f"There is a solution in {where}: mark it as an answer cell.")
                stub = CODE_STUB if cell.cell_type == "code" else [WRITTEN_STUB]
                kept += [line[: line.index("#")] + text for text in stub]
        elif marker[1] == "END" and inside == marker[2]:
            inside = None
        else:
            raise CourseError(
                f"{line.strip()!r} is out of place in {where}: pair each BEGIN with an END."
            )
    if inside:
        raise CourseError(f"'### BEGIN {inside}' is never closed in {where}: add its END.")
    if nbgrader(cell).get("solution") and not removed:  # as in nbgrader, the whole cell goes
        return "\n".join(CODE_STUB) if cell.cell_type == "code" else WRITTEN_STUB, [kept]
    return "\n".join(kept), removed
