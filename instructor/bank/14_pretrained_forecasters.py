"""Exam questions on pretrained forecasters and prediction intervals."""

from course_lib.exams import (
    Curves,
    Fault,
    Number,
    Problem,
    Written,
    find_the_fault,
    numbers,
    question,
)

LOSS = r"""At the level $q$, the quantile loss of a forecast $f$ for the outcome $y$ is
$\max\big(q (y - f), \; (q - 1)(y - f)\big)$."""


@question(minutes=6)
def best_forecast_of_a_quantile(rng):
    outcomes, level = rng.sample(range(1, 21), 5), rng.choice([0.1, 0.3, 0.7, 0.9])
    forecast = rng.randint(8, 13)
    above = sum(y - forecast for y in outcomes if y > forecast)
    below = sum(forecast - y for y in outcomes if y < forecast)
    best = sorted(outcomes)[int(5 * level)]
    return Problem(
        [LOSS, f"Five outcomes are equally likely: {numbers(outcomes)}. Let $q = {level}$."],
        [
            Number(
                f"What is the mean loss of the forecast {forecast}?",
                (level * above + (1 - level) * below) / 5,
                2,
                2,
            ),
            Number("Which forecast has the smallest mean loss?", best),
        ],
        f"""The outcomes above {forecast} exceed it by {above} in all, and those below fall short by
        {below}. The mean loss is ({level} × {above} + {1 - level:g} × {below}) / 5. The best
        forecast is the quantile at level {level}: the smallest outcome that has at least this share
        of the outcomes at or below it.""",
        given={"outcomes": outcomes, "level": level, "forecast": forecast},
    )


@question(minutes=4)
def coverage_from_a_chart(rng):
    low = [rng.randint(2, 4) for _ in range(10)]
    high = [value + rng.randint(2, 4) for value in low]
    above = rng.choice([0, 2, 3, 4, 5])  # never the counts of a calibrated forecaster
    below = rng.choice([count for count in range(4) if above + count != 2])
    sides = rng.sample([1] * above + [-1] * below + [0] * (10 - above - below), 10)
    truth = [
        {1: b + 1, -1: a - 1, 0: rng.randint(a + 1, b - 1)}[side]
        for a, b, side in zip(low, high, sides, strict=True)
    ]
    steps = range(1, 11)
    return Problem(
        "The chart shows a forecaster's 0.1 and 0.9 quantiles for ten steps, and the true values.",
        [
            Number("What is the coverage of the 80% interval, in per cent?", 10 * sides.count(0)),
            Number(
                "Count the true values above the 0.9 quantile. Subtract the number that we expect"
                " for a calibrated forecaster. What is the result?",
                above - 1,
            ),
        ],
        f"""Of the ten true values, {above} are above the interval, {below} are below it, and
        {sides.count(0)} are inside. A calibrated forecaster has one value in ten above its 0.9
        quantile.""",
        Curves(
            {
                "true value": (steps, truth),
                "0.9 quantile": (steps, high),
                "0.1 quantile": (steps, low),
            },
            "step",
            "value",
            steps,
            range(11),
        ),
        given={"low": low, "high": high, "truth": truth},
    )


@question(minutes=10)
def derive_the_best_quantile_forecast(rng):
    low, size = 10 * rng.randint(1, 9), rng.choice([20, 40, 60, 100])
    short, spare = rng.choice([(3, 1), (4, 1), (9, 1), (1, 3), (3, 2), (1, 4)])
    level = short / (short + spare)
    return Problem(
        [LOSS, "The outcome is random, with a continuous distribution function $F$."],
        [
            Written(
                "Show that the expected loss is smallest where $F(f) = q$.",
                [
                    "The loss has the slope $-q$ in $f$ where $y > f$, and $1 - q$ where $y < f$.",
                    "So the expected slope is $-q (1 - F(f)) + (1 - q) F(f) = F(f) - q$.",
                    "This slope rises with $f$, so its zero is a minimum.",
                ],
            ),
            Number(
                f"A shop's demand is uniform between {low} and {low + size}. Each missing"
                " unit costs"
                f" {short}, and each spare unit costs {spare}. Which stock has the lowest expected"
                " cost?",
                low + size * level,
            ),
        ],
        f"""The expected slope is $F(f) - q$. It is negative below the quantile, and positive above
        it. The shop's cost is {short + spare} times the quantile loss at the level
        {short}/{short + spare}. That quantile is {low} + {level:g} × {size}.""",
        given={"low": low, "size": size, "short": short, "spare": spare},
    )


@question(minutes=5)
def patches_with_missing_values(rng):
    size = rng.choice([8, 10, 16])
    padding, patches = rng.randint(1, size - 1), rng.randint(6, 9)
    length = size * patches - padding
    first = rng.randint(size, 2 * size)
    last = first + rng.randint(size + 2, 3 * size)
    empty = [p for p in range(patches) if first <= p * size - padding <= last - size + 1]
    return Problem(
        f"""Chronos-Bolt pads a past on the left, until it is a whole number of patches that do not
        overlap. Each patch has a mask, with 1 for a real value. Let the patches have {size} steps.
        A past has {length} steps, numbered from 0. The steps {first} to {last}, both included, are
        missing.""",
        [
            Number("How many zeros do all the masks have together?", padding + last - first + 1),
            Number("How many patches have no real value at all?", len(empty), 2),
        ],
        f"""The padding is {padding} steps, and {last - first + 1} steps are missing. After padding,
        the gap covers the places {first + padding} to {last + padding}. Patches begin at multiples
        of {size}, and {len(empty)} of them lie wholly in the gap.""",
        given={"size": size, "length": length, "first": first, "last": last},
    )


@question(minutes=5)
def fault_in_the_quantile_loss(rng):
    code = """
    def mean_quantile_loss(predicted, truth, q):
        # predicted is (series, levels, steps), and truth is (series, steps)
        # q holds the quantile levels, and is (levels, 1)
        error = truth[:, None] - predicted
        too_low = q * error.clamp(min=0)
        too_high = (1 - q) * (-error).clamp(min=0)
        loss = too_low + too_high
        return loss.mean()
    """
    faults = [
        Fault("(-error).clamp(min=0)", "error.clamp(max=0)", "A high forecast lowers the loss."),
        Fault("truth[:, None] - predicted", "predicted - truth[:, None]", "Level q learns 1 − q."),
        Fault("q * error.clamp(min=0)", "q * error.abs()", "A high forecast is charged twice."),
        Fault("(1 - q) *", "q *", "Both sides have the same slope, so it learns the median."),
        Fault("too_low + too_high", "too_low", "A forecast that is too high costs nothing."),
        Fault("loss.mean()", "loss.square().mean()", "The minimum is no longer the quantile."),
    ]
    purpose = """This function should return the mean quantile loss, so that each output of a model
        learns the quantile at its level."""
    return find_the_fault(rng, purpose, code, faults)
