"""`train` on what a PyTorch user already has."""

from collections import namedtuple

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.data import DataLoader, TensorDataset
from transformers import BatchEncoding

from course_lib.training import Diverged, Recipe, TrainingRun, train
from tests.helpers import close

X = torch.linspace(-1, 1, 20).view(10, 2)
Y = X.sum(dim=1, keepdim=True).sin()
Pair = namedtuple("Pair", "x y")
FORMS = {  # how a batch is packed, and how a loss unpacks it
    "list": (lambda x, y: [x, y], lambda b: b),
    "namedtuple": (Pair, lambda b: (b.x, b.y)),
    "tensor": (lambda x, y: torch.cat([x, y], 1), lambda b: b.split(2, dim=1)),
    "dict": (lambda x, y: {"task": "sine", "x": x, "y": y}, lambda b: (b["x"], b["y"])),
    "nested": (lambda x, y: (BatchEncoding({"x": x}), y), lambda b: (b[0].x, b[1])),
    "with texts and a scalar": (
        lambda x, y: {"scale": torch.tensor(1.0), "texts": [*map(repr, y[:, 0].tolist())], "x": x},
        lambda b: (b["x"] * b["scale"], torch.tensor([[float(text)] for text in b["texts"]])),
    ),
}


def fit(batches, unpack=lambda batch: batch, dropout=0.0, accumulate=1, **options):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(2, 8), nn.Dropout(dropout), nn.Linear(8, 1))

    def loss(model, batch):
        x, y = unpack(batch)
        return F.mse_loss(model(x), y)

    recipe = Recipe(steps=9, learning_rate=0.1, warmup=0, accumulate=accumulate)
    return train(model, batches, loss, recipe, **options).losses, model.state_dict()


@pytest.mark.parametrize("accumulate", [1, 3])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_batch_gives_the_same_run(form, accumulate):
    pack, unpack = FORMS[form]
    plain = list(zip(X.split(4), Y.split(4), strict=True))
    close(fit([pack(*b) for b in plain], unpack, accumulate=accumulate), fit(iter(plain * 3)))


def test_a_dataloader_is_shuffled_again_for_each_epoch():
    seen = []
    loader = DataLoader([{"x": x, "y": y} for x, y in zip(X, Y, strict=True)], 4, shuffle=True)
    fit(loader, lambda batch: seen.append(batch["x"]) or (batch["x"], batch["y"]))
    epochs = torch.cat(seen).view(3, 10, 2)
    close(epochs.sort(dim=1).values, X.expand(3, 10, 2))
    assert len(epochs.unique(dim=0)) == 3


def test_a_shuffled_dataloader_resumes_exactly(tmp_path):
    def stop(step):
        if step.number == 6:
            raise KeyboardInterrupt

    loader = DataLoader(TensorDataset(X, Y), 4, shuffle=True)
    with pytest.raises(KeyboardInterrupt):
        fit(loader, dropout=0.3, run=TrainingRun(tmp_path, save_seconds=0), on_step=stop)
    steps = []
    resumed = fit(loader, dropout=0.3, run=TrainingRun(tmp_path), on_step=steps.append)
    close(resumed, fit(loader, dropout=0.3), 0)
    assert [step.number for step in steps] == [6, 7, 8, 9]


def test_the_callback_hears_of_each_step():
    steps, norms = [], []

    def on_step(step):
        assert step.model.training
        steps.append(step)
        norms.append(torch.cat([p.grad.flatten() for p in step.model.parameters()]).norm().item())
        step.model.eval()

    losses, _ = fit([(X, Y)], on_step=on_step, evaluate=lambda _: {"one": 1}, evaluations=3)
    assert [step.loss for step in steps] == losses
    assert [step.number for step in steps if step.metrics == {"one": 1}] == [3, 6, 9]
    assert [s.learning_rate for s in steps] == pytest.approx([0.1 * (9 - n) / 9 for n in range(9)])
    assert [min(step.gradient_norm, 1) for step in steps] == pytest.approx(norms, abs=1e-5)


@pytest.mark.parametrize(
    ("batches", "message"),
    [([], "ran out at step 1"), (iter([(X, Y)]), "step 2 .*DataLoader"), (X, "is a Tensor")],
)
def test_unusable_batches_are_named(batches, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fit(batches)


@pytest.mark.parametrize("clip", [1.0, None])
@pytest.mark.parametrize("root", [lambda w: (w * 0).sqrt(), lambda w: (w - w.detach()).sqrt()])
def test_a_bad_gradient_under_a_finite_loss_never_reaches_the_weights(root, clip):
    model = nn.Linear(1, 1)
    before = model.weight.clone()
    with pytest.raises(Diverged, match="gradient became (nan|inf) at step 1"):
        train(model, [()], lambda m, _: root(m.weight).sum(), Recipe(steps=3, clip=clip))
    assert torch.equal(model.weight, before)
