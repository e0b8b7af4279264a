"""Which statements of a notebook an answer needs, found by the names that they bind and use."""

import ast
import builtins
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from course_lib.grading.intake.source import DEFINITIONS, statements_in
from course_lib.grading.questions.error_causes import ANY_NAME

COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
SCOPES = (*DEFINITIONS, ast.Lambda, *COMPREHENSIONS)
IMPORTS = (ast.Import, ast.ImportFrom)
BRANCHES = (ast.If, ast.Try)
WRITE = "writefile"  # the magic that makes a module out of a cell


def magic_in(node: ast.AST) -> str | None:
    match node:
        case ast.Call(
            ast.Attribute(attr="run_line_magic" | "run_cell_magic"), [ast.Constant(m), *_]
        ):
            return str(m)
    return None


def binds(node: ast.AST) -> Iterator[str]:
    """Yield the names that a statement sets in the scope in which it stands."""
    if isinstance(node, DEFINITIONS):
        yield node.name
    elif isinstance(node, IMPORTS):
        yield from ((alias.asname or alias.name).partition(".")[0] for alias in node.names)
    elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        yield node.id
    elif magic_in(node) in ("run", "store"):
        yield ANY_NAME
    elif not isinstance(node, SCOPES):
        for child in ast.iter_child_nodes(node):
            yield from binds(child)


def uses(node: ast.AST) -> set[str]:
    """Return the names that a statement reads from outside itself."""
    if isinstance(node, ast.Name):
        return {node.id} if isinstance(node.ctx, ast.Load) else set()
    children = list(ast.iter_child_nodes(node))
    names = set().union(*map(uses, children))
    if isinstance(node, ast.FunctionDef | ast.Lambda):
        local = {arg.arg for arg in ast.walk(node.args) if isinstance(arg, ast.arg)}
        local |= {name for child in children for name in binds(child)}
        return (names - local) | uses(node.args)
    if isinstance(node, COMPREHENSIONS):
        local = {name for loop in node.generators for name in binds(loop.target)}
        return (names - local) | uses(node.generators[0].iter)
    if isinstance(node, ast.AugAssign):
        return names | set(binds(node))
    return names


def changed_by(node: ast.stmt) -> str | None:
    """Return the name that a statement changes in place: `table[k] = v`, `xs.append(x)`."""
    match node:
        case ast.Assign([ast.Attribute(root) | ast.Subscript(root)]):
            pass
        case ast.Expr(ast.Call(ast.Attribute(root))):
            pass
        case _:
            return None
    while isinstance(root, ast.Attribute | ast.Subscript):
        root = root.value
    return root.id if isinstance(root, ast.Name) else None


def may_change(statement: "Statement", modules: set[str]) -> Iterator[str]:
    """Yield the names whose objects may be changed anywhere inside a statement."""
    for node in statement.nodes:
        match node:
            case ast.Global(names):
                yield from names
            case ast.Call(ast.Name("setattr" | "globals" | "vars" | "exec")):
                yield ANY_NAME
            case ast.Attribute(root, ctx=ast.Store()) | ast.Subscript(root, ctx=ast.Store()):
                yield from uses(root)
            case ast.Expr() if (name := changed_by(node)) and name not in modules:
                yield name


@dataclass(eq=False)
class Statement:
    place: int
    cell: str
    node: ast.stmt

    @cached_property
    def names(self) -> set[str]:
        return set(binds(self.node))

    @cached_property
    def reads(self) -> set[str]:
        return uses(self.node)

    @cached_property
    def nodes(self) -> list[ast.AST]:
        return list(ast.walk(self.node))

    @cached_property
    def dump(self) -> str:
        return ast.dump(self.node)

    @property
    def is_definition(self) -> bool:
        is_lambda = isinstance(getattr(self.node, "value", None), ast.Lambda)
        return is_lambda or isinstance(self.node, (*DEFINITIONS, *IMPORTS))


class Dependencies:
    def __init__(self, cells: Mapping[str, str]) -> None:
        nodes = [
            (label, node) for label, code in cells.items() for node in statements_in(code) or []
        ]
        self.statements = [Statement(place, *pair) for place, pair in enumerate(nodes)]
        self.branches: dict[ast.stmt, Statement] = {}

    def rebind(self, needed: list[Statement]) -> bool:
        """Tell whether another statement gives another meaning to a name that these define."""
        return any(
            own.names & other.names and own.dump != other.dump
            for own in needed[:-1]
            if not isinstance(own.node, IMPORTS)
            for other in self.statements
        )

    def change_below(self, needed: list[Statement], cell: str) -> bool:
        """Tell whether code that runs after `cell` may change what these statements compute."""
        names = {name for statement in needed for name in statement.reads | statement.names}
        last = max((s.place for s in self.statements if s.cell == cell), default=-1)
        above, below = self.statements[: last + 1], self.statements[last + 1 :]
        repeated = {s.dump for s in above if isinstance(s.node, IMPORTS)}
        modules = {name for s in above if isinstance(s.node, IMPORTS) for name in s.names}
        below = [s for s in below if not (isinstance(s.node, IMPORTS) and s.dump in repeated)]
        called = {name for s in below for name in s.reads}
        helpers = [s for s in above if s not in needed and s.is_definition and s.names & called]
        changed = {name for s in below for name in s.names}
        changed |= {name for s in below + helpers for name in may_change(s, modules)}
        return bool(changed & (names | {ANY_NAME}))

    def only_define(self) -> bool:
        """Tell whether the code only defines each name once, so that order cannot matter."""
        taken: dict[str, ast.stmt] = {}
        for statement in self.statements:
            node = statement.node
            is_constant = isinstance(getattr(node, "value", None), ast.Constant)
            if not (statement.is_definition or (is_constant and changed_by(node) is None)):
                return False
            for name in statement.names:
                first = taken.setdefault(name, node)
                if name == ANY_NAME or hasattr(builtins, name):
                    return False
                if first is not node and ast.dump(first) != ast.dump(node):
                    return False
        return True

    def needed_by(self, name: str, home: str) -> list[Statement]:
        """List the statements that an answer needs, with its own definition last."""
        own = [s for s in self.statements if s.cell == home and name in s.names]
        if not own:
            return []
        answer = ([s for s in own if s.is_definition] or own)[-1]
        needed = [s for s in self.statements if magic_in(getattr(s.node, "value", s.node)) == WRITE]
        visited = set(needed)

        def visit(statement: Statement) -> None:
            if statement in visited:
                return
            visited.add(statement)
            # A function looks its names up when it is called, and any other statement at once.
            moment = answer if statement.is_definition else statement
            for used in sorted(statement.reads):
                for source in self.sources_of(used, moment):
                    visit(source)
            needed.append(statement)

        with suppress(RecursionError):
            visit(answer)
        return needed

    def sources_of(self, name: str, user: Statement) -> list[Statement]:
        """Find the statements that give `name` its value where `user` reads it.

        The user's own cell comes first, then Python's built-ins, cells above, cells below.
        """
        binding = [s for s in self.statements if name in s.names and s is not user]
        above = [s for s in reversed(binding) if s.place < user.place]
        nearest = above + [s for s in binding if s.place > user.place]
        choices = [s for s in nearest if s.cell == user.cell]
        if not hasattr(builtins, name):
            choices += [s for s in above if s.is_definition] + nearest
            if not choices and name not in user.names:
                return [s for s in self.statements if ANY_NAME in s.names]
        if choices and isinstance(choices[0].node, BRANCHES):
            # The student's machine may have taken a branch that this one does not, as on Colab.
            inner = [n for n in ast.walk(choices[0].node) if isinstance(n, (*IMPORTS, ast.Assign))]
            if len(binders := [n for n in inner if name in binds(n)]) == 1:
                return [self.branches.setdefault(binders[0], replace(choices[0], node=binders[0]))]
        if not choices or isinstance(choices[0].node, IMPORTS):
            return choices[:1]
        later = self.statements[choices[0].place + 1 :]
        in_time = (s for s in later if s.place < user.place or s.cell == choices[0].cell)
        return [choices[0], *(s for s in in_time if changed_by(s.node) == name)]
