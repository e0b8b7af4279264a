"""Running the steps of a plan. What hangs or crashes is left out, and the rest run again."""

import math
import shutil
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nbformat import NotebookNode
from torch.utils.weak import WeakIdKeyDictionary

from course_lib.files import write_atomically
from course_lib.grading.execution.in_kernel import MODULE
from course_lib.grading.execution.limits import MEGABYTE, Budget, Stop
from course_lib.grading.execution.plans import JOINED, Step, joined
from course_lib.grading.execution.restarts import run_with_restarts
from course_lib.grading.execution.sandbox import Sandbox
from course_lib.grading.intake.code_answers import Program
from course_lib.grading.intake.extra_files import ExtraFiles
from course_lib.grading.questions import serialization
from course_lib.grading.questions.error_causes import GPU
from course_lib.grading.questions.key import Key
from course_lib.grading.result import Cause
from course_lib.notebooks.execution import KernelDidNotStart
from course_lib.notebooks.io import new_notebook

MAX_REPLY_BYTES = 20_000_000
PREAMBLE = (
    "from course_lib.grading.execution.in_kernel import prepare as _p;"
    " _p(get_ipython(), {folder!r}, {gpu})"
)
REQUESTS = WeakIdKeyDictionary()  # by key: they are the same for the whole class
DISK_IS_FULL = Stop(Cause.FULL_DISK, "met a full disk on the grader's machine")
NO_REPLY = Stop(Cause.CRASH, "gave no usable result")


@dataclass
class Run:
    replies: dict[str, Any] = field(default_factory=dict)  # by question
    unfinished: dict[str, Stop] = field(default_factory=dict)  # by question: why there is no reply
    failures: dict[str, str] = field(default_factory=dict)  # by cell: what happened to it
    cut_short: dict[str, Cause] = field(default_factory=dict)  # by cell
    disk_was_full: bool = False


def run_plan(sandbox: Sandbox, program: Program, steps: list[Step], budget: Budget) -> Run:
    """Run a plan with its cells joined, and again cell by cell if a joined cell fails."""
    run = run_steps(sandbox, program, joined(steps), budget)
    if any(label.startswith(JOINED) for label in run.failures):  # and which cell was it?
        run = run_steps(sandbox, program, steps, budget)
    return run


def run_steps(sandbox: Sandbox, program: Program, steps: list[Step], budget: Budget) -> Run:
    """Run the steps until every question has a reply, or a reason why it has none."""
    run = Run()

    def still_needed(steps: list[Step]) -> list[Step]:
        steps = [step for step in steps if not step.key or step.label not in run.replies]
        while steps and not steps[-1].key:
            steps.pop()
        return steps

    interruptions = run_with_restarts(
        steps, lambda steps: attempt(sandbox, program, steps, budget, run), budget, still_needed
    )
    for each in interruptions:
        label = each.step.label
        if each.step.key:
            run.unfinished[label] = each.stop
        else:
            outcome = (
                "only its definitions were used" if each.kept_definitions else "it was left out"
            )
            run.cut_short[label] = each.stop.cause
            run.failures[label] = f"{each.stop.text}, so {outcome}"
    reason = budget.used_up() or (DISK_IS_FULL if run.disk_was_full else NO_REPLY)
    for step in still_needed(steps):
        if step.key:
            run.unfinished.setdefault(step.label, reason)
    return run


def attempt(
    sandbox: Sandbox, program: Program, steps: list[Step], budget: Budget, run: Run
) -> tuple[Step | None, Stop | None]:
    """Run the steps in one kernel, adding to `run`.

    Return the step that ended it early, and why.
    """
    with sandbox.scratch() as scratch:
        folder = lay_out(program.extra_files, scratch / "work", sandbox)
        gpu = any(map(GPU.search, program.code().values()))
        sources = [PREAMBLE.format(folder=str(folder), gpu=gpu)]
        seconds = [math.inf]
        for step in steps:
            request, reply = (str(scratch / f"{step.label}.{end}") for end in ("request", "reply"))
            probe = f"\n{MODULE}.answer_request({request!r}, {reply!r})" if step.key else ""
            sources.append(step.code + probe)
            seconds.append(step.key.seconds if step.key else sandbox.limits.cell_seconds)

        def before_cell(index: int) -> None:
            # A request exists only during its probe, so that no cell can quote it in an error.
            if index > 1 and (previous := steps[index - 2].key):
                with suppress(OSError):
                    (scratch / f"{previous.name}.request").unlink()
            if index and (key := steps[index - 1].key):
                write_request(scratch / f"{key.name}.request", key)

        notebook, stopped_at, stop = sandbox.execute(
            new_notebook(sources), scratch, seconds, before_cell, budget
        )
        check_preamble(notebook, stopped_at, stop)
        run.disk_was_full |= shutil.disk_usage(scratch).free < MEGABYTE
        for step, cell in zip(steps, notebook.cells[1:], strict=True):
            if not step.key and (error := error_in(cell)):
                run.failures.setdefault(step.label, error)
            elif step.key and (found := read_reply(scratch / f"{step.label}.reply")) is not None:
                run.replies[step.label] = found
        return steps[stopped_at - 1] if stopped_at else None, stop


def check_preamble(notebook: NotebookNode, stopped_at: int | None, stop: Stop | None) -> None:
    if fault := stop.text if stop and stopped_at == 0 else error_in(notebook.cells[0]):
        raise KernelDidNotStart(f"The grader's own first cell {fault}: run `course doctor`.")


def lay_out(
    extra_files: ExtraFiles, root: Path, sandbox: Sandbox, writable_up_to: int = -1
) -> Path:
    """Write the files that were handed in, and over them the homework's. Returns their folder.

    A file of the homework is a link to the read-only copy, or if it is small enough, a new copy.
    """
    for name, content in extra_files.contents.items():
        with suppress(OSError):  # if an answer needs it, that answer is flagged
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(content)
    folder = root / extra_files.folder
    folder.mkdir(parents=True, exist_ok=True)
    for name in sandbox.resources.files:
        original, place = sandbox.resource_dir / "files" / name, folder / name
        place.parent.mkdir(parents=True, exist_ok=True)
        place.unlink(missing_ok=True)
        if original.stat().st_size <= writable_up_to or "files" not in sandbox.guards():
            shutil.copyfile(original, place)
        else:
            place.symlink_to(original)
    return folder


def encoded_request(key: Key) -> bytes:
    if (encoded := REQUESTS.get(key)) is None:
        encoded = REQUESTS[key] = serialization.encode(key.request())
    return encoded


def write_request(path: Path, key: Key) -> None:
    """Write a question's cases for the kernel. If that fails, the missing reply is flagged."""
    with suppress(OSError):
        write_atomically(path, encoded_request(key))  # replaces a link, never follows it


def read_reply(path: Path) -> Any:
    try:
        usable = path.is_file() and not path.is_symlink() and path.stat().st_size <= MAX_REPLY_BYTES
        return serialization.decode(path.read_bytes()) if usable else None
    except (OSError, ValueError):
        return None


def error_in(cell: NotebookNode) -> str:
    errors = [output for output in cell.outputs if output.output_type == "error"]
    return f"raised {errors[0].ename[:80]}: {errors[0].evalue[:200]}" if errors else ""
