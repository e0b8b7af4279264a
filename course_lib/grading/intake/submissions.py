"""From a file, a folder or a zip to one submission for each student."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from course_lib.errors import CourseError
from course_lib.grading.intake.extra_files import NUMBERED_GROUP, files_near
from course_lib.grading.intake.files import (
    AUTOSAVES,
    MAX_FILE_BYTES,
    File,
    files_in_folder,
    files_in_zip,
)
from course_lib.grading.result import Platform

FILE_NAMES = {
    Platform.MOODLE: r"(?P<name>.+?)_(?P<id>\d+)_assignsubmission_",
    Platform.ANONYMOUS_CANVAS: (
        r"(?P<late>LATE_)?(?P<name>anon)_(?P<id>[A-Za-z0-9]+)_((?P<upload>\d+)_.|(link|text)\.html)"
    ),
    Platform.CANVAS: (
        r"(?P<name>.+?)(?P<late>_LATE)?_(?P<id>\d+)_((?P<upload>\d+)_.|(link|text)\.html)"
    ),
}


@dataclass
class Submission:
    student: str
    name: str
    platform_id: str | None = None
    files: list[File] = field(default_factory=list)  # oldest upload first, where that is known
    late: bool = False  # by the platform's own mark
    upload: int = 0  # Canvas's number for the newest file
    platform: Platform | None = None


def on_platform(parts: Sequence[str]) -> dict[str, str] | None:
    """Read the student's name and ID from a path that Canvas or Moodle made.

    Canvas names only files, and a date is not a pair of its numbers.
    """
    first = tidy(parts[0])
    platforms = list(Platform) if len(parts) == 1 else [Platform.MOODLE]
    found = ((platform, re.match(FILE_NAMES[platform], first)) for platform in platforms)
    known = next((match.groupdict() | {"platform": p} for p, match in found if match), None)
    if known and known["platform"] is Platform.CANVAS and (group := NUMBERED_GROUP.match(first)):
        known |= group.groupdict() | {"student": group["name"]}
    is_date = known and re.fullmatch(r"20\d\d_\d\d", f"{known['id']}_{known.get('upload')}")
    return None if is_date else known


def tidy(name: str) -> str:
    return unicodedata.normalize("NFC", name.encode(errors="replace").decode())


def find_submissions(
    source: Path,
    homework: str,
    opened: ExitStack,
    out: Path | None = None,
    warnings: list[str] | None = None,
) -> list[Submission]:
    """Group the files in a folder or a zip by student.

    A student is named as the platform names them, or else by their folder or their file.
    """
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
        text = "" if only.size > MAX_FILE_BYTES else only.read().decode(errors="replace")
        files = [only, *files_near(source, text)]
    work = [file for file in files if file.has_suffix(".ipynb") or file.has_suffix(".zip")]
    work = [file for file in work if not file.is_autosave] or work
    work = work or [file for file in files if any(on_platform([part]) for part in file.name.parts)]
    if not work:
        raise CourseError(f"There is no .ipynb file in {source}: check the path.")

    paths = [place_of(file) for file in work]
    depth = wrapping_folders(paths, [place_of(file) for file in files], homework)
    other_assignments = siblings_of(homework, paths, depth)
    found: dict[str, Submission] = {}
    loose = []
    for file in sorted(files, key=lambda file: upload_order(file.name)):
        above, parts = place_of(file).parts[:depth], place_of(file).parts[depth:]
        if not parts or above != paths[0].parts[:depth]:
            continue
        if len(parts) > 2 and parts[1] in other_assignments:
            continue
        if (new := submission_named_by(parts, file)) is None:
            loose.append(file)
            continue
        submission = found.setdefault(new.student, new)
        submission.files.append(file)
        submission.upload = max(submission.upload, new.upload)
        submission.late |= new.late
    if (
        len(paths) == 1
        and len(paths[0].parts) == depth + 1
        and not on_platform(paths[0].parts[depth:])
    ):
        adopt_extra_files(found, loose)
    elif loose and warnings is not None:
        names = ", ".join(file.name.name for file in loose[:10])
        warnings.append(
            f"Files that belong to no student, and were not graded ({len(loose)}): {names}. If one"
            " is a student's, put it in a folder with their name."
        )
    return [found[student] for student in sorted(found)]


def siblings_of(homework: str, notebooks: list[PurePosixPath], depth: int) -> set[str]:
    """Name the other assignments in nbgrader's `submitted/STUDENT/` folders."""
    folders: dict[str, set[str]] = {}
    for student, folder, *_ in (p.parts[depth:] for p in notebooks if len(p.parts) > depth + 2):
        folders.setdefault(student, set()).add(folder)
    return {name for names in folders.values() if homework in names for name in names} - {homework}


def place_of(file: File) -> PurePosixPath:
    """Return a file's path, with Jupyter's automatic copy placed where its notebook would be."""
    return PurePosixPath(*(part for part in file.name.parts if part != AUTOSAVES))


def submission_named_by(parts: Sequence[str], file: File) -> Submission | None:
    """Make an empty submission for the student whom a path names, if it names one."""
    if known := on_platform(parts):
        return Submission(
            known.get("student") or f"{known['name']}_{known['id']}",
            known["name"],
            known["id"],
            late=bool(known.get("late")),
            upload=int(known.get("upload") or 0),
            platform=Platform(known["platform"]),
        )
    name = tidy(parts[0])
    if len(parts) == 1:
        if not (file.has_suffix(".ipynb") or file.has_suffix(".zip")):
            return None
        name = PurePosixPath(name).stem.removesuffix("-checkpoint")
    return Submission(name, name)


def adopt_extra_files(found: dict[str, Submission], loose: list[File]) -> None:
    """Give loose files and folders of code to the only student who has a notebook."""
    owners = [s for s in found.values() if any(f.has_suffix(".ipynb") for f in s.files)]
    for other in list(found.values()) if len(owners) == 1 else []:
        has_code = any(file.has_suffix(".py") for file in other.files)
        if other is not owners[0] and not other.platform and has_code:
            loose += found.pop(other.student).files
    if len(owners) == 1:
        owners[0].files += loose


def upload_order(name: PurePosixPath) -> list[tuple[int, str]]:
    """Return a sort key by which `hw (10)` follows `hw (9)`, and that follows `hw`."""
    words = re.split(r"(\d{1,18})", str(name.parent / name.stem))
    return [(int(word), "") if word.isdecimal() else (-1, word) for word in words]


def wrapping_folders(
    work: list[PurePosixPath], everything: list[PurePosixPath], homework: str
) -> int:
    """Count the folders that enclose the whole class, as `submitted/` does."""
    depth = 0
    while all(len(name.parts) > depth + 1 for name in work):
        folders = {name.parts[depth] for name in everything if len(name.parts) > depth + 1}
        inside = {name.parts[depth + 1] for name in work}
        # A folder with nothing but the homework, or with a clone's work/, is one student's.
        own_name = re.compile(rf"{re.escape(homework)}( ?\(\d+\))?(\.ipynb)?")
        is_a_students = all(map(own_name.fullmatch, inside)) or bool({"work", homework} & inside)
        lone_file = len(work) == 1 and len(work[0].parts) == depth + 2
        wraps_a_platform = any(on_platform(name.parts[depth + 1 :]) for name in work)
        if len(folders) > 1 or on_platform(work[0].parts[depth:]):
            break
        if (is_a_students or lone_file) and not wraps_a_platform:
            break
        depth += 1
    return depth
