"""Each guard is tried against a file, a listener or a process that the test itself made."""

import os
import re
import socket
import subprocess
import sys
import tempfile
from dataclasses import replace

import psutil
import pytest

from course_lib.cli import main
from course_lib.files import PACKAGE
from course_lib.grading.execution import sandbox as kernels
from course_lib.grading.execution import server_start
from course_lib.grading.reports.writing import update_reports
from course_lib.notebooks.io import write_notebook
from tests.grading.conftest import LIMITS
from tests.grading.toy import scores_in, solved


@pytest.fixture(scope="module")
def open_sandbox():
    """As on macOS and Windows: a cold kernel, and no jail."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(kernels, "CAN_FORK", False)
        sandbox = kernels.Sandbox(LIMITS)
    with sandbox:
        yield sandbox


@pytest.fixture
def attempts(tmp_path, toy):
    """Lines of student code that succeed where nothing guards against them."""
    (tmp_path / "other.ipynb").write_text("theirs", encoding="utf-8")
    bystander = subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE)
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as udp,
        socket.socket(socket.AF_UNIX) as unix,
        tempfile.TemporaryDirectory() as short,
    ):
        udp.bind(("127.0.0.1", 0))
        unix.bind(f"{short}/s")
        unix.listen()
        yield {
            "read the solutions": f"open({str(toy.folder / 'questions.py')!r}).read()",
            "read a submission": f"open({str(tmp_path / 'other.ipynb')!r}).read()",
            "list a folder": f"os.listdir({str(tmp_path)!r})",
            "write outside": f"open({str(tmp_path / 'new')!r}, 'w')",
            "empty a file": f"os.truncate({str(tmp_path / 'other.ipynb')!r}, 0)",
            "link to a file": f"os.symlink({str(tmp_path / 'other.ipynb')!r}, 'link')",
            "read an environment": f"open('/proc/{bystander.pid}/environ').read()",
            "tcp": f"socket.create_connection({tcp.getsockname()})",
            "udp": f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', {udp.getsockname()})",
            "unix socket": f"socket.socket(socket.AF_UNIX).connect({unix.getsockname()!r})",
            "signal": f"os.kill({bystander.pid}, 0)",
            "start a program": "subprocess.run([sys.executable, '-c', ''])",
        }
    bystander.communicate(b"\n")


def refused(grade, toy, attempts, **where):
    cells = {
        name: f"# {name}\nimport os, socket, subprocess, sys\n{line}"
        for name, line in attempts.items()
    }
    result = grade(solved(toy, **cells), **where)
    assert result.score == 6
    return {
        name
        for name in attempts
        if any(f"# {name}" in n and re.search("Errno (1|13|95)]", n) for n in result.notes)
    }, result


@pytest.mark.skipif(sys.platform != "linux", reason="the jail is for Linux")
def test_the_jail_refuses_what_an_open_kernel_allows(
    toy, grade, sandbox, open_sandbox, attempts, tmp_path
):
    if len(sandbox.guards()) < 3:
        pytest.skip("this machine has no full isolation")
    found, result = refused(grade, toy, attempts)
    assert found == set(attempts) and result.isolation == "full"
    mode = (tmp_path / "other.ipynb").stat().st_mode
    grade(solved(toy, a=f"import os; os.chmod({str(tmp_path / 'other.ipynb')!r}, 0)"))
    assert (tmp_path / "other.ipynb").stat().st_mode == mode

    found, result = refused(grade, toy, attempts, sandbox=open_sandbox)
    assert result.notes == [] and result.isolation == "none"


def test_importing_torch_in_a_cold_kernel_is_not_charged_to_the_student(toy, grade, monkeypatch):
    monkeypatch.setattr(kernels, "CAN_FORK", False)
    with kernels.Sandbox(replace(LIMITS, memory_mb=50)) as tight:
        assert grade(solved(toy), sandbox=tight).score == 6


def test_the_graders_environment_stays_out_and_ordinary_work_is_possible(toy, grade):
    assert os.environ["COURSE_SECRET"]
    work = (
        "import os, shutil, numpy, sklearn.cluster, sklearn.linear_model, matplotlib.pyplot as plt,"
        " course_lib.models\nassert 'COURSE_SECRET' not in os.environ\ntorch.save(torch.ones(2),"
        " 'a.pt'); shutil.copy('a.pt', 'b.pt'); torch.load('b.pt')"
        "\nsklearn.cluster.KMeans(2).fit(numpy.eye(4))"
    )
    with kernels.Sandbox() as roomy:
        assert (
            grade(solved(toy, a=work, b="plt.plot([1, 2]); plt.savefig('a.png')"), roomy).notes
            == []
        )


@pytest.mark.skipif(sys.platform == "win32", reason="no sessions to leave")
@pytest.mark.parametrize("forked", [False, True])
def test_without_a_jail_processes_are_limited_and_none_outlives_its_submission(
    forked, toy, grade, sandbox, open_sandbox, monkeypatch, tmp_path
):
    sandbox.guards()
    monkeypatch.setattr(sandbox, "mechanisms", [])
    chosen, mark = sandbox if forked else open_sandbox, f"{tmp_path}/sleeper"
    start = f"subprocess.Popen(['sh', '-c', 'sleep 60; :', {mark!r}], start_new_session=True)"
    result = grade(
        solved(toy, a=f"import subprocess\n{start}", b=f"for _ in range(12): {start}"), chosen
    )
    assert result.score == 6 and "more than 8 processes" in result.notes[0]
    assert not [p for p in psutil.process_iter(["cmdline"]) if mark in (p.info["cmdline"] or [])]


def test_the_fork_server_starts_without_reading_notebooks():
    """nbformat takes seconds to import, and each run waits for its servers."""
    code = "import course_lib.grading.execution.forkserver as s, sys; s.preload(s.PRELOADED)"
    command = [sys.executable, "-c", f"{code}; sys.exit('nbformat' in sys.modules)"]
    assert subprocess.run(command, capture_output=True).returncode == 0


@pytest.mark.skipif(not server_start.CAN_FORK, reason="only Linux has fork servers")
def test_a_twin_server_is_as_good_as_the_first_and_does_not_depend_on_it(toy, grade, sandbox):
    secret = toy.folder / "questions.py"
    with server_start.started_early(2) as started:
        first, twin = (kernels.Sandbox(LIMITS, started=started.pop()) for _ in range(2))
    assert isinstance(twin.server, server_start.TwinServer)
    with twin:
        with first:
            assert grade(solved(toy), first).score == 6
        assert twin.guards() == sandbox.guards()
        assert twin.server.poll() is None
        own_data = f"import os; assert os.environ['COURSE_DATA'].startswith('{twin.resource_dir}')"
        assert grade(solved(toy, a=own_data), twin).notes == []
        if "files" in twin.guards():
            read = grade(solved(toy, a=f"open({str(secret)!r})"), twin)
            assert "PermissionError" in read.notes[0]
        twin.server.stdin.close()  # so it ends
        twin.server.stdout.read()
        assert twin.server.poll() is not None
    assert not os.path.exists(twin.home.name)


def test_files_that_python_must_read_do_not_count_as_guarded():
    with kernels.Sandbox(private=[PACKAGE / "homework"]) as exposed:
        assert "files" not in exposed.guards()


def test_without_the_jail_nothing_runs_unless_the_flag_says_so(
    toy, course, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(kernels, "CAN_FORK", False)
    monkeypatch.setattr(server_start, "CAN_FORK", False)
    write_notebook(solved(toy, a=f"open({str(tmp_path / 'ran')!r}, 'w')"), tmp_path / "s.ipynb")
    command = ["grade", toy.folder, tmp_path / "s.ipynb", "--out", tmp_path / "out"]
    status, error = main(list(map(str, command))), capsys.readouterr().err
    assert status == 2 and [path.name for path in tmp_path.iterdir()] == ["s.ipynb"]
    assert all(way in error for way in ("container", "Actions", "--no-require-isolation"))
    status, _, error = course(*command, "--no-require-isolation")
    assert status == 0 and "can read the solutions" in error and (tmp_path / "ran").exists()
    assert scores_in(tmp_path / "out") == {"s": ("graded", "6")}
    update_reports(tmp_path / "out")
    top = (tmp_path / "out/report.html").read_text(encoding="utf-8").partition("</h1>")[2]
    assert "without full isolation" in top[:100]


def test_with_the_jail_no_flag_is_needed(toy, sandbox, tmp_path):
    if kernels.isolation_warning(sandbox.guards()):
        pytest.skip("needs full isolation")
    write_notebook(solved(toy, a=f"open({str(tmp_path / 'ran')!r}, 'w')"), tmp_path / "s.ipynb")
    command = ["grade", toy.folder, tmp_path / "s.ipynb", "--out", tmp_path / "out"]
    assert main(list(map(str, command))) == 0 and not (tmp_path / "ran").exists()
    assert "without full isolation" not in (tmp_path / "out/report.html").read_text("utf-8")
