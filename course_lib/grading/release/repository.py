"""Building the students' repository."""

from collections.abc import Sequence
from pathlib import Path

from course_lib.errors import CourseError
from course_lib.files import PACKAGE, course_root, write_atomically
from course_lib.grading.questions.homework import Homework
from course_lib.grading.release.handout import make_handout
from course_lib.grading.release.validation import validated_keys
from course_lib.notebooks.io import write_notebook

# Listed, not excluded: a file that is new to the repository cannot reach students by accident.
# The tests stay behind because they hold answers to the homework.
FILES = (
    "start.py",
    "pyproject.toml",
    "constraints.txt",
    "environment.yml",
    "LICENSE",
    "docs/students.md",
)
FOLDERS = {
    "data": ("*.json", "*.md"),
    "course_lib": [
        "*.py",
        "*.toml",
        "*.html",
        "*.js",
        "*.css",
        "*.sh",
        "*.yml",
        "*.txt",
        "py.typed",
    ],
}
TEMPLATES = Path(__file__).with_name("templates")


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


def library_files() -> dict[str, Path]:
    """What `start.py` needs to install the course, by its place in a repository."""
    root = course_root()
    files = {name: root / name for name in FILES}
    for name, patterns in FOLDERS.items():
        folder = PACKAGE if name == "course_lib" else root / name
        found = [path.relative_to(folder) for pattern in patterns for path in folder.rglob(pattern)]
        files |= {
            f"{name}/{path.as_posix()}": folder / path
            for path in found
            if "_material" not in path.parts
        }
    return files


def copy_course(out: Path) -> None:
    root = course_root()
    files = library_files() | {
        f"notebooks/{path.name}": path for path in root.glob("notebooks/*.ipynb")
    }
    for name, source in files.items():
        write_atomically(out / name, source.read_bytes())
    # An instructor may have made these their own.
    starters = {
        "README.md": files["docs/students.md"],
        ".gitignore": TEMPLATES / "gitignore.txt",
        ".github/workflows/check.yml": TEMPLATES / "check.yml",
    }
    for name, source in starters.items():
        if not (out / name).exists():
            write_atomically(out / name, source.read_bytes())
