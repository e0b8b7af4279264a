"""What one submission may use, and the watcher that enforces it on any system."""

import math
import os
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from course_lib.grading.result import Cause

MEGABYTE = 2**20
IDLE_SHARE = 0.02  # of a core; a kernel that only answers heartbeats uses less
FAILURE = ".failure"  # the file in which a forked kernel says why it did not start
PATIENCE = 20  # a limit of CPU time may take this many times as long on the clock
BUSY = 3  # with less than one part in this many of a core, the same work may need more CPU time


@dataclass(frozen=True)
class Limits:
    """Seconds are CPU time, plus any time spent asleep. A question's own limit is its `seconds`."""

    cell_seconds: int = 30
    submission_seconds: int = 600
    memory_mb: int = 2000  # beyond what the kernel holds when it starts
    disk_mb: int = 200
    files: int = 2000
    processes: int = 8  # where they can be started at all
    threads: int = 100
    deadline: float = math.inf  # as `time.time()`, where a platform ends the whole run


@dataclass(frozen=True)
class Stop:
    cause: Cause
    text: str  # completes "Your code ..."


TOO_BUSY = Stop(Cause.BUSY_MACHINE, "could not finish on the grader's busy machine")


@dataclass
class Budget:
    """The time of one submission, over all its kernels."""

    limits: Limits
    spent: float = 0.0
    started: float = field(default_factory=time.monotonic)

    def used_up(self) -> Stop | None:
        seconds = self.limits.submission_seconds
        if self.spent >= seconds:
            return Stop(Cause.LIMIT, f"came after the notebook had used all its {seconds} seconds")
        too_long = time.monotonic() - self.started > PATIENCE * seconds
        return TOO_BUSY if too_long or time.time() > self.limits.deadline else None


class LimitWatcher:
    """Called many times a second with the kernel's process. Keeps the first limit that it broke."""

    def __init__(self, budget: Budget, scratch: Path, *, may_have_children: bool) -> None:
        self.budget, self.limits, self.scratch = budget, budget.limits, scratch
        self.may_have_children = may_have_children
        self.baseline, self.students_turn = 0, False  # what torch needs is not the student's
        self.files_before = self.disk_use(math.inf)  # nor are the homework's own files
        self.children: set[psutil.Process] = set()
        self.stop: Stop | None = None
        self.looking = threading.Lock()  # it is called from two threads
        self.cpu, self.last_look = 0.0, time.monotonic()
        self.reports_sleep, self.window = False, (self.last_look, 0.0)
        self.begin_cell(math.inf)

    def begin_cell(self, seconds: float) -> None:
        self.cell_began, self.cell_spent, self.cell_seconds = time.monotonic(), 0.0, seconds

    def __call__(self, kernel: psutil.Process) -> str | None:
        children = kernel.children(recursive=True) if self.may_have_children else []
        self.children.update(children)
        with self.looking:
            self.stop = (
                self.stop or self.too_slow(kernel, children) or self.too_large(kernel, children)
            )
        return self.stop.text if self.stop else None

    def too_slow(self, kernel: psutil.Process, children: list[psutil.Process]) -> Stop | None:
        """Check the time limits. Time spent waiting for a core is not counted."""
        cpu, now = sum(kernel.cpu_times()[:4]), time.monotonic()
        for child in children:
            with suppress(psutil.Error):
                cpu += sum(child.cpu_times()[:2])
        sleeping = kernel.status() == psutil.STATUS_SLEEPING
        self.reports_sleep |= sleeping
        asleep = sleeping and cpu <= self.cpu
        spent = min(now - self.last_look, 0.2) if asleep else max(0.0, cpu - self.cpu)
        spent += 0 if self.reports_sleep else self.idle_seconds(cpu, now)
        self.cpu, self.last_look = cpu, now
        if not self.students_turn:
            return None
        self.cell_spent += spent
        self.budget.spent += spent
        if self.cell_spent > self.cell_seconds:
            busy = now - self.cell_began > BUSY * self.cell_spent
            text = f"did not finish within {self.cell_seconds} seconds"
            return Stop(Cause.BUSY_MACHINE if busy else Cause.LIMIT, text)
        return self.budget.used_up()

    def idle_seconds(self, cpu: float, now: float) -> float:
        """Count a second with almost no CPU time as sleep, which Windows and macOS never report."""
        began, cpu_then = self.window
        if now - began < 1:
            return 0.0
        self.window = now, cpu
        return min(now - began, 1.2) if cpu - cpu_then < IDLE_SHARE * (now - began) else 0.0

    def too_large(self, kernel: psutil.Process, children: list[psutil.Process]) -> Stop | None:
        """Check the limits on memory, disk, processes and threads."""
        limits, memory = self.limits, kernel.memory_info().rss
        if not self.students_turn:
            self.baseline = memory
        for child in children:
            with suppress(psutil.Error):
                memory += max(0, child.memory_info().rss - self.baseline)
        count, size = self.disk_use(limits.files + self.files_before[0])
        count, size = count - self.files_before[0], size - self.files_before[1]
        broken = {
            f"used more than {limits.memory_mb:,} MB of memory": (
                memory - self.baseline > limits.memory_mb * MEGABYTE
            ),
            f"wrote more than {limits.disk_mb} MB or {limits.files:,} files": (
                size > limits.disk_mb * MEGABYTE or count > limits.files
            ),
            f"started more than {limits.processes} processes": len(children) > limits.processes,
            f"started more than {limits.threads} threads": kernel.num_threads() > limits.threads,
        }
        return next((Stop(Cause.LIMIT, text) for text, over in broken.items() if over), None)

    def disk_use(self, most_files: float) -> tuple[int, int]:
        count, size, folders = 0, 0, [str(self.scratch)]
        while folders and count <= most_files:
            with suppress(OSError), os.scandir(folders.pop()) as entries:
                for entry in entries:
                    count, size = count + 1, size + entry.stat(follow_symlinks=False).st_size
                    folders += [entry.path] if entry.is_dir(follow_symlinks=False) else []
        return count, size

    def end_children(self) -> None:
        """Kill the child processes that were seen, and any that work in the scratch folder."""
        if not self.may_have_children:
            return
        for process in psutil.process_iter(["cwd"]):
            inside = Path(process.info["cwd"] or "").is_relative_to(self.scratch)
            if process.pid != os.getpid() and (inside or process in self.children):
                with suppress(psutil.Error):
                    process.kill()
