"""The 14 lectures of commit a802712 run on today's library: `pytest -m released_lectures`."""

import subprocess

import pytest

from course_lib.files import course_root


def git(*arguments):
    return subprocess.check_output(["git", *arguments], cwd=course_root())


@pytest.mark.released_lectures
@pytest.mark.parametrize("number", [f"{n:02}" for n in range(14)])
def test_a_released_lecture_runs_in_smoke(number, course, tmp_path):
    listed = git("ls-tree", "--name-only", "a802712", "notebooks/").decode().split()
    (name,) = [name for name in listed if name.startswith(f"notebooks/{number}_")]
    lecture = tmp_path / name.removeprefix("notebooks/")
    lecture.write_bytes(git("show", f"a802712:{name}"))
    status, printed, _ = course("run", lecture, "--profile", "smoke", "--out", tmp_path / "out")
    assert status == 0, printed
