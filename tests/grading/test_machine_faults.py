"""A busy or full machine costs no point in silence, and its faults are not remembered."""

import errno
import os
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from course_lib.grading.execution import limits, running, temp_folder
from course_lib.grading.result import Cause
from course_lib.notebooks.io import write_notebook
from tests.grading.toy import scores_in, solved

WORKS_A_SECOND = """\
import time
def double(x):
    end = time.process_time() + 0.5
    while time.process_time() < end: pass
    return x + x"""
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs the fork server")


@contextmanager
def starved(sandbox):
    """The kernels of this sandbox get a fifth of the time."""
    done = threading.Event()

    def throttle():
        while not done.wait(0.03):
            for kernel in psutil.Process(sandbox.server.pid).children():
                with suppress(psutil.Error):
                    kernel.suspend(), time.sleep(0.12), kernel.resume()

    thread = threading.Thread(target=throttle)
    thread.start()
    try:
        yield
    finally:
        done.set(), thread.join()


@on_linux
def test_waiting_for_a_core_is_not_charged(toy, grade, sandbox):
    sandbox.guards()
    with starved(sandbox):
        started, result = time.monotonic(), grade(solved(toy, double=WORKS_A_SECOND))
    assert time.monotonic() - started > toy.questions[0].seconds
    assert (result.status, result.score) == ("graded", 6), result


@on_linux
def test_sleeping_is_charged(toy, grade):
    result = grade(solved(toy, double="import time\ndouble = lambda x: time.sleep(900)"))
    assert result.score == 4 and "within 3 seconds" in result.flags[0]


def test_the_clock_ends_a_run_that_gets_no_core(toy, grade, sandbox, monkeypatch):
    monkeypatch.setattr(sandbox, "limits", limits.Limits(deadline=time.time() + 1))
    result = grade(solved(toy, a="while True: pass"))
    assert {flag.cause for flag in result.flags} == {Cause.BUSY_MACHINE}


def fail_writing(monkeypatch, times):
    write, left = running.write_atomically, [times]

    def write_or_fail(path, content):
        if path.name == "double.request" and left[0]:
            left[0] -= 1
            raise OSError(errno.ENOSPC, "No space left on device")
        write(path, content)

    monkeypatch.setattr(running, "write_atomically", write_or_fail)


def test_a_passing_fault_is_tried_again_at_once(toy, grade, monkeypatch):
    fail_writing(monkeypatch, 1)
    result = grade(solved(toy))
    assert (result.status, result.score) == ("graded", 6)


def test_a_lasting_fault_is_flagged_and_tried_at_the_next_run(toy, course, tmp_path, monkeypatch):
    write_notebook(solved(toy), tmp_path / "s.ipynb")
    fail_writing(monkeypatch, 2)
    for expected in (("review", "4"), ("graded", "6")):
        course("grade", toy.folder, tmp_path / "s.ipynb", "--out", tmp_path / "out")
        assert scores_in(tmp_path / "out") == {"s": expected}


@pytest.mark.parametrize(
    ("number", "remedy"), [(errno.ENOSPC, "free some"), (errno.EACCES, "Excel")]
)
def test_a_file_that_cannot_be_written_is_named(number, remedy, toy, course, tmp_path, monkeypatch):
    write_notebook(solved(toy), tmp_path / "s.ipynb")
    replace = os.replace

    def refuse(source, target):
        if Path(target).name == "written.csv":
            raise OSError(number, os.strerror(number), str(source))
        replace(source, target)

    monkeypatch.setattr(os, "replace", refuse)
    status, _, error = course("grade", toy.folder, tmp_path / "s.ipynb", "--out", tmp_path / "out")
    assert status == 2 and "written.csv (" in error and remedy in error and "partial" not in error


def test_only_a_dead_graders_folder_is_removed(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (tmp_path / "grading-notes").mkdir()
    alive, dead = temp_folder.TemporaryFolder(), temp_folder.TemporaryFolder()
    dead.lock.release()
    temp_folder.remove_abandoned()
    assert set(tmp_path.iterdir()) == {Path(alive.name), tmp_path / "grading-notes"}
    alive.cleanup()


def test_sleep_is_charged_where_the_system_does_not_report_it(toy, grade, monkeypatch):
    monkeypatch.setattr(psutil.Process, "status", lambda process: psutil.STATUS_RUNNING)
    result = grade(solved(toy, double="import time\ndouble = lambda x: time.sleep(900)"))
    assert [flag.cause for flag in result.flags] == [Cause.LIMIT]
