"""Answers that are modules, into which the grader loads its own weights."""

import pytest
from torch import nn

from course_lib.grading.loading import load_homework
from course_lib.grading.questions.judge import judge
from course_lib.grading.questions.key import make_key
from course_lib.grading.questions.probe import run_probe
from course_lib.layers import FeedForward, Mask, MultiHeadAttention


def question(homework, name):
    return next(q for q in load_homework(homework).questions if q.name == name)


def mark_of(question, answer):
    key = make_key(question, secret="s")
    return judge(key, run_probe(key.request(), answer), hidden=True)


def rename_query(module):
    module.q = module.query
    del module.query


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (rename_query, "your module needs `self.query`."),
        (lambda m: setattr(m.key, "bias", None), "your module needs `self.key.bias`."),
        (lambda m: setattr(m, "output", nn.Linear(1, 1)), "wrong shape for `self.output.weight`"),
        (lambda m: setattr(m, "norm", nn.LayerNorm(1)), "that the question does not ask for"),
    ],
)
def test_feedback_names_the_layer(change, message):
    cross_attention = question("hw1_attention", "CrossAttention")

    def answer(*sizes):
        module = cross_attention.reference(*sizes)
        change(module)
        return module

    assert message in mark_of(cross_attention, answer).faults[0]


def test_other_text_in_such_a_message_stays_hidden():
    def answer(*sizes):
        raise RuntimeError(f"your module needs `self.width_{sizes[0]}`")

    faults = mark_of(question("hw1_attention", "CrossAttention"), answer).faults
    assert "RuntimeError" in faults[0] and "width_" not in " ".join(faults)


class BlockWithDropout(nn.Module):
    def __init__(self, width, heads, ff_width):
        super().__init__()
        self.own, self.cross = MultiHeadAttention(width, heads), MultiHeadAttention(width, heads)
        self.feed_forward, self.dropout = FeedForward(width, ff_width), nn.Dropout(0.1)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(3))

    def forward(self, x, memory, padding):
        x = self.norms[0](x + self.dropout(self.own(x, mask=Mask(causal=True))[0]))
        x = self.norms[1](x + self.dropout(self.cross(x, memory, mask=Mask(padding=padding))[0]))
        return self.norms[2](x + self.dropout(self.feed_forward(x)))


def test_a_block_with_the_papers_dropout_is_right():
    assert mark_of(question("hw5_decoder", "DecoderBlock"), BlockWithDropout).status == "correct"
