import re

import pytest
import torch

from course_lib.errors import CourseError, Unavailable
from course_lib.grading.questions.key import make_key
from course_lib.grading.release.validation import question_faults
from course_lib.lecture import Lecture, checkpoints, copy_weights, largest_difference, randomised
from course_lib.lecture.claims import RAISE_ON_FAILURE, ClaimFailed
from course_lib.lecture.exercises import EXERCISES
from course_lib.lecture.measuring import Meter
from course_lib.lecture.quiz import read_quiz
from course_lib.models import LanguageModel
from course_lib.notebooks.lectures import exercise_files
from course_lib.notebooks.notices import Notice, as_html
from tests.helpers import tiny


@pytest.fixture
def shown(monkeypatch):
    notices = []
    monkeypatch.setattr(Notice, "show", lambda self: notices.append(self))
    return notices


def test_a_claim_shows_sentence_condition_and_figures(shown):
    gap = torch.tensor(0.123456)
    Lecture("laptop", "cpu", 0).claim("It is small.", gap < 1, {"gap": gap})
    assert shown[0].record == {
        "claim": {"text": "It is small.", "status": "holds", "figures": {"gap": 0.1235}}
    }
    assert "gap &lt; 1" in shown[0]._repr_html_()


@pytest.mark.parametrize(
    ("ours", "plain", "status"), [(0.9, 0.5, "holds"), (0.9, 0.85, "fails"), (0.6, 0.5, "fails")]
)
def test_a_claim_holds_only_if_its_control_does_not_pass(ours, plain, status, shown, monkeypatch):
    monkeypatch.delenv(RAISE_ON_FAILURE)
    Lecture("laptop", "cpu", 0).claim(
        "It helps.",
        ours > 0.8,
        {"with": ours},
        control=torch.tensor(plain) > 0.8,
        control_figures={"without": plain},
    )
    claim, box = shown[0].record["claim"], repr(shown[0])
    assert claim["status"] == status
    assert claim["control"] == {"passes": plain > 0.8, "figures": {"without": plain}}
    assert f"with: {ours}" in box and f"without: {plain}" in box
    assert ("The control also passes" in box) == (plain > 0.8)
    assert "Condition for the control: `torch.tensor(plain) > 0.8`" in box


def test_a_failed_claim_stops_the_tests_but_not_a_student(shown, monkeypatch):
    lecture = Lecture("laptop", "cpu", 0)
    with pytest.raises(ClaimFailed):
        lecture.claim("Wrong.", False, {"n": float("nan")})
    monkeypatch.delenv(RAISE_ON_FAILURE)
    lecture.claim("Wrong.", False, {"n": 1})
    assert [notice.record["claim"]["status"] for notice in shown] == ["fails", "fails"]


@pytest.mark.parametrize("condition", [0.3, [True], "yes", torch.ones(2) > 0, None])
def test_a_condition_must_be_one_boolean(condition):
    with pytest.raises(TypeError, match="one True or False"):
        Lecture("laptop", "cpu", 0).claim("Vague.", condition, {"n": 1})


def test_claims_without_support_are_not_tested(shown, tmp_path, monkeypatch):
    monkeypatch.setenv("COURSE_DATA", str(tmp_path))
    Lecture("smoke", "cpu", 0).claim("Trained.", True, {"n": 1}, trained=True)
    lecture = Lecture("laptop", "cpu", 0)
    lecture.claim("On real data.", True, {"n": 1}, needs=[lecture.dataset("sst2")])
    trained, banner, on_data = shown
    assert banner.record == {"stand_in": "sst2"}
    assert trained.record["claim"]["status"] == on_data.record["claim"]["status"] == "not tested"


def test_a_corrupt_file_gets_no_stand_in(tmp_path, monkeypatch):
    (tmp_path / "sst2").mkdir()
    (tmp_path / "sst2" / "stsa.binary.train").write_bytes(b"<html>")
    monkeypatch.setenv("COURSE_DATA", str(tmp_path))
    with pytest.raises(CourseError, match="corrupt"):
        Lecture("laptop", "cpu", 0).dataset("sst2")


@pytest.mark.parametrize("name", checkpoints.FAMILY)
def test_every_checkpoint_has_a_stand_in(name, shown, monkeypatch):
    def no_hub(*arguments, **options):
        raise Unavailable("no network")

    monkeypatch.setattr(checkpoints, "locate", no_hub)
    found = Lecture("laptop", "cpu", 0).checkpoint(name)
    assert found.stand_in and shown[0].record == {"stand_in": name}
    if found.tokenizer is not None:
        ids = found.tokenizer("the class").input_ids
        body = getattr(found.model, "bert", found.model)  # a model with a task head wraps it
        assert "the class" in found.tokenizer.decode(ids) and max(ids) < body.config.vocab_size


@pytest.mark.parametrize("name", EXERCISES)
def test_each_known_mistake_in_an_exercise_draws_its_hint(name):
    assert list(question_faults(EXERCISES[name], make_key(EXERCISES[name]))) == []


@pytest.mark.parametrize("path", exercise_files(".toml"), ids=lambda path: path.stem)
def test_a_quiz_has_one_right_choice_an_item(path):
    quiz = read_quiz(path)
    for item, html in zip(quiz.items, quiz._repr_html_().split("<li ")[1:], strict=True):
        right = re.findall(r'pointer">((?:(?!pointer).)*)</summary><b>✓ Right', html)
        if "question" in item and "options" not in item:
            assert right == [] and f"<b>{item['answer']:,}.</b>" in html
        else:
            assert right == [as_html(str(item["answer"]))]
    assert len({str(item["answer"]) for item in quiz.items}) > 1  # no one answer passes the quiz


def test_an_experiment_waits_for_a_right_answer(shown):
    lecture = Lecture("laptop", "cpu", 0)
    assert not lecture.solved("mean_token") and "once `mean_token` passes" in shown[0].headline
    lecture.check("mean_token", lambda x: x.mean(1))
    assert lecture.solved("mean_token")
    lecture.check("mean_token", lambda x: x.mean(0))
    assert not lecture.solved("mean_token")


def test_wavelengths_may_be_a_list():
    def as_list(width):
        return [2 * torch.pi * 10000 ** (k / width) for k in range(0, width, 2)]

    assert Lecture("laptop", "cpu", 0).check("wavelengths", as_list).tone == "good"


def test_comparing_models_notices_a_forgotten_shift():
    ours = randomised(torch.nn.Sequential(torch.nn.LayerNorm(4)))
    theirs, x = copy_weights(ours, torch.nn.LayerNorm(4), {"0.": ""}), torch.randn(3, 4)
    assert largest_difference(ours(x), theirs(x)) == 0
    assert largest_difference(ours(x), theirs(x) - theirs.bias) > 0.01
    with pytest.raises(ValueError, match="shapes differ"):
        largest_difference(x, x[0])


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad, torch.inference_mode])
def test_the_meter_counts_the_same_in_every_mode(mode):
    model, ids = LanguageModel(tiny(layers=1)).eval(), torch.ones(1, 8, dtype=torch.long)
    with mode(), Meter() as meter:
        model(ids)
    weights, pairs = 12 * 16**2 + 16 * 11, 8 * 8 * 16
    assert meter.operations == 2 * 8 * weights + 4 * pairs
    assert meter.largest_tensor == 4 * 8 * 64 < meter.peak_bytes


def test_a_nan_is_the_largest_difference_in_any_order():
    one, nan = torch.ones(2), torch.tensor([1.0, torch.nan])
    assert max(largest_difference(one, one), largest_difference(one, nan)) == float("inf")
