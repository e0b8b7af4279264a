"""Hashes of everything outside a submission that can change its score."""

import hashlib
import sys
from collections.abc import Collection
from pathlib import Path

from course_lib.files import PACKAGE, course_root, walk_files
from course_lib.grading.store.records import digest, digest_of_files
from course_lib.notebooks.lectures import exercise_files

# Tools write these by themselves, `course assign` among them. The secret is hashed by its value.
NOT_INPUTS = (
    "__pycache__",
    ".ipynb_checkpoints",
    ".git",
    ".DS_Store",
    ".validation.json",
    ".secret",
)
# A folder that holds one of these is a results folder, or an environment of Python.
NOT_INPUT_FOLDERS = ("settings/lock", "pyvenv.cfg")


def folder_hash(folder: Path, leave_out: Collection[Path] = ()) -> str:
    """Hash the name and content of every file below a folder, hidden and linked ones too."""
    left_out = {path.resolve() for path in leave_out}

    def skip(path: Path) -> bool:
        if path.name in NOT_INPUTS or (left_out and path.resolve() in left_out):
            return True
        return path.is_dir() and any((path / name).exists() for name in NOT_INPUT_FOLDERS)

    hashes = []
    for path in walk_files(folder, skip):
        with open(path, "rb") as file:
            content = hashlib.file_digest(file, "sha256").hexdigest()
        hashes.append((path.relative_to(folder).as_posix(), content))
    return digest(hashes)


def library_hash() -> str:
    """Hash what any homework may use: course_lib, its data catalogue and the exercises."""
    others = [course_root() / "data" / "catalogue.json", *exercise_files(".py")]
    return digest(folder_hash(PACKAGE), digest_of_files({p.name: p.read_bytes() for p in others}))


def installed_versions() -> list[str]:
    """List the version of Python and of each package, by the names of the metadata folders."""
    folders = (Path(entry) for entry in sys.path if entry.endswith("-packages"))
    return [sys.version, *sorted(p.name for each in folders for p in each.glob("*.*-info"))]
