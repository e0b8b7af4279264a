"""An answer that may have looked up the held-out examples is flagged, and keeps its points."""

import pytest

from course_lib.grading import Question
from course_lib.grading.execution.held_out import signs_of_a_lookup
from course_lib.grading.grade import Grader
from course_lib.grading.intake.dependencies import Dependencies
from course_lib.grading.loading import load_homework
from course_lib.grading.questions.judge import judge
from course_lib.grading.questions.key import make_key
from course_lib.grading.questions.probe import run_probe
from course_lib.grading.result import Cause
from tests.grading.toy import solved, write_toy

ACCURACY, LOSS, PERCENT = {0.6: 0.5, 0.7: 1}, {2.7: 0.5, 2.2: 1}, {60: 1}


def itself(measure):
    return measure


def signs(bands, reference, measure, code="def fit(): pass", **options):
    question = Question(
        name="fit",
        cases=lambda rng, hidden: [("a test", {})],
        reference=lambda: reference,
        verdict=itself,
        bands=bands,
        **options,
    )
    key = make_key(question, "a secret")
    mark = judge(key, run_probe(key.request(), lambda: measure))
    return list(signs_of_a_lookup(key, mark, Dependencies({"": code}).needed_by("fit", "")))


@pytest.mark.parametrize(
    ("bands", "reference", "plausible", "too_good"),
    [(ACCURACY, 0.76, 0.85, 0.9), (LOSS, 2.0, 1.6, 0.9), (PERCENT, 76, 85, 99)],
)
def test_a_result_far_better_than_the_references(bands, reference, plausible, too_good):
    assert signs(bands, reference, plausible) == []
    assert "far better" in signs(bands, reference, too_good)[0]
    assert signs(bands, reference, plausible, too_good=reference)


def test_beside_a_nearly_perfect_reference_a_perfect_result_is_plausible():
    assert signs(ACCURACY, 0.97, 1.0) == []


@pytest.mark.parametrize(
    ("code", "is_flagged"),
    [
        ("data = sst2()\ntable = dict(data.test)\ndef fit(): return table", True),
        ("from a import sst2 as b\ndef fit(): return b()", True),
        ("def fit():\n    import a\n    return a.sst2()", True),
        ("def fit(): return open('data/test.csv')", True),
        ("data = sst2()\ndef fit(data): return data", False),
        ("for text in sst2(): pass\ndef fit(texts): return [text for text in texts]", False),
        ("texts = sst2()\ndef fit(): return [texts for texts in texts]", True),
        ("from a import sst2, other\ndef fit(): return other()", False),
    ],
)
def test_an_answer_that_depends_on_the_data_set(code, is_flagged):
    assert bool(signs(ACCURACY, 0.76, 0.75, code, off_limits=["sst2", "test.csv"])) == is_flagged


QUESTIONS = """
from course_lib.grading import Question

def cases(rng, hidden):
    yield "a test", {"x": 0.4}

def itself(measure, x):
    return measure

QUESTIONS = [
    Question(name="double", cases=cases, reference=lambda x: 2 * x, verdict=itself, bands={0.7: 1})
]
"""


def test_the_grader_flags_it_by_default(tmp_path, sandbox):
    homework = load_homework(write_toy(tmp_path, QUESTIONS))
    mark = Grader(homework, [sandbox], {}).mark
    honest, perfect = (mark(solved(homework, double=f"double = lambda x: {x}")) for x in (0.8, 1))
    assert honest.score == perfect.score == 1
    assert not honest.flags and [flag.cause for flag in perfect.flags] == [Cause.HELD_OUT]
