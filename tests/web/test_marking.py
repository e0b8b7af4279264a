"""`course mark`, in a browser."""

import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest
import requests
from playwright.sync_api import expect

from course_lib.grading.loading import load_homework
from course_lib.grading.result import Part
from tests.grading.marks import hand_in, report
from tests.grading.test_grade_class import WITH_CTRL_C
from tests.grading.test_question_kinds import PIXEL
from tests.grading.toy import rows_of, scores_in, write_toy

RUN = "window.ran = 1"
SHOWN = [
    Part("markdown", f"**So** $\\frac12$ <img src=x onerror='{RUN}'><script>{RUN}</script>"),
    Part("code", "plot(losses)"),
    Part("image/png", PIXEL),
    Part(
        "image/svg+xml",
        f'<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9" onload="{RUN}"/>',
    ),
    Part("image/png", f'" onerror="{RUN}'),
    Part("output", f"<script>{RUN}</script>"),
]
expect.set_options(timeout=30_000)


@contextmanager
def started(out):
    command = [sys.executable, "-c", WITH_CTRL_C, "mark", out, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        process.address = re.search(r"http\S+", process.stdout.readline())[0]
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture
def server(tmp_path):
    for student in ("annika", "bodo", "cyrus"):
        hand_in(tmp_path, student, shown={"why": SHOWN})
    report(load_homework(write_toy(tmp_path)), tmp_path)
    with started(tmp_path) as process:
        yield process


def opened(page, address):
    page.goto(address)
    expect(page.locator("#score:enabled")).to_be_focused()
    return page


def typed(out):
    return [(row["score"], row["comment"]) for row in rows_of(out / "written.csv")]


def test_a_question_is_marked_by_keyboard_and_survives_a_kill(server, page, tmp_path):
    opened(page, server.address)
    expect(page.locator("#answer mfrac")).to_be_visible()
    expect(page.locator("#rubric")).to_contain_text("sum to one")
    assert page.eval_on_selector_all("#answer img", "all => all.map(i => i.naturalWidth)") == [
        1,
        9,
        0,
    ]
    assert page.evaluate("window.ran") is None and "<script>" in page.inner_text("#answer")

    page.keyboard.type("0.5"), page.keyboard.press("Tab"), page.keyboard.type("Half of it.")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#who")).to_have_text("bodo")
    page.keyboard.press("Alt+1")
    page.keyboard.press("ArrowDown")
    expect(page.locator("#who")).to_have_text("cyrus")
    page.keyboard.type("7\n")
    expect(page.locator("#status")).to_contain_text("from 0 to 1")
    page.fill("#score", "1")
    expect(page.locator("#done")).to_have_text("3 of 3 marked")
    server.kill(), server.wait()
    assert typed(tmp_path) == [("0.5", "Half of it."), ("0.5", "Half of it."), ("1", "")]
    page.fill("#score", "0")
    expect(page.locator("#status")).to_contain_text("Not saved")


def test_a_second_tab_is_asked_before_it_overwrites(server, page, browser, tmp_path):
    other = opened(browser.new_page(), server.address)
    opened(page, server.address).fill("#score", "1")
    expect(page.locator("#status")).to_have_text("Saved.")
    other.fill("#score", "0")
    expect(other.locator("#theirs")).to_contain_text("changed elsewhere, to 1")
    assert typed(tmp_path)[0] == ("1", "")
    other.click("#insist")
    expect(other.locator("#status")).to_have_text("Saved.")
    assert typed(tmp_path)[0] == ("0", "")
    other.close()


@pytest.mark.skipif(sys.platform == "win32", reason="sends Ctrl-C as a signal")
def test_hidden_names_and_the_gradebook_at_the_end(server, page, tmp_path):
    opened(page, f"{server.address}&names=hidden").fill("#score", "1")
    expect(page.locator("#done")).to_have_text("1 of 3 marked")
    assert not re.search("annika|bodo|cyrus", page.content())
    page.uncheck("#hide")
    expect(page.locator("#students")).to_contain_text("annika")
    marked = page.inner_text("#who")
    server.send_signal(signal.SIGINT)
    assert server.wait(60) == 0 and scores_in(tmp_path)[marked] == ("graded", "7")


def test_nothing_is_served_without_the_token(server):
    base, token = server.address.split("?token=")
    with requests.Session() as client:
        client.trust_env = False
        assert (
            base.startswith("http://127.0.0.1:") and client.get(server.address).status_code == 200
        )
        refused = [
            client.get(base),
            client.get(base, params={"token": "é"}),
            client.post(f"{base}api/overview", json={}),
            client.get(server.address, headers={"Host": "example.org"}),
        ]
    assert [reply.status_code for reply in refused] == [403] * 4
    assert not any(token in reply.text for reply in refused)


def test_keys_reach_their_students_while_no_save_is_answered(server, page, tmp_path):
    opened(page, server.address)
    held = []
    page.route("**/api/mark", lambda route: held.append(route))
    page.keyboard.type("1\n0.5"), page.keyboard.press("Tab")
    page.keyboard.type("Half."), page.keyboard.press("Control+Enter")
    page.keyboard.press("Alt+1"), page.keyboard.press("Enter")
    expect(page.locator("#who")).to_have_text("cyrus")
    deadline = time.monotonic() + 30
    while not held and time.monotonic() < deadline:
        page.wait_for_timeout(50)
    assert len(held) == 1 and "Saved" not in page.inner_text("#status")
    assert typed(tmp_path) == [("", "")] * 3
    page.route("**/api/mark", lambda route: route.continue_())
    held[0].continue_()
    expect(page.locator("#done")).to_have_text("3 of 3 marked")
    assert typed(tmp_path) == [("1", ""), ("0.5", "Half."), ("0.5", "Half.")]


def test_a_failed_save_is_named_after_moving_on(server, page, tmp_path):
    opened(page, server.address)
    page.route("**/api/mark", lambda route: route.abort(), times=1)
    page.keyboard.type("1\n0\n")
    expect(page.locator("#done")).to_have_text("1 of 3 marked")
    expect(page.locator("#unsaved")).to_contain_text("annika for why is not saved")
    page.get_by_role("button", name="Show it").click()
    expect(page.locator("#score")).to_have_value("1")
    page.keyboard.press("Enter")
    expect(page.locator("#done")).to_have_text("2 of 3 marked")
    assert typed(tmp_path) == [("1", ""), ("0", ""), ("", "")]


def test_the_start_of_an_invalid_score_is_not_kept(server, page, tmp_path):
    opened(page, server.address).keyboard.type("1")
    expect(page.locator("#done")).to_have_text("1 of 3 marked")
    page.keyboard.type("5")
    expect(page.locator("#done")).to_have_text("0 of 3 marked")
    assert "from 0 to 1" in page.inner_text("#status") and typed(tmp_path)[0] == ("", "")


@pytest.mark.skipif(sys.platform == "win32", reason="sends signals")
def test_no_output_is_stale_after_a_kill_or_a_closed_terminal(server, page, tmp_path):
    opened(page, server.address).keyboard.type("1\n")
    expect(page.locator("#done")).to_have_text("1 of 3 marked")
    server.kill(), server.wait()
    assert not (tmp_path / "gradebook.csv").exists() and not list(tmp_path.glob("feedback/*"))
    with started(tmp_path) as again:
        assert scores_in(tmp_path)["annika"] == ("graded", "7")
        opened(page, again.address).keyboard.type("0.5\n")
        expect(page.locator("#done")).to_have_text("2 of 3 marked")
        again.send_signal(signal.SIGHUP)
        assert again.wait(60) == 0 and scores_in(tmp_path)["bodo"] == ("graded", "6.5")


def test_a_reload_keeps_the_question_and_the_comments_numbers(server, page):
    opened(page, server.address).select_option("#question", "double")
    for comment in ("Rare.", "Common.", "Common."):
        # While a question loads, the field is disabled, and may still have the focus.
        expect(page.locator("#score:enabled")).to_be_focused()
        page.keyboard.type("1"), page.keyboard.press("Tab")
        page.keyboard.type(comment), page.keyboard.press("Alt+ArrowDown")
    page.get_by_role("button", name="Update the gradebook").click()
    expect(page.locator("#status")).to_contain_text("up to date")
    page.reload()
    expect(page.locator("#comments button")).to_have_text(["1. [1] Rare.", "2. [1] Common."])
    expect(page.locator("#who")).to_have_text("cyrus")
    assert page.input_value("#question") == "double"


def test_a_long_answer_scrolls_by_keyboard(server, page):
    page.set_viewport_size({"width": 1280, "height": 250})
    expect(opened(page, server.address).locator("#answer mfrac")).to_be_visible()
    page.keyboard.press("PageDown")
    assert page.eval_on_selector("#main", "main => main.scrollTop") > 0
