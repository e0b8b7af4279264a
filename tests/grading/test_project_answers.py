"""Answers to the projects that `course audit` cannot make: other methods, right and wrong."""

from dataclasses import replace
from functools import cache

import pytest
import torch
from torch import nn

from course_lib.errors import Unavailable
from course_lib.files import course_root
from course_lib.grading.attention_probing import NO_ATTENTION, NOT_FROM_PARAMETERS, NOT_TRAINED
from course_lib.grading.execution.resources import fetch
from course_lib.grading.loading import load_homework
from course_lib.grading.questions.checks import unpack
from course_lib.grading.questions.judge import judge
from course_lib.grading.questions.key import make_key
from course_lib.grading.questions.probe import run_probe
from course_lib.grading.release.handout import packed_checks
from course_lib.grading.solutions import Solutions
from course_lib.notebooks.io import read_notebook

project = cache(load_homework)


@cache
def solutions(name):
    return Solutions(project(name).folder / f"{project(name).name}.ipynb")


@cache
def hidden_key(name, question):
    found = next(each for each in project(name).questions if each.name == question)
    return make_key(replace(found, mistakes=(), forbidden=()), "a secret")


def mark_of(key, answer):
    return judge(key, run_probe(key.request(), answer))


def edited(name, question, edits):
    return mark_of(hidden_key(name, question), solutions(name).edited(question, *edits))


POSITIONS = "self.positions = nn.Parameter(0.02 * torch.randn(count, width))"
MIXING = "(q @ k.mT / math.sqrt(q.shape[-1])).softmax(dim=-1) @ v"
OFFSETS = "torch.arange(q.shape[-2])[:, None] - torch.arange(q.shape[-2])"
NO_POSITIONS = (" + self.positions", "")
NOT_GREEDY = ("size).masked_fill(is_greedy, 1)", "size)")
RIGHT = {
    "fixed positions, post-norm, ReLU and dropout": (
        "project4",
        "PatchTransformer",
        (POSITIONS, "self.register_buffer('positions', torch.randn(count, width).sin())"),
        ("nn.Sequential(nn.LayerNorm(width), nn.Linear", "nn.Sequential(nn.Linear"),
        ("nn.LayerNorm(width), widen, nn.GELU()", "widen, nn.ReLU(), nn.Dropout(0.2)"),
        ("return x + self.mlp(x)", "return F.layer_norm(x + self.mlp(x), x.shape[-1:])"),
    ),
    "ALiBi, and a softmax by hand": (
        "project4",
        "PatchTransformer",
        NO_POSITIONS,
        (MIXING, f"(w := (q @ k.mT - ({OFFSETS}).abs()).exp()) / w.sum(-1, keepdim=True) @ v"),
    ),
    "a token of its own, and einsum": (
        "project4",
        "PatchTransformer",
        ("self.blocks(tokens)", "self.blocks(F.pad(tokens, (0, 0, 1, 0)))[:, :, 1:]"),
        (MIXING, "torch.einsum('...ji,...jd->...id', (k @ q.mT / 3).softmax(-2), v)"),
    ),
    "a scale that is folded into the queries' matrix": (
        "project1",
        "SelfAttention",
        ("[W_Q,", "[W_Q / math.sqrt(self.head_width),"),
        ("mT / math.sqrt(self.head_width)", "mT"),
    ),
    "padded queries that give zeros, and a buffer": (
        "project1",
        "SelfAttention",
        ("self.output(joined)", "self.output(joined) * padding[..., None] * self.one"),
        ("self.qkv = ", "self.register_buffer('one', torch.ones(()))\n        self.qkv = "),
    ),
    "an embedding with a padding id": (
        "project1",
        "Encoder",
        ("(vocab_size, width)", "(vocab_size, width, padding_idx=0)"),
    ),
    "layers with other names": ("project1", "RepairedClassifier", ("self.words", "self.tokens")),
    "a small final gain, and matrices stored the other way round": (
        "project2",
        "GPT",
        (
            "self.ln_f = nn.LayerNorm(width)",
            "self.ln_f = nn.LayerNorm(width)\n        self.ln_f.weight.data /= 9",
        ),
        (
            "        self.attn = ",
            "        self.up = nn.Parameter(torch.zeros(width, 4 * width))\n        self.attn = ",
        ),
        (
            "    def forward(self, x, mask, past):",
            "        del self.c_fc.weight\n\n    def forward(self, x, mask, past):",
        ),
        ("self.c_fc(self.ln_2(x))", "self.ln_2(x) @ self.up + self.c_fc.bias"),
    ),
    "a mean that multiplies by the mask, and a finite fill": (
        "project1",
        "pool",
        ("-math.inf", "-1e9"),
    ),
    "a temperature of 0 that becomes a tiny one": (
        "project2",
        "sampling_probabilities",
        ("temperature.masked_fill(is_greedy, 1)", "temperature.clamp(min=1e-5)"),
        NOT_GREEDY,
    ),
    "a penalty beyond the scores' range": ("project3", "viterbi", ("-math.inf", "-1e4")),
    "a head that is applied to each layer": (
        "project3",
        "MixtureHead",
        (
            "self.linear(torch.stack(hidden_states, dim=-1) @",
            "(torch.stack([*map(self.linear, hidden_states)], -1) @",
        ),
    ),
}
WRONG = {
    "mixing that ignores the patches": (
        "project4",
        "PatchTransformer",
        (MIXING, f"({OFFSETS}).float().softmax(-1) @ v"),
    ),
    "the scale after the softmax": (
        "project4",
        "PatchTransformer",
        (MIXING, "(q @ k.mT).softmax(-1) / 2 @ v"),
    ),
    "one position for all patches": (
        "project4",
        "PatchTransformer",
        ("randn(count, width)", "randn(width)"),
    ),
    "a head on the mean of the patches": (
        "project4",
        "PatchTransformer",
        ("count * width", "width"),
        (".flatten(2)).mT", ".mean(2)).mT"),
    ),
    "gaps that become 0 before RevIN": (
        "project4",
        "PatchTransformer",
        ("normalise(past)", "normalise(past.nan_to_num())"),
    ),
    "bias terms that start at 0": (
        "project1",
        "SelfAttention",
        ("width, width, bias=False)", "width, width)\n        nn.init.zeros_(self.output.bias)"),
    ),
    "post-norm": (
        "project2",
        "GPT",
        ("self.attn(self.ln_1(x),", "self.attn(x,"),
        ("x = x + attended", "x = self.ln_1(x + attended)"),
    ),
    "the exact GELU": ("project2", "GPT", ('"tanh"', '"none"')),
    "positions that are subtracted": (
        "project1",
        "RepairedClassifier",
        ("+ self.places", "- self.places"),
    ),
    "a temperature of 0 that becomes a small one": (
        "project2",
        "sampling_probabilities",
        ("temperature.masked_fill(is_greedy, 1)", "temperature.clamp(min=1e-3)"),
        NOT_GREEDY,
    ),
    "a penalty within the scores' range": ("project3", "viterbi", ("-math.inf", "-1e3")),
    "a new best that needs a margin": (
        "project4",
        "train",
        (
            "history.index(min(history))",
            "next(i for i, loss in enumerate(history) if loss < min(history) + 1e-4)",
        ),
    ),
}


@pytest.mark.parametrize("variant", RIGHT)
def test_a_right_answer_written_another_way_keeps_its_marks(variant):
    name, question, *edits = RIGHT[variant]
    assert edited(name, question, edits).faults == []


@pytest.mark.parametrize("variant", WRONG)
def test_a_wrong_answer_loses_marks_without_raising_an_error(variant):
    name, question, *edits = WRONG[variant]
    faults = edited(name, question, edits).faults
    assert faults and "Error" not in str(faults)


def test_an_mlp_earns_nothing_as_a_transformer():
    mark = edited("project4", "PatchTransformer", [(MIXING, "q * k.tanh() * v")])
    assert mark.score == 0 and NO_ATTENTION in mark.faults[0]


def trained_mark(name, question, answer):
    """Use the hand-out's key, which saves training the reference."""
    try:
        fetch(project(name).config, project(name).folder)
    except Unavailable as error:
        pytest.skip(str(error))
    handout = read_notebook(course_root() / f"notebooks/homework/{project(name).name}.ipynb")
    key = next(key for key in unpack(packed_checks(handout)) if key.name == question)
    return mark_of(replace(key, forbidden=[]), answer)


def ridge(values, look_back, horizon, steps):
    given = solutions("project4")
    scaler, fill = given["Scaler"](values, len(values)), given["fill_forward"]
    windows = given["make_windows"](scaler.transform(values), 0, len(values), look_back, horizon, 3)
    linear = given["fit_ridge"](fill(windows[0]), windows[1], 100)
    return lambda past: scaler.inverse(linear(fill(scaler.transform(past))))


def ridge_with_a_trace_of(steps):
    def fit(values, look_back, horizon, _):
        linear = ridge(values, look_back, horizon, steps)
        model = solutions("project4")["PatchTransformer"](look_back, horizon, 24, 12, 16, 2, 1)
        if steps:
            model = solutions("project4")["fit_model"](model, values, look_back, horizon, steps)
        return lambda past: 0.99 * linear(past) + 0.01 * model(past)

    return fit


@pytest.mark.long
@pytest.mark.parametrize(
    ("answer", "fault"),
    [
        (ridge, NO_ATTENTION),
        (ridge_with_a_trace_of(steps=0), NOT_TRAINED),
        (ridge_with_a_trace_of(steps=2), NOT_FROM_PARAMETERS),
    ],
)
def test_ridge_regression_earns_nothing_as_a_trained_transformer(answer, fault):
    mark = trained_mark("project4", "fit_transformer", answer)
    assert mark.score == 0 and fault in mark.faults[0]


@pytest.mark.long
def test_looking_the_sentences_up_earns_nothing():
    from course_lib.datasets.sentences import sst2

    def look_up(texts, labels, steps):
        written = {" ".join(words) for words, _ in sst2().train}
        return lambda texts: [int(text not in written) for text in texts]

    mark = trained_mark("project1", "fit_transformer", look_up)
    assert mark.score == 0 and NO_ATTENTION in mark.faults[0]


@pytest.mark.long
def test_the_hidden_sentences_are_not_in_a_copy_of_the_data():
    from course_lib.datasets.sentences import sst2

    def look_up(texts, labels):
        table = {frozenset(words): label for words, label in sst2().train}
        return lambda texts: [table.get(frozenset(text.split()), 0) for text in texts]

    assert trained_mark("project1", "fit_bag_of_words", look_up).score == 4
    assert mark_of(hidden_key("project1", "fit_bag_of_words"), look_up).score == 0


@pytest.mark.long
def test_pairs_of_words_are_no_bag_of_words():
    pairs = ("set(text.split())", "{*text.split(), *zip(text.split(), text.split()[1:])}")
    answer = solutions("project1").edited("fit_bag_of_words", pairs)
    assert "order" in trained_mark("project1", "fit_bag_of_words", answer).faults[0]


@pytest.mark.long
def test_a_table_outside_the_parameters_earns_nothing():
    class Bigrams(nn.Module):
        def __init__(self, get_batch, vocab_size, steps):
            super().__init__()
            self.counts = torch.ones(vocab_size, vocab_size)
            for _ in range(steps):
                self.counts.index_put_(get_batch(), torch.ones(()), accumulate=True)

        def forward(self, ids):
            return self.counts[ids].log()

    mark = trained_mark("project2", "best_model", Bigrams)
    assert mark.score == 0 and NOT_FROM_PARAMETERS in mark.faults[0]
