"""What the code of each "find the fault" question must do. A function raises if it does not."""

import copy

import torch
from sklearn.metrics import mean_pinball_loss
from torch import nn
from torch.nn import functional as F
from torch.testing import assert_close

from course_lib.layers import attention, causal_mask
from course_lib.layers.positions.absolute import sinusoids
from course_lib.layers.positions.rotary import rope
from course_lib.models import Config, LanguageModel, TextClassifier, patchify

SMALL = {"vocab_size": 9, "width": 8, "heads": 2, "layers": 1}


def fault_in_a_training_loop(train):
    model, batches = nn.Linear(4, 3), [(torch.randn(5, 4), torch.randint(3, (5,)))] * 2
    expected = copy.deepcopy(model)
    for x, y in batches:
        loss = F.cross_entropy(expected(x), y)
        expected.weight.data -= torch.autograd.grad(loss, expected.weight)[0]
    assert_close(train(model, torch.optim.SGD([model.weight], 1), batches).weight, expected.weight)


def fault_in_causal_attention(function):
    q, k, v = torch.randn(3, 2, 3, 5, 4)
    assert_close(function(q, k, v), F.scaled_dot_product_attention(q, k, v, is_causal=True))


def fault_in_sinusoids(add_positions):
    x = torch.randn(2, 5, 8)
    assert_close(add_positions(x), x + sinusoids(torch.arange(5), 8))


def fault_in_rope(function):
    x, positions = torch.randn(5, 8), torch.arange(3, 8)
    assert_close(function(x, positions), rope(x, positions))


def fault_in_a_pre_norm_block(block):
    x, first, second = torch.randn(2, 5, 8), nn.Linear(8, 8), nn.Linear(8, 8)
    middle = x + first(F.layer_norm(x, (8,)))
    assert_close(block(x, first, second), middle + second(F.layer_norm(middle, (8,))))


def fault_in_a_classifier(classify):
    model, ids = TextClassifier(Config(**SMALL), 3), torch.randint(9, (2, 5))
    real = torch.arange(5) < torch.tensor([[3], [4]])
    assert_close(classify(ids, real, model), model(ids, padding=real))


def fault_in_patchify(function):
    images = torch.randn(2, 6, 8)
    assert_close(function(images, 2), patchify(images[:, None], 2))


def fault_in_generation(generate):
    model = LanguageModel(Config(**SMALL, causal=True))
    prompts = expected = torch.randint(9, (40, 3))
    with torch.random.fork_rng():
        for _ in range(3):
            new = torch.multinomial((2 * model(expected)[:, -1]).softmax(-1), 1)
            expected = torch.cat([expected, new], dim=1)
    assert_close(generate(model, prompts, 3, 0.5), expected)


def fault_in_cross_attention(function):
    (target, source), (Wq, Wk, Wv) = torch.randn(2, 5, 4), torch.randn(3, 4, 4)
    real = torch.arange(5) < 4
    expected, _ = attention(target @ Wq, source @ Wk, source @ Wv, real[None])
    assert_close(function(target, source, real, Wq, Wk, Wv), expected)


def fault_in_recurrent_attention(function):
    q, k, v = torch.rand(3, 5, 4)
    assert_close(function(q, k, v), F.normalize(q @ k.T * causal_mask(5), p=1) @ v)


def fault_in_masking(mask_tokens):
    ids, special = torch.full((40_000,), 5), torch.arange(40_000) % 4 == 0
    shown, labels = mask_tokens(ids, special, torch.full_like(ids, 7), 1)
    chosen = labels != -100
    assert (labels[chosen] == 5).all() and (shown[~chosen] == 5).all() and not chosen[special].any()
    shares = [chosen[~special], shown[chosen] == 1, shown[chosen] == 7, shown[chosen] == 5]
    assert_close(
        [s.float().mean().item() for s in shares], [0.15, 0.8, 0.1, 0.1], atol=0.03, rtol=0
    )


def fault_in_lora(with_lora):
    layer, x = nn.Linear(4, 3), torch.randn(5, 4)
    before = layer(x).detach()
    forward, (A, B) = with_lora(layer, 2, 8)
    assert_close(forward(x), before)
    forward(x).sum().backward()
    assert layer.weight.grad is None and B.grad.any()
    B.data.normal_()
    assert_close(forward(x), before + 4 * x @ (B @ A).T)


def fault_in_aligning_tags(align):
    assert align([None, 0, 0, 1, 2, 2, None], [4, 5, 6]) == [-100, 4, -100, 5, 6, -100, -100]


def fault_in_test_windows(windows):
    series = torch.randn(2, 30).cumsum(dim=1)
    std, mean = torch.std_mean(series[:, :20], dim=1, keepdim=True)
    scaled = (series - mean) / std
    past = torch.stack([scaled[:, origin - 4 : origin] for origin in range(20, 28)], dim=1)
    future = torch.stack([scaled[:, origin : origin + 3] for origin in range(20, 28)], dim=1)
    assert_close(windows(series, 20, 4, 3), (past, future))


def fault_in_the_quantile_loss(function):
    predicted, truth, levels = torch.randn(4, 3, 5), torch.randn(4, 5), [0.1, 0.5, 0.8]
    losses = [mean_pinball_loss(truth, predicted[:, i], alpha=q) for i, q in enumerate(levels)]
    assert abs(function(predicted, truth, torch.tensor(levels)[:, None]) - sum(losses) / 3) < 1e-5


def fault_in_a_replys_log_probability(function):
    model, ids = LanguageModel(Config(**SMALL, causal=True)), torch.randint(9, (2, 6))
    in_reply = torch.arange(6) >= torch.tensor([[2], [4]])
    labels = ids.masked_fill(~in_reply, -100)[:, 1:]
    losses = F.cross_entropy(model(ids)[:, :-1].mT, labels, reduction="none")
    assert_close(function(model, ids, in_reply), -losses.sum(dim=1))


def fault_in_a_muon_step(step):
    weight, gradient, momentum = 3 * torch.randn(3, 4, 4, dtype=torch.float64)
    direction = gradient.add(momentum, alpha=0.95)
    u, _, v_transposed = torch.linalg.svd(direction)
    assert_close(
        step(weight, gradient, momentum, 0.1), (weight - 0.1 * u @ v_transposed, direction)
    )


def fault_in_the_grpo_loss(function):
    new, old, reference = (0.2 + 0.6 * torch.rand(3, 4, 6)).unbind()
    advantages, mask = torch.tensor([[1], [-1], [2], [-0.5]]), torch.rand(4, 6) < 0.7
    ratio, u = new / old, reference / new
    limited = torch.where(advantages > 0, ratio.clamp(max=1.2), ratio.clamp(min=0.8))
    expected = (0.3 * (u - u.log() - 1) - limited * advantages)[mask].mean()
    assert_close(function(new.log(), old.log(), reference.log(), advantages, mask, 0.3), expected)
