"""Recognising the solution that `course assign --solutions` released, among a student's files."""

from collections.abc import Sequence
from enum import IntEnum
from itertools import pairwise

from nbformat import NotebookNode

from course_lib.grading.intake.files import File
from course_lib.grading.questions.markers import NBGRADER_SYNTAX, split_cell, without_markers
from course_lib.grading.questions.metadata import LONG_COMMENT, nbgrader

STAMP = "course_solution"  # in the metadata of a released solution
TELLING_LENGTH = 200  # characters; shorter answers may equal the instructor's by chance


class Origin(IntEnum):
    """Where a notebook comes from. Of a student's notebooks, the highest is graded."""

    PULLED_SOLUTION = 0  # still in the folder in which it was released
    UNTOUCHED = 1
    COPIED_SOLUTION = 2
    OWN_WORK = 3

    @property
    def is_solution(self) -> bool:
        return self in (Origin.PULLED_SOLUTION, Origin.COPIED_SOLUTION)


def is_in_solutions_folder(file: File) -> bool:
    return ("notebooks", "solutions") in pairwise(file.name.parts)


def comparable(text: str) -> str:
    return "".join(text.replace(LONG_COMMENT, "").split())


class SolutionFinder:
    """Knows a solution by its folder, by its stamp, or by having all the master's answers."""

    def __init__(self, master: Sequence[NotebookNode]) -> None:
        cells = [cell for cell in master if nbgrader(cell).get("solution")]
        self.answers = [comparable(without_markers(c.source, NBGRADER_SYNTAX)) for c in cells]
        withheld = (lines for cell in cells for lines in split_cell(cell, NBGRADER_SYNTAX)[1])
        self.is_telling = sum(len(comparable("".join(x))) for x in withheld) >= TELLING_LENGTH

    def origin(self, file: File, notebook: NotebookNode, *, attempted: bool) -> Origin:
        sources = {comparable(cell.source) for cell in notebook.cells}
        verbatim = bool(self.answers) and sources.issuperset(self.answers)
        stamped = bool(notebook.metadata.get(STAMP))
        if is_in_solutions_folder(file) or (
            "solutions" in file.name.parts and (stamped or verbatim)
        ):
            return Origin.PULLED_SOLUTION
        if stamped or (verbatim and self.is_telling):
            return Origin.COPIED_SOLUTION
        return Origin.OWN_WORK if attempted else Origin.UNTOUCHED
