"""Mistakes that real implementations of GRPO made each draw their own hint in homework 8."""

import pytest

from course_lib.grading.questions.judge import judge
from course_lib.grading.questions.key import make_key
from course_lib.grading.questions.probe import run_probe
from tests.grading.test_unusual_answers import edited_solution, mark_of, question_and_key

# A piece of the hint, the question, and the edits that put the mistake into its solution.
MISTAKES = [
    ("always 1", "grpo_loss", "log_probs.detach() if old is None else old", "log_probs.detach()"),
    ("its own ratio", "grpo_loss", "else old)).exp()", "else old)).mul(mask).sum(1, True).exp()"),
    ("your denominator", "grpo_loss", "counted.sum()", "mask.sum()"),
    ("rounding error", "ragged_advantages", "group.max() > group.min()", "len(group) > 1"),
    ("that division too", "score_replies", " / temperature", ""),
    ("Padding on the left", "score_replies", ", padding=real", ""),
    ("prompts' lengths", "score_replies", "padding=real", "padding=ids != end"),
    ("learns to stop", "score_replies", "(dim=-1) - is_end", "(dim=-1)"),
    ("Dropout", "score_replies", "model.eval()", "model"),
]

# For each bug of the given sampler: a piece of its hint, the faulty code, and its repair.
BUGS = {
    "Padding on the left": [
        "prompt + [end] * (longest - len(prompt))",
        "[end] * (longest - len(prompt)) + prompt",
        "[True] * len(p) + [False] * (longest - len(p))",
        "[False] * (longest - len(p)) + [True] * len(p)",
    ],
    "prompts' lengths": ["padding=ids != end", "padding=real"],
    "that division too": ["logits.log_softmax", "(logits / temperature).log_softmax"],
    "its own first token": [
        "if step == 0:",
        "if False:",
        "longest = max",
        "given, prompts = prompts, [p for p in prompts for _ in range(group_size)]; longest = max",
        "len(prompts) * group_size",
        "len(prompts)",
        "shape = (len(prompts)",
        "shape = (len(given)",
    ],
    "learns to stop": ["stopped | (token == end)", "stopped | (ids[:, -1:] == end) & (step > 0)"],
    "Dropout": ["longest = max", "model.eval(); longest = max"],
}
# This changes no result. It builds the mask that one of the repairs uses.
WITH_A_MASK = [
    "logits = model(",
    "real = [[True] * len(p) + [False] * (longest - len(p)) + [True] * step for p in prompts]\n"
    "        real = torch.tensor(real).repeat_interleave(len(ids) // len(real), 0)\n"
    "        logits = model(",
]


@pytest.mark.parametrize("mistake", MISTAKES, ids=lambda mistake: mistake[0])
def test_a_mistake_draws_its_hint(mistake):
    said, name, *edits = mistake
    (hint,) = mark_of(f"hw8 {name}", edited_solution(f"hw8 {name}", edits)).hints
    assert said in hint


def sampler_with(repairs):
    edits = WITH_A_MASK + [piece for repair in repairs for piece in BUGS[repair]]
    return edited_solution("hw8 buggy_sample", edits)


def mark_of_the_sampler(repairs):
    return mark_of("hw8 sample_replies", sampler_with(repairs))


def test_the_given_sampler_earns_nothing_and_six_repairs_earn_everything():
    assert mark_of_the_sampler([]).score == 0
    assert mark_of_the_sampler(BUGS).faults == []


@pytest.mark.parametrize("left", BUGS)
def test_the_last_bug_in_the_sampler_draws_its_hint(left):
    (hint,) = mark_of_the_sampler(bug for bug in BUGS if bug != left).hints
    assert left in hint


@pytest.mark.parametrize("secret", ["2", "6", "8", "16"])
def test_the_hint_for_a_shared_first_token_does_not_depend_on_the_draws(secret):
    question, _ = question_and_key("hw8 sample_replies")
    key = make_key(question, secret=secret)
    answer = sampler_with(bug for bug in BUGS if bug != "its own first token")
    (hint,) = judge(key, run_probe(key.request(), answer)).hints
    assert "its own first token" in hint
