"""`course run` fails on everything that papermill alone lets pass."""

import json
import shutil
import subprocess
import sys

import pytest

from course_lib.files import course_root
from course_lib.notebooks.io import code_cells, new_notebook, read_notebook, write_notebook
from course_lib.notebooks.lectures import code_hash

PARAMETERS = "profile = 'laptop'\ndevice = 'auto'\nseed = 0\nsize = 1"
CLAIM = (
    "from course_lib.notebooks.notices import Notice\nNotice('good', '', record={record!r}).show()"
)


@pytest.fixture
def run(course, tmp_path):
    def run(sources, *options, parameters=PARAMETERS, tags=(), out="out"):
        notebook = new_notebook([parameters, *sources])
        notebook.metadata.kernelspec = {"name": "someone-elses", "display_name": "x"}
        notebook.cells[0].metadata.tags = ["parameters"]
        notebook.cells[1].metadata.tags = list(tags)
        folder = tmp_path / "Übung {1}"
        write_notebook(notebook, folder / "a.ipynb")
        status, _, error = course("run", folder / "a.ipynb", "--out", folder / out, *options)
        if status == 2:
            return status, error, None
        (summary,) = json.loads((folder / out / "summary.json").read_bytes())["lectures"]
        return status, summary, read_notebook(folder / out / "a.ipynb")

    return run


def test_parameters_folder_and_stamp(run):
    source = "import os\nprint(profile, seed, size + 1, os.path.exists('a.ipynb'))"
    status, summary, notebook = run([source], "--profile", "smoke", "--seed", 2, "-p", "size", 6)
    assert (status, summary["status"]) == (0, "passed")
    assert summary["peak_mb"] > 10 and summary["seconds"] > 0
    assert notebook.cells[-1].outputs[0].text == "smoke 2 7 True\n"
    assert notebook.metadata.course.code == code_hash(notebook)


def test_running_in_place_pins_no_parameters(run):
    _, _, notebook = run(["1 + 1"], out=".")
    assert [cell.execution_count for cell in code_cells(notebook)] == [1, 2]


@pytest.mark.parametrize(
    ("source", "tags", "reason"),
    [
        ("import sys; sys.exit(0)", [], "SystemExit"),
        ("import os; os._exit(0)", [], "ended the Python process"),
        ("while True: pass", [], "within 5 seconds"),
        ("while True: print('x' * 100_000, flush=True)", [], "printed more than"),
        ("input()", [], "StdinNotImplementedError"),
        ("1 / 0", ["raises-exception"], "ZeroDivisionError"),
        ("1 / 0", ["skip-execution"], "ZeroDivisionError"),
    ],
)
def test_a_cell_that_does_not_finish_fails_the_lecture(source, tags, reason, run):
    limit = 5 if "seconds" in reason else 120
    status, summary, notebook = run([source, "print('later')"], "--timeout", limit, tags=tags)
    assert (status, summary["status"]) == (1, "failed")
    assert reason in summary["problems"][0]
    assert notebook.cells[-1].execution_count is None


def test_a_misspelt_or_derived_parameter_is_refused(run):
    assert "no parameter 'sise'" in run(["1"], "-p", "sise", 2)[1]
    assert (
        "derives a value from 'size'"
        in run(["1"], parameters=PARAMETERS + "\ndouble = 2 * size")[1]
    )


@pytest.mark.parametrize(
    ("record", "plain", "strict"),
    [
        ({"claim": {"text": "t", "status": "holds", "figures": {"n": 1}}}, 0, 0),
        ({"claim": {"text": "t", "status": "fails", "figures": {"n": 1}}}, 1, 1),
        ({"claim": {"text": "t", "status": "not tested", "figures": {"n": 1}}}, 0, 1),
        ({"stand_in": "sst2"}, 0, 1),
    ],
)
def test_claims_and_stand_ins_decide_the_status(record, plain, strict, run):
    status, summary, _ = run([CLAIM.format(record=record)])
    assert status == plain
    assert summary["claims"] + summary["stand_ins"] == list(record.values())
    assert run([CLAIM.format(record=record)], "--strict")[0] == strict


def test_nbval_notices_a_changed_number(tmp_path):
    notebook = new_notebook(["print(6 * 7)", "print(6 * 8)"])
    for count, cell in enumerate(notebook.cells, start=1):
        cell.metadata.tags, cell.execution_count = ["nbval-check-output"], count
        cell.outputs = [type(cell)(output_type="stream", name="stdout", text="42\n")]
    write_notebook(notebook, tmp_path / "notebooks" / "a.ipynb")
    for name in ("conftest.py", "pyproject.toml"):
        shutil.copy(course_root() / name, tmp_path)
    command = [sys.executable, "-m", "pytest", "-n0", "notebooks"]
    assert (
        b"1 failed, 1 passed" in subprocess.run(command, cwd=tmp_path, capture_output=True).stdout
    )
