"""One hw1 class, graded by `course grade` and by nbgrader on the same cores.

python benchmarks/grading.py [--students 30] [--large 300]

It needs `pip install nbgrader`.
"""

import argparse
import copy
import csv
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell

from course_lib.grading.loading import load_homework
from course_lib.grading.questions.checks import pack
from course_lib.grading.questions.homework import Homework
from course_lib.grading.questions.key import make_key
from course_lib.grading.release.handout import make_handout
from course_lib.notebooks.io import write_notebook

CORES = 2
# nbgrader awards a cell's points unless it raises, and our visible checks never raise.
RAISING_CHECK = """\
from course_lib.grading import Checks
def check(name, answer, checks=Checks("{packed}")):
    assert checks(name, answer).tone == "good"
"""
SLIP = ("weights * survives / (1 - p)", "weights * survives")


def with_slip(notebook: NotebookNode, student: int) -> NotebookNode:
    """Every third student makes one mistake, and no two files are the same."""
    notebook = copy.deepcopy(notebook)
    for cell in notebook.cells if student % 3 == 0 else ():
        cell.source = cell.source.replace(*SLIP)
    notebook.cells.append(new_code_cell(f"student = {student}"))
    return notebook


def timed(commands: Sequence[Sequence[object]], folders: Sequence[Path]) -> tuple[float, float]:
    """Run them side by side. Returns the seconds, and the first one's own peak memory in MB."""
    quiet = os.environ | {"OMP_NUM_THREADS": "1", "COURSE_SECRET": "benchmark"}
    started, peak = time.perf_counter(), 0.0
    running = [
        psutil.Popen(
            list(map(str, command)),
            cwd=folder,
            env=quiet,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        for command, folder in zip(commands, folders, strict=True)
    ]
    while any(process.poll() is None for process in running):
        with suppress(psutil.Error):
            peak = max(peak, running[0].memory_info().rss / 2**20)
        time.sleep(0.05)
    if any(process.returncode for process in running):
        raise SystemExit(f"This failed: {' '.join(map(str, commands[0]))}")
    return time.perf_counter() - started, peak


def full_marks(file: Path) -> list[bool]:
    with file.open(encoding="utf-8", newline="") as table:
        scores = [float(row["score"]) for row in csv.DictReader(table)]
    return [score == max(scores) for score in scores]


def ours(homework: Homework, students: int, folder: Path) -> tuple[float, float, list[bool]]:
    worked = make_handout(homework, [make_key(q) for q in homework.questions], solved=True)
    for number in range(students):
        write_notebook(with_slip(worked, number), folder / "in" / f"s{number:03}.ipynb")
    command = [sys.executable, "-m", "course_lib", "grade", homework.folder, "in", "--out", "out"]
    seconds, peak = timed([[*command, "--jobs", CORES]], [folder])
    return seconds, peak, full_marks(folder / "out" / "gradebook.csv")


def theirs(
    homework: Homework, students: int, folder: Path, nbgrader: Path
) -> tuple[float, list[bool]]:
    """It has no parallel mode, so each core gets a course folder with its share of the class."""
    master = copy.deepcopy(homework.master)
    packed = pack([make_key(question, "benchmark") for question in homework.questions])
    master.cells.insert(1, new_code_cell(RAISING_CHECK.format(packed=packed)))
    courses = [folder / str(core) for core in range(CORES)]
    for number in range(students):
        course = courses[number * CORES // students]
        write_notebook(with_slip(master, number), course / f"submitted/s{number:03}/hw/hw.ipynb")
    for course in courses:
        write_notebook(master, course / "source/hw/hw.ipynb")
    timed([[nbgrader, "generate_assignment", "hw"]] * CORES, courses)
    seconds, _ = timed([[nbgrader, "autograde", "hw"]] * CORES, courses)
    timed([[nbgrader, "export"]] * CORES, courses)
    return seconds, [full for course in courses for full in full_marks(course / "grades.csv")]


def accept_every_master(folder: Path, nbgrader: Path) -> None:
    for number in range(1, 8):
        homework = load_homework(f"hw{number}")
        write_notebook(homework.master, folder / "source/all" / f"{homework.name}.ipynb")
    timed([[nbgrader, "generate_assignment", "all"]], [folder])
    print(
        f"nbgrader released {len(list(folder.glob('release/all/*.ipynb')))} of our masters,"
        " unchanged"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--students", type=int, default=30)
    parser.add_argument("--large", type=int, default=300, help="the class that shows the growth")
    parser.add_argument("--rounds", type=int, default=3)
    options, homework = parser.parse_args(), load_homework("hw1")
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        nbgrader = Path(sys.executable).with_name("nbgrader")
        os.environ["PATH"] = f"{nbgrader.parent}{os.pathsep}{os.environ['PATH']}"  # for its kernels
        accept_every_master(root / "masters", nbgrader)
        rounds = []
        for turn in range(options.rounds):
            seconds, peak, right = ours(homework, options.students, root / f"ours{turn}")
            peer_seconds, peer_right = theirs(
                homework, options.students, root / f"theirs{turn}", nbgrader
            )
            if right != peer_right or all(right):
                raise SystemExit("The two graders disagree about who made the mistake.")
            rounds.append((seconds, peer_seconds, peak))
        seconds, peer_seconds, peak = map(statistics.median, zip(*rounds, strict=True))
        large_seconds, large_peak, _ = ours(homework, options.large, root / "large")

    rows = [
        ("nbgrader", options.students, peer_seconds, ""),
        ("ours", options.students, seconds, f", {peak:.0f} MB"),
        ("ours", options.large, large_seconds, f", {large_peak:.0f} MB"),
    ]
    for grader, count, spent, memory in rows:
        print(f"{grader}: {count} in {spent:.1f} s, {60 * count / spent:.0f} a minute{memory}")
    print(f"ratio at {options.students} submissions: {peer_seconds / seconds:.1f}")


if __name__ == "__main__":
    main()
