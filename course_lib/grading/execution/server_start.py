"""Starting a fork server. This imports nothing heavy, so one can start while the grader does."""

import os
import select
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from course_lib.files import PACKAGE
from course_lib.grading.execution.temp_folder import TemporaryFolder
from course_lib.progress import UNATTENDED

PASSED_ON = ("PATH", "LANG", "LC_ALL", "SYSTEMROOT", "WINDIR", "LD_LIBRARY_PATH")
CAN_FORK = sys.platform == "linux"


class TwinServer:
    """As much of `Popen` as a sandbox needs, for a server that another server has forked."""

    def __init__(self, orders: int, replies: int) -> None:
        self.stdin = os.fdopen(orders, "w", encoding="utf-8")
        self.stdout = os.fdopen(replies, encoding="utf-8")

    def poll(self) -> int | None:
        """Return None while it runs, which is while its end of the pipe is open."""
        hang_ups = select.poll()
        hang_ups.register(self.stdout, select.POLLHUP)
        return 1 if hang_ups.poll(0) else None

    def communicate(self) -> None:
        """End its input, and wait until it has ended its kernels and itself."""
        with self.stdout:
            with suppress(BrokenPipeError):
                self.stdin.close()
            self.stdout.read()


Server = subprocess.Popen[str] | TwinServer


@dataclass
class StartedServer:
    home: TemporaryFolder
    server: Server


def resource_dir_in(home: str) -> Path:
    """Return the folder in which the kernels find the homework's resources."""
    return Path(home, "resources").resolve()


def environment(scratch: Path, resources: Path) -> dict[str, str]:
    homes = ("HOME", "USERPROFILE", "TMPDIR", "TEMP", "TMP")
    ones = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MALLOC_ARENA_MAX", "HF_HUB_OFFLINE")
    return (
        {name: os.environ[name] for name in PASSED_ON if name in os.environ}
        | dict.fromkeys(homes, str(scratch))
        | dict.fromkeys((*ones, "PYTHONUTF8", "PYTHONDONTWRITEBYTECODE", UNATTENDED), "1")
        | {"PYTHONPATH": str(PACKAGE.parent), "USER": "student", "CUDA_VISIBLE_DEVICES": ""}
        | {"PYTHONHASHSEED": "0", "MPLBACKEND": "agg", "TOKENIZERS_PARALLELISM": "false"}
        | {"COURSE_DATA": str(resources / "data"), "HF_HUB_CACHE": str(resources / "hub")}
    )


def start_server(
    home: TemporaryFolder, twin_home: str = "", twin_pipes: Sequence[int] = ()
) -> subprocess.Popen[str]:
    twin = [twin_home, *map(str, twin_pipes)] if twin_home else []
    return subprocess.Popen(
        [sys.executable, "-m", "course_lib.grading.execution.forkserver", home.name, *twin],
        pass_fds=twin_pipes,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        cwd=home.name,
        env=environment(Path(home.name), resource_dir_in(home.name)),
        start_new_session=True,  # Ctrl-C must not kill a kernel, which would look like a crash
    )


def start_servers(*, two: bool) -> list[StartedServer]:
    """Start one fork server, or two for the price of one import of torch."""
    home = TemporaryFolder()
    if not two:
        return [StartedServer(home, start_server(home))]
    twin_home, (its_input, orders), (replies, its_output) = TemporaryFolder(), os.pipe(), os.pipe()
    first = start_server(home, twin_home.name, (its_input, its_output))
    os.close(its_input)
    os.close(its_output)
    # Sandboxes take from the end, so the first is never killed while its twin is needed.
    return [StartedServer(twin_home, TwinServer(orders, replies)), StartedServer(home, first)]


@contextmanager
def started_early(count: int) -> Iterator[list[StartedServer]]:
    """Start up to two servers for sandboxes to take from the list, and end those that are left."""
    waiting = start_servers(two=count > 1) if CAN_FORK else []
    try:
        yield waiting
    finally:
        for unused in reversed(waiting):
            if isinstance(unused.server, subprocess.Popen):
                unused.server.kill()
            unused.server.communicate()
            unused.home.cleanup()
