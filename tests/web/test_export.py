"""`course export`, and its pages as a browser shows them."""

import html
import re
import shutil

import pytest
from playwright.sync_api import expect

from course_lib.cli import main
from course_lib.files import course_root
from course_lib.grading.questions.loading import homework_folders, load_homework
from course_lib.grading.questions.markers import split_cell
from course_lib.notebooks.io import code_cells, read_notebook, write_notebook
from course_lib.notebooks.lectures import all_lectures, slide_type

LECTURES = [path.stem for path in all_lectures()]
HANDOUTS = sorted((course_root() / "notebooks" / "homework").glob("*.ipynb"))

# Text that should have been typeset: a formula between dollars or brackets, or one that failed.
RAW_FORMULAS = r"""(selector) => [...document.querySelectorAll(selector)].flatMap((part) => {
    const prose = part.cloneNode(true);
    const errors = [...prose.querySelectorAll("[data-mjx-error]")].map((node) => node.textContent);
    prose.querySelectorAll("pre, code, script, mjx-container, .output_html, .cell_output")
        .forEach((node) => node.remove());
    return errors.concat(prose.textContent.match(/\$[^$\n]*\$|\\[a-z(\[]+/g) || []);
})"""
EVERY_SLIDE = """() => Reveal.getSlides().map((slide) => {
    const { h, v } = Reveal.getIndices(slide);
    Reveal.slide(h, v);
    const content = slide.querySelector(".content"), box = content.getBoundingClientRect();
    const frame = document.querySelector(".slides").getBoundingClientRect();
    const fits = box.bottom <= frame.bottom + 1 && content.scrollWidth <= content.clientWidth;
    return { at: [h, v], fits, scale: 1280 / content.offsetWidth, empty: box.height === 0 };
})"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export") / "site"
    assert main(["export", "--out", str(folder)]) == 0
    return folder


def squeezed(text):
    return re.sub(r"\W", "", text)


def test_no_solution_is_published(site):
    files = [p for p in site.rglob("*") if p.suffix in (".html", ".ipynb", ".txt", ".md")]
    texts = (re.sub(r"<[^>]*>", "", path.read_text(encoding="utf-8")) for path in files)
    published = squeezed(html.unescape(" ".join(texts)))
    assert "YOURCODEHERE" in published and "checkChecks" not in published
    for homework in map(load_homework, homework_folders()):
        regions = [region for cell in homework.master.cells for region in split_cell(cell)[1]]
        solutions = [text for region in regions if len(text := squeezed("".join(region))) > 60]
        assert len(solutions) >= 5 and not any(text in published for text in solutions)


def test_every_link_and_picture_leads_somewhere(site):
    pages = list(site.rglob("*.html"))
    assert len(pages) >= 2 * len(LECTURES) + len(HANDOUTS)
    for path in pages:
        text = path.read_text(encoding="utf-8")
        targets = re.findall(r'(?:href|src)="([^"#:]+)(?:#[^"]*)?"', text)
        missing = [to for to in targets if not (path.parent / to.partition("?")[0]).exists()]
        assert missing == [], path.name
        descriptions = re.findall(r'<img[^>]*? alt="([^"]*)"', text)
        assert not any(re.search(r"\.png|^No description", alt) for alt in descriptions), path.name


def test_a_worked_hand_out_and_a_folder_in_use_are_refused(course, tmp_path, monkeypatch):
    (tmp_path / "index.html").write_text("mine", encoding="utf-8")
    status, _, error = course("export", "--out", tmp_path)
    assert status == 2 and "holds other files" in error

    worked = tmp_path / "notebooks" / "homework" / HANDOUTS[0].name
    worked.parent.mkdir(parents=True)
    notebook = read_notebook(HANDOUTS[0])
    answer = next(cell for cell in code_cells(notebook) if "# YOUR CODE HERE" in cell.source)
    answer.source = answer.source.replace("# YOUR CODE HERE", "return 42")
    write_notebook(notebook, worked)
    monkeypatch.setattr("course_lib.export.course_root", lambda: tmp_path)
    status, _, error = course("export", "--out", tmp_path / "site")
    assert status == 2 and "worked in" in error and not (tmp_path / "site").exists()


def test_withdrawn_homework_leaves_the_site_and_its_links(site, course, tmp_path, monkeypatch):
    again = shutil.copytree(site, tmp_path / "site")
    monkeypatch.setattr("course_lib.export.course_root", lambda: tmp_path)
    monkeypatch.setattr("course_lib.export.all_lectures", lambda: all_lectures()[:1])
    assert course("export", "--out", again)[0] == 0
    assert not (again / "homework").exists()
    for path in (again / "00_start_here.html", again / "slides" / "00_start_here.html"):
        text = path.read_text(encoding="utf-8")
        assert "hw1" in text and not re.search(r'href="(\.\./)?homework/', text)


@pytest.mark.parametrize("path", all_lectures(), ids=LECTURES)
def test_a_lecture_has_slide_types(path):
    kinds = [slide_type(cell) for cell in read_notebook(path).cells]
    assert kinds[0] == "slide" and kinds.count("slide") >= 5 and "subslide" in kinds


@pytest.mark.browser
@pytest.mark.parametrize("name", LECTURES + [f"homework/{path.stem}" for path in HANDOUTS])
def test_a_page_is_typeset_and_fits_the_window(name, site, serve, page):
    page.goto(f"{serve(site)}/{name}.html")
    page.evaluate("() => window.MathJax?.startup.promise")
    assert page.evaluate(RAW_FORMULAS, "article") == []
    for width in (1280, 420):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width


@pytest.mark.browser
@pytest.mark.parametrize("name", LECTURES)
def test_every_slide_is_typeset_and_fits(name, site, serve, page):
    page.goto(f"{serve(site)}/slides/{name}.html")
    page.evaluate("() => MathJax.startup.promise")
    assert page.evaluate(RAW_FORMULAS, ".content") == []
    slides = page.evaluate(EVERY_SLIDE)
    assert len(slides) > 10
    assert [s for s in slides if s["empty"] or not s["fits"] or s["scale"] < 0.5] == []


@pytest.mark.browser
def test_search_navigation_and_views_work(site, serve, page):
    page.goto(serve(site))
    page.get_by_placeholder("Search").fill("induction")
    page.keyboard.press("Enter")
    page.locator("#search-results").get_by_role("link", name="The decoder").first.click()
    bars = page.locator(".marks").first
    before = bars.inner_html()
    page.get_by_role("slider", name="temperature").press("End")
    assert bars.inner_html() != before
    page.locator(".sidebar-tree").get_by_role("link", name="8 · Translation").click()
    page.get_by_role("combobox", name="attention").select_option("decoder")
    page.get_by_role("option", name="query 0").hover()
    expect(page.locator(".readout")).to_contain_text("“<start>” attends to “<start>” 1.00")
