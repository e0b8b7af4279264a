"""Homework 7: cases, reference answers and known mistakes."""

import torch
from torch import nn
from torch.nn import functional as F

from course_lib.grading import Question
from course_lib.grading.authoring import drawn_again, integer, mistakes, normal, sizes, uniform

# 1. Linear attention that forgets


@drawn_again
def decay_cases(rng, hidden):
    def case(decay, carried, shape=None):
        length, features, width = shape or sizes(rng, 3, 2, 9 if hidden else 5)
        query, key = normal(rng, 2, length, features)
        state = carried * normal(rng, features, width)
        value = normal(rng, length, width)
        return {"query": query, "key": key, "value": value, "state": state, "decay": decay}

    yield "no decay and an empty state", case(1.0, carried=0)
    yield "a decay", case(uniform(rng, 0.5, 0.9), carried=0)
    yield "a state from an earlier chunk", case(uniform(rng, 0.5, 0.9), carried=1)
    yield "a state from an earlier chunk", case(uniform(rng, 0.5, 0.9), carried=1, shape=(1, 3, 2))
    # This is long enough for a negative power to overflow in float64 too.
    shape = (integer(rng, 140, 160), 2, 1)
    yield "a strong decay over a long chunk", case(uniform(rng, 0.002, 0.004), 1, shape)


def decayed_chunk(query, key, value, state, decay, bug=None):
    if bug == "overflow":
        powers = decay ** torch.arange(len(query))[:, None]
        inner = (
            query @ key.T * (powers / powers.T) * torch.ones_like(powers @ powers.T).tril()
        ) @ value
        return (
            inner + decay * powers * (query @ state),
            decayed_chunk(query, key, value, state, decay)[1],
        )
    outputs, given = [], state
    for i, (q, k, v) in enumerate(zip(query, key, value, strict=True)):
        faded = state if bug == "old state" and i == 0 else decay * state
        state = faded + torch.outer(k, v) * (decay if bug == "own token" else 1)
        outputs.append(q @ (faded if bug == "read first" else state))
    return torch.stack(outputs), given + key.T @ value if bug == "unfaded" else state


def decayed_in_logarithms(query, key, value, state, decay):
    ages = (torch.arange(len(query))[:, None] - torch.arange(-1, len(query))).double()
    weights = torch.where(ages >= 0, ages * torch.tensor(decay).log(), -torch.inf).exp().float()
    states = torch.einsum(
        "ij,jfw->ifw", weights, torch.cat([state[None], key[..., None] * value[:, None]])
    )
    return torch.einsum("if,ifw->iw", query, states), states[-1]


DECAYED_CHUNK = Question(
    name="decayed_chunk",
    points=4,
    cases=decay_cases,
    reference=decayed_chunk,
    alternatives=[decayed_in_logarithms],
    forbidden=[
        f"course_lib.layers.efficient.causal.{name}"
        for name in ("chunked", "chunks_together", "recurrent")
    ],
    mistakes=mistakes(
        decayed_chunk,
        {
            "read first": "A token reads the state after writing to it, so it sees itself.",
            "own token": "A token's own key and value have not faded at all: the power is i - j.",
            "old state": "By the chunk's first token, the old state has already faded once.",
            "unfaded": "In the state that you return, each token has faded by its own age.",
            "overflow": "Negative powers overflow, and infinity times 0 is NaN. Never form them.",
        },
    ),
    accepted={
        "clamp(min=-1)": "`tril` replaces the negative powers by 0, even infinite ones.",
        "(decay ** (steps[:, None] - steps)).tril()": (
            "`tril` replaces the negative powers by 0, even infinite ones."
        ),
    },
)

# 2. Trend, season, remainder


@drawn_again
def season_cases(rng, hidden):
    def case(channels, periods, unfinished=False):
        period = 2 * integer(rng, 2, 5) + 1 if hidden else 3
        steps = periods * period + unfinished * integer(rng, 1, period - 1)
        return {"x": 3 + normal(rng, channels, steps).cumsum(dim=1), "period": period}

    yield "one channel and whole periods", case(1, integer(rng, 3, 5))
    yield "several channels", case(integer(rng, 3, 5) if hidden else 2, 3)
    yield "several channels", case(2, 1)
    yield "a period left unfinished", case(1, 3, unfinished=True)
    yield "a period left unfinished", case(3, 1, unfinished=True)


def decompose(x, period, bug=None):
    steps = x.shape[1]
    near = (
        torch.arange(steps)[:, None]
        + torch.arange(period)
        - (period - 1 if bug == "trailing" else period // 2)
    )
    inside = (near >= 0) & (near < steps) if bug == "zeros" else 1
    trend = (x[:, near.clamp(0, steps - 1)] * inside).mean(dim=-1)
    phases = F.one_hot(torch.arange(steps) % period).float()
    counts = -(-steps // period) if bug == "counts" else phases.sum(dim=0)
    means = (x if bug == "with trend" else x - trend) @ phases / counts
    season = (means - (0 if bug == "not centred" else means.mean(dim=1, keepdim=True))) @ phases.T
    return trend, season, x - trend - season


def decompose_by_pooling(x, period):
    ends = [x[:, :1].expand(-1, period // 2), x, x[:, -1:].expand(-1, period // 2)]
    slow = F.avg_pool1d(torch.cat(ends, dim=1), period, stride=1)
    folded = F.pad(x - slow, (0, -x.shape[1] % period), value=torch.nan).view(len(x), -1, period)
    shape = folded.nanmean(dim=1)
    wave = (shape - shape.mean(dim=1, keepdim=True)).repeat(1, folded.shape[1])[:, : x.shape[1]]
    return slow, wave, x - (slow + wave)


DECOMPOSE = Question(
    name="decompose",
    points=3,
    cases=season_cases,
    reference=decompose,
    alternatives=[decompose_by_pooling],
    forbidden=["course_lib.models.forecasters.moving_average"],
    mistakes=mistakes(
        decompose,
        {
            "zeros": "Padding with zeros drags both ends of the trend towards 0.",
            "trailing": "The average is centred: it reaches equally far both ways.",
            "with trend": "Take the trend out before you average the season.",
            "not centred": "The season's means must be shifted to add up to zero.",
            "counts": "In an unfinished period, the later phases occur once less often.",
        },
    ),
)

# 3. An error with no units


@drawn_again
def mase_cases(rng, hidden):
    def case(scales, period, repeating=None):
        steps, horizon = (integer(rng, 25, 40), integer(rng, 9, 12)) if hidden else (15, 6)
        values = torch.tensor(scales)[:, None] * normal(rng, len(scales), steps + horizon)
        history, truth = values.split([steps, horizon], dim=1)
        if repeating is not None:
            history[repeating] = normal(rng, period)[torch.arange(steps) % period]
        errors = torch.tensor(scales)[:, None].sqrt() * normal(rng, len(scales), horizon)
        return {"history": history, "truth": truth, "forecast": truth + errors, "period": period}

    period = integer(rng, 5, 8) if hidden else 4
    yield "one channel", case([2.0], 1)
    yield "a season", case([2.0], period)
    yield "channels of different sizes", case([0.2, 9.0], 1)
    yield "channels of different sizes", case([3.0, 0.04, 1.0], period)
    yield "a constant channel", case([1.0, 0.5], 1, repeating=1)
    yield "a constant channel", case([1.0, 2.0, 0.5], period, repeating=0)
    # A divisor of about 4e-5 is not zero. A guard against rounding, such as 1e-8, still passes.
    small = case([1.0, 1.0, 1.0], period)
    for name in ("history", "truth", "forecast"):
        small[name][1] *= 4e-5
    yield "channels of different sizes", small


def mase(history, truth, forecast, period, bug=None):
    source, lag = truth if bug == "on the test" else history, 1 if bug == "lag" else period
    changes = (source - source.roll(lag, 1))[:, lag:].abs()
    scales, errors = changes.mean(dim=1), F.l1_loss(forecast, truth, reduction="none").mean(dim=1)
    if bug == "pooled":
        return (errors.sum() / scales.sum()).item()
    ratios = [e / s for e, s in zip(errors, scales, strict=True) if s or bug == "infinite"]
    return (sum(ratios) / (len(scales) if bug == "counted" else len(ratios))).item()


def mase_by_nanmean(history, truth, forecast, period):
    scales = history.unfold(1, period + 1, 1)[..., ::period].diff().abs().mean(dim=1)
    return ((forecast - truth).abs() / scales.masked_fill(scales == 0, torch.nan)).nanmean()


MASE = Question(
    name="mase",
    points=3,
    cases=mase_cases,
    reference=mase,
    alternatives=[mase_by_nanmean],
    mistakes=mistakes(
        mase,
        {
            "on the test": "The divisor comes from the history, not from the test.",
            "lag": "The divisor compares values one period apart, not one step.",
            "pooled": "Scale each channel before you average, or the largest decides everything.",
            "infinite": "A constant channel has a divisor of zero. Leave it out.",
            "counted": "A channel that is left out does not count as a perfect one.",
        },
    ),
)

# 4. Several starting dates


@drawn_again
def origin_cases(rng, hidden):
    horizon, folds = (integer(rng, 6, 20), integer(rng, 4, 6)) if hidden else (5, 3)
    gap, steps = integer(rng, 1, 4), 9 * horizon + integer(rng, 1, 4)
    usual = {"steps": steps, "horizon": horizon, "folds": folds, "gap": 0, "window": None}
    yield "a growing training part", usual
    yield "a growing training part", usual | {"horizon": 1}
    yield "a gap", usual | {"gap": gap}
    yield "a sliding window", usual | {"gap": gap, "window": 7 * horizon}
    yield "a sliding window", usual | {"window": horizon - 1}
    yield "a sliding window", usual | {"gap": gap, "window": horizon}
    yield "too many folds", usual | {"steps": 4 * horizon + gap, "folds": 6, "gap": gap}
    yield "too many folds", usual | {"steps": 4 * horizon + gap - 1, "folds": 7, "gap": gap}


def rolling_origins(steps, horizon, folds, gap, window, bug=None):
    found = []
    for back in range(folds):
        stop = steps - back * horizon
        end = stop - horizon - (0 if bug == "no gap" else gap)
        begin = end - window if window else 0
        begin = begin if bug == "negative" else max(begin, 0)
        if (
            end - (0 if bug == "whole past" else begin) >= horizon + (bug == "strict")
            or bug == "all kept"
        ):
            found.append((begin, end, stop - horizon, stop))
    return found if bug == "order" else found[::-1]


def origins_by_slicing(steps, horizon, folds, gap, window):
    tests = [range(steps)[: max(0, steps - k * horizon)][-horizon:] for k in reversed(range(folds))]
    pairs = [(range(max(0, test.start - gap))[-(window or steps) :], test) for test in tests]
    return [[a.start, a.stop, b.start, b.stop] for a, b in pairs if len(a) >= horizon]


ROLLING_ORIGINS = Question(
    name="rolling_origins",
    points=3,
    cases=origin_cases,
    reference=rolling_origins,
    alternatives=[origins_by_slicing],
    mistakes=mistakes(
        rolling_origins,
        {
            "order": "The earliest fold comes first.",
            "no gap": "Training must end `gap` steps before the test begins.",
            "negative": "A window longer than the past begins at 0, not before it.",
            "strict": "A fold with exactly `horizon` steps to train on is kept.",
            "whole past": "Count the steps that a fold really trains on, inside its window.",
            "all kept": "Leave out the folds with too little to train on.",
        },
    ),
)

# 5. Find the leaks


@drawn_again
def leak_cases(rng, hidden):
    def case(horizon, has_holes=False):
        steps, look_back = (integer(rng, 36, 48), integer(rng, 5, 8)) if hidden else (20, 4)
        split = integer(rng, 20, 28) if hidden else 12
        series = normal(rng, steps) + torch.arange(steps) / 4
        if has_holes:
            run = integer(rng, 3, 6)
            series[[1, run, run + 1, run + 2, split - 1, split, steps - 3]] = torch.nan
            series[run - 1] = 0  # a real reading, which is not missing
        return {"series": series, "split": split, "look_back": look_back, "horizon": horizon}

    yield "a horizon of one step", case(1)
    yield "a longer horizon", case(integer(rng, 4, 6) if hidden else 3)
    yield "missing values", case(1, has_holes=True)
    last_missing = case(2, has_holes=True)
    last_missing["series"][-1] = torch.nan
    yield "missing values", last_missing


def honest_windows(series, split, look_back, horizon, bug=None):
    known = [t for t in range(len(series)) if not series[t].isnan()]
    if bug == "filled from later":
        x = series[[min((k for k in known if k >= t), default=-1) for t in range(len(series))]]
    else:
        x = series[[max(k for k in known if k <= t) for t in range(len(series))]]
    spread, mean = torch.std_mean(x if bug == "scaler" else x[:split], correction=0)
    x = (x - mean) / spread
    near = torch.arange(len(x))[:, None] - torch.arange(3) + (bug == "centred")
    smooth = x[near.clamp(0, len(x) - 1)].mean(dim=1)
    training = range(look_back, split if bug == "straddles" else split - horizon + 1)
    testing = range(split + look_back * (bug == "too few"), len(x) - horizon + 1)
    return [
        torch.stack([source[t + a : t + b] for t in origins])
        for origins in (training, testing)
        for source, a, b in ((smooth, -look_back, 0), (x, 0, horizon))
    ]


def honest_windows_by_parts(series, split, look_back, horizon):
    latest = (torch.arange(len(series)) * ~series.isnan()).cummax(dim=0).values
    x = series[latest] - series[latest][:split].mean()
    x = x / x[:split].square().mean().sqrt()
    lagged = torch.cat([x[:1], x[:1], x])
    both = torch.stack([(lagged[2:] + lagged[1:-1] + lagged[:-2]) / 3, x])
    cut = [
        part.unfold(1, look_back + horizon, 1)
        for part in (both[:, :split], both[:, split - look_back :])
    ]
    return [half for c in cut for half in (c[0, :, :look_back], c[1, :, look_back:])]


HONEST_WINDOWS = Question(
    name="honest_windows",
    points=4,
    cases=leak_cases,
    reference=honest_windows,
    alternatives=[honest_windows_by_parts],
    mistakes=mistakes(
        honest_windows,
        {
            "filled from later": "A missing value is still filled from a later one.",
            "scaler": "The mean and the spread still know about the test part.",
            "centred": "A centred average puts the first future step into the last input.",
            "straddles": "Some training futures still run on into the test part.",
            "too few": "That is safe but wasteful: a test window's past may lie before the split.",
        },
    ),
    accepted={
        "range(0, len(z))": "The first value is never missing.",
        "a change in place": (
            "The windows are right, and the text does not ask to leave `series` as it is."
        ),
    },
)

# 6. Beat seasonal naive


def forecaster_cases(rng, hidden):
    def case(needed, periods=(12, 12), noise=0.7, level=0.0):
        count = 400 if hidden else 96
        own = torch.randint(periods[0], periods[1] + 1, (count, 1), generator=rng)
        clean = normal(rng, count, 20).gather(1, torch.arange(60) % own)
        test = (16 * (clean + noise * normal(rng, count, 60))).round().clamp(-127, 127)
        # Sixteenths in one byte each, and training series from a seed, keep the hand-out small.
        past, future = test.to(torch.int8).split([48, 12], dim=1)
        seed = sizes(rng, 1, 0, 9999)[0]
        training = {"seed": seed, "periods": periods, "noise": noise}
        return training | {"level": level, "past": past, "_future": future, "_needed": needed}

    yield "noisy seasons", case(0.75)
    yield "new levels", case(0.75, level=300.0)
    yield "many rhythms", case(0.15, periods=(5, 20), noise=0.3)


def forecaster_probe(answer, seed, periods, noise, level, past):
    rng = torch.Generator().manual_seed(seed)
    student = answer()
    chosen = student.train().make_optimizer()
    for _ in range(400):
        phases = torch.arange(60) % torch.randint(
            periods[0], periods[1] + 1, (64, 1), generator=rng
        )
        batch = torch.randn(64, 20, generator=rng).gather(1, phases)
        batch += noise * torch.randn(64, 60, generator=rng)
        chosen.zero_grad()
        (student(batch[:, :48]) - batch[:, 48:]).square().mean().backward()
        chosen.step()
    shift = level * torch.linspace(-2, 2, len(past))[:, None]
    with torch.no_grad():
        return student.eval()(past / 16 + shift) - shift


def forecaster_verdict(output, seed, periods, noise, level, past, _future, _needed):
    if output.shape != _future.shape:
        return "the forecasts have the wrong shape"
    truth = _future / 16
    ratio = (output - truth).square().mean() / (past[:, -12:] / 16 - truth).square().mean()
    if ratio <= _needed:
        return None
    if not ratio < 1.02:
        return "your model is worse than seasonal naive"
    return f"your model's MSE is more than {_needed} of seasonal naive's"


class Forecaster(nn.Module):
    """Average the earlier seasons under each period, and trust the period that fits the past."""

    def __init__(self, bug=None):
        super().__init__()
        self.bug, self.linear = bug, nn.Linear(48, 12)
        self.shrink = nn.Parameter(torch.ones(()))

    def forward(self, past):
        centre = 0 if self.bug == "level" else past.mean(dim=1, keepdim=True)
        x = past - centre
        if self.bug == "linear":
            return self.linear(x) + centre
        if self.bug == "last value":
            return self.linear(x) * 0 + past[:, -1:]
        guesses, misfits = [], []
        for period in range(5, 21):
            seasons = x[:, 48 % period :].unflatten(1, (-1, period))
            guesses.append(seasons.mean(dim=1)[:, torch.arange(12) % period])
            misfits.append(seasons.var(dim=1).mean(dim=1))
        best = torch.stack(misfits).argmin(dim=0)
        return self.shrink * torch.stack(guesses)[best, torch.arange(len(x))] + centre

    def make_optimizer(self):
        return torch.optim.Adam(self.parameters(), 3e-3, fused=True)


class ForecasterByAttention(nn.Module):
    """Each lag is a key, and its score is how well the series matches itself at that lag."""

    def __init__(self):
        super().__init__()
        self.sharpness = nn.Parameter(torch.tensor(5.0))

    def forward(self, past):
        lags = torch.arange(5, 21)
        scores = torch.stack([-(past[:, n:] - past[:, :-n]).abs().mean(dim=1) for n in lags], 1)
        in_phase = (torch.arange(48, 60)[:, None] - torch.arange(48)) % lags[:, None, None] == 0
        weights = (4 * self.sharpness * scores).softmax(dim=1)
        return torch.einsum("bl,lts,bs->bt", weights, F.normalize(in_phase.float(), 1, -1), past)

    def make_optimizer(self):
        return torch.optim.SGD(self.parameters(), 0.1)


FORECASTER = Question(
    name="Forecaster",
    points=5,
    cases=forecaster_cases,
    probe=forecaster_probe,
    verdict=forecaster_verdict,
    reference=Forecaster,
    alternatives=[ForecasterByAttention],
    seconds=120,
    trains=True,
    mistakes=mistakes(
        Forecaster,
        {
            "last value": "Your model has found no season. Check its learning rate and its output.",
            "level": "Take each window's level out before the model, and put it back afterwards.",
            "linear": (
                "One fixed matrix must compromise between all the periods. Let the input choose."
            ),
        },
    ),
    accepted=dict.fromkeys(
        [
            "off by one",
            "another value",
            "another operator",
            "another function",
            "another dimension",
            "a step left out",
            "an argument ignored",
            "a gradient cut off",
        ],
        "The design is free, and this model reaches all three marks.",
    ),
)

QUESTIONS = [DECAYED_CHUNK, DECOMPOSE, MASE, ROLLING_ORIGINS, HONEST_WINDOWS, FORECASTER]
