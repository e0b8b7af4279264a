"""Which marks a person should look at: all that lost a point to anything but a wrong answer."""

import ast
import re
import sys
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import PurePosixPath
from typing import Any

from course_lib.grading.attention_probing import NO_ATTENTION, NOT_NORMALISED
from course_lib.grading.execution.held_out import signs_of_a_lookup
from course_lib.grading.execution.running import Run
from course_lib.grading.intake.code_answers import Program
from course_lib.grading.intake.dependencies import Dependencies, Statement
from course_lib.grading.questions.key import Key
from course_lib.grading.result import Cause, Flag, Mark

CAUSE_DESCRIPTIONS = {
    Cause.NO_PACKAGE: "needs a package or a file of code that is not here",
    Cause.NO_GPU: "needs a GPU",
    Cause.NO_COMPILER: "needs a compiler",
    Cause.FULL_DISK: "met a full disk on this machine",
    Cause.NO_FILE: "needs a file that is not here",
    Cause.JAIL: "needs the network, a keyboard, another program or a file outside its folder",
    Cause.OTHER_VERSION: "uses a name that this version of NumPy does not have",
    Cause.LIMIT: "asked for more memory than it may use",
    Cause.FAILED_STATEMENT: "needs a name whose definition failed or did not run here",
}


def strings_in(reply: Any, field: str) -> list[str]:
    """Return the strings in one field of a reply, which may have any form."""
    items = reply.get(field) if isinstance(reply, dict) else None
    return [item for item in items if isinstance(item, str)] if isinstance(items, list) else []


def error_causes_in(reply: Any) -> list[Cause]:
    return [cause for cause in CAUSE_DESCRIPTIONS if cause in strings_in(reply, "error_causes")]


def absent_package(needed: list[Statement], program: Program) -> str | None:
    """Name a missing package that the answer imports, even if it caught the error."""
    handed_in = {
        PurePosixPath(part).stem
        for name in program.extra_files.contents
        for part in name.split("/")
    }
    for node in (node for statement in needed[-1:] for node in ast.walk(statement.node)):
        modules = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        modules += [node.module or ""] if isinstance(node, ast.ImportFrom) else []
        for package in (module.partition(".")[0] for module in modules if module):
            if package not in handed_in and package not in sys.modules and not find_spec(package):
                return package
    return None


def flags_for(
    key: Key, mark: Mark, run: Run, program: Program, dependencies: Dependencies
) -> Iterator[Flag]:
    """Yield the reasons why a person should look at one question's mark."""

    def flag(text: str, cause: Cause) -> Flag:
        return Flag(f"{key.name}: {text}", cause, key.name)

    reply = run.replies.get(key.name)
    called = [name for name in strings_in(reply, "siblings") if name not in key.allowed_siblings]
    if mark.status == "forbidden":
        yield flag(mark.faults[0], Cause.FORBIDDEN)
    elif called and mark.score:
        name = re.sub(r"[^\w.]", "", called[0])[:80]
        text = f"It calls `{name}`, a sibling of a forbidden function. Its points were kept."
        yield flag(text, Cause.SIBLING)
    needed = dependencies.needed_by(key.name, program.homes.get(key.name, ""))
    for sign in signs_of_a_lookup(key, mark, needed):
        yield flag(f"{sign} Read its code. Its points were kept.", Cause.HELD_OUT)
    if mark.status == "correct":
        if key.name in program.failed_at_home and dependencies.rebind(needed):
            text = "Its saved check failed, and it passes here with a name that is defined twice."
            yield flag(text, Cause.SEVERAL_ATTEMPTS)
        return

    yield from (doubt for doubt in program.doubts if doubt.question == key.name)
    if any(sign in fault for sign in (NO_ATTENTION, NOT_NORMALISED) for fault in mark.faults):
        text = "The check found no softmax attention. Read the code: it may have another kind."
        yield flag(text, Cause.OTHER_ATTENTION)
    if mark.status == "no reply":
        stop = run.unfinished.get(key.name)
        yield flag(mark.faults[0], stop.cause if stop else Cause.CRASH)
    cells = dict.fromkeys(statement.cell for statement in needed)
    failures = [f" {label} {run.failures[label]}." for label in cells if label in run.failures]
    for cause in error_causes_in(reply) + [Cause.FULL_DISK] * run.disk_was_full:
        yield flag(
            f"It {CAUSE_DESCRIPTIONS[cause]}.{''.join(failures[:2]) or ' ' + mark.faults[0]}", cause
        )
    if not error_causes_in(reply) and (package := absent_package(needed, program)):
        yield flag(f"It imports {package}, which is not installed here.", Cause.NO_PACKAGE)
    for name in sorted({n for s in needed for n in s.reads} & program.unset)[:1]:
        text = f"It uses `{name}`, which a long experiment sets, and those are not run here."
        yield flag(text, Cause.FAILED_STATEMENT)
    for label in (label for label in cells if label in run.cut_short):
        yield flag(f"{label} {run.failures[label]}.", run.cut_short[label])
