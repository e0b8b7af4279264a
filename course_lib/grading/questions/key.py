"""A question's answer key: its cases, with what the reference and each known mistake gave."""

import hashlib
import inspect
import textwrap
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch

from course_lib.errors import CourseError
from course_lib.grading.questions import serialization
from course_lib.grading.questions.compare import difference
from course_lib.grading.questions.error_summaries import summary_of
from course_lib.grading.questions.layer_names import is_about_layers_of
from course_lib.grading.questions.probe import Outcome, Request, function_from, run_probe
from course_lib.grading.questions.question import Case, Question
from course_lib.grading.questions.step_limit import TooManySteps


@dataclass
class Key:
    """Plain values only, so that the key to the visible cases can travel in a notebook."""

    name: str
    points: float
    forbidden: list[str]
    probe: str | None
    verdict: str | None
    tolerance: float
    seconds: int
    situations: list[str]
    cases: list[Case]
    expected: list[Outcome]  # from here on, one outcome for each case
    mistakes: list[dict[str, Any]]  # each a `hint` and its `outcomes`
    allowed_siblings: list[str] = field(default_factory=list)  # those that right answers call
    bands: list[list[float]] = field(default_factory=list)  # threshold and share, the best last
    max_steps: int | None = None
    form_only: bool = False
    too_good: float | None = None
    off_limits: list[str] = field(default_factory=list)

    def request(self) -> Request:
        """Return all that the student's process is told."""
        return {
            "name": self.name,
            "forbidden": self.forbidden,
            "probe": self.probe,
            "max_steps": self.max_steps,
            "cases": [
                {name: value for name, value in case.items() if not name.startswith("_")}
                for case in self.cases
            ],
        }

    def assess(self, outcomes: list[Outcome]) -> list[Outcome]:
        """Replace each value by what the question's verdict says of it, if there is a verdict."""
        return [self.assess_one(outcome, index) for index, outcome in enumerate(outcomes)]

    def assess_one(self, outcome: Outcome, index: int) -> Outcome:
        if self.verdict is None or "value" not in outcome:
            return outcome
        verdict, case = function_from(self.verdict), serialization.copy(self.cases[index])
        try:
            said = verdict(outcome["value"], **case)
            is_measure = self.bands and not isinstance(said, str)
            return self.in_band(float(said)) if is_measure else {"value": said}
        except (TypeError, ValueError, AttributeError, LookupError, RuntimeError):
            return {"value": "the result does not have the type or shape asked for"}

    def in_band(self, measure: float) -> Outcome:
        """Convert a measure to a share of the points, and a sentence.

        The sentence names the band and not the measure, so that hints can be matched by it.
        """
        first, last = self.bands[0][0], self.bands[-1][0]
        sign, word = (-1, "above") if last < first else (1, "below")
        reached = [share for limit, share in self.bands if sign * measure >= sign * limit]
        missed = self.bands[len(reached) :]
        if not missed:
            return {"value": None, "measure": measure}
        limit, share = missed[0]
        sentence = f"the result is {word} {limit:g}, the limit for {share:.0%} of the points"
        return {"value": sentence, "share": max(reached, default=0.0), "measure": measure}

    def fault(self, outcome: Outcome, index: int) -> str | None:
        """Say what is wrong with the assessed outcome of one case, if anything."""
        if outcome.get("error") == TooManySteps.__name__:
            return f"your code took more than {self.max_steps} optimizer steps"
        if "message" in outcome and is_about_layers_of(self.cases[index], outcome["message"]):
            return outcome["message"]
        if "error" in outcome:
            summary = summary_of(outcome.get("message", ""))
            cause = f" ({summary})" if summary else ""
            if outcome.get("raised_by") == "check":
                return f"the check could not use your answer, and met {outcome['error']}{cause}"
            where = f" at `{outcome['line']}`" if outcome.get("line") else ""
            return f"your code raised {outcome['error']}{where}{cause}"
        if self.verdict is not None:
            return outcome["value"]
        return difference(outcome["value"], self.expected[index]["value"], self.tolerance)


def source_of(function: Callable[..., Any] | None) -> str | None:
    return None if function is None else textwrap.dedent(inspect.getsource(function))


def make_key(question: Question, secret: str | None = None) -> Key:
    """Compute the key to the visible cases, or, given the secret, to the hidden ones."""
    digest = hashlib.sha256(f"{question.name}/{secret}".encode()).digest()
    rng = torch.Generator().manual_seed(int.from_bytes(digest[:7], "little"))
    try:
        drawn = [
            (situation, dict(case)) for situation, case in question.cases(rng, secret is not None)
        ]
        cases = serialization.copy([case for _, case in drawn])
    except CourseError:
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {f.lineno}" for f in frames if f.filename.endswith("questions.py")]
        raise CourseError(
            f"The cases of {question.name} raised {type(error).__name__} ({error}): correct"
            f" questions.py{''.join(lines[-1:])}."
        ) from error
    if not drawn:
        raise CourseError(f"The question {question.name} has no cases: make `cases` yield some.")
    key = Key(
        name=question.name,
        points=question.points,
        forbidden=list(question.forbidden),
        probe=source_of(question.probe),
        verdict=source_of(question.verdict),
        tolerance=question.tolerance,
        seconds=question.seconds,
        situations=[situation for situation, _ in drawn],
        cases=cases,
        expected=[],
        mistakes=[],
        bands=[list(band) for band in sorted((question.bands or {}).items(), key=lambda b: b[1])],
        max_steps=question.max_steps,
        too_good=question.too_good,
        off_limits=list(question.off_limits),
        form_only=question.concealed and secret is None,
    )

    def outcomes_of(answer: Any) -> list[Outcome]:
        return key.assess(run_probe(key.request() | {"forbidden": []}, answer)["outcomes"])

    key.expected = outcomes_of(question.reference)
    for index, outcome in enumerate(key.expected):
        if fault := key.fault(outcome, index):
            raise CourseError(
                f"The reference for {question.name} fails on '{key.situations[index]}' "
                f"({fault} {outcome.get('message', '')}): correct it, its cases or its probe."
            )
    if secret is not None and key.forbidden:
        for answer in (question.reference, *question.alternatives):
            key.allowed_siblings += run_probe(key.request(), answer)["siblings"]
    for mistake in () if key.form_only else question.mistakes:
        outcomes = [
            {k: v for k, v in o.items() if k in ("value", "error")}
            for o in outcomes_of(mistake.answer)
        ]
        key.mistakes.append({"hint": mistake.hint, "outcomes": outcomes})
    return key
