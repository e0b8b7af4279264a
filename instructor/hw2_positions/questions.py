"""Homework 2: cases, reference answers and known mistakes."""

import math

import torch

from course_lib.grading import Question
from course_lib.grading.authoring import drawn_again, integer, mistakes, normal, sizes, uniform


def frequencies(count, width):
    return torch.tensor([10000 ** (-2 * k / width) for k in range(count)])


# 1. Sinusoids on a grid


@drawn_again
def grid_cases(rng, hidden):
    def case(rows, columns):
        return {"rows": rows, "columns": columns, "width": 4 * integer(rng, 2, 8 if hidden else 3)}

    short, long = sorted(sizes(rng, 2, 2, 9 if hidden else 4))
    yield "a square grid", case(long, long)
    yield "more columns than rows, or fewer", case(short, long)
    yield "more columns than rows, or fewer", case(long, short)


def grid_sinusoids(rows, columns, width, bug=None):
    rates = frequencies(width // 4, width if bug == "full width" else width // 2)

    def code(t):
        waves = torch.stack([(t * rates).sin(), (t * rates).cos()])
        return waves.flatten() if bug == "halves" else waves.T.flatten()

    if bug == "column major":
        cells = [(r, c) for c in range(columns) for r in range(rows)]
    else:
        cells = [
            divmod(n, rows if bug == "divides by rows" else columns) for n in range(rows * columns)
        ]
    return torch.stack([torch.cat([code(r), code(c)]) for r, c in cells])


def grid_entry_by_entry(rows, columns, width):
    def entry(t, n):
        return (math.cos if n % 2 else math.sin)(t / 10000 ** (4 * (n // 2) / width))

    half = range(width // 2)
    return torch.tensor(
        [[entry(t, n) for t in (r, c) for n in half] for r in range(rows) for c in range(columns)]
    )


GRID_SINUSOIDS = Question(
    name="grid_sinusoids",
    points=3,
    cases=grid_cases,
    reference=grid_sinusoids,
    alternatives=[grid_entry_by_entry],
    forbidden=[
        "course_lib.layers.positions.sinusoids",
        "course_lib.layers.positions.absolute.angles",
    ],
    mistakes=mistakes(
        grid_sinusoids,
        {
            "full width": (
                "Each half is an encoding of its own, so the d in its exponent is half the width."
            ),
            "halves": "Sines and cosines should alternate. Yours come in two blocks.",
            "column major": "Your patches run down the columns, or the two halves are swapped.",
            "divides by rows": (
                "To get a patch's row from its number, divide by the length of a row."
            ),
        },
    ),
)

# 2. The matrix that shifts


@drawn_again
def shift_cases(rng, hidden):
    forward, backward = sizes(rng, 2, 1, 40)
    width = 2 * integer(rng, 3, 9 if hidden else 4)
    yield "a positive shift", {"shift": forward, "width": width}
    yield "a negative shift", {"shift": -backward, "width": width + 2}


def shift_matrix(shift, width, bug=None):
    matrix, pairs = torch.zeros(width, width), width // 2
    for k, rate in enumerate(frequencies(pairs, 2 * width if bug == "exponent" else width)):
        s, c = (2 * k, 2 * k + 1) if bug == "interleaved" else (k, k + pairs)
        turn = shift * rate
        matrix[s, s] = matrix[c, c] = turn.cos()
        matrix[c, s], matrix[s, c] = turn.sin(), turn.sin() if bug == "sign" else -turn.sin()
    return matrix.T if bug == "columns" else matrix


def shift_by_exponential(shift, width):
    quarter_turn = torch.tensor([[0.0, -1.0], [1.0, 0.0]])
    generator = torch.kron(quarter_turn, frequencies(width // 2, width).diag())
    return torch.linalg.matrix_exp(shift * generator.double())


SHIFT_MATRIX = Question(
    name="shift_matrix",
    points=3,
    cases=shift_cases,
    reference=shift_matrix,
    alternatives=[shift_by_exponential],
    mistakes=mistakes(
        shift_matrix,
        {
            "columns": "Your matrix shifts backwards. It would be right for column vectors.",
            "interleaved": (
                "That is the matrix for interleaved pairs. Here a sine's partner is half the width"
                " away."
            ),
            "sign": "The formula for cos(a + b) has a minus sign.",
            "exponent": "The exponent of pair k is 2k/d, and you have k/d.",
        },
    ),
)

# 3. A bias from a bucket rule


@drawn_again
def bucket_cases(rng, hidden):
    def case(buckets, queries, keys):
        table = normal(rng, 2, buckets, integer(rng, 3, 5) if hidden else 2)
        return {"table": table, "queries": queries, "keys": keys}

    length = integer(rng, 10, 16) if hidden else 9
    yield "a short sequence", case(integer(rng, 6, 9) if hidden else 5, length, length)
    yield "distances beyond the last bucket", case(integer(rng, 3, 4), length, length)
    yield "fewer queries than keys", case(5, integer(rng, 2, 6), length)
    yield "fewer queries than keys", case(9, 1, integer(rng, 130, 140))


def bucket_bias(table, queries, keys, bug=None):
    def lookup(i, j):
        n = abs(j - i)
        bucket = {"floor": max(n.bit_length() - 1, 0), "linear": n}.get(bug, n.bit_length())
        after = {"direction": j < i, "diagonal": j >= i}.get(bug, j > i)
        return table[int(after), min(bucket, table.shape[1] - 1)]

    first = 0 if bug == "first queries" else keys - queries
    rows = [torch.stack([lookup(first + i, j) for j in range(keys)], 1) for i in range(queries)]
    return torch.stack(rows, 1)


def bucket_bias_by_logarithm(table, queries, keys):
    j = torch.arange(keys)
    offset = j - j[-queries:, None]
    bucket = (offset.abs() + 1).log2().ceil().long().clamp(max=table.shape[1] - 1)
    return torch.where(offset[..., None] > 0, table[1, bucket], table[0, bucket]).movedim(-1, 0)


BUCKET_BIAS = Question(
    name="bucket_bias",
    points=4,
    cases=bucket_cases,
    reference=bucket_bias,
    alternatives=[bucket_bias_by_logarithm],
    mistakes=mistakes(
        bucket_bias,
        {
            "floor": "Your buckets are one too low: distance 1 has a bucket of its own.",
            "linear": "You use the distance itself as the bucket. Distances 2 and 3 share one.",
            "direction": "The two halves of the table are swapped. The offset is key minus query.",
            "diagonal": "A key at the query's own position belongs to the first half of the table.",
            "first queries": "Your queries start at position 0. They are the last positions.",
        },
    ),
)

# 4. RoPE on part of a head


@drawn_again
def rope_cases(rng, hidden):
    def case(batch, whole, consecutive=True):
        length, pairs = sizes(rng, 2, 5, 9) if hidden else (3, 4)
        positions = range(length) if consecutive else sizes(rng, length, 5, 60)
        return {
            "x": normal(rng, *batch, length, 2 * pairs),
            "positions": torch.tensor(positions),
            "rotary_width": 2 * (pairs if whole else integer(rng, 2, pairs - 1)),
        }

    yield "the whole head rotated", case([], whole=True)
    yield "part of the head rotated", case([integer(rng, 2, 4)], whole=False)
    batch = sizes(rng, 2, 2, 4) if hidden else [2, 1]
    yield "positions other than 0, 1, 2 and so on", case(batch, whole=True, consecutive=False)
    yield "part of the head rotated", case(batch, whole=False, consecutive=False)
    single = case([1], whole=False, consecutive=False)
    single |= {"x": single["x"][:, :1], "positions": single["positions"][:1]}
    yield "positions other than 0, 1, 2 and so on", single


def partial_rope(x, positions, rotary_width, bug=None):
    rates = frequencies(rotary_width // 2, x.shape[-1] if bug == "head width" else rotary_width)
    places = torch.arange(len(positions)) if bug == "arange" else positions
    result = x.clone()
    for k, rate in enumerate(-rates if bug == "clockwise" else rates):
        one, two = (k, k + len(rates)) if bug == "half split" else (2 * k, 2 * k + 1)
        cos, sin = (places * rate).cos(), (places * rate).sin()
        result[..., one] = x[..., one] * cos - x[..., two] * sin
        result[..., two] = (result if bug == "overwritten" else x)[..., one] * sin + x[
            ..., two
        ] * cos
    return result


def partial_rope_with_complex_numbers(x, positions, rotary_width):
    rates = torch.zeros(x.shape[-1] // 2)
    rates[: rotary_width // 2] = frequencies(rotary_width // 2, rotary_width)
    z = torch.complex(x[..., 0::2], x[..., 1::2]) * torch.exp(1j * torch.outer(positions, rates))
    return torch.view_as_real(z).flatten(-2)


PARTIAL_ROPE = Question(
    name="partial_rope",
    points=4,
    cases=rope_cases,
    reference=partial_rope,
    alternatives=[partial_rope_with_complex_numbers],
    forbidden=[
        "course_lib.layers.positions.rope",
        "course_lib.layers.positions.rotary.rotate_pairs",
    ],
    mistakes=mistakes(
        partial_rope,
        {
            "overwritten": (
                "The second member of each pair is computed from the first one's new value. It"
                " needs the old one."
            ),
            "head width": "The frequencies should be those of a head as wide as the rotated part.",
            "arange": "You number the tokens yourself, and never use `positions`.",
            "clockwise": "You turn the wrong way: (1, 0) should go to (cos, sin).",
            "half split": "This question pairs adjacent features.",
        },
    ),
    accepted=dict.fromkeys(
        ["0:rotary_width - 1:2", "1:rotary_width + 1:2"],
        "The width is even, so the slice is the same.",
    ),
)

# 5. Stretching RoPE


@drawn_again
def stretch_cases(rng, hidden):
    def case(factor):
        trained = integer(rng, 101, 500) if hidden else integer(rng, 60, 100)
        return {
            "head_width": 2 * integer(rng, 17, 32) if hidden else 32,
            "trained_length": trained,
            "new_length": round(factor * trained),
        }

    yield "a longer text", case(uniform(rng, 3, 20))
    yield "a longer text", case(uniform(rng, 1.2, 1.8))
    yield "a text that is no longer", case(uniform(rng, 0.3, 0.8))
    yield "a text that is no longer", case(1)


def stretched_frequencies(head_width, trained_length, new_length, bug=None):
    factor = new_length / trained_length
    if bug != "shrinks":
        factor = max(factor, 1)
    result = []
    for rate in frequencies(head_width // 2, head_width).tolist():
        r = (
            (new_length if bug == "new turns" else trained_length)
            * rate
            / (1 if bug == "radians" else math.tau)
        )
        share = 0 if bug == "all" else min(1, max(0, (r - 1) / 3))
        share = 1 - share if bug == "reversed" else share
        result.append(rate / factor + share * (rate - rate / factor))
    return torch.tensor(result)


def stretched_by_cases(head_width, trained_length, new_length):
    rate = frequencies(head_width // 2, head_width)
    if new_length <= trained_length:
        return rate
    slow, r = rate * trained_length / new_length, trained_length / (math.tau / rate)
    return torch.where(
        r <= 1, slow, torch.where(r >= 4, rate, ((4 - r) * slow + (r - 1) * rate) / 3)
    )


STRETCHED_FREQUENCIES = Question(
    name="stretched_frequencies",
    points=3,
    cases=stretch_cases,
    reference=stretched_frequencies,
    alternatives=[stretched_by_cases],
    tolerance=1e-5,
    mistakes=mistakes(
        stretched_frequencies,
        {
            "all": "That is plain interpolation. The fast pairs should keep their frequencies.",
            "radians": "Length times frequency is an angle in radians, not a number of turns.",
            "new turns": "Count the turns over the length that the model was trained on.",
            "reversed": "You slow the fast pairs and keep the slow ones.",
            "shrinks": "For a shorter text you speed the pairs up. Nothing should change.",
        },
    ),
)

# 6. From one layout to the other


@drawn_again
def layout_cases(rng, hidden):
    head_width = 2 * integer(rng, 3, 7 if hidden else 4)
    heads, other, width = sizes(rng, 3, 3, 7) if hidden else (3, 2, 4)
    yield "one head", {"weight": normal(rng, head_width, head_width), "heads": 1}
    yield "several heads", {"weight": normal(rng, heads * head_width, width), "heads": heads}
    yield "a bias", {"weight": normal(rng, other * head_width), "heads": other}
    yield "several heads", {"weight": normal(rng, other * head_width, 1), "heads": other}


def layout_probe(answer, weight, heads):
    return {"the result": answer(weight, heads), "the caller's `weight`, afterwards": weight}


def to_half_split(weight, heads, bug=None):
    size = len(weight) // (1 if bug == "one head" else heads)
    order = torch.tensor([*range(0, size, 2), *range(1, size, 2)])
    order = {"inverse": order.argsort(), "odd first": order.roll(size // 2)}.get(bug, order)
    if bug == "columns":
        return weight[:, order]
    return torch.cat([head[order] for head in weight.split(size)])


def half_split_by_slices(weight, heads):
    return torch.cat([rows for head in weight.chunk(heads) for rows in (head[0::2], head[1::2])])


TO_HALF_SPLIT = Question(
    name="to_half_split",
    points=4,
    cases=layout_cases,
    probe=layout_probe,
    reference=to_half_split,
    alternatives=[half_split_by_slices],
    mistakes=mistakes(
        to_half_split,
        {
            "inverse": "That converts in the other direction, from half-split to adjacent.",
            "one head": (
                "You move rows from one head to another. Each head is rearranged on its own."
            ),
            "odd first": (
                "The members of each pair have changed places, which reverses the rotation."
            ),
            "columns": "You rearrange the inputs. In nn.Linear the output features are the rows.",
        },
    ),
)

QUESTIONS = [
    GRID_SINUSOIDS,
    SHIFT_MATRIX,
    BUCKET_BIAS,
    PARTIAL_ROPE,
    STRETCHED_FREQUENCIES,
    TO_HALF_SPLIT,
]
