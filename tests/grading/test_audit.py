"""`course audit` finds the weaknesses that are planted in small homeworks."""

import re
from functools import partial

import pytest
import torch
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from course_lib.cli.audit import homework_subject
from course_lib.files import course_root
from course_lib.grading.audit import auditing
from course_lib.notebooks.io import read_notebook, write_notebook
from tests.grading.toy import marked

HEAD = """
import torch
from torch import nn
from course_lib.grading import Question, number
from course_lib.grading.authoring import *
"""


def solution(signature, *lines):
    body = ["### BEGIN SOLUTION", *lines, "### END SOLUTION"]
    return "\n    ".join([f"def {signature}:", *body])


def homework(tmp_path, answer, judging, text="# Work", given="import torch\nfrom torch import nn"):
    """A homework whose one question is `f`, and whose reference is the master's solution."""
    cells = [new_code_cell(given), new_markdown_cell(text), new_code_cell(answer)]
    cells.append(new_code_cell('check("f", f)'))
    write_notebook(new_notebook(cells=cells), tmp_path / "work/work.ipynb")
    questions = f"{HEAD}\n{answer}\n{judging}\nQUESTIONS = [question]\n"
    (tmp_path / "work/questions.py").write_text(questions, encoding="utf-8")
    return tmp_path / "work"


def one_case(case, more=""):
    cases = f"lambda rng, hidden: [('a case', {case})]"
    return f"question = Question(name='f', reference=f, cases={cases}, {more})"


def survivors(out):
    return out.partition("keep full marks:")[2]


@pytest.mark.parametrize(
    ("signature", "line", "case", "survivor"),
    [
        ("f(x, k)", "return x * k", "dict(x=normal(rng, 3), k=3)", "+ k = 3"),
        ("f(x)", "return x / len(x)", "dict(x=normal(rng, 3))", "+ return x / 3"),
        ("f(x, k=1)", "return x * k", "dict(x=normal(rng, 3))", "+ k = 1"),
        ("f(x)", "return x.sum(dim=-1)", "dict(x=normal(rng, 3))", "+ return x.sum()"),
        ("f(x)", "return x * x.shape[1]", "dict(x=normal(rng, 3, 3))", "x.shape[0]"),
        ("f(x)", "return x.mT @ x", "dict(x=torch.eye(3) * 2)", "+ return x @ x"),
        ("f(x)", "return x - x.sum(-1, keepdim=True)", "dict(x=normal(rng, 1, 3))", "x.sum(-1)"),
        ("f(x)", "return x[:5]", "dict(x=normal(rng, 3))", "x[:4]"),
        ("f(x)", "return x > 0", "dict(x=normal(rng, 9))", "x >= 0"),
        (
            "f(x, m)",
            "return x * m",
            "dict(x=normal(rng, 2, 2), m=torch.ones(2, 2).triu() > 0)",
            "m[0] = True",
        ),
        ("f(x)", "return x.clamp(min=0)", "dict(x=normal(rng, 9))", "x.clamp_(min=0)"),
        ("f(x)", "x = x.abs()\n    return x", "dict(x=torch.ones(2))", "pass  # x = x.abs()"),
    ],
)
def test_each_kind_of_weakness_is_found(signature, line, case, survivor, course, tmp_path):
    folder = homework(tmp_path, solution(signature, line), one_case(case))
    status, out, error = course("audit", folder, "--jobs", "1")
    assert status == 1 and survivor in survivors(out), error
    assert "graded 1 of" in error


SCALE = """class f(nn.Module):
    def __init__(self):
        super().__init__()
        ### BEGIN SOLUTION
        self.gain = nn.Parameter(torch.empty(3))
        ### END SOLUTION

    def forward(self, x):
        ### BEGIN SOLUTION
        return self.gain * x
        ### END SOLUTION"""
MODULE_PROBE = """
def probe(answer, state, x):
    from course_lib.grading.probing import run_module
    return run_module(answer(), state, dict(x=x), backward={})
"""


@pytest.mark.parametrize("backward", [False, True])
def test_a_module_passes_only_if_its_gradients_are_judged(backward, course, tmp_path):
    case = one_case("dict(state=random_state(rng, f()), x=normal(rng, 3))", "probe=probe")
    status, out, _ = course(
        "audit", homework(tmp_path, SCALE, MODULE_PROBE.format(backward) + case)
    )
    assert status == (0 if backward else 1)
    for change in ("x = x.detach()", "self.gain.detach()", ".requires_grad_(False)"):
        assert (change in out) != backward


@pytest.mark.parametrize(("probe", "expected"), [("None", 1), ("arguments_unchanged", 0)])
def test_a_text_that_protects_the_arguments_needs_a_check(probe, expected, course, tmp_path):
    case = one_case("dict(x=normal(rng, 4), y=normal(rng, 4))", f"probe={probe}")
    folder = homework(tmp_path, solution("f(x, y)", "return x - y"), case, "Do not modify `x`.")
    assert course("audit", folder)[0] == expected


def test_an_accepted_change_is_listed_and_a_stale_entry_is_named(course, tmp_path):
    accepted = "accepted={'x >= 0': 'No entry is 0.', 'x ** 2': 'Gone.', 'x > 0': 'The old line.'}"
    case = one_case("dict(x=torch.tensor([-0.5, 0.5]))", accepted)
    status, out, _ = course("audit", homework(tmp_path, solution("f(x)", "return x > 0"), case))
    assert status == 0
    assert "- return x > 0\n    + return x >= 0\n    Reason: No entry is 0." in out
    assert "can be deleted: f: x ** 2" in out and "1 accepted, 0 with full marks" in out


def test_a_change_cannot_be_accepted_without_a_reason(course, tmp_path):
    case = one_case("dict(x=1)", "accepted={'x': ''}")
    status, _, error = course("audit", homework(tmp_path, solution("f(x)", "return x"), case))
    assert status == 2 and "without a reason" in error


def test_a_mutant_that_hangs_is_caught(course, tmp_path, monkeypatch):
    monkeypatch.setattr(auditing, "SPARE_SECONDS", 0.3)
    answer = solution("f(n)", "while n != 0:", "    n -= 1", "return n")
    _, out, _ = course("audit", homework(tmp_path, answer, one_case("dict(n=3)")))
    assert "hung or crashed" in out and "pass  # n -= 1" not in out


def test_a_helper_is_judged_by_the_question_that_uses_it(course, tmp_path):
    answer = solution("helper(x)", "return x.abs()") + "\n\n" + solution("f(x)", "return helper(x)")
    _, out, _ = course("audit", homework(tmp_path, answer, one_case("dict(x=torch.ones(2))")))
    assert "- return x.abs()\n    + return x\n" in out


def test_a_solution_that_fails_is_refused(course, tmp_path):
    case = one_case("dict(x=2)").replace("reference=f", "reference=lambda x: -x")
    status, _, error = course("audit", homework(tmp_path, solution("f(x)", "return x"), case))
    assert status == 2 and "the solution to f does not score full marks" in error


def test_training_questions_can_be_left_out():
    subject = homework_subject(course_root() / "instructor/hw5_decoder", skip_training=True)
    assert subject.left_out == ["Translator (it trains a model)"]
    assert "Translator" not in [snippet.question for snippet in subject.snippets]


@pytest.mark.long
def test_workers_that_cannot_fork_give_the_same_result(tmp_path, monkeypatch):
    folder = homework(tmp_path, solution("f(x, k)", "return x * k"), one_case("dict(x=2.0, k=3)"))
    forked = auditing.audit(partial(homework_subject, folder))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert auditing.audit(partial(homework_subject, folder)).fates == forked.fates


def assignment(tmp_path, hidden, comment=""):
    answer = solution("centre(x, shift)", f"return x - x.mean(axis=0) + shift{comment}")
    tests = "assert centre(np.array([1.0, 3]), 5).tolist() == [4, 6]\n"
    tests += f"### BEGIN HIDDEN TESTS\n{hidden}\n### END HIDDEN TESTS"
    cells = [
        new_code_cell("%matplotlib inline\nimport numpy as np"),
        marked(new_code_cell(answer), "answer", solution=True),
        marked(new_code_cell(tests), "test", grade=True, locked=True, points=2),
    ]
    write_notebook(new_notebook(cells=cells), tmp_path / "ps1/problem.ipynb")
    return tmp_path / "ps1"


STRONG = "centre(np.array([[1.0, 2], [5, 8]]), 1).tolist() == [[-1, -2], [3, 4]]"


@pytest.mark.parametrize("hidden", [f"assert {STRONG}", f"2 if {STRONG} else 1"])
def test_an_nbgrader_assignment_with_good_hidden_tests_is_clean(hidden, course, tmp_path):
    status, out, error = course("audit", assignment(tmp_path, hidden))
    assert status == 0, out + error


def test_an_nbgrader_assignment_with_weak_hidden_tests(course, tmp_path):
    weak = "assert centre(np.array([0.0, 8]), 5).tolist() == [1, 9]"
    status, out, _ = course("audit", assignment(tmp_path, weak))
    assert status == 1 and "answer: the visible case's constant\n    + shift = 5" in out
    assert "x.mean() + shift" in survivors(out)
    _, out, _ = course("audit", assignment(tmp_path, weak, "  # audit: accept, x is a vector"))
    assert "Reason: x is a vector" in out and "x.mean() + shift" not in survivors(out)


def test_a_lectures_folded_solutions_are_audited(course, tmp_path):
    folded = "<details><summary>Solution</summary>\n\n```python\ndef f(x):\n    return x.abs()\n```"
    cells = [new_code_cell('lecture.check("f", f)'), new_markdown_cell(folded)]
    write_notebook(new_notebook(cells=cells), tmp_path / "20_own.ipynb")
    (tmp_path / "exercises").mkdir()
    questions = f"{HEAD}\nf = abs\n{one_case('dict(x=torch.ones(2))')}\nQUESTIONS = [question]"
    (tmp_path / "exercises/20_own.py").write_text(questions, encoding="utf-8")
    status, out, _ = course("audit", "--lecture", tmp_path / "20_own.ipynb")
    assert status == 1 and "+ return x\n" in out


def test_the_guides_worked_example(course, tmp_path):
    page = (course_root() / "docs/audit.md").read_text(encoding="utf-8")
    blocks = re.findall(r"```(\w*) ?([^\n]*)\n(.*?)```", page, re.DOTALL)
    by_title = {title: block for _, title, block in blocks}
    folder = tmp_path / "quiz2"
    course("new", folder)
    notebook, start = read_notebook(folder / "quiz2.ipynb"), (folder / "questions.py").read_text()
    for language, _, block in (each for each in blocks if each[1] == "cell"):
        notebook.cells.append((new_code_cell if language == "python" else new_markdown_cell)(block))
    write_notebook(notebook, folder / "quiz2.ipynb")
    weak = start + by_title["questions.py"]
    (folder / "questions.py").write_text(weak, encoding="utf-8")
    status, out, _ = course("audit", folder)
    assert status == 1 and by_title["report"] in out and " 2 with full marks" in out
    mended = weak.replace("def masked_mean", by_title["mended"] + "\n\ndef masked_mean")
    (folder / "questions.py").write_text(mended, encoding="utf-8")
    assert course("audit", folder)[0] == 0
