"""What can be learned from a cell's code without running it."""

import ast
import re
import textwrap
import warnings
from contextlib import suppress
from functools import lru_cache

from IPython.core.inputtransformer2 import TransformerManager

DEFINITIONS = (ast.FunctionDef, ast.ClassDef)
LONGEST = 1_000_000  # characters; the grader's own process does this parsing
STATEMENT_START = re.compile(r"\n(?![\s#)\]}]|(?:else|elif|except|finally)\b)")
MAX_STATEMENTS, MAX_UNINDENTED_LINES = 200, 20


@lru_cache(256)
def statements_in(source: str) -> list[ast.stmt] | None:
    """Parse a cell, allowing for IPython's magics. Return None if it is not valid."""
    if len(source) > LONGEST:
        return None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for translate in (str, TransformerManager().transform_cell):
            try:
                return ast.parse(translate(source)).body
            except Exception:  # deep nesting and odd bytes raise several kinds
                continue
    return None


def names_bound(statement: ast.stmt) -> list[str]:
    match statement:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return [name]
        case ast.Assign(targets=targets):
            return [target.id for target in targets if isinstance(target, ast.Name)]
        case ast.Import(names=names) | ast.ImportFrom(names=names):
            return [alias.asname or alias.name for alias in names]
    return []


def defines(source: str, name: str) -> bool:
    return any(name in names_bound(statement) for statement in statements_in(source) or [])


def definitions_in(source: str, *, calls: bool = False) -> str:
    """Keep only imports, definitions and assignments: with `calls`, also those that compute."""

    def is_kept(statement: ast.stmt) -> bool:
        if isinstance(statement, ast.Assign | ast.AnnAssign):
            computes = any(isinstance(n, ast.Call | ast.comprehension) for n in ast.walk(statement))
            return calls or isinstance(statement.value, ast.Lambda) or not computes
        return isinstance(statement, (*DEFINITIONS, ast.Import, ast.ImportFrom))

    try:
        return "\n".join(ast.unparse(s) for s in statements_in(source) or [] if is_kept(s))
    except RecursionError:
        return ""


def only_checks(source: str) -> bool:
    statements = statements_in(source)
    return bool(statements) and all(map(is_check, statements or []))


def is_check(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(ast.Call(ast.Name("check"))) | ast.ImportFrom("course_lib.grading"):
            return True
        case ast.Assign([ast.Name("check")], ast.Call(ast.Name("Checks"))):
            return True
    return False


def without_timing(source: str) -> str:
    """Remove `%%time` and its like, which only wrap a cell's code."""
    return re.sub(r"\A(\s*(#.*\n\s*)*%%(time|capture|prun)\b.*)+", "", source)


@lru_cache(256)
def salvaged(source: str) -> str:
    """Replace each statement that does not parse by one that raises its syntax error.

    The student may have run the answer, and begun to type another line under it afterwards.
    """
    if statements_in(source) is not None or "<<<<<<< " in source or len(source) > LONGEST:
        return source
    chunks, kept, at = STATEMENT_START.split(source)[:MAX_STATEMENTS], [], 0
    while at < len(chunks):
        # A string, a bracket or a decorator can go on in a line that is not indented.
        for end in range(at + 1, min(at + MAX_UNINDENTED_LINES, len(chunks)) + 1):
            if statements_in(text := "\n".join(chunks[at:end])) is not None:
                break
        else:
            text, end = f"raise SyntaxError({syntax_error_in(chunks[at])!r})", at + 1
        kept.append(text)
        at = end
    return "\n".join(kept)


def syntax_error_in(source: str) -> str:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(source)
    except SyntaxError as error:
        return f"{error.msg.partition(' (detected')[0]}, at `{(error.text or '').strip()[:80]}`"
    except (ValueError, RecursionError, MemoryError):
        pass
    return "this is not valid Python"


def as_python(source: str) -> str:
    """Make a cell valid Python: magics become comments, and so does a cell that does not parse."""
    for text in (source, re.sub(r"^(\s*)([%!].*)", r"\1pass  # \2", source, flags=re.MULTILINE)):
        with suppress(Exception), warnings.catch_warnings(action="ignore"):
            ast.parse(text[:LONGEST])
            return text
    return textwrap.indent(source, "# ")
