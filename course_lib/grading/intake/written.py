"""Finding a written answer, wherever near its question the student typed it."""

import ast

from nbformat import NotebookNode

from course_lib.grading.intake.answers import is_marked
from course_lib.grading.intake.source import statements_in
from course_lib.grading.questions.markers import WRITTEN_STUB


def is_prose(cell: NotebookNode) -> bool:
    """Text, or a code cell with nothing but comments, a string, or what is no Python at all."""
    statements = statements_in(cell.source) if cell.cell_type == "code" else None
    return all(
        isinstance(getattr(s, "value", None), ast.Constant) and isinstance(s, ast.Expr)
        for s in statements or []
    )


def written_answer(
    notebook: NotebookNode, name: str, handout: NotebookNode
) -> tuple[str | None, bool]:
    """The text, or None if it cannot be found, and whether any of it was in other cells."""
    at = next(i for i, cell in enumerate(handout.cells) if is_marked(cell, name))
    given = {cell.source.strip() for cell in handout.cells} - {WRITTEN_STUB}
    cells, prompt = notebook.cells, handout.cells[at - 1]
    own = [i for i, cell in enumerate(cells) if is_marked(cell, name)]
    prompts = [i for i, c in enumerate(cells) if c.source.strip().startswith(prompt.source.strip())]
    start = prompts[-1] + 1 if prompts else own[0] if own else None
    if start is None:
        return None, False
    end = next(
        (i for i in range(start, len(cells)) if cells[i].source.strip() in given), len(cells)
    )
    # Typed under the question's own text, or in new cells of text before the next given one.
    beneath = (
        cells[prompts[-1]].source.strip().removeprefix(prompt.source.strip()) if prompts else ""
    )
    fresh = [i for i in range(start, end) if i not in own and is_prose(cells[i])]
    texts = {i: cells[i].source.replace(WRITTEN_STUB, "").strip() for i in sorted({*own, *fresh})}
    parts = dict.fromkeys(filter(None, [beneath.strip(), *texts.values()]))
    if not parts and (not prompts or len(range(start, end)) > len(own)):
        return None, False  # the answer may be inside the question, or in a cell of code
    return "\n\n".join(parts), bool(beneath or any(texts[i] for i in fresh))
