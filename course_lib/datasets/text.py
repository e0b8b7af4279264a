"""Running text: Tiny Shakespeare, its stand-in, and users' files. The last tenth is held out."""

import unicodedata
from dataclasses import replace
from pathlib import Path

from course_lib.datasets.download import fetch
from course_lib.datasets.splits import Splits
from course_lib.encodings import decode_file, read_users_file
from course_lib.errors import CourseError


def split_text(name: str, text: str, stand_in: bool = False) -> Splits[str]:
    cut = len(text) * 9 // 10
    return Splits(name, text[:cut], text[cut:], stand_in=stand_in)


def tiny_shakespeare() -> Splits[str]:
    text = fetch("tiny_shakespeare/input.txt").read_text(encoding="utf-8")
    return split_text("Tiny Shakespeare", text)


def from_file(path: Path, encoding: str | None = None) -> Splits[str]:
    """The same text gives the same characters, whichever system saved it."""
    if not path.is_file():
        raise CourseError(f"Cannot read {path}: give a text file, tiny_shakespeare or captions.")
    text, notes = decode_file(read_users_file(path), path.name, encoding)
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return replace(split_text(path.name, unicodedata.normalize("NFC", text)), notes=tuple(notes))


def python_manual() -> Splits[str]:
    from pydoc_data.topics import topics

    return split_text("Python's built-in manual", "\n".join(topics.values()), stand_in=True)
