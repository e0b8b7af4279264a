"""The instructor's secret, from which hidden cases and the numbers of exams are drawn."""

import os
import secrets
from pathlib import Path

from course_lib.errors import CourseError


def secret_of(folder: Path) -> str:
    """Return COURSE_SECRET, or else the folder's file `.secret`, which is made on first use."""
    if secret := os.environ.get("COURSE_SECRET"):
        return secret
    path = folder / ".secret"
    try:
        if not path.exists():
            path.touch(0o600)
        if not path.read_bytes().strip():
            path.write_text(secrets.token_hex(16), encoding="utf-8")
        return path.read_text(encoding="utf-8").strip()
    except OSError as error:
        raise CourseError(f"Cannot keep a secret in {path}: set COURSE_SECRET instead.") from error
