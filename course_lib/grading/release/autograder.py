"""The zip that an instructor uploads to Gradescope."""

import io
import zipfile

from course_lib.grading.execution.resources import fetch
from course_lib.grading.nbgrader.assignment import NbgraderAssignment
from course_lib.grading.questions.config import files_under
from course_lib.grading.questions.homework import Homework
from course_lib.grading.release.repository import TEMPLATES, library_files
from course_lib.grading.release.validation import validated_keys
from course_lib.notebooks.lectures import exercise_files

LARGEST_RESOURCES = 90_000_000  # bytes; larger ones are downloaded when the image is built


def autograder_zip(homework: Homework) -> bytes:
    """Pack the library, the homework and the secret as a Gradescope autograder."""
    if not isinstance(homework, NbgraderAssignment):
        validated_keys(homework)
    files = {f"course/{name}": path.read_bytes() for name, path in library_files().items()}
    # A homework from `course new --lecture` takes its questions from these.
    files |= {f"course/notebooks/exercises/{p.name}": p.read_bytes() for p in exercise_files(".py")}
    files |= {
        name: (TEMPLATES / f"{name.removesuffix('.sh')}.sh").read_bytes()
        for name in ("setup.sh", "run_autograder")
    }
    for name in files_under(homework.folder, homework.folder):  # also any held-out data
        files[f"homework/{homework.name}/{name}"] = (homework.folder / name).read_bytes()
    mirror = fetch(homework.config, homework.folder).as_mirror()
    if sum(path.stat().st_size for path in mirror.values()) <= LARGEST_RESOURCES:
        files |= {f"resources/{name}": path.read_bytes() for name, path in mirror.items()}
    else:
        files["resources.txt"] = "\n".join(
            homework.config.datasets + homework.config.checkpoints
        ).encode()
    files |= {
        f"homework/{homework.name}/.secret": homework.secret().encode(),
        "course/README.md": b"",
    }
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, data in files.items():
            member = zipfile.ZipInfo(name)
            member.create_system, member.external_attr = (
                3,
                (0o100644 if "/" in name else 0o100755) << 16,
            )
            archive.writestr(member, data, zipfile.ZIP_DEFLATED)
    return content.getvalue()
