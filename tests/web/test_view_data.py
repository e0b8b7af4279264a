"""What the viewer and the sliders send to the page."""

import html
import json
import re

import pytest
import torch
from torch import nn

from course_lib import plots
from course_lib.layers import Trace
from course_lib.models import Bert, EncoderDecoder, LanguageModel, TextClassifier, VisionTransformer
from course_lib.models.forecasters import PatchTST
from tests.helpers import close, randomise, tiny

IDS, TEXT = torch.tensor([[3, 1, 4, 1]]), {"title": "t", "x": "x", "y": "y", "alt": "a chart"}


def data_of(bundle):
    assert bundle["image/png"] and bundle["image/png"] in bundle["text/html"]
    return json.loads(html.unescape(re.search(r"data-view='([^']*)'", bundle["text/html"])[1]))


def weights_of(group):
    return torch.tensor(group["thousandths"]) / 1000


@pytest.mark.parametrize(
    ("build", "given", "count"),
    [
        (lambda: LanguageModel(tiny(dropout=0.5, attention_dropout=0.5)), IDS, 4),
        (lambda: LanguageModel(tiny(attention="cosine")), IDS, 4),
        (lambda: LanguageModel(tiny(attention="window", window=1, kv_heads=1)), IDS, 4),
        (lambda: Bert(tiny()), IDS, 4),
        (lambda: TextClassifier(tiny(position="t5"), 2), IDS, 4),
        (lambda: VisionTransformer(tiny(), 4, 2, 1, 3), torch.ones(1, 1, 4, 4), 5),
    ],
)
def test_the_viewer_shows_what_a_trace_records(build, given, count, shown):
    model, trace = randomise(build()), Trace()
    model(given, trace=trace)
    plots.view_attention(model.train(), given, tokens=range(count))
    (group,) = data_of(shown[0])["groups"]
    close(weights_of(group), torch.cat(trace.weights), 1e-3)
    assert all(m.training and not m._forward_hooks for m in model.modules())


def test_an_encoder_decoder_has_three_kinds_even_at_equal_lengths(shown):
    model, target = randomise(EncoderDecoder(tiny(), 2, decoder_layers=3)), IDS.flip(1)
    encoding, decoding = Trace(), Trace()
    model.encode(IDS, trace=encoding), model(IDS, target, trace=decoding)
    plots.view_attention(model, IDS, target, tokens="WXYZ", source="abcd")
    groups = data_of(shown[0])["groups"]
    assert [(g["name"], g["queries"][0], g["keys"][0]) for g in groups] == [
        ("cross-attention", "W", "a"),
        ("encoder", "a", "a"),
        ("decoder", "W", "W"),
    ]
    traced = (decoding.cross_weights, encoding.weights, decoding.weights)
    close([weights_of(group) for group in groups], [torch.cat(each) for each in traced], 1e-3)


def test_models_without_a_trace_can_be_viewed(shown):
    layer, x = nn.TransformerEncoderLayer(8, 2, batch_first=True).eval(), torch.randn(1, 3, 8)
    plots.view_attention(layer, x, tokens="abc")
    expected = layer.self_attn(x, x, x, average_attn_weights=False)[1]
    close(weights_of(data_of(shown[0])["groups"][0]), expected, 1e-3)
    plots.view_attention(PatchTST(tiny(), 32, 4), torch.randn(1, 1, 32), tokens=range(4))
    close(weights_of(data_of(shown[1])["groups"][0]).sum(dim=-1), torch.ones(2, 2, 4), 3e-3)


def test_equal_inputs_are_self_attention_and_any_array_will_do(shown):
    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.attention = nn.MultiheadAttention(4, 1, batch_first=True)

        def forward(self, x):
            return self.attention(x + 1, x + 1, x)

    plots.view_attention(Block(), torch.randn(1, 2, 4), tokens="ab")
    plots.view_weights(torch.eye(2).numpy(), "ab")
    assert [data_of(each)["groups"][0]["name"] for each in shown] == ["self-attention"] * 2


@pytest.mark.parametrize(
    ("view", "message"),
    [
        (lambda: plots.view_weights(torch.eye(3), "ab"), r"\(heads, 2, 2\).*not \(3, 3\)"),
        (lambda: plots.view_weights(torch.ones(2, 1, 2, 2), "ab"), "one example"),
        (lambda: plots.view_weights(torch.eye(2) / 0, "ab"), "NaN"),
        (lambda: plots.view_weights(torch.eye(2), "ab", head=1), "no layer 0 with a head 1"),
        (lambda: plots.view_weights(torch.eye(1001), range(1001)), "fewer tokens"),
        (lambda: plots.view_attention(nn.Identity(), IDS, tokens="abcd"), "view_weights"),
        (
            lambda: plots.view_attention(EncoderDecoder(tiny(), 2), IDS, IDS, tokens="abcd"),
            "source",
        ),
        (lambda: plots.sliders.bars(lambda t: {"p": [1]}, {"t": [1]}, "ab", **TEXT), "2 finite"),
        (lambda: plots.sliders.arrows(lambda t: {t: [1, 1]}, {"t": "ab"}, **TEXT), "same series"),
        (lambda: plots.sliders.arrows(dict, {"t": []}, **TEXT), "between 1 and"),
        (lambda: plots.sliders.arrows(dict, {"t": [1]}, start=[2], **TEXT), "start must"),
    ],
)
def test_a_mistake_is_named(view, message, shown):
    with pytest.raises(ValueError, match=message):
        view()
    assert shown == []


def test_keyword_arguments_reach_the_model(shown):
    bert, trace = randomise(Bert(tiny())), Trace()
    inputs = {"padding": IDS != 4, "segments": torch.tensor([[0, 0, 1, 1]])}
    bert(IDS, trace=trace, **inputs)
    plots.view_attention(bert, IDS, tokens="abcd", **inputs)
    weights = weights_of(data_of(shown[0])["groups"][0])
    close(weights, torch.cat(trace.weights), 1e-3)
    assert not weights[..., 2].any()
