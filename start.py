"""Install the course into .venv, then run `course ARGS`. With no arguments, open the course.

    python start.py                            open JupyterLab
    python start.py test                       run the tests
    python start.py --torch cpu|cuda|cuda12    take that build of torch, and not the one that fits

It needs Python 3.11 or newer, and nothing else.
"""

from __future__ import annotations

import hashlib
import json
import math
import os
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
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
# The lowest and the highest compute capability that a build has kernels for, and its oldest driver.
# The capabilities are those of PYTORCH_RELEASES_CODE_CC in torch/cuda/__init__.py.
CUDA_NEEDS = {"cuda": (7.5, math.inf, 580), "cuda12": (5.0, 9.0, 525)}
# Installed on first use.
EXTRAS = {"test": "dev", "check-gpu": "dev", "export": "site", "exam": "exams"}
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
    # platform.machine() names the CPU, so it says ARM64 for an emulated x64 Python too.
    if sysconfig.get_platform() == "win-arm64":
        raise SetupError(
            "This Python is for ARM64 Windows, and PyPI has no torch for it. Install Python with"
            f' the "Windows installer (64-bit)", which Windows 11 runs on ARM too, or {way_out}.'
        )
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
    found = re.findall(r"^(\d+\.\d+), (\d+)", answer, re.MULTILINE)
    cards = [(float(capability), int(driver)) for capability, driver in found]
    drivers_needed = []
    for build, (lowest, highest, oldest_driver) in CUDA_NEEDS.items():
        for capability, driver in cards:
            if lowest <= capability <= highest:
                if driver >= oldest_driver:
                    return build
                drivers_needed.append((oldest_driver, build))
    if drivers_needed:
        oldest_driver, build = drivers_needed[0]
        say(
            "The NVIDIA driver is too old for torch on this card: taking the build for the CPU. To"
            f" use the card, install driver {oldest_driver} or newer, and then run"
            f" `python start.py --torch {build}`."
        )
    else:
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


def run_step(*command: object) -> bool:
    return subprocess.call([str(word) for word in command], cwd=ROOT, stdout=sys.stderr) == 0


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
    if not run_step(*pip_install(*pins, "-e", target)):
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
