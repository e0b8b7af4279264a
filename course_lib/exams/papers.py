"""Writes each version of an exam as a paper and a key, in HTML and as PDF."""

import base64
import re
from collections.abc import Iterator
from pathlib import Path
from string import ascii_uppercase

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from course_lib.exams.drawing import FEW_ANSWERS, TRIALS, Exam, distinct_answers
from course_lib.exams.markup import MARKDOWN, alt_text, as_png
from course_lib.export import files, printing
from course_lib.files import write_atomically
from course_lib.settings import course_title

SIGNATURE = '<meta name="generator" content="course exam">'

TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("assets")),
    autoescape=True,
    undefined=StrictUndefined,
)
TEMPLATES.filters |= {
    "markdown": lambda text: Markup(MARKDOWN.render(text)),
    "inline": lambda text: Markup(MARKDOWN.renderInline(text)),
    "png": lambda curves: base64.b64encode(as_png(curves)).decode(),
    "alt": alt_text,
    "kind": lambda part: type(part).__name__,
}


def pages(exam: Exam, instructions: str, paper_size: str) -> Iterator[tuple[str, str]]:
    """Yield the end of each page's file name, such as `A-key`, and its HTML."""
    shared = {
        "exam": exam,
        "course": course_title(),
        "instructions": instructions,
        "paper_size": paper_size,
        "signature": Markup(SIGNATURE),
        "mathjax": Markup(files.mathjax().read_text(encoding="utf-8")),
        "distinct": [distinct_answers(question) for question in exam.questions],
        "few": FEW_ANSWERS,
        "trials": TRIALS,
    }
    template = TEMPLATES.get_template("paper.html")
    for version, problems in zip(ascii_uppercase, zip(*exam.draws, strict=True), strict=False):
        for ending, key in ((version, False), (f"{version}-key", True)):
            yield ending, template.render(shared, version=version, problems=problems, key=key)


def remove_earlier_papers(out: Path, stem: str) -> None:
    """Delete what an earlier run wrote for this exam, so that no paper meets another run's key."""
    for page in list(out.glob("*.html")):
        is_ours = re.fullmatch(rf"{re.escape(stem)}-[A-Z](-key)?", page.stem)
        if is_ours and SIGNATURE.encode() in page.read_bytes():
            page.with_suffix(".pdf").unlink(missing_ok=True)
            page.unlink()


def write_papers(
    exam: Exam, out: Path, stem: str, instructions: str, paper_size: str, *, pdf: bool
) -> Iterator[str]:
    """Write the files, and yield what to tell the user."""
    browser = printing.find_browser() if pdf else None
    rendered = dict(pages(exam, instructions, paper_size))
    remove_earlier_papers(out, stem)
    for ending, html in rendered.items():
        page = out / f"{stem}-{ending}.html"
        write_atomically(page, html)
        if browser is None:
            yield f"wrote {page}"
        elif printing.print_page(browser, page.resolve()):
            yield f"wrote {page} and {page.with_suffix('.pdf').name}"
        else:
            yield f"wrote {page}, but {browser} did not print it: print it from your own browser"
    if pdf and browser is None:
        yield "No Chrome, Chromium or Edge was found to make PDFs. Print the HTML files."
