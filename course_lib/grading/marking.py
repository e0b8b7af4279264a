"""Marking one notebook: the student's kernel computes, and this process judges."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from nbformat import NotebookNode

from course_lib.grading.handout import WRITTEN_STUB
from course_lib.grading.homework import nbgrader
from course_lib.grading.judge import Mark, judge
from course_lib.grading.key import Key
from course_lib.grading.sandbox import Run, run_submission


@dataclass
class Result:
    student: str
    status: str  # graded, review (a person should look), unreadable or error (the grader's fault)
    marks: list[Mark] = field(default_factory=list)
    written: dict[str, str] = field(default_factory=dict)  # the text of each written answer
    notes: list[str] = field(default_factory=list)

    @property
    def score(self) -> float | None:
        """None, which is not zero, when the work could not be marked."""
        return round(sum(mark.score for mark in self.marks), 2) if self.marks else None


def run_notebook(notebook: NotebookNode, keys: Sequence[Key]) -> Run:
    return run_submission(notebook, [key.request() for key in keys], [key.seconds for key in keys])


def mark_run(student: str, run: Run, keys: Sequence[Key], *, hidden: bool) -> Result:
    marks = [
        Mark(key.name, key.points, "no reply", faults=[run.unfinished[key.name]])
        if key.name in run.unfinished
        else judge(key, run.replies[key.name], hidden=hidden)
        for key in keys
    ]
    flagged = any(mark.status == "forbidden" for mark in marks)
    return Result(student, "review" if flagged else "graded", marks, notes=run.notes)


def mark_notebook(notebook: NotebookNode, keys: Sequence[Key]) -> Result:
    return mark_run("", run_notebook(notebook, keys), keys, hidden=False)


def written_answer(notebook: NotebookNode, name: str) -> str | None:
    """Empty if it was left blank; None if its cell is gone."""
    cells = [c for c in notebook.cells if name in (nbgrader(c).get("grade_id"), c.get("id"))]
    text = "\n\n".join(cell.source.replace(WRITTEN_STUB, "").strip() for cell in cells)
    return text.strip() if cells else None
