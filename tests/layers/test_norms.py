import math

import pytest
import torch
from torch import nn
from transformers.models.llama.modeling_llama import LlamaRMSNorm
from transformers.models.t5.modeling_t5 import T5LayerNorm

from course_lib.layers import BatchNorm, LayerNorm, RMSNorm, layer_norm, rms_norm
from tests.helpers import close, randomise

EPS = 0.1  # large enough that putting it in the wrong place shows


def standardised(numbers, centre=True):
    mean = sum(numbers) / len(numbers) if centre else 0
    variance = sum((x - mean) ** 2 for x in numbers) / len(numbers)
    return [(x - mean) / math.sqrt(variance + EPS) for x in numbers]


def test_each_norm_equals_a_float64_loop_of_its_formula():
    x = torch.randn(5, 4, dtype=torch.float64) + 1
    layer, rms, batch = (
        randomise(kind(4, EPS)).double() for kind in (LayerNorm, RMSNorm, BatchNorm)
    )
    by_token = x.new_tensor([standardised(row) for row in x.tolist()])
    uncentred = x.new_tensor([standardised(row, centre=False) for row in x.tolist()])
    by_feature = x.new_tensor([standardised(column) for column in x.T.tolist()]).T
    for actual in (layer(x), layer_norm(x, layer.weight, layer.bias, EPS)):
        close(actual, layer.weight * by_token + layer.bias, 1e-12)
    for actual in (rms(x), rms_norm(x, rms.weight, EPS)):
        close(actual, rms.weight * uncentred, 1e-12)
    close(batch.train()(x), batch.weight * by_feature + batch.bias, 1e-12)


@pytest.mark.parametrize(
    ("ours", "oracle"),
    [
        (LayerNorm, nn.LayerNorm),
        (RMSNorm, nn.RMSNorm),
        (RMSNorm, LlamaRMSNorm),
        (RMSNorm, T5LayerNorm),
    ],
)
def test_token_norms_equal_their_oracles(ours, oracle):
    ours, oracle, x = randomise(ours(6, EPS)), oracle(6, eps=EPS), torch.randn(2, 3, 6)
    oracle.load_state_dict(ours.state_dict())
    close(ours(x), oracle(x))


def test_batch_norm_equals_torch_in_training_and_afterwards():
    ours, theirs = randomise(BatchNorm(4)), nn.BatchNorm1d(4)
    theirs.load_state_dict(ours.state_dict(), strict=False)
    for training in (True, True, False):
        x = 3 * torch.randn(2, 5, 4) + 1
        close(ours.train(training)(x), theirs.train(training)(x.mT).mT)
    close(ours.running_var, theirs.running_var)


def test_batch_norm_needs_two_values_only_in_training():
    with pytest.raises(ValueError, match="more than one value"):
        BatchNorm(4)(torch.ones(1, 4))
    close(BatchNorm(4).eval()(torch.ones(1, 4)), torch.ones(1, 4))
