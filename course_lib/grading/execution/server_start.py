"""Starting a fork server. This imports nothing heavy, so one can start while the grader does."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from course_lib.files import PACKAGE
from course_lib.grading.execution.temp_folder import TemporaryFolder
from course_lib.progress import UNATTENDED

PASSED_ON = ("PATH", "LANG", "LC_ALL", "SYSTEMROOT", "WINDIR", "LD_LIBRARY_PATH")
CAN_FORK = sys.platform == "linux"


@dataclass
class StartedServer:
    home: TemporaryFolder
    server: subprocess.Popen[str]


def resource_dir_in(home: TemporaryFolder) -> Path:
    """Return the folder in which the kernels find the homework's resources."""
    return Path(home.name, "resources").resolve()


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


def start_server(home: TemporaryFolder) -> subprocess.Popen[str]:
    return subprocess.Popen(
        [sys.executable, "-m", "course_lib.grading.execution.forkserver", home.name],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        cwd=home.name,
        env=environment(Path(home.name), resource_dir_in(home)),
        start_new_session=True,  # Ctrl-C must not kill a kernel, which would look like a crash
    )


@contextmanager
def started_early(count: int) -> Iterator[list[StartedServer]]:
    """Start fork servers for sandboxes to take from the list, and end those that are left."""
    homes = [TemporaryFolder() for _ in range(count * CAN_FORK)]
    waiting = [StartedServer(home, start_server(home)) for home in homes]
    try:
        yield waiting
    finally:
        for unused in waiting:
            unused.server.kill()
            unused.server.communicate()
            unused.home.cleanup()
