import itertools
import json

import pytest
import torch
from torch import nn

from course_lib.models import EncoderDecoder, LanguageModel, TextClassifier, VisionTransformer
from course_lib.training import (
    Diverged,
    Recipe,
    captions,
    classification,
    extrapolation,
    images,
    next_token,
    scaling,
    train,
    translation,
)
from course_lib.training.batches import shuffled_rows
from course_lib.training.engine.muon import Muon
from tests.helpers import close, randomise, tiny

CYCLE = torch.arange(600) % 7


@pytest.mark.parametrize("optimizer", ["adamw", "muon"])
def test_training_learns_and_repeats_itself(optimizer):
    def run():
        torch.manual_seed(0)
        model = LanguageModel(tiny())
        recipe = Recipe(steps=60, learning_rate=2e-2, optimizer=optimizer)
        history = train(
            model,
            next_token.batches(CYCLE, 8, 4, seed=0),
            next_token.loss,
            recipe,
            evaluate=lambda m: next_token.evaluate(m, CYCLE, 8),
            evaluations=3,
        )
        assert not model.training
        return history

    first, second = run(), run()
    assert first.losses == second.losses
    steps, losses = first.curve("loss")
    assert steps == [20, 40, 60] and losses[-1] < 0.1 < first.losses[0]


def test_keep_best_restores_the_best_weights():
    model = nn.Linear(1, 1, bias=False)
    nn.init.zeros_(model.weight)
    history = train(
        model,
        itertools.repeat(()),
        lambda m, _: -m.weight.sum(),
        Recipe(steps=10, learning_rate=1.0, warmup=0, weight_decay=0),
        evaluate=lambda m: {"distance": abs(m.weight.item() - 3)},
        keep_best="distance",
    )
    assert model.weight.item() == pytest.approx(1 + 0.9 + 0.8, abs=1e-4)
    assert history.evaluations[10]["distance"] == pytest.approx(5.5 - 3, abs=1e-4)


def test_a_nan_loss_stops_before_it_reaches_the_weights():
    model, batches = nn.Linear(1, 1), iter([(torch.ones(1),), (torch.tensor([torch.nan]),)])
    with pytest.raises(Diverged, match="step 2"):
        train(model, batches, lambda m, batch: m(*batch).sum(), Recipe(steps=5))
    assert model.weight.isfinite().all()


def test_the_schedule_warms_up_then_falls():
    assert [Recipe(steps=6, warmup=0.34).learning_rate_factor(n) for n in range(6)] == [
        0.5,
        1,
        1,
        0.75,
        0.5,
        0.25,
    ]


def test_muon_follows_torchs():
    ours = [nn.Parameter(torch.randn(shape)) for shape in [(8, 20), (8, 20), (20, 8)]]
    theirs = [nn.Parameter(p.detach().clone()) for p in ours]
    optimizers = (
        Muon(ours, 0.1, 0.1),
        torch.optim.Muon(theirs, 0.1, 0.1, adjust_lr_fn="match_rms_adamw"),
    )
    for _ in range(3):
        for a, b in zip(ours, theirs, strict=True):
            a.grad = torch.randn_like(a)
            b.grad = a.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    close(ours, theirs, 5e-3)  # torch's is in bfloat16; a step moves each entry by about 2e-2


@pytest.mark.parametrize("lengths", [None, list(range(103))])
def test_an_epoch_holds_every_row_once(lengths):
    batches = itertools.islice(shuffled_rows(103, 4, 0, lengths), 26)
    assert sorted(row for batch in batches for row in batch) == list(range(103))


def test_no_metric_depends_on_the_batch_size():
    def ids():
        return torch.randint(4, 11, (int(torch.randint(1, 9, ())),)).tolist()

    labelled, pairs = [(ids(), n % 2) for n in range(30)], [(ids(), ids()) for _ in range(30)]
    pictures = torch.randn(30, 1, 4, 4), torch.arange(30) % 3
    for task, model, data in [
        (classification, TextClassifier(tiny(), 2), labelled),
        (translation, EncoderDecoder(tiny(), translation.START), pairs),
        (images, VisionTransformer(tiny(), 4, 2, 1, 3), pictures),
    ]:
        randomise(model)
        one, *others = (task.evaluate(model, data, size) for size in (1, 7, 64))
        assert others == [pytest.approx(one, abs=1e-5)] * 2


@pytest.mark.parametrize("count", [5, 17, 30])
def test_every_held_out_token_is_scored_once(count):
    model, ids = randomise(LanguageModel(tiny())), torch.randint(11, (count,))
    expected = [
        -model(ids[None, (t - 1) // 8 * 8 : t])[0, -1].log_softmax(-1)[ids[t]]
        for t in range(1, count)
    ]
    for batch_tokens in (1, 56, 512):
        close(next_token.token_losses(model, ids, 8, batch_tokens), torch.stack(expected))


def test_bigram_loss_by_hand():
    loss = next_token.bigram_loss(torch.tensor([0, 1, 0, 1]), torch.tensor([0, 1]), 2)
    assert loss == pytest.approx(-torch.tensor(3 / 4).log().item())


def test_the_recorded_sweep_fits_lecture_17s_models():
    table = scaling.recorded()
    swept = [(run["flops"], run["width"]) for run in table["sweep"]]
    assert swept == [(flops, width) for flops, widths in scaling.SWEEP.items() for width in widths]
    for run in table["sweep"] + table["tuning"]:
        cost = run["tokens"] * captions.flops_per_token(captions.sized_config(run["width"]))
        assert cost == pytest.approx(run["flops"], rel=1e-4)
    for optimizer, rates in scaling.LEARNING_RATES.items():
        runs = [run for run in table["tuning"] if run["optimizer"] == optimizer]
        assert min(runs, key=lambda run: run["loss"])["learning_rate"] in rates[1:-1]


def test_the_recorded_table_fits_the_experiment():
    table = extrapolation.recorded()
    assert table["protocol"] == json.loads(json.dumps(extrapolation.protocol()))
    runs = [(run["scheme"], run["seed"]) for run in table["runs"]]
    assert runs == list(itertools.product(extrapolation.SCHEMES, range(3)))
