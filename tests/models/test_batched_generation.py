"""The speed tricks of batched generation give what the plain path gives."""

import pytest
import torch
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from course_lib import generate, quantize
from course_lib.models import EncoderDecoder, LanguageModel
from course_lib.models.generation.cached_attention import attention_overrides
from course_lib.models.generation.fused import can_fuse
from course_lib.models.generation.fused_batch import FusedBatchState
from course_lib.models.generation.matvec import SplitLinear
from course_lib.models.generation.quick_sampling import QuickSampler
from course_lib.models.generation.sampling import next_token_probabilities, sample
from course_lib.models.generation.search import decode_stepwise
from course_lib.models.generation.settings import unchanged
from course_lib.models.generation.state import DecodingState
from course_lib.models.overrides import overridden
from tests.helpers import SCHEMES, close, randomise, tiny

IDS = torch.randint(1, 11, (7, 5), generator=torch.Generator().manual_seed(0))
PADDING = torch.arange(5) >= torch.tensor([0, 4, 2, 1, 3, 0, 2])[:, None]
END, PAD = 3, 0


def build(family="decoder", **changes):
    config = tiny(**{"width": 24, "heads": 6, "kv_heads": 2, "pad_token": PAD} | changes)
    model = LanguageModel(config) if family == "decoder" else EncoderDecoder(config, start_token=1)
    return randomise(model).requires_grad_(False)


def seeded():
    return torch.Generator().manual_seed(1)


def plain_samples(model, padding, steps, generator):
    def choose(logits):
        return sample(next_token_probabilities(logits, 1.5), generator)

    state = DecodingState(model, IDS, padding, use_cache=False)
    written = decode_stepwise(state, unchanged, choose, steps, torch.tensor([END]), PAD)
    return torch.cat([state.prompt, written], dim=1)


def logits_of(state, steps=20):
    """Long enough that the KV cache grows. On the way, rows are dropped and repeated."""
    found = []
    for step in range(steps):
        found.append(state.next_logits())
        tokens = (torch.arange(len(found[-1])) + step) % 11
        if step == 4:
            rows = torch.tensor([6, 1, 1, 3])
            state.select(rows)
            tokens = tokens[rows]
        state.append(tokens)
    return torch.cat(found)


@pytest.mark.parametrize("family", ["decoder", "encoder-decoder"])
@pytest.mark.parametrize("position", SCHEMES)
def test_every_step_has_the_plain_logits(family, position):
    model = build(family, position=position)
    expected = logits_of(DecodingState(model, IDS, PADDING, use_cache=False))
    with overridden(attention_overrides(model)):
        close(logits_of(DecodingState(model, IDS, PADDING, use_cache=True)), expected)


LLAMA = {"position": "rope_half", "norm": "rms", "gated": True, "activation": "silu", "bias": False}
WIDE = {"width": 528, "ff_width": 515, "layers": 1}


@pytest.mark.parametrize(
    "changes",
    [{"position": position} for position in ("none", "sinusoidal", "learned", "rope")]
    + [LLAMA, LLAMA | WIDE, WIDE | {"kv_heads": None, "tie_embeddings": True}, {"kv_heads": 1}],
    ids=str,
)
def test_the_fused_step_has_the_plain_logits(changes):
    model = build(**changes)
    randomise(model, std=model.config.width**-0.5)
    assert can_fuse(model, 20, in_a_batch=True)
    with torch.inference_mode():
        expected = logits_of(DecodingState(model, IDS, PADDING, use_cache=False))
        found = logits_of(FusedBatchState(model, IDS, PADDING))
    assert (found - expected).abs().max() <= 1e-5 * expected.abs().max()


@pytest.mark.parametrize(("bits", "tolerance"), [(8, 0.03), (4, 1e-5)])
def test_the_fused_step_takes_a_quantized_model(bits, tolerance):
    model = quantize(build(**LLAMA, width=96), bits)
    with torch.inference_mode():
        expected = logits_of(DecodingState(model, IDS, PADDING, use_cache=False))
        found = logits_of(FusedBatchState(model, IDS, PADDING))
    assert (found - expected).norm() <= tolerance * expected.norm()


def test_beam_search_finds_the_same_texts_fused_and_without_a_cache():
    model, options = build(**LLAMA), {"padding": PADDING, "beams": 3}
    expected = generate(model, IDS, 16, use_cache=False, **options)
    assert torch.equal(generate(model, IDS, 16, **options), expected)


@pytest.mark.parametrize("padding", [PADDING, None], ids=["padded", "equal"])
@pytest.mark.parametrize(
    "changes",
    [{"position": position} for position in SCHEMES]
    + [{"attention": "window", "window": 3}, {"attention": "elu"}, {"family": "encoder-decoder"}],
    ids=str,
)
def test_a_seed_gives_the_plain_samples_and_leaves_the_same_generator(changes, padding):
    model, ours, plain = build(**changes), seeded(), seeded()
    found = generate(
        model, IDS, 20, padding=padding, temperature=1.5, end_tokens=[END], generator=ours
    )
    assert torch.equal(found, plain_samples(model, padding, 20, plain))
    assert torch.equal(ours.get_state(), plain.get_state())


@pytest.mark.parametrize("top_p", [None, 0.05, 0.9, 1.0])
@pytest.mark.parametrize("top_k", [None, 1, 7, 500])
def test_quick_sampling_equals_multinomial_even_with_ties(top_k, top_p):
    logits = (torch.randn(200, 300) * torch.linspace(0, 5, 200)[:, None]).round()
    logits[::3, 4:] = -torch.inf
    logits[0, :] = logits[0, :].clamp(min=0)  # 300 ties, and no boundary at exactly top_p
    logits[0, 0] = 1
    expected = sample(next_token_probabilities(logits, 0.7, top_k, top_p), seeded())
    for rows in (torch.arange(200), torch.arange(101, 200, 3)):
        found = QuickSampler(200, 0.7, top_k, top_p, seeded())(logits[rows], rows)
        assert torch.equal(found, expected[rows])


@pytest.mark.parametrize("options", [{"temperature": 1.0}, {"top_k": 3}, {"top_p": 0.5}])
@pytest.mark.parametrize("broken", [torch.nan, torch.inf])
def test_broken_logits_are_not_sampled_from(options, broken):
    logits = torch.randn(3, 20)
    logits[1, 7] = broken
    sampler = QuickSampler(3, 1.0, options.get("top_k"), options.get("top_p"), None)
    with pytest.raises(RuntimeError, match="nan or inf"):
        sampler(logits)


class Outputs(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.shapes = []

    def __torch_function__(self, func, types, args=(), kwargs=None):
        result = func(*args, **(kwargs or {}))
        if isinstance(result, torch.Tensor):
            self.shapes.append((func.__name__, tuple(result.shape)))
        return result


@pytest.mark.parametrize("position", ["rope", "alibi"])
def test_steps_copy_no_keys_and_skip_finished_rows(position):
    model = build(position=position)
    with Outputs() as seen:
        generate(model, IDS[:, :1], 20, temperature=1.5, end_tokens=[END], generator=seeded())
    keys = [name for name, shape in seen.shapes if len(shape) == 4 and shape[2] > 3]
    assert keys and not {"cat", "repeat_interleave", "clone"} & set(keys)
    rows = [shape[0] for name, shape in seen.shapes if name == "embedding"]
    assert rows[0] == 7 and rows[-1] < 4


def test_a_hook_sees_the_whole_batch_at_every_step():
    model, rows = build(), []
    model.stack.register_forward_hook(lambda module, inputs, output: rows.append(len(output)))
    found = generate(model, IDS, 20, temperature=1.5, end_tokens=[END], generator=seeded())
    assert set(rows) == {7} and (found[:, -2] == PAD).sum() > 3


@pytest.mark.parametrize("shape", [(2,), (16, 1), (3, 5), (40, 1)])
def test_the_product_for_a_few_rows_equals_linear(shape):
    weight, bias, x = torch.randn(515, 512) / 20, torch.randn(515), torch.randn(*shape, 512)
    with torch.inference_mode():
        close(SplitLinear(weight, bias)(x), F.linear(x, weight, bias))
