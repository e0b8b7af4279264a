"""The changes that people make in tensor code: dimensions, sizes, steps and gradients."""

# ruff: noqa: SIM905

import ast
import copy
import re
from collections.abc import Iterator
from itertools import takewhile

from course_lib.grading.audit.edits import Code, Edit, Kind, called_name
from course_lib.grading.audit.observing import arguments_of

REDUCTIONS = "sum mean var std amax amin max min argmax argmin prod any all nanmean norm".split()
# The first number that these take is a dimension, and all numbers that the others take.
DIM_FIRST = [
    *REDUCTIONS,
    *"softmax log_softmax logsumexp cumsum cumprod unsqueeze squeeze size unflatten".split(),
    *"unbind gather scatter unfold cat stack concatenate index_select index_fill".split(),
]
DIM_ALL = "transpose swapaxes permute movedim moveaxis flatten".split()
TRANSPOSES = ("transpose", "swapaxes", "permute", "movedim", "moveaxis", "t")
# Leaving one of these out changes the type or the storage at most.
CONVERSIONS = (
    "to type type_as float double long int bool contiguous cpu numpy tensor as_tensor asarray array"
    " view reshape view_as reshape_as flatten expand expand_as Parameter"
).split()
COPIES = ("clone", "copy", "deepcopy", "list")
IN_PLACE_METHODS = (
    "masked_fill clamp clamp_min clamp_max tril triu abs exp log sqrt square relu nan_to_num"
    " index_fill scatter add sub mul div"
).split()
IN_PLACE_OPERATORS = {  # for torch, and for NumPy
    ast.Add: ("add_", "__iadd__"),
    ast.Sub: ("sub_", "__isub__"),
    ast.Mult: ("mul_", "__imul__"),
    ast.Div: ("div_", "__itruediv__"),
}
PROTECTS_ARGUMENTS = re.compile(
    r"in.place|modif|mutat|overwrit|unchanged|untouched|intact|\bcopy\b|new (tensor|array)"
    r"|(not|never|without) (be )?(chang|alter)|as (it is|it was|they are|they were)",
    re.IGNORECASE,
)


def is_dimension(code: Code, node: ast.AST) -> bool:
    """Tell whether a literal number names a dimension."""
    parent = code.parents[node]
    if isinstance(parent, ast.Tuple) and isinstance(code.parents[parent], ast.keyword):
        parent = code.parents[parent]
    if isinstance(parent, ast.keyword):
        return parent.arg in ("dim", "axis", "start_dim", "end_dim", "dim0", "dim1")
    if isinstance(parent, ast.Subscript):
        return getattr(parent.value, "attr", "") == "shape"
    if not isinstance(parent, ast.Call) or not isinstance(parent.func, ast.Attribute):
        return False
    is_method = code.seen.first(parent.func.value).kind != "other"  # "other" is torch or numpy
    first = parent.args[0 if is_method else 1 :][:1]
    return parent.func.attr in DIM_ALL or (parent.func.attr in DIM_FIRST and node in first)


def dimensions_left_out(code: Code, node: ast.AST) -> Iterator[Edit]:
    """Reduce over the whole tensor, and take a softmax over the batch."""
    if not isinstance(node, ast.Call):
        return
    given = [*node.args, *(keyword.value for keyword in node.keywords)]
    dimensions = [each for each in given if is_dimension(code, each)]
    if not dimensions:
        return
    if called_name(node) in REDUCTIONS:
        whole = copy.copy(node)
        whole.args = list(takewhile(lambda argument: argument not in dimensions, node.args))
        whole.keywords = [
            k for k in node.keywords if k.arg not in ("dim", "axis", "keepdim", "keepdims")
        ]
        yield code.replace(Kind.DIMENSION, node, whole)
    elif "softmax" in called_name(node) and len(code.seen.first(node).shape or ()) > 1:
        yield code.replace(Kind.DIMENSION, dimensions[0], "0")


def input_of(code: Code, call: ast.Call) -> ast.expr | None:
    """Return what a call works on: the tensor whose method it is, or else its first argument."""
    if isinstance(call.func, ast.Attribute):
        owner = code.seen.first(call.func.value)
        if owner.shape is not None or owner.kind in ("list", "constant"):
            return call.func.value
    return call.args[0] if call.args else None


def steps_left_out(code: Code, node: ast.AST) -> Iterator[Edit]:
    """Leave out a transpose, a copy, or a call whose result is of the same kind as its input."""
    if isinstance(node, ast.Attribute) and node.attr in ("T", "mT"):
        yield code.replace(Kind.STEP, node, code.text(node.value))
    if not isinstance(node, ast.Call) or isinstance(code.parents[node], ast.Expr):
        return
    name, given = called_name(node), input_of(code, node)
    if name == "where":
        for branch in node.args[-2:]:
            yield code.replace(Kind.MASK, node, code.text(branch))
    if given is None or name in CONVERSIONS or isinstance(given, ast.Starred):
        return
    before, after = code.seen.first(given), code.seen.first(node)
    is_alike = (before.kind, before.shape) == (after.kind, after.shape)
    if name in TRANSPOSES or (is_alike and before.kind not in ("other", "unknown")):
        kind = Kind.IN_PLACE if name in COPIES else Kind.MASK if "mask" in name else Kind.STEP
        yield code.replace(kind, node, code.text(given))


def sizes_fixed(code: Code, node: ast.AST) -> Iterator[Edit]:
    """Write a size as the number that it is in the first visible case."""
    is_size = called_name(node) in ("len", "size", "numel") or (
        isinstance(node, ast.Subscript) and getattr(node.value, "attr", "") == "shape"
    )
    if is_size and (size := code.seen.first(node)).kind == "constant":
        yield code.replace(Kind.CONSTANT, node, str(size.constant))
    if isinstance(node, ast.Assign) and getattr(node.value, "attr", "") == "shape":
        shape = code.seen.first(getattr(node.value, "value", node)).shape or ()
        names = [getattr(target, "id", "") for target in getattr(node.targets[0], "elts", [])]
        for name, value in zip(names, shape, strict=False):
            if all(names) and is_read(code.function_of(node) or code.tree, name):
                yield code.insert(Kind.CONSTANT, node, f"{name} = {value}", after=True)


def is_read(scope: ast.AST, name: str) -> bool:
    return any(
        isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Load)
        for node in ast.walk(scope)
    )


def gradients_cut(code: Code, node: ast.AST) -> Iterator[Edit]:
    """Detach a parameter, a layer's result or a statistic, and freeze what a module creates."""
    if not isinstance(node, ast.Call | ast.Attribute):
        return
    value, function = code.seen.first(node), code.function_of(node)
    if function is not None and function.name == "__init__":
        is_new = called_name(node) == "Parameter" or value.kind == "module"
        if isinstance(node, ast.Call) and is_new and value.needs_gradient:
            yield code.replace(Kind.FROZEN, node, f"{code.text(node)}.requires_grad_(False)")
        return
    if function is None or is_without_gradients(code, node) or value.kind != "floats":
        return
    is_layer = isinstance(node, ast.Call) and code.seen.first(node.func).kind == "module"
    is_parameter = isinstance(node, ast.Attribute) and code.seen.first(node.value).kind == "module"
    is_statistic = called_name(node) in (*REDUCTIONS, "softmax", "logsumexp")
    is_only_measured = getattr(code.parents[node], "attr", "") in (
        "shape",
        "device",
        "dtype",
        "size",
    )
    if value.is_torch and not is_only_measured:
        in_forward = function.name == "forward"
        if (is_layer and in_forward) or (
            value.needs_gradient and (is_statistic or (is_parameter and in_forward))
        ):
            yield code.replace(Kind.DETACH, node, f"{code.text(node)}.detach()")


def is_no_grad(node: ast.AST) -> bool:
    return called_name(node) in ("no_grad", "inference_mode")


def is_without_gradients(code: Code, node: ast.AST) -> bool:
    return any(
        is_no_grad(item.context_expr)
        for ancestor in code.ancestors(node)
        for item in getattr(ancestor, "items", [])
    )


def gradients_recorded(code: Code, node: ast.AST) -> Iterator[Edit]:
    if isinstance(node, ast.Call) and called_name(node) == "no_grad":
        yield code.replace(Kind.STEP, node, code.text(node).replace("no_grad", "enable_grad"))


def changes_in_place(code: Code, node: ast.AST) -> Iterator[Edit]:
    """Write a result into an argument, which is the caller's tensor."""
    if isinstance(node, ast.BinOp):
        target = node.left
    elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        target = node.func.value
    else:
        return
    before, after = code.seen.first(target), code.seen.first(node)
    if not is_callers(code, target) or before.shape is None:
        return
    if (before.kind, before.shape) != (after.kind, after.shape):
        return
    name, statement = code.text(target), code.parents[node]
    if isinstance(node, ast.Call):
        if before.is_torch and called_name(node) in IN_PLACE_METHODS:
            yield code.replace(Kind.IN_PLACE, node.func, f"{name}.{called_name(node)}_")
    elif isinstance(statement, ast.Assign) and code.text(statement.targets[0]) == name:
        augmented = ast.AugAssign(ast.Name(name), node.op, node.right)
        yield code.replace(Kind.IN_PLACE, statement, augmented)
    # Almost any formula can be written in place, which is wrong only if the text says so.
    elif PROTECTS_ARGUMENTS.search(code.snippet.text + code.snippet.source) and (
        operation := IN_PLACE_OPERATORS.get(type(node.op))
    ):
        method = operation[0] if before.is_torch else operation[1]
        yield code.replace(Kind.IN_PLACE, node, f"{name}.{method}({code.text(node.right)})")


def is_callers(code: Code, node: ast.expr) -> bool:
    """Tell whether an expression is an argument of the answer that no earlier line has rebound."""
    function = code.function_of(node)
    if not isinstance(node, ast.Name) or function is None or code.function_of(function):
        return False
    is_rebound = any(
        isinstance(other, ast.Name)
        and isinstance(other.ctx, ast.Store)
        and other.id == node.id
        and other.lineno < node.lineno
        for other in ast.walk(function)
    )
    is_argument = node.id in [argument.arg for argument in arguments_of(function)]
    return is_argument and not is_rebound and not code.snippet.is_helper


CHANGES = (
    dimensions_left_out,
    steps_left_out,
    sizes_fixed,
    gradients_cut,
    gradients_recorded,
    changes_in_place,
)
