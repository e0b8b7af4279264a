import math
from dataclasses import replace

import pytest
import torch
from transformers import AutoformerConfig
from transformers.models.autoformer.modeling_autoformer import AutoformerSeriesDecompositionLayer

from course_lib import load_pretrained, save_model
from course_lib.datasets import series
from course_lib.errors import Unavailable
from course_lib.models.forecasters import (
    DLinear,
    Linear,
    NLinear,
    PatchTST,
    Repeat,
    StepTransformer,
    moving_average,
)
from course_lib.training import forecasting
from course_lib.training.recipes.forecast import find_period
from tests.helpers import OneDevice, close, tiny

COUNTING = series.Series("counting", torch.arange(40.0).double()[None], ("n",), (20, 30))
WAVES = series.generated("waves", 1, 0.01, seed=0)
MODELS = {
    "Repeat": lambda: Repeat(32, 5, 3),
    "Linear": lambda: Linear(32, 5),
    "NLinear": lambda: NLinear(32, 5),
    "DLinear": lambda: DLinear(32, 5),
    "steps": lambda: StepTransformer(tiny(), 32, 5, 3),
    "patches": lambda: PatchTST(tiny(norm="batch", position="learned"), 32, 5),
}


@pytest.mark.parametrize(
    ("part", "first", "last"), [("train", 4, 19), ("validation", 20, 29), ("test", 30, 39)]
)
def test_windows_are_views_whose_futures_fill_their_own_part(part, first, last):
    cut, (mean, spread) = forecasting.windows(COUNTING, part, 4, 3), COUNTING.scale()
    steps = (torch.cat([cut.past, cut.future], -1) * spread + mean).round()[:, 0]
    assert steps[0].tolist() == list(range(first - 4, first + 3)) and steps[-1, -1] == last
    assert cut.past.untyped_storage().nbytes() == 40 * 4


def test_the_scale_knows_only_training_and_survives_a_constant():
    changed = replace(COUNTING, values=COUNTING.values.index_fill(1, torch.arange(20, 40), 1e6))
    close(changed.scale(), (torch.tensor([[9.5]]), torch.tensor([[math.sqrt(399 / 12)]])))
    assert replace(COUNTING, values=COUNTING.values * 0 + 0.1).standardised().abs().max() < 1e-9


def test_errors_do_not_depend_on_the_batch_size(monkeypatch):
    cut, model = forecasting.windows(WAVES, "validation", 32, 5), MODELS["patches"]().eval()
    error = model(cut.past) - cut.future
    for rows in (7, 64, 10_000):
        monkeypatch.setattr(forecasting, "VALUES_AT_ONCE", rows * 3 * 37)
        close(
            list(forecasting.evaluate(model, cut).values()),
            [error.square().mean().item(), error.abs().mean().item()],
        )


@pytest.mark.parametrize("kind", [Linear, NLinear, DLinear])
def test_the_closed_form_has_no_gradient_left(kind):
    cut = forecasting.windows(WAVES, "train", 32, 5)
    model = forecasting.solve(kind(32, 5), cut)
    forecasting.loss(model, (cut.past, cut.future)).backward()
    assert max(p.grad.abs().max() for p in model.parameters()) < 1e-5


def test_the_trend_is_autoformers():
    x = torch.randn(2, 3, 40)
    close(
        moving_average(x),
        AutoformerSeriesDecompositionLayer(AutoformerConfig(moving_average=25))(x.mT)[1].mT,
    )


def test_patchtst_has_42_tokens_and_follows_each_channels_level_and_scale():
    model, x = PatchTST(tiny(), 336, 5).eval(), torch.randn(2, 3, 336)
    assert model.config.max_length == 42
    close(model(x * 7 + 3), model(x) * 7 + 3, 1e-3)
    close(model(x[:, 1:2]), model(x)[:, 1:2])


@pytest.mark.parametrize("name", MODELS)
def test_a_forecaster_loads_again_and_stays_on_its_device(name, tmp_path):
    model, x = MODELS[name]().eval(), torch.randn(2, 3, 32)
    save_model(model, tmp_path)
    close(load_pretrained(tmp_path)(x), model(x))
    model, x = model.to("meta").train(), x.to("meta").requires_grad_()
    with OneDevice():
        model(x).sum().backward()
    assert x.grad.is_meta


def test_seasons_are_found_and_repeated():
    assert Repeat(5, 4, 3)(torch.arange(5.0)).tolist() == [2, 3, 4, 2]
    assert find_period(WAVES.standardised(), 336) == 24
    assert find_period(COUNTING.standardised(), 10) == 1


@pytest.mark.long
@pytest.mark.parametrize("name", ["ETTh1", "ETTh2"])
@pytest.mark.parametrize("horizon", [96, 192, 336, 720])
def test_repeat_matches_the_paper_with_the_last_batch_dropped(name, horizon):
    try:
        cut = forecasting.windows(series.ett(name), "test", 336, horizon)
    except Unavailable:
        pytest.skip("no mirror")
    errors = forecasting.evaluate(Repeat(336, horizon), cut[: len(cut) // 32 * 32])
    assert list(errors.values()) == pytest.approx(
        series.published_errors()[name, horizon, "Repeat"], abs=0.001
    )
