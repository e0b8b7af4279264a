"""`course new`: a small working homework, for an instructor to turn into their own."""

import re
from pathlib import Path

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from course_lib.errors import CourseError
from course_lib.files import write_atomically
from course_lib.grading.questions.homework import FORMAT
from course_lib.notebooks.io import KERNELSPEC, read_notebook, write_notebook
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
CHECK = re.compile(r"""^lecture\.check\(["'](\w+)["'].*""", re.MULTILINE)
FOLDED_SOLUTION = re.compile(r"<summary>Solution.*?```python\n(.*?)```", re.DOTALL)


def exercises_of(lecture: str) -> dict[str, list[NotebookNode]]:
    """Each exercise's text, solution and check, as cells of a master."""
    cells, found = read_notebook(find_lecture(lecture)).cells, {}
    for before, cell, after in zip(cells, cells[1:], cells[2:], strict=False):
        check, solution = CHECK.search(cell.source), FOLDED_SOLUTION.search(after.source)
        if check and solution:
            name, stub = check[1], CHECK.sub("", cell.source).strip()
            given = stub.partition("raise NotImplementedError")[0]
            head, body = re.split(r"(?<=:\n)(?=    )", solution[1].strip(), maxsplit=1)
            head = given.rstrip(" ") if given.startswith(head) else head
            found[name] = [
                new_markdown_cell(f"## `{name}` (1 point)\n\n{before.source}"),
                new_code_cell(f"{head}    ### BEGIN SOLUTION\n{body}\n    ### END SOLUTION"),
                new_code_cell(f'check("{name}", {name})'),
            ]
    if not found:
        raise CourseError(f"The lecture {lecture} has no exercises: choose another.")
    return found


def new_homework(folder: Path, lecture: str | None = None) -> list[Path]:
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
        imports = new_code_cell("import math\n\nimport torch\nfrom torch import nn")
        cells = [cells[0], imports, *(cell for each in exercises.values() for cell in each)]
        questions = FROM_LECTURES.format(points="\n".join(f'    "{n}": 1,' for n in exercises))
    about = {"kernelspec": KERNELSPEC, "course": {"format": FORMAT}}
    write_notebook(new_notebook(cells=cells, metadata=about), paths[0])
    write_atomically(paths[1], questions)
    return paths
