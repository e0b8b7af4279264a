"""Finding a written answer, wherever near its question the student typed it."""

import ast
from collections.abc import Mapping

from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell

from course_lib.grading.intake.cell_outputs import without_pasted
from course_lib.grading.intake.code_answers import STUB, is_marked
from course_lib.grading.intake.source import statements_in
from course_lib.grading.questions.markers import CODE_STUB, WRITTEN_STUB
from course_lib.grading.questions.metadata import nbgrader
from course_lib.grading.questions.stubs import EMPTY_CELL_STUB


def is_prose(cell: NotebookNode) -> bool:
    """Tell whether a cell is text, or code with only comments, a string, or no Python at all."""
    statements = statements_in(cell.source) if cell.cell_type == "code" else None
    return all(
        isinstance(getattr(s, "value", None), ast.Constant) and isinstance(s, ast.Expr)
        for s in statements or []
    )


def unwritten_answers(notebook: NotebookNode) -> list[str]:
    """List the manually marked answers whose cell still holds only its stub."""
    marked = [c for c in notebook.cells if nbgrader(c).get("solution") and nbgrader(c).get("grade")]
    return [
        nbgrader(cell).get("grade_id", "")
        for cell in marked
        if cell.source.strip() in (WRITTEN_STUB, "") or STUB.search(cell.source)
    ]


def blank_answers(
    written: Mapping[str, str], notebook: NotebookNode, handout: NotebookNode
) -> list[str]:
    """List the written answers that are empty, unless some text elsewhere may be one of them."""
    given = {cell.source.strip() for cell in handout.cells} | {WRITTEN_STUB}
    texts = (without_pasted(c.source.strip()) for c in notebook.cells[1:] if is_prose(c))
    found = "\n".join(written.values())
    if any(text not in given and text not in found for text in texts):
        return []
    tasks = [nbgrader(c).get("grade_id") for c in handout.cells if nbgrader(c).get("task")]
    return [name for name, text in written.items() if not text and name not in tasks]


def written_answer(
    notebook: NotebookNode, name: str, handout: NotebookNode
) -> tuple[str | None, bool]:
    """Return an answer's text (None if not found), and whether any of it was in other cells."""
    return find_answer(notebook, name, handout)[:2]


def find_answer(
    notebook: NotebookNode, name: str, handout: NotebookNode
) -> tuple[str | None, bool, list[NotebookNode]]:
    """Return what `written_answer` does, and also the cells to show to a marker."""
    at = next(i for i, cell in enumerate(handout.cells) if is_marked(cell, name))
    given = {cell.source.strip() for cell in handout.cells} - {WRITTEN_STUB}
    blank = handout.cells[at].source.strip()
    # Up to version 0.1.0, the stub of a whole cell raised an error.
    stubs = (WRITTEN_STUB, blank, blank.replace(EMPTY_CELL_STUB, "\n".join(CODE_STUB)))
    cells, prompt = notebook.cells, handout.cells[at - 1]
    own = [i for i, cell in enumerate(cells) if is_marked(cell, name)]
    prompts = [i for i, c in enumerate(cells) if c.source.strip().startswith(prompt.source.strip())]
    start = prompts[-1] + 1 if prompts else own[0] if own else None
    if start is None:
        return None, False, []
    end = next(
        (i for i in range(start, len(cells)) if cells[i].source.strip() in given), len(cells)
    )
    # Typed under the question's own text, or in new cells of text before the next given one.
    beneath = (
        cells[prompts[-1]].source.strip().removeprefix(prompt.source.strip()) if prompts else ""
    )
    others = [nbgrader(c)["grade_id"] for c in handout.cells if nbgrader(c).get("solution")]
    is_other = (
        i for i in range(start, end) if i not in own and any(is_marked(cells[i], n) for n in others)
    )
    end = next(is_other, end)
    in_code = handout.cells[at].cell_type == "code"
    fresh = [i for i in range(start, end) if i not in own and (in_code or is_prose(cells[i]))]
    shown = [
        cells[i] for i in sorted({*own, *range(start, end)}) if cells[i].source.strip() not in stubs
    ]
    shown = [new_markdown_cell(beneath), *shown] if beneath else shown
    texts = {i: cells[i].source.replace(WRITTEN_STUB, "").strip() for i in sorted({*own, *fresh})}
    texts = {i: "" if in_code and text in stubs else text for i, text in texts.items()}
    parts = dict.fromkeys(filter(None, [beneath.strip(), *texts.values()]))
    if not parts and (not prompts or len(range(start, end)) > len(own)):
        return None, False, shown  # the answer may be inside the question, or in a cell of code
    return "\n\n".join(parts), bool(beneath or any(texts[i] for i in fresh)), shown
