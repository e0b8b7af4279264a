"""Exam questions on BERT's input and its pretraining."""

from course_lib.exams import Fault, Number, Problem, find_the_fault, question, table


def word_pieces(word, vocabulary):
    pieces = []
    while word:
        mark = "##" if pieces else ""
        size = next(n for n in range(len(word), 0, -1) if mark + word[:n] in vocabulary)
        pieces.append(mark + word[:size])
        word = word[size:]
    return pieces


@question(minutes=5)
def wordpiece_by_hand(rng):
    word = rng.choice(["unreadable", "misplacing", "overlooked", "rethinking", "subtracted"])
    spans = [(0, end) for end in rng.sample(range(2, 6), 2)]
    spans += [(start, start + rng.randint(2, 4)) for start in rng.sample(range(1, 9), 6)]
    longer = sorted({"##" * (start > 0) + word[start:end] for start, end in spans})
    vocabulary = [*longer, word[0], *sorted({f"##{letter}" for letter in word})]
    pieces = word_pieces(word, vocabulary)
    return Problem(
        f"""A WordPiece vocabulary has every single letter, both with and without `##`. Its only
        longer tokens are {", ".join(f"`{token}`" for token in longer)}. It tokenizes the word
        *{word}*.""",
        [
            Number("How many tokens does the word become?", len(pieces), 2),
            Number("How many letters does the token after the first one have?", len(pieces[1]) - 2),
        ],
        f"""WordPiece goes from left to right, and always takes the longest token that fits. Every
        token after the first needs `##`. The result is `{" ".join(pieces)}`.""",
        given={"word": word, "vocabulary": vocabulary},
    )


@question(minutes=3)
def input_for_a_pair(rng):
    first, second = rng.sample(range(4, 20), 2)
    length = rng.choice([48, 64])
    return Problem(
        f"""Two sentences have {first} and {second} subword tokens. They become one input for BERT,
        with its special tokens. The input is then padded on the right to {length} positions.
        Padding has the segment id 0.""",
        [
            Number("How many positions are padding?", length - first - second - 3),
            Number("How many positions have the segment id 1?", second + 1),
            Number("At which position does the second sentence begin, counted from 0?", first + 2),
        ],
        f"""The input is `[CLS]`, the first sentence, `[SEP]`, the second sentence and `[SEP]`,
        which is {first + second + 3} tokens. The second sentence and the last `[SEP]` have the
        segment id 1.""",
        given={"first": first, "second": second, "length": length},
    )


@question(minutes=4)
def masked_loss_by_hand(rng):
    kinds = ["masked", "masked", "replaced", "kept", "no", "no", "no"]
    kinds = rng.sample(kinds, len(kinds))
    while True:
        bits = [
            rng.randint(2, 7) if kind in ("masked", "replaced") else rng.randint(1, 2)
            for kind in kinds
        ]
        scored = [bit for bit, kind in zip(bits, kinds, strict=True) if kind != "no"]
        masked = [bit for bit, kind in zip(bits, kinds, strict=True) if kind == "masked"]
        if sum(scored) / 4 != sum(masked) / 2:  # scoring only [MASK] must give another answer
            break
    shown = {"masked": "`[MASK]`", "replaced": "random", "kept": "original", "no": "original"}
    return Problem(
        [
            "BERT is trained on this text with masked language modelling.",
            table(
                {
                    "position": range(1, 8),
                    "chosen for prediction": ["no" if kind == "no" else "yes" for kind in kinds],
                    "token that BERT reads": [shown[kind] for kind in kinds],
                    "probability of the original": [f"1/{2**bit}" for bit in bits],
                }
            ),
        ],
        [Number(r"The mean loss is $c \ln 2$. What is $c$?", sum(scored) / 4, 3, 2)],
        rf"""All four chosen positions count, whichever token BERT reads there. The others do not.
        Their losses are {", ".join(map(str, scored))} times $\ln 2$, and the loss is their
        mean.""",
        given={"bits": bits, "kinds": kinds},
    )


@question(minutes=5)
def parameters_of_berts_embeddings(rng):
    vocabulary, width = 1000 * rng.randint(2, 9), rng.choice([20, 50, 100, 200])
    length = rng.choice([64, 128, 256, 512])
    embeddings = (vocabulary + length + 4) * width
    head = width * (width + 3) + vocabulary
    return Problem(
        f"""A small BERT has the width {width}, a vocabulary of {vocabulary} tokens, at most
        {length} positions, and two segments. Each LayerNorm has a gain and a shift.""",
        [
            Number(
                "How many parameters do its three embedding tables and their LayerNorm have?",
                embeddings,
                2,
            ),
            Number(
                "The head for masked language modelling has a linear layer of the same width with a"
                " bias, a LayerNorm, and an output layer with a bias. The output layer's matrix is"
                " tied to the token embeddings. How many parameters does this head add?",
                head,
                2,
            ),
        ],
        f"""The tables have {vocabulary} + {length} + 2 rows of {width} numbers, and the norm has 2
        × {width}. The head adds {width}² + {width} for its linear layer, 2 × {width} for its norm,
        and {vocabulary} biases. The tied matrix adds nothing.""",
        given={"vocabulary": vocabulary, "width": width, "length": length},
    )


@question(minutes=6)
def fault_in_masking(rng):
    code = """
    def mask_tokens(ids, special, random_ids, mask_id):  # special is True at [CLS], [SEP], [PAD]
        chosen = torch.rand(ids.shape) < 0.15
        chosen = chosen & ~special
        labels = torch.where(chosen, ids, -100)
        dice = torch.rand(ids.shape)
        ids = torch.where(chosen & (dice < 0.8), mask_id, ids)
        ids = torch.where(chosen & (dice > 0.9), random_ids, ids)
        return ids, labels
    """
    faults = [
        Fault("< 0.15", "> 0.15", "It chooses 85% of the tokens."),
        Fault("& ~special", "| special", "Every special token is chosen."),
        Fault("chosen, ids, -100", "chosen, -100, ids", "The loss is taken at the other tokens."),
        Fault("chosen, ids, -100", "chosen, mask_id, -100", "The model must predict `[MASK]`."),
        Fault("chosen & (dice < 0.8)", "dice < 0.8", "It masks 80% of all tokens."),
        Fault("dice > 0.9", "dice < 0.1", "Only 70% of the chosen are masked, and 20% stay."),
        Fault("dice > 0.9", "dice > 0.8", "No chosen token stays as it was."),
    ]
    purpose = """This function should prepare BERT's masked language modelling. It chooses 15% of
        the ordinary tokens. Of those, 80% become `[MASK]`, 10% become a random token, and 10% stay.
        The loss ignores the label −100."""
    return find_the_fault(rng, purpose, code, faults)
