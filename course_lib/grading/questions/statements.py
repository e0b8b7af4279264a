"""A question's title and text in the master, and the points that this text prints."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from nbformat import NotebookNode

from course_lib.grading.questions.homework import Homework, nbgrader
from course_lib.grading.questions.markers import split_cell

HEADING = re.compile(r"^#{2,6} +(?!(?:BEGIN|END) )(.+)$", re.MULTILINE)
POINTS = r"\d+(?:\.\d+)? points?"
IN_BRACKETS = re.compile(rf"\(([^()]*?){POINTS}\)")


@dataclass(frozen=True)
class Statement:
    title: str
    text: str  # Markdown


def heading_cell(cells: Sequence[NotebookNode], name: str) -> tuple[int | None, int]:
    """Where the question's heading is, if it has one, and where its answer is."""
    answer = next((i for i, c in enumerate(cells) if nbgrader(c).get("grade_id") == name), 0)
    headed = (i for i in reversed(range(answer)) if is_text(cells[i]))
    return next((i for i in headed if HEADING.search(cells[i].source)), None), answer


def is_text(cell: NotebookNode) -> bool:
    return cell.cell_type == "markdown" and not nbgrader(cell).get("solution")


def statement_of(master: NotebookNode, name: str) -> Statement:
    start, answer = heading_cell(master.cells, name)
    headings = [] if start is None else list(HEADING.finditer(split_cell(master.cells[start])[0]))
    if start is None or not headings:
        return Statement(name, "")
    heading = headings[-1]
    title, parts = IN_BRACKETS.sub("", heading[1]).strip(), [heading.string[heading.end() :]]
    for cell in master.cells[start + 1 : answer]:
        marks = nbgrader(cell)
        if marks.get("solution"):  # several questions share this heading
            title = f"{IN_BRACKETS.sub('', heading[1]).strip()}: {name}"
        elif is_text(cell):
            parts.append(split_cell(cell)[0])
        elif marks.get("locked") and not marks.get("grade"):
            parts.append(f"````python\n{split_cell(cell)[0]}\n````")
    return Statement(title, "\n\n".join(parts).strip())


def in_words(points: float) -> str:
    return f"{points:g} point{'s' * (points != 1)}"


def print_points(cells: Sequence[NotebookNode], homework: Homework) -> None:
    """Rewrite "(N points)" in each question's heading, and the totals in the introduction."""
    under: dict[int, float] = {}
    for name, points in homework.points_by_question().items():
        if (at := heading_cell(cells, name)[0]) is not None:
            under[at] = under.get(at, 0) + points
    for at, points in under.items():
        source = cells[at].source
        heading = list(HEADING.finditer(source))[-1]
        fresh = IN_BRACKETS.sub(rf"(\g<1>{in_words(points)})", heading[0])
        cells[at].source = source[: heading.start()] + fresh + source[heading.end() :]
    written = sum(homework.written().values())
    totals: Mapping[str, float] = {
        "coding questions?": homework.points() - written,
        "written (?:answers?|questions?)": written,
    }
    for kind, points in totals.items():
        cells[0].source = re.sub(
            rf"({kind}) \({POINTS}\)", rf"\1 ({in_words(points)})", cells[0].source
        )
