"""Letting Jupyter's client use a kernel that another process forks, in place of starting one."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from queue import Empty
from typing import Any

import psutil
from jupyter_client.asynchronous import AsyncKernelClient
from jupyter_client.manager import AsyncKernelManager
from jupyter_client.provisioning import LocalProvisioner

SOCKETS = 5


class ForkedProcess:
    """As much of `Popen` as Jupyter needs. Its pid stays taken until the parent reaps it."""

    stdin = stdout = stderr = None

    def __init__(self, pid: int) -> None:
        self.pid, self.process = pid, psutil.Process(pid)
        self.killed = False  # Jupyter would sleep before it asked again

    def poll(self) -> int | None:
        with suppress(psutil.Error):
            if not self.killed and self.process.status() != psutil.STATUS_ZOMBIE:
                return None
        return 1

    def wait(self) -> int:
        return 1

    def kill(self, signal: int | None = None) -> None:
        """Whatever the signal: nothing is ever wanted of a kernel that is being stopped."""
        self.killed = True
        with suppress(psutil.Error):
            self.process.kill()

    terminate = send_signal = kill


class PromptClient(AsyncKernelClient):
    """A client with only the two channels that running cells needs."""

    def start_channels(self, *arguments: Any, **options: Any) -> None:
        super().start_channels(stdin=False, hb=False, control=False)

    def stop_channels(self) -> None:
        """The usual client would open the other channels here, to ask whether they are open."""
        self.shell_channel.stop()
        self.iopub_channel.stop()
        self.context.destroy(linger=0)

    async def wait_for_ready(self, timeout: float | None = None) -> None:
        """Ready as soon as a message is heard. The usual client then waits for silence too."""
        deadline = time.monotonic() + (timeout or 60)
        while await self.is_alive() and time.monotonic() < deadline:
            self.kernel_info()
            with suppress(Empty):
                await self.iopub_channel.get_msg(timeout=0.05)
                return
        raise RuntimeError("it died or stayed silent")


def use_forked_kernel(
    manager: AsyncKernelManager, fork: Callable[[str], int], folder: Path
) -> None:
    """It talks through sockets in `folder`, so that it needs no network."""

    class Provisioner(LocalProvisioner):
        async def launch_kernel(self, cmd: list[str], **kwargs: Any) -> Any:
            self.process: Any = ForkedProcess(fork(manager.connection_file))
            self.pid = self.process.pid
            # Connecting before the sockets exist would mean waiting for a second try.
            deadline = time.monotonic() + 1
            while len(list(folder.glob(".k-*"))) < SOCKETS and time.monotonic() < deadline:
                await asyncio.sleep(0.005)
            return self.connection_info

    manager.transport, manager.ip, manager.cache_ports = "ipc", str(folder / ".k"), False
    manager.client_factory = PromptClient
    manager.connection_file = str(folder / ".kernel.json")
    manager.provisioner = Provisioner(kernel_spec=manager.kernel_spec, parent=manager)
