"""Links each term of the glossary to the section of the lecture that teaches it.

After changing a lecture's headings, run `python -m course_lib.notebooks.glossary`.
"""

import math
import re
from collections.abc import Mapping
from itertools import product
from urllib.parse import quote

from nbformat import NotebookNode

from course_lib.notebooks.io import read_notebook, write_notebook
from course_lib.notebooks.lectures import all_lectures, glossary_path

ROW = re.compile(
    r"^\| (?P<term>.+?) \| .*\]\((?P<target>(?P<lecture>\w+)\.ipynb[^)]*)\) \|$", re.MULTILINE
)
HEADING = re.compile(r"^#{2,3} ([^$\n]+)$", re.MULTILINE)  # a formula has no stable anchor
SAFE = ",:;?/&=+@"  # MyST, which builds the site, does not decode these in a link
CODE = re.compile(r"```.*?```", re.DOTALL)


def anchor_of(heading: str) -> str:
    """Return the id that JupyterLab gives a heading."""
    return re.sub(r"[`*]", "", heading.strip()).replace(" ", "-")


def teaching_place(term: str, lecture: NotebookNode) -> tuple[int, str | None] | None:
    """Return the cell that introduces a term, and its section's heading.

    That is the first cell with the term in bold or in a heading, or else the first that uses it.
    """
    words = re.split(r"[ -]", re.sub(r" \(.*\)$", "", term))
    name = r"[ *$-]+".join(map(re.escape, words))  # a part may be emphasised, or a formula
    texts = {
        index: CODE.sub("", cell.source)
        for index, cell in enumerate(lecture.cells)
        if cell.cell_type == "markdown"
    }
    patterns = (rf"\*\*{name}\w?\w?\*\*", rf"^##.*\b{name}|\*\*\w[\w -]*\b{name}", name)
    # The first cell and the summary only mention what the sections between them teach.
    end = min([n for n, text in texts.items() if text.startswith("## Summary")], default=math.inf)
    for cells in ([n for n in texts if 0 < n < end], list(texts)):
        for pattern, index in product(patterns, cells):
            if found := re.search(pattern, texts[index], re.IGNORECASE | re.MULTILINE):
                line_end = (texts[index] + "\n").index("\n", found.end())
                before = [text for number, text in texts.items() if number < index]
                headings = HEADING.findall("\n".join([*before, texts[index][:line_end]]))
                return index, headings[-1] if headings else None
    return None


def with_section_links(table: str, lectures: Mapping[str, NotebookNode]) -> str:
    def relinked(row: re.Match[str]) -> str:
        lecture = lectures.get(row["lecture"])
        place = teaching_place(row["term"], lecture) if lecture else None
        anchor = f"#{quote(anchor_of(place[1]), safe=SAFE)}" if place and place[1] else ""
        return row[0].replace(f"({row['target']})", f"({row['lecture']}.ipynb{anchor})")

    return ROW.sub(relinked, table)


def update_glossary() -> None:
    glossary = read_notebook(glossary_path())
    lectures = {path.stem: read_notebook(path) for path in all_lectures()}
    glossary.cells[0].source = with_section_links(glossary.cells[0].source, lectures)
    write_notebook(glossary, glossary_path())


if __name__ == "__main__":
    update_glossary()
