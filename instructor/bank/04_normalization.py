"""Exam questions on normalization, residual connections and warm-up."""

from course_lib.exams import (
    Curves,
    Fault,
    Number,
    Problem,
    Written,
    find_the_fault,
    numbers,
    question,
    table,
)


@question(minutes=5)
def layer_norm_by_hand(rng):
    deviations, std = rng.choice([((-7, -1, 1, 7), 5), ((-14, -2, 2, 14), 10), ((-2, -2, 2, 2), 2)])
    mean, gain, shift = rng.randint(-3, 9), rng.randint(2, 5), rng.randint(-2, 3)
    x, index = [mean + d for d in rng.sample(deviations, 4)], rng.randrange(4)
    output = gain * (x[index] - mean) / std + shift
    return Problem(
        f"""LayerNorm gets the token {numbers(x)}. Every gain is {gain}, and every shift is {shift}.
        Ignore the epsilon.""",
        [
            Number("By which number does LayerNorm divide?", std),
            Number(f"What is entry {index} of the output, counted from 0?", output, 2, 1),
        ],
        f"""The mean is {mean}. The variance is the mean of the squared deviations, {std**2}. It is
        divided by 4, and not by 3. The output is {gain} × ({x[index]} − ({mean})) / {std} +
        ({shift}) = {output:g}.""",
        given={"x": x, "gain": gain, "shift": shift, "index": index},
    )


@question(minutes=4)
def rms_norm_by_hand(rng):
    sizes, rms = rng.choice([((1, 1, 7, 7), 5), ((1, 5, 5, 7), 5), ((1, 1, 3, 5), 3)])
    x = [rng.choice([-1, 1, 1]) * size for size in rng.sample(sizes, 4)]
    gain = rng.choice([gain for gain in range(2, 7) if gain != rms])  # or the output is the input
    factor, index = rng.choice([-10, -3, -2]), rng.randrange(4)
    output = gain * x[index] / rms
    return Problem(
        f"RMSNorm gets the token $x = {numbers(x)}$. Every gain is {gain}. Ignore the epsilon.",
        [
            Number(f"What is entry {index} of the output, counted from 0?", output, 2, 2),
            Number(
                f"What is entry {index} of the output for the token ${factor} x$?", -output, 1, 2
            ),
        ],
        f"""The mean of the squares is {rms**2}, so RMSNorm divides by {rms}. It subtracts no mean.
        The output is {gain} × ({x[index]}) / {rms}. The factor {factor} multiplies the root mean
        square by {-factor}, so only the sign of the output changes.""",
        given={"x": x, "gain": gain, "factor": factor, "index": index},
    )


@question(minutes=5)
def batch_norm_by_hand(rng):
    mean, spread = rng.randint(2, 9), rng.randint(1, 4)
    signs = rng.sample([-1, -1, 1, 1], 4)
    x = [mean + sign * spread for sign in signs]
    running_mean, running_std = rng.randint(-2, 6), rng.choice([2, 4, 5])
    inference = (x[0] - running_mean) / running_std
    updated = 0.9 * running_mean + 0.1 * mean
    return Problem(
        [
            f"""One feature of a BatchNorm layer has the gain 1, the shift 0, the running mean
            {running_mean} and the running variance {running_std**2}. In each training step, the
            running mean moves one tenth of the way to the batch's mean. Ignore the epsilon. Each
            part begins from this same state, with this batch.""",
            table({"example": range(4), "the feature": x}),
        ],
        [
            Number("What is the output for example 0 in training mode?", signs[0]),
            Number("What is the output for example 0 in evaluation mode?", inference, 1, 2),
            Number("What is the running mean after one training step?", updated, 1, 1),
        ],
        f"""Training uses the batch's mean {mean} and its standard deviation {spread}. Evaluation
        uses the running statistics: ({x[0]} − ({running_mean})) / {running_std}. The new running
        mean is 0.9 × ({running_mean}) + 0.1 × {mean}.""",
        given={"x": x, "mean": running_mean, "variance": running_std**2},
    )


@question(minutes=7)
def derive_the_growth_of_the_residual_stream(rng):
    blocks, variance = rng.choice([4, 6, 8, 12, 16, 24]), rng.choice([0.25, 0.5, 1, 2, 3])
    total = 1 + 2 * blocks * variance
    return Problem(
        """A pre-norm Transformer has $N$ blocks, each with two sublayers. At the start of training,
        a feature of the embedding has the variance 1. Assume that each sublayer's output has the
        variance $v$, and is independent of the residual stream to which it is added.""",
        [
            Written(
                "Derive the variance of the residual stream after the last block. By which factor"
                " could you multiply each sublayer's output, so that the result does not depend on"
                " $N$?",
                [
                    "Adds the variances of independent terms, and gets $1 + 2Nv$.",
                    "Uses that a factor $c$ multiplies a variance by $c^2$.",
                    r"Gives a factor that is proportional to $1 / \sqrt{N}$.",
                ],
            ),
            Number(
                f"What is the variance after the last block for $N = {blocks}$ and $v ="
                f" {variance}$,"
                " with no such factor?",
                total,
            ),
        ],
        rf"""The stream is the embedding plus $2N$ independent outputs, so its variance is
        $1 + 2Nv = {total:g}$. With the factor $c$ it is $1 + 2Nvc^2$, which is $1 + v$ for
        $c = 1 / \sqrt{{2N}}$.""",
        given={"blocks": blocks, "variance": variance},
    )


@question(minutes=4)
def read_a_learning_rate_schedule(rng):
    warmup, decay = rng.choice([100, 200, 300]), rng.choice([400, 500, 800])
    peak, steps = rng.choice([4, 5, 6, 8]), warmup + decay
    late, longer = warmup + 100 * rng.randint(1, 3), rng.choice([2, 4])
    rate = peak * (steps - late) / decay
    return Problem(
        """The chart shows the learning rate of a training run. It has a linear warm-up and a linear
        decay. Give each learning rate in the chart's unit.""",
        [
            Number(f"What is the learning rate at step {late}?", rate, 1, 2),
            Number(
                f"We make the warm-up {longer} times as long, with the same peak. What is"
                " the learning"
                f" rate then at step {warmup}?",
                peak / longer,
                1,
                2,
            ),
        ],
        f"""The peak of {peak} is at step {warmup}, and the rate reaches 0 at step {steps}. At step
        {late}, it is {peak} × {steps - late} / {decay}. With the longer warm-up, step {warmup} is
        1/{longer} of the way to the peak.""",
        Curves(
            {"learning rate": ([0, warmup, steps], [0, peak, 0])},
            "step",
            "learning rate, in units of 0.0001",
            range(0, steps + 1, 100),
            range(peak + 2),
        ),
        given={"warmup": warmup, "steps": steps, "peak": peak, "late": late, "longer": longer},
    )


@question(minutes=5)
def fault_in_a_pre_norm_block(rng):
    code = """
    def block(x, attention, feed_forward):  # x is (batch, length, width)
        def layer_norm(h):
            mean = h.mean(dim=-1, keepdim=True)
            variance = (h - mean).square().mean(dim=-1, keepdim=True)
            return (h - mean) / torch.sqrt(variance + 1e-5)
        x = x + attention(layer_norm(x))
        x = x + feed_forward(layer_norm(x))
        return x
    """
    faults = [
        Fault("h.mean(dim=-1", "h.mean(dim=1", "The mean is over the tokens, not the features."),
        Fault("(h - mean).square()", "h.square()", "This is the mean square, not the variance."),
        Fault("torch.sqrt(variance", "(variance", "It divides by the variance, not by its root."),
        Fault("x + attention(", "attention(", "The residual connection is missing."),
        Fault("x + attention(layer_norm(x))", "layer_norm(x + attention(x))", "This is post-norm."),
        Fault(
            "x + feed_forward(", "layer_norm(x) + feed_forward(", "The residual path is normalised."
        ),
    ]
    purpose = "This function should be a pre-norm block. Its LayerNorm has no gain and no shift."
    return find_the_fault(rng, purpose, code, faults)
