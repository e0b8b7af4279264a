"""A question's title and text in the hand-out, and the points that this text prints."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from nbformat import NotebookNode

from course_lib.grading.questions.metadata import is_by_hand, nbgrader

HEADING = re.compile(r"^#{2,6} +(?!(?:BEGIN|END) )(.+)$", re.MULTILINE)
POINTS = r"\d+(?:\.\d+)? points?"
IN_BRACKETS = re.compile(rf"\(([^()]*?){POINTS}\)")


@dataclass(frozen=True)
class Statement:
    title: str
    text: str  # Markdown


def heading_cell(cells: Sequence[NotebookNode], name: str) -> tuple[int | None, int]:
    """Return the index of the question's heading, if it has one, and that of its answer."""
    answer = next((i for i, c in enumerate(cells) if nbgrader(c).get("grade_id") == name), 0)
    headed = (i for i in reversed(range(answer)) if is_text(cells[i]))
    return next((i for i in headed if HEADING.search(cells[i].source)), None), answer


def is_text(cell: NotebookNode) -> bool:
    return cell.cell_type == "markdown" and not (is_by_hand(cell) or nbgrader(cell).get("solution"))


def statement_of(cells: Sequence[NotebookNode], name: str) -> Statement:
    """Extract a question's title and text from the hand-out's cells, which students may see."""
    start, answer = heading_cell(cells, name)
    task = [cells[answer].source] if nbgrader(cells[answer]).get("task") else []
    if start is None:
        return Statement(name, "".join(task))
    heading = list(HEADING.finditer(cells[start].source))[-1]
    title, parts = IN_BRACKETS.sub("", heading[1]).strip(), [heading.string[heading.end() :]]
    between = cells[start + 1 : answer]
    for cell in between:
        if is_text(cell):
            parts.append(cell.source)
        elif nbgrader(cell).get("locked") and not nbgrader(cell).get("grade"):
            parts.append(f"````python\n{cell.source}\n````")
    if any(nbgrader(cell).get("grade") or is_by_hand(cell) for cell in between):
        title = f"{title}: {name}"  # an earlier question has the same heading
    return Statement(title, "\n\n".join(parts + task).strip())


def in_words(points: float) -> str:
    return f"{points:g} point{'s' * (points != 1)}"


def print_points(cells: Sequence[NotebookNode], worth: Mapping[str, float], written: float) -> None:
    """Rewrite "(N points)" in each question's heading, and the totals in the introduction."""
    under: dict[int, float] = {}
    for name, points in worth.items():
        if (at := heading_cell(cells, name)[0]) is not None:
            under[at] = under.get(at, 0) + points
    for at, points in under.items():
        source = cells[at].source
        heading = list(HEADING.finditer(source))[-1]
        fresh = IN_BRACKETS.sub(rf"(\g<1>{in_words(points)})", heading[0])
        cells[at].source = source[: heading.start()] + fresh + source[heading.end() :]
    totals: Mapping[str, float] = {
        "coding questions?": sum(worth.values()) - written,
        "written (?:answers?|questions?)": written,
    }
    for kind, points in totals.items():
        cells[0].source = re.sub(
            rf"({kind}) \({POINTS}\)", rf"\1 ({in_words(points)})", cells[0].source
        )
