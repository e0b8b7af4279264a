import os
import subprocess
import sys

import pytest

from course_lib.cli import doctor
from course_lib.datasets.catalogue import entries


def test_help_imports_nothing_heavy():
    code = (
        "import sys, course_lib.cli\n"
        "course_lib.cli.build_parser().format_help()\n"
        "print({'torch', 'transformers', 'pandas', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("frobnicate", "invalid choice"),
        ("run 99", "no lecture '99'"),
        ("run 01 --profile huge", "invalid choice"),
        ("run 01 --device tpu", "not available"),
        ("run 01 --seed -1", "whole number"),
        ("check missing.ipynb", "Cannot read"),
        ("grade hw99 . --out x", "no homework 'hw99'"),
        ("grade hw1 missing --out x", "There is no missing"),
        ("grade hw1 . --out x", "no .ipynb file"),
        ("grade hw1 file --out x --jobs 0", "positive"),
        ("data fetch imagenet", "no 'imagenet'"),
        ("init file/inside", "Cannot use"),
    ],
)
def test_a_mistake_gets_one_line_and_status_2(arguments, message, course, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    status, _, error = course(*arguments.split())
    assert status == 2 and message in error and error.count("\n") == 1


def test_init_copies_lectures_and_homework(course, tmp_path):
    assert course("init", tmp_path)[0] == 0
    assert (tmp_path / "00_start_here.ipynb").exists() and (
        tmp_path / "homework/hw1_attention.ipynb"
    ).exists()
    assert "up to date" in course("init", tmp_path)[1]


def test_data_list_and_fetch_with_an_empty_mirror(course, tmp_path, monkeypatch):
    monkeypatch.setenv("COURSE_DATA", str(tmp_path))
    listed = {line.split()[0]: line for line in course("data", "list")[1].splitlines()}
    assert all("missing" in listed[entry.dataset] for entry in entries().values())
    status, _, error = course("data", "fetch", "sst2", "ett")
    assert status == 2 and "Still missing: sst2, ett" in error


def test_doctor_finds_a_corrupt_file_and_an_idle_gpu(course, tmp_path, monkeypatch):
    monkeypatch.setenv("COURSE_DATA", str(tmp_path))
    assert course("doctor")[0] == 0
    (tmp_path / "ett").mkdir()
    (tmp_path / "ett" / "ETTh1.csv").write_bytes(b"x")
    monkeypatch.setattr(doctor, "has_nvidia_gpu", lambda: True)
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    status, printed, _ = course("doctor")
    assert (
        status == 1 and "ETTh1.csv is corrupt" in printed and "GPU that torch cannot use" in printed
    )


@pytest.mark.skipif(os.name == "nt", reason="Windows gives another error number")
def test_a_closed_pipe_is_not_blamed_on_a_path():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-u", "-m", "course_lib", "exam", "--list", "--lectures", "01"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True, check=False)
    os.close(writer)
    assert done.returncode == 2 and "did not finish" in done.stderr
