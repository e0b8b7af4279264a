"""Which of a student's files to grade."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from typing import Any

from nbformat import NotebookNode

from course_lib.encodings import decode
from course_lib.errors import CourseError
from course_lib.grading.intake.code_answers import is_marked, is_stub, mentions
from course_lib.grading.intake.extra_files import ExtraFiles, collect_extra_files
from course_lib.grading.intake.files import File, files_in_zip
from course_lib.grading.intake.released_solutions import (
    Origin,
    SolutionFinder,
    is_in_solutions_folder,
)
from course_lib.grading.intake.submissions import Submission
from course_lib.grading.questions.homework import Homework
from course_lib.grading.result import Cause, Flag
from course_lib.notebooks.io import code_cells, parse_notebook

MAX_CELLS = 2000
MAX_NOTEBOOKS = 100  # from one student; a copy of the whole course has about 40
TOO_MANY = f"There are over {MAX_NOTEBOOKS} notebooks: hand in one."


@dataclass
class Selection:
    notebook: NotebookNode | None = None
    status: str = "graded"
    notes: list[str] = field(default_factory=list)
    flags: list[Flag] = field(default_factory=list)
    extra_files: ExtraFiles = field(default_factory=ExtraFiles)
    parts: dict[str, NotebookNode] = field(
        default_factory=dict
    )  # of an nbgrader assignment, by file
    is_solution: bool = False  # the one that the instructor released


def unzipped(files: list[File], opened: ExitStack, faults: list[str]) -> Iterator[File]:
    """Replace each zip by its files. A zip inside that zip is not opened."""
    for file in files:
        if not file.has_suffix(".zip"):
            yield file
            continue
        try:
            inner = files_in_zip(file.read(), file.name.name, opened)
            yield from (f.inside(file.name) for f in inner if not f.has_suffix(".zip"))
            faults += [
                f"{f.name.name} is a zip inside {file.name.name}, and was not opened."
                for f in inner
                if f.has_suffix(".zip")
            ]
        except CourseError as error:
            faults.append(str(error))


def is_notebook(file: File) -> bool:
    return file.name.name.lower().endswith((".ipynb", ".ipynb.json", ".ipynb.txt"))


def notebook_in(file: File, tell: Callable[[str], object]) -> NotebookNode:
    notebook = parse_notebook(file.read(), file.name.name, tell)
    if len(notebook.cells) > MAX_CELLS:
        raise CourseError(f"{file.name.name} has over {MAX_CELLS:,} cells: delete some.")
    return notebook


def answers_in(notebook: NotebookNode, homework: Homework) -> list[bool]:
    """Tell, for each question that the notebook has a cell for, whether it was attempted."""
    found = [
        True
        for name in homework.written()
        if not homework.questions and any(is_marked(c, name) for c in notebook.cells)
    ]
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


Chooser = Callable[[list[File], Any, list[str]], tuple[Selection, File | None]]


def choose(submission: Submission, homework: Homework, best: Chooser | None = None) -> Selection:
    """Select what to grade. Jupyter's automatic copies count only if nothing else can be graded."""
    best = best or select_notebook
    faults: list[str] = []
    with ExitStack() as opened:
        files = list(unzipped(submission.files, opened, faults))
        saved = [file for file in files if not file.is_autosave]
        notebooks = list(filter(is_notebook, saved))
        if len(notebooks) > MAX_NOTEBOOKS:
            return Selection(None, "unreadable", [TOO_MANY])
        selection, file = best(notebooks, homework, faults)
        if file is None:
            autosaves = [f for f in files if f.is_autosave and is_notebook(f)]
            if len(autosaves) > MAX_NOTEBOOKS:
                return Selection(None, "unreadable", [TOO_MANY])
            fallback, file = best(autosaves, homework, faults)
            if file is None:
                return replace(selection, notes=selection.notes or [what_came_instead(submission)])
            reason = f"Only Jupyter's automatic copy, {file.name.name}, could be graded."
            selection = replace(fallback, flags=[*fallback.flags, Flag(reason, Cause.ODD_FILE)])
        assert selection.notebook is not None
        if not is_in_solutions_folder(file):  # or an import could find a solved module
            saved = [each for each in saved if not is_in_solutions_folder(each)]
        code = "\n".join(cell.source for cell in code_cells(selection.notebook))
        selection.extra_files = collect_extra_files(
            saved, file, code, submission.platform is not None
        )
    return selection


def what_came_instead(submission: Submission) -> str:
    names = [file.name.name for file in submission.files]
    links = [name for name in names if name.lower().endswith(("_link.html", ".url", ".webloc"))]
    if links:
        return f"A link was handed in, and no notebook: see {links[0]}."
    return f"There is no notebook among: {', '.join(names[:10])}."


def select_notebook(
    files: list[File], homework: Homework, faults: list[str]
) -> tuple[Selection, File | None]:
    """Select the student's own notebook with the most questions attempted, or the latest such."""
    solutions = SolutionFinder(homework.master.cells)
    guesses: list[str] = []
    best: tuple[tuple[Origin, int], File, NotebookNode] | None = None
    attempts, others = set(), []
    for file in files:
        try:
            notebook = notebook_in(file, guesses.append)
        except CourseError as error:
            faults.append(str(error))
            continue
        answers, stamp = answers_in(notebook, homework), handed_out_as(notebook)
        if not answers and stamp != homework.name:
            others.append(
                f"{file.name.name} is {stamp or 'another notebook'}, not {homework.name}."
            )
            continue
        origin = solutions.origin(file, notebook, attempted=any(answers))
        if origin > Origin.UNTOUCHED:
            attempts.add(hash(tuple(cell.source for cell in notebook.cells)))
        if best is None or (origin, sum(answers)) >= best[0]:
            best = (origin, sum(answers)), file, notebook

    if best is None:
        status = "wrong homework" if others and not faults else "unreadable"
        return Selection(None, status, (faults + others)[:10]), None
    (origin, _), file, notebook = best
    selection = Selection(notebook, notes=(faults + guesses)[:10], is_solution=origin.is_solution)
    selection.flags = [Flag(fault, Cause.ODD_FILE) for fault in faults[:10]]
    if len(files) > 1:
        selection.notes.append(f"Of {len(files)} notebooks, {file.name} was graded.")
    if len(attempts) > 1:
        reason = f"There are {len(attempts)} different attempts. {file.name} was graded."
        selection.flags.append(Flag(reason, Cause.SEVERAL_ATTEMPTS))
    if (stamp := handed_out_as(notebook)) not in (None, homework.name):
        selection.flags.append(Flag(f"This notebook was handed out as {stamp}.", Cause.ODD_FILE))
    return selection, file


def timestamp_of(submission: Submission) -> str:
    """Return the text of nbgrader's `timestamp.txt`. Copying changes a file's own date."""
    stamps = [file for file in submission.files if file.name.name == "timestamp.txt"]
    if stamps and not submission.platform_id:  # on a platform, every file is the student's own
        with suppress(CourseError, ValueError):
            return decode(min(stamps, key=lambda file: len(file.name.parts)).read()).strip()[:100]
    return ""
