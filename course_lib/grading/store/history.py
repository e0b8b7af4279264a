"""Replacing a sheet without losing it: the old one goes to `history/`."""

import hashlib
from datetime import datetime
from pathlib import Path

from course_lib.files import write_atomically


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]


def place_in_history(path: Path) -> Path:
    """Name a file's copy in history/: the one that has the same content, or else a new one."""
    folder, ending = path.parent / "history", f"{checksum(path.read_bytes())}{path.suffix}"
    new = folder / f"{path.stem} {datetime.now():%Y-%m-%d %H.%M.%S} {ending}"
    return next(folder.glob(f"{path.stem} * {ending}"), new)


def keep_copy(path: Path) -> Path:
    if not (copy := place_in_history(path)).exists():
        write_atomically(copy, path.read_bytes())
    return copy


def replace_sheet(path: Path, text: str | None) -> Path | None:
    """Write a sheet, or remove it if `text` is None. Return the old one's copy, if it differed."""
    content = None if text is None else text.encode(errors="replace")
    if path.exists() and path.read_bytes() == content:
        return None
    copy = keep_copy(path) if path.exists() else None
    if content is None:
        path.unlink(missing_ok=True)
    else:
        write_atomically(path, content)
    return copy
