"""Scoring one notebook: the student's kernel computes, and this process judges."""

import builtins
from collections.abc import Sequence
from typing import Any

from nbformat import NotebookNode

from course_lib.grading.execution import plans
from course_lib.grading.execution.flagging import error_causes_in, flags_for
from course_lib.grading.execution.limits import Budget
from course_lib.grading.execution.restarts import with_retry
from course_lib.grading.execution.running import Run, run_plan
from course_lib.grading.execution.sandbox import Sandbox, describe_isolation
from course_lib.grading.intake.code_answers import Program, find_program, is_stub
from course_lib.grading.intake.dependencies import Dependencies
from course_lib.grading.intake.extra_files import ExtraFiles
from course_lib.grading.questions.judge import judge
from course_lib.grading.questions.key import Key
from course_lib.grading.questions.step_limit import TooManySteps
from course_lib.grading.result import Cause, Flag, Mark, Result

LONGEST_CODE = 20_000  # characters of an answer that are kept for its feedback page
HOW = {
    plans.as_it_stood: "as it stood at its check",
    plans.alone: "alone, without the statements that it does not need",
}


def mark_notebook(
    notebook: NotebookNode,
    keys: Sequence[Key],
    sandbox: Sandbox,
    extra_files: ExtraFiles | None = None,
) -> Result:
    """Score a notebook with every error message shown, as for the visible cases."""
    program = find_program(notebook, [key.name for key in keys])
    program.extra_files = extra_files or ExtraFiles()
    return mark_program(program, keys, sandbox, hidden=False)


def mark_program(
    program: Program, keys: Sequence[Key], sandbox: Sandbox, *, hidden: bool
) -> Result:
    """Score a program's answers, with a second try after a fault of the machine."""
    return with_retry(
        lambda budget: mark_once(program, keys, sandbox, budget, hidden), sandbox.limits
    )


def mark_once(
    program: Program, keys: Sequence[Key], sandbox: Sandbox, budget: Budget, hidden: bool
) -> Result:
    """Try each answer in up to three plans, and keep its best mark."""
    dependencies = Dependencies(program.cells)
    steps = plans.alone(program, keys, dependencies) if program.is_lecture else None
    first = run_plan(sandbox, program, steps or plans.at_the_end(program, keys), budget)
    best = {key.name: (mark_question(key, program, first, hidden), first) for key in keys}
    notes, flags = [], []
    changed_later = {
        name
        for name, cell in program.checked_after.items()
        if best[name][0].score
        and dependencies.change_below(dependencies.needed_by(name, program.homes[name]), cell)
    }
    for plan in () if program.is_lecture else (plans.as_it_stood, plans.alone):
        doubtful = [
            key
            for key in keys
            if may_do_better(key, *best[key.name], program, dependencies)
            or (plan is plans.as_it_stood and key.name in changed_later)
        ]
        run = run_plan(sandbox, program, plan(program, doubtful, dependencies), budget)
        for key in (key for key in doubtful if key.name in run.replies):
            mark, before = mark_question(key, program, run, hidden), best[key.name][0]
            if (
                plan is plans.as_it_stood
                and key.name in changed_later
                and mark.score < before.score
            ):
                reason = f"{key.name}: It is wrong at its check, and a later cell repairs it."
                flags.append(Flag(reason, Cause.SEVERAL_ATTEMPTS, key.name))
            # Of equal scores, the answer as it stood gives the feedback that the student expects.
            clearer = (
                plan is plans.as_it_stood
                and (mark.status, mark.score) == ("wrong", before.score)
                and before.status != "forbidden"
                and not error_causes_in(run.replies[key.name])
            )
            if mark.score > before.score or clearer:
                if mark.score > before.score:
                    notes.append(f"`{key.name}` was graded {HOW[plan]}.")
                if plan is plans.alone and ran_without_error(
                    best[key.name][1].replies.get(key.name)
                ):
                    reason = f"{key.name}: It is wrong at its check, and was graded {HOW[plan]}."
                    flags.append(Flag(reason, Cause.SEVERAL_ATTEMPTS, key.name))
                best[key.name] = mark, run

    result = Result("", "graded", [mark for mark, _ in best.values()])
    result.isolation = describe_isolation(sandbox.guards())
    result.code = {name: program.typed[name][:LONGEST_CODE] for name in program.homes}
    faults = [fault for mark in result.marks for fault in mark.faults]
    told = {label for label in first.failures if any(f.startswith(f"{label} ") for f in faults)}
    result.notes = [
        *program.repairs,
        *notes,
        *(doubt for doubt in program.doubts if doubt.cause is Cause.SEVERAL_ATTEMPTS),
        *(f"{label} {what}." for label, what in first.failures.items() if label not in told),
    ]
    for key in keys:
        flags += flags_for(key, *best[key.name], program, dependencies)
    for flag in flags:
        result.flag(flag)
    return result


def ran_without_error(reply: Any) -> bool:
    outcomes = reply.get("outcomes") if isinstance(reply, dict) else None
    return isinstance(outcomes, list) and all(
        isinstance(o, dict) and "value" in o for o in outcomes
    )


def may_do_better(
    key: Key, mark: Mark, run: Run, program: Program, dependencies: Dependencies
) -> bool:
    """Tell whether another order of the code could change this mark."""
    if mark.status == "correct" or mark.name not in program.homes:
        return False
    if mark.status == "unanswered" and is_stub(program.typed[mark.name]):
        return False
    if mark.status == "wrong" and key.situations == [""]:  # a choice gets no second guess
        return False
    return bool(run.failures) or key.name in program.checked_as or not dependencies.only_define()


def mark_question(key: Key, program: Program, run: Run, hidden: bool) -> Mark:
    if key.name in run.unfinished:
        fault = f"Your code {run.unfinished[key.name].text}."
        return Mark(key.name, key.points, "no reply", faults=[fault])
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
    """Remove from a reply any error name or line that could quote the hidden inputs."""
    outcomes = reply.get("outcomes") if isinstance(reply, dict) else None
    for outcome in outcomes if isinstance(outcomes, list) else []:
        if isinstance(outcome, dict) and all(
            isinstance(outcome.get(k), str) for k in ("error", "line")
        ):
            known = hasattr(builtins, outcome["error"]) or outcome["error"] == TooManySteps.__name__
            outcome["error"] = outcome["error"] if known else "an error"
            outcome["line"] = outcome["line"][:200] if outcome["line"] in source else ""
