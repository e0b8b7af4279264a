"""Remembering that a master passed its validation, until something that decides it changes.

The file lies beside the secret, where student code cannot read. It holds only a hash and the
visible checks, which every hand-out holds too.
"""

import hashlib
import json
from contextlib import suppress

from course_lib.errors import CourseError
from course_lib.files import write_atomically
from course_lib.grading.execution.resources import Resources
from course_lib.grading.questions.checks import pack, unpack
from course_lib.grading.questions.homework import Homework
from course_lib.grading.questions.key import Key
from course_lib.grading.store import hashes, records

FILE = ".validation.json"


def inputs_of(homework: Homework, resources: Resources) -> str:
    """Hash all that can decide a homework's validation."""
    return records.digest(
        hashes.folder_hash(homework.folder),
        hashes.library_hash(),
        hashlib.sha256(homework.secret().encode()).hexdigest(),
        resources.digest,
        hashes.installed_versions(),
    )


def remembered_keys(homework: Homework, inputs: str) -> list[Key] | None:
    """Return the visible keys of an earlier validation with the same inputs, if there was one."""
    try:
        stored = json.loads((homework.folder / FILE).read_bytes())
        return unpack(stored["checks"]) if stored["inputs"] == inputs else None
    except (OSError, ValueError, LookupError, TypeError, AttributeError, CourseError):
        return None


def remember(homework: Homework, inputs: str, visible: list[Key]) -> None:
    content = json.dumps({"inputs": inputs, "checks": pack(visible)})
    with suppress(OSError):  # a read-only folder is validated every time
        write_atomically(homework.folder / FILE, content)
