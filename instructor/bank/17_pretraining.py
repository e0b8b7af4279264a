"""Exam questions on tokenizers, splits, the cost of a run, scaling laws and Muon."""

import math

from course_lib.exams import (
    Choice,
    Curves,
    Fault,
    Number,
    Problem,
    Written,
    find_the_fault,
    question,
    table,
)


def merged(word, merges):
    """Apply the merges in order, and return the tokens with dots between them."""
    text = f" {'  '.join(word)} "
    for left, right in merges:
        text = text.replace(f" {left}  {right} ", f" {left}{right} ")
    return " · ".join(text.split())


def longest_matches(word, vocabulary):
    tokens = []
    while word:
        tokens.append(max((token for token in vocabulary if word.startswith(token)), key=len))
        word = word.removeprefix(tokens[-1])
    return " · ".join(tokens)


@question(minutes=4)
def encode_with_merges(rng):
    while True:
        vocabulary, merges = list("abc"), []
        for _ in range(4):
            merges.append(rng.sample(vocabulary, 2))
            vocabulary.append("".join(merges[-1]))
        word = "".join(rng.choices(vocabulary, k=4))
        answer, greedy = merged(word, merges), longest_matches(word, vocabulary)
        wrong = [greedy, merged(word, merges[::-1]), merged(word, merges[:1])]
        if 7 <= len(word) <= 9 and len(set(vocabulary)) == 7 and len({answer, *wrong}) == 4:
            break
    steps = [f"*{merged(word, merges[:count])}*" for count in range(1, 5)]
    return Problem(
        [
            """A byte-pair encoding (BPE) tokenizer starts from single letters. It has learned these
            four merges, in this order.""",
            table({"merge": range(1, 5), "pair": [" + ".join(pair) for pair in merges]}),
        ],
        [Choice(f"Into which tokens does it split the word *{word}*?", answer, wrong, 2)],
        f"""BPE applies the merges in the order in which it learned them, each wherever it fits.
        After each merge the word is {"; ".join(steps)}. Taking the longest token from the left
        would give *{greedy}*, which is WordPiece's rule.""",
        given={"word": word, "merges": merges},
    )


@question(minutes=5)
def bits_per_byte_of_two_models(rng):
    short, long = rng.choice([(2, 3), (2, 4), (3, 4), (2, 5), (4, 5)])  # bytes for each token
    bits = rng.choice([1.5, 2.5] if (short, long) == (2, 4) else [1, 2])  # for each byte, with A
    size, accented = 600 * rng.randint(1, 4), 50 * rng.randint(1, 4)
    other_bits = round(bits * long) + rng.choice([-2, -1, 1, 2])
    return Problem(
        [
            f"""A validation text has {size - accented} characters. In UTF-8, {accented} of them
            take two bytes, and the others take one. Two models with different tokenizers predict
            every token of this text. There are no special tokens.""",
            table(
                {
                    "model": "AB",
                    "tokens in the text": [size // short, size // long],
                    "perplexity per token": [round(2 ** (bits * short)), 2**other_bits],
                }
            ),
        ],
        [
            Number("How many bits per byte does model B need?", other_bits / long, 2, 2),
            Number(
                "Which perplexity per token would make model B exactly as good as model A?",
                2 ** (bits * long),
                2,
            ),
        ],
        f"""The text has {size} bytes. A token costs the base-2 logarithm of the perplexity, so B
        needs {other_bits} × {size // long} bits in all. A needs {bits * short:g} × {size // short}
        = {bits * size:g} bits. With that total, B would have {bits * long:g} bits for each token.
        Perplexities per token cannot be compared between tokenizers.""",
        given={
            "text": "é" * accented + "e" * (size - 2 * accented),
            "tokens": [size // short, size // long],
            "perplexities": [round(2 ** (bits * short)), 2**other_bits],
        },
    )


@question(minutes=5)
def leaks_of_a_careless_split(rng):
    while True:
        photographs, sentences = rng.sample(range(1, 10), 9), rng.sample("ABCDEFGHJK", 10)
        training = list(zip(rng.choices(photographs[:4], k=5), sentences, strict=False))
        seen = [photograph for photograph, _ in training]
        validation = [(rng.choice(photographs), letter) for letter in rng.sample(sentences[2:], 6)]
        shared = [photograph in seen for photograph, _ in validation]
        copied = [letter in sentences[:5] for _, letter in validation]
        clean = [i for i in range(6) if not shared[i] and not copied[i]]
        if any(shared) and 2 <= len(clean) < 6 - sum(shared):
            break
    tenths = [
        rng.randint(*((3, 9) if is_copy else (20, 26) if is_shared else (27, 35)))
        for is_shared, is_copy in zip(shared, copied, strict=True)
    ]
    honest = sum(tenths[i] for i in clean) / len(clean) / 10
    return Problem(
        [
            """A corpus has several captions for each photograph. Someone split it caption by
            caption. Each column of the tables is one caption, and a letter stands for its exact
            text. All captions have the same number of tokens. A validation caption leaks if a
            training caption has the same photograph or the same text.""",
            table(
                {"training text": sentences[:5], "its photograph": seen},
            ),
            table(
                {
                    "validation text": [letter for _, letter in validation],
                    "its photograph": [photograph for photograph, _ in validation],
                    "its loss per token": [f"{loss / 10:.1f}" for loss in tenths],
                }
            ),
        ],
        [
            Number(
                "How many validation captions leak?",
                6 - len(clean),
            ),
            Number("What is the validation loss without the captions that leak?", honest, 2, 2),
        ],
        f"""The captions that do not leak are {", ".join(validation[i][1] for i in clean)}, whose
        mean loss is {honest:.2f}. With all six it would be {sum(tenths) / 60:.2f}. A split by
        photograph alone does not remove the duplicates.""",
        given={"training": training, "validation": validation, "tenths": tenths},
    )


@question(minutes=7)
def flops_and_memory_of_a_run(rng):
    layers, vocabulary = rng.randint(2, 5), 1000 * rng.randint(1, 4)
    length = rng.choice([50, 100])
    blocks, head, attention = 120_000 * layers, 100 * vocabulary, 1200 * layers * length
    return Problem(
        f"""A decoder has {layers} blocks of width 100, with a feed-forward width of 400 and no
        gate. Its vocabulary has {vocabulary} tokens, and its LM head is not tied to the
        embeddings. It uses RoPE, and trains on texts of {length} tokens. Ignore biases and
        norms.""",
        [
            Number(
                "How many million FLOPs does training cost for each token? Count only matrix"
                " products, with 2 FLOPs for a multiplication and its addition. Attention computes"
                " all pairs of positions, also the masked ones. The backward pass costs twice as"
                " much as the forward pass.",
                (6 * (blocks + head) + attention) / 1e6,
                3,
                2,
            ),
            Number(
                "How many million bytes do the weights, their gradients and AdamW's state take"
                " together, in float32?",
                16 * (blocks + 2 * head) / 1e6,
                2,
                2,
            ),
        ],
        f"""The blocks have {layers} × 12 × 100² = {blocks} weights, and the head has {head}. Each
        costs 6 FLOPs for each token. Looking up an embedding costs nothing. Attention's two
        products add 3 × 2 × 2 × {length} × 100 FLOPs in each block, or {attention} in all. With the
        embeddings there are {blocks + 2 * head} weights. Each has a gradient and two moments, which
        makes 16 bytes.""",
        given={"layers": layers, "vocabulary": vocabulary, "length": length},
    )


@question(minutes=6)
def optimal_size_from_isoflop_curves(rng):
    first, shift = rng.choice([5, 5.5, 6, 6.5]), rng.choice([0.5, 1, 1.5])
    budgets = [round(2 * first) + 2 + 2 * step for step in range(3)]
    target, lines = budgets[-1] + rng.choice([2, 4]), {}
    offsets = range(-1, 3)
    for step, budget in enumerate(budgets):
        lines[f"log₁₀ C = {budget}"] = (
            [first + shift * step + offset / 2 for offset in offsets],
            [(30 - 3 * step + offset**2) / 10 for offset in offsets],
        )
    size = first + shift * (target - budgets[0]) / 2
    return Problem(
        """The chart shows three IsoFLOP curves. On each, models with $N$ parameters were trained
        with the same budget of $C$ FLOPs. Assume that the optimal size follows a power law,
        $N_\\text{opt} = k \\, C^a$.""",
        [
            Number("What is the exponent $a$?", shift / 2, 2, 2),
            Number(rf"What is $\log_{{10}} N_\text{{opt}}$ for $C = 10^{{{target}}}$?", size, 1, 2),
        ],
        rf"""The minima lie at $\log_{{10}} N$ = {first:g}, {first + shift:g} and
        {first + 2 * shift:g}. So $\log_{{10}} N_\text{{opt}}$ rises by {shift:g} when $\log_{{10}}
        C$ rises by 2. From the last curve to the new budget, $\log_{{10}} C$ rises by
        {target - budgets[-1]}.""",
        Curves(
            lines,
            "log₁₀ N",
            "loss",
            [first + step / 2 for step in range(-2, round(4 * shift) + 3)],
            [tenths / 10 for tenths in range(23, 35)],
        ),
        given={"budgets": budgets, "curves": list(lines.values()), "target": target},
    )


@question(minutes=10)
def derive_the_compute_optimal_size(rng):
    (alpha, beta), base = rng.sample(range(1, 6), 2), rng.choice([2, 3, 10])
    return Problem(
        r"""A model with $N$ parameters, trained on $D$ tokens, reaches the loss $E + A / N^\alpha +
        B / D^\beta$. The five constants are positive. Training costs $C = 6 N D$ FLOPs.""",
        [
            Written(
                "For a fixed budget $C$, derive the size $N$ with the lowest loss. Show that it is"
                " proportional to a power of $C$, and give the exponent.",
                [
                    r"Replaces $D$ by $C / (6N)$, and gets $E + A N^{-\alpha} + B (6N / C)^\beta$.",
                    r"Sets the derivative to 0: $\alpha A N^{-\alpha} = \beta B (6N / C)^\beta$.",
                    r"Solves for $N$, which is proportional to $C^{\beta / (\alpha + \beta)}$.",
                ],
            ),
            Number(
                rf"Let $\alpha = {alpha / 10}$ and $\beta = {beta / 10}$. The budget is multiplied"
                f" by ${base}^{{{alpha + beta}}}$. By which factor does the optimal number of"
                " tokens grow?",
                base**alpha,
                2,
            ),
        ],
        rf"""With $D = C / (6N)$, the derivative is 0 where $N^{{\alpha + \beta}} = (\alpha A /
        \beta B) (C / 6)^\beta$. So $N$ grows with the exponent $\beta / (\alpha + \beta)$, and $D$
        with the rest, $\alpha / (\alpha + \beta)$. Here $D$ is multiplied by
        ${base}^{{{alpha}}}$.""",
        given={"alpha": alpha / 10, "beta": beta / 10, "factor": base ** (alpha + beta)},
    )


@question(minutes=7)
def chinchilla_against_a_smaller_model(rng):
    billions, more = rng.choice([2, 4, 6, 8, 10, 20]), rng.randint(3, 5)
    budget, tokens = 120 * billions**2, 20 * billions
    extra = budget * (more - 2) // 2
    return Problem(
        rf"""Training costs $6 N D$ FLOPs for $N$ parameters and $D$ tokens. Generating a token
        costs $2 N$. Model A is trained with ${budget} \times 10^{{18}}$ FLOPs, and with
        Chinchilla's 20 tokens for each parameter. Model B has half as many parameters. It reaches
        the same loss, but needs {more} times as many training tokens as A.""",
        [
            Number("How many billion ($10^9$) parameters does model A have?", billions, 2),
            Number(
                "A model's total cost is that of training plus that of generating. For how many"
                " billion generated tokens is it the same for A and for B?",
                extra / billions,
                2,
            ),
        ],
        rf"""With $D = 20 N$, the budget is $120 N^2$. So A has {billions} billion parameters, and
        trains on {tokens} billion tokens. Training B costs {more}/2 times as much, which is
        ${extra} \times 10^{{18}}$ FLOPs more. For each generated token, B saves {billions} billion
        FLOPs. This is why a model that will be used much is trained far beyond Chinchilla's
        ratio.""",
        given={"budget": budget, "more": more},
    )


@question(minutes=8)
def orthogonalise_by_hand(rng):
    sizes, (c, s) = rng.sample(rng.choice([[3, 4], [6, 8], [7, 24]]), 2), rng.sample([3, 4], 2)
    c, s = c * rng.choice([-1, 1]), s * rng.choice([-1, 1])
    rotation, row, column = [[c, -s], [s, c]], rng.randrange(2), rng.randrange(2)
    matrix = [[entry * size for entry, size in zip(r, sizes, strict=True)] for r in rotation]
    which = rng.choice(["larger", "smaller"])
    smaller, larger = sorted(size / math.hypot(*sizes) for size in sizes)
    value = larger if which == "larger" else smaller
    entries = r" \\ ".join(f"{a} & {b}" for a, b in matrix)
    return Problem(
        [
            r"""Muon replaces a matrix $M = U S V^\top$, written as its singular value
            decomposition, by $U V^\top$. The two columns of this $M$ are orthogonal, so its
            singular values are their lengths.""",
            rf"$$M = \begin{{pmatrix}} {entries} \end{{pmatrix}}$$",
        ],
        [
            Number(
                rf"What is the entry of $U V^\top$ in row {row + 1} and column {column + 1}? Count"
                " from 1.",
                rotation[row][column] / 5,
                2,
                2,
            ),
            Number(
                "A Newton-Schulz iteration avoids the decomposition. It starts from $X$, which is"
                " $M$ divided by the square root of the sum of its squared entries. One step"
                rf" replaces $X$ by $1.5 X - 0.5 X X^\top X$. What is the {which} singular value"
                " after one step?",
                1.5 * value - 0.5 * value**3,
                2,
                3,
            ),
        ],
        rf"""The columns have the lengths {5 * sizes[0]} and {5 * sizes[1]}. Setting both singular
        values to 1 divides each column by its length. The singular values of $X$ are {smaller:g}
        and {larger:g}. A step turns each value $s$ into $1.5 s - 0.5 s^3$, nearer to 1.""",
        given={"matrix": matrix, "row": row, "column": column, "which": which},
    )


@question(minutes=6)
def fault_in_a_muon_step(rng):
    code = """
    def muon_step(weight, gradient, momentum, lr):  # three square matrices, and a number
        momentum = 0.95 * momentum + gradient
        x = momentum / momentum.norm()
        for _ in range(30):
            gram = x @ x.T
            x = 1.5 * x - 0.5 * gram @ x
        weight = weight - lr * x
        return weight, momentum
    """
    faults = [
        Fault("* momentum + gradient", "* gradient", "The earlier gradients are forgotten."),
        Fault(
            "momentum / momentum.norm()",
            "gradient / gradient.norm()",
            "It orthogonalises the latest gradient, so the momentum has no effect.",
        ),
        Fault(
            "momentum / momentum.norm()",
            "momentum",
            "Singular values can be far above 1, and then the iteration diverges.",
        ),
        Fault("x @ x.T", "x * x.T", "It multiplies entry by entry, and not the matrices."),
        Fault("x - 0.5", "x + 0.5", "The singular values grow without limit."),
        Fault("weight - lr", "weight + lr", "The step goes uphill."),
        Fault("lr * x", "lr * momentum", "The step is not orthogonalised: it is SGD's."),
    ]
    purpose = """This function should do one step of a simplified Muon. The momentum is updated as
        in SGD, with the coefficient 0.95. The weights then move downhill, by the orthogonalised
        momentum times `lr`. To orthogonalise, a loop should turn each singular value $s$ into $1.5
        s - 0.5 s^3$, which converges to 1 for $0 < s \\le 1$. `norm()` is the Frobenius norm."""
    return find_the_fault(rng, purpose, code, faults)
