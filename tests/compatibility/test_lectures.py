"""The 17 lectures of commit 9b31ca9 run on today's library: `pytest -m released_lectures`."""

import subprocess

import pytest

from course_lib.files import course_root


def git(*arguments):
    return subprocess.check_output(["git", *arguments], cwd=course_root())


@pytest.mark.released_lectures
@pytest.mark.parametrize("number", [f"{n:02}" for n in range(17)])
def test_a_released_lecture_runs_in_smoke(number, course, tmp_path):
    listed = git("ls-tree", "--name-only", "9b31ca9", "notebooks/").decode().split()
    (name,) = [name for name in listed if name.startswith(f"notebooks/{number}_")]
    lecture = tmp_path / name.removeprefix("notebooks/")
    lecture.write_bytes(git("show", f"9b31ca9:{name}"))
    status, printed, _ = course("run", lecture, "--profile", "smoke", "--out", tmp_path / "out")
    assert status == 0, printed
