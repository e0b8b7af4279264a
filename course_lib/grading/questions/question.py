"""How an instructor describes a question."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

Case = dict[str, Any]  # the arguments of one call: tensors, numbers, strings, lists, dicts, None


@dataclass(frozen=True)
class Mistake:
    """A wrong answer that students really give, and what to tell one whose output matches it."""

    answer: Any
    hint: str


@dataclass(frozen=True, kw_only=True)
class Question:
    """One function or class that the student defines under the name `name`.

    `cases(rng, hidden)` yields `(situation, case)` pairs and draws only from `rng`. A situation is
    a few words that feedback may show, such as "a row with every key masked". Each situation is
    worth an equal share of the points, but none counts unless the first one passes.

    `probe(answer, **case)` runs beside the student's code and returns plain values. By default the
    answer is called with the case's values, in order. The judge compares the result with the
    reference's, or, if there is a `verdict(output, **case)`, asks that: it returns None for a good
    output, and otherwise a fixed sentence that says what is wrong. The source of `probe` and
    `verdict` travels in the hand-out, so each must stand alone, using only `torch` and `math`.
    An entry of a case whose name begins with `_` goes to the verdict alone, as the truth behind a
    prediction must.

    With `bands`, such as `{0.6: 0.5, 0.8: 1}`, the verdict returns a measure such as an accuracy,
    and a case earns the share of the best threshold that it reaches. For a loss, let the shares
    rise as the thresholds fall, and give at least two.
    `max_steps` limits the optimizer steps in each case. A measure better than `too_good` is flagged
    for a person: by default, one that is more than half-way from the reference's to a perfect one.

    `accepted` is for `course audit`. It maps a piece of a changed line, or a kind of change, to the
    reason why an answer with that change is still right.
    """

    name: str
    cases: Callable[[torch.Generator, bool], Iterable[tuple[str, Case]]]
    reference: Any
    points: float = 1
    mistakes: Sequence[Mistake] = ()
    alternatives: Sequence[Callable[..., Any]] = ()  # correct answers written another way
    forbidden: Sequence[str] = ()  # dotted names of functions, or of modules whose forward it is
    probe: Callable[..., Any] | None = None
    verdict: Callable[..., str | None] | None = None
    tolerance: float = 1e-4  # absolute and relative
    seconds: int = 30  # for all its cases together
    bands: Mapping[float, float] | None = None
    max_steps: int | None = None
    too_good: float | None = None
    off_limits: Sequence[str] = ()  # readers and files of held-out data: using one is flagged
    concealed: bool = False  # the visible check tests only the answer's form
    trains: bool = False  # its probe trains a model, which `bands` and `max_steps` also imply
    accepted: Mapping[str, str] = field(default_factory=dict)

    def is_training(self) -> bool:
        return self.trains or bool(self.bands) or self.max_steps is not None


@dataclass(frozen=True, kw_only=True)
class Manual:
    """A plot or a text that a person marks. Its cell has the marker `### BEGIN SOLUTION name`."""

    name: str
    points: float = 1
    rubric: str = ""  # shown to the marker, above the master's own answer
