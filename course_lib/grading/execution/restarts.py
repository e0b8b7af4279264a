"""Starting again after a hang or a crash. Both kinds of assignment use these two loops."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from course_lib.grading.execution.limits import Budget, Limits, Stop
from course_lib.grading.execution.plans import Step
from course_lib.grading.intake.source import definitions_in, statements_in
from course_lib.grading.result import TRANSIENT, Result


@dataclass(frozen=True)
class Interruption:
    """A step that ended its kernel."""

    step: Step
    stop: Stop
    kept_definitions: bool  # if not, the whole step was left out of the next run


def run_with_restarts(
    steps: list[Step],
    run_in_new_kernel: Callable[[list[Step]], tuple[Step | None, Stop | None]],
    budget: Budget,
    still_needed: Callable[[list[Step]], list[Step]] = list,
) -> list[Interruption]:
    """Run the steps. When one ends the kernel, shorten or drop it, and start a new kernel.

    `run_in_new_kernel` collects the results, and returns the step that stopped it and the reason.
    """
    interruptions = []
    steps = still_needed(steps)
    while steps and not budget.used_up():
        step, stop = run_in_new_kernel(steps)
        if step is None or stop is None or budget.used_up():
            break
        steps = still_needed(steps)
        if step in steps:
            at = steps.index(step)
            shorter = None if step.key or step.is_test else cut_down(step.code)
            steps[at : at + 1] = [replace(step, code=shorter)] if shorter else []
            steps = still_needed(steps)
            interruptions.append(Interruption(step, stop, bool(shorter)))
    return interruptions


def cut_down(source: str) -> str | None:
    """Drop the statements that define nothing or, if there are none, those that compute a value."""
    for calls in (True, False):
        smaller = definitions_in(source, calls=calls)
        if len(statements_in(smaller) or []) < len(statements_in(source) or []):
            return smaller
    return None


def with_retry(score: Callable[[Budget], Result], limits: Limits) -> Result:
    """Score a submission. If the machine may have failed, score it again and keep the better."""
    budget = Budget(limits)
    result = score(budget)
    if result.has_flag(TRANSIENT):
        budget.spent = 0  # the limit on the clock still covers both tries
        result = max(score(budget), result, key=lambda each: each.score or 0)
    return result
