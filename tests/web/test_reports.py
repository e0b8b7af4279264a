"""The class report and a feedback page, in a browser."""

import pytest

from course_lib.grading.loading import load_homework
from course_lib.grading.manual.markup import markdown
from course_lib.grading.reports.writing import update_reports
from tests.grading.marks import hand_in, put, report
from tests.grading.toy import write_toy

TEXT = "## 1. Doubling (2 points)\n\nReturn **twice** $x$, which is $\\frac{4x}{2}$."


@pytest.fixture
def out(tmp_path):
    toy = load_homework(write_toy(tmp_path, text=TEXT))
    hand_in(tmp_path, "zed_LATE_1_9_toy.ipynb", double=0.5)
    hand_in(tmp_path, "ann_2_9_toy.ipynb")
    roster = "Student,ID,SIS User ID,Toy (1)\nZed Z,1,,\nÄnn <i>A,2,,\nBo B,3,,"
    report(toy, tmp_path, roster=put(tmp_path / "roster.csv", roster))
    return tmp_path


def test_the_class_list_sorts(out, page):
    page.set_content((out / "report.html").read_text(encoding="utf-8"))
    names = page.locator("#class tbody a")
    assert names.all_inner_texts() == ["Änn <i>A", "Bo B", "Zed Z"]
    assert all((out / link.get_attribute("href")).is_file() for link in names.all())
    for order in (["Bo B", "Zed Z", "Änn <i>A"], ["Änn <i>A", "Zed Z", "Bo B"]):
        page.get_by_role("button", name="Score").click()
        assert names.all_inner_texts() == order
    assert "late" in page.locator("#class tr", has_text="Zed Z").inner_text()


def test_feedback_shows_the_question_as_it_was_set(out, page):
    page.set_content((out / "feedback/zed_1.html").read_text(encoding="utf-8"))
    first = page.locator("section").first
    assert first.locator("h2").inner_text().split("\n") == ["1. Doubling", "0.5 of 2"]
    first.get_by_text("The question").click()
    assert first.locator("strong").inner_text() == "twice" and first.locator("mfrac").is_visible()


@pytest.mark.parametrize(
    "text",
    [
        "<img src=x onerror=f()>",
        "$\\text{<img src=x onerror=f()>}$",
        "$\\href{javascript:f()}{img}$ $\\style{color:red}{img}$",
        "![img](http://example.org/x) [img](javascript:f())",
        '```x"><img\n<img>\n```',
        "$\\frac{<img>}$ $$\\left( img$$",
    ],
)
def test_what_a_student_wrote_stays_text(text, page):
    page.set_content(str(markdown(text)))
    assert page.locator("body img, body [href], body [style], body script").count() == 0
    assert "img" in page.locator("body").text_content()


def test_the_report_fits_a_phone_and_names_a_student_once(out, page):
    hand_in(out, f"{'x' * 60}_9_9_toy.ipynb", flags=["y" * 200])
    update_reports(out)
    page.set_viewport_size({"width": 360, "height": 700})
    page.set_content((out / "report.html").read_text(encoding="utf-8"))
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.inner_text("#class").count("Bo B") == 1


@pytest.mark.parametrize(
    "text",
    [
        "$$\\begin{aligned} a &= b \\\\ c &= d \\end{aligned}$$",
        "\\begin{align*}\na &= b \\nonumber \\\\\nc &= d\n\\end{align*}",
    ],
)
def test_aligned_equations_are_rows_and_a_pasted_image_leaves_no_markdown(text, page):
    page.set_content(str(markdown(f"{text}\n\n![image.png](attachment:image.png)")))
    assert page.locator("mtr").count() == 2 and page.locator("mtd").count() == 4
    assert "".join(page.locator("body").text_content().split()) == "a=bc=d"
