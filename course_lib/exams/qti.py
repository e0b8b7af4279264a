"""Writes an exam's questions as a QTI 1.2 quiz for Canvas, by way of text2qti."""

import io
import re
import tempfile
import textwrap
import zipfile
from collections.abc import Iterator
from pathlib import Path

from text2qti.config import Config
from text2qti.err import Text2qtiError
from text2qti.qti import QTI
from text2qti.quiz import Quiz

from course_lib.errors import CourseError
from course_lib.exams.drawing import Exam
from course_lib.exams.markup import alt_text, as_png
from course_lib.exams.platforms import different_draws, markable_parts, prompt_for_typing
from course_lib.exams.problem import Choice, Number, Problem

DISPLAY_FORMULA = re.compile(r"\$\$(.+?)\$\$", re.DOTALL)
VERBATIM_OR_BRACKET = re.compile(r"(```.*?```|`.*?`|\$.*?\$|\]\(<)|<", re.DOTALL)


def qti_zip(exam: Exam) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        source = "\n\n".join(quiz_source(exam, Path(folder)))
        try:
            written = QTI(Quiz(source, config=Config())).zip_bytes()
        except Text2qtiError as error:
            reason = " ".join(str(error).split())
            raise CourseError(f"A question cannot be written as QTI ({reason}).") from error
    return without_dates(written)


def quiz_source(exam: Exam, pictures: Path) -> Iterator[str]:
    """Yield text2qti's input. Canvas takes one number a question, so each part is a group."""
    yield f"Quiz title: {exam.name}\nshuffle answers: true\nshow correct answers: false"
    for question, versions in zip(exam.questions, exam.draws, strict=True):
        problems = different_draws(versions)
        for index, first in enumerate(markable_parts(problems[0])):
            texts = {}  # text2qti refuses equal texts
            for draw, problem in enumerate(problems, 1):
                part = markable_parts(problem)[index]
                text = stem(problem, pictures) + "\n\n" + prompt_for_typing(part)
                title = f"Title: {question.name}, part {index + 1}, draw {draw}"
                texts[text] = "\n".join([title, item("1.", text), *answer_lines(part)])
            yield f"GROUP\npick: 1\npoints per question: {first.points}"
            yield from texts.values()
            yield "END_GROUP"


def stem(problem: Problem, pictures: Path) -> str:
    if problem.figure is None:
        return str(problem.text)
    png = as_png(problem.figure)
    same = (path for path in pictures.iterdir() if path.read_bytes() == png)
    path = next(same, pictures / f"curves{len(list(pictures.iterdir()))}.png")
    path.write_bytes(png)
    return f"{problem.text}\n\n![{alt_text(problem.figure)}](<{path.as_posix()}>)"


def item(marker: str, text: str) -> str:
    """Write an item of text2qti's format, which has inline formulas only."""
    inline = DISPLAY_FORMULA.sub(lambda found: f"${' '.join(found[1].split())}$", text)
    inline = VERBATIM_OR_BRACKET.sub(lambda found: found[1] or "&lt;", inline)  # <pad> stays text
    return marker.ljust(4) + textwrap.indent(inline, "    ").lstrip()


def answer_lines(part: Number | Choice) -> list[str]:
    if isinstance(part, Number):
        return [f"= {part.answer} +- {part.tolerance or 0.005}"]  # a plain `= 0` is refused
    markers = ("*" * (x == part.letter) + f"{x.lower()})" for x in "ABCDEFGH")
    return [item(marker, option) for marker, option in zip(markers, part.options, strict=False)]


def without_dates(written: bytes) -> bytes:
    """Pack a zip again without its dates, so that the same exam gives the same file."""
    packed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(written)) as old, zipfile.ZipFile(packed, "w") as new:
        for name in old.namelist():
            new.writestr(zipfile.ZipInfo(name), old.read(name), zipfile.ZIP_DEFLATED)
    return packed.getvalue()
