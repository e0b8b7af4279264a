"""Replacing a sheet without losing it: the old one goes to `history/`."""

import hashlib
from datetime import datetime
from pathlib import Path

from course_lib.files import write_atomically


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]


def keep_copy(path: Path) -> Path:
    content, folder = path.read_bytes(), path.parent / "history"
    ending = f"{checksum(content)}{path.suffix}"
    if same := next(folder.glob(f"{path.stem} * {ending}"), None):
        return same
    copy = folder / f"{path.stem} {datetime.now():%Y-%m-%d %H.%M.%S} {ending}"
    write_atomically(copy, content)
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
