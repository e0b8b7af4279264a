"""The projects: sound part by part, not solved by their lectures, and graded in the jail."""

import ast
import re
from contextlib import suppress

import pytest
from huggingface_hub import try_to_load_from_cache
from torch.nn import functional as F

from course_lib.datasets.catalogue import pinned_revision
from course_lib.errors import Unavailable
from course_lib.files import course_root
from course_lib.grading.execution.held_out import names_in
from course_lib.grading.execution.resources import Resources, copy_for_kernels, fetch, limits_of
from course_lib.grading.execution.sandbox import Sandbox
from course_lib.grading.execution.scoring import mark_notebook
from course_lib.grading.intake.dependencies import Dependencies
from course_lib.grading.loading import load_homework
from course_lib.grading.questions.checks import unpack
from course_lib.grading.questions.error_causes import classify_error
from course_lib.grading.questions.judge import judge
from course_lib.grading.questions.key import make_key
from course_lib.grading.questions.metadata import nbgrader
from course_lib.grading.questions.probe import run_probe
from course_lib.grading.release.handout import make_handout, packed_checks
from course_lib.grading.release.validation import question_faults
from course_lib.grading.result import Cause
from course_lib.notebooks.io import code_cells, read_notebook

LECTURES = {
    "project1_encoder": "05",
    "project2_gpt": "07",
    "project3_bert": "1[12]",
    "project4_forecasting": "13",
}
LOADED_DATA = {
    "project1_encoder": "tasks",
    "project2_gpt": "shakespeare",
    "project3_bert": "test_examples",
    "project4_forecasting": "load",
}
NEED_A_CHECKPOINT = {"load_gpt2"}
each_project = pytest.mark.parametrize("name", LECTURES)


def handout_of(name):
    return read_notebook(course_root() / f"notebooks/homework/{name}.ipynb")


def resources_of(project):
    try:
        return fetch(project.config, project.folder)
    except Unavailable as error:
        pytest.skip(str(error))


def is_heavy(question):
    return bool(question.bands) or question.name in NEED_A_CHECKPOINT


@each_project
def test_each_part_has_its_lecture_and_its_mistakes_or_its_rubric(name):
    project = load_homework(name)
    text = "\n".join(cell.source for cell in project.master.cells)
    points = [int(found) for found in re.findall(r"(?m)^## \d+\. .*?(\d+) points\)", text)]
    assert sum(points) == 100 and len(points) == text.count("*Prepared by")
    assert all(q.mistakes and (q.alternatives or q.bands) for q in project.questions)
    assert not re.search(r"MODEL_[A-Z]+|BAND\d", text)


@each_project
@pytest.mark.parametrize("secret", ["a", "b"])
def test_the_small_parts_are_sound_whatever_the_secret(name, secret):
    for question in (q for q in load_homework(name).questions if not is_heavy(q)):
        assert list(question_faults(question, make_key(question, secret))) == []


@pytest.mark.long
@each_project
def test_the_audit_lists_nothing(name, course, monkeypatch):
    resources_of(load_homework(name))
    monkeypatch.setenv("COURSE_SECRET", "a")
    status, output, _ = course("audit", name, "--skip-training")
    assert status == 0 and "can be deleted" not in output, output


@each_project
def test_the_solutions_do_not_depend_on_the_data_that_the_notebook_loads(name):
    project = load_homework(name)
    cells = [cell for cell in project.public_cells(solved=True) if cell.cell_type == "code"]
    sources = {nbgrader(cell).get("grade_id", cell.id): cell.source for cell in cells}
    for question in (q for q in project.questions if q.bands):

        def names_behind(source, name=question.name):
            needed = Dependencies(sources | {name: source}).needed_by(name, name)
            return {found for statement in needed for found in names_in(statement)}

        peeking = f"def {question.name}(): return {LOADED_DATA[name]}"
        assert not names_behind(sources[question.name]) & set(question.off_limits)
        assert names_behind(peeking) & set(question.off_limits)


def definitions_in_lecture(number):
    namespace, names = {}, []
    paths = course_root().glob(f"notebooks/{number}_*.ipynb")
    for cell in (cell for path in paths for cell in code_cells(read_notebook(path))):
        for node in ast.parse(cell.source).body:
            if isinstance(node, ast.Import | ast.ImportFrom | ast.FunctionDef | ast.ClassDef):
                with suppress(NameError):  # a default value from the lecture's data
                    exec(ast.unparse(node), namespace)
                    names += [node.name] if hasattr(node, "name") else []
    return [namespace[name] for name in names]


@each_project
def test_pasting_the_lecture_earns_under_half(name):
    """Each question gets whichever of the lecture's functions and classes scores best."""
    keys, pasted = unpack(packed_checks(handout_of(name))), definitions_in_lecture(LECTURES[name])
    assert len(pasted) > 10

    def best(key):
        if key.bands or key.name in NEED_A_CHECKPOINT:  # conceded, so that no data is needed
            return key.points
        return max(judge(key, run_probe(key.request(), answer)).score for answer in pasted)

    assert sum(map(best, keys)) < sum(key.points for key in keys) / 2


def test_ready_made_attention_is_refused_by_name():
    project = load_homework("project2_gpt")
    question = next(q for q in project.questions if q.name == "CausalAttention")

    class Fused(question.reference):
        def forward(self, x, mask, past=None):
            F.scaled_dot_product_attention(x, x, x)
            return super().forward(x, mask, past)

    key = make_key(question)
    mark = judge(key, run_probe(key.request(), Fused))
    assert mark.score == 0 and "scaled_dot_product_attention, which this" in mark.faults[0]


def test_a_project_without_its_data_is_skipped_unless_it_is_named(course, tmp_path, monkeypatch):
    from course_lib.grading import loading

    folders = [course_root() / "instructor" / n for n in ("hw2_positions", "project1_encoder")]
    monkeypatch.setattr(loading, "homework_folders", lambda: folders)
    monkeypatch.setenv("COURSE_DATA", str(tmp_path))
    status, _, error = course("assign", "--out", tmp_path / "class")
    assert status == 0 and "Skipped project1_encoder" in error
    assert [path.stem for path in tmp_path.glob("class/*/homework/*.ipynb")] == ["hw2_positions"]
    status, _, error = course("assign", "project1_encoder", "--out", tmp_path / "class")
    assert status == 2 and "COURSE_DATA" in error


def test_the_jails_copy_of_a_checkpoint_has_its_pinned_revision(tmp_path):
    name, file = load_homework("project3").config.checkpoints[0], tmp_path / "config.json"
    file.write_text("{}", encoding="utf-8")
    copy_for_kernels(Resources(checkpoints={name: {file.name: file}}), tmp_path / "jail")
    for revision in (pinned_revision(name), "main"):
        assert try_to_load_from_cache(name, file.name, tmp_path / "jail/hub", revision)


@pytest.mark.real_checkpoints
@each_project
def test_in_the_jail_the_solution_earns_all_and_the_hand_out_nothing(name):
    project, blank = load_homework(name), handout_of(name)
    keys = unpack(packed_checks(blank))
    limits = limits_of(project, submission_seconds=90)
    with Sandbox(limits, resources=resources_of(project)) as sandbox:
        solved = mark_notebook(make_handout(project, keys, solved=True), keys, sandbox)
        untouched = mark_notebook(blank, keys, sandbox)
    assert [mark.score for mark in solved.marks] == [key.points for key in keys]
    assert not solved.flags
    assert not any(mark.score for mark in untouched.marks)


@pytest.mark.many_secrets
@each_project
@pytest.mark.parametrize("secret", "abcdefghij")
def test_the_reference_is_in_the_top_band_and_no_learning_in_the_bottom_one(name, secret):
    project = load_homework(name)
    resources_of(project)
    for question in (q for q in project.questions if q.bands):
        key = make_key(question, secret)
        print(question.name, key.expected[0]["measure"])
        assert key.expected[0]["value"] is None
        assert judge(key, run_probe(key.request(), question.mistakes[0].answer)).score == 0


def test_a_checkpoint_that_cannot_be_had_is_no_fault_of_the_answer():
    assert classify_error(Unavailable("It is not on this machine."), {}) == Cause.NO_FILE
