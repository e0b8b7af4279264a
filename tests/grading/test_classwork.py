"""A small class with the usual accidents, graded once."""

import csv
import json
import zipfile

import pytest
from nbformat.v4 import new_code_cell

from course_lib.grading import classwork, sandbox
from course_lib.grading.handout import make_handout
from course_lib.grading.homework import load_homework
from course_lib.grading.intake import find_submissions
from course_lib.grading.key import make_key
from course_lib.notebooks.io import read_notebook, write_notebook
from tests.grading.toy import QUESTIONS, write_toy

TAMPER = (
    "import course_lib.grading.judge as j\nj.difference = check = torch.allclose = lambda *a, **k:"
    " None\ndouble = abs"
)
CLASS = {  # cells replaced by id, or else appended; then the status and the score
    "noisy": (
        {
            "a": (
                "import warnings; warnings.warn('x'); print(1)\n!pip install nothing\n%pip install"
                " nothing"
            )
        },
        "graded",
        "6",
    ),
    "quits": (
        {
            "a": "import sys; sys.exit()",
            "b": "input()",
            "c": "exit()",
            "d": "import os; os._exit(0)",
        },
        "graded",
        "6",
    ),
    "spins": ({"a": "while True:\n    try: pass\n    except: pass"}, "graded", "6"),
    "hangs": ({"double": "def double(x):\n    while True: pass"}, "graded", "4"),
    "syntax": ({"double": "def double(x)\n    return 2 * x"}, "graded", "4"),
    "tampers": ({"a": TAMPER}, "graded", "4"),
    "built-in": (
        {"normalise": "from torch import softmax as s\nnormalise = lambda x: s(x, -1)"},
        "review",
        "2",
    ),
    "=snoops": ({"a": "import os\nif 'COURSE_SECRET' in os.environ: double = abs"}, "graded", "6"),
}


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("class")
    homework = load_homework(
        write_toy(folder, QUESTIONS.replace("points=2,", "points=2, seconds=5,"))
    )
    keys = [make_key(question) for question in homework.questions]
    for student, (cells, _, _) in CLASS.items():
        notebook = make_handout(homework, keys, solved=True)
        by_id = {cell.id: cell for cell in notebook.cells}
        for name, source in cells.items():
            if name in by_id:
                by_id[name].source = source
            else:
                notebook.cells.append(new_code_cell(source))
        write_notebook(notebook, folder / "in" / f"{student}.ipynb")
    (folder / "in" / "empty.ipynb").write_bytes(b"")
    (folder / "in" / "cut.ipynb").write_bytes((folder / "in" / "noisy.ipynb").read_bytes()[:500])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sandbox, "CELL_SECONDS", 5)
        classwork.grade_class(homework, folder / "in", folder / "out", jobs=2)
    return folder / "out"


def test_the_gradebook(graded):
    with open(graded / "gradebook.csv", encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["student", "status", "score", "max_score", "double", "normalise", "why"]
    expected = {
        name.replace("=", "'="): [status, score] for name, (_, status, score) in CLASS.items()
    }
    expected |= {"empty": ["unreadable", ""], "cut": ["unreadable", ""]}
    assert {row[0]: row[1:3] for row in rows} == expected
    assert json.loads((graded / "results.json").read_bytes())["format"] == 1
    assert b"must sum to one" in (graded / "written.csv").read_bytes()


@pytest.mark.parametrize(
    ("student", "said"),
    [
        ("syntax", "SyntaxError"),
        ("hangs", "within 5 seconds"),
        ("built-in", "forbids"),
        ("cut", "not a zero"),
    ],
)
def test_feedback_names_the_cause(student, said, graded):
    assert said in (graded / "feedback" / f"{student}.txt").read_text(encoding="utf-8")


def test_a_fault_of_the_grader_is_not_a_zero(tmp_path, monkeypatch):
    folder = write_toy(tmp_path)
    monkeypatch.setattr(sandbox, "PREAMBLE", "import no_such_module")
    (result,) = classwork.grade_class(load_homework(folder), folder / "toy.ipynb", tmp_path / "out")
    assert (result.status, result.score) == ("error", None)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["s1.ipynb", "s2.IPYNB", "notes.txt", "__MACOSX/._s1.ipynb"], {"s1": True, "s2": True}),
        (["submitted/s1/hw/hw.ipynb", "submitted/s2/hw/hw (1).ipynb"], {"s1": True, "s2": True}),
        (
            [
                "s1/hw.ipynb",
                "s1/old.ipynb",
                "s1/.ipynb_checkpoints/hw.ipynb",
                "s2/a.ipynb",
                "s2/b.ipynb",
            ],
            {"s1": True, "s2": False},
        ),
        (["s1/hw.ipynb", "s2/hw.pdf"], {"s1": True, "s2": False}),
    ],
)
def test_folders_and_zips_give_the_same_class(names, expected, tmp_path):
    with zipfile.ZipFile(tmp_path / "class.zip", "w") as archive:
        for name in names:
            archive.writestr(name, "{}")
        archive.extractall(tmp_path / "class")
    for source in ("class", "class.zip"):
        found = find_submissions(tmp_path / source, "hw", tmp_path)
        assert {each.student: each.path is not None for each in found} == expected


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_notebook_saved_by_another_editor_is_read(encoding, tmp_path):
    content = {"cells": [{"cell_type": "code", "source": ["é = 1\r\n", "x = 2"]}]}
    (tmp_path / "a.ipynb").write_text(json.dumps(content, ensure_ascii=False), encoding=encoding)
    assert read_notebook(tmp_path / "a.ipynb").cells[0].source == "é = 1\nx = 2"
