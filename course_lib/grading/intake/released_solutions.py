"""Recognising the solution that `course assign --solutions` released, among a student's files."""

from collections.abc import Sequence
from enum import IntEnum
from itertools import pairwise

from nbformat import NotebookNode

from course_lib.grading.intake.files import File
from course_lib.grading.questions.markers import NBGRADER_SYNTAX, without_markers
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
        answers = [cell.source for cell in master if nbgrader(cell).get("solution")]
        self.answers = [comparable(without_markers(text, NBGRADER_SYNTAX)) for text in answers]

    def origin(self, file: File, notebook: NotebookNode, *, attempted: bool) -> Origin:
        sources = {comparable(cell.source) for cell in notebook.cells}
        verbatim = bool(self.answers) and sources.issuperset(self.answers)
        stamped = bool(notebook.metadata.get(STAMP))
        if is_in_solutions_folder(file) or (
            "solutions" in file.name.parts and (stamped or verbatim)
        ):
            return Origin.PULLED_SOLUTION
        if stamped or (verbatim and sum(map(len, self.answers)) >= TELLING_LENGTH):
            return Origin.COPIED_SOLUTION
        return Origin.OWN_WORK if attempted else Origin.UNTOUCHED
