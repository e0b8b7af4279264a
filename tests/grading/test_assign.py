import shutil

import pytest

from course_lib.files import course_root
from course_lib.grading.questions.metadata import nbgrader
from course_lib.notebooks.io import read_notebook
from tests.grading.toy import DOUBLE, QUESTIONS, write_toy


def test_the_students_repository_has_no_answers(course, tmp_path):
    out = tmp_path / "class"
    assert course("assign", write_toy(tmp_path), "--out", out)[0] == 0
    files = {path.relative_to(out).as_posix() for path in out.rglob("*") if path.is_file()}
    assert {"start.py", "README.md", "notebooks/01_attention.ipynb", "data/catalogue.json"} <= files
    assert "data/models/captions/model.safetensors" in files
    assert [
        name for name in files if name.startswith(("instructor", "tests", "notebooks/homework"))
    ] == ["notebooks/homework/toy.ipynb"]
    text = "\n".join(
        cell.source for cell in read_notebook(out / "notebooks/homework/toy.ipynb").cells
    )
    assert "def double(x):\n    # YOUR CODE HERE\n    raise NotImplementedError" in text
    assert "torch.stack" not in text and "sum to one" not in text

    status, printed, _ = course("check", out / "notebooks/homework/toy.ipynb")
    assert status == 1 and "0 of 6" in printed and "this answer is still empty" in printed
    assert course("assign", tmp_path / "toy", "--out", out, "--solutions")[0] == 0
    status, printed, _ = course("check", out / "notebooks/solutions/toy.ipynb")
    assert status == 0 and "6 of 6" in printed and "still empty" not in printed


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"double": DOUBLE.replace("[x, x]", "[x, x, x]")}, "does not score full marks"),
        (
            {"double": DOUBLE.replace("    ### BEGIN", "    return x + x\n    ### BEGIN")},
            "a blank double scores 2",
        ),
        ({"questions": QUESTIONS.replace("x * x", "x + x")}, "loses no marks"),
        (
            {"questions": QUESTIONS.replace('it.")', 'it."), Mistake(lambda x: x**2, "Twin.")')},
            "its own hint",
        ),
        (
            {"questions": QUESTIONS.replace("points=2,", "points=2, alternatives=[abs],")},
            "correct answer to double is refused",
        ),
        ({"questions": QUESTIONS.replace("torch.softmax", "torch.sofmax")}, "does not exist"),
        ({"questions": QUESTIONS.replace("2 * x", "x @ 2")}, "reference for double fails"),
        ({"questions": "QUESTIONS = ["}, "SyntaxError"),
        ({"text": "Try `return torch.stack([x, x]).sum(0)`."}, "also in the hand-out"),
        ({"double": DOUBLE.replace("BEGIN SOLUTION", "BEGIN SOLUTON")}, "mistyped marker"),
        ({"double": DOUBLE + "\n## begin hidden test"}, "mistyped marker"),
        ({"double": DOUBLE.replace("### END SOLUTION", "")}, "never closed"),
        ({"text": "### BEGIN SOLUTION\n42\n### END SOLUTION"}, "mark it as an answer cell"),
    ],
)
def test_an_unsound_master_is_refused(changes, message, course, tmp_path):
    status, _, error = course("assign", write_toy(tmp_path, **changes), "--out", tmp_path / "out")
    assert status == 2 and message in error
    assert not (tmp_path / "out").exists()


def test_points_are_changed_in_one_place(course, tmp_path):
    folder = shutil.copytree(course_root() / "instructor/hw1_attention", tmp_path / "hw1_attention")
    text = (folder / "questions.py").read_text(encoding="utf-8")
    (folder / "questions.py").write_text(text.replace("points=5", "points=1"), encoding="utf-8")
    status, _, error = course("assign", folder, "--out", tmp_path / "class")
    assert status == 0 and "CrossAttention is worth 1 points" in error
    cells = read_notebook(tmp_path / "class/notebooks/homework/hw1_attention.ipynb").cells
    printed = "\n".join(cell.source for cell in cells)
    assert "Heads of any shape (1 point)" in printed and "A shortcut (written, 3 points)" in printed
    assert "Six coding questions (18 points) and one written answer (3 points)" in printed
    assert sum(nbgrader(cell).get("points", 0) for cell in cells) == 21
