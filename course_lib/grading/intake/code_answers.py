"""Finding the answers in a notebook that a student has rearranged. Every repair is reported."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import permutations
from textwrap import dedent

from nbformat import NotebookNode

from course_lib.grading.intake.extra_files import ExtraFiles
from course_lib.grading.intake.long_experiments import without_experiments
from course_lib.grading.intake.source import (
    DEFINITIONS,
    defines,
    definitions_in,
    names_bound,
    only_checks,
    salvaged,
    statements_in,
    without_timing,
)
from course_lib.grading.questions.markers import CODE_STUB
from course_lib.grading.questions.metadata import is_long, nbgrader
from course_lib.grading.questions.stubs import EMPTY_CELL_STUB
from course_lib.grading.result import Cause, Flag

STUB = re.compile(
    rf"({CODE_STUB[0]}\s+{CODE_STUB[1]}(\(\))?|{EMPTY_CELL_STUB}|= None  # YOUR ANSWER)\s*$"
)
LECTURE = re.compile(r"^lecture = start\(", re.MULTILINE)


@dataclass
class Program:
    """A student's code, ready to run, with the place of each answer in it."""

    cells: dict[str, str] = field(default_factory=dict)  # the code to run, by a label for its cell
    finale: dict[str, str] = field(default_factory=dict)  # to run after the last cell
    homes: dict[str, str] = field(default_factory=dict)  # for each answer, its cell's label
    typed: dict[str, str] = field(default_factory=dict)  # and that cell as the student left it
    checked_after: dict[str, str] = field(default_factory=dict)  # the last cell above its check
    preludes: dict[str, str] = field(default_factory=dict)  # to run just before an answer's probe
    checked_as: dict[str, str] = field(default_factory=dict)  # another name, given to its check
    failed_at_home: set[str] = field(default_factory=set)  # by the saved output of its check
    unset: set[str] = field(default_factory=set)  # the names that skipped experiments would set
    is_lecture: bool = False  # in which only the answers are run
    extra_files: ExtraFiles = field(default_factory=ExtraFiles)
    repairs: list[str] = field(default_factory=list)
    doubts: list[Flag] = field(default_factory=list)  # for a person, if that question lost points

    def code(self) -> dict[str, str]:
        return self.cells | self.extra_files.code()


@dataclass
class Cell:
    label: str
    source: str
    mark: str | None  # the question that its metadata or its id names
    checks: str = ""  # its own source, with that of any cells of checks right below it
    is_long: bool = False


def is_marked(cell: NotebookNode, name: str) -> bool:
    return nbgrader(cell).get("grade_id", cell.get("id")) == name


def mentions(source: str, name: str) -> bool:
    """Tell whether the source defines `name`, even if the definition does not parse."""
    if name not in source:
        return False
    if re.search(rf"^(def|class)\s+{name}\b", source, re.MULTILINE):
        return True
    may_bind = re.search(rf"\b{name} *[=:]|import\b[^`]*\b{name}\b", source)
    return bool(may_bind) and defines(salvaged(source), name)


def is_stub(source: str) -> bool:
    return bool(STUB.search(source))


def find_program(
    notebook: NotebookNode, names: Sequence[str], handout: NotebookNode | None = None
) -> Program:
    """Collect a notebook's code, and find the cell that answers each question."""
    program = Program()
    cells = restored_cells(notebook, handout, program) + code_in(notebook, names, handout, program)
    last: list[Cell] = []
    for name in names:
        attempts = [c for c in cells if c.mark == name or mentions(c.source, name)]
        worked = [c for c in attempts if not is_stub(c.source)] or attempts
        for stub in (
            c
            for c in attempts
            if c not in worked and c.source.count("def ") <= c.source.count(CODE_STUB[0])
        ):
            cells.remove(stub)
            program.repairs.append(
                f"{stub.label} is an unanswered copy of `{name}`, and was skipped."
            )
        if worked:
            last += choose_answer(name, worked, program)
            start = next((c for c in worked if c.mark == name), worked[0])
            is_check = re.compile(rf"""\bcheck\(\s*["']{name}["']""").search
            checked = [c for c in cells[cells.index(start) :] if is_check(c.checks)]
            program.checked_after[name] = checked[0].label if checked else program.homes[name]
        follow_the_check(name, cells, program)
    program.cells = {cell.label: salvaged(cell.source) for cell in cells}
    long = [cell.label for cell in cells if cell.is_long]
    program.cells, program.unset = without_experiments(program.cells, long)
    program.is_lecture = any(LECTURE.search(cell.source) for cell in cells)
    program.finale = {cell.label: cell.source for cell in last}
    keep_helpers_apart(program)
    return program


def follow_the_check(name: str, cells: list[Cell], program: Program) -> None:
    """Note that after `check("mask", mask_v2)`, the answer that the student tried is `mask_v2`."""
    call = re.compile(rf"""^check\(\s*["']{name}["']\s*,\s*(\w+)\s*\)""", re.MULTILINE)
    calls = [(cell, other) for cell in cells for other in call.findall(cell.checks)]
    if not calls or (other := calls[-1][1]) == name:
        return
    if homes := [cell for cell in cells if defines(salvaged(cell.source), other)]:
        program.checked_as[name], program.checked_after[name] = other, calls[-1][0].label
        program.homes.setdefault(name, homes[-1].label)
        program.typed[name] = homes[-1].source


def keep_helpers_apart(program: Program) -> None:
    """Give each answer its own helpers again, where two answers use the same name for one."""
    own = {
        name: definitions_in(program.cells.get(home, "")) for name, home in program.homes.items()
    }
    bound = {
        name: {n for statement in statements_in(source) or [] for n in names_bound(statement)}
        for name, source in own.items()
    }
    for name, other in permutations(own, 2):
        if program.homes[name] != program.homes[other] and bound[name] & bound[other]:
            program.preludes[name] = own[name]


def choose_answer(name: str, attempts: list[Cell], program: Program) -> list[Cell]:
    """Pick the cell to grade, preferring the question's own. Return any code that must run last."""
    valid = [c for c in attempts if defines(salvaged(c.source), name)]
    marked = [c for c in valid or attempts if c.mark == name]
    chosen = (marked or valid or attempts)[-1]
    program.homes[name], program.typed[name] = chosen.label, chosen.source
    if not marked:
        program.repairs.append(f"`{name}` was found by its name, in {chosen.label}.")
    if len({c.source for c in valid}) > 1:
        doubt = f"`{name}` is defined more than once. {chosen.label} was graded."
        program.doubts.append(Flag(doubt, Cause.SEVERAL_ATTEMPTS, name))
    if valid and chosen is not valid[-1]:
        return [Cell(f"{chosen.label}, run again", definitions_in(salvaged(chosen.source)), name)]
    others = [s.name for s in statements_in(chosen.source) or [] if isinstance(s, DEFINITIONS)]
    if not valid and len(others) == 1:
        program.repairs.append(f"`{others[0]}` in {chosen.label} was taken for `{name}`.")
        return [
            Cell(
                f"The new name for `{others[0]}`",
                f"{name} = globals().get({name!r}, {others[0]})",
                name,
            )
        ]
    return []


def code_in(
    notebook: NotebookNode, names: Sequence[str], handout: NotebookNode | None, program: Program
) -> list[Cell]:
    """List the notebook's cells of code, with split cells joined and the checks left out."""
    cells: list[Cell] = []
    given = {cell.source for cell in handout.cells} if handout else set()
    long = [cell for cell in (handout.cells if handout else []) if is_long(cell)]
    long_ids = [name for c in long if (name := nbgrader(c).get("grade_id", c.get("id")))]
    worked = [c.source for c in notebook.cells if c.cell_type == "code" and not is_stub(c.source)]
    unanswered = [name for name in names if not any(mentions(source, name) for source in worked)]
    for number, cell in enumerate(notebook.cells, start=1):
        source, mark = cell.source, next((name for name in names if is_marked(cell, name)), None)
        label = f"Cell {number} (`{source.strip().partition(chr(10))[0][:50]}`)"
        if cell.cell_type != "code":
            source = re.sub(r"^```\w*$", "", source, flags=re.MULTILINE)
            if cell.source in given or not any(
                mentions(source, n) and defines(source, n) for n in unanswered
            ):
                continue
            program.repairs.append(f"{label} had been turned into text, and was run as code.")
        source = without_timing(source)
        if not source.strip() or (("check" in source) and only_checks(source)):
            if cells:
                cells[-1].checks += f"\n{source}"
            continue
        if any(mentions(dedent(source), name) for name in names):
            source = dedent(source)
        if source.lstrip("\n")[0] in " \t" and cells:
            joined = f"{cells[-1].source}\n{source}"
            if statements_in(joined) is not None:
                program.repairs.append(f"{label} continues the cell above, and was joined to it.")
                cells[-1].source = joined
                continue
        was_long = nbgrader(cell).get("grade_id", cell.get("id")) in long_ids
        cells.append(Cell(label, source, mark, source, is_long(cell) or was_long))
    return cells


def restored_cells(
    notebook: NotebookNode, handout: NotebookNode | None, program: Program
) -> list[Cell]:
    """Return the hand-out's locked cells of code that the student changed or deleted."""
    present = {cell.source.strip() for cell in notebook.cells if cell.cell_type == "code"}
    cells = []
    for given in handout.cells if handout else []:
        marks = nbgrader(given)
        is_given = given.cell_type == "code" and marks.get("locked") and not marks.get("grade")
        if is_given and not is_long(given) and given.source.strip() not in present:
            cells.append(Cell(f"The given cell {marks['grade_id']}", given.source, None))
            program.repairs.append(
                f"{cells[-1].label} was changed or gone, so the original ran first."
            )
    return cells
