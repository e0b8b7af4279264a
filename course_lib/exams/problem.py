"""How an author describes an exam question, and one draw of it."""

import inspect
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Any

MOST_DECIMALS = 3  # Canvas keeps four, and the tolerance needs one more than the answer
MARKER = r"(?:[-+*]|\d+[.)]) "
LIST = re.compile(rf"(?:\A|\n\n){MARKER}")


@dataclass
class Number:
    """A part whose answer is a number: a whole one, or one that is rounded to `decimals`."""

    prompt: str
    value: float
    points: int = 1
    decimals: int = 0

    def __post_init__(self) -> None:
        if not math.isfinite(self.value) or not 0 <= self.decimals <= MOST_DECIMALS:
            raise ValueError(f"a Number needs a finite value, and 0 to {MOST_DECIMALS} decimals")
        if self.decimals == 0 and abs(self.value - round(self.value)) > 1e-6:
            raise ValueError(f"the answer {self.value} is no whole number, so it needs `decimals`")

    @property
    def answer(self) -> str:
        # Halves are rounded away from zero, as people do by hand. Adding 0.0 turns -0.0 into 0.0.
        rounded = round(self.value + math.copysign(1e-9, self.value), self.decimals) + 0.0
        return f"{rounded:.{self.decimals}f}"

    @property
    def tolerance(self) -> float:
        """Return the margin around `answer`. It accepts a last digit that is off by one."""
        return round(1.5 * 10**-self.decimals, self.decimals + 1) if self.decimals else 0.0

    @property
    def form(self) -> str:
        """Say how the answer is to be written."""
        places = f"{self.decimals} decimal{'s' * (self.decimals > 1)}"
        return f"Round to {places}." if self.decimals else ""


@dataclass
class Choice:
    """A part with one right option. The options are shuffled in each draw."""

    prompt: str
    answer: str
    wrong: Sequence[str]
    points: int = 1
    options: list[str] = field(init=False)

    def __post_init__(self) -> None:
        self.options = [self.answer, *self.wrong]
        if len({" ".join(option.split()) for option in self.options}) < len(self.options):
            raise ValueError(f"two options are the same: {self.options}")
        if not 2 <= len(self.options) <= 8:
            raise ValueError("a Choice needs from 1 to 7 wrong options")

    @property
    def letter(self) -> str:
        return "ABCDEFGH"[self.options.index(self.answer)]


@dataclass
class Grid:
    """A part in which the student crosses the cells of a grid, such as a mask."""

    prompt: str
    cells: Sequence[Sequence[bool]]
    rows: Sequence[str]
    columns: Sequence[str]
    points: int = 2

    def __post_init__(self) -> None:
        if [len(row) for row in self.cells] != [len(self.columns)] * len(self.rows):
            raise ValueError("a Grid needs one cell for each of its rows and columns")

    @property
    def answer(self) -> str:
        return "/".join("".join("x" if cell else "." for cell in row) for row in self.cells)


@dataclass
class Written:
    """A part that a person marks. Each line of the rubric is worth one point."""

    prompt: str
    rubric: Sequence[str]

    def __post_init__(self) -> None:
        if isinstance(self.rubric, str) or not self.rubric:
            raise ValueError("a Written part needs a rubric: a list with a line for each point")

    @property
    def points(self) -> int:
        return len(self.rubric)

    @property
    def answer(self) -> str:
        return "\n".join(self.rubric)


Part = Number | Choice | Grid | Written


@dataclass
class Curves:
    """A line chart for the student to read. Its grid has a line at each of the ticks."""

    lines: Mapping[str, tuple[Sequence[float], Sequence[float]]]
    x: str
    y: str
    x_ticks: Sequence[float]
    y_ticks: Sequence[float]


@dataclass
class Problem:
    """One draw of a question. `text` and `solution` are Markdown, or lists of its paragraphs."""

    text: str | Sequence[str]
    parts: Sequence[Part]
    solution: str | Sequence[str]
    figure: Curves | None = None
    given: Mapping[str, Any] = field(default_factory=dict)  # the drawn values, for tests

    def __post_init__(self) -> None:
        self.text, self.solution = paragraphs(self.text), paragraphs(self.solution)
        if not self.text or not self.solution:
            raise ValueError("a Problem needs a text and a solution")
        if not self.parts or not all(isinstance(part, Part) for part in self.parts):
            raise ValueError("a Problem needs a list of parts: Number, Choice, Grid or Written")
        if not all(isinstance(part.points, int) and part.points > 0 for part in self.parts):
            raise ValueError("points must be positive whole numbers")

    @property
    def points(self) -> int:
        return sum(part.points for part in self.parts)

    @property
    def answers(self) -> tuple[str, ...]:
        return tuple(part.answer for part in self.parts)

    @property
    def wording(self) -> str:
        """Return all that the student is shown, to tell two draws apart."""
        return repr((self.text, self.figure, [part.prompt for part in self.parts]))


def paragraphs(text: str | Sequence[str]) -> str:
    """Join the paragraphs, without the indentation that they have in the author's source."""
    blocks = [inspect.cleandoc(block) for block in ([text] if isinstance(text, str) else text)]
    # A drawn number at the start of a line, as in "1. The", must not begin a Markdown list.
    return "\n\n".join(
        block if "```" in block or LIST.search(block) else re.sub(rf"\n(?={MARKER})", " ", block)
        for block in blocks
    )


@dataclass(frozen=True)
class Question:
    name: str
    minutes: int
    make: Callable[[Random], Problem]
    lecture: str = ""  # its two digits, from the name of the bank's file


def question(*, minutes: int) -> Callable[[Callable[[Random], Problem]], Question]:
    """Mark a function as a question. It gets a `random.Random`, and returns a `Problem`."""
    if not isinstance(minutes, int) or minutes < 1:
        raise ValueError("minutes must be a positive whole number")
    return lambda make: Question(make.__name__, minutes, make)
