"""The feedback pages as a zip for Moodle, and the students' code for MOSS or JPlag."""

import io
import re
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from course_lib.files import write_atomically
from course_lib.grading.intake.source import as_python
from course_lib.grading.result import Platform
from course_lib.grading.roster.gradebook import Standing
from course_lib.grading.store.records import file_stem

HEADER = "# Written by `course grade`.\n"


def moodle_zip(
    rows: Sequence[Standing], page: Callable[[Standing], str], warnings: list[str]
) -> bytes | None:
    """Moodle reads the participant's or the team's number from each name, between underscores."""
    by_number: dict[str, list[Standing]] = {}
    for row in rows:
        record = row.seat.record
        reaches_somebody = row.seat.member or not any(other.seat.member for other in rows)
        if record.platform is Platform.MOODLE and record.platform_id and reaches_somebody:
            by_number.setdefault(record.platform_id, []).append(row)
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for number, (row, *others) in by_number.items():
            record = row.seat.record
            if any(
                (o.score, o.scores, o.comments) != (row.score, row.scores, row.comments)
                for o in others
            ):
                warnings.append(
                    f"{record.name} is not in feedback.zip, since its members' marks differ: send"
                    " their pages one by one."
                )
                continue
            row = replace(row, seat=replace(row.seat, member=None)) if others else row
            name = re.sub(r"[\W_]+", " ", record.name).strip() or "Participant"
            member = zipfile.ZipInfo(f"{name}_{number}_assignsubmission_file_feedback.html")
            archive.writestr(member, page(row).encode(errors="replace"), zipfile.ZIP_DEFLATED)
    return content.getvalue() if by_number else None


def write_code(rows: Sequence[Standing], given_code: Sequence[str], folder: Path) -> None:
    """One file a submission, so a group does not match itself."""
    files = {f"{file_stem(r.result.student)}.py": r.result.source for r in rows if r.result.source}
    for name, source in files.items():
        write_atomically(folder / "students" / name, HEADER + source)
    for path in (folder / "students").glob("*.py"):
        if path.name not in files and path.read_bytes().startswith(HEADER.encode()):
            path.unlink()
    if files:
        write_atomically(folder / "given.py", "\n\n\n".join(map(as_python, given_code)) + "\n")
