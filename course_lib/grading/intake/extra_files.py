"""The files that were handed in beside a notebook, which its code may import, run or read."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from nbformat import NotebookNode

from course_lib.errors import CourseError
from course_lib.grading.intake.files import File, files_in_folder, is_junk

MAX_BYTES, MAX_FILES = 50_000_000, 500
PLATFORM_PREFIX = re.compile(
    r".+?_\d+_assignsubmission_file_|(LATE_)?anon_[A-Za-z0-9]+_\d+_|.+?_\d+_\d{1,18}_"
)
# In team_1_4711_9001_hw.ipynb, the first number is a part of a Canvas group's name.
NUMBERED_GROUP = re.compile(
    r"(?P<name>[^\d]*(team|group|gruppe|groupe|grupo|pair)(_\d{1,3})+?"
    r"|[^\d]+_\d\d?(?=_\d{4,}_\d{4,}_))_(?P<id>\d+)_(?P<upload>\d{1,18})_",
    re.IGNORECASE,
)
COPY_NUMBER = re.compile(r"(-\d{1,2}| ?\(\d+\))(?=\.\w+$)")  # added by Canvas, or by a browser
UNSAFE = re.compile(r'[\0-\x1f<>:"|?*\\]|^\.')


@dataclass
class ExtraFiles:
    contents: dict[str, bytes] = field(default_factory=dict)  # by relative path
    folder: str = "."  # the notebook's own

    def code(self) -> dict[str, str]:
        runnable = (name for name in self.contents if name.endswith((".py", ".ipynb")))
        return {name: self.contents[name].decode(errors="replace") for name in runnable}


def own_path(file: File, on_platform: bool) -> PurePosixPath:
    """Return a file's path on the student's machine: no platform prefix, and any zip unpacked."""
    *folders, name = (part for part in file.name.parts if not part.lower().endswith(".zip"))
    if on_platform and (prefix := NUMBERED_GROUP.match(name) or PLATFORM_PREFIX.match(name)):
        name = name[prefix.end() :] or name
    return PurePosixPath(*folders, name)


def collect_extra_files(
    files: Sequence[File], notebook: File, code: str, on_platform: bool
) -> ExtraFiles:
    """Read the other files of a submission, up to a limit.

    Code first and then the smallest, up to a limit. A later upload replaces an earlier one.
    """
    found: dict[PurePosixPath, File] = {}
    for file in files:
        path = own_path(file, on_platform)
        for name in {path, path.with_name(COPY_NUMBER.sub("", path.name) or path.name)}:
            unused = name.name == "timestamp.txt" or (
                name.suffix.lower() in (".ipynb", ".pdf", ".html") and name.name not in code
            )
            odd = any(part == "course_lib" or UNSAFE.search(part) for part in name.parts)
            if file is not notebook and not unused and not odd:
                found[name] = file
    home = own_path(notebook, on_platform).parent
    depth = 0  # of the folders that enclose everything, whose names are the download's
    while depth < len(home.parts) and all(
        p.parts[:-1][: depth + 1] == home.parts[: depth + 1] for p in found
    ):
        depth += 1
    extra_files, room = (
        ExtraFiles(folder=UNSAFE.sub("_", "/".join(home.parts[depth:])) or "."),
        MAX_BYTES,
    )
    for path in sorted(found, key=lambda p: (p.suffix != ".py", found[p].size, p))[:MAX_FILES]:
        if (room := room - found[path].size) >= 0:
            with suppress(CourseError):  # if an answer needs it, that answer is flagged
                extra_files.contents["/".join(path.parts[depth:])] = found[path].read()
    return extra_files


def files_near(notebook: Path, text: str) -> list[File]:
    """List the Python files beside a lone notebook, and the folders that it imports."""
    if notebook.with_name("questions.py").exists():  # an instructor's folder, with the solutions
        return []
    files = []
    for path in sorted(notebook.parent.iterdir()):
        if is_junk(path.name) or path.is_symlink() or path.name == "course_lib":
            continue
        if path.is_file() and path.suffix == ".py":
            files.append(File(PurePosixPath(path.name), path.stat().st_size, path.read_bytes))
        elif path.is_dir() and re.search(rf"(import|from|%run) +{re.escape(path.name)}\b", text):
            files += [f.inside(PurePosixPath(path.name)) for f in files_in_folder(path)]
    return files


def extra_files_of(path: Path, notebook: NotebookNode) -> ExtraFiles:
    """Read the code and the data files that a notebook names, for `course check`."""
    code = "\n".join(cell.source for cell in notebook.cells)
    named = [
        File(PurePosixPath(other.name), other.stat().st_size, other.read_bytes)
        for other in path.parent.iterdir()
        if other.name in code and other.is_file()
    ]
    near = files_near(path, code)
    text = code + "".join(f.read().decode(errors="replace") for f in near if f.has_suffix(".py"))
    for folder in (p for p in path.parent.iterdir() if p.is_dir() and not is_junk(p.name)):
        if re.search(rf"""['"/]{re.escape(folder.name)}['"/]""", text):
            named += [file.inside(PurePosixPath(folder.name)) for file in files_in_folder(folder)]
    itself = File(PurePosixPath(path.name), 0, bytes)
    return collect_extra_files(near + named, itself, code, on_platform=False)
