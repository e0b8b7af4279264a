"""Building the students' repository."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from course_lib.errors import CourseError
from course_lib.files import PACKAGE, course_root, write_atomically
from course_lib.grading.handout import make_handout
from course_lib.grading.homework import Homework
from course_lib.grading.validation import validated_keys
from course_lib.notebooks.io import write_notebook

# Listed, not excluded: a file that is new to the repository cannot reach students by accident.
# The tests stay behind because they hold answers to the homework.
FILES = (
    "start.py",
    "pyproject.toml",
    "constraints.txt",
    "environment.yml",
    "LICENSE",
    ".gitignore",
)
FOLDERS = {"data": ("*.json", "*.md"), "course_lib": ("*.py", "*.toml", "py.typed")}


def assign(homeworks: Sequence[Homework], out: Path, *, solutions: bool = False) -> list[Path]:
    """Nothing is written unless every homework is fit to hand out. Returns the notebooks."""
    into_the_course = out.resolve() == course_root()
    if into_the_course and solutions:
        raise CourseError(
            "Solutions would overwrite the course's own hand-outs: choose another --out."
        )
    notebooks = {
        out
        / "notebooks"
        / ("solutions" if solutions else "homework")
        / f"{homework.name}.ipynb": make_handout(
            homework, validated_keys(homework), solved=solutions
        )
        for homework in homeworks
    }
    if not into_the_course:
        copy_course(out)
    for path, notebook in notebooks.items():
        write_notebook(notebook, path)
    return list(notebooks)


def copy_course(out: Path) -> None:
    root = course_root()
    copies = {root / name: out / name for name in FILES}
    copies |= {path: out / "notebooks" / path.name for path in root.glob("notebooks/*.ipynb")}
    for name, patterns in FOLDERS.items():
        folder = PACKAGE if name == "course_lib" else root / name
        found = [path.relative_to(folder) for pattern in patterns for path in folder.rglob(pattern)]
        copies |= {
            folder / path: out / name / path for path in found if "_material" not in path.parts
        }
    for source, target in copies.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)
    guide = (root / "docs" / "students.md").read_bytes()
    write_atomically(out / "docs" / "students.md", guide)
    if not (out / "README.md").exists():  # an instructor may have made it their own
        write_atomically(out / "README.md", guide)
