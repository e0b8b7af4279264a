"""Grading mutants in worker processes, which are replaced when one hangs or crashes."""

import multiprocessing
import os
import signal
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from multiprocessing.connection import Connection, wait
from typing import Any

import psutil
import torch

from course_lib.errors import CourseError
from course_lib.grading.audit.subject import Subject, compiled

EXTRA_MEMORY = 3 * 2**30  # bytes that a mutant may allocate
WALL_FACTOR = 10  # on a busy machine, this many seconds may pass for one of CPU time


class Fate(Enum):
    CAUGHT = auto()
    STOPPED = auto()  # it hung or crashed, which loses the marks too
    SURVIVED = auto()


@dataclass(frozen=True)
class Job:
    index: int  # of the snippet
    source: str
    cpu_seconds: float


def serve(connection: Connection, subject: Subject | Callable[[], Subject]) -> None:
    """Grade jobs until the connection closes. Without fork, the subject must be loaded first."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends its workers
    sys.stdout = sys.stderr = open(os.devnull, "w", encoding="utf-8")  # noqa: SIM115
    torch.set_num_threads(1)
    if callable(subject):
        subject = subject()
        subject.prepare()
    if sys.platform == "linux":
        limit = psutil.Process().memory_info().vms + EXTRA_MEMORY
        with suppress(ValueError, psutil.Error):  # a lower limit is in force
            psutil.Process().rlimit(psutil.RLIMIT_AS, (limit, limit))
    connection.send(None)
    while True:
        job = connection.recv()
        if sys.platform != "win32":  # the signal ends the process, even inside compiled code
            signal.setitimer(signal.ITIMER_PROF, job.cpu_seconds)
        try:
            is_caught = subject.fault(job.index, compiled(job.source)) is not None
        except (Exception, SystemExit):
            is_caught = True
        connection.send(Fate.CAUGHT if is_caught else Fate.SURVIVED)


class Worker:
    def __init__(self, subject: Subject, load: Callable[[], Subject]) -> None:
        # Fork is unsafe on macOS, and autograd refuses it once it has seen a GPU.
        can_fork = sys.platform == "linux" and not torch.cuda.is_available()
        context: Any = multiprocessing.get_context("fork" if can_fork else "spawn")
        self.connection, other_end = context.Pipe()
        self.process = context.Process(
            target=serve, args=(other_end, subject if can_fork else load), daemon=True
        )
        self.process.start()
        other_end.close()
        self.number: int | None = None  # of its job; None while it starts
        self.deadline = float("inf")

    def give(self, number: int, job: Job) -> None:
        self.number, self.deadline = number, time.monotonic() + WALL_FACTOR * job.cpu_seconds
        self.connection.send(job)

    def result(self) -> Fate | None:
        """Return the fate of its job, or None if it has only just started."""
        with suppress(EOFError, OSError):
            if self.connection.poll():
                return self.connection.recv()
        if self.number is None:
            raise CourseError("A process of the audit could not start: free some memory.")
        return Fate.STOPPED

    def close(self) -> None:
        self.process.kill()
        self.process.join()
        self.connection.close()


def fates(
    jobs: Sequence[Job], subject: Subject, load: Callable[[], Subject], processes: int
) -> Iterator[tuple[int, Fate]]:
    """Yield the number and the fate of each job, in the order in which they end."""
    waiting, workers = deque(enumerate(jobs)), list[Worker]()
    try:
        while waiting or workers:
            while len(workers) < min(processes, len(waiting)):
                workers.append(Worker(subject, load))
            ready = wait([worker.connection for worker in workers], timeout=0.5)
            now = time.monotonic()
            for worker in [w for w in workers if w.connection in ready or w.deadline < now]:
                fate = worker.result()
                if worker.number is not None and fate is not None:
                    yield worker.number, fate
                if waiting and fate is not Fate.STOPPED:
                    worker.give(*waiting.popleft())
                else:
                    workers.remove(worker)
                    worker.close()
    finally:
        for worker in workers:
            worker.close()
