"""Exam papers in a browser, and as PDF."""

import re

import pytest

from course_lib.cli import main
from course_lib.exams.bank import bank_folders, read_bank

pytestmark = pytest.mark.browser

PIXELS_PER_MM = 96 / 25.4
PRINTABLE_HEIGHT = (279 - 34) * PIXELS_PER_MM  # of letter paper, which is shorter than A4


def test_every_question_is_typeset_and_fits_on_one_page(page, tmp_path):
    names = list(read_bank(bank_folders([])))
    options = ["--questions", ",".join(names), "--versions", "1", "--no-pdf"]
    assert main(["exam", *options, "--out", str(tmp_path)]) == 0
    for file in ("exam-A.html", "exam-A-key.html"):
        page.set_content((tmp_path / file).read_text(encoding="utf-8"))
        page.evaluate("MathJax.startup.promise.then(() => true)")
        assert page.locator("mjx-container").count() > 100
        assert page.locator("[data-mjx-error], mjx-container [fill=red]").count() == 0
        assert re.findall(r".*[\\$].*", page.inner_text("body")) == []
        sizes = page.eval_on_selector_all(
            "section", "all => all.map(s => [s.offsetHeight, s.scrollWidth - s.clientWidth])"
        )
        assert {
            name: (height, overflow)
            for name, (height, overflow) in zip(names, sizes, strict=True)
            if height > PRINTABLE_HEIGHT or overflow > 0
        } == {}


def test_a_paper_and_its_key_are_printed(browser, tmp_path):
    options = ["--questions", "rope_by_hand", "--versions", "1"]
    assert main(["exam", *options, "--out", str(tmp_path / "my exams")]) == 0
    for file in ("exam-A.pdf", "exam-A-key.pdf"):
        pdf = (tmp_path / "my exams" / file).read_bytes()
        assert len(re.findall(rb"/Type /Page\b", pdf)) == 2  # the cover, and the question
