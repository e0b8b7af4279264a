import functools

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from course_lib.errors import CourseError
from course_lib.grading import Checks, Mistake, Question
from course_lib.grading.questions import serialization
from course_lib.grading.questions.checks import pack
from course_lib.grading.questions.forbidden import watch
from course_lib.grading.questions.judge import judge
from course_lib.grading.questions.key import make_key
from course_lib.grading.questions.probe import run_probe


def cases(rng, hidden):
    yield "a vector", {"x": torch.randn(3, generator=rng)}
    yield "a matrix", {"x": torch.randn(2, 3, generator=rng)}


QUESTION = Question(
    name="f",
    points=4,
    cases=cases,
    reference=lambda x: x.softmax(-1),
    mistakes=[Mistake(lambda x: x.softmax(0), "Wrong dimension."), Mistake(torch.exp, "Divide.")],
)
KEY = make_key(QUESTION, "secret")


def mark(answer, **options):
    return judge(KEY, run_probe(KEY.request(), answer), **options)


@pytest.mark.parametrize(
    ("answer", "score", "said"),
    [
        (lambda x: x.double().softmax(-1), 4, ""),
        (lambda x: x.softmax(-1).numpy(), 4, ""),
        (lambda x: x.exp_() / x.sum(-1, keepdim=True), 4, ""),
        (lambda x: x.softmax(0), 2, "Wrong dimension."),
        (lambda x: x.exp() if x.ndim == 1 else x, 0, "Divide."),
        (lambda x: x.softmax(-1) if x.ndim == 2 else x, 0, "With a vector"),
        (lambda x: x.softmax(-1) + 1e-3, 0, "3 of the 3 entries"),
        (lambda x: x.softmax(-1)[None], 0, "the shape of the result is (1, 3)"),
        (lambda x: x * torch.nan, 0, "NaN"),
        (lambda x: None, 0, "`return` missing"),
        (lambda x: object(), 0, "TypeError"),
        (lambda x: exit(), 0, "SystemExit"),
    ],
)
def test_scores_and_feedback(answer, score, said):
    result = mark(answer)
    assert result.score == score
    assert said in " ".join(result.faults + result.hints)


def test_hidden_inputs_depend_on_the_secret_and_are_never_quoted():
    def tell(x):
        raise ValueError(str(x.tolist()))

    first = KEY.cases[0]["x"]
    assert torch.equal(make_key(QUESTION, "secret").cases[0]["x"], first)
    assert not any(
        torch.equal(make_key(QUESTION, other).cases[0]["x"], first) for other in (None, "x")
    )
    assert str(first[0].item()) in mark(tell).faults[0]
    assert str(first[0].item()) not in mark(tell, hidden=True).faults[0]
    assert set(KEY.request()) == {"name", "forbidden", "probe", "max_steps", "cases"}


plain = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["tensor", "dict", "value", "error", "outcomes"]), inner)
    ),
    max_leaves=6,
)


@given(plain)
def test_values_survive_the_trip_and_junk_earns_nothing(value):
    assert serialization.copy(value) == value
    for reply in (
        value,
        {"forbidden": [], "outcomes": [value] * 2},
        {"forbidden": [], "outcomes": [{"value": value}] * 2},
    ):
        assert judge(KEY, reply).score == 0


@given(st.binary(max_size=40))
def test_other_bytes_are_refused(content):
    with pytest.raises(ValueError, match="not an encoded value"):
        serialization.decode(content)


SDPA = "torch.nn.functional.scaled_dot_product_attention"
alias = functools.partial(F.scaled_dot_product_attention)


@pytest.mark.parametrize(
    ("name", "call"),
    [
        (SDPA, lambda x: F.scaled_dot_product_attention(x, x, x)),
        (SDPA, lambda x: alias(x, x, x)),
        (SDPA, lambda x: torch.ops.aten.scaled_dot_product_attention.default(x, x, x)),
        (SDPA, lambda x: torch.nn.MultiheadAttention(4, 2)(x, x, x, need_weights=False)),
        ("torch.nn.functional.dropout", lambda x: torch.nn.Dropout()(x)),
        ("torch.nn.functional.dropout", lambda x: torch.dropout(x, 0.5, True)),
        ("torch.nn.LayerNorm", lambda x: torch.nn.LayerNorm(4)(x)),
        ("torch.softmax", lambda x: x.softmax(-1)),
        ("torch.autograd.backward", lambda x: x.requires_grad_().sum().backward()),
        ("torch.autograd.grad", lambda x: torch.func.grad(torch.sum)(x)),
    ],
)
def test_a_forbidden_call_is_seen_under_any_name(name, call):
    with watch([name]) as called:
        (torch.ones(2) @ torch.ones(2)).exp()
        assert not called
        call(torch.randn(1, 3, 4))
    assert called == {name}


def test_packed_checks_work_alone_and_say_when_they_cannot():
    packed = pack([make_key(QUESTION)])
    assert Checks(packed)("f", lambda x: x.softmax(-1)).tone == "good"
    assert "Hint: Divide." in repr(Checks(packed)("f", torch.exp))
    with pytest.raises(CourseError, match="damaged"):
        Checks(packed[:-20])
    with pytest.raises(CourseError, match="newer"):
        Checks("99" + packed[1:])
