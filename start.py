"""Install the course into .venv, then run `course ARGS`. With no arguments, open the course.

    python start.py                            open JupyterLab
    python start.py test                       run the tests
    python start.py --torch cpu|cuda|cuda12    take that build of torch, and not the one that fits

It needs Python 3.11 or newer, and nothing else.
"""

from __future__ import annotations

import ast
import hashlib
import json
import os
import platform
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
STAMP = VENV / "course-install.json"  # the steps that have finished
PINNED_UP_TO = (3, 14)  # the newest Python that the versions in constraints.txt were built for
TORCH_INDEX = {
    "cpu": "https://download.pytorch.org/whl/cpu",
    "cuda": "https://download.pytorch.org/whl/cu130",
    "cuda12": "https://download.pytorch.org/whl/cu126",
}
CUDA_NEEDS = {"cuda": (7.5, 580), "cuda12": (5.0, 525)}  # compute capability, driver version
EXTRAS = {"test": "dev", "check-gpu": "dev", "export": "site"}  # installed on first use
UV = "uv==0.13.15"
UV_VARIABLES = {  # uv reads none of pip's settings, so they are passed on under its names
    "index-url": "UV_DEFAULT_INDEX",
    "extra-index-url": "UV_INDEX",
    "find-links": "UV_FIND_LINKS",
    "trusted-host": "UV_INSECURE_HOST",
    "constraint": "UV_CONSTRAINT",
    "cert": "SSL_CERT_FILE",
    "cache-dir": "UV_CACHE_DIR",
    "no-cache-dir": "UV_NO_CACHE",
}
HARMLESS_SETTINGS = {"timeout", "default-timeout", "disable-pip-version-check", "root-user-action"}
RETRY = "The install failed (pip says why above): check the network and run this again."


class SetupError(Exception):
    pass


def split_arguments(arguments: list[str]) -> tuple[str | None, list[str]]:
    """The choice of torch, and the arguments that are for `course`."""
    words = [w for a in arguments for w in (a.split("=", 1) if a.startswith("--torch=") else [a])]
    if "--torch" not in words:
        return None, words
    at = words.index("--torch")
    if at + 1 == len(words) or words[at + 1] not in TORCH_INDEX:
        raise SetupError("--torch must be followed by cpu or cuda, or by cuda12 for an older GPU.")
    return words[at + 1], words[:at] + words[at + 2 :]


def check_system() -> None:
    way_out = "use Google Colab, or the container in docs/students.md"
    if sys.version_info < (3, 11):  # noqa: UP036 (older Pythons get this far)
        raise SetupError(f"This is Python {sys.version.split()[0]}: install 3.11 or newer.")
    if sys.maxsize < 2**32:
        raise SetupError("This Python is a 32-bit one, and torch is not: install a 64-bit Python.")
    if sys.platform == "darwin" and platform.machine() != "arm64":
        raise SetupError(
            "This Python is for Intel Macs, which torch no longer supports. On Apple silicon,"
            f" install Python for arm64. On an Intel Mac, {way_out}."
        )
    # Some builds of Python report every newer macOS as 10.16.
    if sys.platform == "darwin" and platform.mac_ver()[0].split(".")[0] in ("11", "12", "13"):
        raise SetupError(f"torch needs macOS 14 or newer: update macOS, or {way_out}.")


def fitting_build() -> str:
    """The newest build of torch that this machine's NVIDIA card and driver can run."""
    query = ["nvidia-smi", "--query-gpu=compute_cap,driver_version", "--format=csv,noheader"]
    try:
        answer = subprocess.run(query, capture_output=True, text=True, timeout=20).stdout
    except (OSError, subprocess.SubprocessError):
        return "cpu"
    cards = re.findall(r"^(\d+\.\d+), (\d+)", answer, re.MULTILINE)
    for build, (capability, driver) in CUDA_NEEDS.items():
        if any(float(has) >= capability and int(version) >= driver for has, version in cards):
            return build
    say("The NVIDIA card or its driver is too old for torch: taking the build for the CPU.")
    return "cpu"


def fingerprint() -> str:
    """The folder is part of it, because a virtual environment does not survive a move."""
    files = [(ROOT / name).read_bytes() for name in ("constraints.txt", "pyproject.toml")]
    return hashlib.sha256(b"\0".join([bytes(ROOT), *files])).hexdigest()


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)  # stdout is the command's own


def read_stamp() -> dict[str, Any]:
    try:
        return dict(json.loads(STAMP.read_text(encoding="utf-8")))
    except (OSError, ValueError, TypeError):
        return {}


def succeeds(*command: object) -> bool:
    try:
        return subprocess.run([str(word) for word in command], capture_output=True).returncode == 0
    except OSError:
        return False


def run_step(*command: object, variables: dict[str, str] | None = None) -> bool:
    words, environment = [str(word) for word in command], os.environ | (variables or {})
    return subprocess.call(words, cwd=ROOT, stdout=sys.stderr, env=environment) == 0


def pip_install(*options: str) -> list[object]:
    # Python compiles a module when it is first imported, and most of them never are.
    return [PYTHON, "-m", "pip", "--disable-pip-version-check", "install", "--no-compile", *options]


def install_torch(requirement: str, build: str, *, asked: bool) -> None:
    """Without its dependencies: an older pip cannot read those of PyTorch's own index."""
    alone = ["--no-deps", "--force-reinstall"]  # or pip takes one build of a version for another
    usual_build = "cuda" if sys.platform == "linux" else "cpu"  # the one that PyPI has
    say(f"Installing torch, the {build} build.")
    if build != usual_build and sys.platform != "darwin":
        label = TORCH_INDEX[build].rsplit("/", 1)[1]
        # The sources in the user's own pip configuration come first.
        if "==" in requirement and succeeds(*pip_install(*alone, f"{requirement}+{label}")):
            return
        index = ["--retries", "1", "--index-url", TORCH_INDEX[build]]
        if run_step(*pip_install(*alone, requirement, *index)):
            return
        if asked:
            raise SetupError(RETRY)
        say(f"PyTorch's own index did not answer: taking the {usual_build} build instead.")
    if not run_step(*pip_install(*alone, requirement)):
        raise SetupError(RETRY)


def pip_settings() -> dict[str, str]:
    """What `pip install` would use: a later section overrides an earlier one."""
    query = [str(PYTHON), "-X", "utf8", "-m", "pip", "config", "list"]
    listed = subprocess.run(query, capture_output=True, encoding="utf-8").stdout
    return {
        name: ast.literal_eval(value)
        for section in ("global", "install", ":env:")
        for name, value in re.findall(rf"^{section}\.([\w-]+)=(.*)$", listed, re.MULTILINE)
    }


def install_with_uv(target: str, *, pinned: bool) -> bool:
    """uv saves half a minute. It is used only if it can follow all of the user's pip settings."""
    settings = pip_settings()
    if settings.keys() - UV_VARIABLES.keys() - HARMLESS_SETTINGS or not succeeds(*pip_install(UV)):
        return False
    if pinned:
        settings["constraint"] = settings.get("constraint", "") + " constraints.txt"
    variables = {
        variable: ("," if name == "find-links" else " ").join(settings[name].split())
        for name, variable in UV_VARIABLES.items()
        if name in settings
    }
    like_pip = ["--no-config", "--index-strategy", "unsafe-best-match"]  # all indexes are equal
    command = [PYTHON, "-m", "uv", "pip", "install", "--python", PYTHON, *like_pip, "-e", target]
    return run_step(*command, variables=variables)


def install(stamp: dict[str, Any], choice: str | None, extras: list[str]) -> None:
    """Each finished step is recorded, so that an interrupted install resumes."""
    say("Installing the course into .venv. This takes a minute or two, once.")
    if not succeeds(PYTHON, "-m", "pip", "--version"):
        shutil.rmtree(VENV, ignore_errors=True)
        stamp = {}
        if not run_step(sys.executable, "-m", "venv", VENV):
            raise SetupError("Could not make .venv: on Debian or Ubuntu, install python3-venv.")
    torch, pins = "torch", []
    if sys.version_info[:2] <= PINNED_UP_TO:
        constraints = (ROOT / "constraints.txt").read_text(encoding="utf-8")
        torch = re.findall(r"^torch==\S+", constraints, re.MULTILINE)[0]
        pins = ["-c", "constraints.txt"]
    else:
        say("This Python is newer than the pinned packages: taking the latest.")

    build = choice or fitting_build()
    done: dict[str, Any] = {"torch": choice, "extras": extras}
    if stamp.get("installed") != [torch, build] or choice != stamp.get("torch"):
        STAMP.write_text(json.dumps({"extras": extras}), encoding="utf-8")
        install_torch(torch, build, asked=choice is not None)
    done["installed"] = [torch, build]
    STAMP.write_text(json.dumps(done), encoding="utf-8")
    target = f".[{','.join(extras)}]" if extras else "."
    with_uv = install_with_uv(target, pinned=bool(pins))
    if not with_uv and not run_step(*pip_install(*pins, "-e", target)):
        raise SetupError(RETRY)
    STAMP.write_text(json.dumps(done | {"fingerprint": fingerprint()}), encoding="utf-8")


def main(arguments: list[str]) -> int:
    check_system()
    asked, arguments = split_arguments(arguments)
    if asked and sys.platform == "darwin":
        if asked != "cpu":
            raise SetupError("A Mac has no CUDA, and its torch uses its GPU: leave out --torch.")
        asked = None  # macOS has one build
    stamp = read_stamp()
    choice, had = asked or stamp.get("torch"), stamp.get("extras", [])
    extras = sorted({*had, *(EXTRAS[word] for word in arguments[:1] if word in EXTRAS)})
    changed = choice != stamp.get("torch") or extras != had
    if changed or stamp.get("fingerprint") != fingerprint() or not PYTHON.exists():
        install(stamp, choice, extras)
    return hand_over([str(PYTHON), "-m", "course_lib", *(arguments or ["lab"])])


def hand_over(command: list[str]) -> int:
    # The install compiled nothing, so with this set every kernel would compile torch anew.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    if os.name != "nt":
        os.execv(command[0], command)
    course = subprocess.Popen(command)
    while course.returncode is None:
        with suppress(KeyboardInterrupt):  # the course gets Ctrl-C too, and decides
            course.wait()
    return course.returncode


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except SetupError as error:
        print(f"start.py: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        print("start.py: interrupted. Run it again to finish the install.", file=sys.stderr)
        sys.exit(130)
