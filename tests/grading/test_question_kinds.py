"""Homework with data, a checkpoint, a training function, values, a plot and a long experiment."""

import json
import shutil
import zipfile

import pytest
import torch
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from course_lib import save_model
from course_lib.cli import main
from course_lib.datasets import download
from course_lib.files import write_atomically
from course_lib.grading import Checks, Question, choice, number
from course_lib.grading.intake.long_experiments import without_experiments
from course_lib.grading.loading import load_homework
from course_lib.grading.questions.checks import pack, unpack
from course_lib.grading.questions.judge import judge
from course_lib.grading.questions.key import make_key
from course_lib.grading.questions.probe import run_probe
from course_lib.grading.release.handout import make_handout
from course_lib.grading.result import Cause
from course_lib.grading.store.records import load_all
from course_lib.models import LanguageModel
from course_lib.notebooks.io import read_notebook, write_notebook
from tests.grading.marks import hand_in, report
from tests.grading.toy import rows_of, scores_in
from tests.helpers import tiny


def mark_of(question, answer):
    key = make_key(question, "secret")
    return judge(key, run_probe(key.request(), answer), hidden=True)


def descend(steps, learning_rate=0.1, extra=0, renew=False):
    x = torch.ones((), requires_grad=True)
    optimizer = torch.optim.SGD([x], learning_rate)
    for _ in range(steps + extra):
        optimizer = torch.optim.SGD([x], learning_rate) if renew else optimizer
        optimizer.zero_grad(), x.square().backward(), optimizer.step()
    return x.detach()


def distance(output, steps):
    return output.abs()


TRAINING = Question(
    name="descend",
    points=4,
    cases=lambda rng, hidden: [("ten steps", {"steps": 10})],
    reference=descend,
    verdict=distance,
    bands={0.9: 0.25, 0.5: 0.5, 0.2: 1},
    max_steps=10,
)


@pytest.mark.parametrize(
    ("options", "score", "said"),
    [
        ({}, 4, ""),
        (
            {"learning_rate": 0.05},
            2,
            "above 0.2, the limit for 100% of the points (yours is 0.349)",
        ),
        ({"learning_rate": 0.01}, 1, "above 0.5"),
        ({"learning_rate": 0.0}, 0, "above 0.9"),
        ({"learning_rate": 1e30}, 0, "nan"),
        ({"extra": 1}, 0, "more than 10 optimizer steps"),
        ({"extra": 1, "renew": True}, 0, "more than 10 optimizer steps"),
    ],
)
def test_a_training_function_is_capped_and_scored_in_bands(options, score, said):
    mark = mark_of(TRAINING, lambda steps: descend(steps, **options))
    assert mark.score == score and said in " ".join(mark.faults)


def test_a_measure_reaches_the_feedback_and_the_class_report(toy, tmp_path):
    assert mark_of(TRAINING, descend).measures == {"ten steps": pytest.approx(0.8**10)}
    for name, loss in {"ann": 2.5, "bo": 1.875, "cy": 2.0}.items():
        hand_in(tmp_path, name, measures={"the loss": loss})
    hand_in(tmp_path, "di")
    report(toy, tmp_path)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "normalise: the loss" in page and "from 1.875 to 2.500, with a median of 2.000" in page
    assert "the result is 1.875" in (tmp_path / "feedback/bo.html").read_text(encoding="utf-8")


def test_what_a_skipped_experiment_would_fill_is_not_read():
    long = "runs, log, N = {}, [], 3\nfor i in range(N):\n runs[i] = f()\n log.append(i)"
    cells = {
        "long": f"import torch\n{long}\ntorch.manual_seed(0)",
        "next": "a = runs[0]\nb = log[0]",
    }
    kept, unset = without_experiments(cells | {"last": "c = torch.ones(N)"}, ["long"])
    assert kept["next"] == "" and kept["last"] and {"runs", "log", "a", "b"} <= unset


CHOICE = choice("q", right="ac", wrong={"a": "One more.", "b": "Not b."}, options="abcd")
NUMBER = number("q", right=0.5, within=0.01, wrong={2: "Invert it."})


@pytest.mark.parametrize(
    ("question", "answer", "status", "hints"),
    [
        *((CHOICE, answer, "correct", []) for answer in ("ac", "C, A", ["a", "c"], {"c", "a"})),
        (CHOICE, "(A)", "wrong", ["One more."]),
        (CHOICE, "d", "wrong", []),
        (CHOICE, "abcd", "wrong", []),
        (CHOICE, None, "unanswered", []),
        *((NUMBER, answer, "correct", []) for answer in (0.505, "0.5", torch.tensor(0.5))),
        (NUMBER, 2.004, "wrong", ["Invert it."]),
        (NUMBER, float("nan"), "wrong", []),
        (NUMBER, [0.5, 2], "wrong", []),
    ],
)
def test_a_choice_and_a_number(question, answer, status, hints):
    mark = mark_of(question, answer)
    assert (mark.status, mark.hints) == (status, hints)


def test_a_hand_out_holds_no_right_choice():
    packed = pack([make_key(CHOICE)])
    assert "'ac'" not in str(unpack(packed)) and "One more" not in str(unpack(packed))
    assert repr(Checks(packed)("q", "ac")) == repr(Checks(packed)("q", "b"))
    assert "letters from a, b, c, d" in repr(Checks(packed)("q", 7))


TOML = """
files = ["data"]
datasets = ["tiny_shakespeare"]
checkpoints = ["us/tiny"]
cell_seconds = 90
"""
QUESTIONS = """
from course_lib.grading import Manual, Question, choice
QUESTIONS = [
    Question(name="scaled", points=2, cases=lambda rng, hidden: [("1", {"x": 1})],
             reference=lambda x: x * int(open("data/factor.txt").read())),
    choice("pick", right="b", wrong={"a": "Not a."}),
    Manual(name="plot", points=3, rubric="Axes."),
]
"""
GIVEN = """\
from course_lib import load_pretrained
from course_lib.datasets.text import tiny_shakespeare
model, corpus = load_pretrained("us/tiny"), tiny_shakespeare()
factor = int(open("data/factor.txt").read())"""
SCALED = """\
def scaled(x):
    ### BEGIN SOLUTION
    return x * factor * bool(model and corpus)
    ### END SOLUTION"""
PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADU"
    "lEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A homework, and a mirror with just what it needs."""
    mirror, folder = tmp_path / "mirror", tmp_path / "real"
    real = download.data_folder() / "tiny_shakespeare/input.txt"
    if not real.exists():
        pytest.skip("needs Tiny Shakespeare in COURSE_DATA")
    write_atomically(mirror / "tiny_shakespeare/input.txt", real.read_bytes())
    save_model(LanguageModel(tiny()), mirror / "checkpoints/us--tiny")
    write_atomically(mirror / "checkpoints/us--tiny/vocab.txt", "a")
    monkeypatch.setenv("COURSE_DATA", str(mirror))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    cells = [
        new_markdown_cell("# Real"),
        *map(new_code_cell, [GIVEN, SCALED, 'check("scaled", scaled)']),
        *map(
            new_code_cell,
            ['### BEGIN SOLUTION\npick = "b"\n### END SOLUTION', 'check("pick", pick)'],
        ),
        new_code_cell(
            "losses = [__import__('time').sleep(900)]", metadata={"tags": ["long-experiment"]}
        ),
        new_markdown_cell("## The curve (0 points)"),
        new_code_cell("### BEGIN SOLUTION plot\nprint(losses)\n### END SOLUTION"),
    ]
    write_notebook(new_notebook(cells=cells), folder / "real.ipynb")
    files = {
        "homework.toml": TOML,
        "questions.py": QUESTIONS,
        "data/factor.txt": "3",
        "key.csv": "x",
    }
    for name, content in files.items():
        write_atomically(folder / name, content)
    return folder


def worked(folder):
    homework = load_homework(folder)
    return make_handout(homework, homework.keys(hidden=False), solved=True)


def test_resources_travel_with_the_hand_out_and_the_autograder(folder, course, tmp_path):
    status, _, error = course("assign", folder, "--out", tmp_path / "class")
    assert status == 0, error
    given = tmp_path / "class/notebooks/homework"
    assert sorted(path.name for path in given.rglob("*.*")) == ["factor.txt", "real.ipynb"]
    text = "\n".join(cell.source for cell in read_notebook(given / "real.ipynb").cells)
    assert all(part in text for part in ("pick = None", "# LONG EXPERIMENT", "curve (3 points)"))
    write_notebook(worked(folder), given / "real.ipynb")
    status, printed, _ = course("check", given / "real.ipynb")
    assert status == 0 and "2 of 2" in printed and "pick: has the right form" in printed

    assert course("assign", folder, "--gradescope", "--out", tmp_path)[0] == 0
    names = set(zipfile.ZipFile(tmp_path / "real-autograder.zip").namelist())
    assert {"homework/real/key.csv", "resources/checkpoints/us--tiny/model.safetensors"} <= names


def test_grading_with_resources(folder, tmp_path):
    notebook = worked(folder)
    notebook.cells[-3].outputs = [new_output("stream", text="a long run")]
    notebook.cells[-1].outputs = [new_output("display_data", {"image/png": PIXEL})]
    vandal = "import os\nopen('data/factor.txt', 'w').write('0')"
    notebook.cells[1:1] = map(
        new_code_cell,
        [vandal, "os.remove(os.environ['COURSE_DATA'] + '/tiny_shakespeare/input.txt')"],
    )
    write_notebook(notebook, tmp_path / "in/ann/real.ipynb")
    write_atomically(tmp_path / "in/ann/data/factor.txt", "9")
    text = json.dumps(worked(folder)).replace("x * factor", "len(losses) * factor")
    write_atomically(tmp_path / "in/bo/real.ipynb", text.replace('pick = \\"b\\"', "pick = 'a'"))
    assert (
        main(
            [
                "grade",
                str(folder),
                str(tmp_path / "in"),
                "--out",
                str(tmp_path / "out"),
                "--jobs",
                "1",
                "--no-require-isolation",
            ]
        )
        == 0
    )
    ann, bo = (record.result for record in load_all(tmp_path / "out", "real").values())
    assert (folder / "data/factor.txt").read_text(encoding="utf-8") == "3"
    if ann.isolation != "full":
        pytest.skip("without a jail, the copies are not read-only")
    assert scores_in(tmp_path / "out") == {"ann": ("graded", "3"), "bo": ("review", "0")}
    assert sum("PermissionError" in note for note in ann.notes) == 2
    assert ann.shown[""][-1].content == "a long run" and ann.shown["plot"][-1].content == PIXEL
    assert bo.flags[0].cause is Cause.FAILED_STATEMENT and bo.marks[1].hints == ["Not a."]
    row = rows_of(tmp_path / "out/written.csv")[0]
    assert row["answer"].startswith("print(losses)\n[figure ") and row["rubric"].startswith("Axes.")


@pytest.mark.parametrize(
    ("file", "content", "said"),
    [
        ("homework.toml", "file = []", "unknown key 'file'"),
        ("homework.toml", 'files = "data"', "files must be a list"),
        ("homework.toml", "cell_seconds = 0", "cell_seconds must be"),
        ("homework.toml", "files = [", "not valid TOML"),
        ("homework.toml", 'files = ["gone.csv"]', "'gone.csv', which matches no file"),
        ("homework.toml", 'files = ["*"]', "would give"),
        ("homework.toml", 'files = ["../mirror"]', "move it into"),
        ("homework.toml", 'datasets = ["sst"]', "datasets has 'sst': choose from"),
        ("homework.toml", 'datasets = ["sst2"]', "cannot be had"),
        ("homework.toml", 'checkpoints = ["us/absent"]', "cannot be had"),
        ("../mirror/tiny_shakespeare/input.txt", "cut", "corrupt"),
        ("../mirror/checkpoints/us--tiny/model.safetensors", "cut", "corrupt"),
        ("questions.py", QUESTIONS.replace('"plot"', '"graph"'), "names plot"),
        ("questions.py", QUESTIONS.replace('{"x": 1}', "1 / 0"), "cases of scaled raised"),
        ("questions.py", QUESTIONS.replace("points=2,", "bands={1: 1},"), "no verdict"),
    ],
)
def test_a_mistake_stops_the_run_before_anybody_is_scored(
    file, content, said, folder, course, tmp_path
):
    shutil.copy(folder / "real.ipynb", tmp_path / "ann.ipynb")
    write_atomically(folder / file, content)
    status, _, error = course("grade", folder, tmp_path / "ann.ipynb", "--out", tmp_path / "out")
    assert status == 2 and said in error and error.count("\n") == 1
    assert not (tmp_path / "out").exists()
