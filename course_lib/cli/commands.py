"""Each subcommand: call the library, print the result, return the exit status."""

import ast
import json
import os
import subprocess
import sys
import tempfile
from argparse import Namespace
from collections import Counter
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from course_lib.errors import CourseError
from course_lib.files import PACKAGE, absolute_data_folders, course_root, write_atomically


def lab(arguments: Namespace) -> int:
    from jupyterlab.labapp import LabApp

    from course_lib.notebooks.workspace import update_workspace

    folder = course_root() / "notebooks"
    if not arguments.in_place:
        folder = (course_root() if course_root() == PACKAGE.parent else Path.cwd()) / "work"
        for line in update_workspace(folder):
            print(line, flush=True)
    options = [f"--ServerApp.root_dir={folder}", "--LabApp.news_url=None"]
    options += ["--LabApp.default_url=/lab/tree/00_start_here.ipynb"]
    options += ["--no-browser"] * arguments.no_browser
    options += [f"--port={arguments.port}"] if arguments.port else []
    options += ["--allow-root"] * (hasattr(os, "geteuid") and os.geteuid() == 0)  # in a container
    os.environ.update(absolute_data_folders())
    startup = str(PACKAGE / "notebooks" / "kernel_startup.py")
    if os.environ.get("PYTHONSTARTUP", startup) != startup:
        os.environ["COURSE_USERS_STARTUP"] = os.environ["PYTHONSTARTUP"]
    os.environ["PYTHONSTARTUP"] = startup
    with tempfile.TemporaryDirectory(prefix="course-lab-") as settings:
        no_news = {"disabledExtensions": {"@jupyterlab/apputils-extension:announcements": True}}
        write_atomically(Path(settings, "labconfig", "page_config.json"), json.dumps(no_news))
        paths = [settings, os.environ.get("JUPYTER_CONFIG_PATH")]
        os.environ["JUPYTER_CONFIG_PATH"] = os.pathsep.join(filter(None, paths))
        LabApp.launch_instance(options)
    return 0


def init(arguments: Namespace) -> int:
    from course_lib.notebooks.workspace import update_workspace

    print("\n".join(update_workspace(arguments.folder)) or f"{arguments.folder} is up to date")
    return 0


def parse_value(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def run(arguments: Namespace) -> int:
    from course_lib.notebooks.lectures import all_lectures, find_lecture
    from course_lib.notebooks.running import run_lectures

    paths = list(dict.fromkeys(map(find_lecture, arguments.lectures))) or all_lectures()
    parameters = {name: getattr(arguments, name) for name in ("profile", "device", "seed")}
    parameters |= {name: parse_value(value) for name, value in arguments.p}
    if parameters.get("data_file"):  # the kernel starts in the notebook's folder, not in ours
        parameters["data_file"] = str(Path(str(parameters["data_file"])).expanduser().resolve())
    if parameters["device"] not in ("auto", "cpu"):
        from course_lib.devices import choose_device

        choose_device(parameters["device"])
    failed = False
    for summary in run_lectures(
        paths, parameters, arguments.out, strict=arguments.strict, timeout=arguments.timeout
    ):
        claims = Counter(claim["status"] for claim in summary.claims)
        counts = ", ".join(f"{status} {count}" for status, count in claims.items()) or "none"
        print(
            f"{summary.name}: {summary.status} in {summary.seconds:.0f} s, {summary.peak_mb} MB;"
            f" claims: {counts}"
        )
        for line in [f"stand-in for {name}" for name in summary.stand_ins] + summary.problems:
            print(f"    {line}")
        sys.stdout.flush()
        failed |= summary.status == "failed"
    return int(failed)


def train(arguments: Namespace) -> int:
    from course_lib.cli.train import train_task

    done = train_task(**{k: v for k, v in vars(arguments).items() if k != "command"})
    if done is None:
        return 0
    out, trained = done
    for note in trained.notes:
        print(note)
    for name, value in trained.metrics.items():
        print(f"{name}: {round(value, 4) if isinstance(value, float) else value}")
    print(f"saved in {out}")
    return 0


def predict(arguments: Namespace) -> int:
    from course_lib.cli.predict import predict

    print(*predict(**{k: v for k, v in vars(arguments).items() if k != "command"}), sep="\n")
    return 0


def data_list(arguments: Namespace) -> int:
    from course_lib.cli.prefetch import inventory

    for item in inventory():
        print(
            f"{item.name:38}{item.megabytes:7.1f} MB "
            f" {'here' if item.present else 'missing':9}{item.licence}"
        )
    return 0


def data_fetch(arguments: Namespace) -> int:
    from course_lib.cli.prefetch import prefetch

    for name in prefetch(arguments.names, arguments.to):
        print(f"ready: {name}", flush=True)
    return 0


def export(arguments: Namespace) -> int:
    from course_lib.export import export

    for note in export(arguments.out, arguments.url, pdf=not arguments.no_pdf):
        print(note)
    print(f"wrote the site and its slides: open {arguments.out / 'index.html'}")
    return 0


def doctor(arguments: Namespace) -> int:
    from course_lib.cli.doctor import examine

    findings = examine()
    print("\n".join(map(str, findings)))
    return int(any(finding.level == "fault" for finding in findings))


def check_gpu(arguments: Namespace) -> int:
    from course_lib.cli.check_gpu import report

    failed = False
    for finding in report(arguments.device, arguments.lectures):
        print(finding, flush=True)
        failed |= finding.level == "fault"
    return int(failed)


def test(arguments: Namespace) -> int:
    root = course_root()
    if (root / "tests").is_dir():
        if find_spec("pytest") is None:
            raise CourseError("The test tools are not installed: run `python start.py test`.")
        options = ["--quick"] if arguments.quick else []
        return subprocess.call([sys.executable, "-m", "pytest", *options], cwd=root)
    from course_lib.notebooks.lectures import all_lectures

    lectures = all_lectures()[:2] if arguments.quick else all_lectures()
    print(
        f"This copy has no test suite, so {len(lectures)} lectures run in the smoke profile.",
        flush=True,
    )
    command = ["-m", "course_lib", "run", *map(str, lectures), "--profile", "smoke"]
    return subprocess.call([sys.executable, *command])
