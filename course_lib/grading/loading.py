"""Finding a homework's folder, and loading it as our own kind or as an nbgrader assignment."""

from pathlib import Path

from course_lib.errors import CourseError
from course_lib.files import course_root
from course_lib.grading.nbgrader.assignment import load_assignment
from course_lib.grading.questions.homework import Homework
from course_lib.grading.questions.master import load_master


def homework_folders() -> list[Path]:
    return sorted(path.parent for path in (course_root() / "instructor").glob("*/questions.py"))


def find_homework(name_or_path: str) -> Path:
    """Find a homework by its path, its name under instructor/, or that name's first part."""
    path = Path(name_or_path)
    given = path.parent if path.is_file() else path
    if (given / "questions.py").is_file():
        return given.resolve()
    for folder in homework_folders():
        if name_or_path in (folder.name, folder.name.split("_")[0]):
            return folder
    if given.is_dir() and any(given.glob("*.ipynb")):
        return given.resolve()
    names = "".join(f"{folder.name}, " for folder in homework_folders())
    raise CourseError(
        f"There is no homework '{name_or_path}': give {names}or a folder that holds a master."
    )


def load_homework(name_or_path: str | Path) -> Homework:
    folder = find_homework(str(name_or_path))
    return load_master(folder) if (folder / "questions.py").is_file() else load_assignment(folder)
