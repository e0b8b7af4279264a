"""The guide's example, from the hand-out to the upload file, for a small class."""

import shutil

import pytest

from course_lib.files import course_root, write_atomically
from course_lib.grading.manual.session import MarkingSession
from course_lib.grading.reports.writing import update_reports
from course_lib.grading.result import Cause
from course_lib.grading.store.records import load_all
from tests.grading.marks import put
from tests.grading.test_rosters import CANVAS
from tests.grading.toy import rows_of, scores_in


@pytest.mark.real_checkpoints
def test_the_example_is_handed_out_graded_and_marked(course, tmp_path):
    folder = shutil.copytree(course_root() / "examples/topics", tmp_path / "topics")
    status, _, error = course("assign", folder, "--solutions", "--out", tmp_path / "class")
    assert status == 0, error
    assert not list(tmp_path.glob("class/**/held_out.csv"))
    worked = (tmp_path / "class/notebooks/solutions/topics.ipynb").read_text(encoding="utf-8")
    by_name = "__import__('transformers').AutoTokenizer.from_pretrained(CHECKPOINT)"
    for student, text in {
        "alderann_11": worked.replace("load_tokenizer(CHECKPOINT)", by_name),
        "cedarcy_13": worked.replace("lr=3e-4", "lr=0.1").replace("= 516", "= 512"),
    }.items():
        write_atomically(tmp_path / f"in/{student}_9_topics.ipynb", text)
    roster = put(tmp_path / "export.csv", CANVAS.replace("Toy", "Topics").replace("7.00", "11"))
    out = tmp_path / "marks"
    course("grade", folder, tmp_path / "in", "--roster", roster, "--out", out, "--jobs", 1)
    assert scores_in(out)["alderann_11"] == ("review", "7")
    flags = load_all(out, "topics")["alderann_11"].result.flags
    assert [flag.cause for flag in flags] == [Cause.RELEASED_SOLUTION]
    feedback = (out / "feedback/cedarcy_13.html").read_text(encoding="utf-8")
    assert "near 0.25 is chance" in feedback and "one bias" in feedback

    session = MarkingSession(out)
    for question in ("curves", "explanation"):
        for student in session.overview(question, names=False)["students"]:
            session.save(question, student["key"], {"score": "2", "comment": ""}, student)
    update_reports(session.out)
    # The excused student between these two gets no row.
    assert [row["Topics (501)"] for row in rows_of(out / "upload.csv")][1:4] == ["11", "5"]
