"""Leaving out the long experiments, which run on the student's machine, and what builds on them."""

import ast
from collections.abc import Collection

from course_lib.grading.intake.dependencies import Statement, changed_by, uses
from course_lib.grading.intake.source import definitions_in, statements_in


def without_experiments(
    cells: dict[str, str], long: Collection[str]
) -> tuple[dict[str, str], set[str]]:
    """Reduce the long cells to their definitions. Also return the names that are now never set."""
    kept, unset = dict(cells), set[str]()
    begun: set[str] = set()  # such as `runs = {}`, for an experiment to fill
    for label, source in cells.items():
        if not (label in long or unset):
            continue
        nodes, remaining = statements_in(source) or [], []
        for node in nodes:
            statement = Statement(0, label, node)
            is_skipped = label in long and not definitions_in(ast.unparse(node))
            if is_skipped or (not statement.is_definition and uses(node) & unset):
                inner = (part for part in ast.walk(node) if isinstance(part, ast.stmt))
                unset |= statement.names | (begun & set(map(changed_by, inner)))
                continue
            unset -= statement.names
            if label in long and not statement.is_definition:
                begun |= statement.names
            remaining.append(node)
        if label in long or len(remaining) < len(nodes):
            kept[label] = "\n".join(map(ast.unparse, remaining))
    return kept, unset
