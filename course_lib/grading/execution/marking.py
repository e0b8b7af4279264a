"""Marking one notebook: the student's kernel computes, and this process judges."""

import builtins
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from nbformat import NotebookNode

from course_lib.grading.execution.kernels import Sandbox, describe_isolation
from course_lib.grading.execution.running import Run, run_program
from course_lib.grading.intake.answers import Program, find_program
from course_lib.grading.questions.judge import Mark, judge
from course_lib.grading.questions.key import Key


@dataclass
class Result:
    student: str
    status: str  # graded, review, or without a score: unreadable, wrong homework, missing, error
    marks: list[Mark] = field(default_factory=list)
    written: dict[str, str] = field(default_factory=dict)  # the text of each written answer
    notes: list[str] = field(default_factory=list)  # for the student too
    flags: list[str] = field(default_factory=list)  # why a person should look
    isolation: str | None = None

    @property
    def score(self) -> float | None:
        """None, which is not zero, when the work could not be marked."""
        return round(sum(mark.score for mark in self.marks), 2) if self.marks else None

    def flag(self, reason: str) -> None:
        self.flags.append(reason)
        self.status = "review" if self.status == "graded" else self.status


def mark_notebook(notebook: NotebookNode, keys: Sequence[Key], sandbox: Sandbox) -> Result:
    """With every message shown, as for the visible cases."""
    return mark_program(
        find_program(notebook, [key.name for key in keys]), keys, sandbox, hidden=False
    )


def mark_program(
    program: Program, keys: Sequence[Key], sandbox: Sandbox, *, hidden: bool
) -> Result:
    run = run_program(sandbox, program, keys)
    marks = [mark_question(key, program, run, hidden) for key in keys]
    failures = [f"{label} {what}." for label, what in run.failures.items()]
    notes = program.repairs + program.doubts + failures
    result = Result(
        "", "graded", marks, notes=notes, isolation=describe_isolation(sandbox.guards())
    )

    reasons = [f"{mark.name}: {mark.faults[0]}" for mark in marks if mark.status == "forbidden"]
    reasons += filter(None, [program.meddling])
    if any(mark.status != "correct" for mark in marks):
        # The student's machine may have had a package, or the speed, that this one lacks.
        faults = [fault for mark in marks for fault in mark.faults]
        cut_short = [line for line in failures if line.endswith(("were used.", "left out."))]
        reasons += (
            cut_short
            + program.doubts
            + [line for line in failures + faults if "ModuleNotFound" in line]
        )
        reasons += [
            "The notebook ran out of time before every question was tried."
        ] * run.out_of_time
    for reason in reasons:
        result.flag(reason)
    return result


def mark_question(key: Key, program: Program, run: Run, hidden: bool) -> Mark:
    if key.name in run.unfinished:
        return Mark(key.name, key.points, "no reply", faults=[run.unfinished[key.name]])
    reply, home = run.replies[key.name], program.homes.get(key.name, "")
    if hidden:
        hide_inputs(reply, "\n".join(program.cells.values()))
    mark = judge(key, reply, hidden=hidden)
    if mark.status == "unanswered" and home in run.failures:
        conflict = "<<<<<<< " in program.cells[home]
        mark.faults.append(
            f"{home} {'holds git conflict markers' if conflict else run.failures[home]}."
        )
    return mark


def hide_inputs(reply: Any, source: str) -> None:
    """An error's name and line reach the feedback, so neither may be made up from the inputs."""
    outcomes = reply.get("outcomes") if isinstance(reply, dict) else None
    for outcome in outcomes if isinstance(outcomes, list) else []:
        if isinstance(outcome, dict) and all(
            isinstance(outcome.get(k), str) for k in ("error", "line")
        ):
            outcome["error"] = (
                outcome["error"] if hasattr(builtins, outcome["error"]) else "an error"
            )
            outcome["line"] = outcome["line"][:200] if outcome["line"] in source else ""
