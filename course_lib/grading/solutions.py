"""A master's own solutions as the references of its questions, so that each is written once."""

import ast
import linecache
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from types import CodeType
from typing import Any

from course_lib.errors import CourseError
from course_lib.grading.questions.question import Mistake, Question
from course_lib.notebooks.io import code_cells, read_notebook

Edit = tuple[str, str]  # a piece of the solution's code, and what replaces it


def is_constant(node: ast.stmt) -> bool:
    targets = node.targets if isinstance(node, ast.Assign) else []
    return any(isinstance(target, ast.Name) and target.id.isupper() for target in targets)


@cache
def compiled(source: str) -> CodeType:
    name = f"<solution {hash(source)}>"
    linecache.cache[name] = (0, None, source.splitlines(keepends=True), name)  # for `inspect`
    return compile(source, name, "exec")


class Solutions:
    """Runs the master's imports, functions, classes and UPPER_CASE constants, and nothing else."""

    def __init__(self, master: str | Path) -> None:
        self.master = Path(master).name
        self.statements: list[tuple[str | None, str]] = []  # the name that it defines, and its code
        for cell in code_cells(read_notebook(Path(master))):
            lines = cell.source.split("\n")
            lines = ["" if line.startswith(("%", "!")) else line for line in lines]
            for node in ast.parse("\n".join(lines)).body:
                first = min(part.lineno for part in (node, *getattr(node, "decorator_list", [])))
                source = "\n".join(lines[first - 1 : node.end_lineno]) + "\n"
                if isinstance(node, ast.FunctionDef | ast.ClassDef):
                    self.statements.append((node.name, source))
                elif isinstance(node, ast.Import | ast.ImportFrom) or is_constant(node):
                    self.statements.append((None, source))

    def __getitem__(self, name: str) -> Any:
        return self.edited(name)

    def edited(self, name: str, *edits: Edit) -> Any:
        """Return a solution with pieces of its code replaced, or else of its helpers."""
        names, sources = [each for each, _ in self.statements], [s for _, s in self.statements]
        if name not in names:
            raise CourseError(f"{self.master} defines no function or class {name}: correct it.")
        for old, new in edits:
            places = [index for index, source in enumerate(sources) if old in source]
            if not places:
                raise CourseError(
                    f"{self.master} has no {old!r}: correct that edit of {name} in questions.py."
                )
            for index in [index for index in places if names[index] == name] or places:
                sources[index] = sources[index].replace(old, new)
        namespace: dict[str, Any] = {"__name__": "solutions"}
        for source in sources:
            exec(compiled(source), namespace)
        return namespace[name]

    def question(
        self,
        name: str,
        points: float,
        mistakes: Mapping[str, Edit | list[Edit]],
        alternatives: Sequence[Callable[..., Any] | list[Edit]] = (),
        **judging: Any,
    ) -> Question:
        """Make a question whose reference is the master's solution.

        `mistakes` maps each hint to the edits that make it. `judging` goes to `Question`.
        """
        return Question(
            name=name,
            points=points,
            reference=self[name],
            mistakes=[
                Mistake(self.edited(name, *(edit if isinstance(edit, list) else [edit])), hint)
                for hint, edit in mistakes.items()
            ],
            alternatives=[a if callable(a) else self.edited(name, *a) for a in alternatives],
            **judging,
        )
