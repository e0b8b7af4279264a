"""Claims: conclusions that are tested each time the lecture runs."""

import ast
import inspect
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from course_lib.notebooks.notices import Notice

# The tests set this, since under nbval only an exception can fail a cell.
RAISE_ON_FAILURE = "COURSE_RAISE_ON_FAILED_CLAIM"


class ClaimFailed(AssertionError):
    pass


def plain(figure: Any) -> Any:
    """As JSON can hold it, to four significant digits."""
    figure = figure.tolist() if hasattr(figure, "tolist") else figure
    if isinstance(figure, list | tuple):
        return [plain(part) for part in figure]
    if isinstance(figure, float):
        return float(f"{figure:.4g}") if math.isfinite(figure) else str(figure)
    return figure if isinstance(figure, int | str) else str(figure)


@dataclass(frozen=True)
class Outcome:
    """A condition's result on one run, and the figures behind it."""

    condition: Any
    figures: Mapping[str, Any]

    def holds(self) -> bool:
        truth = self.condition.tolist() if hasattr(self.condition, "tolist") else self.condition
        if not isinstance(truth, bool):
            raise TypeError(
                f"A claim's condition must be one True or False, not {self.condition!r}."
            )
        return truth

    def values(self) -> dict[str, Any]:
        return {name: plain(figure) for name, figure in self.figures.items()}

    def __str__(self) -> str:
        return "; ".join(f"{name}: {value}" for name, value in self.values().items())


def conditions_as_written() -> dict[str, str]:
    """Return the source of the conditions in the notebook's call to `lecture.claim`, by heading."""
    import executing

    frame = inspect.currentframe()
    while frame is not None and frame.f_globals.get("__name__", "").startswith("course_lib."):
        frame = frame.f_back
    call = executing.Source.executing(frame).node if frame is not None else None
    if not isinstance(call, ast.Call):
        return {}
    given = dict(zip(("sentence", "condition"), call.args, strict=False))
    given |= {str(keyword.arg): keyword.value for keyword in call.keywords}
    headings = {"condition": "Condition", "control": "Condition for the control"}
    return {headings[name]: f"`{ast.unparse(given[name])}`" for name in headings if name in given}


def state_claim(
    sentence: str, method: Outcome, control: Outcome | None, excuse: str | None
) -> None:
    """Show a claim's box. It holds if its condition is true for the method, and not the control."""
    holds, control_holds = method.holds(), control is not None and control.holds()
    if not method.figures:
        raise ValueError("A claim needs the figures behind it.")
    status = "not tested" if excuse else "holds" if holds and not control_holds else "fails"

    lines = [str(method)]
    record: dict[str, Any] = {"text": sentence, "status": status, "figures": method.values()}
    if control is not None:
        record["control"] = {"passes": control_holds, "figures": control.values()}
        verdict = "also passes" if control_holds else "does not pass"
        introduction = "The control" if excuse else f"The control {verdict} the test"
        lines.append(f"{introduction}. {control}".strip())
    if excuse:
        lines.append(f"Not tested, because {excuse}.")
    if status == "fails":
        if holds:
            lines.append("So this experiment does not show that the method made the difference.")
        lines.append(
            "If you changed something above, this is its effect. If you did not, or if you"
            " interrupted a cell, restart the kernel and run all cells."
        )
    tone = {"holds": "good", "fails": "bad", "not tested": "neutral"}[status]
    headline = f"{status.capitalize()}: {sentence}"
    Notice(tone, headline, lines, {"claim": record}, conditions_as_written()).show()
    if status == "fails" and os.environ.get(RAISE_ON_FAILURE):
        raise ClaimFailed(" ".join([sentence, *lines[:-1]]))
