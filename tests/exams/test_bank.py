"""The course's own exam questions."""

import re
from collections import Counter

import pytest
import torch

from course_lib.exams import Choice, Grid, Number, Written
from course_lib.exams.bank import bank_folders, read_bank
from course_lib.exams.drawing import FEW_ANSWERS, TRIALS, distinct_answers, draw
from tests.exams import answers, behaviours
from tests.helpers import listed_lectures

BANK = read_bank(bank_folders([]))
FAULTS = [name for name in BANK if name.startswith("fault_in")]
COMPUTED = [name for name in BANK if name not in FAULTS]


def draws(name, count):
    return [draw(BANK[name], str(seed)) for seed in range(count)]


def disagreements(problem, oracle):
    parts = [part for part in problem.parts if not isinstance(part, Written)]
    for part, expected in zip(parts, oracle(**problem.given), strict=True):
        if isinstance(part, Number):
            expected = torch.as_tensor(expected, dtype=torch.float64).item()
            agrees = abs(part.value - expected) < 1e-3
            agrees &= abs(float(part.answer) - expected) <= max(part.tolerance / 2.9, 1e-3)
        else:
            agrees = expected == (part.cells if isinstance(part, Grid) else part.answer)
        if not agrees:
            yield part.prompt, part.answer, expected, problem.given


def test_each_lecture_has_five_questions_of_3_to_15_minutes():
    counts = Counter(question.lecture for question in BANK.values())
    assert [path.stem for path in listed_lectures() if counts[path.name[:2]] < 5] == []
    assert [name for name, question in BANK.items() if not 3 <= question.minutes <= 15] == []


@pytest.mark.parametrize("name", COMPUTED)
def test_the_answers_agree_with_torch(name):
    torch.manual_seed(0)
    oracle = getattr(answers, name)
    assert [found for problem in draws(name, 30) for found in disagreements(problem, oracle)] == []


def test_a_wrong_answer_is_noticed():
    (problem,) = draws("layer_norm_by_hand", 1)
    problem.parts[1].value += 0.01
    assert len(list(disagreements(problem, answers.layer_norm_by_hand))) == 1


@pytest.mark.parametrize("name", FAULTS)
def test_the_code_is_right_and_each_fault_is_wrong_in_the_stated_line(name):
    def try_out(source):
        namespace = {"torch": torch, "nn": torch.nn, "F": torch.nn.functional}
        exec(source, namespace)
        torch.manual_seed(0)
        getattr(behaviours, name)(namespace[re.match(r"def (\w+)", source)[1]])

    problems = {problem.given["faulty"]: problem for problem in draws(name, TRIALS)}
    assert len(problems) >= 6
    for faulty, problem in problems.items():
        code = problem.given["code"]
        try_out(code)
        with pytest.raises((AssertionError, RuntimeError, ValueError, TypeError)):
            try_out(faulty)
        lines = zip(code.split("\n"), faulty.split("\n"), strict=True)
        assert [n for n, (a, b) in enumerate(lines, 1) if a != b] == [problem.parts[0].value]


@pytest.mark.parametrize("name", COMPUTED)
def test_a_question_with_numbers_has_too_many_answers_to_learn(name):
    assert distinct_answers(BANK[name]) >= FEW_ANSWERS


def mean_over_mask_tokens(bits, kinds):
    return sum(bit for bit, kind in zip(bits, kinds, strict=True) if kind == "masked") / 2


def flattened_by_columns(image, weights, bias, index):
    patch = torch.tensor(image).unfold(0, 2, 2).unfold(1, 2, 2).flatten(0, 1)[index]
    return patch.T.flatten() @ torch.tensor(weights) + bias


@pytest.mark.parametrize(
    ("name", "part", "shortcut"),
    [
        ("rms_norm_by_hand", 0, lambda x, index, **_: x[index]),
        ("token_of_a_pixel", 1, lambda pixel, patch, **_: pixel[1] % patch),
        ("patch_embedding_by_hand", 0, flattened_by_columns),
        ("masked_loss_by_hand", 0, mean_over_mask_tokens),
        ("lora_by_hand", 0, lambda row, x, **_: torch.tensor(row) @ torch.tensor(x)),
        ("lora_by_hand", 1, lambda row, **_: row[0]),
        ("coverage_from_a_chart", 0, lambda **_: 80),
        ("coverage_from_a_chart", 1, lambda **_: 0),
        ("bradley_terry_by_hand", 0, lambda **_: 0.5),
    ],
)
def test_a_guess_or_a_common_mistake_never_gives_the_answer(name, part, shortcut):
    assert all(p.parts[part].value != shortcut(**p.given) for p in draws(name, TRIALS))


@pytest.mark.parametrize("name", BANK)
def test_every_draw_is_well_formed(name):
    problems = draws(name, TRIALS)
    assert len({problem.points for problem in problems}) == 1
    if name.startswith("derive"):
        assert isinstance(problems[0].parts[0], Written)
    for problem in problems:
        texts = [problem.text, problem.solution, *(part.prompt for part in problem.parts)]
        for text in texts:
            assert text.count("$") % 2 == 0
            assert not re.search(r"^([-+*>]|1[.)]) ", text, re.MULTILINE), (
                text
            )  # no accidental list
            assert not re.search(r"\d\.\d{7}|\de[+-]\d\d|[\x00-\x09\x0b-\x1f]", text), text
            assert "```" in text or not re.search(r"^ ", text, re.MULTILINE), text
        assert all(p.answer not in p.wrong for p in problem.parts if isinstance(p, Choice))
        for xs, ys in problem.figure.lines.values() if problem.figure else []:
            assert set(xs) <= set(problem.figure.x_ticks) and set(ys) <= set(problem.figure.y_ticks)
