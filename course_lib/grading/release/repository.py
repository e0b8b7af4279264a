"""Building the students' repository."""

from collections.abc import Sequence
from pathlib import Path

from course_lib.errors import CourseError
from course_lib.files import PACKAGE, course_root, write_atomically
from course_lib.grading.execution.resources import fetch
from course_lib.grading.intake.released_solutions import STAMP
from course_lib.grading.nbgrader.assignment import NbgraderAssignment, released
from course_lib.grading.questions.config import FILE
from course_lib.grading.questions.homework import Homework
from course_lib.grading.release import stages
from course_lib.grading.release.handout import make_handout
from course_lib.grading.release.validation import validated_keys
from course_lib.notebooks.io import notebook_text, read_notebook
from course_lib.notebooks.lectures import deck_path, exercise_files, glossary_path
from course_lib.notebooks.links import missing_lectures
from course_lib.settings import settings_path

# Listed, not excluded: a file that is new to the repository cannot reach students by accident.
# The tests stay behind because they hold answers to the homework.
FILES = (
    "start.py",
    "pyproject.toml",
    "constraints.txt",
    "environment.yml",
    "LICENSE",
    "Dockerfile",
    ".dockerignore",
    ".devcontainer/devcontainer.json",
    "docs/students.md",
)
FOLDERS = {
    "data": ("*.json", "*.md", "*.safetensors"),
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


def assign(
    homeworks: Sequence[Homework],
    out: Path,
    *,
    solutions: bool = False,
    lectures: str | None = None,
    url: str | None = None,
) -> list[Path]:
    """Write the hand-outs and the course into `out`, and return the hand-outs' paths.

    Nothing is written unless every homework is fit to hand out.
    """
    into_the_course = out.resolve() == course_root()
    if into_the_course and solutions:
        raise CourseError(
            "Solutions would overwrite the course's own hand-outs: choose another --out."
        )
    if into_the_course and (lectures or url):
        raise CourseError("--lectures and --url are for the students' copy: choose another --out.")
    release = stages.read_release(out)
    if lectures and release.lectures is None:  # a first stage must not drop what is there already
        release.lectures = stages.lectures_in(out)
    release = stages.extended(release, lectures, url)
    folder = out / "notebooks" / ("solutions" if solutions else "homework")
    contents: dict[Path, bytes] = {}
    for homework in homeworks:
        for name, content in handed_out(homework, solutions, release.url).items():
            owner = release.files.get(name, homework.name)
            before = contents.get(folder / name) or read_if_there(folder / name)
            if owner != homework.name and before not in (None, content):
                raise CourseError(
                    f"{homework.name} and {owner} hand out different files as {name}: rename one."
                )
            contents[folder / name] = content
            release.files.setdefault(name, homework.name)
    if not into_the_course:
        copy_course(out, release)
        stages.write_release(out, release)
    for path, content in contents.items():
        write_atomically(path, content)
    return list(contents)


def dead_links(out: Path) -> list[str]:
    """Return a line for each notebook in `out` that links to a lecture that is not there."""
    folder = out / "notebooks"
    paths = sorted([*folder.glob("*.ipynb"), *folder.glob("homework/*.ipynb")])
    notebooks = {path.stem: read_notebook(path) for path in paths}
    return missing_lectures(notebooks, notebooks)


def read_if_there(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


def handed_out(homework: Homework, solved: bool, url: str | None) -> dict[str, bytes]:
    """Return a homework's files for students, by their paths under notebooks/homework/."""
    if isinstance(homework, NbgraderAssignment):
        fetch(homework.config, homework.folder)
        notebooks = {n: released(nb, solved=solved) for n, nb in homework.notebooks.items()}
        names = [*homework.config.files, *([FILE] if (homework.folder / FILE).exists() else [])]
        place = f"{homework.name}/"
    else:
        notebook = make_handout(homework, validated_keys(homework), solved=solved)
        file = f"{homework.name}.ipynb"
        home = f"notebooks/{'solutions' if solved else 'homework'}/{file}"
        notebooks = {file: stages.with_address(notebook, url, home)}
        names, place = homework.config.files, ""
    files = {name: (homework.folder / name).read_bytes() for name in names}
    if isinstance(homework, NbgraderAssignment):
        files |= homework.module_files(solved=solved)
    for notebook in notebooks.values() if solved else ():
        notebook.metadata[STAMP] = True
    files |= {name: notebook_text(notebook).encode() for name, notebook in notebooks.items()}
    return {place + name: content for name, content in files.items()}


def library_files() -> dict[str, Path]:
    """List what `start.py` needs to install the course, by its place in a repository."""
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


def copy_course(out: Path, release: stages.Release | None = None) -> None:
    """Copy the library and the released lectures into the students' repository."""
    release, files = release or stages.Release(), library_files()
    for name, source in files.items():
        write_atomically(out / name, source.read_bytes())
    for path in release.lecture_files():
        place = f"notebooks/{path.name}"
        addressed = release.url and stages.with_address(read_notebook(path), release.url, place)
        write_atomically(out / place, notebook_text(addressed) if addressed else path.read_bytes())
        if (deck := deck_path(path.stem)).is_file():
            write_atomically(out / "slides" / deck.name, deck.read_bytes())
    lectures = {path.stem for path in release.lecture_files()}
    for path in (*exercise_files(".py"), *exercise_files(".toml")):
        if path.stem in lectures:
            write_atomically(out / "notebooks" / "exercises" / path.name, path.read_bytes())
    if settings_path().is_file():
        write_atomically(out / settings_path().name, settings_path().read_bytes())
    write_atomically(out / "notebooks" / glossary_path().name, glossary_path().read_bytes())
    # An instructor may have made these their own.
    starters = {
        "README.md": files["docs/students.md"],
        ".gitignore": TEMPLATES / "gitignore.txt",
        ".github/workflows/check.yml": TEMPLATES / "check.yml",
    }
    for name, source in starters.items():
        if not (out / name).exists():
            write_atomically(out / name, source.read_bytes())
    for path in (out / "README.md", out / "docs/students.md") if release.url else ():
        write_atomically(
            path, stages.filled_in(path.read_text(encoding="utf-8"), release.url or "")
        )
