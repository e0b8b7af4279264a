"""Proving a master fit to hand out."""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nbformat import NotebookNode

from course_lib.errors import CourseError
from course_lib.grading.execution.resources import fetch, limits_of
from course_lib.grading.execution.sandbox import Sandbox
from course_lib.grading.execution.scoring import mark_notebook
from course_lib.grading.questions.config import working_in
from course_lib.grading.questions.homework import Homework
from course_lib.grading.questions.judge import judge
from course_lib.grading.questions.key import Key, make_key
from course_lib.grading.questions.markers import split_cell
from course_lib.grading.questions.metadata import is_by_hand, nbgrader
from course_lib.grading.questions.probe import run_probe
from course_lib.grading.questions.question import Question
from course_lib.grading.release.handout import make_handout
from course_lib.grading.release.validation_cache import inputs_of, remember, remembered_keys
from course_lib.grading.result import Mark
from course_lib.progress import progress_bar

TELLING_LINE = 20  # characters; shorter lines, such as `return output`, give nothing away


def validated_keys(homework: Homework) -> list[Key]:
    """Check a master, and return the keys to its visible cases. Raises for the first fault.

    A master that has passed is not checked again until its inputs change.
    """
    resources = fetch(homework.config, homework.folder)
    inputs = inputs_of(homework, resources)
    if (remembered := remembered_keys(homework, inputs)) is not None:
        return remembered
    with Sandbox(limits_of(homework), resources=resources) as sandbox, working_in(homework.folder):
        visible: list[Key] = []
        if fault := next(faults(homework, visible, sandbox), None):
            raise CourseError(f"{homework.name} cannot be handed out: {fault}")
    remember(homework, inputs, visible)
    return visible


def faults(homework: Homework, visible: list[Key], sandbox: Sandbox) -> Iterator[str]:
    """Yield each reason why a master cannot be handed out, and add its keys to `visible`."""
    yield from layout_faults(homework)
    hidden = []
    with progress_bar(f"Validating {homework.name}", total=len(homework.questions) + 1) as bar:
        for question in homework.questions:
            bar.set_postfix_str(question.name)
            visible.append(make_key(question))
            hidden.append(make_key(question, homework.secret()))
            for key in (visible[-1], hidden[-1]):
                yield from question_faults(question, key)
            bar.update()
        bar.set_postfix_str("the whole notebook")
        yield from notebook_faults(homework, visible, hidden, sandbox)


def notebook_faults(
    homework: Homework, visible: list[Key], hidden: list[Key], sandbox: Sandbox
) -> Iterator[str]:
    """Yield the faults of the blank hand-out, and of the solved one in a real kernel."""
    blank = make_handout(homework, visible)
    yield from leaks(homework, blank, visible)
    solved = mark_notebook(make_handout(homework, visible, solved=True), hidden, sandbox)
    for note in solved.notes:
        extra_files = [path.name for path in homework.folder.iterdir() if f"'{path.name}" in note]
        remedy = f" List {extra_files[0]} under `files` in homework.toml." if extra_files else ""
        yield f"in the solved notebook, {note}{remedy}"
    for mark in solved.marks:
        if mark.status != "correct":
            yield f"the solution to {mark.name} does not score full marks. {mark.faults[0]}"
    for mark in mark_notebook(blank, hidden, sandbox).marks:
        if mark.score:
            yield f"a blank {mark.name} scores {mark.score:g}. Put its answer between the markers."


def layout_faults(homework: Homework) -> Iterator[str]:
    marks = [nbgrader(cell) for cell in homework.master.cells if nbgrader(cell)]
    for mark in marks:
        if mark.get("schema_version") != 3 or not mark.get("grade_id"):
            yield f"the cell metadata {dict(mark)} needs schema_version 3 and a grade_id."
    answers = {mark["grade_id"] for mark in marks if mark.get("solution") and not mark.get("grade")}
    graded = {mark["grade_id"] for mark in marks if mark.get("grade")}
    for name in answers ^ {question.name for question in homework.questions}:
        yield (
            f"{name} must be both a name in QUESTIONS and an answer cell, with its solution between"
            " the markers."
        )
    for question in homework.questions:
        if f"check_{question.name}" not in graded:
            yield f"it needs a graded cell check_{question.name}."


def question_faults(question: Question, key: Key) -> Iterator[str]:
    """Yield a fault for each right answer that fails, and each known mistake that passes."""

    def mark(answer: Any) -> Mark:
        return judge(key, run_probe(key.request(), answer))

    for answer in (question.reference, *question.alternatives):
        if (result := mark(answer)).status != "correct":
            yield f"a correct answer to {question.name} is refused. {result.faults[0]}"
    for number, mistake in enumerate(() if key.form_only else question.mistakes, start=1):
        result = mark(mistake.answer)
        if result.score >= question.points:
            yield f"mistake {number} of {question.name} loses no marks. Add a case that shows it."
        elif result.hints != [mistake.hint] and not key.bands:  # a band may have several causes
            yield (
                f"mistake {number} of {question.name} does not draw its own hint alone. "
                "Add a case on which it returns a wrong value that no other mistake returns."
            )


def telling_lines(lines: list[str]) -> list[str]:
    long = [line for line in map(str.strip, lines) if len(line) >= TELLING_LINE]
    return [line for line in long if not re.fullmatch(r"def \w+\(.*\):", line)]


def leaks(homework: Homework, handout: NotebookNode, keys: list[Key]) -> Iterator[str]:
    """Yield each line of a solution that is also in the hand-out.

    Code that a locked cell gives, to be debugged, may share lines with its corrected form.
    """
    given: list[str] = []
    rest = [key.probe or "" for key in keys] + [key.verdict or "" for key in keys]
    rest += [mistake["hint"] for key in keys for mistake in key.mistakes]
    rest += [
        Path(homework.folder, n).read_text("utf-8", "replace")
        for n in homework.config.files
        if n.endswith(".py")
    ]
    for cell in handout.cells:
        is_given = cell.cell_type == "code" and nbgrader(cell).get("locked")
        (given if is_given else rest).append(cell.source)
    given_text, other_text = "\n".join(given), "\n".join(rest)

    # A plot's code is made of everyday lines, which the given code may well share.
    answers = [c for c in homework.master.cells if not (is_by_hand(c) and c.cell_type == "code")]
    regions = [region for cell in answers for region in split_cell(cell)[1]]
    for question in homework.questions:
        if inspect.isfunction(question.reference):
            body = inspect.getsource(question.reference).split(":\n", 1)[-1]
            regions.append(body.split("\n"))
    for lines in filter(None, map(telling_lines, regions)):
        leaked = [line for line in lines if line in other_text]
        if leaked or all(line in given_text for line in lines):
            yield (
                f"the solution's line {(leaked or lines)[0]!r} is also in the hand-out. Remove it"
                " there."
            )
