"""`course new`: a small working homework, for an instructor to turn into their own."""

from pathlib import Path

from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from course_lib.errors import CourseError
from course_lib.files import write_atomically
from course_lib.grading.questions.homework import FORMAT
from course_lib.notebooks.io import KERNELSPEC, write_notebook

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


def new_homework(folder: Path) -> list[Path]:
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
    about = {"kernelspec": KERNELSPEC, "course": {"format": FORMAT}}
    write_notebook(new_notebook(cells=cells, metadata=about), paths[0])
    write_atomically(paths[1], QUESTIONS)
    return paths
