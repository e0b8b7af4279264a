"""Exam questions on forecasting with linear models and Transformers."""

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


@question(minutes=4)
def windows_of_a_split(rng):
    training, validation = 100 * rng.randint(6, 9), 50 * rng.randint(2, 4)
    look_back, horizon, channels = (
        rng.choice([48, 72, 96]),
        rng.choice([12, 24, 36]),
        rng.randint(2, 5),
    )
    count = training - look_back - horizon + 1
    return Problem(
        f"""A series has {channels} channels. Its first {training} steps are for training, and the
        next {validation} for validation. The look-back is {look_back}, the horizon is {horizon},
        and a window begins at every step. A window belongs to a part if its whole horizon lies in
        that part. Its look-back may lie in an earlier part.""",
        [
            Number("How many validation windows are there?", validation - horizon + 1),
            Number(
                "How many training examples does a model with channel independence get?",
                channels * count,
                2,
            ),
        ],
        f"""A validation window needs room only for its horizon: {validation} − {horizon} + 1. A
        training window also needs room for its look-back, so there are {count}. With channel
        independence, each of the {channels} channels of a window is one example.""",
        given={"training": training, "validation": validation, "look_back": look_back}
        | {"horizon": horizon, "channels": channels},
    )


@question(minutes=6)
def baselines_from_a_chart(rng):
    period = rng.choice([3, 4])
    season = rng.sample(range(1, 8), period)
    series = [season[t % period] + rng.randint(-1, 1) for t in range(12)]
    past, future = series[:8], series[8:]
    seasonal = [past[8 - period + t % period] for t in range(4)]

    def mse(forecast):
        return sum((a - b) ** 2 for a, b in zip(forecast, future, strict=True)) / 4

    return Problem(
        f"""The chart shows a series of whole numbers, whose season has {period} steps. A forecaster
        sees the steps 0 to 7, and must forecast the steps 8 to 11 at once.""",
        [
            Number("What is the MSE of repeating the last value?", mse([past[-1]] * 4), 1, 2),
            Number("What is the MSE of the seasonal naive forecast?", mse(seasonal), 2, 2),
        ],
        f"""The true future is {numbers(future)}. The last value is {past[-1]}. Seasonal naive
        repeats the last {period} known steps, which gives {numbers(seasonal)}. The MSE is the mean
        of the four squared errors.""",
        Curves({"series": (range(12), series)}, "step", "value", range(12), range(9)),
        given={"series": series, "period": period},
    )


@question(minutes=4)
def revin_by_hand(rng):
    deviations, std = rng.choice([((-7, -1, 1, 7), 5), ((-3, -3, 3, 3), 3), ((-2, -2, 2, 2), 2)])
    mean, output = 10 * rng.randint(2, 9), rng.choice([-1.5, -0.5, 0.5, 1.5, 2])
    past = [mean + d for d in rng.sample(deviations, 4)]
    factor, shift, forecast = rng.randint(2, 4), 100 * rng.randint(1, 5), mean + std * output
    return Problem(
        f"""A forecaster with RevIN gets the look-back {numbers(past)}. RevIN has no learned
        parameters, and its variance is the mean of the squared deviations. Ignore the epsilon. For
        this look-back, the model inside RevIN gives {output} for the next step.""",
        [
            Number("What is the final forecast?", forecast, 2, 1),
            Number(
                f"We multiply the look-back by {factor}, and then add {shift}. What is the final"
                " forecast now?",
                factor * forecast + shift,
                1,
                1,
            ),
        ],
        f"""The mean is {mean} and the standard deviation is {std}, so the forecast is {mean} +
        {std} × ({output}). After the change, the inner model gets the same input as before. So the
        forecast is changed in the same way as the look-back.""",
        given={"past": past, "output": output, "factor": factor, "shift": shift},
    )


@question(minutes=9)
def derive_nlinear_as_one_layer(rng):
    weights = [rng.choice([-3, -2, -1, 1, 2, 3, 4, 5, 6]) / 10 for _ in range(4)]
    last = 1 - sum(weights[:3])
    return Problem(
        r"""For one future step, NLinear forecasts
        $\hat{y} = \sum_{i=1}^{L} w_i (x_i - x_L) + b + x_L$, where $x_L$ is the latest value.""",
        [
            Written(
                r"Write NLinear as a plain linear model $\sum_i u_i x_i + b$. Show that the"
                r" $u_i$ sum"
                " to 1. What follows if we add a constant $c$ to the whole look-back?",
                [
                    r"Gets $u_i = w_i$ for $i < L$, and $u_L = 1 - \sum_{i < L} w_i$.",
                    "Adds these up to 1.",
                    "Concludes that the forecast rises by exactly $c$.",
                ],
            ),
            Number(
                f"For $L = 4$ and $w = {numbers(weights)}$, which weight does the latest value have"
                " in the equivalent plain linear model?",
                last,
                decimals=2,
            ),
        ],
        rf"""The term $i = L$ is 0. Collecting $x_L$ gives $u_L = 1 - \sum_{{i < L}} w_i =
        {last:.1f}$, and the other weights stay. So $\sum_i u_i = 1$, and a constant $c$ adds $c
        \sum_i u_i = c$ to the forecast. That is why NLinear follows a drifting level.""",
        given={"weights": weights},
    )


@question(minutes=6)
def fault_in_test_windows(rng):
    code = """
    def held_out_windows(series, split, look_back, horizon):  # series is (channels, steps)
        train = series[:, :split]
        mean = train.mean(dim=1, keepdim=True)
        std = train.std(dim=1, keepdim=True)
        scaled = ((series - mean) / std)[:, split - look_back :]
        windows = scaled.unfold(1, look_back + horizon, 1)  # (channels, windows, steps)
        past = windows[..., :look_back]
        return past, windows[..., look_back:]
    """
    faults = [
        Fault("series[:, :split]", "series[:, split:]", "The scaling comes from the test part."),
        Fault("train.mean(", "series.mean(", "The test part's level leaks into the scaling."),
        Fault("train.std(dim=1, keepdim=True)", "train.std()", "All channels share one scale."),
        Fault("split - look_back :", "split:", "The first test steps are never forecast."),
        Fault(
            "windows[..., :look_back]", "windows[..., -look_back:]", "The past holds the future."
        ),
        Fault(
            "windows[..., look_back:]",
            "windows[..., :horizon]",
            "The returned horizon is the start of the window.",
        ),
    ]
    purpose = """This function should return the look-back and the horizon of every window whose
        horizon lies in the test part. That part begins at step `split`. Each channel should be
        standardised without a leak."""
    return find_the_fault(rng, purpose, code, faults)
