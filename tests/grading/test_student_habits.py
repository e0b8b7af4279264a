"""Habits that do not change what an answer computes cost nothing, and raise no flag."""

import json
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nbformat.v4 import new_code_cell, new_output

from course_lib.grading.release.handout import make_handout
from course_lib.grading.result import Cause
from course_lib.notebooks.io import write_notebook
from tests.grading.toy import scores_in, solved

RIGHT, WRONG = "def double(x):\n    return x + x", "def double(x):\n    return x * x"
WITH_HELPERS = {
    "double": "from torch import add\nTIMES = [1]\ndef double(x):\n    return add(x, x) * TIMES[0]",
    "normalise": (
        "import math\ndef normalise(x):\n    powers = math.e ** x\n"
        "    return powers / sum(powers.unbind(-1))[..., None]"
    ),
}
ANYWHERE = [
    "import google.colab",
    "from google.colab import drive, files\ndrive.mount('/content/drive')",
    "torch.set_default_device('cuda')",
    "torch.set_default_dtype(torch.float64)",
    "torch.set_grad_enabled(False)",
    "import os\nos.chdir('..')",
    "%load_ext autoreload\n%autoreload 2\n%matplotlib inline\n%cd /content",
    "%%bash\nnvidia-smi",
    "%timeit sum(range(10**7))",
    "print('left open'",
    "x = torch.ones(3).cuda()\nprint(x.device, torch.cuda.get_device_name(0))",
    "sum = 0",
    "%reset -f",
    "import warnings\nwarnings.simplefilter('error')",
]
AFTERWARDS = [
    "add = torch.add(torch.ones(1), 1)",
    "del add, TIMES",
    "del double, normalise",
    "TIMES[0] = 5",
    "TIMES.clear()",
    "for math in range(3): pass",
    "double = double(torch.ones(1))",
    "from math import *\nfrom operator import mul as add",
    "globals().clear()",
    "get_ipython().reset()",
    "import math\nmath.e = 3",
    "torch.Tensor.unbind = None",
    "import sys\nsys.setrecursionlimit(70)",
    "import os\nos.kill(os.getpid(), 9)",
]


@pytest.mark.parametrize("habit", ANYWHERE + AFTERWARDS)
def test_a_last_cell_cannot_lower_a_score(habit, toy, grade):
    result = grade(solved(toy, **WITH_HELPERS, last=habit))
    assert (result.status, result.score) == ("graded", 6), result


@settings(max_examples=12, deadline=None)
@given(
    anywhere=st.lists(st.tuples(st.integers(1, 8), st.sampled_from(ANYWHERE)), max_size=3),
    afterwards=st.lists(st.sampled_from(AFTERWARDS), max_size=2),
    wrong=st.booleans(),
    stripped=st.booleans(),
)
def test_harmless_edits_never_change_a_score(toy, mark, anywhere, afterwards, wrong, stripped):
    notebook = solved(toy, **WITH_HELPERS | ({"double": WRONG} if wrong else {}))
    for place, habit in anywhere:
        notebook.cells.insert(place, new_code_cell(habit))
    notebook.cells[-1:-1] = map(new_code_cell, afterwards)
    for number, cell in enumerate(notebook.cells if stripped else []):
        cell.metadata, cell.id = {}, str(number)
    assert mark(notebook).score == (4 if wrong else 6)


@pytest.mark.parametrize(
    "answer",
    [
        "def double(x):\n    return (x.to('cuda') + x.cuda()).cpu()",
        "gpu = torch.device('mps')\ndef double(x):\n    return x * torch.full((), 2, device=gpu)",
        "def double(x):\n    return 2 * torch.nn.Dropout(0).cuda().to('cuda:0')(x)",
        f"@torch.compile(mode='default')\n{RIGHT}",
        f"%%time\n{RIGHT}",
        f"%%capture shown\n{RIGHT}",
        f"{RIGHT}\n\nprint(double(torch.ones(2))",
        f"@staticmethod\n{RIGHT}\nthis line is prose\ntext = '''\na\n'''",
        "from jaxtyping import Float\ndef double(x: Float[torch.Tensor, 'n']):\n    return x + x",
        "import absent, math\ndef double(x):\n    return x * math.sqrt(4)",
        "def double(x):\n    breakpoint()\n    return x + x",
        "TWO = 2\ndef double(x):\n    return TWO * x\ndel TWO",
        "import pdb\ndef double(x):\n    pdb.set_trace()\n    return x + x",
        "if torch.cuda.is_available():\n    gpu = 'cuda'\ndouble = lambda x: 2 * x.to(gpu)",
        "try:\n    import google.colab\n    from torch import add\nexcept ImportError:\n    pass\n"
        "double = lambda x: add(x, x)",
    ],
)
def test_a_habit_inside_an_answer(answer, toy, grade):
    result = grade(solved(toy, double=answer))
    assert (result.status, result.score) == ("graded", 6), result


def test_a_later_helper_is_found_though_a_still_later_cell_rebinds_it(toy, grade):
    cells = {
        "double": "@wrap\ndef double(x):\n    return times(x)",
        "a": "TWO = 2\ndef times(x):\n    return TWO * x\nwrap = lambda f: f",
        "b": "times = TWO = 7",
    }
    assert grade(solved(toy, **cells)).score == 6


@pytest.mark.parametrize("habit", ["import google.colab", "while True: pass", "open('/content/x')"])
def test_a_wrong_answer_beside_a_harmless_failure_is_not_flagged(habit, toy, grade):
    result = grade(solved(toy, double=WRONG, last=habit))
    assert (result.status, result.score) == ("graded", 4), result


@pytest.mark.parametrize("own", ["helper = abs", WRONG])
def test_the_function_that_was_given_to_the_check_is_graded(own, toy, grade):
    cells = {
        "double": f"{own}\nsecond_try = lambda x: x + x",
        "check_double": "check('double', second_try)",
    }
    assert grade(solved(toy, **cells)).score == 6


def test_a_class_that_is_completed_in_the_next_cell(toy, grade):
    notebook = solved(toy, double="class Double(torch.nn.Module):\n    two = 2\ndouble = Double()")
    more = "class Double(Double):\n    forward = lambda self, x: self.two * x\ndouble = Double()"
    notebook.cells.insert(
        [cell.id for cell in notebook.cells].index("check_double"), new_code_cell(more)
    )
    assert grade(notebook).score == 6


def test_points_that_only_another_order_gives_are_flagged(toy, grade):
    notebook = solved(toy, double="N = 2\ndouble = lambda x: N * x")
    notebook.cells.insert(
        [cell.id for cell in notebook.cells].index("check_double"), new_code_cell("N = 3")
    )
    result = grade(notebook)
    assert (result.status, result.score) == ("review", 6) and "wrong at its check" in result.flags[
        0
    ]


def test_the_hint_is_for_the_answer_as_it_stood(toy, grade):
    result = grade(
        solved(toy, double="from torch import mul\ndouble = lambda x: mul(x, x)", a="del mul")
    )
    assert result.marks[0].hints == ["That squares it."]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ("import absent\ndouble = lambda x: absent.f(x)", Cause.NO_PACKAGE),
        ("from absent import *", Cause.NO_PACKAGE),
        ("def double(x):\n try: import absent\n except ImportError: pass", Cause.NO_PACKAGE),
        ("%store -r TWO\ndouble = lambda x: TWO * x", Cause.FAILED_STATEMENT),
        ("double = lambda x: [input(), 2 * x][1]", Cause.JAIL),
        ("double = lambda x: 2 * x.to(0)", Cause.NO_GPU),
        ("double = lambda x: [torch.save(x, '/content/x'), 2 * x][1]", Cause.NO_FILE),
        ("import numpy\ndouble = lambda x: 2 * x.clamp(min=numpy.NINF)", Cause.OTHER_VERSION),
        ("double = lambda x: x * torch.load('two.pt')", Cause.NO_FILE),
        ("TWO = float(input())\ndouble = lambda x: TWO * x", Cause.JAIL),
        ("double = lambda x: [torch.cuda.Stream(), 2 * x][1]", Cause.NO_GPU),
        ("double = lambda x: [torch.Generator('cuda'), 2 * x][1]", Cause.NO_GPU),
    ],
)
def test_a_loss_that_is_no_wrong_answer_is_flagged_with_its_cause(answer, cause, toy, grade):
    result = grade(solved(toy, double=answer))
    assert result.score == 4
    assert [(flag.cause, flag.question) for flag in result.flags] == [(cause, "double")]


def test_a_loss_is_flagged_if_the_students_own_check_passed(toy, grade):
    notebook = solved(toy, double="double = lambda x: helper_in_a_deleted_cell(x)")
    assert grade(notebook).status == "graded"
    check = next(cell for cell in notebook.cells if cell.id == "check_double")
    check.outputs = [
        new_output("execute_result", {"text/plain": "✓ `double` passes the visible checks."})
    ]
    assert [flag.cause for flag in grade(notebook).flags] == [Cause.PASSED_AT_HOME]


@pytest.mark.parametrize(
    ("answer", "files"),
    [
        ("from my_helpers import *", {"my_helpers.py": RIGHT}),
        ("%run my_helpers.py", {"my_helpers.py": RIGHT}),
        ("from kit.maths import double", {"kit/__init__.py": "", "kit/maths.py": RIGHT}),
        ("import sys; sys.path.append('/content/src')\nfrom m import double", {"src/m.py": RIGHT}),
        ("double = lambda x: x * int(open('data/n.txt').read())", {"data/n.txt": "2"}),
        (RIGHT, {"torch.py": "1 / 0", "course_lib/__init__.py": "1 / 0"}),
    ],
)
def test_files_beside_the_notebook_are_used(answer, files, toy, grade):
    result = grade(solved(toy, double=answer), files=files)
    assert (result.status, result.score) == ("graded", 6), result


def test_side_files_come_through_every_kind_of_download(toy, course, tmp_path):
    notebook = json.dumps(solved(toy, double="from my_helpers import double"))
    with zipfile.ZipFile(tmp_path / "inner.zip", "w") as inner:
        inner.writestr("hw/toy.ipynb", notebook), inner.writestr("hw/my_helpers.py", RIGHT)
    members = {
        "canvas_1_8_my_helpers.py": WRONG,
        "canvas_1_9_toy-1.ipynb": notebook,
        "canvas_1_10_my_helpers-1.py": RIGHT,
        "Flat_2_assignsubmission_file_toy.ipynb": notebook,
        "Flat_2_assignsubmission_file_my_helpers.py": RIGHT,
        "zipped_3_9_work.zip": (tmp_path / "inner.zip").read_bytes(),
        "forgot_4_9_toy.ipynb": notebook,
        "saved/.ipynb_checkpoints/toy-checkpoint.ipynb": json.dumps(solved(toy)),
        "linked_5_link.html": "<a>",
        "blank/toy.ipynb": json.dumps(make_handout(toy, [])),
    }
    with zipfile.ZipFile(tmp_path / "class.zip", "w") as download:
        for name, content in members.items():
            download.writestr(name, content)
    course("grade", toy.folder, tmp_path / "class.zip", "--out", tmp_path / "out", "--jobs", 1)
    assert scores_in(tmp_path / "out") == {
        **dict.fromkeys(["canvas_1", "Flat_2", "zipped_3"], ("graded", "6")),
        "forgot_4": ("review", "4"),
        "saved": ("review", "6"),
        "linked_5": ("unreadable", ""),
        "blank": ("review", "0"),
    }
    report = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert all(said in report for said in ("A link was", "untouched hand-out", "automatic copy"))


def test_a_lone_notebook_has_its_helpers_and_is_graded_again_when_they_change(
    toy, course, tmp_path
):
    write_notebook(solved(toy, double="from kit.h import double"), tmp_path / "in/ann.ipynb")
    (tmp_path / "in/kit").mkdir()
    for source, code, expected in (("in", WRONG, "4"), ("in/ann.ipynb", RIGHT, "6")):
        (tmp_path / "in/kit/h.py").write_text(code, encoding="utf-8")
        course("grade", toy.folder, tmp_path / source, "--out", tmp_path / "out")
        assert scores_in(tmp_path / "out") == {"ann": ("graded", expected)}
    assert "6 of 6" in course("check", tmp_path / "in/ann.ipynb")[1]
