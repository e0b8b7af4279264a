"""Stubs that do not stop Run All, for solutions that stand outside a function."""

import ast
import re
import textwrap

from nbformat import NotebookNode

from course_lib.grading.questions.markers import CODE_STUB, split_cell
from course_lib.grading.questions.metadata import is_by_hand

EMPTY_CELL_STUB = f"{CODE_STUB[0]}\npass"
STUB_WITH_INDENT = re.compile(rf"^([ \t]*){CODE_STUB[0]}\n\1{CODE_STUB[1]}$", re.MULTILINE)


def blank_source(cell: NotebookNode) -> str:
    """Return a cell's source with a stub in the place of each solution."""
    source, solutions = split_cell(cell)
    if cell.cell_type != "code":
        return source
    in_a_class = lines_in_class_bodies(source)
    methods = (header for lines in solutions for header in [first_method(lines)] if header)

    def replacement(stub: re.Match[str]) -> str:
        indent = stub[1]
        if source.count("\n", 0, stub.end()) + 1 in in_a_class:
            header = next(methods, None)
            body = textwrap.indent("\n".join(CODE_STUB), "    ")
            return textwrap.indent(f"{header}\n{body}" if header else EMPTY_CELL_STUB, indent)
        return EMPTY_CELL_STUB if is_by_hand(cell) and not indent else stub[0]

    return STUB_WITH_INDENT.sub(replacement, source)


def statements_of(source: str) -> list[ast.stmt]:
    try:
        return ast.parse(source).body
    except SyntaxError:  # such as a magic, or a part of a statement
        return []


def lines_in_class_bodies(source: str) -> set[int]:
    """Return the numbers of the lines that would raise an error while a class is being defined."""
    classes = [node for node in statements_of(source) if isinstance(node, ast.ClassDef)]
    return {node.lineno for each in classes for node in each.body if isinstance(node, ast.Raise)}


def first_method(lines: list[str]) -> str | None:
    """Return the header of the constructor in a solution, or else of its first method."""
    code = statements_of("if True:\n" + "\n".join(lines))
    body = getattr(code[0], "body", []) if code else []
    found = [n for n in body if isinstance(n, ast.FunctionDef) and n.args.args]
    methods = [node for node in found if node.args.args[0].arg == "self"]
    method = min(methods, key=lambda node: node.name != "__init__", default=None)
    return f"def {method.name}({ast.unparse(method.args)}):" if method else None
