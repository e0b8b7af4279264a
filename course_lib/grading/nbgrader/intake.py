"""A student's work on an nbgrader assignment, with the master's locked cells put back."""

import copy
import posixpath
import re
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from nbformat import NotebookNode
from nbformat.v4 import new_notebook

from course_lib.errors import CourseError
from course_lib.grading.intake.extra_files import ExtraFiles
from course_lib.grading.intake.files import File
from course_lib.grading.intake.released_solutions import Origin, SolutionFinder
from course_lib.grading.intake.selection import Selection, notebook_in
from course_lib.grading.nbgrader.assignment import NbgraderAssignment, released
from course_lib.grading.questions.metadata import is_by_hand, is_locked, is_test, nbgrader
from course_lib.grading.result import Cause, Flag


@dataclass
class RestoredNotebook:
    cells: list[NotebookNode] = field(default_factory=list)
    names: list[str | None] = field(default_factory=list)  # each cell's grade_id
    notes: list[str] = field(default_factory=list)


def grade_ids(notebook: NotebookNode, master: NotebookNode) -> list[str | None]:
    """Find each cell's grade_id, by its metadata, its id or its text.

    Of copies, the last counts.
    """
    marked = [cell for cell in released(master).cells if nbgrader(cell).get("grade_id")]
    claims = {str(nbgrader(cell).get("grade_id")): i for i, cell in enumerate(notebook.cells)}
    names: list[str | None] = [None] * len(notebook.cells)
    for given in marked:
        if (at := claims.get(nbgrader(given)["grade_id"])) is not None:
            names[at] = nbgrader(given)["grade_id"]
    for given in (cell for cell in marked if nbgrader(cell)["grade_id"] not in names):
        for at, cell in enumerate(notebook.cells):
            same_id = "id" in given and cell.get("id") == given.id
            same_text = is_locked(given) and cell.source.strip() == given.source.strip()
            if names[at] is None and (same_id or same_text):
                names[at] = nbgrader(given)["grade_id"]
                break
    return names


def select_notebooks(
    files: list[File], assignment: NbgraderAssignment, faults: list[str]
) -> tuple[Selection, File | None]:
    """Select, for each of the assignment's notebooks, the student's that is most like it."""
    read = []
    for file in files:
        try:
            read.append((file, notebook_in(file, lambda line: None)))
        except CourseError as error:
            faults.append(str(error))
    candidates = []
    for name, master in assignment.notebooks.items():
        given = {cell.source.strip() for cell in released(master).cells} - {""}
        finder = SolutionFinder(master.cells)
        for number, (file, notebook) in enumerate(read):
            has_text, named, changed = likeness(file, notebook, name, given)
            attempted = any(c.source.strip() not in given | {""} for c in notebook.cells)
            origin = finder.origin(file, notebook, attempted=attempted)
            if has_text or named:
                pulled = origin is Origin.PULLED_SOLUTION
                candidates.append((not pulled, has_text, named, origin, changed, number, name))
    chosen: dict[str, int] = {}
    selection = Selection(notes=faults[:10], flags=[Flag(f, Cause.ODD_FILE) for f in faults[:10]])
    for *_, origin, _, number, name in sorted(candidates, reverse=True):
        if name not in chosen and number not in chosen.values():
            chosen[name] = number
            selection.is_solution |= origin.is_solution
    if not chosen:
        others = [f"{file.name.name} is not a part of {assignment.name}." for file, _ in read]
        status = "wrong homework" if others and not faults else "unreadable"
        return Selection(None, status, (faults + others)[:10]), None
    selection.parts = {n: read[chosen[n]][1] for n in assignment.notebooks if n in chosen}
    selection.notebook = new_notebook()
    selection.notebook.cells = [cell for part in selection.parts.values() for cell in part.cells]
    for _, has_text, _, origin, _, number, name in candidates:
        if has_text and origin > Origin.UNTOUCHED and number not in chosen.values():
            sources = [[cell.source for cell in read[n][1].cells] for n in (number, chosen[name])]
            if sources[0] != sources[1]:
                reason = f"There are different attempts. {read[chosen[name]][0].name} was graded."
                selection.flags.append(Flag(reason, Cause.SEVERAL_ATTEMPTS))
    return selection, read[next(iter(chosen.values()))][0]


def with_modules(files: ExtraFiles, assignment: NbgraderAssignment) -> tuple[ExtraFiles, list[str]]:
    """Put the student's modules where the notebook expects them. Also name the missing ones.

    A platform drops the folders of uploaded files. A missing module is replaced by its stub.
    """
    contents, missing = dict(files.contents), []
    for name, stub in assignment.module_files().items():
        place = posixpath.normpath(f"{files.folder}/{name}")
        same_name = (code for n, code in files.contents.items() if Path(n).name == Path(name).name)
        found = set(same_name) - {stub}
        if place not in contents:
            contents[place] = found.pop() if len(found) == 1 else stub
            if contents[place] == stub:
                missing.append(name)
    return ExtraFiles(contents, files.folder), missing


def likeness(
    file: File, notebook: NotebookNode, name: str, given: set[str]
) -> tuple[bool, bool, int]:
    """Rank a notebook: whether it has the hand-out's text and its name, and how much is changed."""
    sources = {cell.source.strip() for cell in notebook.cells}
    stem = re.escape(PurePosixPath(name).stem)
    named = bool(re.search(rf"(^|[\W_]){stem}([\W_]|$)", file.name.stem, re.IGNORECASE))
    has_its_text = len(given & sources) > len(given) / 3
    return (
        has_its_text,
        named and bool(given & sources),
        len(sources - given) if named else -len(given - sources),
    )


def restore(notebook: NotebookNode, master: NotebookNode) -> RestoredNotebook:
    """Put back the master's locked cells and hidden tests, even those that the student deleted."""
    work = RestoredNotebook(copy.deepcopy(notebook.cells), grade_ids(notebook, master))
    marked = [cell for cell in master.cells if nbgrader(cell).get("grade_id")]
    order = [nbgrader(cell)["grade_id"] for cell in marked]
    for number, (name, original) in enumerate(zip(order, marked, strict=True)):
        if name in work.names:
            at = work.names.index(name)
            if is_locked(original):
                work.cells[at] = copy.deepcopy(original)
            elif nbgrader(original).get("solution") and not is_by_hand(original):
                work.cells[at].cell_type = original.cell_type
        elif is_locked(original):
            # Given code goes as early as it may, and a test as late, after any retyped answer.
            above = [work.names.index(n) + 1 for n in order[:number] if n in work.names]
            below = [work.names.index(n) for n in order[number + 1 :] if n in work.names]
            at = max(above, default=0)
            at = max(at, min(below, default=len(work.cells))) if is_test(original) else at
            work.cells.insert(at, copy.deepcopy(original))
            work.names.insert(at, name)
            work.notes.append(f"The cell {name} was gone, and was put back.")
    return work


def answer_cells(work: RestoredNotebook, master: NotebookNode, name: str) -> list[NotebookNode]:
    """Find a manual question's own cell, and whatever the student wrote or changed after it.

    A task has none, and may also be answered above itself.
    """
    handout = released(master).cells
    given = {cell.source.strip() for cell in handout} | {""}
    order = [nbgrader(cell).get("grade_id") for cell in handout]
    is_task = nbgrader(handout[order.index(name)]).get("task")
    marked = [at for at, each in enumerate(work.names) if each]
    if name in work.names:
        own = work.names.index(name)
        start = max((at + 1 for at in marked if at < own), default=0) if is_task else own
        if is_task and start and nbgrader(handout[order.index(work.names[start - 1])]).get("task"):
            start = own  # what stands between two tasks answers the first
    else:
        earlier = [n for n in order[: order.index(name)] if n and n in work.names]
        own = start = work.names.index(earlier[-1]) + 1 if earlier else 0
        own -= 1
    end = min((at for at in marked if at > own), default=len(work.cells))
    found = [work.cells[at] for at in range(start, end) if not (is_task and at == own)]
    return [cell for cell in found if cell.source.strip() not in given]
