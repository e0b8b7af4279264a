"""The zip that an instructor uploads to Gradescope."""

import io
import zipfile

from course_lib.grading.questions.homework import Homework
from course_lib.grading.release.repository import TEMPLATES, library_files
from course_lib.grading.release.validation import validated_keys


def autograder_zip(homework: Homework) -> bytes:
    validated_keys(homework)
    files = {f"course/{name}": path.read_bytes() for name, path in library_files().items()}
    files |= {
        name: (TEMPLATES / f"{name.removesuffix('.sh')}.sh").read_bytes()
        for name in ("setup.sh", "run_autograder")
    }
    for name in (f"{homework.name}.ipynb", "questions.py"):
        files[f"homework/{homework.name}/{name}"] = (homework.folder / name).read_bytes()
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
