"""What can be learned from a cell's code without running it."""

import ast
import warnings

from IPython.core.inputtransformer2 import TransformerManager

DEFINITIONS = (ast.FunctionDef, ast.ClassDef)
LONGEST = 1_000_000  # characters; the grader's own process does this parsing


def statements_in(source: str) -> list[ast.stmt] | None:
    """None if it is not valid, even allowing for IPython's magics."""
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
    """Imports, functions, classes and assignments: with `calls`, also those that compute."""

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
