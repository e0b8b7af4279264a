"""start.py, and the files that must agree with one another."""

import ast
import json
import math
import os
import re
import subprocess
import sys
import tomllib

import pytest
import yaml

import start
from course_lib.files import PACKAGE, course_root
from course_lib.notebooks.lectures import all_lectures


def read(name):
    return (course_root() / name).read_text(encoding="utf-8")


@pytest.fixture
def launch(tmp_path, monkeypatch):
    """start.main, with the installer and the course replaced by a list of what they were asked."""
    for name in ("constraints.txt", "pyproject.toml"):
        (tmp_path / name).write_text(read(name), encoding="utf-8")
    (tmp_path / "python").touch()
    for name, path in {"ROOT": "", "PYTHON": "python", "STAMP": "stamp"}.items():
        monkeypatch.setattr(start, name, tmp_path / path)
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setattr(start, "PINNED_UP_TO", sys.version_info[:2])

    def launch(*arguments, failing=(r"\+cpu", r"\+cu1"), card=None):
        calls = []

        def pip(*command):
            line = " ".join(map(str, command)).partition("--no-compile ")[2]
            calls.extend([line] if line else [])
            return not any(re.search(pattern, line) for pattern in failing)

        def ask(command, **_):
            if card is None:
                raise FileNotFoundError(command[0])
            return subprocess.CompletedProcess(command, 0, card)

        monkeypatch.setattr(start, "succeeds", pip)
        monkeypatch.setattr(start, "run_step", pip)
        monkeypatch.setattr(subprocess, "run", ask)
        monkeypatch.setattr(start, "hand_over", lambda command: calls.append(" ".join(command[2:])))
        start.main(list(arguments))
        return calls

    return launch


def test_the_course_may_keep_what_it_compiles(monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setattr(start.os, "execv", lambda *_: None)  # so it runs as a child, as on Windows
    assert start.hand_over([sys.executable, "-c", "import sys; exit(sys.dont_write_bytecode)"]) == 0


def test_an_interrupted_install_resumes_and_then_is_not_repeated(launch, tmp_path):
    with pytest.raises(start.SetupError, match="run this again"):
        launch(failing=["-e"])
    assert launch() == ["-c constraints.txt -e .", "course_lib lab"]
    assert launch("run", "01") == ["course_lib run 01"]
    (tmp_path / "constraints.txt").write_text("torch==9", encoding="utf-8")
    assert "torch==9" in launch()[0]


def test_the_tools_for_tests_and_the_site_come_on_first_use(launch):
    launch()
    assert launch("export")[0].endswith("-e .[site]") and len(launch("export")) == 1
    assert launch("test")[0].endswith("-e .[dev,site]")


@pytest.mark.parametrize(
    ("system", "card", "index"),
    [
        ("linux", None, "/cpu"),
        ("linux", "NVIDIA-SMI has failed", "/cpu"),
        ("linux", "8.6, 470.82.01", "/cpu"),
        ("linux", "3.7, 580.65.06", "/cpu"),
        ("linux", "6.1, 580.65.06", "/cu126"),
        ("linux", "8.9, 550.54.15", "/cu126"),
        ("linux", "9.0, 570.133.07", "/cu126"),
        ("linux", "10.0, 570.133.07", "/cpu"),
        ("linux", "12.0, 575.64.03", "/cpu"),
        ("win32", "12.0, 576.88", None),
        ("win32", "12.0, 581.15", "/cu130"),
        ("linux", "9.0, 580.65.06\n9.0, 580.65.06", None),
        ("win32", None, None),
        ("win32", "8.6, 581.15", "/cu130"),
    ],
)
def test_start_picks_the_torch_that_the_machine_can_run(system, card, index, launch, monkeypatch):
    monkeypatch.setattr(sys, "platform", system)
    torch = launch(card=card)[-3]
    assert torch.startswith("--no-deps")
    assert torch.endswith(index) if index else "--index-url" not in torch


def test_an_rtx_50_card_with_an_old_driver_gets_advice_that_works(launch, capsys):
    launch(card="12.0, 575.64.03")
    assert re.search("driver 580 or newer.*start.py --torch cuda`", capsys.readouterr().err)
    assert re.search(r"torch==[\d.]+$", launch("--torch", "cuda", card="12.0, 580.65.06")[0])


@pytest.mark.parametrize(("build", "version"), [("cuda", "13.0"), ("cuda12", "12.6")])
def test_the_cards_of_each_build_are_those_that_torch_lists(build, version):
    import torch

    if f"torch=={torch.__version__.split('+')[0]}\n" not in read("constraints.txt"):
        pytest.skip("Each version of torch has its own list.")
    listed = torch.cuda.PYTORCH_RELEASES_CODE_CC[version]["x86_64"]
    lowest, highest, _ = start.CUDA_NEEDS[build]
    assert start.TORCH_INDEX[build].endswith("cu" + version.replace(".", ""))
    assert lowest * 10 == min(listed)
    assert highest * 10 == (math.inf if build == "cuda" else max(listed))  # PTX serves newer cards


def test_the_users_own_sources_come_first_and_pypi_last(launch, tmp_path):
    torch, _, _ = launch(failing=[])
    assert torch.endswith("+cpu")
    (tmp_path / "stamp").unlink()
    assert re.search(r"torch==[\d.]+$", launch(failing=["cpu"])[-3])
    with pytest.raises(start.SetupError, match="run this again"):
        launch("--torch", "cpu", failing=["cpu"])


def test_start_remembers_the_choice_of_torch(launch, tmp_path):
    *_, torch, _, command = launch("--torch", "cpu", "test", card="9.0, 580.65")
    assert re.search(r"torch==[\d.]+ .*/cpu$", torch) and command == "course_lib test"
    assert launch("--torch=cpu") == ["course_lib lab"]
    (tmp_path / "constraints.txt").write_text("torch==9", encoding="utf-8")
    assert launch(card="9.0, 580.65")[-3].endswith("/cpu")
    with pytest.raises(start.SetupError, match="cpu or cuda"):
        launch("--torch", "gpu")


def test_a_python_newer_than_the_pins_gets_the_latest_packages(launch, monkeypatch):
    monkeypatch.setattr(start, "PINNED_UP_TO", (3, 10))
    torch, install, _ = launch("--torch", "cpu")
    assert " torch --retries" in torch and install == "-e ."


@pytest.mark.parametrize(
    ("machine", "version", "cause"),
    [("x86_64", "14.5", "Intel Mac.*Colab"), ("arm64", "13.6", "macOS 14.*Colab")],
)
def test_an_unsupported_mac_is_told_the_way_out(machine, version, cause, launch, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr("platform.machine", lambda: machine)
    monkeypatch.setattr("platform.mac_ver", lambda: (version, (), machine))
    with pytest.raises(start.SetupError, match=cause):
        launch()


def test_windows_on_arm_is_told_which_python_to_install(launch, monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.setattr("platform.machine", lambda: "ARM64")
    monkeypatch.setattr("sysconfig.get_platform", lambda: "win-arm64")
    with pytest.raises(start.SetupError, match=r"ARM64 Windows.*installer \(64-bit\)"):
        launch()
    monkeypatch.setattr("sysconfig.get_platform", lambda: "win-amd64")  # that Python, emulated
    assert launch()[-1] == "course_lib lab"


def test_every_dependency_is_pinned_and_in_the_conda_environment():
    project = tomllib.loads(read("pyproject.toml"))["project"]
    listed = sum(project["optional-dependencies"].values(), project["dependencies"])
    wanted = {line.split(">=")[0] for line in listed if not line.startswith(project["name"])}
    assert set(re.findall(r"^([\w-]+)==", read("constraints.txt"), re.MULTILINE)) == wanted
    conda = {
        name.removesuffix("-base")
        for name in re.findall(r"^ +- ([\w-]+)", read("environment.yml"), re.MULTILINE)
    }
    assert wanted - conda == {"torch"} and "pytorch" in conda


@pytest.mark.skipif(sys.platform != "linux", reason="the job runs on Linux")
def test_the_weekly_run_has_a_job_for_every_lecture(tmp_path):
    script = yaml.safe_load(read(".github/workflows/ci.yml"))["jobs"]["lectures"]["steps"][-1][
        "run"
    ]
    environment = os.environ | {"GITHUB_OUTPUT": str(tmp_path / "output")}
    subprocess.run(["bash", "-ec", script], cwd=course_root(), env=environment, check=True)
    names = (tmp_path / "output").read_text(encoding="utf-8").removeprefix("names=")
    assert json.loads(names) == [path.stem for path in all_lectures()]


def test_no_module_needs_unix_to_be_imported():
    for path in PACKAGE.rglob("*.py"):
        imports = [
            ast.unparse(n)
            for n in ast.parse(path.read_bytes()).body
            if isinstance(n, ast.Import | ast.ImportFrom)
        ]
        assert not re.search(
            r"^\w+ (resource|fcntl|pwd|grp|termios|pty)\b", "\n".join(imports), re.MULTILINE
        ), path
