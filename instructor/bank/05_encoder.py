"""Exam questions on the encoder."""

from course_lib.exams import Curves, Fault, Number, Problem, find_the_fault, question, table


@question(minutes=7)
def parameters_of_a_classifier(rng):
    width, factor, layers = rng.choice([10, 20, 30]), rng.choice([2, 4]), rng.randint(2, 5)
    vocabulary, classes = 100 * rng.randint(2, 9), rng.randint(2, 6)
    attention, feed_forward = 4 * width**2, 2 * factor * width**2
    block = attention + feed_forward + 4 * width
    rest = vocabulary * width + 2 * width + classes * (width + 1)
    return Problem(
        f"""A text classifier has a vocabulary of {vocabulary} tokens, sinusoidal positions,
        {layers} pre-norm blocks and a final LayerNorm. Its width is {width}, and its feed-forward
        layers have the hidden width {factor * width}. The linear layers inside the blocks have no
        biases. Each LayerNorm has a gain and a shift. The head is one linear layer with a bias, for
        {classes} classes.""",
        [
            Number("How many parameters does one block have?", block, 2),
            Number("How many parameters does the model have outside its blocks?", rest, 2),
        ],
        f"""A block has 4 × {width}² = {attention} in attention, 2 × {width} × {factor * width} =
        {feed_forward} in the feed-forward layer, and {4 * width} in its two norms. Outside are the
        token embeddings with {vocabulary * width}, the final norm with {2 * width}, and the head
        with {classes * (width + 1)}. Sinusoids have no parameters.""",
        given={"width": width, "factor": factor, "layers": layers, "vocabulary": vocabulary}
        | {"classes": classes},
    )


@question(minutes=6)
def multiplications_of_a_block(rng):
    width, factor = rng.choice([10, 20, 30, 40, 50, 100]), rng.choice([2, 3, 4])
    length = rng.choice([10, 20, 50])
    per_token = (4 + 2 * factor) * width**2
    return Problem(
        f"""An encoder block has the width {width}, and its feed-forward layer has the hidden width
        {factor * width}. Count only the multiplications inside matrix products.""",
        [
            Number(
                f"How many multiplications do the block's linear layers need for {length} tokens?",
                length * per_token,
                2,
            ),
            Number(
                "Attention also computes the scores, and the weighted sums of the values. At which"
                " length do these two products need as many multiplications as all the linear"
                " layers need at that same length?",
                (2 + factor) * width,
                2,
            ),
        ],
        f"""Each weight is used once for each token, and there are (4 + 2 × {factor}) × {width}² =
        {per_token} weights. For the length $L$, the two other products need $2 L^2 \\cdot {width}$.
        That equals ${per_token} L$ at $L = {(2 + factor) * width}$.""",
        given={"width": width, "factor": factor, "length": length},
    )


@question(minutes=3)
def mean_pooling_with_padding(rng):
    real, padded = rng.choice([(2, 2), (2, 3), (4, 1), (4, 2), (3, 2)])
    hidden = [rng.randint(-2, 9) for _ in range(real + padded)]
    right, wrong = sum(hidden[:real]) / real, sum(hidden[:real]) / (real + padded)
    return Problem(
        [
            "An encoder gives these values for one feature of a padded text.",
            table({"token": ["word"] * real + ["pad"] * padded, "feature": hidden}),
        ],
        [
            Number("What does correct mean pooling give?", right, 1, 2),
            Number(
                "A student sets the padding's vectors to 0, and then calls `.mean(dim=1)` on the"
                " tensor of shape (batch, length, width). What does that give?",
                wrong,
                1,
                2,
            ),
        ],
        f"""The real tokens add up to {sum(hidden[:real])}. Correct pooling divides by {real}. The
        student divides by {real + padded}, so the result depends on the longest text in the
        batch.""",
        given={"hidden": hidden, "real": real},
    )


@question(minutes=4)
def read_learning_curves(rng):
    unit, best = rng.choice([100, 200, 500]), rng.randint(2, 5)
    steps, lowest, end = [unit * i for i in range(8)], rng.randint(8, 10), rng.randint(1, 2)
    validation = [(lowest + abs(i - best)) / 5 for i in range(8)]
    top = lowest + best
    training = [round(top + (end - top) * i / 7) / 5 for i in range(8)]
    gain = validation[-1] - validation[best]
    return Problem(
        "The chart shows a training run. The weights were saved at each marked step.",
        [
            Number("Which step's weights does early stopping keep?", steps[best]),
            Number(
                "How much higher is the validation loss of the last weights than that of"
                " the weights"
                " that early stopping keeps?",
                gain,
                1,
                1,
            ),
            Number(
                "How large is the gap between the two losses at the last step?",
                validation[-1] - training[-1],
                1,
                1,
            ),
        ],
        f"""Early stopping goes by the validation loss, which is lowest at step {steps[best]}, with
        {validation[best]:g}. After that the model overfits. At the end, the validation loss is
        {validation[-1]:g} and the training loss is {training[-1]:g}.""",
        Curves(
            {"training": (steps, training), "validation": (steps, validation)},
            "step",
            "loss",
            steps,
            [i / 5 for i in range(17)],
        ),
        given={"steps": steps, "training": training, "validation": validation},
    )


@question(minutes=5)
def fault_in_a_classifier(rng):
    code = """
    def classify(ids, real, model):  # real is (batch, length), and False at the padding
        x = model.tokens(ids)
        hidden = model.stack(x, padding=real)  # adds positions, and runs the blocks
        hidden = hidden * real[:, :, None]
        total = hidden.sum(dim=1)
        count = real.sum(dim=1, keepdim=True)
        pooled = total / count
        return model.head(pooled)
    """
    faults = [
        Fault("x, padding=real", "x", "The real tokens attend to the padding."),
        Fault("padding=real", "padding=~real", "The tokens attend to the padding alone."),
        Fault("hidden * real", "hidden * ~real", "Only the padding is pooled."),
        Fault("hidden * real", "x * real", "The encoder's output is thrown away."),
        Fault("real.sum(dim=1, keepdim=True)", "real.shape[1]", "The padding is counted too."),
        Fault("real.sum(dim=1, keepdim=True)", "real.sum()", "It counts the whole batch's tokens."),
        Fault("head(pooled)", "head(pooled).softmax(dim=-1)", "These are not logits."),
    ]
    purpose = """This function should return a text classifier's logits, with mean pooling. The
        argument `padding` of the stack is True at real tokens."""
    return find_the_fault(rng, purpose, code, faults)
