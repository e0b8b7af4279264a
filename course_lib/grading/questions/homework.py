"""A homework's folder: the master notebook, `questions.py`, and the instructor's secret."""

import hashlib
import importlib.util
import os
import re
import secrets
import sys
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

from nbformat import NotebookNode

from course_lib.errors import CourseError, check_format
from course_lib.files import course_root
from course_lib.grading.questions.question import Question
from course_lib.notebooks.io import read_notebook

FORMAT = 1  # of a master, in its metadata under "course"


@dataclass
class Homework:
    name: str
    folder: Path
    master: NotebookNode
    questions: list[Question]
    notes: list[str] = field(default_factory=list)  # for whoever hands it out

    def written(self) -> dict[str, float]:
        """The points of each written answer, which a person marks."""
        marks = [nbgrader(cell) for cell in self.master.cells]
        return {m["grade_id"]: m["points"] for m in marks if m.get("grade") and m.get("solution")}

    def points_by_question(self) -> dict[str, float]:
        return {question.name: question.points for question in self.questions} | self.written()

    def points(self) -> float:
        return sum(self.points_by_question().values())

    def rubric(self, name: str) -> str:
        """The master's own answer to a written question."""
        source = next(c.source for c in self.master.cells if nbgrader(c).get("grade_id") == name)
        return re.sub(r"### (BEGIN|END) SOLUTION", "", source).strip()

    def fingerprint(self) -> str:
        sources = [cell.source for cell in self.master.cells]
        sources.append((self.folder / "questions.py").read_text(encoding="utf-8"))
        return hashlib.sha256("\0".join(sources).encode()).hexdigest()

    def secret(self) -> str:
        """Seeds the hidden cases: COURSE_SECRET, or else a file made on first use."""
        if secret := os.environ.get("COURSE_SECRET"):
            return secret
        path = self.folder / ".secret"
        try:
            if not path.exists():
                path.touch(0o600)
            if not path.read_bytes().strip():
                path.write_text(secrets.token_hex(16), encoding="utf-8")
            return path.read_text(encoding="utf-8").strip()
        except OSError as error:
            raise CourseError(
                f"Cannot keep a secret in {path}: set COURSE_SECRET instead."
            ) from error


def nbgrader(cell: NotebookNode) -> dict:
    marks = cell.metadata.get("nbgrader")
    return marks if isinstance(marks, dict) else {}


def homework_folders() -> list[Path]:
    return sorted(path.parent for path in (course_root() / "instructor").glob("*/questions.py"))


def find_homework(name_or_path: str) -> Path:
    """A path, a name under instructor/, or the part of that name before the underscore."""
    path = Path(name_or_path)
    for folder in (path, path.parent) if path.is_file() else (path,):
        if (folder / "questions.py").is_file():
            return folder.resolve()
    for folder in homework_folders():
        if name_or_path in (folder.name, folder.name.split("_")[0]):
            return folder
    names = "".join(f"{folder.name}, " for folder in homework_folders())
    raise CourseError(
        f"There is no homework '{name_or_path}': give {names}or a folder that holds questions.py."
    )


def load_homework(name_or_path: str | Path) -> Homework:
    folder = find_homework(str(name_or_path))
    path = folder / f"{folder.name}.ipynb"
    if not path.exists():
        raise CourseError(
            f"{folder} has no {path.name}: a homework's folder and its master must share a name."
        )
    master = read_notebook(path)
    check_format(master.metadata.get("course", {}).get("format", 1), FORMAT, folder.name)
    questions = load_questions(folder / "questions.py")
    mark_plain_cells(master, questions)
    return Homework(folder.name, folder, master, questions, take_points_from(questions, master))


def take_points_from(questions: list[Question], master: NotebookNode) -> list[str]:
    """`Question.points` alone decides. Returns a note for each check cell that said otherwise."""
    notes = []
    for marks, question in product(map(nbgrader, master.cells), questions):
        if marks.get("grade_id") == f"check_{question.name}":
            if marks.get("points", question.points) != question.points:
                notes.append(
                    f"{question.name} is worth {question.points:g} points, as questions.py says."
                    f" The {marks['points']} in its check cell's metadata is ignored."
                )
            marks["points"] = question.points
    return notes


def mark_plain_cells(master: NotebookNode, questions: list[Question]) -> None:
    """A code question's two cells need no metadata typed by hand: their text says what they are."""
    for cell, question in product(master.cells, questions):
        if cell.cell_type != "code" or nbgrader(cell):
            continue
        plain, name = (
            {"schema_version": 3, "grade": False, "solution": False, "locked": False},
            question.name,
        )
        if "### BEGIN SOLUTION" in cell.source and re.search(
            rf"^(def|class) {name}\b", cell.source, re.MULTILINE
        ):
            cell.metadata["nbgrader"] = plain | {"grade_id": name, "solution": True}
        elif re.fullmatch(rf"""check\(["']{name}["'], *{name}\)""", cell.source.strip()):
            graded = {"grade_id": f"check_{name}", "grade": True, "locked": True}
            cell.metadata["nbgrader"] = plain | graded | {"points": question.points}


def load_questions(path: Path) -> list[Question]:
    name = f"questions_{hashlib.sha256(bytes(path)).hexdigest()[:12]}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)  # `inspect` looks here
    try:
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except Exception as error:
        raise CourseError(f"{path} raised {type(error).__name__} ({error}): correct it.") from error
    questions = getattr(module, "QUESTIONS", None)
    if not questions or not all(isinstance(question, Question) for question in questions):
        raise CourseError(f"{path} must define QUESTIONS, a list of Question.")
    if len({question.name for question in questions}) < len(questions):
        raise CourseError(f"{path} has two questions with one name: rename one.")
    return list(questions)
