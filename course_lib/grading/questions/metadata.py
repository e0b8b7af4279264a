"""What a cell's metadata and its first lines say that it is."""

import re

from nbformat import NotebookNode

from course_lib.errors import CourseError

LONG_TAG, LONG_COMMENT = "long-experiment", "# LONG EXPERIMENT"
LONG = re.compile(r"\A(\s*(%%.*|#.*)\n)*?\s*#+ *long[ _-]experiment\b", re.IGNORECASE)


def nbgrader(cell: NotebookNode) -> dict:
    """Return a cell's nbgrader metadata, which is empty if it has none."""
    marks = cell.metadata.get("nbgrader")
    return marks if isinstance(marks, dict) else {}


def is_by_hand(cell: NotebookNode) -> bool:
    marks = nbgrader(cell)
    graded = marks.get("grade") and (marks.get("solution") or cell.cell_type != "code")
    return bool(graded or marks.get("task"))


def is_long(cell: NotebookNode) -> bool:
    tags = cell.metadata.get("tags")
    tagged = isinstance(tags, list) and LONG_TAG in tags
    return cell.cell_type == "code" and (tagged or bool(LONG.match(cell.source[:2000])))


def describe_cell(cell: NotebookNode) -> str:
    return f"the cell that begins {cell.source.strip()[:40]!r}"


def is_test(cell: NotebookNode) -> bool:
    return bool(nbgrader(cell).get("grade")) and not is_by_hand(cell)


def is_locked(cell: NotebookNode) -> bool:
    marks = nbgrader(cell)
    return not marks.get("solution") and bool(marks.get("grade") or marks.get("locked"))


def check_metadata(notebook: NotebookNode, file: str) -> None:
    """Raise an error if a marked cell lacks a unique grade_id, or a graded cell its points."""
    seen = set()
    for cell in notebook.cells:
        marks, where = nbgrader(cell), f"In {file}, {describe_cell(cell)}"
        if not any(marks.get(kind) for kind in ("grade", "solution", "locked", "task")):
            continue
        name, points = marks.get("grade_id"), marks.get("points")
        if not isinstance(name, str) or not re.fullmatch(r"[\w-]+", name):
            raise CourseError(f"{where} needs a grade_id of letters, digits, - and _: give it one.")
        if name in seen:
            raise CourseError(f"{where} has the grade_id {name}, as another has: rename one.")
        seen.add(name)
        if marks.get("grade") or marks.get("task"):
            if not re.fullmatch(r"\d+(\.\d+)?", str(points)):
                raise CourseError(f"{where} is graded: give it points, from 0 up.")
            marks["points"] = float(points) if isinstance(points, str) else points
