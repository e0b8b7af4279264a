"""The autograder, in Gradescope's layout."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest

from course_lib.grading import gradescope
from course_lib.grading.execution.sandbox import Sandbox
from course_lib.grading.result import Mark, Result
from course_lib.notebooks.io import write_notebook
from tests.grading.conftest import LIMITS
from tests.grading.toy import solved

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which("unzip"), reason="needs Linux, bash and unzip"
)


def test_every_result_meets_the_spec_and_hides_what_it_must(toy, course, tmp_path):
    assert course("assign", toy.folder, "--gradescope", "--out", tmp_path)[0] == 0
    root = tmp_path / "autograder"
    (root / "submission").mkdir(parents=True)
    subprocess.run(
        ["unzip", "-q", tmp_path / "toy-autograder.zip", "-d", root / "source"], check=True
    )
    shutil.copy(root / "source/run_autograder", root)

    def results():
        subprocess.run(
            [root / "run_autograder"], env={"PATH": "/usr/bin:/bin"}, capture_output=True
        )
        return json.loads((root / "results/results.json").read_bytes())

    assert results()["score"] == 0 and "did not finish" in results()["output"]
    python = root / "source/course/.venv/bin/python"  # in place of the install that setup.sh makes
    python.parent.mkdir(parents=True)
    python.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n', encoding="utf-8")
    python.chmod(0o755)
    found = results()
    assert found["score"] == 0 and "not a mark of 0" in found["output"]
    assert [(root / name).stat().st_mode & 0o077 for name in ("source", "results")] == [0, 0]

    notebook = solved(toy, double="double = lambda x: x * x", a="raise ValueError('smuggled')")
    write_notebook(notebook, root / "submission/toy (1).ipynb")
    found = results()
    assert found["score"] == 4 and "That squares it." in found["tests"][0]["output"]
    assert [(t["name"], t["status"], t["max_score"]) for t in found["tests"][:2]] == [
        ("double", "failed", 2),
        ("normalise", "passed", 4),
    ]
    assert "smuggled" in str(found["tests"]) and "smuggled" not in found["output"]
    assert "visible" not in {test["visibility"] for test in found["tests"]}


def test_a_flag_does_not_hide_the_total_or_reach_the_student(toy):
    result = Result("s", "graded", [Mark("double", 2, "correct", 2)], isolation="none")
    result.flag("It calls a sibling.")
    found = gradescope.as_results(result, toy)
    assert {test["visibility"] for test in found["tests"]} == {"after_due_date"}
    assert "sibling" in str(found["extra_data"]) and "sibling" not in str(found["tests"])


def test_a_project_is_given_a_larger_machine(toy):
    project = replace(toy, config=replace(toy.config, datasets=["sst2"]))
    assert "3 GB" in gradescope.machine_advice(project)
    assert "default machine" in gradescope.machine_advice(toy)


def test_without_a_jail_another_user_still_cannot_read_a_closed_folder(toy, grade):
    if not gradescope.can_run_as(gradescope.STUDENT):
        pytest.skip("needs root, and a Python that every user can read")
    with tempfile.TemporaryDirectory() as closed, Sandbox(LIMITS, user="nobody") as sandbox:
        Path(closed, "secret").write_text("x", encoding="utf-8")
        sandbox.guards()
        sandbox.mechanisms = []
        cells = {"a": f"open({closed!r} + '/secret')", "b": "import os; raise OSError(os.getuid())"}
        result = grade(solved(toy, **cells), sandbox)
    assert result.score == 6 and "PermissionError" in result.notes[0]
    assert not result.notes[1].endswith(f": {os.getuid()}.")
