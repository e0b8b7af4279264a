"""Run All passes in a hand-out in which nothing is answered, and skipping a question is no flag."""

import os

import pytest
from nbformat.v4 import new_code_cell

from course_lib.errors import Unavailable
from course_lib.files import absolute_data_folders, course_root
from course_lib.grading.execution.resources import fetch
from course_lib.grading.intake.written_answers import unwritten_answers, written_answer
from course_lib.grading.loading import homework_folders, load_homework
from course_lib.grading.questions.checks import check, unpack
from course_lib.grading.questions.stubs import blank_source
from course_lib.grading.release.handout import make_handout, packed_checks
from course_lib.grading.solutions import Solutions
from course_lib.notebooks.execution import execute
from course_lib.notebooks.io import code_cells, read_notebook
from tests.grading.toy import marked, solved

NAMES = [folder.name for folder in homework_folders()]


def path_of(name):
    return course_root() / f"notebooks/homework/{name}.ipynb"


@pytest.mark.parametrize("name", NAMES)
def test_no_stub_raises_and_each_check_is_grey(name):
    """This needs no data. The next test runs the whole notebook in a kernel."""
    notebook = read_notebook(path_of(name))
    for cell in code_cells(notebook):
        if "# YOUR CODE HERE" in cell.source:
            assert "\nraise " not in cell.source
    stubs = Solutions(path_of(name))
    for key in unpack(packed_checks(notebook)):
        if not key.bands and key.name != "load_gpt2":
            assert check(key, stubs[key.name]).tone == "neutral", key.name


@pytest.mark.long
@pytest.mark.parametrize("name", NAMES)
def test_run_all_passes(name, tmp_path):
    homework = load_homework(name)
    try:
        fetch(homework.config, homework.folder)
    except Unavailable as error:
        pytest.skip(str(error))
    notebook = read_notebook(path_of(name))
    environment = os.environ | absolute_data_folders() | {"PYTHONPATH": str(course_root())}
    run = execute(notebook, folder=tmp_path, environment=environment, timeouts=[120] * 100)
    assert run.stopped_at is None, run.reason
    checks = [cell for cell in code_cells(run.notebook) if cell.source.startswith("check(")]
    assert len(checks) == len(homework.questions)
    assert all("is not answered yet" in str(cell.outputs) for cell in checks)


def test_a_class_whose_whole_body_is_the_solution_gets_its_constructor():
    body = "    def size(self):\n        return 1\n    def __init__(self, x, y=2):\n        pass"
    source = f"class A:\n    ### BEGIN SOLUTION\n{body}\n    ### END SOLUTION"
    assert blank_source(marked(new_code_cell(source), "A", solution=True)) == (
        "class A:\n    def __init__(self, x, y=2):\n"
        "        # YOUR CODE HERE\n        raise NotImplementedError"
    )


@pytest.mark.parametrize("stub", ["pass", "raise NotImplementedError"])
def test_an_experiment_with_the_stub_of_any_version_is_unanswered(stub):
    blank = make_handout(load_homework("project4"), [])
    handed_in = make_handout(load_homework("project4"), [])
    for cell in code_cells(handed_in):
        cell.source = cell.source.replace("HERE\npass", f"HERE\n{stub}")
    assert "leak" in unwritten_answers(handed_in)
    assert written_answer(handed_in, "leak", blank) == ("", False)


def test_a_skipped_class_with_the_stub_of_an_earlier_version_is_not_flagged(toy, grade):
    stub = "class double:\n    # YOUR CODE HERE\n    raise NotImplementedError"
    result = grade(solved(toy, double=stub))
    assert (result.marks[0].status, result.score, result.flags) == ("unanswered", 4, [])
