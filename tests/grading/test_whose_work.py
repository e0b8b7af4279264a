"""The released solution is not a student's work, and a blank answer needs no marker."""

import json

import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell

from course_lib.grading.intake.files import files_in_folder
from course_lib.grading.intake.selection import choose
from course_lib.grading.intake.submissions import Submission
from course_lib.grading.loading import load_homework
from course_lib.grading.release.handout import make_handout
from course_lib.grading.release.repository import handed_out
from course_lib.grading.result import Cause
from course_lib.notebooks.io import write_notebook
from tests.grading.toy import DOUBLE, solved, write_toy

HANDOUT, SOLUTION, OWN = (
    f"{f}/toy.ipynb" for f in ("notebooks/homework", "notebooks/solutions", "work")
)


@pytest.fixture(scope="module")
def released(toy):
    return json.loads(handed_out(toy, True, None)["toy.ipynb"])


def selected(homework, folder, notebooks):
    for name, notebook in notebooks.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(json.dumps(notebook), encoding="utf-8")
    return choose(Submission("s", "s", files=files_in_folder(folder)), homework)


@pytest.mark.parametrize("started", [False, True])
@pytest.mark.parametrize("stamped", [False, True])  # earlier releases wrote no stamp
def test_a_pulled_solution_is_passed_over(started, stamped, toy, released, tmp_path):
    notebooks = {HANDOUT: make_handout(toy, []), SOLUTION: released if stamped else solved(toy)}
    notebooks |= {OWN: solved(toy, normalise=None, double="double = abs")} if started else {}
    selection = selected(toy, tmp_path, notebooks)
    assert selection.notes[0].endswith(f"{OWN if started else HANDOUT} was graded.")
    assert not selection.is_solution and selection.flags == []


def test_a_solution_that_is_handed_in_alone_is_scored_and_flagged(released, grade):
    result = grade(released)
    assert (result.score, [flag.cause for flag in result.flags]) == (6, [Cause.RELEASED_SOLUTION])


def test_a_solution_is_known_without_its_metadata(tmp_path):
    homework = load_homework("hw1")
    notebook = make_handout(homework, [], solved=True)
    notebook.metadata = {}
    for number, cell in enumerate(notebook.cells):
        cell.metadata, cell.id = {}, str(number)
    notebook.cells.insert(0, new_markdown_cell("My name"))
    assert selected(homework, tmp_path, {"mine.ipynb": notebook}).is_solution
    next(
        c for c in notebook.cells if c.source.startswith(f"def {homework.questions[0].name}")
    ).source += "\npass"
    assert not selected(homework, tmp_path, {"mine.ipynb": notebook}).is_solution


def test_short_answers_may_equal_the_masters_whatever_code_is_given(tmp_path):
    documented = DOUBLE.replace(":\n", f':\n    """{"Doubles it. " * 30}"""\n', 1)
    homework = load_homework(write_toy(tmp_path, double=documented))
    assert not selected(homework, tmp_path / "in", {"mine.ipynb": solved(homework)}).is_solution


@pytest.mark.parametrize(
    ("above", "below"),
    [
        ("N = 3", "N = 2"),
        ("import types\nc = types.SimpleNamespace(n=3)\nN = 0", "c.n -= 1"),
        ("N = 3\ndef repair():\n    global N\n    N = 2", "repair()"),
    ],
)
def test_an_answer_that_a_later_cell_repairs_is_flagged(above, below, toy, grade):
    answer = f"{above}\ndef double(x):\n    return x * (N or c.n)"
    result = grade(solved(toy, double=answer, a=below))
    assert result.score == 6 and ["later cell repairs" in flag for flag in result.flags] == [True]


def test_a_blank_written_answer_scores_nothing_unless_text_lies_elsewhere(toy, course, tmp_path):
    homework = load_homework("hw1")
    for student, extra in {
        "blank": new_code_cell("x = 1"),
        "moved": new_markdown_cell("So."),
    }.items():
        notebook = make_handout(homework, [])
        notebook.cells.insert(1, extra)
        write_notebook(notebook, tmp_path / f"in/{student}.ipynb")
    warned = course("grade", "hw1", tmp_path / "in", "--out", tmp_path / "out", "--jobs", 1)[2]
    assert f"not yet marked, and so without points: {len(homework.written())}." in warned
    pages = {p.stem: p.read_text(encoding="utf-8") for p in tmp_path.glob("out/feedback/*")}
    assert "not marked yet" in pages["moved"] and "not marked yet" not in pages["blank"]
