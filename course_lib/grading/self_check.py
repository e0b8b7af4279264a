"""`course check`: a student's notebook, run as the grader will run it, on the visible checks."""

from pathlib import Path

from nbformat import NotebookNode

from course_lib.errors import CourseError
from course_lib.files import course_root
from course_lib.grading.execution.resources import fetch, limits_for
from course_lib.grading.execution.sandbox import Sandbox
from course_lib.grading.execution.scoring import mark_notebook
from course_lib.grading.intake.extra_files import side_files_of
from course_lib.grading.nbgrader.assignment import PlainAssignment
from course_lib.grading.nbgrader.scoring import mark_parts
from course_lib.grading.questions.checks import unpack
from course_lib.grading.questions.config import FILE, needs_in, read_needs
from course_lib.grading.questions.key import Key
from course_lib.grading.questions.metadata import check_metadata, is_test
from course_lib.grading.release.handout import packed_checks
from course_lib.grading.result import Result
from course_lib.notebooks.io import code_cells, read_notebook


def check_notebook(path: Path) -> tuple[Result, list[Key]]:
    notebook = read_notebook(path)
    packed, beside = packed_checks(notebook), side_files_of(path, notebook)
    if packed is not None:
        keys = unpack(packed)
        needs = needs_in("\n".join(cell.source for cell in code_cells(notebook)))
        has_files = all((path.parent / name).exists() for name in needs.files)
        handed_out = course_root() / "notebooks" / "homework"
        in_course = all((handed_out / name).exists() for name in needs.files)
        resources = fetch(needs, handed_out if in_course and not has_files else path.parent)
        limits = limits_for(needs, sum(key.seconds for key in keys))
        with Sandbox(limits, resources=resources) as sandbox:
            return mark_notebook(notebook, keys, sandbox, beside), keys
    if not is_plain(notebook):
        raise CourseError(
            f"{path.name} has no cell that loads the checks: copy that cell from a fresh hand-out."
        )
    check_metadata(notebook, path.name)
    needs = read_needs(path.parent, []) if (path.parent / FILE).exists() else needs_in("")
    parts = {path.name: notebook}
    assignment = PlainAssignment(path.stem, path.parent, notebook, [], notebooks=parts)
    with Sandbox(limits_for(needs, 0), resources=fetch(needs, path.parent)) as sandbox:
        return mark_parts(assignment, parts, beside, sandbox), []


def is_plain(notebook: NotebookNode) -> bool:
    tests = [cell.source.strip() for cell in notebook.cells if is_test(cell)]
    return bool(tests) and not all(source.startswith("check(") for source in tests)
