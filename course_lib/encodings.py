"""Turning the bytes of a user's file into text."""

import logging
from pathlib import Path

from bs4.dammit import UnicodeDammit

from course_lib.errors import CourseError

TRIED = ["utf-8", "windows-1252"]  # in this order, for a file without a byte order mark
REMEDY = "save it as UTF-8, or name its encoding with --encoding"
LARGEST_MB = 150

logging.getLogger("bs4.dammit").setLevel(logging.ERROR)  # what it warns of is our error


def read_users_file(path: Path, largest_mb: int = LARGEST_MB) -> bytes:
    try:
        if (megabytes := path.stat().st_size / 1e6) > largest_mb:
            raise CourseError(
                f"{path.name} has {megabytes:,.0f} MB, and the limit is {largest_mb} MB: use a part"
                " of it."
            )
        return path.read_bytes()
    except OSError as error:
        raise CourseError(f"Cannot read {path} ({error.strerror}): check the path.") from error


def is_utf8(raw: bytes) -> bool:
    return b"\0" not in raw and raw.decode(errors="ignore").encode() == raw


def decode(raw: bytes, encoding: str | None = None, guesses: list[str] | None = None) -> str:
    """Decode a file by `encoding`, by its byte order mark, as UTF-8, or else as Windows-1252.

    The last is a guess, and is added to `guesses`. Raises ValueError, with a reason that completes
    "the file ...".
    """
    if encoding is None:
        found = UnicodeDammit(raw, user_encodings=TRIED)
        marked = found.detector.sniffed_encoding
        if not marked and found.original_encoding not in TRIED:
            raise ValueError("is not a text file in UTF-8 or Windows-1252")
        encoding = marked or found.original_encoding
        if encoding == "windows-1252" and guesses is not None:
            guesses.append("Windows-1252")
    try:  # strictly, because UnicodeDammit replaces the characters that it cannot read
        text = raw.decode(str(encoding)).lstrip("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise ValueError(f"cannot be read as {encoding}") from error
    if "\0" in text:
        raise ValueError("is not a text file, or is in utf-16-le or utf-16-be without saying so")
    return text


def decode_file(raw: bytes, name: str, encoding: str | None) -> tuple[str, list[str]]:
    """For a file that `--encoding` applies to: its text, and what the user should be told."""
    guesses: list[str] = []
    try:
        text = decode(raw, encoding, guesses)
    except ValueError as error:
        raise CourseError(f"{name} {error}: {REMEDY}.") from error
    return text, [f"{name} was read as {g}. If its letters look wrong, {REMEDY}." for g in guesses]
