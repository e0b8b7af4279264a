"""The changes to what an answer is given: an argument is fixed, ignored, unmasked or detached."""

import ast
from collections.abc import Iterator

from course_lib.grading.audit.edits import Code, Edit, Kind, has_no_result
from course_lib.grading.audit.observing import Value, arguments_of
from course_lib.grading.audit.tensor_changes import is_read

MOST_CONSTANTS = 2  # tried for one argument


def argument_edits(code: Code) -> Iterator[Edit]:
    """Yield edits that overwrite one argument, at the start of a function that a student writes."""
    if code.snippet.is_helper:
        return
    for function in ast.walk(code.tree):
        if not isinstance(function, ast.FunctionDef) or code.function_of(function):
            continue
        written = [
            statement
            for statement in function.body
            if statement.lineno in code.snippet.editable and not has_no_result(statement)
        ]
        is_private = function.name.startswith("_") and not function.name.endswith("__")
        if not written or is_private:
            continue
        body = ast.Module(written, [])
        for argument in arguments_of(function):
            if is_read(body, argument.arg):
                for kind, lines in overwritten(code, function, argument):
                    yield code.insert(kind, written[0], lines)


def overwritten(
    code: Code, function: ast.FunctionDef, argument: ast.arg
) -> Iterator[tuple[Kind, str]]:
    name, values, first = argument.arg, code.seen.of(argument), code.seen.first(argument)
    for constant in [value.constant for value in values if value.constant][:MOST_CONSTANTS]:
        yield Kind.CONSTANT, f"{name} = {constant}"
    if default := default_of(function, argument):
        yield Kind.IGNORED, f"{name} = {code.text(default)}"
    changes = [(Kind.MASK, lines) for lines in unmasked(name, first)]
    if first.kind == "floats" and first.is_torch and function.name == "forward":
        changes.append((Kind.DETACH, f"{name} = {name}.detach()"))
    may_be_none = default is not None or any(value.constant == "None" for value in values)
    for kind, lines in changes:
        yield kind, f"if {name} is not None: {lines}" if may_be_none else lines


def default_of(function: ast.FunctionDef, argument: ast.arg) -> ast.expr | None:
    signature = function.args
    positional = reversed([*signature.posonlyargs, *signature.args])
    defaults = dict(zip(positional, reversed(signature.defaults), strict=False))
    return (defaults | dict(zip(signature.kwonlyargs, signature.kw_defaults, strict=True))).get(
        argument
    )


def unmasked(name: str, value: Value) -> Iterator[str]:
    """Yield lines that ignore a mask or the lengths: everywhere, or in one row."""
    if not value.shape:
        return
    copied = f"{name} = {name}.{'clone' if value.is_torch else 'copy'}(); {name}"
    if value.kind == "booleans" or "mask" in name:
        rows = ["...", "0", "-1"] if len(value.shape) > 1 else ["..."]
        for row in rows:
            # True means "real" in this course, and "padding" in others.
            yield from (f"{copied}[{row}] = {filler}" for filler in (True, False))
        if len(value.shape) > 1:
            yield f"{copied}[1:] = {name}[0]"
    elif value.kind == "integers" and len(value.shape) == 1 and "len" in name:
        yield from (f"{copied}[{row}] = {name}.max()" for row in ("0", "-1"))
