"""Finding the students' notebooks in a file, a folder or a zip."""

import zipfile
import zlib
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from course_lib.errors import CourseError

MAX_NOTEBOOK_BYTES = 100_000_000


@dataclass
class Submission:
    student: str
    path: Path | None  # None when there is nothing to read; the notes say why
    notes: list[str] = field(default_factory=list)


def is_litter(path: PurePosixPath) -> bool:
    return any(part == "__MACOSX" or part.startswith(".") and part != ".." for part in path.parts)


def find_submissions(source: Path, homework: str, scratch: Path) -> list[Submission]:
    """A student is named by their folder or, where notebooks lie side by side, by their file."""
    if not source.exists():
        raise CourseError(f"There is no {source}: give a notebook, a folder or a zip.")
    files: dict[PurePosixPath, Path | None]
    if source.is_dir():
        found = [path for path in source.rglob("*") if path.is_file()]
        files = {PurePosixPath(path.relative_to(source).as_posix()): path for path in found}
    elif source.suffix.lower() == ".zip":
        files = unpack(source, scratch)
    else:
        return [Submission(source.stem, source)]
    files = {name: path for name, path in files.items() if not is_litter(name)}
    notebooks = [name for name in files if name.suffix.lower() == ".ipynb"]
    if not notebooks:
        raise CourseError(f"There is no .ipynb file in {source}: check the path.")

    depth = wrapping_folders(notebooks, homework)
    by_student = defaultdict(list)
    for name in sorted(files):
        parts = name.parts[depth:]
        if len(parts) > 1:
            by_student[parts[0]].append(name)
        elif name in notebooks:
            by_student[name.stem].append(name)
    return [choose(student, names, files, homework) for student, names in by_student.items()]


def wrapping_folders(notebooks: list[PurePosixPath], homework: str) -> int:
    """How many folders enclose the whole class, as `submitted/` does."""
    if len(notebooks) == 1:
        return 0
    depth = 0
    while (
        all(len(n.parts) > depth + 1 for n in notebooks)
        and len({n.parts[depth] for n in notebooks}) == 1
    ):
        depth += 1
    return depth


def choose(
    student: str, names: list[PurePosixPath], files: dict[PurePosixPath, Path | None], homework: str
) -> Submission:
    notebooks = [name for name in names if name.suffix.lower() == ".ipynb"]
    named_right = [name for name in notebooks if name.stem == homework]
    # A clone of the students' repository also holds the untouched hand-out under notebooks/.
    candidates = [name for name in named_right if "work" in name.parts] or named_right or notebooks
    if len(candidates) != 1:
        listed = ", ".join(str(name) for name in candidates or names)
        problem = "Several notebooks, so keep one" if candidates else "No notebook among the files"
        return Submission(student, None, [f"{problem}: {listed}."])
    chosen = candidates[0]
    if files[chosen] is None:
        return Submission(
            student, None, [f"{chosen} is damaged, encrypted or too large to unpack."]
        )
    notes = [f"Of {len(notebooks)} notebooks, {chosen} was graded."] if len(notebooks) > 1 else []
    return Submission(student, files[chosen], notes)


def unpack(archive: Path, scratch: Path) -> dict[PurePosixPath, Path | None]:
    """Notebooks are written under numbers, so no name in the zip ever becomes a path."""
    files: dict[PurePosixPath, Path | None] = {}
    try:
        with zipfile.ZipFile(archive) as zipped:
            for number, member in enumerate(zipped.infolist()):
                name = PurePosixPath(member.filename.replace("\\", "/").lstrip("/"))
                if member.is_dir():
                    continue
                files[name] = None
                if name.suffix.lower() == ".ipynb" and member.file_size <= MAX_NOTEBOOK_BYTES:
                    try:
                        content = zipped.read(member)
                    except (zipfile.BadZipFile, zlib.error, RuntimeError, NotImplementedError):
                        continue
                    files[name] = target = scratch / f"{number}.ipynb"
                    target.write_bytes(content)
    except zipfile.BadZipFile as error:
        raise CourseError(f"{archive} is not a whole zip file: download it again.") from error
    return files
