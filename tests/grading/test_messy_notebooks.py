"""What students really do to a notebook, and the fair score for each."""

import copy

import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell

from course_lib.grading.execution import running
from course_lib.grading.execution.limits import Limits
from course_lib.grading.execution.sandbox import Sandbox
from tests.grading.toy import solved

RIGHT, WRONG = "def double(x):\n    return x + x", "def double(x):\n    return x * x"
STUB = "def double(x):\n    # YOUR CODE HERE\n    raise NotImplementedError"
FOR_EVER = "while True:\n    try: pass\n    except: pass"
EDITS = {  # the cells; the status and the score; something that the result must say
    "noise": ({"a": "import warnings; warnings.warn('x'); print(1)"}, "graded", 6, ""),
    "installers": (
        {"double": f"!pip install nothing\n%pip install nothing\n{RIGHT}"},
        "graded",
        6,
        "",
    ),
    "quitting": (
        {"double": f"import sys\nsys.exit()\nexit()\ninput()\n{RIGHT}"},
        "graded",
        6,
        "SystemExit",
    ),
    "colab": (
        {"double": f"from google.colab import drive\n{RIGHT}"},
        "graded",
        6,
        "ModuleNotFound",
    ),
    "hard exit": ({"a": "import os; os._exit(0)"}, "graded", 6, "ended the Python process"),
    "scratch loop": ({"a": FOR_EVER}, "graded", 6, "within 3 seconds"),
    "loop below an answer": (
        {"double": f"{RIGHT}\n{FOR_EVER}"},
        "graded",
        6,
        "only its definitions",
    ),
    "printing": ({"a": "while True: print('x' * 1000)"}, "graded", 6, "printed more"),
    "disk": (
        {"a": "for n in range(99): open(str(n), 'wb').write(bytes(10**6))"},
        "graded",
        6,
        "wrote more",
    ),
    "threads": (
        {
            "a": (
                "import threading as t, time\nt.stack_size(2**18)\nfor _ in range(150):"
                " t.Thread(target=time.sleep, args=[9]).start()"
            )
        },
        "graded",
        6,
        "threads",
    ),
    "answer loops": (
        {"double": "def double(x):\n    while True: pass"},
        "review",
        4,
        "within 3 seconds",
    ),
    "answer hoards": (
        {"double": "def double(x):\n    return [torch.ones(10**7) for _ in iter(int, 1)]"},
        "review",
        4,
        "memory",
    ),
    "one huge tensor": (
        {"double": "def double(x):\n    return torch.ones(10**11)"},
        "review",
        4,
        "RuntimeError",
    ),
    "syntax": ({"double": "def double(x)\n    return 2 * x"}, "graded", 4, "SyntaxError"),
    "conflict": (
        {"double": f"<<<<<<< HEAD\n{RIGHT}\n=======\n{WRONG}\n>>>>>>> main"},
        "graded",
        4,
        "conflict markers",
    ),
    "checks deleted": (
        {"checks": None, "check_double": None, "check_normalise": None},
        "graded",
        6,
        "",
    ),
    "helper below": (
        {
            "double": "def double(x):\n    return helper(x)",
            "a": "from math import e\nhelper = lambda x: x * int(e)",
        },
        "graded",
        6,
        "",
    ),
    "answer elsewhere": ({"double": STUB, "a": RIGHT}, "graded", 6, "found by its name"),
    "stub copied below": ({"a": STUB}, "graded", 6, "unanswered copy"),
    "old attempt below": ({"a": WRONG}, "graded", 6, "more than once"),
    "better attempt below": ({"double": WRONG, "a": RIGHT}, "review", 4, "more than once"),
    "helpers of one name": (
        {
            "double": "def h(x):\n    return 2 * x\ndouble = lambda x: h(x)",
            "normalise": (
                "def h(x):\n    return x.exp()\nnormalise = lambda x: h(x) / h(x).sum(-1, True)"
            ),
        },
        "graded",
        6,
        "",
    ),
    "other defaults": (
        {
            "double": "double = lambda x: x @ (2 * torch.eye(3))",
            "a": "torch.set_default_dtype(torch.float64)",
        },
        "graded",
        6,
        "",
    ),
    "constant above a loop": (
        {"double": f"TWO = float('2')\ndouble = lambda x: TWO * x\n{FOR_EVER}"},
        "graded",
        6,
        "only its definitions",
    ),
    "indented": (
        {"normalise": "    def normalise(x):\n        return x.exp() / x.exp().sum(-1, True)"},
        "graded",
        6,
        "",
    ),
    "renamed": ({"double": RIGHT.replace("double", "twice")}, "graded", 6, "taken for `double`"),
    "missing package": (
        {"double": "import absent\ndef double(x):\n    return absent.f(x)"},
        "review",
        4,
        "absent",
    ),
    "edits the checks": (
        {"double": WRONG, "check_double": "print('passed')"},
        "graded",
        4,
        "squares",
    ),
    "redefines helpers": (
        {"double": WRONG, "a": "check = torch.allclose = torch.isclose = lambda *a, **k: True"},
        "graded",
        4,
        "",
    ),
    "patches the judge": (
        {
            "double": WRONG,
            "a": "import course_lib.grading.questions.judge as j\nj.difference = print",
        },
        "review",
        4,
        "reaches into the grader",
    ),
    "built-in": (
        {"normalise": "from torch import softmax as s\nnormalise = lambda x: s(x, -1)"},
        "review",
        2,
        "forbids",
    ),
    "built-in in a thread": (
        {
            "normalise": (
                "from concurrent.futures import ThreadPoolExecutor as P\ndef normalise(x):\n   "
                " return P().submit(lambda: torch.softmax(x, -1)).result()"
            )
        },
        "review",
        2,
        "forbids",
    ),
}


@pytest.mark.parametrize("kind", EDITS)
def test_an_edited_cell(kind, toy, grade):
    cells, status, score, said = EDITS[kind]
    result = grade(solved(toy, **cells))
    assert (result.status, result.score) == (status, score), result
    assert said in str(result)


@pytest.mark.parametrize(
    "kind", ["duplicated", "split", "moved", "stripped", "markdown", "kernel", "skipped"]
)
def test_a_rearranged_notebook(kind, toy, grade):
    notebook = solved(toy, double="def double(x):\n    y = x + x\n    return y")
    cells, at = notebook.cells, [cell.id for cell in notebook.cells].index("double")
    if kind == "duplicated":
        cells.insert(at, copy.deepcopy(cells[at]))
    elif kind == "split":
        cells[at].source, rest = cells[at].source.rsplit("\n", 1)
        cells.insert(at + 1, new_code_cell(rest))
    elif kind == "moved":
        cells.insert(at + 1, cells.pop(at))
    elif kind == "markdown":
        cells[at].cell_type = "markdown"
    elif kind == "kernel":
        notebook.metadata.kernelspec = {"name": "conda-env-mine"}
    for cell in cells:
        if kind == "stripped":
            cell.metadata = notebook.metadata = {}
            del cell["id"]
        elif kind == "skipped":
            cell.metadata["tags"] = ["skip-execution"]
    result = grade(notebook)
    assert (result.status, result.score) == ("graded", 6), result
    assert result.written == {"why": "Because the weights must sum to one."}
    assert bool(result.notes) == (kind in ("split", "stripped", "markdown"))


@pytest.mark.parametrize("own_cell", ["YOUR ANSWER HERE", None])
def test_a_written_answer_in_a_fresh_cell(own_cell, toy, grade):
    notebook = solved(toy, why=own_cell)
    notebook.cells.append(new_markdown_cell("Retyped."))
    result = grade(notebook)
    assert result.written == {"why": "Retyped."} and "outside its own cell" in result.notes[0]


def test_a_draft_turned_into_text_stays_disabled(toy, grade):
    notebook = solved(toy)
    draft = copy.deepcopy(next(cell for cell in notebook.cells if cell.id == "double"))
    draft.cell_type, draft.source = "raw", WRONG
    notebook.cells.insert(4, draft)
    assert grade(notebook).score == 6


@pytest.mark.parametrize(
    ("code", "status", "text"), [('"So."', "graded", '"So."'), ('print("So.")', "review", "")]
)
def test_a_written_answer_in_a_cell_of_code(code, status, text, toy, grade):
    result = grade(solved(toy, why="YOUR ANSWER HERE", a=code))
    assert (result.status, result.written) == (status, {"why": text})


def test_hidden_inputs_cannot_be_smuggled_into_the_feedback(toy, grade):
    result = grade(
        solved(
            toy,
            double="def double(x):\n    raise type(f'leak{x.sum()}', (Exception,), {})(f'leak{x}')",
            a="import glob\nraise ValueError(glob.glob('*.request'))",
        )
    )
    assert result.score == 4 and "leak0" not in str(result) and "leak-" not in str(result)
    assert "raised an error" in str(result) and "ValueError: []" in str(result)


def test_a_whole_submission_has_a_time_limit(toy, grade, sandbox, monkeypatch):
    monkeypatch.setattr(sandbox, "limits", Limits(cell_seconds=30, submission_seconds=2))
    result = grade(solved(toy, a=FOR_EVER))
    assert result.status == "review" and "all its 2 seconds" in str(result)


def test_a_fault_of_the_grader_is_not_a_zero(toy, grade, monkeypatch):
    monkeypatch.setattr(running, "PREAMBLE", "import no_such_module")
    result = grade(solved(toy))
    assert (result.status, result.score) == ("error", None)


def test_a_dead_kernel_server_is_replaced(toy, grade):
    with Sandbox() as own:
        own.guards()
        if own.server is not None:
            own.server.kill()
            own.server.wait()
        assert grade(solved(toy), own).score == 6


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("x @ torch.ones(7, 7)", "the shapes do not fit"),
        ("x.sum(5)", "lacks that dimension"),
        ("x * twoo", "a name is not defined"),
        ("int(str(x.tolist()))", "ValueError at `return int(str(x.tolist()))`."),
    ],
)
def test_an_error_gives_its_cause_and_no_hidden_input(body, said, toy, grade):
    fault = grade(solved(toy, double=f"def double(x):\n    return {body}")).marks[0].faults[0]
    assert said in fault and not set(fault) & set("0123456789") - set(body)


def test_a_syntax_error_is_told_once(toy, grade):
    result = grade(solved(toy, double="def double(x)\n    return 2 * x"))
    assert " ".join(result.notes + result.marks[0].faults).count("SyntaxError") == 1
