"""Reads `course.toml`, in which an instructor gives the course's title and the term's rules."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from course_lib.encodings import decode
from course_lib.errors import CourseError
from course_lib.files import PACKAGE, course_root

FILE = "course.toml"
DEFAULT_TITLE = "Transformers, built and measured"
KEYS = ("title", "late", "totals")


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(decode(path.read_bytes()))
    except ValueError as error:
        raise CourseError(f"{path} is not valid TOML ({error}): correct it.") from error


def settings_path() -> Path:
    """Return the file's place: the checkout, or the working directory if a wheel is installed."""
    return (course_root() if course_root() == PACKAGE.parent else Path.cwd()) / FILE


def read_settings() -> dict[str, Any]:
    path = settings_path()
    settings = read_toml(path) if path.is_file() else {}
    if unknown := [key for key in settings if key not in KEYS]:
        raise CourseError(
            f"{path} has the unknown key '{unknown[0]}': choose from {', '.join(KEYS)}."
        )
    return settings


def read_section(name: str, keys: Sequence[str]) -> dict[str, Any]:
    """Return a table of the file, such as [late], which may have only these keys."""
    section = read_settings().get(name, {})
    if not isinstance(section, dict):
        raise CourseError(f"In {settings_path()}, {name} must be a table: begin it with [{name}].")
    if unknown := [key for key in section if key not in keys]:
        raise CourseError(
            f"In {settings_path()}, [{name}] has the unknown key '{unknown[0]}': choose from"
            f" {', '.join(keys)}."
        )
    return section


def course_title() -> str:
    title = read_settings().get("title", DEFAULT_TITLE)
    if not isinstance(title, str) or not title.strip():
        raise CourseError(f'In {settings_path()}, the title must be a text: write title = "...".')
    return " ".join(title.split())
