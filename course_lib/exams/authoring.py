"""Helpers for writing questions."""

import inspect
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

from course_lib.exams.problem import Number, Problem, Written

# Another line could often cancel the fault, and a platform accepts only one line number.
ONE_FAULT = (
    "Exactly one line is wrong. Name the line that holds the mistake, even if a change to another"
    " line could make up for it."
)


def numbers(values: Iterable[float]) -> str:
    """Write a vector, such as (1, -2, 0.5)."""
    return "(" + ", ".join(f"{value + 0:.10g}" for value in values) + ")"


def table(rows: Mapping[str, Iterable[Any]]) -> str:
    """Write a Markdown table. Each key begins a row, and the first row is the header."""
    lines = [
        [label, *(f"{cell:.10g}" if isinstance(cell, float) else str(cell) for cell in cells)]
        for label, cells in rows.items()
    ]
    lines.insert(1, ["---"] + [":-:"] * (len(lines[0]) - 1))
    return "\n".join("| " + " | ".join(line) + " |" for line in lines)


@dataclass(frozen=True)
class Fault:
    """A mistake in one line of code: the text `right` is replaced by `wrong`."""

    right: str
    wrong: str
    why: str

    def line_in(self, code: str) -> int:
        """Return the number of the line that the fault changes, from 1."""
        if code.count(self.right) != 1 or "\n" in self.right + self.wrong:
            raise ValueError(f"the text {self.right!r} must occur once in the code, on one line")
        return code[: code.index(self.right)].count("\n") + 1


def find_the_fault(rng: Random, purpose: str, code: str, faults: Sequence[Fault]) -> Problem:
    """Put one of the faults into correct code, and ask the student to find and repair it."""
    code, fault = inspect.cleandoc(code), rng.choice(faults)
    line, faulty = fault.line_in(code), code.replace(fault.right, fault.wrong)
    listing = "\n".join(f"{n:2}  {text}" for n, text in enumerate(faulty.split("\n"), 1))
    repaired, broken = (c.split("\n")[line - 1].split("  # ")[0].strip() for c in (code, faulty))
    rubric = [
        f"The line becomes `{repaired}`, or code that does the same.",
        f"The student says what goes wrong. {fault.why}",
    ]
    return Problem(
        [purpose, ONE_FAULT, f"```\n{listing}\n```"],
        [
            Number("What is the number of the wrong line?", line),
            Written("Correct that line, and say in one sentence what the fault does.", rubric),
        ],
        f"Line {line} is `{broken}`. {fault.why} Accept another line if the student's change to"
        " that line alone repairs the function.",
        given={"code": code, "faulty": faulty},
    )
