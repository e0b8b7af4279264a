"""What a student meets in JupyterLab."""

import shutil

import pytest
from playwright.sync_api import expect

from course_lib.notebooks.io import new_notebook, write_notebook
from course_lib.notebooks.lectures import find_lecture, glossary_path

pytestmark = pytest.mark.browser


def wait_for_the_kernel(page):
    # The toolbar's indicator says "idle" before there is a kernel, so read the status bar.
    expect(page.get_by_text("Python 3 (ipykernel) | Idle")).to_be_visible()


def test_a_name_error_says_to_run_the_cells_above(page, jupyterlab, tmp_path):
    write_notebook(new_notebook(["1 / 0", "lecture"]), tmp_path / "break.ipynb")
    page.goto(jupyterlab.format("break.ipynb"))
    wait_for_the_kernel(page)
    page.locator(".jp-Cell .cm-content").first.click()
    page.keyboard.press("Shift+Enter")
    expect(page.locator(".jp-OutputArea").first).to_contain_text("ZeroDivisionError")
    page.keyboard.press("Shift+Enter")
    expect(page.locator(".jp-OutputArea").nth(1)).to_contain_text("Run All Above Selected Cell")
    expect(page.get_by_text("Have the cells above been run?")).to_have_count(1)


def test_the_glossary_opens_a_lecture_at_the_terms_section(page, jupyterlab, tmp_path):
    for path in (glossary_path(), find_lecture("00")):
        shutil.copy(path, tmp_path)
    page.goto(jupyterlab.format("glossary.ipynb"))
    wait_for_the_kernel(page)
    page.get_by_role("row").filter(has_text="The usual optimizer").get_by_role("link").click()
    expect(page.get_by_role("heading", name="The training loop")).to_be_in_viewport()
