"""A term's routine: staged releases, exercises for credit, archives and the totals."""

import ast
import json
import re
import zipfile

import pytest

from course_lib.grading.loading import load_homework
from course_lib.grading.questions.judge import judge
from course_lib.grading.questions.probe import run_probe
from course_lib.grading.store import records
from course_lib.notebooks.io import read_notebook, write_notebook
from course_lib.notebooks.lectures import find_lecture, unfit_to_commit
from tests.grading.marks import hand_in, lines_of, put, report
from tests.grading.test_rosters import CANVAS, MOODLE
from tests.grading.toy import rows_of, scores_in, solved, write_toy
from tests.helpers import listed_lectures

URL = "https://example.org/teacher/course"


def test_lectures_are_released_in_stages_with_the_repositorys_address(toy, course, tmp_path):
    def released():
        return [path.name[:2] for path in sorted(tmp_path.glob("notebooks/**/[!g]*.ipynb"))]

    assert course("assign", "--lectures", "0-1", "--url", URL, "--out", tmp_path)[0] == 0
    assert released() == ["00", "01"] and (tmp_path / "notebooks/glossary.ipynb").is_file()
    course("assign", "--lectures", "03,05-06", "--out", tmp_path)
    course("assign", toy.folder, "--out", tmp_path)
    assert released() == ["00", "01", "03", "05", "06", "to"]
    for path in [*tmp_path.glob("notebooks/**/[!g]*.ipynb"), tmp_path / "README.md"]:
        text = path.read_text(encoding="utf-8")
        assert f"git+{URL}`" in text and not re.search(r"(\+|for )URL", text), path
    lecture = read_notebook(tmp_path / "notebooks/01_attention.ipynb")
    assert ast.parse(lecture.cells[1].source) and unfit_to_commit(lecture) is None
    assert sorted(path.name[:2] for path in tmp_path.glob("slides/*.md")) == released()[:-1]


def test_a_stage_after_a_whole_release_still_updates_the_lectures_that_are_there(
    toy, course, tmp_path
):
    course("assign", toy.folder, "--out", tmp_path)
    outdated, withdrawn = (tmp_path / "notebooks" / find_lecture(n).name for n in ("01", "02"))
    outdated.write_text("outdated", encoding="utf-8")
    withdrawn.unlink()
    assert course("assign", "--lectures", "05", "--out", tmp_path)[0] == 0
    assert outdated.read_bytes() == find_lecture("01").read_bytes()
    assert not withdrawn.exists()


def test_the_lines_for_colab_cost_no_points_and_raise_no_flag_of_their_own(course, toy, tmp_path):
    course("assign", toy.folder, "--solutions", "--url", URL, "--out", tmp_path / "class")
    solved = tmp_path / "class/notebooks/solutions"
    assert "COLAB_RELEASE_TAG" in (solved / "toy.ipynb").read_text(encoding="utf-8")
    assert course("grade", toy.folder, solved, "--out", tmp_path / "marks")[0] == 0
    (result,) = (tmp_path / "marks/results").glob("*.json")
    assert scores_in(tmp_path / "marks") == {"toy": ("review", "6")}
    assert json.loads(result.read_bytes())["result"]["causes"] == [["released_solution", None]]


@pytest.mark.parametrize(
    "option",
    [("--lectures", "05-00"), ("--lectures", "99"), ("--url", 'https://a.org/b"c'), ("--url", "b")],
)
def test_a_bad_stage_is_refused(option, course, tmp_path):
    status, _, error = course("assign", *option, "--out", tmp_path / "class")
    assert status == 2 and option[0] in error and not (tmp_path / "class").exists()


@pytest.mark.parametrize("lecture", [path.name[:2] for path in listed_lectures()])
def test_every_lectures_exercises_make_a_master(lecture, course, tmp_path):
    assert course("new", tmp_path / "lab", "--lecture", lecture)[0] == 0
    homework, names = load_homework(tmp_path / "lab"), {"check": lambda *arguments: None}
    for cell in (cell for cell in homework.master.cells if cell.cell_type == "code"):
        exec(cell.source, names)
    marks = [
        judge(key, run_probe(key.request(), names[key.name])) for key in homework.keys(hidden=True)
    ]
    text = "\n".join(cell.source for cell in read_notebook(find_lecture(lecture)).cells)
    assert len(marks) == text.count("lecture.check(")
    assert len(marks) >= 2 and {mark.status for mark in marks} == {"correct"}, marks


def test_a_lecture_is_handed_in_for_its_exercises(course, tmp_path):
    course("new", tmp_path / "lab", "--lecture", "01")
    assert course("assign", tmp_path / "lab", "--out", tmp_path / "class")[0] == 0
    lecture = read_notebook(find_lecture("01"))
    write_notebook(lecture, tmp_path / "in/blank.ipynb")
    cell = next(c for c in lecture.cells if c.source.startswith("def effective_tokens"))
    answer = "return torch.special.entr(weights).sum(-1).exp()"
    cell.source = cell.source.replace("raise NotImplementedError", answer)
    at = next(i for i, c in enumerate(lecture.cells) if c.source.startswith("class HardAttention"))
    lecture.cells[at].source = lecture.cells[at + 2].source.split("```")[1].removeprefix("python")
    lecture.cells[2].source += "\nwhile True: pass"
    write_notebook(lecture, tmp_path / "in/ann.ipynb")
    course("grade", tmp_path / "lab", tmp_path / "in", "--out", tmp_path / "out")
    assert scores_in(tmp_path / "out") == {"ann": ("graded", "2"), "blank": ("review", "0")}


def test_moodle_gets_a_zip_of_the_feedback(toy, tmp_path):
    hand_in(tmp_path, "Team Red_7_assignsubmission_file")
    hand_in(tmp_path, "Cy_Cedar_13_assignsubmission_file", double=0)
    report(toy, tmp_path, roster=put(tmp_path / "roster.csv", MOODLE))
    archive = zipfile.ZipFile(tmp_path / "feedback.zip")
    pages = {tuple(name.split("_", 4)): archive.read(name).decode() for name in archive.namelist()}
    rest = ("assignsubmission", "file", "feedback.html")
    assert set(pages) == {("Team Red", "7", *rest), ("Cy Cedar", "13", *rest)}
    assert "4 of 6" in pages["Cy Cedar", "13", *rest] and "Ann" not in pages["Team Red", "7", *rest]


def test_each_students_own_code_is_a_source_file(toy, course, tmp_path):
    notebook = solved(toy, a="!pip install x\nfor n in range(2):\n    %time n", b="print(")
    write_notebook(notebook, tmp_path / "in/ann/toy.ipynb")
    put(tmp_path / "in/ann/helper.py", "HELPER = 1")
    course("grade", toy.folder, tmp_path / "in", "--out", tmp_path / "out")
    own = (tmp_path / "out/code/students/ann.py").read_text(encoding="utf-8")
    kinds = [type(node) for node in ast.parse(own).body]
    assert kinds == [ast.FunctionDef, ast.FunctionDef, ast.Pass, ast.For, ast.Assign]
    assert "def double" in (tmp_path / "out/code/given.py").read_text(encoding="utf-8")


@pytest.fixture
def totals(toy, course, tmp_path):
    """Grades two pieces of homework, each worth 7, and joins them."""
    second = load_homework(write_toy(tmp_path))
    second.name = "second"

    def totals(first, other, rosters, *options):
        for homework, files, roster in zip((toy, second), (first, other), rosters, strict=True):
            out = tmp_path / f"{homework.name}-marks"
            for name, double in files.items():
                hand_in(out, name, double, homework=homework.name)
            column = "Toy" if "SIS" in roster else None
            report(homework, out, roster=put(tmp_path / "roster.csv", roster), column=column)
        folders = [tmp_path / "toy-marks", tmp_path / "second-marks"]
        status, _, error = course("totals", *folders, "--out", tmp_path / "term.csv", *options)
        return error if status else {row["name"]: row for row in rows_of(tmp_path / "term.csv")}

    return totals


def test_totals_weigh_count_the_missing_as_0_and_leave_out_the_excused(totals, tmp_path):
    first = {"alderann_11_9_x.ipynb": 2, "cedarcy_13_9_x.ipynb": 1}
    other = {"alderann_11_9_x.ipynb": 0, "birchbo_12_9_x.ipynb": 1}
    rows = totals(
        first, other, [CANVAS, CANVAS.replace("EX", "")], "--weights", "second=3", "toy=1"
    )
    assert lines_of(tmp_path / "term.csv")[0] == [
        "student",
        "name",
        "toy",
        "second",
        "total",
        "notes",
    ]
    expected = {"Alder, Ann": (6 + 3 * 4) / 28, "Birch, Bo": 5 / 7, "Cedar, Cy": 5 / 28}
    assert {n: float(row["total"]) / 100 for n, row in rows.items()} == pytest.approx(
        expected, abs=1e-4
    )
    assert (
        "toy: excused" in rows["Birch, Bo"]["notes"] and "not fully" in rows["Alder, Ann"]["notes"]
    )
    assert "--weights needs" in totals({}, {}, [CANVAS, CANVAS], "--weights", "1")


def test_totals_follow_a_student_whose_moodle_number_changes(totals):
    swapped = MOODLE.replace("nt 11", "nt 0").replace("nt 12", "nt 11").replace("nt 0", "nt 12")
    first = {"Ann Alder_11_assignsubmission_file": 2}
    other = {"Ann Alder_12_assignsubmission_file": 1, "Bo Birch_11_assignsubmission_file": 0}
    rows = totals(first, other, [MOODLE, swapped])
    assert [(row["toy"], row["second"]) for row in rows.values()] == [
        ("6", "5"),
        ("", "4"),
        ("", ""),
    ]


def test_namesakes_and_unmarked_work_get_no_total(totals, tmp_path):
    roster = "Identifier,Full name,Status,Grade\n" + "".join(
        f"Participant {n},{name},,\n" for n, name in enumerate(["Li Wei", "Li Wei", "Ann"])
    )
    broken = records.Record("toy", records.Result("Ann", "unreadable"), "Ann")
    records.save(broken, tmp_path / "toy-marks")
    files = {"Li Wei_0_assignsubmission_file": 2}
    totals(files, files, [roster, roster])
    assert [row["total"] for row in rows_of(tmp_path / "term.csv")] == [""] * 5
