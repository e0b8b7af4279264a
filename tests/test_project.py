"""start.py, and the files that must agree with one another."""

import ast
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

    def launch(*arguments, failing=(r"\+cpu", r"\+cu1"), card=None, settings="global.proxy='p'"):
        calls = []

        def pip(*command, variables=None):
            if "uv" in command:
                calls.append(variables)
                return "uv fails" not in failing
            line = " ".join(map(str, command)).partition("--no-compile ")[2]
            calls.extend([line] if line else [])
            return not any(re.search(pattern, line) for pattern in failing)

        def ask(command, check=False, **_):
            if "config" in command:
                if check and "config" in failing:
                    raise subprocess.CalledProcessError(2, command)
                return subprocess.CompletedProcess(command, 0, settings)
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


def test_uv_gets_the_users_pip_settings(launch):
    settings = r"""
:env:.index-url='https://first.example/simple'
:env:.default-timeout='180'
download.proxy='for another command'
global.constraint='mine.txt'
global.find-links='\nwheels\nC:\\more'
global.index-url='https://second.example/simple'
"""
    *_, uv, variables, _ = launch(settings=settings)
    assert uv == start.UV and variables == {
        "UV_DEFAULT_INDEX": "https://first.example/simple",
        "UV_FIND_LINKS": r"wheels,C:\more",
        "UV_CONSTRAINT": "mine.txt constraints.txt",
    }


@pytest.mark.parametrize(
    ("settings", "failing"), [("install.no-index='1'", []), ("", ["uv=="]), ("", ["uv fails"])]
)
def test_pip_installs_where_uv_cannot(settings, failing, launch):
    assert launch(settings=settings, failing=failing)[-2] == "-c constraints.txt -e ."


def test_a_broken_pip_configuration_is_left_for_pip_to_explain(launch):
    with pytest.raises(start.SetupError, match="pip says why"):
        launch(settings="", failing=["config", "uv==", "-e"])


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


def test_the_weekly_run_has_a_job_for_every_lecture():
    jobs = yaml.safe_load(read(".github/workflows/ci.yml"))["jobs"]
    assert jobs["lecture"]["strategy"]["matrix"]["lecture"] == [
        path.stem for path in all_lectures()
    ]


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
