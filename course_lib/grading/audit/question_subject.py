"""Auditing solutions that a `Question` judges: a master's, or those folded into a lecture."""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from types import CodeType
from typing import Any

from nbformat import NotebookNode

from course_lib.errors import CourseError
from course_lib.grading.audit.subject import (
    Snippet,
    as_python,
    compiled,
    solution_lines,
    text_above,
)
from course_lib.grading.execution.resources import fetch
from course_lib.grading.intake.dependencies import binds
from course_lib.grading.questions.config import working_in
from course_lib.grading.questions.homework import Homework
from course_lib.grading.questions.key import Key, make_key
from course_lib.grading.questions.metadata import is_by_hand, is_long, is_test, nbgrader
from course_lib.grading.questions.probe import Outcome, run_probe
from course_lib.grading.questions.question import Question
from course_lib.grading.solutions import is_constant
from course_lib.notebooks.io import code_cells, read_notebook

FOLDED_SOLUTION = re.compile(r"<summary>Solution.*?```python\n(.*?)```", re.DOTALL)
DEFINITIONS = (ast.FunctionDef, ast.ClassDef)


@dataclass(frozen=True)
class Statement:
    """A top-level statement of the notebook."""

    node: ast.stmt
    source: str
    editable: frozenset[int]  # empty in given code
    code: CodeType
    text: str  # of the question that it answers

    def names_used(self) -> set[str]:
        return {node.id for node in ast.walk(self.node) if isinstance(node, ast.Name)}


def statements_of(cell_source: str, *, is_solution: bool, text: str = "") -> Iterator[Statement]:
    source = as_python(cell_source)
    lines, editable = source.split("\n"), solution_lines(source) if is_solution else frozenset()
    for node in ast.parse(source).body:
        first = min(part.lineno for part in (node, *getattr(node, "decorator_list", [])))
        own = lines[first - 1 : node.end_lineno]
        numbers = frozenset(n - first + 1 for n in editable if first <= n < first + len(own))
        yield Statement(node, "\n".join(own), numbers, compiled(ast.Module([node], [])), text)


class QuestionSubject:
    """Judges a mutant on the questions that it touches, and stops at the first failed case."""

    def __init__(
        self,
        name: str,
        statements: Sequence[Statement],
        questions: Sequence[Question],
        folder: Path,
        secret: str | None,
        *,
        skip_training: bool,
        files: Mapping[str, Path] | None = None,
    ) -> None:
        self.name, self.statements, self.folder, self.secret = name, statements, folder, secret
        self.files = files or {}
        self.namespace: dict[str, Any] = {"__name__": "__main__"}
        self.keys: dict[tuple[str, bool], Key] = {}  # by question, and whether it is hidden
        self.left_out = []
        self.questions: dict[str, Question] = {}
        for question in questions:
            if skip_training and question.is_training():
                self.left_out.append(f"{question.name} (it trains a model)")
            elif not callable(question.reference):
                self.left_out.append(f"{question.name} (its answer is a value)")
            else:
                self.questions[question.name] = question
        self.snippets: list[Snippet] = []
        self.targets: list[tuple[int, list[str]]] = []  # a snippet's statement, and its questions
        self.find_snippets({question.name for question in questions})

    def find_snippets(self, answers: set[str]) -> None:
        """Pair each answer with its own question, and each helper with those that use it."""
        needs = {name: self.needed_by(name) for name in self.questions}
        for place, statement in enumerate(self.statements):
            bound = set(binds(statement.node))
            if not statement.editable or isinstance(statement.node, ast.Import | ast.ImportFrom):
                continue
            is_helper = not bound & answers
            judges = [n for n in self.questions if bound & (needs[n] if is_helper else {n})]
            if judges:
                accepted = {k: v for n in judges for k, v in self.questions[n].accepted.items()}
                question = ", ".join(judges)
                self.snippets.append(
                    Snippet(
                        question,
                        statement.source,
                        statement.editable,
                        accepted,
                        is_helper,
                        statement.text,
                    )
                )
                self.targets.append((place, judges))
        if absent := set(self.questions) - {name for _, names in self.targets for name in names}:
            raise CourseError(f"{self.name} has no solution to {min(absent)}: add one.")

    def needed_by(self, name: str) -> set[str]:
        needed, before = {name}, set[str]()
        while needed != before:
            before = set(needed)
            for statement in self.statements:
                if before & set(binds(statement.node)):
                    needed |= statement.names_used()
        return needed

    def prepare(self) -> None:
        with working_in(self.folder):
            for name, question in self.questions.items():
                bare = replace(question, mistakes=(), forbidden=())
                self.keys[name, False] = make_key(bare)
                self.keys[name, True] = (
                    make_key(bare, self.secret) if self.secret else self.keys[name, False]
                )
        for statement in self.statements:
            with suppress(Exception):  # as in the grader, an error costs only its statement
                exec(statement.code, self.namespace)

    @contextmanager
    def replaced(self, index: int, code: CodeType, names: Mapping[str, Any]) -> Iterator[None]:
        """Run `code` in place of a snippet, and again what later solutions build from it."""
        before, (place, _) = dict(self.namespace), self.targets[index]
        try:
            self.namespace.update(names)
            exec(code, self.namespace)
            for later in self.statements[place + 1 :] if self.snippets[index].is_helper else ():
                if later.editable or isinstance(later.node, DEFINITIONS):
                    exec(later.code, self.namespace)
            yield
        finally:
            self.namespace.clear()
            self.namespace.update(before)

    def fault(self, index: int, code: CodeType) -> str | None:
        with self.replaced(index, code, {}):
            keys = (self.keys[name, True] for name in self.targets[index][1])
            faults = (first_fault(key, self.namespace[key.name]) for key in keys)
            return next(filter(None, faults), None)

    def run_visible(self, index: int, code: CodeType, names: Mapping[str, Any]) -> None:
        with self.replaced(index, code, names):
            for name in self.targets[index][1]:
                run_probe(self.keys[name, False].request(), self.namespace[name])


def first_fault(key: Key, answer: Any) -> str | None:
    faults: list[str] = []

    def fails(index: int, outcome: Outcome) -> bool:
        if fault := key.fault(key.assess_one(outcome, index), index):
            faults.append(f"{key.situations[index]}: {fault} {outcome.get('message', '')}".strip())
        return bool(faults)

    run_probe(key.request(), answer, stop_after=fails)
    return faults[0] if faults else None


def master_subject(homework: Homework, *, skip_training: bool) -> QuestionSubject:
    """Audit a master's solutions on the hidden cases."""
    statements = [
        statement
        for cell in code_cells(homework.master)
        if not (is_test(cell) or is_long(cell) or is_by_hand(cell))
        for statement in statements_of(
            cell.source, is_solution=is_answer(cell), text=text_above(homework.master.cells, cell)
        )
    ]
    return QuestionSubject(
        homework.name,
        statements,
        homework.questions,
        homework.folder,
        homework.secret(),
        skip_training=skip_training,
        files=fetch(homework.config, homework.folder).files,
    )


def is_answer(cell: NotebookNode) -> bool:
    return bool(nbgrader(cell).get("solution")) or "BEGIN SOLUTION" in cell.source


def lecture_subject(
    path: Path, questions: Sequence[Question], *, skip_training: bool
) -> QuestionSubject:
    """Audit a lecture's folded solutions on the checks that its reader runs.

    Of the lecture's own code, only the imports, the definitions and the constants are run.
    """
    notebook = read_notebook(path)
    statements = [
        statement
        for cell in code_cells(notebook)
        for statement in statements_of(cell.source, is_solution=False)
        if isinstance(statement.node, (*DEFINITIONS, ast.Import, ast.ImportFrom))
        or is_constant(statement.node)
    ]
    for index, cell in enumerate(notebook.cells):
        for solution in FOLDED_SOLUTION.findall(cell.source):
            checks = [each for each in notebook.cells[:index] if ".check(" in each.source]
            text = text_above(notebook.cells, checks[-1]) if checks else ""
            statements += statements_of(solution, is_solution=True, text=text)
    return QuestionSubject(
        path.stem, statements, questions, path.parent, None, skip_training=skip_training
    )
