"""The lectures as they are committed."""

import re

import pytest
from nbformat.v4 import new_markdown_cell, new_notebook

from course_lib.lecture import Lecture
from course_lib.lecture.exercises import read_exercises
from course_lib.lecture.quiz import find_quiz, read_quiz
from course_lib.notebooks import glossary
from course_lib.notebooks.io import code_cells, read_notebook
from course_lib.notebooks.lectures import (
    all_lectures,
    code_hash,
    glossary_path,
    has_tag,
    is_collapsed,
    unfit_to_commit,
)
from tests.helpers import listed_lectures
from tests.notebooks.controls import faults_of_controls
from tests.notebooks.names import ambiguous_names, definitions_in

each_lecture = pytest.mark.parametrize("path", all_lectures(), ids=lambda path: path.stem)

each_listed_lecture = pytest.mark.parametrize("path", listed_lectures(), ids=lambda path: path.stem)


def exercises_in(notebook):
    return re.findall(r'lecture\.check\("(\w+)"', "\n".join(c.source for c in code_cells(notebook)))


@each_lecture
def test_outputs_are_fresh_and_from_laptop_on_real_data(path):
    problem = unfit_to_commit(read_notebook(path))
    assert problem is None, f"{problem}: run `course run {path.stem} --strict --out notebooks`"


@pytest.mark.parametrize("fault", ["code", "profile", "stand-in", "cleared"])
def test_unfit_outputs_are_noticed(fault):
    notebook = read_notebook(all_lectures()[0])
    stamp = notebook.metadata.course
    stamp.code = code_hash(notebook)
    if fault == "code":
        code_cells(notebook)[-1].source += "\nx = 1"
    elif fault == "profile":
        stamp.parameters.profile = "smoke"
    elif fault == "stand-in":
        stamp.stand_ins = ["sst2"]
    else:
        code_cells(notebook)[-1].execution_count = None
    assert fault in unfit_to_commit(notebook)


@each_listed_lecture
def test_outputs_are_clean_and_some_are_compared(path):
    cells = code_cells(read_notebook(path))
    assert path.stat().st_size < 1_500_000
    assert sum(has_tag(cell, "nbval-check-output") and bool(cell.outputs) for cell in cells) >= 3
    assert not any(has_tag(cell, "injected-parameters") for cell in cells)
    for output in (output for cell in cells for output in cell.outputs):
        assert output.output_type != "error" and output.get("name") != "stderr"
        text = output.get("text") or output.data.get("text/plain", "")
        assert not re.search(r"site-packages|/home/|/root/|/tmp/|/Users/|it/s", text)
        assert "image/png" not in output.get("data", {}) or output.metadata.alt


@each_lecture
def test_each_folded_solution_passes_its_check(path):
    notebook, lecture = read_notebook(path), Lecture("smoke", "cpu", 0)
    namespace = definitions_in(notebook)
    for name in exercises_in(notebook):
        assert lecture.check(name, namespace[name]).tone == "neutral", name
    for cell in notebook.cells:
        for code in re.findall(r"Solution</summary>\s+```python\n(.*?)```", cell.source, re.DOTALL):
            exec(code, namespace)
    for name in exercises_in(notebook):
        assert lecture.check(name, namespace[name]).tone == "good", name


@each_listed_lecture
def test_a_lecture_has_exercises_with_hints_drawings_and_a_quiz(path):
    notebook = read_notebook(path)
    text = "\n".join(cell.source for cell in notebook.cells)
    assert text.count("<summary>Hint") == len(exercises_in(notebook)) >= 4
    assert len(re.findall(r"^(draw|diagrams)\.\w+\(", text, re.MULTILINE)) >= 3
    (topic,) = re.findall(r'lecture\.quiz\("(\w+)"\)', text)
    items = find_quiz(topic).items
    assert items == read_quiz(path.parent / "exercises" / f"{path.stem}.toml").items
    assert any("options" in item for item in items)
    assert any(type(item["answer"]) in (int, float) for item in items)


@each_listed_lecture
def test_claims_and_figures_are_collapsed(path):
    cells = code_cells(read_notebook(path))
    visible = [
        c for c in cells if not is_collapsed(c) and re.search(r"claim\(|(?<!\.)plots\.", c.source)
    ]
    assert len(visible) == (path == all_lectures()[0])  # the one that shows how a claim works


@each_lecture
def test_a_name_has_one_meaning(path):
    assert ambiguous_names([cell.source for cell in code_cells(read_notebook(path))]) == []


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["x = 1", "print(x)", "x = 2"], ["x"]),
        (["x = 1\ndef f(): return x", "x = 2"], ["x"]),
        (["x = 1", "x += 1"], ["x"]),
        (["for x in []: print(x)", "x = 2\nprint(x)", "def f(x): return x"], []),
    ],
)
def test_a_second_meaning_is_noticed(cells, expected):
    assert ambiguous_names(cells) == expected


def test_each_term_of_the_glossary_links_to_the_section_that_teaches_it():
    table = read_notebook(glossary_path()).cells[0].source
    rows = list(glossary.ROW.finditer(table))
    lectures = {path.stem: read_notebook(path) for path in all_lectures()}
    assert len(rows) == table.count("\n| ") - 1 > 100
    places = {
        row["term"]: glossary.teaching_place(row["term"], lectures[row["lecture"]]) for row in rows
    }
    assert [term for term, place in places.items() if place is None] == []
    assert table == glossary.with_section_links(table, lectures), (
        "run `python -m course_lib.notebooks.glossary`"
    )


def test_a_term_is_taught_where_it_is_bold():
    texts = ["# 1\n**Masks** come later.", "## A (b)\nA mask.", "## Two `words`\nA **mask**.\n## C"]
    lecture = new_notebook(cells=[new_markdown_cell(text) for text in texts[1:]])
    lecture.cells.insert(0, new_markdown_cell(texts[0]))
    row = "| mask (of attention) | Hides keys. | [01](01_a.ipynb{}) |"
    assert glossary.with_section_links(row.format(""), {"01_a": lecture}) == row.format(
        "#Two-words"
    )


@each_listed_lecture
def test_colab_hides_the_collapsed_cells_too(path):
    cells = code_cells(read_notebook(path))
    assert [
        c.source for c in cells if is_collapsed(c) != (c.metadata.get("cellView") == "form")
    ] == []


@each_lecture
def test_a_control_is_the_same_test_on_another_run(path):
    cells = code_cells(read_notebook(path))
    assert [fault for cell in cells for fault in faults_of_controls(cell.source)] == []


@pytest.mark.parametrize(
    ("arguments", "fault"),
    [
        ("control=plain > 0.8, control_figures={'n': plain}", None),
        ("control=plain > 0.8", "no figures"),
        ("control=False, control_figures={'n': plain}", "another test"),
        ("control=plain > 0.9, control_figures={'n': plain}", "another test"),
        ("control=plain < 0.8, control_figures={'n': plain}", "another test"),
        ("control=0.5 > 0.8, control_figures={'n': plain}", "another test"),
        ("control=ours > 0.8, control_figures={'n': plain}", "same run"),
    ],
)
def test_a_false_control_is_noticed(arguments, fault):
    found = faults_of_controls(
        f"lecture.claim('It helps.', ours > 0.8, {{'n': ours}}, {arguments})"
    )
    assert fault in found[0] if fault else found == []


@each_listed_lecture
def test_links_between_notebooks_lead_somewhere(path):
    text = "\n".join(cell.source for cell in read_notebook(path).cells)
    links = re.findall(r"\]\(([^):]+\.ipynb)\)", text)
    assert links and [link for link in links if not (path.parent / link).is_file()] == []


@each_listed_lecture
def test_a_lectures_file_has_its_exercises_and_no_others(path):
    own = read_exercises(path.parent / "exercises" / f"{path.stem}.py")
    assert sorted(exercises_in(read_notebook(path))) == sorted(own)
