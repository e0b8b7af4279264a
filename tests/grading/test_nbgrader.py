"""Plain nbgrader assignments, with nbgrader itself as the oracle."""

import copy
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec

import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from course_lib.cli import main
from course_lib.files import write_atomically
from course_lib.grading.nbgrader.assignment import modules_in
from course_lib.grading.nbgrader.running import number_in
from course_lib.notebooks.io import KERNELSPEC, read_notebook, write_notebook
from tests.grading.toy import marked, rows_of, scores_in

code, text = new_code_cell, new_markdown_cell
TEST = {"grade": True, "locked": True}
SQUARE = "def square(x):\n    ### BEGIN SOLUTION\n    return x * x\n    ### END SOLUTION"
HIDDEN = """\
assert square(2) == 4
### BEGIN HIDDEN TESTS
assert square(-3) == 9, 'minus three'
### END HIDDEN TESTS"""
TASK = (
    "## Explore\nTry a cube.\n=== BEGIN MARK SCHEME ===\nAny cube earns 2.\n=== END MARK SCHEME ==="
)


def masters():
    first = [
        text("## Squares"),
        marked(code("LIMIT = 3"), "limit", locked=True),
        marked(code(SQUARE), "square", solution=True),
        marked(code(HIDDEN), "test", **TEST, points=2),
        marked(
            code("sum(square(n) == n**2 for n in range(LIMIT)) / 2"), "partly", **TEST, points=1.5
        ),
        marked(text("Because signs cancel."), "why", grade=True, solution=True, points=1),
        marked(text(TASK), "explore", task=True, locked=True, points=2),
    ]
    second = [
        code("import matplotlib.pyplot as plt\nfrom helper import numbers"),
        marked(code("total = sum(numbers())"), "total", solution=True),
        marked(code("assert total == 6\n'fine'"), "test", **TEST, points=3),
        marked(
            code("# BEGIN SOLUTION\nprint(total)\n# END SOLUTION"),
            "show",
            grade=True,
            solution=True,
            points=1,
        ),
    ]
    about = {"kernelspec": KERNELSPEC, "celltoolbar": "Create Assignment"}
    return {n: new_notebook(cells=c, metadata=about) for n, c in (("p1", first), ("p2", second))}


def write_source(folder):
    for name, notebook in masters().items():
        write_notebook(notebook, folder / f"{name}.ipynb")
    write_atomically(folder / "data/numbers.txt", "1 2 3")
    write_atomically(
        folder / "helper.py", "numbers = lambda: map(int, open('data/numbers.txt').read().split())"
    )
    return folder


def nbgrader(course, *arguments):
    home = {
        "JUPYTER_DATA_DIR": str(course / "jupyter"),
        "JUPYTER_CONFIG_DIR": str(course / "jupyter"),
    }
    path = {"PATH": os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])}
    command = [sys.executable, "-m", "nbgrader", *arguments]
    done = subprocess.run(command, cwd=course, env=os.environ | home | path, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


@pytest.fixture(scope="module")
def term(tmp_path_factory):
    if find_spec("nbgrader") is None:
        pytest.skip("needs `pip install nbgrader`")
    folder = tmp_path_factory.mktemp("term")
    write_source(folder / "source/ps1")
    nbgrader(folder, "generate_assignment", "ps1")
    return folder


def hand_in(term, folder, **sources):
    shutil.copytree(term / "release/ps1", folder)
    for path in folder.glob("*.ipynb"):
        notebook = read_notebook(path)
        for cell in notebook.cells:
            cell.source = sources.get(f"{path.stem}_{cell.id}", cell.source)
        write_notebook(notebook, path)
    return folder


RIGHT = {"p1_square": "square = lambda x: x**2", "p2_total": "total = sum(numbers())"}
STUDENTS = {
    "right": RIGHT | {"p1_why": "So.", "p2_show": "print('six'); plt.plot([6]);"},
    "blank": {},
    "visible": RIGHT | {"p1_square": "square = lambda x: 2 * x"},
    "edits": RIGHT | {"p1_square": "square = abs", "p1_test": "pass", "p1_limit": "LIMIT = 1"},
    "raises": RIGHT | {"p2_total": "1 / 0\ntotal = 6"},
    "noisy": RIGHT
    | {"p1_square": "import sys\nsquare = lambda x: print(file=sys.stderr) or x * x"},
}


def test_the_hand_out_is_nbgraders(term, course, tmp_path):
    assert course("assign", term / "source/ps1", "--out", tmp_path)[::2] == (0, "")
    ours, theirs = tmp_path / "notebooks/homework/ps1", term / "release/ps1"
    names = [sorted(p.relative_to(f) for p in f.rglob("*") if p.is_file()) for f in (ours, theirs)]
    assert names[0] == names[1] and len(names[0]) == 4
    for name in ("p1.ipynb", "p2.ipynb"):
        assert read_notebook(ours / name).cells == read_notebook(theirs / name).cells
    status, printed, _ = course("check", ours / "p2.ipynb")
    assert status == 1 and "0 of 3" in printed


def test_a_backup_of_the_master_is_not_handed_out(course, tmp_path):
    source = write_source(tmp_path / "ps1")
    shutil.copy(source / "p1.ipynb", source / "p1.ipynb.bak")
    _, printed, warned = course("assign", source, "--out", tmp_path / "class")
    assert "helper.py" in printed and "p1.ipynb.bak holds solutions" in warned
    assert not list(tmp_path.glob("class/**/*.bak"))


@pytest.fixture(scope="module")
def graded(term):
    for student, sources in STUDENTS.items():
        hand_in(term, term / f"submitted/{student}/ps1", **sources)
    write_atomically(term / "submitted/visible/ps1/data/numbers.txt", "their own")
    hand_in(term, term / "submitted/blank/ps2", **RIGHT)
    hand_in(term, term / "submitted/elsewhere/ps2", **RIGHT)
    command = ["grade", term / "source/ps1", term / "submitted", "--out", term / "out"]
    assert main([*map(str, command), "--no-require-isolation"]) == 0
    return term / "out"


def test_the_scores_are_nbgraders(term, graded):
    nbgrader(term, "autograde", "ps1")
    nbgrader(term, "export")
    theirs = {row["student_id"]: float(row["score"]) for row in rows_of(term / "grades.csv")}
    assert {student: float(score) for student, (_, score) in scores_in(graded).items()} == theirs
    assert theirs == {"right": 6.5, "blank": 0, "visible": 4, "edits": 4, "raises": 3.5, "noisy": 3}
    assert [s for s, (status, _) in scores_in(graded).items() if status == "review"] == [
        "blank",
        "noisy",
    ]


def test_a_person_gets_the_manual_cells_and_students_get_no_secret(graded):
    rows = {r["question"]: r for r in rows_of(graded / "written.csv") if r["student"] == "right"}
    assert {name: (row["answer"], row["points"]) for name, row in rows.items()} == {
        "p1.why": ("So.", "1"),
        "p1.explore": ("", "2"),
        "p2.show": ("print('six'); plt.plot([6]);", "1"),
    }
    assert rows["p1.explore"]["rubric"] == "Any cube earns 2."
    page = (graded / "feedback/visible.html").read_text(encoding="utf-8")
    assert "Try a cube" in page and "AssertionError" in page
    assert not any(secret in page for secret in ("minus three", "Any cube", "signs cancel"))
    page = (graded / "feedback/right.html").read_text(encoding="utf-8")
    assert '"output">six' in page and "data:image/png" in page


def test_what_nbgrader_scores_unfairly(term, course, tmp_path):
    def edited(student, edit):
        path = hand_in(term, tmp_path / "in" / student, **RIGHT) / "p1.ipynb"
        notebook = read_notebook(path)
        edit(notebook.cells)
        write_notebook(notebook, path)
        return path

    def strip(cells):
        for number, cell in enumerate(cells):
            cell.metadata, cell.id = {}, str(number)

    edited("deleted", lambda cells: [cells.pop(at) for at in (4, 3, 1)])
    edited("stripped", strip).rename(tmp_path / "in/stripped/Copy of p1 (1).ipynb")
    edited("copied", lambda cells: cells.insert(2, copy.deepcopy(cells[2])))
    edited("exits", lambda cells: cells.insert(0, code("import os; os._exit(0)")))
    edited("task", lambda cells: cells.append(code("3**3")))
    edited("forgot", len).unlink()
    course("grade", term / "source/ps1", tmp_path / "in", "--out", tmp_path / "out")
    assert scores_in(tmp_path / "out") == {
        **dict.fromkeys(["deleted", "stripped", "copied", "exits", "task"], ("graded", "6.5")),
        "forgot": ("review", "3"),
    }
    assert [
        row["student"] for row in rows_of(tmp_path / "out/written.csv") if row["answer"] == "3**3"
    ] == ["task"]


@pytest.mark.parametrize(
    ("cell", "said"),
    [
        (code(SQUARE), "with `solution` in its"),
        (marked(code("### BEGIN HIDEN TESTS\nx"), "t", **TEST, points=1), "mistyped marker"),
        (marked(code("### BEGIN HIDDEN TESTS"), "t", **TEST, points=1), "never closed"),
        (marked(code("### AUTOTEST x"), "t", **TEST, points=1), "AUTOTEST"),
        (marked(code("pass"), "t", **TEST), "give it points"),
        (marked(code("pass"), "limit", locked=True), "as another has"),
    ],
)
def test_a_mistake_in_a_master_names_its_cell(cell, said, course, tmp_path):
    notebook = masters()["p1"]
    notebook.cells.append(cell)
    write_notebook(notebook, tmp_path / "ps/p1.ipynb")
    status, _, error = course("assign", tmp_path / "ps", "--out", tmp_path / "out")
    assert status == 2 and said in error and "In p1.ipynb" in error and "cell that begins" in error


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("np.float64(0.0)", 0),
        ("np.int64(1)", 1),
        ("tensor(0.5000, grad_fn=<MeanBackward0>)", 0.5),
        ("array([0.5], dtype=float32)", 0.5),
        ("Fraction(1, 2)", 0.5),
        ("tensor([0.5, 1.0])", None),
        ("np.False_", None),
    ],
)
def test_partial_credit_from_a_library(text, number):
    assert number_in(text) == number


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_module_gets_its_stub_whatever_ends_its_lines(ending, tmp_path):
    write_atomically(tmp_path / "mine.py", SQUARE.replace("\n", ending).encode())
    assert modules_in(tmp_path, []) == {"mine.py": SQUARE}


def test_the_environment_a_module_and_odd_values(course, tmp_path):
    tests = {
        "mode": "import os\nif os.environ['NBGRADER_EXECUTION'] == 'autograde':\n    assert n == 3",
        "module": "import sys; sys.path.append('lib')\nfrom mine import cube\nassert cube(2) == 8",
        "numpy": "import numpy as np\nnp.mean([n == 3, True])",
        "timeit": "took = %timeit -o -n 1 -r 1 -q n\nassert took.best < 1",
        "truth": "n == 3",
    }
    answer = code("### BEGIN SOLUTION\nn = 3\n### END SOLUTION\n### END SOLUTION")
    cells = [marked(answer, "n", solution=True)]
    cells += [marked(code(source), name, **TEST, points=1) for name, source in tests.items()]
    source = tmp_path / "ps"
    write_notebook(new_notebook(cells=cells), source / "p.ipynb")
    write_atomically(
        source / "lib/mine.py", SQUARE.replace("square", "cube").replace("* x", "** 3")
    )
    for flags in ([], ["--solutions"]):
        assert course("assign", source, "--out", tmp_path / "class", *flags)[::2] == (0, "")
    given = tmp_path / "class/notebooks/homework/ps"
    assert "** 3" not in (given / "lib/mine.py").read_text(encoding="utf-8")

    def student(name, n, module=None):
        notebook = read_notebook(given / "p.ipynb")
        notebook.cells[0].source = f"n = {n}"
        write_notebook(notebook, tmp_path / "in" / name / "p.ipynb")
        if module:
            write_atomically(tmp_path / "in" / name / module, "cube = lambda x: x * x * x")

    student("right", 3, "lib/mine.py"), student("flat", 3, "mine.py"), student("forgot", 3)
    student("wrong", 4, "lib/mine.py"), student("pulled/work", 4)
    shutil.copytree(
        tmp_path / "class/notebooks/solutions", tmp_path / "in/pulled/notebooks/solutions"
    )
    for number in range(101):
        write_atomically(tmp_path / f"in/many/{number}.ipynb", (given / "p.ipynb").read_bytes())
    course("grade", source, tmp_path / "in", "--out", tmp_path / "out", "--jobs", 1)
    assert scores_in(tmp_path / "out") == {
        "right": ("graded", "5"),
        "flat": ("graded", "5"),
        "forgot": ("review", "4"),
        "wrong": ("review", "3.5"),  # `False` gets nbgrader's full points, and a flag
        "pulled": ("review", "2.5"),
        "many": ("unreadable", ""),
    }
    assert "Visible checks: 4.5 of 5" in course("check", tmp_path / "in/wrong/p.ipynb")[1]
