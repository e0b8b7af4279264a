"""`course doctor`: what this machine has, and the remedy for whatever is wrong."""

import os
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from course_lib.errors import CourseError
from course_lib.files import course_root
from course_lib.settings import read_toml

REINSTALL = "delete the .venv folder and run `python start.py` again"


@dataclass
class Finding:
    level: str  # ok, note or fault
    topic: str
    text: str

    def __str__(self) -> str:
        return f"{self.level:6}{self.topic:11}{self.text}"


def versions() -> Iterator[Finding]:
    yield Finding(
        "ok", "python", f"{platform.python_version()} on {platform.system()} {platform.machine()}"
    )
    found = {}
    try:
        requirements = metadata.requires("transformers-course") or []
    except metadata.PackageNotFoundError:  # it runs from its folder, as on a cluster's own image
        requirements = read_toml(course_root() / "pyproject.toml")["project"]["dependencies"]
    for requirement in requirements:
        name = re.split(r"[^\w-]", requirement)[0]
        try:
            if "extra ==" not in requirement and (
                "linux" not in requirement or sys.platform == "linux"
            ):
                found[name] = metadata.version(name)
        except metadata.PackageNotFoundError:
            yield Finding("fault", "packages", f"{name} is not installed: {REINSTALL}")
    shown = [
        f"{name} {found[name]}" for name in ("torch", "transformers", "jupyterlab") if name in found
    ]
    yield Finding("ok", "packages", ", ".join(shown))


def has_nvidia_gpu() -> bool:
    tool = shutil.which("nvidia-smi")
    try:
        return tool is not None and b"GPU" in subprocess.check_output([tool, "-L"], timeout=10)
    except (OSError, subprocess.SubprocessError):
        return False


def device() -> Iterator[Finding]:
    import psutil
    import torch

    from course_lib.devices import REMEDY, choose_device, fault_of, use_bfloat16

    chosen = choose_device(os.environ.get("COURSE_DEVICE", "auto"))
    precision = "mixed precision" if use_bfloat16(chosen) else "float32"
    yield Finding("ok", "device", f"{chosen}, {torch.get_num_threads()} CPU threads, {precision}")
    if torch.cuda.device_count() and (fault := fault_of("cuda:0")):
        yield Finding("note", "device", f"the NVIDIA GPU does not work: {fault}. {REMEDY}")
    elif has_nvidia_gpu() and not torch.cuda.is_available():
        remedy = REMEDY if torch.version.cuda else "Run `python start.py --torch cuda`."
        yield Finding("note", "device", f"there is an NVIDIA GPU that torch cannot use. {remedy}")
    gigabytes = psutil.virtual_memory().total / 2**30
    advice = "" if gigabytes >= 6 else ": lectures take up to 4 GB, so close other programs"
    yield Finding("note" if advice else "ok", "memory", f"{gigabytes:.0f} GB{advice}")


def data() -> Iterator[Finding]:
    from course_lib.cli.prefetch import inventory
    from course_lib.datasets.catalogue import entries
    from course_lib.datasets.download import data_folder, mirror, verify

    for entry in entries().values():
        if (data_folder() / entry.file).exists():
            verify(entry, data_folder() / entry.file)
    items = inventory()
    here = sum(item.present for item in items)
    text = f"{here} of {len(items)} data sets and checkpoints are here"
    if here == len(items):
        yield Finding("ok", "data", text)
    elif mirror():
        yield Finding(
            "note", "data", f"{text}: `course data fetch --to FOLDER` fills the COURSE_DATA folder"
        )
    else:
        yield Finding(
            "note", "data", f"{text}: the rest come on first use, or now with `course data fetch`"
        )


def kernel() -> Iterator[Finding]:
    from course_lib.notebooks.execution import execute
    from course_lib.notebooks.io import new_notebook

    run = execute(
        new_notebook(["import course_lib"]),
        folder=Path.home(),
        environment=os.environ,
        timeouts=[60],
    )
    if run.reason:
        yield Finding("fault", "kernel", f"importing course_lib {run.reason}: {REINSTALL}")
    else:
        yield Finding("ok", "kernel", "Jupyter's kernel starts and finds course_lib")


def isolation() -> Iterator[Finding]:
    from course_lib.grading.execution.sandbox import Sandbox, describe_isolation, isolation_warning

    with Sandbox() as sandbox:
        guards = sandbox.guards()
    warning = isolation_warning(guards)
    remedy = f". {warning} So `course grade` refuses here: see docs/grading.md." if warning else ""
    yield Finding("note" if warning else "ok", "isolation", describe_isolation(guards) + remedy)


def examine(
    checks: tuple[Callable[[], Iterator[Finding]], ...] = (
        versions,
        device,
        data,
        kernel,
        isolation,
    ),
) -> list[Finding]:
    findings: list[Finding] = []
    for check in checks:
        try:
            findings.extend(check())
        except CourseError as error:
            findings.append(Finding("fault", check.__name__, str(error)))
        except (ImportError, OSError) as error:
            findings.append(Finding("fault", check.__name__, f"{error}: {REINSTALL}"))
    return findings
