"""Three orders in which to run a notebook's code and try its answers.

An answer gets the best of its results, so nothing that stands elsewhere can lower its score.
"""

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from course_lib.grading.execution.in_kernel import MODULE
from course_lib.grading.intake.code_answers import Program
from course_lib.grading.intake.dependencies import IMPORTS, Dependencies, Statement
from course_lib.grading.intake.source import DEFINITIONS, statements_in
from course_lib.grading.questions.key import Key

JOINED = "Several cells from "
SURE_IMPORT = re.compile(r"(import|from) (torch|math|typing)\b")


@dataclass(frozen=True)
class Step:
    """Code to run. With a key, the probe of that question follows it."""

    label: str
    code: str
    key: Key | None = None
    is_test: bool = False  # a test cell of an nbgrader assignment


def at_the_end(program: Program, keys: Sequence[Key]) -> list[Step]:
    """Plan to run every cell, and then to try the answers, as after Run All."""
    steps = [Step(label, code) for label, code in (program.cells | program.finale).items()]
    return steps + [Step(key.name, program.preludes.get(key.name, ""), key) for key in keys]


def as_it_stood(program: Program, keys: Sequence[Key], dependencies: Dependencies) -> list[Step]:
    """Plan to try each answer where the student checked it, with its helpers from below."""
    steps, below = [], set(program.cells)
    for label, code in program.cells.items():
        below.remove(label)
        steps.append(Step(label, code))
        for key in (key for key in keys if program.checked_after.get(key.name) == label):
            needed = dependencies.needed_by(key.name, program.homes[key.name])
            helpers = [statement for statement in needed[:-1] if statement.cell in below]
            alias = f"\n{key.name} = {program.checked_as.get(key.name)}" * (
                key.name in program.checked_as
            )
            steps.append(Step(key.name, code_of(helpers) + alias, key))
    return steps


def alone(program: Program, keys: Sequence[Key], dependencies: Dependencies) -> list[Step]:
    """Plan to try each answer with only the statements that it needs."""
    steps = []
    for key in keys:
        needed = dependencies.needed_by(key.name, program.homes.get(key.name, ""))
        if needed or program.is_lecture:
            steps.append(Step(key.name, f"{MODULE}.forget_names()\n{code_of(needed)}", key))
    return steps


def joined(steps: Sequence[Step]) -> list[Step]:
    """Join neighbouring cells that only define things, because sending a cell takes time."""
    fewer: list[Step] = []
    for may_join, group in groupby(steps, only_defines):
        first, *rest = group
        code = "\n".join(step.code for step in (first, *rest))
        fewer += [Step(JOINED + first.label, code)] if may_join and rest else [first, *rest]
    return fewer


def only_defines(step: Step) -> bool:
    nodes = None if step.key or step.code[:1].isspace() else statements_in(step.code)
    return nodes is not None and all(
        isinstance(node, DEFINITIONS)
        or (isinstance(node, IMPORTS) and SURE_IMPORT.match(ast.unparse(node)))
        for node in nodes
    )


def code_of(statements: Sequence[Statement]) -> str:
    nodes = (statement.node for statement in statements)
    return "\n".join(ast.unparse(n) for n in nodes if getattr(n, "module", None) != "__future__")
