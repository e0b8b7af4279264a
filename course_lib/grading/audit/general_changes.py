"""The changes that fit any Python code: operators, comparisons, constants and statements."""

import ast
import copy
from collections.abc import Iterator
from typing import Any

from course_lib.grading.audit.edits import Code, Edit, Kind, called_name
from course_lib.grading.audit.tensor_changes import is_dimension

OPERATORS: dict[type, list[type]] = {
    ast.Add: [ast.Sub],
    ast.Sub: [ast.Add],
    ast.Mult: [ast.Div, ast.Add],
    ast.Div: [ast.Mult, ast.FloorDiv],
    ast.FloorDiv: [ast.Mod],
    ast.Mod: [ast.FloorDiv],
    ast.Pow: [ast.Mult],
    ast.MatMult: [ast.Mult],
    ast.BitAnd: [ast.BitOr],
    ast.BitOr: [ast.BitAnd],
    ast.And: [ast.Or],
    ast.Or: [ast.And],
}
COMPARISONS: dict[type, list[type]] = {
    ast.Lt: [ast.LtE, ast.Gt],
    ast.LtE: [ast.Lt, ast.GtE],
    ast.Gt: [ast.GtE, ast.Lt],
    ast.GtE: [ast.Gt, ast.LtE],
    ast.Eq: [ast.NotEq],
    ast.NotEq: [ast.Eq],
    ast.In: [ast.NotIn],
    ast.NotIn: [ast.In],
}
CONFUSED = (
    "sum mean, min max, amin amax, argmin argmax, minimum maximum, any all, sin cos, tril triu,"
    " floor ceil, zeros ones, zeros_like ones_like, var std, sqrt rsqrt, abs square, gelu relu,"
    " GELU ReLU, softmax log_softmax, tanh sigmoid, cumsum cumprod, repeat repeat_interleave"
)
OTHER_FUNCTION = {
    name: other
    for first, second in map(str.split, CONFUSED.split(","))
    for name, other in ((first, second), (second, first))
}
# Options that change no value on a CPU, or only make an error of what was wrong before.
IDLE_OPTIONS = ("device", "dtype", "strict", "persistent", "non_blocking", "set_to_none", "fused")


def changed(node: Any, **fields: Any) -> Any:
    duplicate = copy.copy(node)
    vars(duplicate).update(fields)
    return duplicate


def other_operators(code: Code, node: ast.AST) -> Iterator[Edit]:
    if isinstance(node, ast.BinOp | ast.BoolOp | ast.AugAssign):
        for operator in OPERATORS.get(type(node.op), []):
            yield code.replace(Kind.OPERATOR, node, changed(node, op=operator()))
    if isinstance(node, ast.Compare):
        for index, old in enumerate(node.ops):
            for new in COMPARISONS.get(type(old), []):
                operators = [*node.ops[:index], new(), *node.ops[index + 1 :]]
                yield code.replace(Kind.COMPARISON, node, changed(node, ops=operators))
    if isinstance(node, ast.Call) and (other := OTHER_FUNCTION.get(called_name(node))):
        field = "attr" if isinstance(node.func, ast.Attribute) else "id"
        yield code.replace(Kind.FUNCTION, node.func, changed(node.func, **{field: other}))


def operands_left_out(code: Code, node: ast.AST) -> Iterator[Edit]:
    kept: list[ast.expr] = []
    if isinstance(node, ast.BinOp):
        is_symmetric = isinstance(node.op, ast.Add | ast.Mult | ast.BitAnd | ast.BitOr)
        kept = [node.left, node.right] if is_symmetric else [node.left]
    elif isinstance(node, ast.BoolOp):
        kept = node.values
    elif isinstance(node, ast.IfExp):
        kept = [node.body, node.orelse]
    elif isinstance(node, ast.UnaryOp) and not isinstance(node.operand, ast.Constant):
        kept = [node.operand]
    elif isinstance(node, ast.Call) and called_name(node) in ("min", "max"):
        kept = node.args if isinstance(node.func, ast.Name) and len(node.args) > 1 else []
    for operand in kept:
        yield code.replace(Kind.STEP, node, code.text(operand))


def options_left_out(code: Code, node: ast.AST) -> Iterator[Edit]:
    if not isinstance(node, ast.Call):
        return
    for keyword in node.keywords:
        if keyword.arg not in (*IDLE_OPTIONS, "dim", "axis", None):
            rest = [each for each in node.keywords if each is not keyword]
            yield code.replace(Kind.IGNORED, node, changed(node, keywords=rest))


def number_in(node: ast.AST) -> int | float | None:
    """Return the value of a literal number, which may have a minus sign."""
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        number = number_in(node.operand)
        return None if number is None else -number
    value = getattr(node, "value", None) if isinstance(node, ast.Constant) else None
    return value if isinstance(value, int | float) and not isinstance(value, bool) else None


def is_index(code: Code, node: ast.AST) -> bool:
    parent = code.parents[node]
    return isinstance(
        code.parents[parent] if isinstance(parent, ast.Tuple) else parent, ast.Subscript
    )


def other_constants(code: Code, node: ast.AST) -> Iterator[Edit]:
    parent = code.parents[node]
    if getattr(parent, "arg", None) in (*IDLE_OPTIONS, "keepdim", "keepdims"):
        return
    if isinstance(node, ast.Constant) and isinstance(node.value, bool):
        yield code.replace(Kind.VALUE, node, str(not node.value))
    if isinstance(node, ast.UnaryOp) and code.seen.first(node).constant == "-inf":
        yield code.replace(Kind.MASK, node, "0.0")
    number = number_in(node)
    if number is None or number_in(parent) is not None:
        return
    if is_dimension(code, node) or is_index(code, node):
        kind = Kind.DIMENSION if is_dimension(code, node) else Kind.OFF_BY_ONE
        # A dimension or an item that is counted from the other end may be the same one.
        for other in (number - 1, number + 1):
            if (other < 0) == (number < 0):
                yield code.replace(kind, node, str(other))
    elif number == -1 and isinstance(parent, ast.Call | ast.Tuple):
        yield code.replace(Kind.VALUE, node, "1")  # in a shape, some libraries read -2 as -1
    elif isinstance(number, int) and abs(number) < 100:
        for other in (number - 1, number + 1):
            yield code.replace(Kind.OFF_BY_ONE, node, str(other))
    else:
        # Twice an epsilon is as good as the epsilon.
        yield code.replace(Kind.VALUE, node, str(0.1 if abs(number) < 1e-4 else 2 * number))


def bounds_off_by_one(code: Code, node: ast.AST) -> Iterator[Edit]:
    bounds: list[ast.expr | None] = []
    if isinstance(node, ast.Slice):
        bounds = [node.lower, node.upper]
    elif isinstance(node, ast.Call) and called_name(node) in ("range", "tril", "triu"):
        bounds = [*node.args[:2], *(keyword.value for keyword in node.keywords)]
    for bound in bounds:
        if bound and number_in(bound) is None and code.seen.first(bound).kind == "constant":
            for sign in "-+":
                yield code.replace(Kind.OFF_BY_ONE, bound, f"{code.text(bound)} {sign} 1")
    if isinstance(node, ast.Call) and called_name(node) in ("tril", "triu") and not any(bounds):
        for diagonal in (-1, 1):
            yield code.replace(Kind.OFF_BY_ONE, node, changed(node, args=[ast.Constant(diagonal)]))


def binds_first(code: Code, statement: ast.Assign) -> bool:
    """Tell whether a statement is the first to bind a name, so that its removal is only a crash."""
    scope = code.function_of(statement) or code.tree
    earlier = {
        getattr(node, "id", None) or getattr(node, "arg", None)
        for node in ast.walk(scope)
        if getattr(node, "lineno", statement.lineno) < statement.lineno
    }
    targets = [node for target in statement.targets for node in ast.walk(target)]
    return any(
        isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) and node.id not in earlier
        for node in targets
    )


def statements_removed(code: Code, node: ast.AST) -> Iterator[Edit]:
    is_removable = isinstance(node, ast.Expr | ast.AugAssign | ast.Break | ast.Continue)
    if is_removable or (isinstance(node, ast.Assign) and not binds_first(code, node)):
        yield code.replace(Kind.STATEMENT, node, f"pass  # {ast.unparse(node)}")
    conditions = [node.test] if isinstance(node, ast.If) else []
    if isinstance(node, ast.ListComp | ast.GeneratorExp | ast.SetComp | ast.DictComp):
        conditions = [test for loop in node.generators for test in loop.ifs]
    for condition in conditions:
        for always in ("False", "True"):
            yield code.replace(Kind.STATEMENT, condition, always)


CHANGES = (
    other_operators,
    operands_left_out,
    options_left_out,
    other_constants,
    bounds_off_by_one,
    statements_removed,
)
