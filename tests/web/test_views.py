"""The viewer and the sliders, used as a student would."""

import nbformat
import pytest
import torch
from nbformat.sign import NotebookNotary
from playwright.sync_api import expect

from course_lib import plots
from course_lib.models import EncoderDecoder
from tests.helpers import tiny

pytestmark = pytest.mark.browser
TEXT = {"title": "t", "x": "x", "y": "y", "alt": "a chart"}
EYE = torch.eye(3)
LAYERS = [torch.stack([EYE, EYE.roll(1, 1)]), torch.stack([EYE.flip(1), EYE * 0 + 1 / 3])]


@pytest.fixture
def open_views(page, serve, shown, tmp_path):
    def open_views():
        body = "".join(bundle["text/html"] for bundle in shown)
        (tmp_path / "index.html").write_text(f"<meta charset=utf-8>{body}", encoding="utf-8")
        page.goto(serve(tmp_path))

    return open_views


def temperatures():
    plots.sliders.bars(
        lambda t, gain: {"p": gain * (torch.tensor([1.0, 0.0]) / t).softmax(dim=0)},
        {"temperature": [0.1, 1, 10], "gain": [1, 2]},
        ["yes", "no"],
        note=lambda t, gain: f"at {t} times {gain}",
        start=[1, 1],
        **TEXT,
    )


def test_the_pointer_and_the_menus_choose_what_is_shown(page, open_views):
    plots.view_weights(LAYERS, ["one", "two", "three"])
    open_views()
    readout, lines = page.locator(".readout"), page.locator(".lines line")
    expect(page.locator("img")).to_be_hidden()
    expect(lines).to_have_count(3)
    for layer, head, found in [("0", "1", "“two” 1.00"), ("1", "0", "“three” 1.00")]:
        page.get_by_role("combobox", name="layer").select_option(layer)
        page.get_by_role("combobox", name="head").select_option(head)
        page.get_by_role("option", name="query 0").hover()
        expect(readout).to_contain_text(f"“one” attends to {found}")
        expect(lines).to_have_count(1)
    page.get_by_role("combobox", name="head").select_option("mean")
    page.locator(".cell").nth(2).hover()
    expect(readout).to_have_text("“one” gives “three” a weight of 0.67")


def test_the_viewer_works_from_the_keyboard_alone(page, open_views):
    plots.view_weights(LAYERS, ["one", "two", "three"])
    open_views()
    for key in ["Tab", "Tab", "ArrowDown", "Tab", "ArrowDown"]:  # the second head, the second query
        page.keyboard.press(key)
    expect(page.locator(".readout")).to_contain_text("“two” attends to “three” 1.00")
    page.keyboard.press("Tab")
    expect(page.locator(".readout")).to_contain_text("“one” is attended to by “three” 1.00")


def test_a_tap_on_the_heat_map_stays_chosen(page, open_views):
    plots.view_weights(LAYERS, ["one", "two", "three"])
    open_views()
    box = page.locator(".cell").nth(4).bounding_box()
    finger, point = page.context.new_cdp_session(page), {"x": box["x"] + 3, "y": box["y"] + 3}
    finger.send("Input.dispatchTouchEvent", {"type": "touchStart", "touchPoints": [point]})
    finger.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    page.wait_for_timeout(200)
    expect(page.locator(".readout")).to_have_text("“two” gives “two” a weight of 1.00")


def test_cross_attention_has_two_texts(page, open_views):
    source, target = torch.ones(1, 5).long(), torch.ones(1, 2).long()
    plots.view_attention(EncoderDecoder(tiny(), 2), source, target, tokens="XY", source="abcde")
    open_views()
    expect(page.locator(".cell")).to_have_count(10)
    page.get_by_role("combobox", name="attention").select_option("encoder")
    expect(page.locator(".token.query")).to_have_text(list("abcde"))


def test_tokens_are_text(page, open_views):
    tokens = ["<b>bold</b>", "</script>", "'\"&amp;", "$x_1$ \\", "\n", " ", "猫"]
    plots.view_weights(torch.eye(7), tokens)
    plots.sliders.bars(lambda t: {"p": [1] * 7}, {"<i>": [1]}, tokens, note=lambda t: "<b>", **TEXT)
    open_views()
    assert page.locator(".token.key").all_text_contents() == [*tokens[:4], "⏎", "␣", "猫"]
    expect(page.locator(".readout").last).to_have_text("<b>")
    expect(page.locator("b, i")).to_have_count(0)


def test_sliders_draw_the_callers_numbers(page, open_views):
    temperatures()
    open_views()

    def heights():
        return [float(bar.get_attribute("height")) for bar in page.locator(".marks rect").all()]

    yes, no = heights()
    assert yes / no == pytest.approx(torch.e, rel=0.01)
    for key in ["Tab", "ArrowRight", "Tab", "ArrowRight"]:
        page.keyboard.press(key)
    expect(page.locator(".readout")).to_have_text("at 10 times 2")
    assert heights() == pytest.approx([1.05 * (yes + no), 0.95 * (yes + no)], rel=0.01)


def test_curves_and_arrows_move(page, open_views):
    plots.sliders.curves(lambda k: {"line": [0, k, 2 * k]}, {"slope": [1, -1]}, range(3), **TEXT)
    plots.sliders.arrows(lambda k: {"a": [1, 0], "b": [0, k]}, {"flip": [1, -1]}, **TEXT)
    open_views()
    for name, mark, attribute in [("slope", "polyline", "points"), ("flip", "line >> nth=1", "y2")]:
        before = page.locator(f".marks {mark}").get_attribute(attribute)
        page.get_by_role("slider", name=name).press("End")
        expect(page.locator(f".marks {mark}")).not_to_have_attribute(attribute, before)


def test_jupyterlab_shows_a_picture_until_the_output_is_trusted(page, jupyterlab, shown, tmp_path):
    plots.view_weights(LAYERS, ["one", "$two$", "three"])
    temperatures()
    outputs = [nbformat.v4.new_output("display_data", bundle) for bundle in shown]
    cells = [nbformat.v4.new_code_cell("", outputs=[output]) for output in outputs]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    notebook = nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel})
    nbformat.write(notebook, tmp_path / "fresh.ipynb")
    notebook.cells[0].source = "# run before"
    nbformat.write(notebook, tmp_path / "trusted.ipynb")
    (tmp_path / "home").mkdir(exist_ok=True)
    NotebookNotary(data_dir=str(tmp_path / "home")).sign(notebook)

    page.goto(jupyterlab.format("fresh.ipynb"))
    page.get_by_alt_text("Self-attention, layer 0, head 0").wait_for()
    expect(page.locator(".readout")).to_have_count(0)

    page.goto(jupyterlab.format("trusted.ipynb"))
    page.get_by_role("option", name="query 0").click()
    page.keyboard.press("ArrowDown")
    expect(page.locator(".readout").first).to_contain_text("“$two$” attends to “$two$” 1.00")
    page.get_by_role("slider", name="temperature").press("ArrowUp")
    expect(page.locator(".readout").last).to_have_text("at 10 times 1")

    expect(page.locator(".jp-Cell")).to_have_count(2)
    page.get_by_role("slider", name="temperature").press("Alt+Enter")  # runs, and adds a cell
    expect(page.locator(".jp-Cell")).to_have_count(3)
