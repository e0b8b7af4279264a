"""Functions that compute what a forbidden one does are noticed, and honest work is not."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from course_lib.grading.loading import homework_folders, load_homework
from course_lib.grading.questions.forbidden import watch
from course_lib.grading.questions.key import make_key
from course_lib.grading.result import Cause
from course_lib.training.engine.cpu_kernels import drop
from tests.grading.toy import solved

aten, ONES = torch.ops.aten, torch.ones(4)
SDPA, GRAD = "torch.nn.functional.scaled_dot_product_attention", "torch.autograd.grad"
NORM, DROPOUT = "torch.nn.functional.layer_norm", "torch.nn.functional.dropout"


def norm_backward(x):
    mean = x.mean(-1, keepdim=True)
    return aten.native_layer_norm_backward(x, x, [4], mean, mean, None, None, [True, False, False])


@pytest.mark.parametrize(
    ("forbidden", "call"),
    [
        (GRAD, lambda x: torch.func.jacfwd(torch.sin)(x)),
        (GRAD, lambda x: torch.func.jvp(torch.sin, (x,), (x,))),
        (GRAD, lambda x: x.requires_grad_().sin().grad_fn(x)),
        (GRAD, lambda x: torch._softmax_backward_data(x, x, -1, x.dtype)),
        (GRAD, norm_backward),
        (SDPA, lambda x: torch._scaled_dot_product_attention_math(x, x, x)),
        (SDPA, lambda x: aten._scaled_dot_product_flash_attention_for_cpu(*[x[None]] * 3)),
        (SDPA, lambda x: nn.MultiheadAttention(4, 2)(x, x, x)),
        (NORM, lambda x: torch.native_group_norm(x, None, None, 1, 3, 4, 1, 1e-5)),
        (NORM, lambda x: F.batch_norm(x, None, None, training=True)),
        (DROPOUT, lambda x: drop(x, 0.5)),
        (DROPOUT, lambda x: F.dropout1d(x)),
        (
            "torch.nn.utils.fuse_linear_bn_weights",
            lambda x: nn.utils.fuse_conv_bn_weights(x.mT[0], ONES, ONES, ONES, 0.1, ONES, ONES),
        ),
        ("course_lib.layers.multi_head.masked_softmax", lambda x: aten._safe_softmax(x, -1)),
        ("torch.softmax", lambda x: x.log_softmax(-1).exp()),
    ],
)
def test_a_sibling_is_noticed(forbidden, call):
    def my_attention_dropout_layer_norm_backward(x):
        print(x, f"{x}")
        with torch.no_grad():
            return (x @ x.mT).exp().var(-1).requires_grad_(False).bernoulli_(0.5).grad is None

    siblings = []
    with watch([forbidden], siblings):
        my_attention_dropout_layer_norm_backward(torch.randn(2, 2))
        assert siblings == []
        call(torch.randn(1, 3, 4))
    assert siblings


def test_a_sibling_keeps_its_points_and_is_flagged(toy, grade):
    result = grade(solved(toy, normalise="normalise = lambda x: x.log_softmax(-1).exp()"))
    assert (result.status, result.score) == ("review", 6)
    assert [(flag.cause, flag.question) for flag in result.flags] == [(Cause.SIBLING, "normalise")]


@pytest.mark.parametrize("name", [f.name for f in homework_folders() if f.name.startswith("hw")])
def test_no_right_answer_of_the_course_needs_a_sibling(name):
    for question in (q for q in load_homework(name).questions if q.forbidden):
        assert make_key(question, "secret").allowed_siblings == [], question.name
