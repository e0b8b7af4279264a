"""From a file, a folder or a zip to one submission for each student."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from course_lib.errors import CourseError
from course_lib.grading.intake.files import File, files_in_folder, files_in_zip

PLATFORMS = (  # Moodle, anonymous Canvas, Canvas
    re.compile(r"(?P<name>.+?)_(?P<id>\d+)_assignsubmission_"),
    re.compile(r"(?P<late>LATE_)?(?P<name>anon)_(?P<id>[A-Za-z0-9]+)_(?P<upload>\d+)_."),
    re.compile(r"(?P<name>.+?)(?P<late>_LATE)?_(?P<id>\d+)_(?P<upload>\d+)_."),
)


@dataclass
class Submission:
    student: str
    name: str
    platform_id: str | None = None
    files: list[File] = field(default_factory=list)  # oldest upload first, where that is known
    late: bool = False  # by the platform's own mark
    upload: int = 0  # Canvas's number for the newest file


def on_platform(parts: Sequence[str]) -> dict[str, str] | None:
    """By a path's first part. Canvas names only files, and a date is not a pair of its numbers."""
    first = tidy(parts[0])
    patterns = PLATFORMS if len(parts) == 1 else PLATFORMS[:1]
    found = (pattern.match(first) for pattern in patterns)
    known = next((match.groupdict() for match in found if match), None)
    is_date = known and re.fullmatch(r"20\d\d_\d\d", f"{known['id']}_{known.get('upload')}")
    return None if is_date else known


def tidy(name: str) -> str:
    return unicodedata.normalize("NFC", name.encode(errors="replace").decode())


def find_submissions(
    source: Path, homework: str, opened: ExitStack, out: Path | None = None
) -> list[Submission]:
    """A student is named as the platform names them, or else by their folder or their file."""
    if not source.exists():
        raise CourseError(f"There is no {source}: give a notebook, a folder or a zip.")
    if source.is_dir():
        files = files_in_folder(source, skip=out and out.resolve())
    elif source.suffix.lower() == ".zip":
        files = files_in_zip(source, source, opened)
    else:
        only = File(
            PurePosixPath(source.name).with_suffix(".ipynb"),
            source.stat().st_size,
            source.read_bytes,
        )
        files = [only]
    work = [file.name for file in files if file.has_suffix(".ipynb") or file.has_suffix(".zip")]
    if not work:
        raise CourseError(f"There is no .ipynb file in {source}: check the path.")

    depth = wrapping_folders(work, [file.name for file in files], homework)
    found: dict[str, Submission] = {}
    for file in sorted(files, key=lambda file: upload_order(file.name)):
        parts = file.name.parts[depth:]
        if not parts or file.name.parts[:depth] != work[0].parts[:depth]:
            continue
        first = tidy(parts[0])
        if known := on_platform(parts):
            new = Submission(f"{known['name']}_{known['id']}", known["name"], known["id"])
        elif len(parts) > 1 or file.has_suffix(".ipynb") or file.has_suffix(".zip"):
            name = first if len(parts) > 1 else PurePosixPath(first).stem
            new = Submission(name, name)
        else:
            continue  # a loose file that names nobody
        submission = found.setdefault(new.student, new)
        submission.files.append(file)
        submission.upload = max(submission.upload, int((known or {}).get("upload", 0)))
        submission.late |= bool(known and known.get("late"))
    return [found[student] for student in sorted(found)]


def upload_order(name: PurePosixPath) -> list[tuple[int, str]]:
    """Numbers compare as numbers, so that `hw (10)` follows `hw (9)`, and that follows `hw`."""
    words = re.split(r"(\d{1,18})", str(name.parent / name.stem))
    return [(int(word), "") if word.isdecimal() else (-1, word) for word in words]


def wrapping_folders(
    work: list[PurePosixPath], everything: list[PurePosixPath], homework: str
) -> int:
    """How many folders enclose the whole class, as `submitted/` does."""
    depth = 0
    while all(len(name.parts) > depth + 1 for name in work):
        folders = {name.parts[depth] for name in everything if len(name.parts) > depth + 1}
        inside = {name.parts[depth + 1] for name in work}
        # A folder with nothing but the homework, or with a clone's work/, is one student's.
        own_name = re.compile(rf"{re.escape(homework)}( ?\(\d+\))?(\.ipynb)?")
        is_a_students = all(map(own_name.fullmatch, inside)) or "work" in inside
        lone_file = len(work) == 1 and len(work[0].parts) == depth + 2
        wraps_a_platform = any(on_platform(name.parts[depth + 1 :]) for name in work)
        if len(folders) > 1 or on_platform(work[0].parts[depth:]):
            break
        if (is_a_students or lone_file) and not wraps_a_platform:
            break
        depth += 1
    return depth
