"""Attention is found by what it computes, however it is written, and in nothing else."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from course_lib.grading.attention_probing import (
    NO_ATTENTION,
    NOT_NORMALISED,
    NOT_TRAINED,
    attention_in,
    fit_and_predict,
)
from course_lib.grading.grade import Grader
from course_lib.grading.loading import load_homework
from course_lib.grading.probing import backward_pass
from course_lib.grading.result import Cause
from tests.grading.toy import solved, write_toy

X = torch.randn(2, 7, 4, generator=torch.Generator().manual_seed(0))


def divided_later(x):
    weights = (x @ x.mT).exp()
    return weights @ x / weights.sum(-1, keepdim=True)


@pytest.mark.parametrize(
    "attention",
    [
        lambda x: (x @ x.mT).softmax(-1) @ x,
        lambda x: torch.bmm(F.softmax(torch.bmm(x, x.mT), dim=2), x),
        lambda x: torch.einsum("bji,bjd->bid", (x @ x.mT).softmax(1), x),
        lambda x: (x.mT @ (x @ x.mT).softmax(-2)).mT,
        lambda x: (x @ x.mT).log_softmax(-1).exp() @ x,
        lambda x: ((x @ x.mT).softmax(-1)[..., None] * x[:, None]).sum(2),
        lambda x: torch.stack([(row @ row.T).softmax(-1) @ row for row in x]),
        lambda x: (x @ x.mT - x[:, :1, :1] * torch.full((7, 7), 0.5)).softmax(-1) @ x,
        divided_later,
    ],
)
def test_every_way_of_writing_attention_is_found(attention):
    found = attention_in(lambda: attention(X))
    assert found["fault"] is None
    assert [each.shape for each in found["maps"]] == [(7, 7)] * 2


@pytest.mark.parametrize(
    ("model", "fault"),
    [
        (lambda x: x.relu() @ nn.Parameter(torch.ones(4, 4) / 3), NO_ATTENTION),
        (lambda x: torch.ones(7, 7).tril() @ x, NO_ATTENTION),
        (lambda x: x @ x.mT @ x, NO_ATTENTION),
        (lambda x: x + 0 * ((x @ x.mT).softmax(-1) @ x), NO_ATTENTION),
        (lambda x: (x @ x.mT).softmax(-1) / 2 @ x, NOT_NORMALISED),
        (lambda x: (x @ x.mT).softmax(-2) @ x, "over the queries"),
    ],
)
def test_what_is_not_attention(model, fault):
    assert fault in attention_in(lambda: model(X))["fault"]


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.project = nn.Linear(4, 4)

    def forward(self, x):
        return (self.project(x) @ x.mT).softmax(-1) @ x


def trained(model, steps=2):
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    for _ in range(steps):
        model(X).square().sum().backward()
        optimizer.step()
    return model


def outcome(fit):
    return fit_and_predict(fit, lambda model, count: model(X[:count]).tolist())


def test_a_trained_transformer_has_no_fault_and_depends_on_its_parameters():
    found = outcome(lambda: trained(Attention(), steps=1))
    assert found["fault"] is None and found["shuffled"] != found["predictions"]


def test_another_model_or_no_training_is_a_fault():
    assert outcome(lambda: trained(nn.Linear(4, 4)))["fault"] == NO_ATTENTION
    assert outcome(lambda: trained(Attention()) and torch.sin)["fault"] == NO_ATTENTION
    assert outcome(Attention)["fault"] == NOT_TRAINED
    frozen = Attention().requires_grad_(False)
    assert outcome(lambda: trained(nn.Sequential(frozen, nn.Linear(4, 4))))["fault"] == NOT_TRAINED


@pytest.mark.parametrize(
    ("forward", "is_right"),
    [
        (lambda layer, x: layer(layer(x).relu()), True),
        (lambda layer, x: (layer(x) - layer(x).amax(-1, True).detach()).softmax(-1), True),
        (lambda layer, x: layer(layer(x).detach()), False),
        (lambda layer, x: layer(torch.no_grad()(layer)(x)), False),
        (lambda layer, x: layer(x) @ layer.weight.data, False),
        (lambda layer, x: F.linear(x, layer.weight, layer.bias.detach()), False),
    ],
)
def test_a_gradient_that_is_cut_off_is_noticed(forward, is_right):
    torch.manual_seed(0)
    layer = nn.Linear(4, 4)
    found = backward_pass(layer, lambda x: forward(layer, x), x=X)
    assert found["whether each parameter gets its whole gradient"] == is_right


QUESTIONS = """
from course_lib.grading import Question

def cases(rng, hidden):
    yield "a test", {}

def probe(answer):
    from course_lib.grading.attention_probing import attention_in

    return attention_in(lambda: answer(torch.arange(6.0).view(3, 2).sin()))["fault"]

def verdict(fault):
    return fault

def attention(x):
    return (x @ x.T).softmax(-1) @ x

QUESTIONS = [
    Question(name="double", cases=cases, reference=attention, probe=probe, verdict=verdict)
]
"""


def test_a_person_is_told_when_no_softmax_attention_is_found(tmp_path, sandbox):
    homework = load_homework(write_toy(tmp_path, QUESTIONS))
    mark = Grader(homework, [sandbox], {}).mark
    linear, transposed = (
        mark(solved(homework, double=f"double = lambda x: {code}"))
        for code in ("x @ (x.T @ x)", "(x @ x.T).softmax(0) @ x")
    )
    assert linear.score == transposed.score == 0
    assert [flag.cause for flag in linear.flags] == [Cause.OTHER_ATTENTION]
    assert not transposed.flags
