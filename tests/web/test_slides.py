"""The written decks, and those that are made from a notebook's slide types."""

import re

import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from course_lib.errors import CourseError
from course_lib.export import printing, slides
from course_lib.export.decks import read_deck
from course_lib.notebooks.io import read_notebook
from course_lib.notebooks.lectures import deck_path
from tests.helpers import listed_lectures
from tests.web.formulas import RAW_FORMULAS

LECTURES = [path.stem for path in listed_lectures()]

# A figure's smallest labels are 14 pixels high at its natural size.
MEASURE = """async () => {
  const found = [];
  for (const [number, slide] of Reveal.getSlides().entries()) {
    Reveal.slide(number);
    await Promise.all([...slide.querySelectorAll("img")].map((image) => image.decode()));
    const faults = [], content = slide.querySelector(".content");
    const room = content.getBoundingClientRect();
    for (const part of content.children) {
      const box = part.getBoundingClientRect(), inside = part.querySelector("mjx-container > svg");
      const right = Math.max(box.right, inside?.getBoundingClientRect().right ?? 0);
      const over = Math.max(room.top - box.top, box.bottom - room.bottom, right - room.right,
        part.scrollWidth - part.clientWidth);
      if (over > 1) faults.push(`overflows by ${Math.round(over)}`);
      if (part.matches("img")) {
        const scale = Math.min(box.width / part.naturalWidth, box.height / part.naturalHeight);
        if (scale < 1) faults.push(`small labels ${scale.toFixed(2)}`);
      }
    }
    for (const text of content.querySelectorAll("p, li, td, th, pre, code")) {
      if (parseFloat(getComputedStyle(text).fontSize) < 20) faults.push("small text");
    }
    const code = [...content.querySelectorAll(".highlight")].map((part) => part.innerText.trim());
    const lines = code.join("\\n").split("\\n").filter((line) => line.trim()).length;
    if (lines > 12) faults.push(`${lines} lines of code`);
    found.push({ number: number + 1, headline: slide.querySelector("h2").textContent, faults });
  }
  return found;
}"""


def meetings_of(deck):
    meetings = [[]]
    for slide in deck:
        if slide.headline.startswith("Part 2"):
            meetings.append([])
        meetings[-1].append(slide)
    return meetings


def open_deck(page, address, name):
    page.set_viewport_size({"width": 1280, "height": 720})
    page.goto(f"{address}/slides/{name}.html")
    page.evaluate("() => MathJax.startup.promise")


@pytest.mark.parametrize("path", listed_lectures(), ids=LECTURES)
def test_a_deck_fills_a_class_and_has_votes_and_a_summary(path):
    deck, is_first = read_deck(deck_path(path.stem), read_notebook(path)), path.stem == LECTURES[0]
    for meeting in meetings_of(deck):
        assert (30 if is_first else 65) <= sum(slide.minutes for slide in meeting) <= 75
        votes, last = [slide for slide in meeting if slide.answer], meeting[-1]
        assert len(votes) >= 2 and all(vote.body.count("<li>") >= 2 for vote in votes)
        assert re.match("Summary|The verdict", last.headline) and len(last.body) > 150


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{{ figure("gone") }}', "no cell named 'gone'"),
        ('{{ figure("count") }}', "no such output"),
        ('{{ value("count", "accuracy") }}', "no 'accuracy'"),
        ('{{ code("f", "while") }}', "no line with 'while'"),
        ("{{ picture('count') }}", "'picture' is undefined"),
        ("\n---\nNo headline", "must begin with"),
    ],
)
def test_what_the_lecture_lacks_stops_the_export(content, message, tmp_path):
    cell = new_code_cell("def f():\n    return 1", metadata={"name": "count"})
    (tmp_path / "a.md").write_text(f"# A\n\n{content}\n\nNotes (1 min): b", encoding="utf-8")
    with pytest.raises(CourseError, match=f"Slide 1 of a.md.*{message}"):
        read_deck(tmp_path / "a.md", new_notebook(cells=[cell]))


def test_a_number_on_a_slide_follows_the_lecture(tmp_path):
    record = {"course": {"claim": {"figures": {"loss": [1.234, 5.678]}}}}
    output = new_output("display_data", {"text/plain": ""}, metadata=record)
    cell = new_code_cell("", metadata={"name": "run"}, outputs=[output])
    text = '# It is {{ value("run", "loss", 1, digits=1) }}\n\nNotes (1 min): b'
    (tmp_path / "a.md").write_text(text, encoding="utf-8")
    assert read_deck(tmp_path / "a.md", new_notebook(cells=[cell]))[0].headline == "It is 5.7"


def test_a_notebook_without_a_deck_exports_by_its_slide_types(tmp_path):
    kinds = {"# Mine": "slide", "**Shown**": "subslide", "Said": "notes", "Left out": "skip"}
    cells = [
        new_markdown_cell(t, metadata={"slideshow": {"slide_type": k}}) for t, k in kinds.items()
    ]
    slides.build({"17_mine": new_notebook(cells=cells)}, tmp_path / "slides")
    page = (tmp_path / "slides/17_mine.html").read_text(encoding="utf-8")
    assert re.search(r'Shown</strong>.*<aside class="notes"><p>Said', page, re.DOTALL)
    assert "Left out" not in page


@pytest.mark.browser
@pytest.mark.parametrize("name", LECTURES)
def test_every_slide_is_typeset_fits_and_can_be_read(name, site, serve, page):
    open_deck(page, serve(site), name)
    assert page.evaluate(RAW_FORMULAS, ".sheet, .notes") == []
    assert [slide for slide in page.evaluate(MEASURE) if slide["faults"]] == []


@pytest.mark.browser
def test_the_measurement_finds_a_slide_that_is_too_full(site, serve, page):
    open_deck(page, serve(site), LECTURES[0])
    page.evaluate("document.querySelector('.content p').append('word '.repeat(400))")
    assert "overflows" in page.evaluate(MEASURE)[0]["faults"][0]


@pytest.mark.browser
@pytest.mark.parametrize("key", ["ArrowRight", "PageDown"])
def test_the_keys_work_after_a_click_on_a_slider(key, site, serve, page):
    open_deck(page, serve(site), LECTURES[0])
    at = page.evaluate("Reveal.getSlides().findIndex((s) => s.querySelector('.interactive'))")
    page.evaluate(f"Reveal.slide({at})")
    page.get_by_role("slider").first.click()
    page.wait_for_function("document.activeElement === document.body")
    page.keyboard.press(key)
    assert page.evaluate("Reveal.getIndices().h") == at + 1


@pytest.mark.browser
def test_a_pdf_has_a_page_for_each_slide(site, browser):
    deck = site / "slides" / f"{LECTURES[0]}.html"
    assert printing.print_page(printing.find_browser(), deck)
    pages = re.findall(rb"/Type /Page\b", deck.with_suffix(".pdf").read_bytes())
    assert len(pages) == deck.read_text(encoding="utf-8").count("<section")
