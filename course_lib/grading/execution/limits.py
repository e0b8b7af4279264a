"""What one submission may use, and the watch that holds it to that on any system."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

MEGABYTE = 2**20
FAILURE = ".failure"  # the file in which a forked kernel says why it did not start


@dataclass(frozen=True)
class Limits:
    """A question's own time limit is its `seconds`."""

    cell_seconds: int = 30
    submission_seconds: int = 600
    memory_mb: int = 2000  # beyond what the kernel holds when it starts
    disk_mb: int = 200
    files: int = 2000
    processes: int = 8  # where they can be started at all
    threads: int = 100


class Watch:
    """Called many times a second with the kernel's process. Returns the limit that it broke."""

    def __init__(self, limits: Limits, scratch: Path, *, may_have_children: bool) -> None:
        self.limits, self.scratch, self.may_have_children = limits, scratch, may_have_children
        self.baseline, self.students_turn = 0, False  # what torch needs is not the student's
        self.children: set[psutil.Process] = set()

    def __call__(self, kernel: psutil.Process) -> str | None:
        limits, memory = self.limits, kernel.memory_info().rss
        if not self.students_turn:
            self.baseline = memory
        children = kernel.children(recursive=True) if self.may_have_children else []
        self.children.update(children)
        for child in children:
            with suppress(psutil.Error):
                memory += max(0, child.memory_info().rss - self.baseline)
        count, size = self.disk_use()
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
        return next((reason for reason, is_broken in broken.items() if is_broken), None)

    def disk_use(self) -> tuple[int, int]:
        count, size, folders = 0, 0, [str(self.scratch)]
        while folders and count <= self.limits.files:
            with suppress(OSError), os.scandir(folders.pop()) as entries:
                for entry in entries:
                    count, size = count + 1, size + entry.stat(follow_symlinks=False).st_size
                    folders += [entry.path] if entry.is_dir(follow_symlinks=False) else []
        return count, size

    def end_children(self) -> None:
        """Those that were seen, and any others that work in the scratch folder."""
        if not self.may_have_children:
            return
        for process in psutil.process_iter(["cwd"]):
            inside = Path(process.info["cwd"] or "").is_relative_to(self.scratch)
            if process.pid != os.getpid() and (inside or process in self.children):
                with suppress(psutil.Error):
                    process.kill()
