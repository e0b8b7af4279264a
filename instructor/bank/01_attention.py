"""Exam questions on attention."""

from course_lib.exams import (
    Fault,
    Grid,
    Number,
    Problem,
    Written,
    find_the_fault,
    numbers,
    question,
    table,
)


@question(minutes=6)
def attention_by_hand(rng):
    query = rng.choice([[2, 0, 2, 0], [0, 2, 2, 0], [2, 2, 0, 0], [0, 2, 0, 2]])
    scores = rng.sample([0, 1, 2, 3], 3)
    first, second = (index for index, entry in enumerate(query) if entry)
    keys = [[rng.randint(-1, 2) for _ in range(4)] for _ in scores]
    for key, score in zip(keys, scores, strict=True):
        key[second] = score - key[first]
    values = rng.sample(range(1, 10), 3)
    sizes = [2**score for score in scores]
    mixed = [size * value for size, value in zip(sizes, values, strict=True)]
    return Problem(
        [
            rf"""One head of scaled dot-product attention has queries and keys of width 4. To keep
            the arithmetic short, each value is a single number. The query is
            $q = \ln 2 \cdot {numbers(query)}$.""",
            table({"token": range(3), "key": map(numbers, keys), "value": values}),
        ],
        [
            Number("What is the output, with no mask?", sum(mixed) / sum(sizes), 2, 2),
            Number(
                "What is the output if token 2 is masked?", sum(mixed[:2]) / sum(sizes[:2]), 1, 2
            ),
        ],
        rf"""We divide the dot products by $\sqrt{{4}} = 2$. The scores are $\ln 2 \cdot
        {numbers(scores)}$, and their exponentials are {numbers(sizes)}. The output is the weighted
        mean of the values, {sum(mixed)}/{sum(sizes)}. A masked token is removed from both the
        numerator and the denominator, which gives {sum(mixed[:2])}/{sum(sizes[:2])}.""",
        given={"query": query, "keys": keys, "values": values},
    )


@question(minutes=4)
def draw_a_padded_causal_mask(rng):
    length, left, right = rng.randint(5, 7), rng.randint(0, 2), rng.randint(0, 2)
    left += left + right == 0
    real = [left <= i < length - right for i in range(length)]
    cells = [[real[j] and j <= i for j in range(length)] for i in range(length)]
    tokens = ["word" if is_real else "pad" for is_real in real]
    return Problem(
        [
            """A sequence is padded as below. Self-attention uses a causal mask and a padding mask
            together. The padding mask hides keys only: it treats all queries alike. A row may be
            empty.""",
            table({"position": range(length), "token": tokens}),
        ],
        [
            Grid(
                "Put a cross wherever the query may attend to the key.",
                cells,
                [f"query {i}" for i in range(length)],
                [f"key {j}" for j in range(length)],
            ),
            Number("How many pairs of a query and a key are allowed?", sum(map(sum, cells))),
        ],
        """Query $i$ may attend to key $j$ if $j \\le i$ and token $j$ is a word. So we take the
        lower triangle with its diagonal, and empty the columns of the padding.""",
        given={"real": real},
    )


@question(minutes=5)
def size_of_multi_head_attention(rng):
    heads, head_width = rng.choice([2, 4, 5, 8]), rng.choice([5, 10, 20])
    width, length = heads * head_width, rng.choice([10, 20, 30, 50])
    return Problem(
        f"""A multi-head self-attention layer has width {width} and {heads} heads. Each of its
        linear layers has a bias. It reads one sequence of {length} tokens, with no mask.""",
        [
            Number("How many parameters does the layer have?", 4 * width * (width + 1)),
            Number(
                r"How many multiplications do the products $QK^\top$ of all heads need together?",
                length**2 * width,
                2,
            ),
        ],
        f"""The query, key, value and output layers each have {width} × {width} weights and {width}
        biases. A head has width {head_width}, and computes {length} × {length} dot products of that
        length. With {heads} heads, that is {length}² × {width}. Neither count depends on the number
        of heads.""",
        given={"width": width, "heads": heads, "length": length},
    )


@question(minutes=8)
def derive_the_scale_of_scores(rng):
    a, b = rng.randint(1, 4), rng.randint(2, 5)
    root = rng.choice([n for n in (3, 4, 5, 6, 8, 10) if n != a * b])
    return Problem(
        """A query and a key each have $d$ entries. All entries are independent, with mean 0. The
        query's entries have the standard deviation $a$, and the key's have $b$.""",
        [
            Written(
                r"Derive the variance of $q \cdot k$. Then say why a large variance hurts"
                r" training.",
                [
                    "Shows that one product $q_i k_i$ has mean 0 and variance $a^2 b^2$.",
                    "Adds the variances of $d$ independent terms, and gets $d a^2 b^2$.",
                    "Says that large scores saturate the softmax, so its gradient is tiny.",
                ],
            ),
            Number(
                rf"What is the standard deviation of $q \cdot k$ for $d = {root**2}$, $a = {a}$ and"
                f" $b = {b}$?",
                root * a * b,
            ),
        ],
        rf"""By independence, $E[q_i k_i] = 0$ and $E[q_i^2 k_i^2] = a^2 b^2$. The $d$ terms are
        independent, so the variance is $d a^2 b^2$. The standard deviation is $\sqrt{{d}} \, a b =
        {root * a * b}$. With large scores, one weight is nearly 1 and the others nearly 0. The
        softmax is flat there, so little gradient reaches the queries and keys.""",
        given={"width": root**2, "a": a, "b": b},
    )


@question(minutes=5)
def fault_in_causal_attention(rng):
    code = """
    def causal_attention(q, k, v):  # each is (batch, heads, length, head_width)
        length = q.shape[-2]
        scores = q @ k.mT
        scores = scores / q.shape[-1] ** 0.5
        allowed = torch.ones(length, length, dtype=torch.bool).tril()
        scores = scores.masked_fill(~allowed, -torch.inf)
        weights = scores.softmax(dim=-1)
        return weights @ v
    """
    faults = [
        Fault("q @ k.mT", "k @ q.mT", "Queries and keys have changed roles."),
        Fault("q.shape[-1] ** 0.5", "length**0.5", "The scale depends on the length."),
        Fault("q.shape[-1] ** 0.5", "q.shape[-1]", "Without the root, the scores are too small."),
        Fault(".tril()", ".triu()", "Each token sees the future, and not the past."),
        Fault(".tril()", ".tril(1)", "Each token also sees the next token."),
        Fault("-torch.inf", "0.0", "A masked key still gets weight, since exp(0) is 1."),
        Fault("dim=-1", "dim=-2", "The weights sum to 1 over the queries, and not over the keys."),
        Fault("weights @ v", "weights @ k", "The keys are averaged in place of the values."),
    ]
    purpose = "This function should compute causal scaled dot-product attention."
    return find_the_fault(rng, purpose, code, faults)
