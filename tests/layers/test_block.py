import pytest
import torch
from torch import nn

from course_lib.layers import Mask, causal_mask
from course_lib.models import Config, Stack, count_parameters
from tests.helpers import close, randomise


def copy_attention(ours, theirs):
    projections = (ours.query, ours.key, ours.value)
    theirs.in_proj_weight.data = torch.cat([p.weight for p in projections])
    theirs.in_proj_bias.data = torch.cat([p.bias for p in projections])
    theirs.out_proj.load_state_dict(ours.output.state_dict())


@pytest.mark.parametrize("placement", ["pre", "post"])
@pytest.mark.parametrize("decoder", [False, True])
def test_equals_torchs_layers(placement, decoder):
    config = Config(width=12, heads=3, norm_placement=placement, cross_attention=decoder)
    ours = randomise(Stack(config).blocks[0])
    kind = nn.TransformerDecoderLayer if decoder else nn.TransformerEncoderLayer
    theirs = kind(12, 3, 48, dropout=0, batch_first=True, norm_first=placement == "pre")
    copy_attention(ours.attention, theirs.self_attn)
    theirs.linear1, theirs.linear2 = ours.feed_forward.up, ours.feed_forward.down
    norms = [module for name, module in ours.named_children() if name.endswith("norm")]
    for number, norm in enumerate(norms, start=1):
        getattr(theirs, f"norm{number}").load_state_dict(norm.state_dict())

    x, context = torch.randn(2, 4, 12), torch.randn(2, 5, 12)
    if decoder:
        copy_attention(ours.cross_attention, theirs.multihead_attn)
        close(ours(x, context=context, mask=Mask(causal=True)), theirs(x, context, ~causal_mask(4)))
    else:
        close(ours(x), theirs(x))
    assert count_parameters(ours) == (16 * 144 + 19 * 12 if decoder else 12 * 144 + 13 * 12)


def test_a_missing_context_is_an_error():
    with pytest.raises(ValueError, match="context"):
        Stack(Config(cross_attention=True))(torch.randn(1, 2, 128))
