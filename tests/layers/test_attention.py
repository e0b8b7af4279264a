import math

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from course_lib.layers import Cache, Mask, MultiHeadAttention, attention, causal_mask
from course_lib.layers.multi_head import fused_attention
from tests.helpers import close, randomise


def test_equals_a_float64_loop_of_the_formula():
    q, k, v = (torch.randn(*shape).double() for shape in [(3, 4), (5, 4), (5, 2)])
    output, weights = attention(q, k, v)
    for i in range(3):
        exps = [math.exp(float(q[i] @ k[j]) / math.sqrt(4)) for j in range(5)]
        alphas = [e / sum(exps) for e in exps]
        assert weights[i].tolist() == pytest.approx(alphas, abs=1e-12)
        close(output[i], sum(a * v[j] for j, a in enumerate(alphas)), 1e-12)


@pytest.mark.parametrize("sizes", [(3, 3, 3, 3), (2, 3, 5, 5), (2, 3, 4, 7), (2, 3, 1, 7)])
@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("extra", ["nothing", "padding", "pairs", "bias", "padding pairs bias"])
def test_fused_equals_plain(sizes, causal, extra):
    batch, heads, queries, keys = sizes
    q, k, v = (torch.randn(batch, heads, n, 8) for n in (queries, keys, keys))
    mask = Mask(
        causal=causal,
        padding=torch.rand(batch, keys) < 0.6 if "padding" in extra else None,
        pairs=torch.rand(1, heads, queries, keys) < 0.7 if "pairs" in extra else None,
    )
    bias = torch.randn(1, heads, queries, keys) if "bias" in extra else None
    plain, _ = attention(q, k, v, mask.matrix(q, k), bias=bias)
    close(fused_attention(q, k, v, mask, bias=bias), plain)


def test_equals_torch_with_a_mask():
    q, k, v = torch.randn(3, 2, 3, 5, 8)
    mask = torch.rand(2, 1, 5, 5) < 0.6
    close(attention(q, k, v, mask)[0], F.scaled_dot_product_attention(q, k, v, mask))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
@pytest.mark.parametrize("fused", [False, True])
def test_a_fully_masked_row_gives_zeros_and_finite_gradients(dtype, fused):
    inputs = torch.randn(3, 2, 2, 4, 8, dtype=dtype, requires_grad=True)
    q, k, v = inputs
    mask = Mask(padding=torch.tensor([[False] * 4, [True, True, False, False]]))
    output = fused_attention(q, k, v, mask) if fused else attention(q, k, v, mask.matrix(q, k))[0]
    output.sum().backward()
    assert (output[0] == 0).all() and (output[1] != 0).any()
    assert inputs.grad.isfinite().all()


@pytest.mark.parametrize("shape", [(3, 3), (3, 3, 3), (3, 1, 3, 2)])
def test_an_ambiguous_mask_is_refused(shape):
    q = torch.randn(3, 3, 3, 4)
    with pytest.raises(ValueError, match="ambiguous"):
        attention(q, q, q, torch.ones(shape, dtype=torch.bool))


def test_masks_must_be_boolean_and_named():
    x = torch.randn(2, 3, 4)
    with pytest.raises(ValueError, match="boolean"):
        attention(x, x, x, torch.ones(2, 3, 3))
    with pytest.raises(ValueError, match="boolean"):
        MultiHeadAttention(4, 2)(x, mask=Mask(padding=torch.ones(2, 3, dtype=torch.long)))
    with pytest.raises(TypeError, match="Mask"):
        MultiHeadAttention(4, 2)(x, mask=torch.ones(2, 3, dtype=torch.bool))


def test_causal_mask_puts_cached_queries_last():
    assert causal_mask(2, 4).int().tolist() == [[1, 1, 1, 0], [1, 1, 1, 1]]


def test_multi_head_equals_torch():
    ours = randomise(MultiHeadAttention(12, 3))
    theirs = nn.MultiheadAttention(12, 3, batch_first=True)
    projections = (ours.query, ours.key, ours.value)
    theirs.in_proj_weight.data = torch.cat([p.weight for p in projections])
    theirs.in_proj_bias.data = torch.cat([p.bias for p in projections])
    theirs.out_proj.load_state_dict(ours.output.state_dict())
    x, context = torch.randn(2, 4, 12), torch.randn(2, 5, 12)
    padding = torch.arange(5) < torch.tensor([[5], [2]])
    expected = theirs(x, context, context, ~padding, average_attn_weights=False)
    close(ours(x, context, mask=Mask(padding=padding), need_weights=True), expected)
    assert ours(x)[1] is None


class RunningSum(nn.Module):
    """Causal linear attention, whose cache is a state of fixed size and not a list of keys."""

    def forward(self, query, key, value, *, mask, positions, cache, need_weights):
        states = (key[..., :, None] * value[..., None, :]).cumsum(dim=2)
        if cache is not None:
            if self in cache.states:
                states = states + cache.states[self][0]
            cache.states[self] = (states[:, :, -1:],)
        return torch.einsum("bhld,bhlde->bhle", query, states), None


def test_an_attention_kind_can_keep_a_recurrent_state():
    layer, x, cache = MultiHeadAttention(8, 2, kind=RunningSum()), torch.randn(2, 6, 8), Cache()
    layer(x[:, :4], cache=cache)
    cache.select(torch.tensor([1, 1, 0]))
    close(layer(x[[1, 1, 0], 4:], cache=cache)[0], layer(x)[0][[1, 1, 0], 4:])
    assert cache.states[layer.kind][0].shape == (3, 2, 1, 4, 4)
