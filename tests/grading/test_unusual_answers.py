"""Right answers in unusual forms keep their marks, and subtly wrong ones lose them."""

from functools import cache

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from course_lib.grading.loading import load_homework
from course_lib.grading.questions.judge import judge
from course_lib.grading.questions.key import make_key
from course_lib.grading.questions.probe import run_probe
from course_lib.grading.solutions import Solutions
from course_lib.lecture.exercises import EXERCISES

HOMEWORK_MODULES = [
    "hw1 CrossAttention",
    "hw3 MaskedBatchNorm",
    "hw4 ParallelBlock",
    "hw5 DecoderBlock",
    "hw6 LoRA",
]
LECTURE_MODULES = [
    *("CausalAttention", "HardAttention", "BinaryPositions", "ZeroCentredNorm", "PostNormBlock"),
    *("NoGELU", "ConvPatches", "MeanPoolViT", "SquaredReLU", "MyGPT", "MeanPoolClassifier"),
    "LastValueNorm",
]
each_module = pytest.mark.parametrize("place", HOMEWORK_MODULES + LECTURE_MODULES)
cached_homework = cache(load_homework)


@cache
def question_and_key(place):
    homework, _, name = place.rpartition(" ")
    if not homework:
        return EXERCISES[name], make_key(EXERCISES[name])
    question = next(q for q in cached_homework(homework).questions if q.name == name)
    return question, make_key(question, secret="s")


def mark_of(place, answer):
    _, key = question_and_key(place)
    return judge(key, run_probe(key.request(), answer))


def edited_solution(place, edits):
    homework, name = place.split()
    folder = cached_homework(homework).folder
    pairs = zip(edits[::2], edits[1::2], strict=True)
    return Solutions(folder / f"{folder.name}.ipynb").edited(name, *pairs)


def changed_reference(place, change):
    def answer(*arguments):
        module = question_and_key(place)[0].reference(*arguments)
        change(module)
        return module

    return answer


def on_first_output(module, change):
    def hook(module, inputs, result):
        return (change(result[0]), *result[1:]) if isinstance(result, tuple) else change(result)

    module.register_forward_hook(hook)


def with_buffers(module):
    module.register_buffer("kept_mask", torch.ones(64, 64, dtype=torch.bool).tril())
    module.register_buffer("kept_scale", torch.tensor(0.5), persistent=False)


def with_second_names(module):
    module.all_layers = nn.ModuleList(module.children())


def with_another_memory_layout(module):
    on_first_output(module, lambda output: output.double().mT.contiguous().mT)


@each_module
@pytest.mark.parametrize("change", [with_buffers, with_second_names, with_another_memory_layout])
def test_a_module_may_be_written_in_any_right_way(place, change):
    assert mark_of(place, changed_reference(place, change)).faults == []


@each_module
def test_a_module_that_cuts_off_its_gradients_loses_marks(place):
    answer = changed_reference(place, lambda module: on_first_output(module, torch.detach))
    assert mark_of(place, answer).status == "wrong"


@pytest.mark.parametrize("place", ["hw4 ParallelBlock", "CausalAttention"])
@pytest.mark.parametrize("filler", [0.0, torch.nan])
def test_anything_may_stand_at_the_ignored_positions(place, filler):
    def fill(module, inputs, output):
        return output if inputs[1] is None else output.masked_fill(~inputs[1][..., None], filler)

    answer = changed_reference(place, lambda module: module.register_forward_hook(fill))
    assert mark_of(place, answer).faults == []


RIGHT = [
    ("hw1 fixed_attention", "~mask, -math.inf", "~mask, -1e9"),
    ("hw1 attention_dropout", "weights * survives", "weights.clone().masked_fill_(~survives, 0)"),
    ("hw1 CrossAttention", "flatten(2)), weights", "flatten(2)), weights.detach()"),
    (
        "hw1 CrossAttention",
        *(
            "self.heads = heads",
            "self.heads = heads; self.register_buffer('s', torch.tensor(key_width))",
        ),
        *("math.sqrt(q.shape[-1])", "self.s.sqrt()"),
    ),
    ("hw1 CrossAttention", "scores = scores.masked_fill(", "scores.masked_fill_("),
    (
        "hw3 MaskedBatchNorm",
        *("self.running_mean.lerp_(", "self.running_mean = self.running_mean.lerp("),
        *("y.masked_fill(~padding[..., None], 0.0)", "y * padding[..., None]"),
    ),
    (
        "hw4 ParallelBlock",
        "nn.Parameter(torch.full((width,), 0.1))",
        "nn.Parameter(torch.ones(width) / 10)",
    ),
    ("hw5 DecoderBlock", "self.own(x, mask", "self.own(x, x, need_weights=True, mask"),
    ("hw5 RollingCache", "self.count += 1", "self.count += 1; self.keys = self.keys.clone()"),
    ("hw6 LoRA", "alpha / rank", "nn.Parameter(torch.tensor(alpha / rank), requires_grad=False)"),
    ("hw6 LoRA", "return layer", "return layer.requires_grad_(False)"),
    ("hw7 mase", "[divisor > 0].mean()", "[divisor > 1e-8].mean().item()"),
    ("hw7 mase", "/ divisor)", "/ (divisor + 1e-8))"),
    ("hw8 dpo_loss", "* mask)", "* mask).double()"),
    ("hw8 pack_weights", "/ own_scales).nan_to_num()", "/ (own_scales + 1e-8))"),
    ("hw8 pack_weights", ".round() + offset", ".add(offset + 0.5).floor()"),
    ("hw8 verify_drafts", "draft.gather(2, guessed)", "(draft.gather(2, guessed) + 1e-10)"),
    ("hw8 plan_run", "exponent, size, target", "float(exponent), round(float(size)), target"),
    (
        "hw8 sample_replies",
        "policy.exp().multinomial(1)",
        "(policy.exp().cumsum(1)[:, :-1] < torch.rand(len(ids), 1)).sum(1, keepdim=True)",
    ),
    ("hw8 score_replies", "[[end] * (longest", "[[0] * (longest"),
    ("hw8 ragged_advantages", "group.max() > group.min()", "group.std(correction=0) > 1e-5"),
    ("hw8 grpo_loss", "counted.sum().clamp(min=1)", "(counted.sum() + 1e-8)"),
    ("hw8 grpo_loss", "    return", "    if truncated.all(): return 0.0\n    return"),
    # The text does not ask to leave `memory` as it is.
    (
        "hw5 DecoderBlock",
        "x = self.norms[1]",
        "memory *= source_padding[..., None]; x = self.norms[1]",
    ),
]


@pytest.mark.parametrize("case", RIGHT, ids=lambda case: case[0])
def test_an_unusual_right_answer_keeps_its_marks(case):
    place, *edits = case
    assert mark_of(place, edited_solution(place, edits)).faults == []


# The audit makes few of these.
WRONG = [
    ("hw1 fixed_attention", "scores.masked_fill(~mask, -math.inf)", "(scores - 1e12 * ~mask)"),
    ("hw1 attention_dropout", "weights.shape,", "[weights.shape[n] for n in range(4)],"),
    ("hw1 attention_dropout", "=generator)", "=generator.clone_state())"),
    ("hw1 CrossAttention", "~padding[:,", "~padding.sort(descending=True).values[:,"),
    ("hw2 partial_rope", "positions[:, None]", "positions.sort().values[:, None]"),
    ("hw3 MaskedBatchNorm", 'self.register_buffer("running_mean", ', "self.running_mean = ("),
    (
        "hw4 resize_positions",
        "side = round",
        "if rows * columns + 1 == len(table): return table\n    side = round",
    ),
    ("hw5 decode", "x = x + table", "x += table"),
    ("hw6 choose_whole_words", 'startswith("##")', 'startswith("#")'),
    ("hw6 layerwise_optimizer", "p.ndim > 1", "p.ndim == 2"),
    ("hw6 LoRA", "alpha / rank", "alpha // rank"),
    (
        "hw7 decayed_chunk",
        "(decay ** (steps[:, None] - steps).clamp(min=0)).tril()",
        "(decay ** (steps[:, None] - steps).double() * (steps[:, None] >= steps)).float()",
    ),
    ("hw7 mase", "[divisor > 0]", "[history.std(dim=1) > 0]"),
    ("hw7 mase", "[divisor > 0]", "[divisor > 1e-4]"),
    ("hw1 CrossAttention", "flatten(2)), weights", "flatten(2)).squeeze(1), weights"),
    ("hw2 to_half_split", "reshape(weight.shape)", "reshape(len(weight), -1).squeeze(-1)"),
    ("hw4 ParallelBlock", "nn.LayerNorm(width)", "nn.LayerNorm(width, eps=1e-6)"),
    ("hw5 DecoderBlock", "nn.LayerNorm(width)", "nn.LayerNorm(width, eps=1e-6)"),
    ("hw4 resize_positions", "(len(table) - 1)", "(len(table) + 1)"),
    ("hw4 resize_positions", "(len(table) - 1)", "(len(table) - 2)"),
    ("hw6 LoRA", "/ math.sqrt", "// math.sqrt"),
    ("hw8 loss_mask", "in_reply | (tokens", "in_reply ^ (tokens"),
    ("hw8 dpo_loss", "F.logsigmoid(margin)", "(margin.sigmoid() + 1e-12).log()"),
    (
        "hw8 dpo_loss",
        "rewards[:, 0] - rewards[:, 1]",
        "(rewards[:, 0] - rewards[:, 1]).clamp(-50, 50)",
    ),
    ("hw8 dpo_loss", "F.logsigmoid(margin)", "(-(-margin).relu() - (-margin.abs()).exp().log1p())"),
    ("hw8 pack_weights", "/ own_scales)", "/ own_scales.clamp(min=1e-5))"),
    ("hw8 grpo_loss", "reference - log_probs", "(reference - log_probs).clamp(-5, 5)"),
    ("hw8 grpo_loss", "else old)).exp()", "else old)).clamp(-5, 5).exp()"),
    (
        "hw8 sample_replies",
        *(
            "    for _ in range(limit)",
            "    race = torch.empty(len(ids), 10).exponential_()\n    for _ in range(limit)",
        ),
        *(
            "policy.exp().multinomial(1)",
            "(policy.exp() / race[:, : policy.shape[1]]).argmax(1, True)",
        ),
    ),
    ("hw8 plan_run", "losses[budgets == budget]", "losses[budgets == budget].log()"),
    (
        "hw8 plan_run",
        "tried.min() <= best <= tried.max()",
        "sizes.min() <= best.exp() <= sizes.max()",
    ),
    ("hw8 sample_replies", "policy.exp()", "(policy.exp() * (policy >= policy.topk(3)[0][:, 2:]))"),
    ("hw8 sample_replies", "writing = token != end", "writing = (ids != end).all(1, True)"),
    ("hw8 ragged_advantages", "group.max() > group.min()", "group.std(correction=0) > 1e-3"),
    ("hw8 ragged_advantages", "group.max() > group.min()", "group[0] != group[-1]"),
    ("hw8 grpo_loss", "reference - log_probs", "reference - log_probs.detach()"),
    ("hw8 grpo_loss", "reference - log_probs", "reference - log_probs + ratio.log().detach()"),
    (
        "hw8 grpo_loss",
        "ratio.clamp(1 - eps_low, 1 + eps_high)",
        "ratio.log().clamp(-eps_low, eps_high).exp()",
    ),
]


@pytest.mark.parametrize("case", WRONG, ids=lambda case: case[0])
def test_a_subtly_wrong_answer_loses_marks(case):
    place, *edits = case
    assert mark_of(place, edited_solution(place, edits)).status == "wrong"


@pytest.mark.parametrize(
    "place",
    [
        *("hw1 fixed_attention", "hw1 packed_mask", "hw1 additive_attention", "hw2 partial_rope"),
        *("hw3 qk_norm_weights", "hw4 attention_pool", "hw4 add_class_token", "hw5 prefix_mask"),
    ],
)
def test_a_function_that_squeezes_its_result_loses_marks(place):
    def answer(*arguments):
        result = question_and_key(place)[0].reference(*arguments)
        return [part.squeeze() for part in result] if type(result) is tuple else result.squeeze()

    assert mark_of(place, answer).status == "wrong"


@pytest.mark.parametrize("place", HOMEWORK_MODULES)
def test_a_module_that_squeezes_its_result_loses_marks(place):
    answer = changed_reference(place, lambda module: on_first_output(module, torch.squeeze))
    assert mark_of(place, answer).status == "wrong"


def test_a_rounded_probability_draws_no_hint_about_another_mistake():
    place = "hw1 attention_dropout"
    mark = mark_of(place, edited_solution(place, ["survives = ", "p = round(p, 1); survives = "]))
    assert mark.status == "wrong" and mark.hints == []


def nano_gpt_attention(hide):
    """Make a layer that keeps its mask in a buffer, and hides scores in the given way."""

    class Attention(nn.Module):
        def __init__(self, width, heads):
            super().__init__()
            self.heads = heads
            for name in ("query", "key", "value", "output"):
                self.add_module(name, nn.Linear(width, width))
            self.register_buffer("bias", torch.ones(32, 32).tril().bool())

        def forward(self, x, padding):
            batch, length, width = x.shape
            q, k, v = (
                layer(x).view(batch, length, self.heads, -1).transpose(1, 2)
                for layer in (self.query, self.key, self.value)
            )
            scores = q @ k.mT / q.shape[-1] ** 0.5
            scores = hide(scores, self.bias[:length, :length], padding[:, None, None])
            return self.output((scores.softmax(-1) @ v).transpose(1, 2).reshape(x.shape))

    return Attention


@pytest.mark.parametrize(
    ("hide", "hint"),
    [
        (lambda s, past, real: s.where(past & real, -1e9), None),
        (lambda s, past, real: s.where(past & real & real.mT, -torch.inf), None),
        (lambda s, past, real: s * past * real, "exp(0) = 1"),
        (lambda s, past, real: s.masked_fill(past & real, -torch.inf), "inverted"),
        (lambda s, past, real: s.masked_fill(past | ~real, -torch.inf), "inverted"),
        (lambda s, past, real: s.masked_fill(~past | real, -torch.inf), "inverted"),
        (lambda s, past, real: s.where(past.T & real, -torch.inf), "`tril`"),
    ],
)
def test_causal_attention_names_the_mistakes_with_a_mask(hide, hint):
    mark = mark_of("CausalAttention", nano_gpt_attention(hide))
    assert mark.faults == [] if hint is None else hint in " ".join(mark.hints)


def step_without_a_result(model, optimizer, x, y):
    optimizer.zero_grad()
    F.cross_entropy(model(x), y).backward()
    optimizer.step()


@pytest.mark.parametrize(
    ("place", "answer", "said"),
    [
        ("train_step", step_without_a_result, "`return` missing"),
        ("build_mlp", lambda sizes: [nn.Linear(*sizes[:2])], "is not a module"),
        ("hw1 attention_dropout", lambda *arguments: None, "could not use your answer"),
    ],
)
def test_an_error_of_the_probe_is_not_blamed_on_the_answer(place, answer, said):
    mark = mark_of(place, answer)
    feedback = " ".join(mark.faults + mark.hints)
    assert said in feedback and "your code raised" not in feedback
