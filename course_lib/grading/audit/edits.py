"""A solution's syntax tree with its text, and the edits that are made to it."""

import ast
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from course_lib.grading.audit.observing import Observations
from course_lib.grading.audit.subject import Snippet


class Kind(StrEnum):
    """The kinds of change. An author can accept a whole kind by its words."""

    CONSTANT = "the visible case's constant"
    IGNORED = "an argument ignored"
    DIMENSION = "another dimension"
    STEP = "a step left out"
    OFF_BY_ONE = "off by one"
    VALUE = "another value"
    OPERATOR = "another operator"
    COMPARISON = "another comparison"
    FUNCTION = "another function"
    MASK = "a mask left out"
    DETACH = "a gradient cut off"
    FROZEN = "a frozen parameter"
    IN_PLACE = "a change in place"
    STATEMENT = "a statement removed"


@dataclass(frozen=True)
class Edit:
    kind: Kind
    source: str  # the whole snippet, changed


class Code:
    """A snippet's tree. Edits are made to the text, so that a diff shows nothing else."""

    def __init__(self, snippet: Snippet, seen: Observations) -> None:
        self.snippet, self.seen = snippet, seen
        self.tree = ast.parse(snippet.source)
        self.bytes = snippet.source.encode()  # the tree counts columns in bytes
        self.lines = self.bytes.split(b"\n")
        self.parents = {
            child: node for node in ast.walk(self.tree) for child in ast.iter_child_nodes(node)
        }

    def nodes(self, node: ast.AST | None = None) -> Iterator[Any]:
        """Yield the nodes that a student writes, without checks of the input and annotations."""
        for name, value in ast.iter_fields(node or self.tree):
            for child in value if isinstance(value, list) else [value]:
                is_skipped = name in ("annotation", "returns", "decorator_list", "args") and not (
                    isinstance(node, ast.Call)
                )
                if isinstance(child, ast.AST) and not is_skipped and not has_no_result(child):
                    if getattr(child, "lineno", None) in self.snippet.editable:
                        yield child
                    yield from self.nodes(child)

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parents:
            node = self.parents[node]
            yield node

    def function_of(self, node: ast.AST) -> ast.FunctionDef | None:
        return next((n for n in self.ancestors(node) if isinstance(n, ast.FunctionDef)), None)

    def span(self, node: Any) -> tuple[int, int]:
        def offset(line: int, column: int) -> int:
            return sum(len(text) + 1 for text in self.lines[: line - 1]) + column

        return offset(node.lineno, node.col_offset), offset(node.end_lineno, node.end_col_offset)

    def text(self, node: ast.AST) -> str:
        return self.bytes[slice(*self.span(node))].decode()

    def spliced(self, start: int, end: int, text: str) -> str:
        return (self.bytes[:start] + text.encode() + self.bytes[end:]).decode()

    def replace(self, kind: Kind, node: ast.AST, new: str | ast.AST) -> Edit:
        """Replace a node. An expression gets brackets only where its meaning needs them."""
        text = new if isinstance(new, str) else ast.unparse(new)
        plain = self.spliced(*self.span(node), text)
        if not isinstance(node, ast.expr):
            return Edit(kind, plain)
        bracketed = self.spliced(*self.span(node), f"({text})")
        return Edit(kind, plain if structure(plain) == structure(bracketed) else bracketed)

    def insert(self, kind: Kind, statement: ast.stmt, lines: str, *, after: bool = False) -> Edit:
        """Put lines of code before a statement, or after it."""
        start, end = self.span(statement)
        indent = self.lines[statement.lineno - 1][: statement.col_offset].decode()
        if after:
            return Edit(kind, self.spliced(end, end, "\n" + textwrap.indent(lines, indent)))
        text = textwrap.indent(lines, indent).removeprefix(indent)
        return Edit(kind, self.spliced(start, start, f"{text}\n{indent}"))


def structure(source: str) -> str | None:
    """Describe code without its layout and comments. Return None if it is not valid."""
    try:
        return ast.dump(ast.parse(source))
    except SyntaxError:
        return None


def called_name(node: ast.AST) -> str:
    """Return the last name of what a call calls: "sum" for `x.sum()` and for `sum(x)`."""
    function = getattr(node, "func", None)
    return getattr(function, "attr", None) or getattr(function, "id", "")


def has_no_result(node: ast.AST) -> bool:
    """Tell whether code only documents, prints or asserts, so that no answer depends on it."""
    if isinstance(node, ast.Expr):
        return isinstance(node.value, ast.Constant) or called_name(node.value) == "print"
    return isinstance(node, ast.Assert | ast.Raise | ast.JoinedStr | ast.pattern)
