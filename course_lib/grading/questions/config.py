"""What a homework needs besides its notebook, as `homework.toml` declares it."""

import json
import os
import re
import tomllib
from collections.abc import Collection
from contextlib import chdir
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from course_lib.encodings import decode
from course_lib.errors import CourseError
from course_lib.files import absolute_data_folders, walk_files

FILE = "homework.toml"
PRIVATE = ("questions.py", FILE)
IN_A_HANDOUT = re.compile(r"^# needs: (\{.*\})$", re.MULTILINE)


@dataclass(frozen=True)
class HomeworkConfig:
    files: list[str] = field(default_factory=list)  # relative to the master
    datasets: list[str] = field(default_factory=list)
    checkpoints: list[str] = field(default_factory=list)
    cell_seconds: int | None = None
    memory_mb: int | None = None

    def as_comment(self) -> str:
        """Write the configuration as a comment, which survives editors that drop metadata."""
        declared = {name: value for name, value in asdict(self).items() if value}
        return f"\n# needs: {json.dumps(declared)}" if declared else ""


def checked(settings: dict[str, Any], where: object) -> HomeworkConfig:
    """Validate the settings of a homework.toml."""
    known = [each.name for each in fields(HomeworkConfig)]
    for key, value in settings.items():
        if key not in known:
            raise CourseError(
                f"{where} has the unknown key '{key}': choose from {', '.join(known)}."
            )
        if key in ("cell_seconds", "memory_mb"):
            if type(value) is not int or value < 1:
                raise CourseError(f"In {where}, {key} must be a whole number above 0: correct it.")
        elif not isinstance(value, list) or not all(isinstance(x, str) and x for x in value):
            raise CourseError(f'In {where}, {key} must be a list of names: write {key} = ["..."].')
    for name in settings.get("files", []):
        if re.match(r"[/\\]|\w:", name) or ".." in re.split(r"[/\\]", name):
            raise CourseError(
                f"In {where}, files has '{name}': move it into the homework's folder."
            )
    return HomeworkConfig(**settings)


def read_config(folder: Path, masters: list[Path], stubbed: Collection[str] = ()) -> HomeworkConfig:
    """Read homework.toml, and replace each folder or pattern in `files` by its files.

    The files in `stubbed` may hold solutions, since students get them with stubs.
    """
    path = folder / FILE
    if not path.exists():
        return HomeworkConfig()
    try:
        config = checked(tomllib.loads(decode(path.read_bytes())), path)
    except ValueError as error:
        raise CourseError(f"{path} is not valid TOML ({error}): correct it.") from error
    names: dict[str, None] = {}
    for pattern in config.files:
        named = folder / pattern.replace("\\", "/")
        matches = [named] if named.exists() else sorted(folder.glob(pattern.replace("\\", "/")))
        found = [name for match in matches for name in files_under(match, folder)]
        if not found:
            raise CourseError(
                f"In {path}, files has '{pattern}', which matches no file: correct it."
            )
        if secret := [n for n in found if n in PRIVATE or folder / n in masters]:
            raise CourseError(f"In {path}, files would give {secret[0]} to students: leave it out.")
        if solved := [
            name for name in found if name not in stubbed and holds_solutions(folder / name)
        ]:
            raise CourseError(
                f"In {path}, files has {solved[0]}, which holds solutions: leave it out."
            )
        names |= dict.fromkeys(found)
    return replace(config, files=list(names))


def holds_solutions(path: Path) -> bool:
    """Tell whether a file has solution markers, as a backup of the master does."""
    with open(path, "rb") as file:
        return bool(re.search(rb"BEGIN (SOLUTION|HIDDEN TESTS|MARK SCHEME)", file.read(20_000_000)))


def files_under(path: Path, folder: Path) -> list[str]:
    """List the files under a path, without results folders and hidden files such as the secret."""

    def is_hidden(each: Path) -> bool:
        parts = each.relative_to(folder).parts
        is_results = (each / "settings" / "lock").exists()
        return is_results or any(part.startswith((".", "__pycache__")) for part in parts)

    paths = walk_files(path, is_hidden) if path.is_dir() else [path]
    return [p.relative_to(folder).as_posix() for p in paths if p.is_file() and not is_hidden(p)]


def config_in(source: str) -> HomeworkConfig:
    """Read the configuration from the comment in a hand-out's code."""
    found = IN_A_HANDOUT.search(source)
    try:
        return (
            checked(json.loads(found[1]), "the cell that loads the checks")
            if found
            else HomeworkConfig()
        )
    except ValueError as error:
        raise CourseError(
            "The cell that loads the checks is damaged: copy it from a fresh hand-out."
        ) from error


def working_in(folder: Path) -> chdir:
    """Change to the homework's folder, so that references and probes find its files by name."""
    os.environ.update(absolute_data_folders())
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")  # its load reports look like faults
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    return chdir(folder)
