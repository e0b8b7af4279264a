"""All that grading needs from a notebook. No later stage looks at the notebook itself."""

import posixpath
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from nbformat import NotebookNode

from course_lib.grading.intake.cell_outputs import parts_of, with_figures
from course_lib.grading.intake.code_answers import Program, find_program, is_marked
from course_lib.grading.intake.extra_files import ExtraFiles
from course_lib.grading.intake.source import as_python, statements_in
from course_lib.grading.intake.written_answers import find_answer
from course_lib.grading.questions.checks import failed, passed
from course_lib.grading.questions.homework import Homework
from course_lib.grading.questions.metadata import is_long
from course_lib.grading.result import Cause, Flag, Part
from course_lib.notebooks.io import code_cells

MEDDLING = re.compile(r"course_lib\.grading\.\w+|\b(setprofile|DisableTorchFunction|f_locals)\b")
LONGEST_SOURCE = 300_000


@dataclass
class StudentWork:
    program: Program
    written: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # for the student too
    flags: list[Flag] = field(default_factory=list)
    shown: dict[str, list[Part]] = field(default_factory=dict)  # under "", the long experiments


def read_work(
    notebook: NotebookNode,
    homework: Homework,
    handout: NotebookNode,
    extra_files: ExtraFiles | None = None,
) -> StudentWork:
    """Extract a notebook's program, its written answers and its saved figures."""
    names = [question.name for question in homework.questions]
    work = StudentWork(find_program(notebook, names, handout))
    work.program.extra_files = extra_files or ExtraFiles()
    work.program.doubts += signs_that_it_worked(notebook, names)
    saved = "".join(str(cell.get("outputs")) for cell in code_cells(notebook))
    work.program.failed_at_home = {name for name in names if failed(name) in saved}
    work.flags += list(meddling_in(work.program))[:1]
    if experiments := parts_of(filter(is_long, notebook.cells)):
        work.shown[""] = experiments
    for name in homework.written():
        text, moved, cells = find_answer(notebook, name, handout)
        work.shown[name] = parts_of(cells)
        work.written[name] = with_figures(text or "", work.shown[name])
        if moved:
            work.notes.append(f"The written answer {name} was found outside its own cell.")
        if text is None:
            reason = f"No text was found for {name}, but the notebook was changed there: look."
            work.flags.append(Flag(reason, Cause.NO_WRITTEN_ANSWER, name))
    return work


def own_code(
    notebook: NotebookNode,
    given: Sequence[NotebookNode],
    extra_files: ExtraFiles,
    given_files: Sequence[str],
) -> str:
    """Join all that the student wrote into one source file, for a plagiarism checker."""
    sources = {cell.source.strip() for cell in given}
    cells = [c.source for c in code_cells(notebook) if c.source.strip() not in sources]
    ours = {posixpath.normpath(f"{extra_files.folder}/{name}") for name in given_files}
    files = [
        code
        for name, code in extra_files.code().items()
        if name.endswith(".py") and name not in ours
    ]
    parts = [as_python(code) for code in (*cells, *files) if "check = Checks(" not in code]
    return "\n\n\n".join(filter(str.strip, parts))[:LONGEST_SOURCE] + "\n"


def meddling_in(program: Program) -> Iterator[Flag]:
    """Flag code that touches the grader's watch for forbidden calls, which runs beside it."""
    for label, source in program.code().items():
        if found := MEDDLING.search(source):
            yield Flag(f"{label} reaches into the grader, with `{found[0]}`.", Cause.MEDDLING)


def signs_that_it_worked(notebook: NotebookNode, names: Sequence[str]) -> Iterator[Flag]:
    """Flag signs that an answer worked for the student. They earn no points, being easy to fake."""
    cells = code_cells(notebook)
    outputs = [str(cell.get("outputs")) for cell in cells]
    version = re.search(r"'version': '3\.(\d\d?)\b", str(notebook.metadata.get("language_info")))
    for name in names:
        if any(passed(name) in output for output in outputs):
            reason = f"{name} lost points here, but the saved notebook shows that its check passed."
            yield Flag(reason, Cause.PASSED_AT_HOME, name)
        unparsed = any(is_marked(c, name) and statements_in(c.source) is None for c in cells)
        if unparsed and version and int(version[1]) > sys.version_info.minor:
            reason = f"{name} has a syntax error here, but was written in Python 3.{version[1]}."
            yield Flag(reason, Cause.OTHER_VERSION, name)
