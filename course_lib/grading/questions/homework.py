"""A homework: the master notebook, its questions, its configuration and the instructor's secret."""

import copy
import hashlib
from dataclasses import dataclass, field
from pathlib import Path

from nbformat import NotebookNode

from course_lib.grading.questions.config import HomeworkConfig, working_in
from course_lib.grading.questions.key import Key, make_key
from course_lib.grading.questions.markers import CODE_STUB, without_markers
from course_lib.grading.questions.metadata import LONG, LONG_COMMENT, is_by_hand, is_long, nbgrader
from course_lib.grading.questions.outline import Item, Outline
from course_lib.grading.questions.question import Question
from course_lib.grading.questions.question_text import print_points, statement_of
from course_lib.grading.questions.stubs import blank_source
from course_lib.secret import secret_of

FORMAT = 1  # of a master, in its metadata under "course"


@dataclass
class Homework:
    name: str
    folder: Path
    master: NotebookNode
    questions: list[Question]
    notes: list[str] = field(default_factory=list)  # for whoever hands it out
    config: HomeworkConfig = field(default_factory=HomeworkConfig)
    rubrics: dict[str, str] = field(default_factory=dict)  # those in questions.py

    def coded(self) -> dict[str, float]:
        """Return the points of each question that the grader marks."""
        return {question.name: question.points for question in self.questions}

    def written(self) -> dict[str, float]:
        """Return the points of each question that a person marks."""
        marks = [nbgrader(cell) for cell in self.master.cells if is_by_hand(cell)]
        return {mark["grade_id"]: mark["points"] for mark in marks}

    def points_by_question(self) -> dict[str, float]:
        return self.coded() | self.written()

    def points(self) -> float:
        return sum(self.points_by_question().values())

    def rubric(self, name: str) -> str:
        """Return a manual question's rubric, followed by the master's own answer."""
        cell = next(c for c in self.master.cells if nbgrader(c).get("grade_id") == name)
        answer = without_markers(cell.source).strip()
        answer = f"````python\n{answer}\n````" if cell.cell_type == "code" else answer
        return f"{self.rubrics.get(name, '')}\n\n{answer}".strip()

    def public_cells(self, *, solved: bool = False) -> list[NotebookNode]:
        """Return the cells as students get them, or with `solved`, as after the deadline."""
        cells = copy.deepcopy(self.master.cells)
        by_value = [
            question.name for question in self.questions if not callable(question.reference)
        ]
        for cell in cells:
            name = nbgrader(cell).get("grade_id")
            needs_comment = is_long(cell)
            cell.source = without_markers(cell.source) if solved else blank_source(cell)
            if name in by_value:  # a stub that raises would stop Run All
                cell.source = cell.source.replace(
                    "\n".join(CODE_STUB), f"{name} = None  # YOUR ANSWER"
                )
            if needs_comment and not LONG.match(cell.source):
                magic = (
                    cell.source.partition("\n")[0] + "\n" if cell.source.startswith("%%") else ""
                )
                cell.source = f"{magic}{LONG_COMMENT}\n{cell.source.removeprefix(magic)}"
            cell.metadata = {"nbgrader": nbgrader(cell)} if nbgrader(cell) else {}
            if cell.cell_type == "code":
                cell.outputs, cell.execution_count = [], None
            elif "attachments" in cell:  # a picture in a solution is a part of it
                cell.attachments = {k: v for k, v in cell.attachments.items() if k in cell.source}
        print_points(cells, self.points_by_question(), sum(self.written().values()))
        return cells

    def outline(self) -> Outline:
        cells, by_hand, items = self.public_cells(), self.written(), {}
        for name, points in self.points_by_question().items():
            statement = statement_of(cells, name)
            rubric = self.rubric(name) if name in by_hand else ""
            items[name] = Item(points, name in by_hand, statement.title, statement.text, rubric)
        code = [cell.source for cell in cells if cell.cell_type == "code"]
        return Outline(self.name, items, code, in_situations=bool(self.questions))

    def keys(self, *, hidden: bool) -> list[Key]:
        secret = self.secret() if hidden else None
        with working_in(self.folder):
            return [make_key(question, secret) for question in self.questions]

    def fingerprint(self) -> str:
        sources = [cell.source for cell in self.master.cells]
        sources.append((self.folder / "questions.py").read_text(encoding="utf-8"))
        return hashlib.sha256("\0".join(sources).encode()).hexdigest()

    def secret(self) -> str:
        return secret_of(self.folder)
