"""A process that has imported torch once, and forks a fresh, jailed kernel for each run.

A fork sees all of its parent's memory, so this one is told nothing but folder names. It computes
nothing either, since a fork can hang once torch has started its threads.
"""

import ctypes
import gc
import json
import os
import shutil
import signal
import sys
import tempfile
import traceback
from collections.abc import Iterable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

import psutil

from course_lib.grading.execution import jail
from course_lib.grading.execution.limits import FAILURE, MEGABYTE
from course_lib.grading.execution.server_start import environment, resource_dir_in

PRELOADED = (
    "torch", "ipykernel.kernelapp", "ipykernel.ipkernel", "ipykernel.debugger",
    "ipykernel.comm", "IPython.core.completerlib", "IPython.extensions.storemagic", "pyseccomp",
    "course_lib.grading.execution.in_kernel", "course_lib.layers", "numpy.random",
    "numpy.ctypeslib", "IPython.core.oinspect", "IPython.utils.wildcard", "faulthandler",
    "importlib.readers", "tornado.platform.asyncio", "torch.utils._device",
    "course_lib.grading.probing",
)  # fmt: skip
KERNEL_OPTIONS = {
    "HistoryManager": {"enabled": False},
    "IPKernelApp": {"capture_fd_output": False},
    "InteractiveShell": {"xmode": "Minimal"},
}


def works(mechanism: str) -> bool:
    """Test whether an isolation mechanism works here, in a child, since it cannot be undone."""
    if (pid := os.fork()) == 0:
        with suppress(BaseException):
            jail.MECHANISMS[mechanism][0](Path.cwd())
            os._exit(0)
        os._exit(1)
    return os.waitpid(pid, 0)[1] == 0


def become_kernel(order: dict[str, Any]) -> NoReturn:
    """Turn this forked process into a jailed IPython kernel.

    If a guard fails here, the kernel never starts, which counts as the grader's fault.
    """
    try:
        from ipykernel.kernelapp import IPKernelApp
        from traitlets.config import Config

        os.setsid()
        with suppress(OSError):  # when memory runs out, the system ends this and not the grader
            Path("/proc/self/oom_score_adj").write_text("1000", encoding="ascii")
        if order["user"]:  # first, since a change of user clears the next setting
            jail.become(order["user"], Path(order["scratch"]))
        ctypes.CDLL(None).prctl(jail.PR_SET_PDEATHSIG, signal.SIGKILL)
        for stream in (0, 1, 2):
            os.dup2(os.open(os.devnull, os.O_RDWR), stream)
        os.chdir(order["scratch"])
        os.environ.update(order["environment"])
        tempfile.tempdir = None
        jail.set_resource_limits(order["memory_mb"] * MEGABYTE, order["disk_mb"] * MEGABYTE)
        for mechanism in order["mechanisms"]:
            jail.MECHANISMS[mechanism][0](Path(order["scratch"]), Path(order["resource_dir"]))
        app = IPKernelApp.instance(
            config=Config(KERNEL_OPTIONS), connection_file=order["connection_file"]
        )
        vars(app)["parse_command_line"] = lambda argv: None  # building its parser is slow
        app.initialize([])
        app.start()
    except BaseException:
        Path(order["scratch"], FAILURE).write_text(traceback.format_exc(), encoding="utf-8")
    finally:
        os._exit(1)


def end_descendants() -> None:
    """Kill every process that this server or its kernels started.

    Orphans come back to this process, so none can hide by leaving its parent or its group.
    """
    while True:
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                process.kill()
        try:
            os.wait()
        except ChildProcessError:
            return


def preload(modules: Iterable[str]) -> None:
    for name in modules:
        with suppress(Exception):
            import_module(name)


def fork_twin(home: str, orders: int, replies: int) -> None:
    """Fork a second server, which then need not import torch. It talks through these two pipes.

    It is forked twice, so that it is no descendant of this server, which kills those.
    """
    if (pid := os.fork()) == 0:
        try:
            if os.fork() == 0:
                os.setsid()
                for pipe, stream in ((orders, 0), (replies, 1)):
                    os.dup2(pipe, stream)
                    os.close(pipe)
                os.chdir(home)
                os.environ.update(environment(Path(home), resource_dir_in(home)))
                tempfile.tempdir = None
                serve(home)
        finally:
            os._exit(0)
    os.waitpid(pid, 0)
    os.close(orders)
    os.close(replies)


def serve(home: str) -> None:
    """Start and end kernels, as the grader orders on standard input.

    The first line of input names more modules to import.

    Each later one starts a kernel or, if it is `null`, ends the one that is running.
    """
    preload(json.loads(sys.stdin.readline() or "[]"))
    with suppress(Exception):  # its first use runs a program, which a jailed kernel cannot
        import_module("py_landlock.landlock_sys").get_abi_version()
    ctypes.CDLL(None).prctl(jail.PR_SET_CHILD_SUBREAPER, 1)
    gc.freeze()  # or a child's garbage collector would copy every page that it inherits
    gc.enable()
    try:
        print(json.dumps([name for name in jail.MECHANISMS if works(name)]), flush=True)
        for line in sys.stdin:
            order, pid = json.loads(line), 0
            if order is None:
                end_descendants()
            elif (pid := os.fork()) == 0:
                become_kernel(order)
            print(pid, flush=True)
    finally:
        end_descendants()
        shutil.rmtree(home, ignore_errors=True)  # the grader may have been killed
        os._exit(0)


def main(home: str, *twin: str) -> None:
    gc.disable()  # importing makes millions of objects, and no garbage
    sys.modules["debugpy"] = None  # type: ignore[assignment]  # or each kernel sets up a debugger
    preload(PRELOADED)
    del sys.modules["debugpy"]
    if twin:
        del sys.argv[2:]  # a student's argparse must see the same with any --jobs
        fork_twin(twin[0], int(twin[1]), int(twin[2]))
    serve(home)


if __name__ == "__main__":
    main(*sys.argv[1:])
