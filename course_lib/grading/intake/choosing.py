"""Which of a student's files to grade."""

from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from datetime import datetime

from nbformat import NotebookNode

from course_lib.errors import CourseError
from course_lib.grading.intake.answers import is_marked, is_stub, mentions
from course_lib.grading.intake.files import File, files_in_zip
from course_lib.grading.intake.submissions import Submission
from course_lib.grading.questions.homework import Homework
from course_lib.notebooks.io import parse_notebook

MAX_CELLS = 2000
MAX_NOTEBOOKS = 100  # from one student; a copy of the whole course has about 40


@dataclass
class Choice:
    notebook: NotebookNode | None = None
    status: str = "graded"
    notes: list[str] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)


def notebooks_among(files: list[File], opened: ExitStack, faults: list[str]) -> Iterator[File]:
    """A zip inside the download is opened, and a zip inside that is not."""
    for file in files:
        if file.has_suffix(".zip"):
            try:
                inner = files_in_zip(file.read(), file.name.name, opened)
            except CourseError as error:
                faults.append(str(error))
                continue
            yield from (
                replace(f, name=file.name / f.name) for f in inner if f.has_suffix(".ipynb")
            )
        elif file.name.name.lower().endswith((".ipynb", ".ipynb.json", ".ipynb.txt")):
            yield file


def answers_in(notebook: NotebookNode, homework: Homework) -> list[bool]:
    """For each question that the notebook has a cell for, whether it was attempted."""
    found = []
    for question in homework.questions:
        cells = [
            c
            for c in notebook.cells
            if is_marked(c, question.name) or mentions(c.source, question.name)
        ]
        found += [any(not is_stub(cell.source) for cell in cells)] if cells else []
    return found


def handed_out_as(notebook: NotebookNode) -> str | None:
    stamp = notebook.metadata.get("course")
    return str(stamp["homework"])[:80] if isinstance(stamp, dict) and "homework" in stamp else None


def choose(submission: Submission, homework: Homework) -> Choice:
    """The notebook with the most questions attempted, and of several such, the latest."""
    faults: list[str] = []
    guesses: list[str] = []
    best: tuple[int, File, NotebookNode] | None = None
    attempts, others = set(), []
    with ExitStack() as opened:
        for count, file in enumerate(notebooks_among(submission.files, opened, faults), start=1):
            if count > MAX_NOTEBOOKS:
                return Choice(
                    None, "unreadable", [f"There are over {MAX_NOTEBOOKS} notebooks: hand in one."]
                )
            try:
                notebook = parse_notebook(file.read(), file.name.name, guesses.append)
                if len(notebook.cells) > MAX_CELLS:
                    raise CourseError(
                        f"{file.name.name} has over {MAX_CELLS:,} cells: delete some."
                    )
            except CourseError as error:
                faults.append(str(error))
                continue
            answers = answers_in(notebook, homework)
            if not answers and handed_out_as(notebook) != homework.name:
                others.append(
                    f"{file.name.name} is {handed_out_as(notebook) or 'another notebook'}, not"
                    f" {homework.name}."
                )
                continue
            attempts |= (
                {hash(tuple(cell.source for cell in notebook.cells))} if any(answers) else set()
            )
            if best is None or sum(answers) >= best[0]:
                best = sum(answers), file, notebook

    if best is None:
        listed = ", ".join(file.name.name for file in submission.files[:10])
        status = "wrong homework" if others and not faults else "unreadable"
        return Choice(
            None, status, (faults + others)[:10] or [f"There is no notebook among: {listed}."]
        )
    choice = Choice(best[2], notes=(faults + guesses)[:10], flags=faults[:10])
    if count > 1:
        choice.notes.append(f"Of {count} notebooks, {best[1].name} was graded.")
    if len(attempts) > 1:
        choice.flags.append(
            f"There are {len(attempts)} different attempts. {best[1].name} was graded."
        )
    if handed_out_as(best[2]) not in (None, homework.name):
        choice.flags.append(f"This notebook was handed out as {handed_out_as(best[2])}.")
    return choice


def handed_in_at(submission: Submission) -> str | None:
    """From nbgrader's `timestamp.txt`. Copying changes the dates of files themselves."""
    if submission.platform_id:  # there, every file is the student's own
        return None
    for file in sorted(submission.files, key=lambda file: len(file.name.parts)):
        if file.name.name == "timestamp.txt":
            with suppress(CourseError, ValueError, OverflowError, OSError):
                text = file.read().decode().strip().replace(" UTC", "+00:00")
                time = datetime.fromisoformat(text)
                time.astimezone()  # which some dates cannot do, and every comparison needs
                return time.isoformat()
    return None
