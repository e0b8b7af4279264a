"""What each release wrote opens whole."""

import json
from pathlib import Path
from unittest.mock import patch

import pandas
import pytest
from safetensors.torch import load_file

from course_lib import classify, load_pretrained
from course_lib.grading.manual.session import MarkingSession
from course_lib.grading.reports.writing import update_reports
from course_lib.notebooks.workspace import digest, read_ledger
from tests.compatibility import runs
from tests.grading.toy import rows_of, score_of_the_solution, scores_in
from tests.helpers import close

HOMEWORK = {
    "hw1_attention": 22,
    "hw2_positions": 21,
    "hw3_normalization": 21,
    "hw4_encoder": 21,
    "hw5_decoder": 22,
    "hw6_bert": 22,
    "hw7_forecasting": 22,
}
PROJECTS = ["project1_encoder", "project2_gpt", "project3_bert", "project4_forecasting"]
first_release = pytest.mark.parametrize("release", ["a802712"])
second_release = pytest.mark.parametrize("release", ["9b31ca9"])
POLICY = ["--roster", "inputs/canvas.csv", "--late-penalty", "10"]


def test_every_saved_model_gives_the_same_output(stored, release):
    folders = list(stored.glob("models/*"))
    assert len(folders) == {"a802712": 30, "9b31ca9": 33}[release]
    for folder in folders:
        example = load_file(folder / "example.safetensors")
        output = load_pretrained(folder)(*(example[n] for n in sorted(example) if n != "output"))
        close(output[0] if isinstance(output, tuple) else output, example["output"])


def test_a_saved_classifier_labels_texts(stored):
    assert classify("finished/classify", ["good film 3", "bad film 4"]) == ["good", "bad"]


@pytest.mark.parametrize(
    ("release", "name"), [(release, name) for release, kept in runs.KEPT.items() for name in kept]
)
def test_an_unfinished_run_ends_as_it_would_have(name, stored, course):
    with runs.without_downloads():
        status, _, error = course(*runs.command(name, f"unfinished/{name}"))
    assert status == 0 and "resuming" in error, error
    now, then = (stored / state / name for state in ("unfinished", "finished"))
    assert getattr(load_pretrained(now), "config", 0) == getattr(load_pretrained(then), "config", 0)
    metrics, expected = (json.loads((f / "metrics.json").read_bytes()) for f in (now, then))
    assert metrics["val_loss"] == pytest.approx(expected["val_loss"], abs=2e-4)
    if name == "forecast":  # a linear model wins, so the Transformers show only in this table
        table, before = (
            {row["model"]: float(row["mse"]) for row in rows_of(f / "comparison.csv")}
            for f in (now, then)
        )
        assert {model: table[model] for model in before} == pytest.approx(before, abs=2e-4)


@pytest.mark.long
@pytest.mark.parametrize("name", HOMEWORK)
def test_a_solved_notebook_keeps_its_marks(name, stored, course):
    assert course("grade", name, f"solved/{name}.ipynb", "--out", "out")[0] == 0
    assert score_of_the_solution(stored / "out") == HOMEWORK[name]


@pytest.mark.real_checkpoints
@second_release
@pytest.mark.parametrize("name", PROJECTS)
def test_a_solved_project_keeps_its_marks(name, stored, course):
    assert course("grade", name, f"solved/{name}.ipynb", "--out", "out")[0] == 0
    (row,) = rows_of(stored / "out/gradebook.csv")
    assert score_of_the_solution(stored / "out") == float(row["max_score"]) > 0


@second_release
def test_a_master_made_from_a_lecture_is_graded(stored, course):
    assert course("grade", "masters/credit", "solved/credit.ipynb", "--out", "out")[0] == 0
    assert score_of_the_solution(stored / "out") == 4


def test_a_handout_checks_itself(stored, course):
    assert "Visible checks: 0 of 22" in course("check", "handouts/hw1_attention.ipynb")[1]
    assert "Visible checks: 22 of 22" in course("check", "solved/hw1_attention.ipynb")[1]


@pytest.mark.parametrize("name", ["quiz", pytest.param("hw2_positions", marks=pytest.mark.long)])
def test_a_master_is_handed_out_again(name, stored, course):
    status, _, error = course("assign", f"masters/{name}", "--out", "class")
    assert status == 0 and Path(f"class/notebooks/homework/{name}.ipynb").is_file(), error


def marks_in(folder):
    """What the instructor typed, and what came of it."""
    written = [
        [row[column] for column in ("student", "score", "comment", "second marker")]
        for row in rows_of(folder / "written.csv")
    ]
    scores = {row["student"]: row["score"] for row in rows_of(folder / "gradebook.csv")}
    uploaded = {r["ID"]: r["HW1 (7)"] for r in rows_of(folder / "upload.csv") if r["HW1 (7)"]}
    return written, rows_of(folder / "overrides.csv"), scores, uploaded


@pytest.mark.parametrize("again", ["everybody", "one student"])
def test_a_results_folder_keeps_every_mark(again, stored, course):
    before = marks_in(stored / "marks")
    if again == "one student":
        for path in stored.glob("submissions/student[bc]*"):
            path.unlink()
    status, _, error = course(
        "grade", "masters/hw1_attention", "submissions", "--out", "marks", *POLICY
    )
    assert status == 0, error
    assert marks_in(stored / "marks") == before
    assert before[2] == {
        "studenta_1": "23",
        "studentb_2": "19.8",
        "studentc_3": "12",
        "Student D_4": "",
    }


@first_release
def test_a_results_folder_recovers_the_settings_that_it_did_not_store(stored, course):
    before = marks_in(stored / "marks")
    for _ in range(2):
        status, printed, error = course(
            "grade", "masters/hw1_attention", "submissions", "--out", "marks"
        )
        assert status == 0 and "late penalty 10%" in printed, error
        assert marks_in(stored / "marks") == before


def test_a_results_folder_is_marked_and_totalled_without_grading_again(stored, course):
    before = marks_in(stored / "marks")
    assert course("totals", "marks", "--out", "term.csv")[0] == 0
    assert {row["student"]: row["hw1_attention"] for row in rows_of("term.csv")} == before[2]
    session = MarkingSession(stored / "marks")
    assert len(session.overview("shortcut", names=True)["students"]) == len(before[0]) == 2
    update_reports(session.out)
    assert marks_in(stored / "marks") == before


def test_shards_are_merged(stored, course):
    expected = scores_in(stored / "shards/1") | scores_in(stored / "shards/2")
    assert course("merge", "masters/hw1_attention", "shards/1", "shards/2", "--out", "out")[0] == 0
    assert scores_in(stored / "out") == expected and len(expected) == 3


@first_release
def test_a_run_with_a_target_keeps_its_small_model_through_a_second_stop(stored, course):
    command = runs.command("lm-target", "unfinished/lm-target")
    with patch("course_lib.cli.train.save_results", side_effect=KeyboardInterrupt):
        assert course(*command)[0] == 130
    assert "with the small model" in course(*command)[2]
    assert load_pretrained("unfinished/lm-target").config.width == 64


@first_release
def test_a_run_without_its_settings_is_refused(stored, course):
    Path("unfinished/lm/checkpoints/run.json").unlink()
    status, _, error = course(*runs.command("lm", "unfinished/lm"))
    assert status == 2 and "no run.json" in error


@second_release
def test_a_results_folder_remembers_its_settings_and_the_marks_of_the_page(stored, course):
    before = marks_in(stored / "marks")
    assert course("grade", "masters/hw1_attention", "submissions", "--out", "marks")[0] == 0
    assert marks_in(stored / "marks") == before
    assert "From the page" in Path("marks/feedback/studentb_2.html").read_text(encoding="utf-8")


@second_release
def test_a_saved_forecaster_continues_a_series_as_before(stored, course):
    command = ["predict", "finished/forecast", "--data", "inputs/sales.csv", "--out", "now.csv"]
    assert course(*command)[0] == 0
    now, then = (pandas.read_csv(name) for name in ("now.csv", "inputs/predicted.csv"))
    pandas.testing.assert_frame_equal(now, then, atol=1e-4)


@second_release
def test_a_working_folder_knows_which_copies_were_edited(stored, course):
    Path("work/01_attention.ipynb").write_text("mine", encoding="utf-8")
    ledger = read_ledger(stored / "work")
    assert ledger["glossary.ipynb"] == digest(Path("work/glossary.ipynb").read_bytes())
    status, printed, _ = course("init", "work")
    assert status == 0 and "kept your glossary" not in printed
    assert Path("work/01_attention.ipynb").read_text(encoding="utf-8") == "mine"


@second_release
def test_a_students_repository_gets_its_next_stage(stored, course):
    assert course("assign", "--lectures", "02", "--out", "class")[0] == 0
    assert [path.name[:2] for path in sorted(stored.glob("class/notebooks/0*"))] == [
        "00",
        "01",
        "02",
    ]
    assert "example.org/you/course" in Path("class/README.md").read_text(encoding="utf-8")


@second_release
def test_an_executed_notebook_runs_again_with_the_same_claims(stored, course):
    assert course("run", "executed/mine.ipynb", "--out", "again")[0] == 0
    now, then = (json.loads(Path(f, "summary.json").read_bytes()) for f in ("again", "executed"))
    assert now["format"] == then["format"]
    assert now["lectures"][0]["claims"] == then["lectures"][0]["claims"] != []
