"""The course as it is installed outside its checkout."""

import json
import os
import subprocess
import sys
import zipfile

import pytest
from hatchling.builders.wheel import WheelBuilder

from course_lib.files import course_root
from course_lib.grading.release.handout import is_unsolved
from course_lib.notebooks.io import code_cells, read_notebook
from tests.grading.toy import write_toy
from tests.helpers import listed_lectures


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    (wheel,) = WheelBuilder(str(course_root())).build(directory=str(folder), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder / "installed")
    return folder / "installed"


def test_the_wheel_holds_no_solutions(installed):
    files = [path for path in installed.rglob("*") if path.is_file()]
    assert not any(
        {"instructor", "tests", ".secret"} & set(p.relative_to(installed).parts) for p in files
    )
    homework = [path for path in files if path.name.startswith("hw")]
    assert len(homework) == 8 and all(is_unsolved(read_notebook(path)) for path in homework)


def test_lectures_run_and_homework_is_graded_from_it(installed, tmp_path):
    def python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(installed)}
        command = [sys.executable, *map(str, arguments)]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    assert str(installed) in python("-c", "import course_lib; print(course_lib.__file__)")
    python("-m", "course_lib", "init", "work")
    assert (tmp_path / "work" / "homework" / "hw1_attention.ipynb").is_file()
    python("-m", "course_lib", "run", "01")
    summary = json.loads((tmp_path / "runs" / "summary.json").read_bytes())
    assert summary["lectures"][0]["status"] == "passed"

    python("-m", "course_lib", "assign", write_toy(tmp_path), "--out", "class", "--solutions")
    assert (tmp_path / "class" / "start.py").is_file()
    grade = ["grade", "./toy", "class/notebooks/solutions", "--out", "marks"]
    python("-m", "course_lib", *grade, "--no-require-isolation")
    assert ",review,6,6," in (tmp_path / "marks" / "gradebook.csv").read_text(encoding="utf-8-sig")


@pytest.mark.parametrize("path", listed_lectures(), ids=lambda path: path.stem)
def test_without_the_package_the_first_cell_says_what_to_install(path, tmp_path):
    first = code_cells(read_notebook(path))[0].source
    bare = subprocess.run([sys.executable, "-I", "-S", "-c", first], capture_output=True, text=True)
    assert bare.returncode == 1 and "%pip install" in bare.stderr.splitlines()[-1]
