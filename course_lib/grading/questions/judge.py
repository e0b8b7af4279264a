"""From a probe's reply to a score, and to the name of the mistake. No student code runs here."""

import math
from typing import Any

from course_lib.grading.questions.compare import difference
from course_lib.grading.questions.key import Key
from course_lib.grading.questions.probe import Outcome
from course_lib.grading.result import Mark


def judge(key: Key, reply: Any, *, hidden: bool = False) -> Mark:
    """Compare a reply with the key, and return the question's mark.

    For `hidden` cases an error's own message is left out, since it may quote the inputs.
    """
    if isinstance(reply, dict) and "undefined" in reply:
        return Mark(key.name, key.points, "unanswered", faults=[f"`{key.name}` is not defined."])
    if not is_well_formed(reply, key):
        return Mark(key.name, key.points, "no reply", faults=["Your code gave no usable result."])
    if reply["forbidden"]:
        reason = f"Your answer calls {', '.join(reply['forbidden'])}, which this question forbids."
        return Mark(key.name, key.points, "forbidden", faults=[reason])
    if all(outcome.get("error") == "NotImplementedError" for outcome in reply["outcomes"]):
        return Mark(key.name, key.points, "unanswered", faults=["Not answered yet."])

    outcomes = key.assess(reply["outcomes"])
    failed: dict[str, str] = {}
    shares = dict.fromkeys(key.situations, 1.0)
    failed_cases = []
    measures = {
        situation: outcome["measure"]
        for situation, outcome in zip(key.situations, outcomes, strict=True)
        if math.isfinite(outcome.get("measure", math.nan))
    }
    for index, (situation, outcome) in enumerate(zip(key.situations, outcomes, strict=True)):
        if fault := key.fault(outcome, index):
            message = outcome.get("message")
            detail = "" if hidden or not message or message == fault else f": {message}"
            detail += f" (yours is {outcome['measure']:.3g})" if "measure" in outcome else ""
            failed.setdefault(situation, fault + detail)
            shares[situation] = min(shares[situation], outcome.get("share", 0.0))
            failed_cases.append(index)
    if not failed:
        return Mark(key.name, key.points, "correct", key.points, measures=measures)

    share = sum(shares.values()) / len(shares) if shares[key.situations[0]] else 0.0
    faults = [sentence(situation, fault, measures) for situation, fault in failed.items()]
    if not share and any(shares.values()):
        faults.append(f"No situation counts until the first one, {key.situations[0]}, passes.")
    hints = matching_hints(key, outcomes, failed_cases)
    return Mark(
        key.name, key.points, "wrong", round(share * key.points, 2), faults, hints, measures
    )


def sentence(situation: str, fault: str, measures: dict[str, float]) -> str:
    opening = "For" if situation in measures else "With"
    text = f"{opening} {situation}, {fault}" if situation else fault[0].upper() + fault[1:]
    return text.rstrip(".") + "."


def is_well_formed(reply: Any, key: Key) -> bool:
    """Tell whether a reply, which comes from student code, has the expected structure."""

    def is_outcome(outcome: Any) -> bool:
        return isinstance(outcome, dict) and (
            set(outcome) == {"value"}
            or (
                set(outcome) - {"raised_by"} == {"error", "message", "line"}
                and all(isinstance(v, str) for v in outcome.values())
            )
        )

    return (
        isinstance(reply, dict)
        and isinstance(reply.get("forbidden"), list)
        and all(name in key.forbidden for name in reply["forbidden"])
        and isinstance(reply.get("outcomes"), list)
        and len(reply["outcomes"]) == len(key.cases)
        and all(map(is_outcome, reply["outcomes"]))
    )


def matching_hints(key: Key, outcomes: list[Outcome], failed_cases: list[int]) -> list[str]:
    """Find the hints of mistakes that behave like the answer on all cases, or alone on one."""

    def alike(mistake: dict[str, Any], index: int) -> bool:
        ours, theirs = outcomes[index], mistake["outcomes"][index]
        if "error" in ours or "error" in theirs:
            return ours.get("error") == theirs.get("error")
        return difference(ours["value"], theirs["value"], key.tolerance) is None

    # Many different faults raise the same error, so errors alone identify nothing.
    telling = [index for index in failed_cases if "value" in outcomes[index]]
    if not telling:
        return []
    matches = [m for m in key.mistakes if all(alike(m, i) for i in range(len(outcomes)))]
    # A verdict's sentence is shared by many faults, so one case identifies nothing there either.
    if not matches and (key.verdict is None or key.bands):
        by_case = [[m for m in key.mistakes if alike(m, index)] for index in telling]
        alone = [found[0] for found in by_case if len(found) == 1]
        matches = [mistake for mistake in alone if fails_only_in(key, mistake, failed_cases)]
    return list(dict.fromkeys(mistake["hint"] for mistake in matches))


def fails_only_in(key: Key, mistake: dict[str, Any], cases: list[int]) -> bool:
    """Tell whether a mistake passes all other cases. If not, an answer that does cannot have it."""
    outcomes = enumerate(mistake["outcomes"])
    return not any(key.fault(outcome, index) for index, outcome in outcomes if index not in cases)
