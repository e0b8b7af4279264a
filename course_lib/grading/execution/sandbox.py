"""Where a submission's kernels come from: the fork server on Linux, and a cold start elsewhere."""

import json
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from nbformat import NotebookNode

from course_lib.grading.execution import jail
from course_lib.grading.execution.limits import (
    FAILURE,
    PATIENCE,
    TOO_BUSY,
    Budget,
    Limits,
    LimitWatcher,
    Stop,
)
from course_lib.grading.execution.resources import Resources, copy_for_kernels
from course_lib.grading.execution.server_start import (
    CAN_FORK,
    Server,
    StartedServer,
    environment,
    resource_dir_in,
    start_server,
)
from course_lib.grading.execution.temp_folder import TemporaryFolder
from course_lib.grading.result import Cause
from course_lib.notebooks.execution import Hooks, KernelDidNotStart, execute

START_SECONDS = 300
SLOW_IMPORTS = ("matplotlib.pyplot", "pandas")
FOR_CHECKPOINTS = [  # seconds of imports, which each kernel would otherwise repeat
    "course_lib.pretrained",
    "transformers.modeling_utils",
    "transformers.models.auto.modeling_auto",
    "transformers.models.auto.tokenization_auto",
]


class Sandbox:
    """Runs one notebook at a time. `private` names what student code must not be able to read."""

    def __init__(
        self,
        limits: Limits | None = None,
        private: Sequence[Path] = (),
        *,
        optimizers: bool = False,
        user: str | None = None,  # for a grader that runs as root
        resources: Resources | None = None,
        code: str = "",  # the master's, whose slow imports are then made only once
        started: StartedServer | None = None,
    ) -> None:
        self.limits, self.private, self.user = limits or Limits(), private, user
        self.home = started.home if started else TemporaryFolder()
        if user:
            os.chmod(self.home.name, 0o711)
        self.extras = ["torch._dynamo"] * optimizers  # the first optimizer spends seconds on it
        self.resources = resources or Resources()
        self.extras += FOR_CHECKPOINTS if self.resources.checkpoints else []
        self.extras += [name for name in SLOW_IMPORTS if name.partition(".")[0] in code]
        self.resource_dir = resource_dir_in(self.home.name)
        copy_for_kernels(self.resources, self.resource_dir)
        self.interrupted = False
        self.server: Server | None = None
        self.mechanisms: list[str] | None = None if CAN_FORK else []
        if CAN_FORK:
            self.start_server(started.server if started else None)

    def __enter__(self) -> "Sandbox":
        return self

    def __exit__(self, *exception: Any) -> None:
        if self.server is not None:
            with suppress(OSError, ValueError):
                self.server.communicate()  # at the end of its input it ends every kernel
        self.home.cleanup()

    def interrupt(self) -> None:
        """End the running kernel, and start no other. Any thread may call this."""
        self.interrupted = True

    def start_server(self, server: Server | None = None) -> None:
        self.greeted = False
        if not self.resource_dir.exists():  # a server removes the whole folder when it ends
            os.makedirs(self.home.name, 0o711 if self.user else 0o700, exist_ok=True)
            copy_for_kernels(self.resources, self.resource_dir)
        self.server = server or start_server(self.home)
        assert self.server.stdin
        with suppress(OSError):  # `ask` reports a server that has stopped
            print(json.dumps(self.extras), file=self.server.stdin, flush=True)

    def ask(self, *orders: Any) -> Any:
        assert self.server and self.server.stdin and self.server.stdout
        try:
            for order in orders:
                print(json.dumps(order), file=self.server.stdin, flush=True)
            return json.loads(self.server.stdout.readline())
        except (OSError, ValueError) as error:
            raise KernelDidNotStart(
                "The grader's kernel server stopped: run `course doctor`."
            ) from error

    def guards(self) -> list[str]:
        """List which of the guards (files, network, processes) hold on this machine."""
        if self.server is not None and not self.greeted:
            found, self.greeted = self.ask(), True
            self.mechanisms = found if self.mechanisms is None else self.mechanisms
        held = {guard for name in self.mechanisms or () for guard in jail.MECHANISMS[name][1]}
        if held and self.exposes_private_files:
            held.discard("files")
        return [guard for guard in jail.GUARDS if guard in held]

    @cached_property
    def exposes_private_files(self) -> bool:
        roots = jail.readable()
        return any(path.resolve().is_relative_to(root) for path in self.private for root in roots)

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        if self.server is not None and self.server.poll() is not None:
            self.start_server()
        with tempfile.TemporaryDirectory(
            dir=self.home.name, prefix="", ignore_cleanup_errors=True
        ) as name:
            yield Path(name).resolve()

    def execute(
        self,
        notebook: NotebookNode,
        scratch: Path,
        seconds: Sequence[float],
        before_cell: Callable[[int], None],
        budget: Budget,
        *,
        keep_outputs: bool = False,
    ) -> tuple[NotebookNode, int | None, Stop | None]:
        """Run a notebook in a new kernel. Return it, the cell at which it stopped early, and why.

        The first cell must be the grader's own.
        """
        if self.interrupted:
            raise KernelDidNotStart("Grading was interrupted.")
        watch = LimitWatcher(budget, scratch, may_have_children="processes" not in self.guards())

        def begin_cell(index: int) -> None:
            before_cell(index)
            watch.students_turn = index > 0
            watch.begin_cell(seconds[index])

        def fork(connection_file: str) -> int:
            place = {"scratch": str(scratch), "connection_file": connection_file}
            return self.ask(
                place
                | vars(self.limits)
                | {
                    "environment": environment(scratch, self.resource_dir),
                    "mechanisms": self.mechanisms,
                }
                | {"user": self.user, "resource_dir": str(self.resource_dir)}
            )

        try:
            execution = execute(
                notebook,
                folder=scratch,
                environment=environment(scratch, self.resource_dir),
                timeouts=[START_SECONDS, *(int(PATIENCE * limit) for limit in seconds[1:])],
                allow_errors=True,
                hooks=Hooks(
                    fork=fork if self.server else None,
                    watch=lambda kernel: "was interrupted" if self.interrupted else watch(kernel),
                    errors_only=not keep_outputs,
                    before_cell=begin_cell,
                ),
            )
        except KernelDidNotStart as error:
            if not (scratch / FAILURE).exists():
                raise
            raise KernelDidNotStart(
                f"{error} {(scratch / FAILURE).read_text(encoding='utf-8')[-600:]}"
            ) from error
        finally:
            if self.server is None:
                watch.end_children()
            else:
                self.ask(None)
        if execution.stopped_at is None:
            return execution.notebook, None, None
        other = Stop(Cause.CRASH if execution.died else Cause.LIMIT, execution.reason)
        stop = watch.stop or (TOO_BUSY if execution.timed_out else other)
        return execution.notebook, execution.stopped_at, stop


def describe_isolation(guards: Sequence[str]) -> str:
    if tuple(guards) == jail.GUARDS:
        return "full"
    return " and ".join(guards) + " only" if guards else "none"


def isolation_warning(guards: Sequence[str]) -> str | None:
    risks = {
        "files": "read the solutions and other submissions, and change your files",
        "network": "use the network",
        "processes": "start or disturb other programs",
    }
    open_risks = [risk for guard, risk in risks.items() if guard not in guards]
    return f"On this machine, student code can {', and '.join(open_risks)}." if open_risks else None
