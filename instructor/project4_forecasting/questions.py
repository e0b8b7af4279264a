"""How project 4 is judged. The references are the master's solutions, and most mistakes edit them.

The cases hold places in ETTh1 and never its values, since the visible ones travel in the hand-out.
"""

import math
from functools import partial

import torch

from course_lib.grading import Manual
from course_lib.grading.authoring import (
    READY_MADE,
    arguments_unchanged,
    drawn_again,
    normal,
    sizes,
    uniform,
)
from course_lib.grading.solutions import Solutions

solutions = Solutions("project4_forecasting.ipynb")
question = partial(solutions.question, forbidden=READY_MADE)


def without(x, *places):
    x = x.clone()
    for place in places:
        x[place] = math.nan
    return x


def with_gaps(rng, x, share):
    return x.masked_fill(torch.rand(x.shape, generator=rng) < share, math.nan)


@drawn_again
def scaler_cases(rng, hidden):
    steps, (channels, train_end) = sizes(rng, 1, 11, 16)[0], sizes(rng, 2, 4, 9)
    values = 5 + 3 * normal(rng, steps, channels)
    constant, small = values.clone(), values.clone()
    constant[:train_end, 1], constant[:, 2] = 2.0, 0.1 + 1e-7 * normal(rng, steps)  # by rounding
    small[:, 0] = 5e-4 * normal(rng, steps)
    yield "a series that is all for training", {"values": values, "train_end": steps}
    yield "later steps", {"values": values, "train_end": train_end}
    yield "missing values", {"values": without(values, (0, 0), (3, 2)), "train_end": steps - 1}
    yield "a constant channel", {"values": constant, "train_end": train_end}
    yield "a channel that changes little", {"values": small, "train_end": steps}


def scaler_probe(answer, values, train_end):
    scaler, found = answer(values, train_end), {}
    for name, x in {"a batch": values[None] + 1, "a table": 2 * values[:3]}.items():
        found[f"`transform` of {name}"] = scaler.transform(x).nan_to_num(-999.0)
        found[f"`inverse` of {name}"] = scaler.inverse(x).nan_to_num(-999.0)
        found[f"the caller's `x` after the calls, for {name}"] = x
    return found | {"the caller's `values` after the call": values}


@drawn_again
def window_cases(rng, hidden):
    steps, channels = sizes(rng, 1, 30, 36)[0], sizes(rng, 1, 2, 4)[0]
    look_back, horizon = sizes(rng, 2, 4, 7) if hidden else (3, 2)

    def case(begin, end, stride, *gaps):
        values = without(normal(rng, steps, channels), *gaps)
        return {"values": values, "sizes": [begin, end, look_back, horizon, stride]}

    yield "a whole series", case(look_back, steps, 1)
    yield "a part in the middle", case(sizes(rng, 1, 9, 13)[0], 22, 1)
    yield "a part in the middle", case(12, 12 + horizon, 1)
    yield "a stride", case(11, 26, sizes(rng, 1, 3, 5)[0])
    yield "origins with too short a past", case(0, 20, look_back - 1)
    yield "origins with too short a past", case(1, 20, 1)
    yield "missing values", case(8, steps, 1, slice(10, 10 + horizon), (slice(19, 28), 0))


def window_probe(answer, values, sizes):
    past, future = answer(values, *sizes)
    return {
        "past": past.nan_to_num(-999.0),
        "future": future.nan_to_num(-999.0),
        "the caller's `values` after the call": values,
    }


@drawn_again
def fill_cases(rng, hidden):
    batch = sizes(rng, 1, 2, 3)[0] + 5 * hidden
    past = normal(rng, batch, *sizes(rng, 1, 9, 14), *sizes(rng, 1, 4, 6))
    past[0, 2, 1] = 0  # which is an observed value
    yield "single gaps", {"past": without(past, (0, 3, 1), (1, -1, 2), (1, 1, 0))}
    yield "a long gap", {"past": without(past, (0, slice(2, -1), 2))}
    yield "a gap at the start", {"past": without(past, (1, slice(2), 0))}
    yield "a gap at the start", {"past": with_gaps(rng, past, 0.4)}
    yield "a channel with no value", {"past": without(past, (0, slice(None), 2))}


@drawn_again
def seasonal_cases(rng, hidden):
    period, channels = sizes(rng, 2, 5, 9) if hidden else (4, 3)

    def case(look_back, horizon, *gaps):
        past = without(normal(rng, 2, look_back, channels), *gaps)
        return {"past": past, "horizon": horizon, "period": period}

    yield "whole periods", case(4 * period, period)
    yield "a horizon longer than the period", case(2 * period, 2 * period + 1)
    for look_back in (2 * period + 1, 3 * period - 1, period - 1):
        yield "a look-back that is no multiple of the period", case(look_back, period - 1)
    yield "missing values", case(2 * period, period, (0, 1, 0), (1, slice(2, None, period), 1))


@drawn_again
def ridge_cases(rng, hidden):
    def case(channels, penalty, *gaps):
        count, (look_back, horizon) = sizes(rng, 1, 16, 24)[0], sizes(rng, 2, 2, 7)
        past, future = (3 + normal(rng, count, steps, channels) for steps in (look_back, horizon))
        new = 5 + 2 * normal(rng, 3, look_back, channels)
        return {"past": past, "future": without(future, *gaps), "penalty": penalty, "new": new}

    yield "one channel", case(1, uniform(rng, 1, 3))
    yield "several channels, and a larger penalty", case(*sizes(rng, 1, 2, 5), uniform(rng, 9, 40))
    yield "missing values in the future", case(3, uniform(rng, 1, 3), (0, 1, 2), (7, 0, 0))


def ridge_probe(answer, past, future, penalty, new):
    return {
        "the forecast": answer(past, future, penalty)(new),
        "the caller's `past` after the call": past,
        "the caller's `future` after the call": future,
        "the input of `predict` after the call": new,
    }


@drawn_again
def revin_cases(rng, hidden):
    batch, channels = sizes(rng, 2, 10, 13) if hidden else sizes(rng, 2, 2, 4)
    steps, horizon = sizes(rng, 2, 5, 9)
    weights = [uniform(rng, 1.5, 3), uniform(rng, 0.3, 0.9)]

    def case(weights, *gaps, test="values", level=4, scale=3):
        past = without(level + scale * normal(rng, batch, steps, channels), *gaps)
        y = normal(rng, batch, horizon, channels)
        return {"past": past, "y": y, "weights": weights, "test": test}

    yield "a new module", case(None)
    yield "another gain and shift", case(weights)
    yield "missing values", case(weights, (0, 2, 1), (1, -1, 0))
    yield "a channel with no value", case(None, (0, slice(None), 1))
    yield "values that change little", case(None, level=0, scale=0.003)
    yield "two batches in turn", case(None, test="two")
    yield "a backward pass", case(weights, (0, 2, 1), (1, slice(None), 0), test="gradient")


def revin_probe(answer, past, y, weights, test):
    from course_lib.grading.probing import backward_pass

    module = answer()
    if weights:
        module.set_weights(*weights)
    if test == "gradient":

        def both_ways(y):
            x, kept = module.normalise(past)
            return x, module.denormalise(y, kept)

        return backward_pass(module, both_ways, y=y)
    x, kept = module.normalise(past)
    if test == "two":
        module.normalise(past * 2)
    return {
        "normalise": x,
        "denormalise": module.denormalise(y, kept),
        "the caller's `past` after the call": past,
        "the caller's `y` after the call": y,
    }


@drawn_again
def patch_cases(rng, hidden):
    size, count = sizes(rng, 1, 6, 9)[0] if hidden else 5, sizes(rng, 1, 2, 4)[0]
    stride = sizes(rng, 1, 3, size - 1)[0]
    for situation, steps, each_stride in [
        ("patches that tile the past", count * size, size),
        ("patches that tile the past", size, stride),
        ("patches that overlap", size + count * stride, stride),
        ("patches that overlap", size + count, 1),
        ("a past that needs padding", size + count * stride + 1, stride),
        ("a past that needs padding", count * size - 1, size),
    ]:
        batch, channels = sizes(rng, 2, 1, 4)
        past = normal(rng, batch, steps, channels)
        yield situation, {"past": past, "size": size, "stride": each_stride}


def model_cases(rng, hidden):
    """There are more patches than heads, so that the check knows the attention weights' axes."""

    def case(test, patches, overlap=0, spare=0):
        size, horizon = sizes(rng, 1, 13, 15)[0] if hidden else 9, sizes(rng, 1, 37, 47)[0]
        width, heads, layers = (24, *sizes(rng, 2, 3, 4)) if hidden else (16, 2, 2)
        look_back = size + (patches - 1) * (size - overlap) - spare
        return {
            "past": normal(rng, 2, look_back, sizes(rng, 1, 3, 5)[0]),
            "settings": [look_back, horizon, size, size - overlap, width, heads, layers],
            "patches": patches,
            "test": test,
        }

    first = "an ordinary batch"
    yield first, case("shape", 7, 2, 1)
    yield first, case("shape", 1)
    yield first, case("attention", 7)
    yield "a look at the attention weights", case("weights", 11, 10 if hidden else 6, 2)
    yield "a look at the attention weights", case("weights", 5, 1)
    yield "the same patches in another order", case("order", 7)
    yield "another level and scale", case("units", 5, 2, 1)
    yield "one channel of one window alone", case("alone", 5, 2)
    yield "missing values", case("missing", 5, 2, 1)
    yield "a backward pass", case("trained", 5, 2)
    yield "a window and its negative", case("nonlinear", 5, 2)
    yield "zeros in the blocks' matrices", case("residual", 5, 2)


def model_probe(answer, past, settings, patches, test):
    from course_lib.grading.attention_probing import attention_in
    from course_lib.grading.probing import backward_pass

    model = answer(*settings).eval()
    for parameter in model.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    if test in ("attention", "weights", "order"):
        one = past[:1, :, :1]
        other = past[1:, :, :1]
        if test == "order":
            other = one.unflatten(1, (patches, -1))[:, [2, 0, 5, 1, 6, 4, 3]].flatten(1, 2)
        return [attention_in(lambda x=x: model(x.clone())) for x in (one, other)]
    if test == "trained":
        shallow = answer(*settings[:-1], settings[-1] - 1).eval()
        shallow(past).sum().backward()
        kinds = (torch.nn.Linear, torch.nn.LayerNorm)
        parts = [m for m in model.modules() if type(m) in kinds or hasattr(m, "normalise")]
        return [
            *backward_pass(model, lambda: model(past)).values(),
            sum(p.numel() for p in shallow.parameters() if p.grad is not None),
            all(p.requires_grad for part in parts for p in part.parameters()),
            [p.numel() for p in model.parameters()],
        ]
    if test == "missing":
        past[0, 4:9, 1] = past[1, -1, 0] = math.nan
    if test in ("units", "missing"):
        return [model(3 * past + 50), 3 * model(past) + 50]
    if test == "alone":
        return [model(past[1:, :, 2:3]), model(past)[1:, :, 2:3]]
    if test == "residual":  # the embedding and the head are known by their shapes
        for parameter in (each for each in model.parameters() if each.squeeze().ndim > 1):
            if not {settings[1], settings[2]} & set(parameter.shape):
                parameter.data.zero_()
        return [model(past), model(past.flip(1))]
    if test == "nonlinear":
        past = (past - past.mean(1, keepdim=True)) / past.std(1, keepdim=True)
        return [model(past) + model(-past), model(past.flip(0)) + model(-past.flip(0))]
    return [model(past), past]


def model_verdict(found, past, settings, patches, test):
    from course_lib.grading.attention_probing import NO_ATTENTION

    _, horizon, _, _, width, heads, layers = settings
    if test in ("attention", "weights", "order"):
        if not found[0]["maps"]:
            return NO_ATTENTION
        one, other = (torch.cat([m.flatten() for m in f["maps"]]).sort().values for f in found)
        is_same = torch.allclose(one, other, rtol=0, atol=1e-5)
        if test == "attention":
            return "the attention weights do not depend on the window" if is_same else None
        if test == "order":
            return "attention cannot tell where a patch is" if is_same else None
        # A block may add a token of its own to the patches.
        maps = {tuple(m.flatten().tolist()) for m in found[0]["maps"] if len(m) - patches in (0, 1)}
        miscount = "there are not `layers` times `heads` different maps of (patches, patches)"
        return found[0]["fault"] or (miscount if len(maps) != heads * layers else None)
    if test == "trained":
        trained, are_right, with_a_block_fewer, none_is_frozen, counts = found
        if trained - with_a_block_fewer <= width * (4 * width + 8):
            return "a block has too few trained parameters for attention and a feed-forward layer"
        if not (are_right and none_is_frozen):
            return "a layer is frozen, or a part of its gradient is cut off"
        has_head = any(n * width * horizon in counts for n in (patches, patches + 1))
        return None if has_head else "no head reads all the hidden states of all the patches"
    if test in ("shape", "missing"):
        if found[0].shape != (len(past), horizon, past.shape[2]):
            return "the forecast does not have the shape (batch, horizon, channels)"
        if not found[0].isfinite().all():
            return "the forecast has NaN"
    if test == "shape":
        return None if found[1].equal(past) else "the caller's `past` has changed"
    is_same = torch.allclose(*found, atol=5e-3)
    if test == "nonlinear":
        return "the model acts as a linear one" if is_same else None
    if test == "residual":
        return "no residual connection carries the patches to the head" if is_same else None
    if test == "alone":
        return None if is_same else "the forecast depends on the other channels or windows"
    return None if is_same else "the forecast does not follow the level and scale of its window"


def train_cases(rng, hidden):
    every = sizes(rng, 1, 3, 4)[0] if hidden else 2

    def case(pulls, patience=9, target=1.0, dropout=0.0, gaps=(), rate=0.1):
        """Before each measurement, the batches pull the model's factor towards one of `pulls`."""

        def pair(factor):
            past = 1 + normal(rng, 4, 2, 2) / 20
            return [past, without(factor * past, *gaps)]

        return {
            "batches": [pair(pull) for pull in [*pulls, 0] for _ in range(every)],
            "validation": pair(target),
            "settings": [every * len(pulls), every, patience, dropout, rate],
        }

    yield "a few steps", case([4, 4, 4], target=4)
    yield "missing values in the future", case([1, 1], gaps=[(0, 1, 1), (2, 0, 0)])
    yield "a model that behaves differently in training mode", case([1, 1], dropout=0.2)
    yield "a validation loss that rises", case([1, 2, 3, 1.5], target=0.1, rate=0.5)
    yield "too little patience", case([1] * 8, patience=2, target=0.1)
    # The loss falls, rises, reaches a new best, rises, and then falls without reaching it.
    pulls = [3, 5, 2, 7, 5, 4, 3, 1]
    yield "too little patience", case(pulls, patience=3, rate=0.9)
    yield "too little patience", case([1] * 5, patience=1, rate=0.0)
    # The loss falls by less than 1e-5 each time, and each of those is still a new best.
    yield "too little patience", case([1] * 5, patience=2, rate=1e-6)


def train_probe(answer, batches, validation, settings):
    steps, every, patience, dropout, rate = settings

    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.factor = torch.nn.Parameter(torch.zeros(2))

        def forward(self, past):
            return past * self.factor * (1 - dropout * self.training)

    model = Model().eval()
    sgd = torch.optim.SGD(model.parameters(), rate)
    losses = answer(model, sgd, iter(batches).__next__, validation, steps, every, patience)
    if model.factor.isnan().any():
        return "NaN in the model's weights"
    return {
        "validation losses": list(map(float, losses)),
        "the final weight": model.factor,
        "the caller's batches after the call": [batches[0], validation],
    }


@drawn_again
def backtest_cases(rng, hidden):
    first, channels = sizes(rng, 1, 11, 15)[0] if hidden else 10, sizes(rng, 1, 2, 4)[0]
    horizon, look_back = sorted(sizes(rng, 2, 5, 10)) if hidden else (3, 4)

    def case(steps, refit, *gaps):
        values = without(normal(rng, first + steps, channels), *gaps)
        return {"values": values, "settings": [first, look_back, horizon, refit]}

    yield "a refit at every origin", case(5 * horizon - 1, 1)
    yield "a last horizon that just fits", case(4 * horizon, 1)
    for refit in (horizon, 2, 20):
        yield "fewer refits", case(9 * horizon + 1, refit)
    yield "missing values", case(4 * horizon + 1, 1, (first + 1, 0), (first + horizon, 1))


def backtest_probe(answer, values, settings):
    lengths = []

    def fit(history):
        lengths.append(len(history))
        level = history.nanmean(dim=0)
        return lambda past: past.nan_to_num()[:, -settings[2] :] + past.nansum() / 5 + level

    found = answer(fit, values, *settings)
    return {
        "the lengths of the histories given to `fit`": lengths,
        "the errors": found,
        "the caller's `values` after the call": values,
    }


def sample_cases(rng, hidden):
    origins = 11_520 + torch.randperm(2880 - 48, generator=rng)[:300]
    case = {"seed": int(torch.randint(2**31, (), generator=rng)), "origins": origins.tolist()}
    disguise = {"units": normal(rng, 2, 7), "channels": sizes(rng, 7, 0, 6)}
    first_hour = 96 if hidden else 0  # the function must work for any length of the history
    yield "the ratio to seasonal naive", case | disguise | {"first_hour": first_hour}


def fit_probe(answer, seed, origins, units, channels, first_hour):
    from course_lib.datasets import series
    from course_lib.grading.attention_probing import fit_and_predict

    table = series.ett("ETTh1").standardised().T[:, channels] * units[0].exp() + 10 * units[1]
    lost = torch.rand(table.shape, generator=torch.Generator().manual_seed(seed)) < 0.05
    table = table.masked_fill(lost, math.nan)
    rows = torch.tensor(origins)[:, None] + torch.arange(-168, 0)
    found = fit_and_predict(
        lambda: answer(table[first_hour:8640].clone(), 168, 48, 300),
        lambda forecaster, _: forecaster(table[rows]).tolist(),
    )
    return found | {k: torch.tensor(found[k]) for k in ("predictions", "shuffled") if found[k]}


def ratio_to_naive(found, seed, origins, units, channels, first_hour):
    from course_lib.datasets import series
    from course_lib.grading.attention_probing import NOT_FROM_PARAMETERS

    table = series.ett("ETTh1").standardised().T[:, channels]
    both = table[torch.tensor(origins)[:, None] + torch.arange(-24, 48)]
    truth, naive = both[:, 24:], both[:, :24].repeat(1, 2, 1)
    if found["predictions"].shape != truth.shape:
        return "the forecast does not have the shape (batch, horizon, channels)"

    def ratio(forecast):
        forecast = (forecast - 10 * units[1]) / units[0].exp()
        return (forecast - truth).square().mean() / (naive - truth).square().mean()

    measure = ratio(found["predictions"])
    if not measure <= 1.1:
        return measure
    is_unmoved = found["shuffled"] is not None and ratio(found["shuffled"]) < 1.1 * measure + 0.01
    return found["fault"] or (NOT_FROM_PARAMETERS if is_unmoved else measure)


MODEL_CHOICES = {
    "past.detach()": "The past is data, and needs no gradient.",
    **dict.fromkeys(
        ["0.02 /", "0.02 +", "0.04 *", "Parameter(torch.randn", "width)).requires_grad_(False)"],
        "The kind of position embedding is the student's choice: any start, trained or fixed.",
    ),
    **dict.fromkeys(
        ["- self.positions", "x - self.output", "x - self.mlp"],
        "It is the same model, with the signs of some parameters reversed.",
    ),
    **dict.fromkeys(
        ["k.mT * math", "k.mT).softmax", "k.mT / q.shape", "sqrt(8)", "sqrt(q.shape[-2])"],
        "The text leaves the scale of the scores to the student.",
    ),
    "nn.ReLU()": "The activation is a detail of the block, which the text leaves to the student.",
    "x + mixed": "The output projection is a detail of the block, too.",
}
QUESTIONS = [
    question(
        "Scaler",
        5,
        {
            "The steps from `train_end` on must not count. That is a leak.": ("[:train_end]", ""),
            "Divide the variance by n. torch's `std` divides by n - 1 unless you say otherwise.": (
                "nanmean(dim=0).sqrt()",
                "nansum(dim=0).div((~known.isnan()).sum(0) - 1).sqrt()",
            ),
            "A missing value is not 0: leave it out.": (
                "[:train_end]",
                "[:train_end].nan_to_num()",
            ),
            "A constant channel gets a standard deviation of 1.": ("1e-6, 1.0", "1e-6, 1e-6"),
            "After rounding, a constant channel's standard deviation may be just above 0.": (
                "> 1e-6",
                "> 0",
            ),
        },
        [[("self.std.where(self.std > 1e-6, 1.0)", "self.std + (self.std < 1e-6)")]],
        cases=scaler_cases,
        probe=scaler_probe,
        accepted={"self.std >= 1e-06": "It differs only at a standard deviation of exactly 1e-6."},
    ),
    question(
        "make_windows",
        7,
        {
            "The last future may end exactly at `end`.": ("horizon + 1", "horizon"),
            "The future must lie before `end`, or it reaches into the next part.": (
                "end - horizon + 1",
                "min(end, len(values) - horizon + 1)",
            ),
            "The past may reach back before `begin`.": (
                ">= look_back]",
                ">= max(look_back, begin + look_back * (begin > look_back))]",
            ),
            "A negative index counts from the end of the series, which is the future.": (
                "origins[origins >= look_back]",
                "origins",
            ),
            "Leave out a window only if its whole future is missing.": (
                ".all(dim=1)",
                ".any(dim=1)",
            ),
        },
        [
            [
                (
                    "origins[origins >= look_back]",
                    "torch.tensor([o for o in origins.tolist() if o >= look_back])",
                )
            ]
        ],
        cases=window_cases,
        probe=window_probe,
    ),
    question(
        "fill_forward",
        5,
        {
            "In a long gap, the step before is missing too. Use the latest observed one.": (
                "(steps * ~past.isnan()).cummax(dim=1).values",
                "(steps - past.isnan().long()).clamp(min=0)",
            ),
            "With no earlier value, use 0.": (".nan_to_num(0.0)", ""),
            "Return a new tensor, and leave `past` as it is.": (
                "past.gather(1, latest).nan_to_num(0.0)",
                "past.copy_(past.gather(1, latest).nan_to_num(0.0))",
            ),
        },
        [[("steps * ~past.isnan()", "torch.where(past.isnan(), 0, steps)")]],
        cases=fill_cases,
        probe=arguments_unchanged,
    ),
    question(
        "seasonal_mean",
        5,
        {
            "Count the periods back from the end of the past, not from its start.": (
                "-past.shape[1] % period, 0)",
                "0, -past.shape[1] % period)",
            ),
            "The incomplete period at the start counts too.": (
                "-past.shape[1] % period",
                "-(past.shape[1] % period)",
            ),
            "A missing value is not 0: leave it out of the mean.": (
                "F.pad(past,",
                "F.pad(past.nan_to_num(),",
            ),
        },
        [
            [
                (
                    "profile[:, torch.arange(horizon) % period]",
                    "profile.repeat(1, horizon, 1)[:, :horizon]",
                )
            ]
        ],
        cases=seasonal_cases,
        probe=arguments_unchanged,
    ),
    question(
        "fit_ridge",
        6,
        {
            "Subtract the mean of the past from the future too.": (
                "(part - level)",
                "(part - level * (part is past))",
            ),
            "Add the mean back to the forecast.": (" + mean", ""),
            "Leave out only the channel whose future has a gap, not the whole window.": (
                "~Y.isnan().any(dim=1)",
                "~future.isnan().flatten(1).any(1).repeat_interleave(past.shape[2])",
            ),
            "The penalty is not multiplied by the number of examples.": (
                "penalty *",
                "penalty * len(X) *",
            ),
        },
        [[(".double()", "")]],
        cases=ridge_cases,
        probe=ridge_probe,
        accepted=dict.fromkeys(
            ["(new + mean)", "W.T @ (new)"],
            "Each row of X sums to 0, so each column of W does, and W ignores the level.",
        ),
    ),
    question(
        "RevIN",
        7,
        {
            "Each window has its own statistics: average over the steps only.": (
                "dim=1",
                "dim=(0, 1)",
            ),
            "Undo the steps in reverse order: the shift first, and then the gain.": (
                "(y - self.shift) / self.gain",
                "(y / self.gain - self.shift)",
            ),
            "A missing value counts as the mean, so it becomes the shift, not 0.": (
                "+ self.shift, (",
                "+ self.shift * ~past.isnan(), (",
            ),
            "Replace the NaNs before you multiply by the gain.": (
                "self.gain * ((past - mean) / std).nan_to_num(0.0)",
                "(self.gain * ((past - mean) / std)).nan_to_num(0.0)",
            ),
        },
        [[("torch.ones(())", "torch.ones(1)")]],
        cases=revin_cases,
        probe=revin_probe,
    ),
    question(
        "make_patches",
        4,
        {
            "Without padding, `unfold` drops the latest steps.": (
                "(size - past.shape[1]) % stride",
                "0",
            ),
            "Pad on the left.": (
                "((size - past.shape[1]) % stride, 0)",
                "(0, (size - past.shape[1]) % stride)",
            ),
            "Pad with zeros.": ("stride, 0))", 'stride, 0), mode="replicate")'),
        },
        [[(".unfold(-1, size, stride)", ".unfold(2, size, stride).contiguous()")]],
        cases=patch_cases,
        probe=arguments_unchanged,
    ),
    question(
        "PatchTransformer",
        9,
        {
            "Denormalise the forecast with the statistics of the same window.": (
                "self.revin.denormalise(self.head(self.blocks(tokens).flatten(2)).mT, statistics)",
                "self.head(self.blocks(tokens).flatten(2)).mT",
            ),
            "A `reshape` in place of a transpose mixes the channels. So can a norm.": (
                ".flatten(2)).mT",
                ".flatten(2)).reshape(len(past), -1, past.shape[2])",
            ),
            "Are all the blocks registered, in an `nn.ModuleList` or `nn.Sequential`, and used?": (
                "range(layers)",
                "range(1)",
            ),
            "Each patch takes a weighted mean of all the patches' values. Does that reach the"
            " residual connection?": ("self.output(mixed.", "self.output(v."),
            "The softmax runs over the keys, which are the last axis of `q @ k.mT`.": (
                "softmax(dim=-1)",
                "softmax(dim=-2)",
            ),
            "Add a different position embedding to each patch, before the blocks.": (
                " + self.positions",
                "",
            ),
        },
        [[("self.blocks(tokens)", "F.dropout(self.blocks(tokens), 0.1, self.training)")]],
        cases=model_cases,
        probe=model_probe,
        verdict=model_verdict,
        accepted=MODEL_CHOICES,
    ),
    question(
        "train",
        8,
        {
            "Select the observed values before you subtract. `nanmean` of the squares gives a NaN"
            " gradient.": (
                "F.mse_loss(model(past)[observed], future[observed])",
                "(model(past) - future).square().nanmean()",
            ),
            "A missing value is not 0: leave it out of the loss.": (
                "model(past)[observed], future[observed]",
                "model(past), future.nan_to_num()",
            ),
            "Switch to evaluation mode before you validate.": ("model.eval()", "pass"),
            "`state_dict()` does not copy the tensors. Keep a deep copy of the best one.": (
                "copy.deepcopy(model.state_dict())",
                "model.state_dict()",
            ),
            "Stop at the `patience`-th measurement without a new best.": (
                ">= patience",
                "> patience",
            ),
        },
        [[("loss_on(*validation).item()", "loss_on(*validation)")]],
        cases=train_cases,
        probe=train_probe,
        accepted={"torch.enable_grad()": "Recording gradients in validation costs only memory."},
    ),
    question(
        "backtest",
        8,
        {
            "`fit` must see only the steps before the origin.": (
                "values[:origin]",
                "values[: origin + 1]",
            ),
            "The past ends just before the origin.": (
                "origin - look_back : origin]",
                "origin - look_back + 1 : origin + 1]",
            ),
            "The last horizon may end exactly at the end of the series.": (
                "horizon + 1",
                "horizon",
            ),
            "`refit` counts origins, not steps.": ("number % refit", "(origin - first) % refit"),
        },
        [[("torch.tensor(errors)", "torch.tensor(errors).double()")]],
        cases=backtest_cases,
        probe=backtest_probe,
    ),
    question(
        "fit_transformer",
        11,
        {
            "A ratio near 1.5 is what forecasting the window's mean gives. Does the validation loss"
            " fall? If the ratio is far larger, are the forecasts in the original units?": (
                "    return fit_model(",
                "    steps = 1\n    return fit_model(",
            )
        },
        cases=sample_cases,
        probe=fit_probe,
        verdict=ratio_to_naive,
        bands={1.1: 0.5, 0.92: 1},
        max_steps=300,
        seconds=50,
        too_good=0.6,
        off_limits=["ett", "ETTh1.csv"],
        accepted=dict.fromkeys(
            ["off by one", "another value", "another function", "a step left out"],
            "The sizes and settings are the student's choice, and these reach the ratio.",
        )
        | dict.fromkeys(
            ["look_back = 168", "horizon = 48", "steps = 300"],
            "The text says that the grader passes this value.",
        )
        | {"8640 * 9": "It holds out a slightly shorter part."},
    ),
    Manual(
        name="comparison",
        points=6,
        rubric="2 points: four forecasters on both series, at the same origins. 1: no leak in the"
        " scaling or the filling. 2: means, times, differences and standard errors. 1: the plot.",
    ),
    Manual(
        name="verdict",
        points=6,
        rubric="Mark the reasoning from their own figures. 1 point for each series, and 1 each for"
        " the standard errors, the costs, the paired differences, and a limit.",
    ),
    Manual(
        name="ablation",
        points=5,
        rubric="2 points: only RevIN changes. 2: three seeds, on both series. 1: the deviations.",
    ),
    Manual(name="ablation_reading", points=3, rubric="A wrong prediction loses nothing."),
    Manual(name="leak", points=2, rubric="1 point for a centred average, 1 for the four errors."),
    Manual(name="leak_reading", points=3, rubric="1 point for each of the three answers."),
]
