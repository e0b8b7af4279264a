"""`course export`, and its pages as a browser shows them."""

import html
import re
import shutil

import pytest
from playwright.sync_api import expect

from course_lib.files import course_root
from course_lib.grading.loading import homework_folders, load_homework
from course_lib.grading.questions.markers import split_cell
from course_lib.notebooks.io import code_cells, read_notebook, write_notebook
from course_lib.notebooks.lectures import all_lectures
from tests.web.formulas import RAW_FORMULAS

LECTURES = [path.stem for path in all_lectures()]
HANDOUTS = sorted((course_root() / "notebooks" / "homework").glob("*.ipynb"))


def squeezed(text):
    return re.sub(r"\W", "", text)


def test_no_solution_is_published(site):
    files = [p for p in site.rglob("*") if p.suffix in (".html", ".ipynb", ".txt", ".md")]
    texts = (re.sub(r"<[^>]*>", "", path.read_text(encoding="utf-8")) for path in files)
    published = squeezed(html.unescape(" ".join(texts)))
    assert "YOURCODEHERE" in published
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
    own = [again / name for name in ("slides/mine.pdf", "slides/a.html", "notebooks/a.ipynb")]
    for path in own:
        path.touch()
    assert course("export", "--out", again)[0] == 0
    assert all(path.exists() for path in own) and not any(again.glob(f"**/{LECTURES[1]}.html"))
    assert not (again / "homework").exists()
    assert not (again / "notebooks" / "homework").exists()
    text = (again / "00_start_here.html").read_text(encoding="utf-8")
    assert "hw1" in text and not re.search(r'href="(\.\./)?homework/', text)


def test_a_page_links_to_its_notebook_and_the_home_page_to_the_repository(site):
    assert 'href="https://github.com/a/b"' in (site / "index.html").read_text(encoding="utf-8")
    for name in (LECTURES[1], f"homework/{HANDOUTS[0].stem}"):
        text = (site / f"{name}.html").read_text(encoding="utf-8")
        assert re.search(f'<a download href="[./]*notebooks/{name}.ipynb"', text)
        assert "Open in Colab" in text and "checkChecks" not in squeezed(re.sub("<.*?>", "", text))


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
@pytest.mark.parametrize(
    ("query", "lecture"), [("RoPE", "03"), ("layer norm", "04"), ("LoRA", "11")]
)
def test_a_search_finds_first_the_lecture_that_teaches_it(query, lecture, site, serve, page):
    page.goto(f"{serve(site)}/search.html?q={query}")
    expect(page.locator("#search-results")).to_contain_text("Search finished")
    page.wait_for_load_state("networkidle")
    assert page.locator("#search-results li a").first.get_attribute("href").startswith(lecture)
    assert not re.search(r"\\[a-z(]", page.locator("#search-results").inner_text())


@pytest.mark.browser
def test_search_navigation_and_views_work(site, serve, page):
    page.goto(serve(site))
    page.get_by_placeholder("Search").fill("induction")
    page.keyboard.press("Enter")
    page.locator("#search-results").get_by_role("link", name="The decoder").first.click()
    page.wait_for_url("**/07_decoder.html*")
    page.evaluate("() => window.MathJax?.startup.promise")
    bars = page.locator(".marks").first
    before = bars.inner_html()
    # A key press could be lost: the browser moves the focus to the link's target at its own time.
    slider = page.get_by_role("slider", name="temperature")
    slider.fill(slider.get_attribute("max"))
    assert bars.inner_html() != before
    page.locator(".sidebar-tree").get_by_role("link", name="8 · Translation").click()
    page.get_by_role("combobox", name="attention").select_option("decoder")
    page.get_by_role("option", name="query 0").hover()
    expect(page.locator(".readout")).to_contain_text("“<start>” attends to “<start>” 1.00")
