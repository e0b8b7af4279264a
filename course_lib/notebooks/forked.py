"""Letting Jupyter's client use a kernel that another process forks, in place of starting one."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
from jupyter_client.manager import AsyncKernelManager
from jupyter_client.provisioning import LocalProvisioner


class ForkedProcess:
    """As much of `Popen` as Jupyter needs. Its pid stays taken until the parent reaps it."""

    stdin = stdout = stderr = None

    def __init__(self, pid: int) -> None:
        self.pid, self.process = pid, psutil.Process(pid)

    def poll(self) -> int | None:
        with suppress(psutil.Error):
            if self.process.status() != psutil.STATUS_ZOMBIE:
                return None
        return 1

    def wait(self) -> int:
        return 1

    def send_signal(self, signal: int) -> None:
        with suppress(psutil.Error):
            self.process.send_signal(signal)

    def kill(self) -> None:
        with suppress(psutil.Error):
            self.process.kill()

    terminate = kill


def use_forked_kernel(
    manager: AsyncKernelManager, fork: Callable[[str], int], folder: Path
) -> None:
    """It talks through sockets in `folder`, so that it needs no network."""

    class Provisioner(LocalProvisioner):
        async def launch_kernel(self, cmd: list[str], **kwargs: Any) -> Any:
            self.process: Any = ForkedProcess(fork(manager.connection_file))
            self.pid = self.process.pid
            return self.connection_info

    manager.transport, manager.ip, manager.cache_ports = "ipc", str(folder / ".k"), False
    manager.connection_file = str(folder / ".kernel.json")
    manager.provisioner = Provisioner(kernel_spec=manager.kernel_spec, parent=manager)
