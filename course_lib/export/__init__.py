"""`course export`: the lectures as a web site and as slides. It needs the extra `site`."""

import shutil
import tempfile
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from nbformat import NotebookNode

from course_lib.errors import CourseError
from course_lib.files import check_writable, course_root
from course_lib.grading.release import stages
from course_lib.grading.release.handout import is_unsolved, packed_checks
from course_lib.notebooks.io import read_notebook, write_notebook
from course_lib.notebooks.lectures import all_lectures, deck_path, glossary_path
from course_lib.notebooks.links import LINK, missing_lectures

TOOLS = ("myst_nb", "furo", "nbconvert", "sphinx_revealjs", "sphinx-mathjax-offline")


def export(out: Path, url: str | None = None, *, pdf: bool = True) -> list[str]:
    """Nothing is executed: the pages show the saved outputs. Returns what to tell the user."""
    if missing := [name for name in TOOLS if find_spec(name) is None]:
        raise CourseError(
            f"Exporting needs {missing[0]}: install the course with its extra, as in"
            ' `pip install ".[site]"`.'
        )
    check_writable(out)
    if out.exists() and any(out.iterdir()) and not (out / "slides" / "reveal.js").is_file():
        raise CourseError(f"{out} holds other files, which could be overwritten: choose another.")
    from course_lib.export import printing, site, slides

    url = stages.extended(stages.read_release(course_root()), None, url).url
    browser = printing.find_browser() if pdf else None
    lectures = {path.stem: read_notebook(path) for path in all_lectures()}
    handouts = sorted((course_root() / "notebooks" / "homework").glob("*.ipynb"))
    homework = {path.stem: public_part(path) for path in handouts}
    downloads = {f"notebooks/{path.name}": path for path in all_lectures()}
    downloads |= {f"notebooks/homework/{path.name}": path for path in handouts}
    glossary = read_notebook(glossary_path())
    notes = missing_lectures(lectures | homework | {"glossary": glossary}, lectures)
    published = {*lectures, *homework, "glossary"}
    for notebook in (*lectures.values(), *homework.values(), glossary):
        unlink_the_missing(notebook, published)
    with tempfile.TemporaryDirectory(prefix="course-export-") as scratch:
        decks = Path(scratch, "slides")
        slides.build(lectures, decks)  # first, since a name that is missing stops the export
        built = site.build(lectures, homework, Path(scratch), glossary, url, bool(browser))
        decks = decks.rename(built / "slides")
        printed = [name for name in lectures if browser and deck_path(name).is_file()]
        for name in printed:
            if not printing.print_page(str(browser), decks / f"{name}.html"):
                raise CourseError(f"{browser} could not print {name}: export with --no-pdf.")
        for place, path in downloads.items():
            write_notebook(stages.with_address(read_notebook(path), url, place), built / place)
        (built / ".nojekyll").touch()  # or GitHub Pages hides the folders that begin with _
        remove_earlier_pages(out)
        shutil.copytree(built, out, dirs_exist_ok=True)
    if pdf and not browser:
        notes.append("There are no PDFs: install Chrome, or name it in COURSE_BROWSER.")
    return notes


def remove_earlier_pages(out: Path) -> None:
    """Delete each exported notebook with its page and deck, so that nothing withdrawn stays."""
    for download in list(out.glob("notebooks/**/*.ipynb")):
        page = out / download.relative_to(out / "notebooks").with_suffix(".html")
        if page.is_file():  # a notebook without a page is the user's own
            decks = [out / "slides" / f"{page.stem}.{kind}" for kind in ("html", "pdf")]
            for path in (download, page, *(decks if page.parent == out else [])):
                path.unlink(missing_ok=True)
    for folder in ("homework", "notebooks/homework"):
        with suppress(OSError):
            (out / folder).rmdir()  # if it is empty


def unlink_the_missing(notebook: NotebookNode, published: set[str]) -> None:
    """Turn each link to a notebook that is not published into plain text."""
    for cell in (cell for cell in notebook.cells if cell.cell_type == "markdown"):
        cell.source = LINK.sub(lambda link: link[0 if link[2] in published else 1], cell.source)


def public_part(path: Path) -> NotebookNode:
    """A hand-out without its packed checks. One that has been worked in is refused."""
    notebook = read_notebook(path)
    if not is_unsolved(notebook):
        raise CourseError(
            f"{path} has been worked in, and its answers would be published: restore it with"
            " `course assign --out .`, or move it away."
        )
    packed = packed_checks(notebook)
    notebook.cells = [cell for cell in notebook.cells if not packed or packed not in cell.source]
    return notebook
