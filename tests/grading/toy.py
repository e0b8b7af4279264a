"""A two-question homework, written to a folder outside the course."""

import csv
import json

import nbformat

from course_lib.grading.questions.key import make_key
from course_lib.grading.release.handout import make_handout
from course_lib.grading.result import Cause
from course_lib.notebooks.io import write_notebook

QUESTIONS = """
import torch
from course_lib.grading import Mistake, Question

def cases(rng, hidden):
    yield "a vector", {"x": torch.randn(3, generator=rng)}
    yield "a matrix", {"x": torch.randn(2, 3, generator=rng)}

QUESTIONS = [
    Question(name="double", points=2, cases=cases, reference=lambda x: 2 * x,
             mistakes=[Mistake(lambda x: x * x, "That squares it.")]),
    Question(name="normalise", points=4, cases=cases,
             reference=lambda x: (x - x.logsumexp(-1, True)).exp(),
             forbidden=["torch.softmax"],
             mistakes=[Mistake(lambda x: x.exp() / x.exp().sum(0), "Wrong dimension.")]),
]
"""
DOUBLE = (
    "def double(x):\n    ### BEGIN SOLUTION\n    return torch.stack([x, x]).sum(0)\n    ### END"
    " SOLUTION"
)
NORMALISE = (
    "def normalise(x):\n    ### BEGIN SOLUTION\n    return x.exp() / x.exp().sum(-1,"
    " keepdim=True)\n    ### END SOLUTION"
)


def marked(cell, name, **marks):
    plain = {
        "schema_version": 3,
        "grade_id": name,
        "grade": False,
        "solution": False,
        "locked": False,
    }
    cell.id, cell.metadata["nbgrader"] = name, plain | marks
    return cell


def write_toy(folder, questions=QUESTIONS, double=DOUBLE, text="# Toy", points=2):
    code, markdown = nbformat.v4.new_code_cell, nbformat.v4.new_markdown_cell
    cells = [
        markdown(text),
        code("import torch"),
        marked(code(double), "double", solution=True),
        marked(
            code('check("double", double)'), "check_double", grade=True, locked=True, points=points
        ),
        marked(code(NORMALISE), "normalise", solution=True),
        marked(
            code('check("normalise", normalise)'),
            "check_normalise",
            grade=True,
            locked=True,
            points=4,
        ),
        marked(
            markdown("Because the weights must sum to one."),
            "why",
            grade=True,
            solution=True,
            points=1,
        ),
    ]
    write_notebook(nbformat.v4.new_notebook(cells=cells), folder / "toy" / "toy.ipynb")
    (folder / "toy" / "questions.py").write_text(questions, encoding="utf-8")
    return folder / "toy"


def solved(homework, **cells):
    """The worked notebook, with cells replaced by id (None deletes one), or else appended."""
    notebook = make_handout(homework, [make_key(q) for q in homework.questions], solved=True)
    by_id = {cell.id: cell for cell in notebook.cells}
    for name, source in cells.items():
        if name not in by_id:
            notebook.cells.append(nbformat.v4.new_code_cell(source))
        elif source is None:
            notebook.cells.remove(by_id[name])
        else:
            by_id[name].source = source
    return notebook


def rows_of(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def scores_in(out):
    return {row["student"]: (row["status"], row["score"]) for row in rows_of(out / "gradebook.csv")}


def score_of_the_solution(out):
    """The score of the one result, which may be flagged as the released solution and no more."""
    (path,), (row,) = out.glob("results/*.json"), rows_of(out / "gradebook.csv")
    causes = json.loads(path.read_bytes())["result"]["causes"]
    assert {cause for cause, _ in causes} <= {Cause.RELEASED_SOLUTION}, causes
    return float(row["score"])
