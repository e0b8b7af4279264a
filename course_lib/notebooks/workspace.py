"""Working copies of the notebooks, which updates to the course never overwrite."""

import hashlib
import json
from pathlib import Path

from course_lib.errors import CourseError, check_format
from course_lib.files import course_root, write_atomically

FORMAT = 1
LEDGER = ".course.json"  # the hash of the version of each notebook that was last handed over


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def read_ledger(folder: Path) -> dict[str, str]:
    """Without a readable ledger every copy counts as edited, which loses nothing."""
    try:
        ledger = json.loads((folder / LEDGER).read_text(encoding="utf-8"))
        check_format(int(ledger["format"]), FORMAT, folder / LEDGER)
        return dict(ledger["notebooks"])
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def update_workspace(folder: Path) -> list[str]:
    """Copy what is new, refresh what is untouched, and put updates beside what was edited."""
    originals = course_root() / "notebooks"
    if folder.resolve().is_relative_to(originals):
        raise CourseError(f"{folder} is among the course's own notebooks: choose another folder.")
    ledger, report = read_ledger(folder), []
    handed_out = [path for path in originals.glob("[!.]*/**/*") if is_handed_out(path, originals)]
    for original in sorted([*originals.glob("*.ipynb"), *handed_out]):
        name, content = original.relative_to(originals).as_posix(), original.read_bytes()
        copy = folder / name
        current = digest(copy.read_bytes()) if copy.exists() else None
        if current is None:
            write_atomically(copy, content)
            report.append(f"copied {name}")
        elif digest(content) not in (current, ledger.get(name)):
            if current == ledger.get(name):
                write_atomically(copy, content)
                report.append(f"refreshed {name}")
            else:
                update = free_name(copy)
                write_atomically(update, content)
                report.append(f"kept your {name}; the new version is {update.name}")
        ledger[name] = digest(content)
    write_atomically(folder / LEDGER, json.dumps({"format": FORMAT, "notebooks": ledger}, indent=1))
    return report


def is_handed_out(path: Path, originals: Path) -> bool:
    """A homework's notebook, or a file that came with it."""
    parts = path.relative_to(originals).parts
    hidden = any(part.startswith((".", "__pycache__")) for part in parts)
    return path.is_file() and not hidden and parts[0] != "runs"  # lecture 17 saves its model there


def free_name(copy: Path) -> Path:
    number = 1
    while (candidate := copy.with_name(f"{copy.stem}.update{number}{copy.suffix}")).exists():
        number += 1
    return candidate
