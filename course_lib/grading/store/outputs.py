"""Removing the outputs before any mark changes, so that none is ever older than the marks."""

import os
from contextlib import suppress
from pathlib import Path

from course_lib.files import write_atomically
from course_lib.grading.store import settings
from course_lib.grading.store.history import checksum, place_in_history

SCORE_FILES = ("upload.csv", "gradebook.csv")
REPORT = "report.html"
PLACEHOLDER = """\
<!doctype html>
<html lang="en">
<meta charset="utf-8">
<title>The marks are changing</title>
<p>The marks are changing, so the report, the gradebook, the upload file and the feedback have been
removed. To write them again, press "Update the gradebook" in the marking page, or run
<code>course grade</code> or <code>course mark</code> again.</p>
</html>
"""


def is_our_feedback(page: Path) -> bool:
    return b": feedback for " in page.read_bytes().partition(b"</title>")[0]


def withdraw(out: Path, homework: str) -> list[str]:
    """Remove every output that shows a mark. Return what the instructor should be told.

    The gradebook and the upload file are moved to history/, since someone may have typed in them.
    """
    warnings = settings.keep_recovered(out, homework)
    ours = settings.load(out, homework).checksums
    for path in (out / name for name in SCORE_FILES if (out / name).exists()):
        copy = place_in_history(path)
        if ours.get(path.name) not in (None, checksum(path.read_bytes())):
            warnings.append(
                f"{path.name} had been edited, and is kept as history/{copy.name}. Edits there are"
                " not applied: use overrides.csv."
            )
        copy.parent.mkdir(exist_ok=True)
        os.replace(path, copy)
    pages = filter(is_our_feedback, list((out / "feedback").glob("*.html")))
    for path in (out / "feedback.zip", out / "junit.xml", out / "history/marks.csv", *pages):
        path.unlink(missing_ok=True)
    if (out / REPORT).exists():
        (out / REPORT).unlink()
        with suppress(OSError):  # on a full disk, no report is right too
            write_atomically(out / REPORT, PLACEHOLDER)
    return warnings
