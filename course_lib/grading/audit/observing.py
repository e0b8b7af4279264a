"""Recording what each expression of a solution evaluates to on the visible cases.

A mutant can then use the visible case's constants, and can tell a mask from a number.
"""

import ast
from collections import defaultdict
from dataclasses import dataclass
from types import CodeType
from typing import Any, cast

import numpy
import torch

from course_lib.grading.audit.subject import compiled

HOOK = "__observe__"
MOST_VALUES = 8  # kept for one expression
Place = tuple[int, int, int, int]


@dataclass(frozen=True)
class Value:
    kind: str  # constant, floats, integers, booleans, module, list or other
    constant: str | None = None  # as source code
    shape: tuple[int, ...] | None = None  # of a tensor or an array
    is_torch: bool = False
    needs_gradient: bool = False


def place_of(node: Any) -> Place:
    return node.lineno, node.col_offset, node.end_lineno, node.end_col_offset


def is_plain(value: Any) -> bool:
    return value is None or type(value) in (bool, int, float, str)


def summary(value: Any) -> Value:
    """Describe a value by the properties that decide how it can be mutated."""
    if isinstance(value, torch.Tensor):
        kind = "booleans" if value.dtype == torch.bool else "integers"
        kind = "floats" if value.is_floating_point() else kind
        return Value(kind, None, tuple(value.shape), True, value.requires_grad)
    if isinstance(value, numpy.ndarray):
        kind = {"f": "floats", "b": "booleans"}.get(value.dtype.kind, "integers")
        return Value(kind, shape=value.shape)
    if isinstance(value, torch.nn.Module):
        is_built = hasattr(value, "_modules")  # not so before `super().__init__()`
        trains = is_built and any(parameter.requires_grad for parameter in value.parameters())
        return Value("module", needs_gradient=trains)
    if isinstance(value, list | tuple):
        is_short = len(value) <= 8 and all(map(is_plain, value))
        return Value("list", repr(value) if is_short else None)
    return Value("constant", repr(value)) if is_plain(value) else Value("other")


class Observations:
    """The distinct values of each expression and each argument, in the order of their first use."""

    def __init__(self) -> None:
        self.values: dict[Place, list[Value]] = defaultdict(list)
        self.calls: dict[Place, int] = defaultdict(int)

    def record(self, place: Place, value: Any) -> Any:
        self.calls[place] += 1
        if self.calls[place] < 200 and len(seen := self.values[place]) < MOST_VALUES:
            described = summary(value)
            if described not in seen:
                seen.append(described)
        return value

    def of(self, node: ast.AST) -> list[Value]:
        return self.values.get(place_of(node), [])

    def first(self, node: ast.AST) -> Value:
        """Return the first value that is not None, or a value of the kind "unknown"."""
        return next((v for v in self.of(node) if v.constant != "None"), Value("unknown"))


class Instrument(ast.NodeTransformer):
    """Passes each expression and each argument through the hook."""

    def hooked(self, node: ast.expr, place: Place) -> ast.expr:
        return ast.Call(ast.Name(HOOK, ast.Load()), [ast.Constant(cast(Any, place)), node], [])

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.pattern | ast.JoinedStr):
            return node
        self.generic_visit(node)
        if isinstance(node, ast.FunctionDef):
            node.body[:0] = [
                ast.Expr(self.hooked(ast.Name(argument.arg, ast.Load()), place_of(argument)))
                for argument in arguments_of(node)
            ]
        is_read = isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
        if is_read and isinstance(
            node, ast.Name | ast.Attribute | ast.Subscript | ast.Call | ast.BinOp | ast.UnaryOp
        ):
            return self.hooked(node, place_of(node))
        return node


def arguments_of(function: ast.FunctionDef) -> list[ast.arg]:
    return [*function.args.posonlyargs, *function.args.args, *function.args.kwonlyargs]


def instrumented(source: str) -> CodeType:
    return compiled(ast.fix_missing_locations(Instrument().visit(ast.parse(source))))
