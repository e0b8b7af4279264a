"""Finding the lectures, and the stamp that says how one was last executed."""

import hashlib
from pathlib import Path

from nbformat import NotebookNode

from course_lib.errors import CourseError
from course_lib.files import course_root
from course_lib.notebooks.io import code_cells


def all_lectures() -> list[Path]:
    return sorted((course_root() / "notebooks").glob("[0-9][0-9]_*.ipynb"))


def deck_path(lecture: str) -> Path:
    return course_root() / "slides" / f"{lecture}.md"


def exercise_files(suffix: str, beside: Path | None = None) -> list[Path]:
    """List the lectures' exercises (.py) or quizzes (.toml).

    A file in `beside`/exercises takes the place of the course's own file of that name.
    """
    folders = [course_root() / "notebooks", *([beside] if beside else [])]
    pattern = f"exercises/[0-9][0-9]_*{suffix}"
    by_name = {path.name: path for folder in folders for path in sorted(folder.glob(pattern))}
    # A second dot marks an update that was put beside an edited working copy.
    return [path for name, path in sorted(by_name.items()) if name.count(".") == 1]


def glossary_path() -> Path:
    return course_root() / "notebooks" / "glossary.ipynb"


def find_lecture(wanted: str) -> Path:
    """By path, by name, or by number."""
    if Path(wanted).is_file():
        return Path(wanted).resolve()
    for path in all_lectures():
        number, _, title = path.stem.partition("_")
        if wanted in (path.name, path.stem, title) or wanted.zfill(2) == number:
            return path
    names = ", ".join(path.stem for path in all_lectures())
    raise CourseError(f"There is no lecture '{wanted}': give a notebook's path, or one of {names}.")


def has_tag(cell: NotebookNode, tag: str) -> bool:
    return tag in cell.metadata.get("tags", [])


def is_collapsed(cell: NotebookNode) -> bool:
    return bool(cell.metadata.get("jupyter", {}).get("source_hidden"))


def title_of(notebook: NotebookNode) -> str:
    return notebook.cells[0].source.partition("\n")[0].lstrip("# ")


def slide_type(cell: NotebookNode) -> str:
    """As JupyterLab's property inspector sets it. A cell without one joins the slide before."""
    return cell.metadata.get("slideshow", {}).get("slide_type") or "-"


def text_hash(cells: list[NotebookNode]) -> str:
    return hashlib.sha256("\0".join(cell.source for cell in cells).encode()).hexdigest()


def code_hash(notebook: NotebookNode) -> str:
    return text_hash([c for c in code_cells(notebook) if not has_tag(c, "injected-parameters")])


def unfit_to_commit(notebook: NotebookNode) -> str | None:
    """Why these outputs are not the ones that students should see, if they are not."""
    stamp = notebook.metadata.get("course", {})
    if stamp.get("code") != code_hash(notebook):
        return "its code has changed since `course run` made its outputs"
    if stamp["parameters"] != {
        "profile": "laptop",
        "device": stamp["parameters"].get("device"),
        "seed": 0,
    }:
        return f"it ran with {dict(stamp['parameters'])}, not the laptop profile and seed 0"
    if stamp["stand_ins"]:
        return f"it ran on stand-ins for {', '.join(stamp['stand_ins'])}"
    if stamp["status"] != "passed":
        return "its last run failed"
    if any(cell.execution_count is None for cell in code_cells(notebook)):
        return "its outputs have been cleared"
    return None
