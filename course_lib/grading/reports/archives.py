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
from course_lib.grading.roster.gradebook import FinalGrade
from course_lib.grading.store.records import file_stem

HEADER = "# Written by `course grade`.\n"


def moodle_zip(
    grades: Sequence[FinalGrade], page: Callable[[FinalGrade], str], warnings: list[str]
) -> bytes | None:
    """Zip the feedback pages, each named with the number by which Moodle finds its owner."""
    by_number: dict[str, list[FinalGrade]] = {}
    for grade in grades:
        record = grade.row.record
        reaches_somebody = grade.row.member or not any(other.row.member for other in grades)
        if record.platform is Platform.MOODLE and record.platform_id and reaches_somebody:
            by_number.setdefault(record.platform_id, []).append(grade)
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for number, (grade, *others) in by_number.items():
            record = grade.row.record
            if any(
                (o.score, o.scores, o.comments) != (grade.score, grade.scores, grade.comments)
                for o in others
            ):
                warnings.append(
                    f"{record.name} is not in feedback.zip, since its members' marks differ: send"
                    " their pages one by one."
                )
                continue
            grade = replace(grade, row=replace(grade.row, member=None)) if others else grade
            name = re.sub(r"[\W_]+", " ", record.name).strip() or "Participant"
            member = zipfile.ZipInfo(f"{name}_{number}_assignsubmission_file_feedback.html")
            archive.writestr(member, page(grade).encode(errors="replace"), zipfile.ZIP_DEFLATED)
    return content.getvalue() if by_number else None


def write_code(grades: Sequence[FinalGrade], given_code: Sequence[str], folder: Path) -> None:
    """Write each submission's own code to one file, so that a group does not match itself."""
    files = {
        f"{file_stem(r.result.student)}.py": r.result.source for r in grades if r.result.source
    }
    for name, source in files.items():
        write_atomically(folder / "students" / name, HEADER + source)
    for path in (folder / "students").glob("*.py"):
        if path.name not in files and path.read_bytes().startswith(HEADER.encode()):
            path.unlink()
    if files:
        write_atomically(folder / "given.py", "\n\n\n".join(map(as_python, given_code)) + "\n")
