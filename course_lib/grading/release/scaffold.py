"""`course new`: a small working homework, for an instructor to turn into their own."""

import ast
import re
from pathlib import Path

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from course_lib.errors import CourseError
from course_lib.files import write_atomically
from course_lib.grading.intake.source import statements_in
from course_lib.grading.questions.homework import FORMAT
from course_lib.grading.questions.master import UNMARKED
from course_lib.notebooks.io import KERNELSPEC, code_cells, read_notebook, write_notebook
from course_lib.notebooks.lectures import find_lecture

QUESTIONS = '''\
"""Cases, reference answers and known mistakes. Students never see this file."""

from course_lib.grading import Mistake, Question
from course_lib.grading.authoring import normal


def cases(rng, hidden):
    yield "a vector", {"x": normal(rng, 4)}
    yield "a matrix", {"x": normal(rng, 3, 5 if hidden else 4)}


QUESTIONS = [
    Question(
        name="centre",
        points=2,
        cases=cases,
        reference=lambda x: x - x.mean(-1, keepdim=True),
        mistakes=[Mistake(lambda x: x - x.mean(), "Each row has its own mean.")],
    )
]
'''
ANSWER = """\
def centre(x):
    ### BEGIN SOLUTION
    return x - torch.mean(x, dim=-1, keepdim=True)
    ### END SOLUTION"""


FROM_LECTURES = '''\
"""The lectures' own exercises, for credit."""

from dataclasses import replace

from course_lib.lecture.exercises import EXERCISES

POINTS = {{
{points}
}}
QUESTIONS = [replace(EXERCISES[name], points=points) for name, points in POINTS.items()]
'''
IMPORTS = "import math\n\nimport torch\nfrom torch import nn\nfrom torch.nn import functional as F"
LOCKED = {"nbgrader": UNMARKED | {"grade_id": "given", "locked": True}}
CHECK = re.compile(r"""^lecture\.check\(["'](\w+)["'].*""", re.MULTILINE)
FOLDED_SOLUTION = re.compile(r"<summary>Solution.*?```python\n(.*?)```", re.DOTALL)


def exercises_of(lecture: str) -> dict[str, list[NotebookNode]]:
    """Convert each exercise of a lecture to cells of a master: its text, solution and check."""
    cells, found = read_notebook(find_lecture(lecture)).cells, {}
    for index, cell in enumerate(cells):
        # An experiment on the answer may stand between the check and the solution.
        after = "\n".join(later.source for later in cells[index + 1 : index + 3])
        check, solution = CHECK.search(cell.source), FOLDED_SOLUTION.search(after)
        if check and solution:
            name, stub = check[1], CHECK.sub("", cell.source).strip()
            found[name] = [
                new_markdown_cell(f"## `{name}` (1 point)\n\n{cells[index - 1].source}"),
                new_code_cell(with_markers(stub, solution[1].strip())),
                new_code_cell(f'check("{name}", {name})'),
            ]
    if not found:
        raise CourseError(f"The lecture {lecture} has no exercises: choose another.")
    return found


def with_markers(stub: str, solution: str) -> str:
    given = stub.partition("raise NotImplementedError")[0]
    head = given.rstrip(" ")
    indent = given.removeprefix(head)
    if solution.startswith(head):
        body = solution.removeprefix(head)
    else:  # the stub has a docstring, or the solution begins with an import
        signature, body = re.split(r"(?<=:\n)(?=    )", solution, maxsplit=1)
        head = head if head.startswith(signature) else signature
    return f"{head}{indent}### BEGIN SOLUTION\n{body}\n{indent}### END SOLUTION"


def names_in(code: ast.AST) -> set[str]:
    return {node.id for node in ast.walk(code) if isinstance(node, ast.Name)}


def given_code(lecture: str, answers: list[str]) -> str:
    """Collect the lecture's imports, functions and classes that these answers build on."""
    cells = code_cells(read_notebook(find_lecture(lecture)))
    needed, kept = names_in(ast.parse("\n".join(answers))), []
    for cell in reversed([cell for cell in cells if not CHECK.search(cell.source)]):
        for node in reversed(statements_in(cell.source) or []):
            if isinstance(node, ast.FunctionDef | ast.ClassDef) and node.name in needed:
                decorators = [f"@{ast.unparse(decorator)}\n" for decorator in node.decorator_list]
                kept.append("".join(decorators) + str(ast.get_source_segment(cell.source, node)))
                needed |= names_in(node)
            elif isinstance(node, ast.ImportFrom) and any(
                (alias.asname or alias.name) in needed - {"nn", "F"} for alias in node.names
            ):
                kept.append(ast.unparse(node))
    return "\n\n\n".join([IMPORTS, *reversed(kept)])


def new_homework(folder: Path, lecture: str | None = None) -> list[Path]:
    """Write a master and its `questions.py`: a small example, or a lecture's exercises."""
    name = folder.resolve().name
    paths = [folder / f"{name}.ipynb", folder / "questions.py"]
    if taken := [path for path in paths if path.exists()]:
        raise CourseError(f"{taken[0]} exists already: choose another folder.")
    cells = [
        new_markdown_cell(f"# {name}"),
        new_code_cell("import torch"),
        new_markdown_cell("## 1. Centring (2 points)\n\nSubtract from each row of `x` its mean."),
        new_code_cell(ANSWER),
        new_code_cell('check("centre", centre)'),
    ]
    questions = QUESTIONS
    if lecture is not None:
        exercises = exercises_of(lecture)
        given = given_code(lecture, [answer.source for _, answer, _ in exercises.values()])
        cells = [
            cells[0],
            new_code_cell(given, metadata=LOCKED),
            *(cell for each in exercises.values() for cell in each),
        ]
        questions = FROM_LECTURES.format(points="\n".join(f'    "{n}": 1,' for n in exercises))
    about = {"kernelspec": KERNELSPEC, "course": {"format": FORMAT}}
    write_notebook(new_notebook(cells=cells, metadata=about), paths[0])
    write_atomically(paths[1], questions)
    return paths
