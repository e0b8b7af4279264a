"""Progress bars show where a person watches, and nowhere else."""

import time

import pytest

from course_lib.progress import UNATTENDED, progress


@pytest.mark.parametrize(
    ("in_notebook", "unattended", "shown"),
    [(True, "", True), (True, "1", False), (False, "", False)],
)
def test_a_bar_is_shown_in_a_notebook_and_erased(
    in_notebook, unattended, shown, monkeypatch, capsys
):
    monkeypatch.setenv(UNATTENDED, unattended)
    if in_notebook:
        monkeypatch.setattr("builtins.get_ipython", object, raising=False)
    bar = progress(range(2), "training")
    bar.delay = bar.mininterval = 0.001
    assert [time.sleep(0.005) or item for item in bar] == [0, 1]
    printed = capsys.readouterr()
    assert ("training" in printed.out) == shown and printed.err == ""
    assert not printed.out.rstrip("\r").rpartition("\r")[2].strip()
