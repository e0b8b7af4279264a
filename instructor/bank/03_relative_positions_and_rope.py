"""Exam questions on RoPE and relative positions."""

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

ROTATION = (
    "A rotation by the angle $a$ turns the pair $(x, y)$ into"
    r" $(x \cos a - y \sin a, \; x \sin a + y \cos a)$."
)


def turned(x, y, quarters):
    for _ in range(quarters % 4):
        x, y = -y, x
    return [x, y]


@question(minutes=6)
def rope_by_hand(rng):
    q, k = ([rng.choice([-2, -1, 1, 2, 3]) for _ in range(4)] for _ in range(2))
    n = rng.randint(1, 9)
    offset = rng.choice([1, 3, 5, 7])
    moved = turned(*q[:2], 2 * offset) + turned(*q[2:], offset)
    score = sum(a * b for a, b in zip(moved, k, strict=True))
    return Problem(
        f"""A head of width 4 uses RoPE. The features 0 and 1 turn by 180° for each position, and
        the features 2 and 3 turn by 90°. {ROTATION} Before the rotation, a query is {numbers(q)}
        and a key is {numbers(k)}.""",
        [
            Number(
                f"The query is at position {n + offset}, and the key is at position {n}. What is"
                " their dot product after the rotation?",
                score,
                3,
            )
        ],
        f"""Only the offset {offset} matters. So we leave the key as it is, and turn the query's
        pairs by {180 * offset}° and {90 * offset}°. That gives {numbers(moved)}, whose dot product
        with the key is {score}.""",
        given={"q": q, "k": k, "m": n + offset, "n": n},
    )


@question(minutes=5)
def alibi_by_hand(rng):
    heads, head = rng.choice([(8, 1), (8, 2), (8, 3), (4, 1)])
    slope, position = 2 ** (-8 * head / heads), rng.randint(40, 60)
    distances = [32, 16, 8, 0]
    finals = rng.sample(range(-3, 4), 4)
    scores = [final + slope * d for final, d in zip(finals, distances, strict=True)]
    keys = [position - distance for distance in distances]
    return Problem(
        [
            f"""A causal model with $H = {heads}$ heads uses ALiBi. Head $h$, counted from 1, has
            the slope $2^{{-8h/H}}$. In head {head}, the query at position {position} has these
            scaled scores for four of its keys, before ALiBi's bias.""",
            table({"position of the key": keys, "scaled score": scores}),
        ],
        [
            Number(f"What is the score of the key at {keys[0]}, with the bias?", finals[0]),
            Number(
                "Which of the four keys gets the largest weight? Give its position.",
                keys[finals.index(max(finals))],
            ),
        ],
        f"""The slope is {slope:g}. ALiBi subtracts the slope times the distance, and the distances
        are {numbers(distances)}. The scores become {numbers(finals)}. The softmax keeps their
        order.""",
        given={"heads": heads, "head": head, "position": position, "keys": keys, "scores": scores},
    )


@question(minutes=8)
def derive_that_rope_is_relative(rng):
    step, (m, n) = rng.choice([10, 15, 20, 30]), sorted(rng.sample(range(1, 12), 2), reverse=True)
    other = rng.randint(20, 90)
    return Problem(
        r"""Let $R(a)$ be the matrix that rotates a vector of the plane by the angle $a$. For one
        pair of features, RoPE turns the query $q$ at position $m$ into $R(m\theta) \, q$, and the
        key $k$ at position $n$ into $R(n\theta) \, k$.""",
        [
            Written(
                "Show that their dot product depends on the positions only through $m - n$. Say"
                " which properties of rotations you use.",
                [
                    r"Writes the dot product as $q^\top R(m\theta)^\top R(n\theta) \, k$.",
                    r"Uses $R(a)^\top = R(-a)$.",
                    r"Uses $R(a) R(b) = R(a + b)$, and gets $q^\top R((n - m)\theta) \, k$.",
                ],
            ),
            Number(
                rf"Let $\theta = {step}°$, $m = {m}$ and $n = {n}$. We move the key to position"
                f" {other}. Find the smallest position $m' \\ge {other}$ of the query that keeps"
                " the dot product the same, for all $q$ and $k$.",
                other + m - n,
            ),
        ],
        rf"""$(R(m\theta) q)^\top R(n\theta) k = q^\top R(-m\theta) R(n\theta) k =
        q^\top R((n - m)\theta) k$. The offset must stay {m - n}, or differ from that by a multiple
        of {360 // step}. So the query must be at {other + m - n}.""",
        given={"step": step, "m": m, "n": n, "other": other},
    )


@question(minutes=4)
def read_an_extrapolation_curve(rng):
    lengths = [100 * i for i in range(1, 9)]
    trained, level, rise = rng.randint(2, 5), rng.randint(2, 4), rng.choice([0.5, 1])
    rope = [level + rise * max(0, i - trained) for i in range(1, 9)]
    alibi = [level + rise] * 8
    at = rng.choice([i for i in range(8) if rope[i] - alibi[i] in (1, 2, 3, 4)])
    ratio = 2 ** (rope[at] - alibi[at])
    ticks = [level - 0.5 + i / 2 for i in range(int(2 * (rope[-1] - level)) + 3)]
    return Problem(
        """Two language models were trained on sequences of the same length. The chart shows their
        loss at each position of longer sequences. A loss of $b$ bits means a perplexity of
        $2^b$.""",
        [
            Number(
                "What was most likely the training length? Give one of the marked positions.",
                lengths[trained - 1],
            ),
            Number(
                f"At position {lengths[at]}, what is model A's perplexity divided by model B's?",
                ratio,
            ),
        ],
        f"""Model A's loss is steady up to position {lengths[trained - 1]}, and then it meets
        offsets that it has never seen. At position {lengths[at]}, the losses are {rope[at]:g} and
        {alibi[at]:g} bits, so the ratio of the perplexities is {ratio:g}.""",
        Curves(
            {"model A": (lengths, rope), "model B": (lengths, alibi)},
            "position",
            "loss in bits",
            lengths,
            ticks,
        ),
        given={"lengths": lengths, "a": rope, "b": alibi, "at": at},
    )


@question(minutes=5)
def fault_in_rope(rng):
    code = """
    def rope(x, positions):  # x is (length, head_width), and positions is (length,)
        width = x.shape[-1]
        frequencies = 10_000 ** (-torch.arange(0, width, 2) / width)
        angles = positions[:, None] * frequencies
        a, b = x[:, 0::2], x[:, 1::2]
        first = a * angles.cos() - b * angles.sin()
        second = a * angles.sin() + b * angles.cos()
        return torch.stack([first, second], dim=-1).flatten(-2)
    """
    faults = [
        Fault("x.shape[-1]", "x.shape[0]", "The length is taken for the width."),
        Fault("positions[:, None]", "torch.arange(len(x))[:, None]", "`positions` is ignored."),
        Fault("x[:, 1::2]", "x[:, 0::2]", "The odd features are lost."),
        Fault("cos() - b", "cos() + b", "The map is no rotation, so it changes lengths."),
        Fault(
            "a * angles.sin() + b", "first * angles.sin() + b", "It uses a value already rotated."
        ),
        Fault("[first, second]", "[first, b]", "Only half of each pair is rotated."),
    ]
    purpose = f"""This function should apply RoPE to the pairs of features (0, 1), (2, 3) and so on.
        {ROTATION} Pair $k$ turns by $10000^{{-2k/d}}$ for each position, where
        $d$ is the head's width."""
    return find_the_fault(rng, purpose, code, faults)
