"""Each efficient kind against its explicit length x length form."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F
from transformers.masking_utils import (
    sliding_window_bidirectional_mask_function,
    sliding_window_causal_mask_function,
)

from course_lib import generate, load_pretrained, save_model
from course_lib.layers import Cache, Mask, Trace, efficient
from course_lib.layers.efficient.causal import chunks_together
from course_lib.layers.efficient.performer import log_features
from course_lib.layers.positions import PositionScheme, Rotary, count_positions, rope
from course_lib.lecture.measuring import Meter
from course_lib.models import EncoderDecoder, LanguageModel, Stack
from tests.helpers import SCHEMES, OneDevice, close, randomise, tiny

KINDS = ["window", "two_softmax", "elu", "cosine", "performer"]
CAUSAL = [kind for kind in KINDS if kind != "two_softmax"]
WITH_ROPE = ["window", "elu", "performer"]
FORMS = [
    (kind, causal) for kind in KINDS for causal in (False, True) if kind in CAUSAL or not causal
]
SPARSE = {"window": 3, "global_tokens": 2, "random_features": 6}


def make(name, **changes):
    config = tiny(**{"attention": name, "layers": 1, **SPARSE, **changes})
    return randomise(Stack(config)).double().blocks[0].attention.kind


def attend(kind, q, k, v, padding=None, causal=False, scheme=None, weights=False):
    positions = count_positions(scheme or PositionScheme(), q.shape[2], padding=padding)
    mask = Mask(padding=padding, causal=causal)
    return kind(q, k, v, mask=mask, positions=positions, cache=None, need_weights=weights)


def explicit_weights(name, kind, q, k, causal, rotary):
    """For (heads, length, width) without padding, straight from the formulas."""
    i, j = torch.arange(q.shape[1])[:, None], torch.arange(q.shape[1])
    seen = (j <= i) | (not causal)
    turn = (lambda x: rope(x, j)) if rotary else (lambda x: x)
    if name == "window":
        near = (
            sliding_window_causal_mask_function(4)
            if causal
            else sliding_window_bidirectional_mask_function(3)
        )
        allowed = seen & (near(0, 0, i, j) | (i < 2) | (j < 2))
        return (turn(q) @ turn(k).mT / 8**0.5).masked_fill(~allowed, -torch.inf).softmax(-1)
    if name == "two_softmax":
        return q.softmax(2) @ k.softmax(1).mT
    if name == "cosine":
        cosines = F.cosine_similarity(q[:, :, None], k[:, None], dim=-1)
        return seen * cosines / seen.sum(-1, keepdim=True) ** kind.power.sigmoid()
    if name == "elu":
        q, k = F.elu(q) + 1, F.elu(k) + 1
    else:
        q, k = (
            (x @ kind.projection.T - (x * x).sum(-1, True) / 2).exp()
            for x in (q / 8**0.25, k / 8**0.25)
        )
    return seen * (turn(q) @ turn(k).mT) / (seen * (q @ k.mT)).sum(-1, keepdim=True)


@pytest.mark.parametrize(("name", "causal"), FORMS)
@given(length=st.sampled_from([1, 2, 3, 7, 65, 130]), seed=st.integers(0, 99), rotary=st.booleans())
def test_a_kind_equals_its_explicit_form_wherever_the_padding_is(
    name, causal, length, seed, rotary
):
    torch.manual_seed(seed)
    kind, rotary = make(name), rotary and name in WITH_ROPE
    q, k, v = torch.randn(3, 3, 2, length, 8, dtype=torch.float64)
    padding = torch.rand(3, length) < torch.tensor([[1.0], [0.8], [0.4]])
    padding[:, length // 2] = True
    for given_padding in (padding, None):
        scheme = Rotary(8) if rotary else None
        output, _ = attend(kind, q, k, v, given_padding, causal, scheme)
        _, weights = attend(kind, q, k, v, given_padding, causal, scheme, weights=True)
        for row, real in enumerate(padding | (given_padding is None)):
            expected = explicit_weights(
                name, kind, q[row][:, real], k[row][:, real], causal, rotary
            )
            close(output[row][:, real], expected @ v[row][:, real], 1e-4)
            close(weights[row][:, real][:, :, real], expected, 1e-4)


@given(length=st.integers(1, 40), size=st.integers(1, 50), cut=st.integers(1, 39))
def test_the_causal_forms_agree_and_carry_their_state(length, size, cut):
    q, k, v = torch.randn(3, 2, length + cut, 4, dtype=torch.float64)
    expected = efficient.parallel(q, k, v)
    first, state = efficient.chunked(q[:, :cut], k[:, :cut], v[:, :cut], size=size)
    second, state = efficient.recurrent(q[:, cut:], k[:, cut:], v[:, cut:], state)
    close([torch.cat([first, second], 1), state], [expected, k.mT @ v], 1e-10)
    first, state = chunks_together(q[:, :cut], k[:, :cut], v[:, :cut], size=size)
    second, state = chunks_together(q[:, cut:], k[:, cut:], v[:, cut:], state, size)
    close([torch.cat([first, second], 1), state], [expected, k.mT @ v], 1e-10)


@pytest.mark.parametrize("name", ["elu", "cosine", "performer"])
def test_stretches_change_neither_outputs_nor_gradients(name, monkeypatch):
    kind, scheme = make(name), Rotary(8) if name in WITH_ROPE else None
    heads = torch.randn(3, 2, 2, 23, 8, dtype=torch.float64, requires_grad=True)
    padding, results = torch.rand(2, 23) < 0.8, []
    for stretch in (100, 5):
        monkeypatch.setattr("course_lib.layers.efficient.linear.SEGMENT", stretch)
        output, _ = attend(kind, *heads, padding, True, scheme)
        results.append([output, *torch.autograd.grad(output.sin().sum(), heads)])
    close(*results, 1e-6)


@pytest.mark.parametrize(("name", "causal"), FORMS)
def test_work_and_memory_grow_with_the_length_alone(name, causal):
    kind, meters = make(name, head_width=32, window=16, random_features=32).float(), []
    for length in (512, 2048):
        heads = torch.randn(3, 1, 2, length, 32, requires_grad=True)
        with Meter() as meter:
            attend(kind, *heads, torch.ones(1, length, dtype=torch.bool), causal)[
                0
            ].sum().backward()
        meters.append(meter)
    assert 0 < meters[1].operations <= 4.2 * meters[0].operations
    assert meters[1].largest_tensor < 4 * 2 * 2048 * 32 * 32 / 4  # L x d x d, and L x L is larger


def test_the_meter_sees_a_quadratic_form():
    x = torch.randn(100, 3)
    with Meter() as meter:
        for _ in range(3):
            (x @ x.T).T.sum()
    assert meter.operations == 3 * 2 * 100 * 100 * 3
    assert meter.largest_tensor == 40_000 and meter.peak_bytes < 41_000


@pytest.mark.parametrize(
    ("name", "position"), [(n, "learned") for n in CAUSAL] + [(n, "rope_half") for n in WITH_ROPE]
)
def test_cached_generation_agrees_and_its_state_stops_growing(name, position):
    model = randomise(
        LanguageModel(tiny(attention=name, position=position, kv_heads=1, **SPARSE))
    ).double()
    ids, real = torch.randint(11, (3, 20)), torch.arange(20) >= torch.tensor([[0], [3], [9]])
    cache, pieces, sizes = Cache(), [], []
    for part, padding in zip(
        ids.split([7, 1, 5, 1, 6], 1), real.split([7, 1, 5, 1, 6], 1), strict=True
    ):
        pieces.append(model(part, padding=padding, cache=cache))
        sizes.append(sum(t.numel() for state in cache.states.values() for t in state))
    close(torch.cat(pieces, 1)[real], model(ids, padding=real)[real], 1e-6)
    assert len(set(sizes)) == 1
    cached, uncached = (
        generate(model, [[1, 2, 3], [4]], 9, beams=3, use_cache=c) for c in (True, False)
    )
    assert torch.equal(cached, uncached)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
@pytest.mark.parametrize(("name", "causal"), FORMS)
def test_a_row_of_padding_gives_zeros_and_finite_gradients(name, causal, dtype):
    heads = torch.randn(3, 2, 2, 9, 8, dtype=dtype, requires_grad=True)
    padding = torch.tensor([[True], [False]]).expand(2, 9)
    output, _ = attend(make(name).to(dtype), *heads, padding, causal)
    output.sum().backward()
    assert output.dtype == dtype and not output[1].any() and heads.grad.isfinite().all()


@pytest.mark.parametrize("position", SCHEMES)
@pytest.mark.parametrize("name", KINDS)
def test_the_table_of_refused_position_schemes(name, position):
    if position in ("none", "sinusoidal", "learned") or ("rope" in position and name in WITH_ROPE):
        stack = Stack(tiny(attention=name, position=position, causal=name in CAUSAL, **SPARSE)).to(
            "meta"
        )
        padding = torch.ones(2, 9, dtype=torch.bool, device="meta")
        with OneDevice():
            for trace in (None, Trace()):
                stack(
                    torch.empty(2, 9, 16, device="meta"), padding=padding, trace=trace
                ).sum().backward()
        assert stack.blocks[0].attention.key.weight.grad.is_meta
    else:
        with pytest.raises(ValueError, match=f"no form with position='{position}'"):
            tiny(attention=name, position=position)


def test_what_does_not_exist_is_refused():
    heads = torch.randn(3, 1, 2, 4, 8)
    with pytest.raises(ValueError, match="not implemented"):
        LanguageModel(tiny(attention="two_softmax"))
    with pytest.raises(ValueError, match="not implemented"):
        attend(efficient.TwoSoftmaxAttention(), *heads, causal=True)
    with pytest.raises(ValueError, match="no attention_dropout"):
        tiny(attention="elu", attention_dropout=0.1)
    with pytest.raises(ValueError, match="not `pairs`"):
        Stack(tiny(attention="elu")).blocks[0].attention(
            torch.ones(1, 2, 16), mask=Mask(pairs=torch.ones(1, 1, 2, 2).bool())
        )


def test_random_features_estimate_the_exponential():
    q, k = 0.3 * torch.randn(2, 5, 8)
    projection = torch.randn(200_000, 8)
    estimate = efficient.random_features(q, projection) @ efficient.random_features(k, projection).T
    close(estimate, (q @ k.T).exp(), 0.03)


def test_a_saved_performer_keeps_its_features_and_its_softmax_cross_attention(tmp_path):
    model = EncoderDecoder(tiny(attention="performer"), 0).eval()
    source, target = torch.randint(11, (2, 7)), torch.randint(11, (2, 3))
    save_model(model, tmp_path)
    close(load_pretrained(tmp_path)(source, target), model(source, target))


def test_a_windows_cache_is_in_order_and_holds_only_the_shared_heads():
    model = randomise(LanguageModel(tiny(attention="window", window=3, kv_heads=1, layers=1)))
    ids, cache, whole, last = torch.randint(11, (1, 8)), Cache(), Trace(), Trace()
    (
        model(ids, trace=whole),
        model(ids[:, :7], cache=cache),
        model(ids[:, 7:], cache=cache, trace=last),
    )
    close(last.weights[0][:, :, 0], whole.weights[0][:, :, 7, 4:])
    assert [state[0].shape for state in cache.states.values()] == [(1, 1, 3, 8)]


def test_a_window_wider_than_the_text_costs_no_more_than_the_text():
    with Meter() as meter:
        attend(efficient.SlidingWindowAttention(4096), *torch.randn(3, 1, 2, 10, 8))
    assert meter.peak_bytes < 100_000


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("size", [5, 20])
def test_a_performer_is_exact_for_keys_whose_features_underflow(size, causal):
    kind, (query, key, value) = efficient.PerformerAttention(64, 32), torch.randn(3, 1, 2, 150, 64)
    key = (size * key).requires_grad_()
    q, k = (log_features(x.double() / 64**0.25, kind.projection.double()) for x in (query, key))
    scores = (q[..., None, :] + k[..., None, :, :]).logsumexp(dim=-1)
    scores = scores.masked_fill(torch.ones(150, 150).triu(1).bool() & causal, -torch.inf)
    output, _ = attend(kind, query, key, value, causal=causal)
    close(output, scores.softmax(dim=-1).float() @ value, 1e-2)
    assert torch.autograd.grad(output.sum(), key)[0].isfinite().all()
