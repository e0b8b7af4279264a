"""What a cell's metadata and its first lines say that it is."""

import re

from nbformat import NotebookNode

LONG_TAG, LONG_COMMENT = "long-experiment", "# LONG EXPERIMENT"
LONG = re.compile(r"\A(\s*(%%.*|#.*)\n)*?\s*#+ *long[ _-]experiment\b", re.IGNORECASE)


def nbgrader(cell: NotebookNode) -> dict:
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
