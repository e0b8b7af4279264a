"""Reading a master notebook and its `questions.py`."""

import hashlib
import importlib.util
import re
import sys
import traceback
from collections.abc import Mapping
from itertools import pairwise, product
from pathlib import Path

from nbformat import NotebookNode

from course_lib.errors import CourseError, check_format
from course_lib.grading.questions.config import read_config, working_in
from course_lib.grading.questions.forbidden import resolve_forbidden
from course_lib.grading.questions.homework import FORMAT, Homework
from course_lib.grading.questions.markers import MARKER
from course_lib.grading.questions.metadata import check_metadata, describe_cell, nbgrader
from course_lib.grading.questions.question import Manual, Question
from course_lib.notebooks.io import read_notebook

UNMARKED = {"schema_version": 3, "grade": False, "solution": False, "locked": False}


def load_master(folder: Path) -> Homework:
    """Load a homework of our own kind from its folder."""
    path = folder / f"{folder.name}.ipynb"
    if not path.exists():
        raise CourseError(
            f"{folder} has no {path.name}: a homework's folder and its master must share a name."
        )
    master = read_notebook(path)
    check_format(master.metadata.get("course", {}).get("format", 1), FORMAT, folder.name)
    config, everything = read_config(folder, [path]), load_questions(folder / "questions.py")
    questions = [question for question in everything if isinstance(question, Question)]
    manual = [question for question in everything if isinstance(question, Manual)]
    mark_plain_cells(master, questions)
    mark_manual_cells(master, manual)
    notes = take_points_from(everything, master)
    check_metadata(master, path.name)
    rubrics = {question.name: question.rubric for question in manual}
    return Homework(folder.name, folder, master, questions, notes, config, rubrics)


def take_points_from(questions: list[Question | Manual], master: NotebookNode) -> list[str]:
    """Copy the points from `questions.py` to the cells. Return a note for each that differed."""
    notes = []
    for marks, question in product(map(nbgrader, master.cells), questions):
        if marks.get("grade") and marks.get("grade_id") in (
            question.name,
            f"check_{question.name}",
        ):
            if marks.get("points", question.points) != question.points:
                notes.append(
                    f"{question.name} is worth {question.points:g} points, as questions.py says."
                    f" The {marks['points']} in its cell's metadata is ignored."
                )
            marks["points"] = question.points
    return notes


def mark_plain_cells(master: NotebookNode, questions: list[Question]) -> None:
    """Add nbgrader's metadata to a code question's answer and check, found by their text."""
    for cell, question in product(master.cells, questions):
        if cell.cell_type != "code" or nbgrader(cell):
            continue
        name = re.escape(question.name)
        defines = re.search(rf"^((def|class) {name}\b|{name} *=)", cell.source, re.MULTILINE)
        if "### BEGIN SOLUTION" in cell.source and defines:
            cell.metadata["nbgrader"] = UNMARKED | {"grade_id": question.name, "solution": True}
        elif re.fullmatch(rf"""check\(["']{name}["'], *{name}\)""", cell.source.strip()):
            graded = {"grade_id": f"check_{question.name}", "grade": True, "locked": True}
            cell.metadata["nbgrader"] = UNMARKED | graded


def mark_manual_cells(master: NotebookNode, manual: list[Manual]) -> None:
    """Add nbgrader's metadata to each cell whose marker names a manual question."""
    names = [question.name for question in manual]
    for cell in master.cells:
        markers = filter(None, map(MARKER.fullmatch, cell.source.split("\n")))
        for name in (marker[3] for marker in markers if marker[3]):
            if name in names:
                marks = {"grade_id": name, "grade": True, "solution": True}
                cell.metadata["nbgrader"] = UNMARKED | marks
            elif name != nbgrader(cell).get("grade_id"):
                raise CourseError(
                    f"The marker in {describe_cell(cell)} names {name}: add"
                    f' Manual(name="{name}") to QUESTIONS, or correct the name.'
                )
    if absent := set(names) - {nbgrader(cell).get("grade_id") for cell in master.cells}:
        name = min(absent)
        raise CourseError(f"{name} has no cell: begin its answer with '### BEGIN SOLUTION {name}'.")


def load_questions(path: Path) -> list[Question | Manual]:
    """Run a `questions.py`, and return its validated QUESTIONS."""
    name = f"questions_{hashlib.sha256(bytes(path)).hexdigest()[:12]}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)  # `inspect` looks here
    try:
        with working_in(path.parent):
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except CourseError:
        raise
    except Exception as error:
        lines = [
            f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)
        ]
        where = f"{path}, line {lines[-1]}," if lines else path
        raise CourseError(
            f"{where} raised {type(error).__name__} ({error}): correct it."
        ) from error
    questions = getattr(module, "QUESTIONS", None)
    if not questions or not all(isinstance(each, Question | Manual) for each in questions):
        raise CourseError(f"{path} must define QUESTIONS, a list of Question.")
    if len({question.name for question in questions}) < len(questions):
        raise CourseError(f"{path} has two questions with one name: rename one.")
    for question in questions:
        if fault := fault_in(question):
            raise CourseError(f"In {path}, {question.name} {fault}.")
    return list(questions)


def fault_in(question: Question | Manual) -> str | None:
    """Say what is wrong with a question's definition, if anything."""
    if not isinstance(question.points, int | float) or not question.points >= 0:
        return "has points that are no number from 0 up: correct them"
    if not str(question.name).isidentifier():
        return "is no Python name: rename it"
    if isinstance(question, Manual):
        return None
    for name in question.forbidden:
        try:
            resolve_forbidden(name)
        except (ImportError, AttributeError, ValueError):
            return f"forbids {name}, which does not exist: give its full name"
    if not isinstance(question.accepted, Mapping) or not all(
        isinstance(text, str) and text.strip()
        for pair in question.accepted.items()
        for text in pair
    ):
        return 'accepts a change without a reason: write accepted={"piece of code": "reason"}'
    if not question.bands:
        return None
    if question.verdict is None:
        return "has bands but no verdict: add one that returns the measure"
    shares = [question.bands[limit] for limit in sorted(question.bands)]
    in_order = all(a < b for a, b in pairwise(shares)) or all(a > b for a, b in pairwise(shares))
    if not in_order or max(shares) != 1 or min(shares) < 0:
        return "has bands whose shares do not rise to 1: write them like {0.6: 0.5, 0.8: 1}"
    return None
