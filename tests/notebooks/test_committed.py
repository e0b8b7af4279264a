"""The lectures as they are committed."""

import math
import re

import pytest
import torch

from course_lib.lecture import Lecture
from course_lib.lecture.exercises import EXERCISES
from course_lib.notebooks.io import code_cells, read_notebook
from course_lib.notebooks.lectures import all_lectures, code_hash, has_tag, unfit_to_commit

each_lecture = pytest.mark.parametrize("path", all_lectures(), ids=lambda path: path.stem)


def exercises_in(notebook):
    return re.findall(r'lecture\.check\("(\w+)"', "\n".join(c.source for c in code_cells(notebook)))


@each_lecture
def test_outputs_are_fresh_and_from_laptop_on_real_data(path):
    problem = unfit_to_commit(read_notebook(path))
    assert problem is None, f"{problem}: run `course run {path.stem} --strict --out notebooks`"


@pytest.mark.parametrize("fault", ["code", "profile", "stand-in", "cleared"])
def test_unfit_outputs_are_noticed(fault):
    notebook = read_notebook(all_lectures()[0])
    stamp = notebook.metadata.course
    stamp.code = code_hash(notebook)
    if fault == "code":
        code_cells(notebook)[-1].source += "\nx = 1"
    elif fault == "profile":
        stamp.parameters.profile = "smoke"
    elif fault == "stand-in":
        stamp.stand_ins = ["sst2"]
    else:
        code_cells(notebook)[-1].execution_count = None
    assert fault in unfit_to_commit(notebook)


@each_lecture
def test_outputs_are_clean_and_some_are_compared(path):
    cells = code_cells(read_notebook(path))
    assert path.stat().st_size < 1_500_000
    assert sum(has_tag(cell, "nbval-check-output") and bool(cell.outputs) for cell in cells) >= 3
    assert not any(has_tag(cell, "injected-parameters") for cell in cells)
    for output in (output for cell in cells for output in cell.outputs):
        assert output.output_type != "error" and output.get("name") != "stderr"
        text = output.get("text") or output.data.get("text/plain", "")
        assert not re.search(r"site-packages|/home/|/root/|/tmp/|/Users/|it/s", text)
        assert "image/png" not in output.get("data", {}) or output.metadata.alt


@each_lecture
def test_each_folded_solution_passes_its_check(path):
    notebook, namespace = read_notebook(path), {"torch": torch, "math": math}
    for cell in notebook.cells:
        for code in re.findall(r"Solution</summary>\s+```python\n(.*?)```", cell.source, re.DOTALL):
            exec(code, namespace)
    assert len(exercises_in(notebook)) >= 2
    for name in exercises_in(notebook):
        assert Lecture("smoke", "cpu", 0).check(name, namespace[name]).tone == "good", name


@each_lecture
def test_links_between_notebooks_lead_somewhere(path):
    text = "\n".join(cell.source for cell in read_notebook(path).cells)
    links = re.findall(r"\]\(([^):]+\.ipynb)\)", text)
    assert links and [link for link in links if not (path.parent / link).is_file()] == []


def test_every_exercise_is_in_a_lecture():
    used = [name for path in all_lectures() for name in exercises_in(read_notebook(path))]
    assert sorted(used) == sorted(EXERCISES)
