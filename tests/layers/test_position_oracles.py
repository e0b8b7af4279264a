"""Every scheme against an independent implementation, mostly internals of transformers."""

import pytest
import torch
import transformers as hf
from torch.nn import functional as F
from transformers.models.bloom.modeling_bloom import build_alibi_tensor
from transformers.models.deberta_v2.modeling_deberta_v2 import DisentangledSelfAttention
from transformers.models.distilbert.modeling_distilbert import create_sinusoidal_embeddings
from transformers.models.gptj import modeling_gptj as gptj
from transformers.models.llama import modeling_llama as llama
from transformers.models.t5.modeling_t5 import T5Attention
from transformers.models.wav2vec2_bert.modeling_wav2vec2_bert import Wav2Vec2BertSelfAttention

from course_lib.layers import Mask, causal_mask
from course_lib.layers.positions import ALiBi, Rotary, count_positions, rope, sinusoids, t5_buckets
from course_lib.models import Stack
from tests.helpers import close, randomise, tiny

LENGTH = 20
X = torch.randn(3, LENGTH, 16, generator=torch.Generator().manual_seed(0))


def build(position, **changes):
    stack = randomise(Stack(tiny(position=position, **changes)))
    return stack.blocks[0].attention, stack.position


def run(layer, scheme, causal=False):
    return layer(
        X, mask=Mask(causal=causal), positions=count_positions(scheme, LENGTH), need_weights=True
    )


def test_sinusoids_equal_distilberts():
    table = torch.empty(50, 16)
    create_sinusoidal_embeddings(50, 16, table)
    close(sinusoids(torch.arange(50), 16), table)


def test_shaws_key_term_equals_wav2vec2_berts():
    layer, scheme = build("shaw")
    scheme.value_table.data.zero_()
    config = hf.Wav2Vec2BertConfig(
        hidden_size=16,
        num_attention_heads=2,
        position_embeddings_type="relative_key",
        left_max_position_embeddings=3,
        right_max_position_embeddings=3,
        attn_implementation="eager",
    )
    theirs = Wav2Vec2BertSelfAttention(config).eval()
    theirs.linear_q, theirs.linear_k = layer.query, layer.key
    theirs.linear_v, theirs.linear_out = layer.value, layer.output
    theirs.distance_embedding.weight.data = scheme.key_table[0]
    close(run(layer, scheme)[0], theirs(X)[0])


def test_transformer_xl_equals_xlnet():
    layer, scheme = build("transformer_xl", bias=False)
    model = hf.XLNetModel(
        hf.XLNetConfig(vocab_size=4, d_model=16, n_head=2, n_layer=1, d_inner=8)
    ).eval()
    theirs = model.layer[0].rel_attn
    sines_then_cosines = [*range(0, 16, 2), *range(1, 16, 2)]
    theirs.q.data, theirs.k.data = (p.weight.T.reshape(16, 2, 8) for p in (layer.query, layer.key))
    theirs.r.data = scheme.key[0].weight.T[sines_then_cosines].reshape(16, 2, 8)
    theirs.r_w_bias.data, theirs.r_r_bias.data = scheme.u[0, :, 0], scheme.v[0, :, 0]
    close(run(layer, scheme)[1], model(inputs_embeds=X, output_attentions=True).attentions[0])


@pytest.mark.parametrize("causal", [False, True])
def test_t5_buckets_equal_t5s(causal):
    offsets = torch.arange(-300, 301)
    expected = T5Attention._relative_position_bucket(offsets, bidirectional=not causal)
    assert torch.equal(t5_buckets(offsets, causal=causal), expected)


def test_t5_equals_t5s_attention():
    layer, scheme = build("t5", bias=False)
    config = hf.T5Config(
        d_model=16,
        d_kv=8,
        num_heads=2,
        relative_attention_num_buckets=8,
        relative_attention_max_distance=12,
        attn_implementation="eager",
    )
    theirs = T5Attention(config, has_relative_attention_bias=True, layer_idx=0).eval()
    theirs.q, theirs.k, theirs.v, theirs.o = layer.query, layer.key, layer.value, layer.output
    theirs.relative_attention_bias = scheme.table
    close(run(layer, scheme)[0], theirs(X)[0])


def test_tupe_equals_attention_on_concatenated_vectors():
    layer, scheme = build("tupe", causal=True)
    p = scheme.norm(scheme.table.weight[:LENGTH]).expand(3, -1, -1)
    q, k = (
        torch.cat([layer.split_heads(content(X)), layer.split_heads(position(p))], dim=-1)
        for content, position in [(layer.query, scheme.query), (layer.key, scheme.key)]
    )
    bias = count_positions(scheme.relative, LENGTH).shared.masked_fill(
        ~causal_mask(LENGTH), -torch.inf
    )
    heads = F.scaled_dot_product_attention(q, k, layer.split_heads(layer.value(X)), bias)
    close(run(layer, scheme, causal=True)[0], layer.output(layer.merge_heads(heads)))


def test_deberta_equals_deberta_v2():
    layer, scheme = build("deberta")
    config = hf.DebertaV2Config(
        hidden_size=16,
        num_attention_heads=2,
        relative_attention=True,
        pos_att_type=["c2p", "p2c"],
        max_relative_positions=3,
        position_buckets=-1,
    )
    theirs = DisentangledSelfAttention(config).eval()
    theirs.query_proj, theirs.key_proj, theirs.value_proj = layer.query, layer.key, layer.value
    theirs.pos_key_proj, theirs.pos_query_proj = scheme.key[0], scheme.query[0]
    heads = theirs(X, torch.ones(3, 1, LENGTH, LENGTH), rel_embeddings=scheme.table.weight)[0]
    close(run(layer, scheme)[0], layer.output(heads))


@pytest.mark.parametrize("half_split", [False, True])
def test_rope_equals_gptj_and_llama(half_split):
    x, steps = torch.randn(2, 3, LENGTH, 8), torch.arange(LENGTH)
    if half_split:
        table = llama.LlamaRotaryEmbedding(hf.LlamaConfig(hidden_size=24, num_attention_heads=3))
        expected, _ = llama.apply_rotary_pos_emb(x, x, *table(x, steps[None]))
    else:
        sin, cos = gptj.create_sinusoidal_positions(LENGTH, 8)[None].chunk(2, dim=-1)
        expected = gptj.apply_rotary_pos_emb(x.transpose(1, 2), sin, cos).transpose(1, 2)
    scheme = Rotary(8, half_split=half_split)
    close(scheme.rotate(x, count_positions(scheme, LENGTH)), expected)
    close(rope(x, steps, half_split=half_split), expected)


@pytest.mark.parametrize("heads", [1, 4, 6, 12])
def test_alibi_equals_blooms_after_a_causal_softmax(heads):
    def weights(bias):
        return bias.masked_fill(~causal_mask(LENGTH), -torch.inf).softmax(-1)

    theirs = build_alibi_tensor(torch.ones(1, LENGTH), heads, torch.float32)
    close(weights(count_positions(ALiBi(heads), LENGTH).shared[0]), weights(theirs))
