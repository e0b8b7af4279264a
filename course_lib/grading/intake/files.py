"""Listing the files of a folder or a zip. Nothing is unpacked, so no name ever becomes a path."""

import io
import os
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath

from course_lib.errors import CourseError

MAX_FILE_BYTES = 50_000_000
MAX_UNPACKED_BYTES = 10_000_000_000
MAX_FILES = 100_000
AUTOSAVES = ".ipynb_checkpoints"
ZIP_FAULTS = (
    zipfile.BadZipFile,
    zlib.error,
    struct.error,
    RuntimeError,
    NotImplementedError,
    EOFError,
    OSError,
    ValueError,
    OverflowError,
)


@dataclass(frozen=True)
class File:
    name: PurePosixPath
    size: int
    fetch: Callable[[], bytes]

    def read(self) -> bytes:
        if self.size > MAX_FILE_BYTES:
            raise CourseError(
                f"{self.name.name} is over {MAX_FILE_BYTES // 10**6} MB: clear its outputs."
            )
        try:
            return self.fetch()
        except ZIP_FAULTS as error:
            raise CourseError(
                f"{self.name.name} is damaged, encrypted, a link or unreadable: hand it in again."
            ) from error

    def has_suffix(self, suffix: str) -> bool:
        return self.name.suffix.lower() == suffix

    def inside(self, folder: PurePosixPath) -> "File":
        return replace(self, name=folder / self.name)

    @property
    def is_autosave(self) -> bool:
        return AUTOSAVES in self.name.parts or self.name.name.endswith("-checkpoint.ipynb")


def is_junk(part: str) -> bool:
    hidden = part.startswith(".") and part not in ("..", AUTOSAVES)
    return hidden or part in ("__MACOSX", "__pycache__", "site-packages", "Thumbs.db")


def within_limits(files: Iterator[File], source: object) -> list[File]:
    kept, total = [], 0
    for count, file in enumerate(files, start=1):
        total += file.size
        if count > MAX_FILES or total > MAX_UNPACKED_BYTES:
            raise CourseError(
                f"{source} holds more than {MAX_FILES:,} files or {MAX_UNPACKED_BYTES // 10**9} GB:"
                " grade it in parts."
            )
        if file.name.parts and not any(map(is_junk, file.name.parts)):
            kept.append(file)
    return kept


def read_plain(path: Path) -> bytes:
    if path.is_symlink() or not path.is_file():  # a student's link could name the solutions
        raise OSError("not a plain file")
    return path.read_bytes()


def files_in_folder(folder: Path, skip: Path | None = None) -> list[File]:
    """List a folder's files. A link is listed, to be reported, and is never followed."""

    def refuse(error: OSError) -> None:  # or a student whose folder cannot be read would vanish
        raise error

    def walk() -> Iterator[File]:
        for parent, folders, names in os.walk(folder, onerror=refuse):
            folders[:] = [
                f for f in folders if not is_junk(f) and Path(parent, f).resolve() != skip
            ]
            links = [name for name in folders if Path(parent, name).is_symlink()]
            for path in (Path(parent, name) for name in names + links):
                name = PurePosixPath(path.relative_to(folder).as_posix())
                yield File(name, path.lstat().st_size, partial(read_plain, path))

    return within_limits(walk(), folder)


def read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise NotImplementedError  # the other methods unpack without any bound on their size
    with archive.open(member) as file:
        return file.read(MAX_FILE_BYTES + 1)


def files_in_zip(source: Path | bytes, label: object, opened: ExitStack) -> list[File]:
    """List a zip's files. The archive stays open in `opened`, and each file is read on demand."""
    try:
        archive = opened.enter_context(
            zipfile.ZipFile(io.BytesIO(source) if isinstance(source, bytes) else source)
        )
    except ZIP_FAULTS as error:
        raise CourseError(f"{label} is not a whole zip file: make or download it again.") from error

    def members() -> Iterator[File]:
        for member in archive.infolist():
            name = member.filename.replace("\\", "/")
            if not member.flag_bits & 0x800:  # macOS writes UTF-8 and does not say so
                with suppress(UnicodeError):
                    name = name.encode("cp437").decode()
            if not name.endswith("/"):
                parts = [part for part in name.split("/") if part not in ("", "..")]
                yield File(
                    PurePosixPath(*parts), member.file_size, partial(read_member, archive, member)
                )

    return within_limits(members(), label)
