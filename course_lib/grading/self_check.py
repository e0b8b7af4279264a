"""`course check`: a student's notebook, run as the grader will run it, on the visible checks."""

from pathlib import Path

from nbformat import NotebookNode

from course_lib.errors import CourseError
from course_lib.files import course_root
from course_lib.grading.execution.resources import fetch, limits_for
from course_lib.grading.execution.sandbox import Sandbox
from course_lib.grading.execution.scoring import mark_notebook
from course_lib.grading.intake.extra_files import extra_files_of
from course_lib.grading.nbgrader.assignment import NbgraderAssignment
from course_lib.grading.nbgrader.running import VALIDATE
from course_lib.grading.nbgrader.scoring import score_notebooks
from course_lib.grading.questions.checks import unpack
from course_lib.grading.questions.config import FILE, config_in, read_config
from course_lib.grading.questions.key import Key
from course_lib.grading.questions.metadata import check_metadata, is_test
from course_lib.grading.release.handout import packed_checks
from course_lib.grading.result import Result
from course_lib.notebooks.io import code_cells, read_notebook


def check_notebook(path: Path) -> tuple[Result, list[Key]]:
    """Score a student's notebook on its visible checks. Also return their keys."""
    notebook = read_notebook(path)
    packed, extra_files = packed_checks(notebook), extra_files_of(path, notebook)
    if packed is not None:
        keys = unpack(packed)
        config = config_in("\n".join(cell.source for cell in code_cells(notebook)))
        has_files = all((path.parent / name).exists() for name in config.files)
        handed_out = course_root() / "notebooks" / "homework"
        in_course = all((handed_out / name).exists() for name in config.files)
        resources = fetch(config, handed_out if in_course and not has_files else path.parent)
        limits = limits_for(config, sum(key.seconds for key in keys))
        with Sandbox(limits, resources=resources) as sandbox:
            return mark_notebook(notebook, keys, sandbox, extra_files), keys
    if not is_nbgrader_assignment(notebook):
        raise CourseError(
            f"{path.name} has no cell that loads the checks: copy that cell from a fresh hand-out."
        )
    check_metadata(notebook, path.name)
    config = read_config(path.parent, []) if (path.parent / FILE).exists() else config_in("")
    parts = {path.name: notebook}
    assignment = NbgraderAssignment(path.stem, path.parent, notebook, [], notebooks=parts)
    with Sandbox(limits_for(config, 0), resources=fetch(config, path.parent)) as sandbox:
        return score_notebooks(assignment, parts, extra_files, sandbox, VALIDATE), []


def is_nbgrader_assignment(notebook: NotebookNode) -> bool:
    tests = [cell.source.strip() for cell in notebook.cells if is_test(cell)]
    return bool(tests) and not all(source.startswith("check(") for source in tests)
