"""From a download to the gradebook, the sheets, the platforms' files and back."""

import csv
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from xml.etree import ElementTree

import psutil
import pytest

from course_lib.cli import main
from course_lib.grading.questions.key import make_key
from course_lib.grading.reports.writing import Policy, write_reports
from course_lib.grading.store.records import load_all
from course_lib.grading.store.times import parse_time
from course_lib.notebooks.io import write_notebook
from tests.grading.toy import rows_of, scores_in, solved

WITH_CTRL_C = (  # which a shell switches off for whatever it starts in the background
    "import runpy, signal; signal.signal(2, signal.default_int_handler);"
    "runpy.run_module('course_lib', run_name='__main__')"
)
SQUARES = "def double(x):\n    return x * x"
SCRIPT = "=<script>alert(1)</script>"
ODD = "=a&<b>_3"
SCORES = {
    ODD: ("graded", "6"),
    "one_1": ("graded", "6"),
    "two_2": ("graded", "4"),
    "cut_4": ("unreadable", ""),
}
CANVAS = (
    "Student,ID,SIS User ID,SIS Login ID,Section,Toy 2 (7),Toy (8)\n    Points Possible,,,,,5,14\n"
    '"Öne, S",1,001,s1,A,3,\nTwo,2,002,s2,A,,\nCut,4,004,s4,A,,9\nAbsent,5,005,s5,A,,\n'
)
MOODLE = (
    "Identifier,Full name,Status,Grade,Maximum Grade,Last modified (grade),Feedback"
    " comments\nParticipant 1,One,Submitted - 2 hours late,,7.00,-,Good. [Scores: old]\nParticipant"
    " 5,Absent,No submission,,7.00,-,\n"
)
GERMAN = "ID;Vollständiger Name;Status;Bewertung;Bestwertung\nTeilnehmer/in1;One;Abgegeben;;70,00\n"


@pytest.fixture(scope="module")
def first_run(toy, tmp_path_factory):
    folder = tmp_path_factory.mktemp("class")
    write_notebook(solved(toy), folder / "in/one_1_9_toy.ipynb")
    write_notebook(solved(toy, double=SQUARES), folder / "in/two_LATE_2_9_toy.ipynb")
    write_notebook(
        solved(toy, why=SCRIPT, a=f"raise OSError({SCRIPT!r} + '\\x1b')"),
        folder / f"in/{ODD}_9_toy.ipynb",
    )
    (folder / "in/cut_4_9_toy.ipynb").write_bytes(b"{")
    command = ["grade", toy.folder, folder / "in", "--out", folder / "out"]
    assert main([*map(str, command), "--no-require-isolation"]) == 0
    return folder


@pytest.fixture
def out(first_run, tmp_path):
    shutil.copytree(first_run, tmp_path, dirs_exist_ok=True)
    return tmp_path / "out"


def report(toy, out, **policy):
    return write_reports(toy, load_all(out, "toy"), out, Policy(**policy))[1]


def mark(out, student, **cells):
    """As a spreadsheet would save it, with another separator and encoding."""
    rows = [
        row | (cells if row["student"] == student else {}) for row in rows_of(out / "written.csv")
    ]
    with open(out / "written.csv", "w", encoding="cp1252", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0] | cells), delimiter=";")
        writer.writeheader()
        writer.writerows(rows)


def test_the_gradebook_pages_and_junit(out):
    assert list(rows_of(out / "gradebook.csv")[0]) == [
        "student",
        "status",
        "score",
        "max_score",
        "double",
        "normalise",
        "why",
        "late",
        "penalty",
        "hours_late",
        "days_late",
    ]
    assert scores_in(out) == {name.replace("=", "'="): value for name, value in SCORES.items()}
    pages = {path.stem: path.read_text(encoding="utf-8") for path in out.rglob("*.html")}
    assert not any("<script>alert" in page or "a&<b>" in page for page in pages.values())
    assert "That squares it." in pages["two_2"] and "not a zero" in pages["cut_4"]
    assert (
        "1 × That squares it." in pages["report"]
        and 'href="feedback/cut_4.html"' in pages["report"]
    )
    written = rows_of(out / "written.csv")[0]
    assert written["answer"] == f"'{SCRIPT}" and "sum to one" in written["rubric"]
    assert ElementTree.parse(out / "junit.xml").getroot().attrib == {
        "name": "toy",
        "tests": "7",
        "failures": "1",
        "errors": "1",
        "skipped": "0",
    }


def test_marks_and_overrides_survive_a_regrade_of_only_what_changed(toy, out, course):
    mark(out, "one_1", score="0,5", comment="Näh.", marker="B")
    (out / "overrides.csv").write_text(
        "student,question,score,extension\ncut,,3\n2,double,1\nnobody,,1\n", encoding="utf-8"
    )
    write_notebook(solved(toy, why="Changed."), out.parent / "in/one_1_9_toy.ipynb")
    (out.parent / f"in/{ODD}_9_toy.ipynb").unlink()
    _, printed, warned = course(
        "grade", toy.folder, out.parent / "in", "--out", out, "--late-penalty", "10"
    )
    assert "graded now: 1;" in printed and "line 4, was not applied" in warned
    assert scores_in(out) == {
        f"'{ODD}": ("graded", "6"),
        "cut_4": ("graded", "3"),
        "one_1": ("review", "6.5"),
        "two_2": ("graded", "4.5"),
    }
    kept = rows_of(out / "written.csv")[1]
    assert [kept[name] for name in ("answer", "score", "comment", "marker")] == [
        "Changed.",
        "0,5",
        "Näh.",
        "B",
    ]

    mark(out, "one_1", version="")
    (out / "overrides.csv").write_text("student,extension\nTwo S_2,yes\n", encoding="utf-8")
    report(toy, out, late_penalty=10)
    assert [scores_in(out)[name] for name in ("one_1", "two_2")] == [
        ("graded", "6.5"),
        ("graded", "4"),
    ]


@pytest.mark.parametrize("score", ["2", "good", "-1"])
def test_a_bad_mark_stops_the_run_and_nothing_is_overwritten(score, toy, out, course):
    mark(out, "one_1", score=score)
    before = (out / "written.csv").read_bytes()
    status, _, error = course("grade", toy.folder, out.parent / "in", "--out", out)
    assert status == 2 and "written.csv, line 3" in error and "from 0 to 1" in error
    assert (out / "written.csv").read_bytes() == before


@pytest.mark.parametrize(
    ("extension", "score"), [("", "3"), ("2027-03-02", "6"), ("2027-03-01T20:00Z", "3")]
)
def test_a_timestamp_is_compared_with_the_deadline_and_the_extension(extension, score, toy, out):
    record = json.loads((out / "results/one_1.json").read_bytes()) | {
        "handed_in_at": "2027-03-02T01:00:00+00:00"
    }
    (out / "results/one_1.json").write_text(json.dumps(record), encoding="utf-8")
    (out / "overrides.csv").write_text(f"student,extension\none,{extension}\n", encoding="utf-8")
    report(toy, out, due=parse_time("2027-03-01T18:00Z"), late_penalty=50)
    assert scores_in(out)["one_1"][1] == score


def test_a_resubmission_is_not_undone_and_a_fall_is_flagged(toy, out, course):
    write_notebook(solved(toy, double=SQUARES), out.parent / "late/one_1_10_toy.ipynb")
    for batch in ("late", "in"):
        course("grade", toy.folder, out.parent / batch, "--out", out, "--jobs", 1)
        assert scores_in(out)["one_1"] == ("review", "4")
    assert [path.name[:6] for path in (out / "replaced").iterdir()] == ["one_1."]


def test_canvas_gets_its_own_file_back(toy, out):
    (out / "canvas.csv").write_text(CANVAS, encoding="utf-8-sig")
    warnings = report(toy, out, roster=out / "canvas.csv")
    given, filled = rows_of(out / "canvas.csv"), rows_of(out / "upload.csv")
    assert [row.pop("Toy 2 (7)") for row in given] == ["5", "3", "", "", ""]
    assert filled[1:] == [
        row | {"Toy (8)": s} for row, s in zip(given[1:3], ["12", "8"], strict=True)
    ]
    assert scores_in(out)["Absent_5"] == ("missing", "") and scores_in(out)[f"'{ODD}"] == (
        "review",
        "6",
    )
    assert any("scaled to the platform's 14" in warning for warning in warnings)


@pytest.mark.parametrize(
    ("roster", "expected"),
    [
        (MOODLE, "late,3,7.00,-,Good. [Scores: double: 2; normalise: 4; late: -3]"),
        (GERMAN, "Abgegeben;60;70,00"),
    ],
    ids=["english", "german"],
)
def test_moodle_gets_its_own_file_back(roster, expected, toy, out):
    (out / "moodle.csv").write_text(roster, encoding="utf-8")
    report(toy, out, roster=out / "moodle.csv", late_penalty=50)
    assert (out / "upload.csv").read_text(encoding="utf-8").splitlines()[1].endswith(expected)


@pytest.mark.parametrize(
    "roster",
    ["ONE\ntwo\nabsent\n", "Class list\n\nName;Student\nx;one\ny;two\nz;absent\n"],
    ids=["bare", "titled"],
)
def test_a_plain_list_shows_who_is_missing(roster, toy, out):
    (out / "list.csv").write_text(roster, encoding="utf-8")
    report(toy, out, roster=out / "list.csv")
    assert [scores_in(out)[name][0] for name in ("one_1", "two_2", "absent")] == [
        "graded",
        "graded",
        "missing",
    ]


def test_merged_shards_equal_one_run_and_a_missing_one_is_noticed(toy, out, course, monkeypatch):
    shards = [out.parent / name for name in ("a", "b")]
    for number, shard in enumerate(shards, start=1):
        course(
            "grade",
            toy.folder,
            out.parent / "in",
            "--out",
            shard,
            "--shard",
            f"{number}/2",
            "--jobs",
            1,
        )
    status, _, error = course("merge", toy.folder, shards[0], "--out", out.parent / "all")
    assert status == 2 and "Shard 2/2 is missing" in error and not (out.parent / "all").exists()
    assert course("merge", toy.folder, *shards, "--out", out.parent / "all")[0] == 0
    for name in ("gradebook.csv", "written.csv", "report.html", "junit.xml"):
        assert (out.parent / "all" / name).read_bytes() == (out / name).read_bytes()

    monkeypatch.setenv("COURSE_SECRET", "another")
    _, printed, _ = course(
        "grade", toy.folder, out.parent / "in", "--out", shards[1], "--shard", "2/2", "--jobs", 1
    )
    assert "graded now: 2;" in printed
    assert (
        "one COURSE_SECRET" in course("merge", toy.folder, *shards, "--out", out.parent / "all")[2]
    )


def test_a_shard_with_a_superseded_record_is_merged(toy, tmp_path, course):
    write_notebook(solved(toy), tmp_path / "late/one_1_10_toy.ipynb")
    write_notebook(solved(toy, double=SQUARES), tmp_path / "in/one_1_9_toy.ipynb")
    shard = ["--out", tmp_path / "a", "--shard", "1/1"]
    course("grade", toy.folder, tmp_path / "late", *shard, "--cell-seconds", 9)
    course("grade", toy.folder, tmp_path / "in", *shard)
    assert course("merge", toy.folder, tmp_path / "a", "--out", tmp_path / "all")[0] == 0
    assert scores_in(tmp_path / "all") == {"one_1": ("review", "6")}


def test_recorded_answers_earn_nothing(toy, grade):
    seen = make_key(toy.questions[0])
    table = {
        str(case["x"].tolist()): e["value"].tolist()
        for case, e in zip(seen.cases, seen.expected, strict=True)
    }
    assert (
        grade(
            solved(toy, double=f"double = lambda x: torch.tensor({table}[str(x.tolist())])")
        ).score
        == 4
    )


@pytest.mark.skipif(
    sys.platform != "linux", reason="elsewhere a kernel ends a little after its parent"
)
@pytest.mark.parametrize("signal", [9, 2])
def test_a_killed_run_leaves_no_process_and_resumes(signal, toy, tmp_path, course):
    write_notebook(solved(toy), tmp_path / "in/a.ipynb")
    write_notebook(solved(toy, a="import time; time.sleep(600)"), tmp_path / "in/b.ipynb")
    command = ["grade", toy.folder, tmp_path / "in", "--out", tmp_path / "out", "--jobs", "1"]
    command.append("--no-require-isolation")  # for a machine without the jail
    temporary = tempfile.mkdtemp()  # with a short path, for the kernel's sockets
    grader = psutil.Popen(
        [sys.executable, "-c", WITH_CTRL_C, *command],
        stderr=subprocess.DEVNULL,
        env=os.environ | {"TMPDIR": temporary},
    )
    while (
        not (tmp_path / "out/results/a.json").exists()
        or len(family := grader.children(recursive=True)) < 2
    ):
        assert grader.poll() is None
        time.sleep(0.05)
    grader.send_signal(signal)
    grader.wait(30)
    _, left = psutil.wait_procs(family, timeout=5)
    assert [process for process in left if process.status() != psutil.STATUS_ZOMBIE] == []
    assert list(load_all(tmp_path / "out", "toy")) == ["a"]
    assert [name for name in os.listdir(temporary) if name.startswith("grading")] == []
    shutil.rmtree(temporary)

    write_notebook(solved(toy), tmp_path / "in/b.ipynb")
    assert "graded now: 1;" in course(*command)[1]
    assert scores_in(tmp_path / "out") == dict.fromkeys("ab", ("graded", "6"))
