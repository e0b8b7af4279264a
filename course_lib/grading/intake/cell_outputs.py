"""A student's cells as a marker sees them: text, code, and the outputs that were saved."""

import hashlib
import re
from collections.abc import Iterable
from typing import Any

from nbformat import NotebookNode

from course_lib.grading.result import Part

IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp", "image/svg+xml")
PASTED = re.compile(r"data:(image/(?:png|jpeg|gif|webp));base64,([A-Za-z0-9+/=]+)")
COLOUR = re.compile(r"\x1b\[[0-9;]*m")
LONGEST_TEXT, MOST_PARTS, MOST_BYTES = 10_000, 60, 5_000_000


def parts_of(cells: Iterable[NotebookNode]) -> list[Part]:
    parts: list[Part] = []
    room = MOST_BYTES
    for part in (part for cell in cells for part in parts_of_cell(cell) if part.content.strip()):
        room -= len(part.content)
        if room < 0 or len(parts) == MOST_PARTS:
            return [*parts, Part("output", "There is more: open the notebook to see it.")]
        parts.append(part)
    return parts


def parts_of_cell(cell: NotebookNode) -> Iterable[Part]:
    if cell.cell_type != "code":
        yield Part("markdown", without_pasted(cell.source))
        yield from (Part(*found) for found in PASTED.findall(cell.source))
        attached = cell.get("attachments")
        yield from map(best_form, attached.values() if isinstance(attached, dict) else ())
        return
    yield Part("code", cell.source)
    outputs = cell.get("outputs")
    for output in outputs if isinstance(outputs, list) else ():
        if isinstance(output, dict) and "ename" in output:
            yield as_output(f"{output['ename']}: {output.get('evalue')}")
        elif isinstance(output, dict):
            yield as_output(output["text"]) if "text" in output else best_form(output.get("data"))


def best_form(bundle: Any) -> Part:
    """Pick the form of an output to show: a figure, Markdown or text, and never HTML."""
    forms = bundle if isinstance(bundle, dict) else {}
    for kind in (*IMAGES, "text/markdown", "text/latex"):
        if kind in forms:
            return Part(kind if kind in IMAGES else "markdown", as_text(forms[kind]))
    return as_output(forms.get("text/plain") or forms.get("text/html") or ", ".join(forms))


def as_text(value: Any) -> str:
    text = "".join(map(str, value)) if isinstance(value, list) else str(value)
    return text.encode(errors="replace").decode()


def as_output(value: Any) -> Part:
    lines = COLOUR.sub("", as_text(value)).replace("\r\n", "\n").split("\n")
    text = "\n".join(line.rpartition("\r")[2] for line in lines)  # a progress bar's last state
    half = LONGEST_TEXT // 2
    return Part(
        "output", text if len(text) <= LONGEST_TEXT else f"{text[:half]}\n...\n{text[-half:]}"
    )


def without_pasted(text: str) -> str:
    return PASTED.sub("pasted", text)


def with_figures(text: str, parts: Iterable[Part]) -> str:
    """Add a hash of each figure to an answer's text, so that a new figure counts as a change."""
    hashes = [hashlib.sha256(p.content.encode()).hexdigest()[:8] for p in parts if p.kind in IMAGES]
    return without_pasted(text) + "".join(f"\n[figure {each}]" for each in hashes)
