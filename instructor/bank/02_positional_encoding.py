"""Exam questions on positional encodings."""

from collections import Counter
from math import cos, factorial, prod, radians

from course_lib.exams import Fault, Number, Problem, Written, find_the_fault, numbers, question

ENCODING = (
    "In a sinusoidal encoding of width $d$, the entries $2k$ and $2k + 1$ of position $p$ are"
    r" $\sin(p \, \omega_k)$ and $\cos(p \, \omega_k)$."
)


@question(minutes=4)
def frequencies_of_sinusoids(rng):
    ratio, pairs = rng.choice([(10, 4), (10, 3), (4, 4), (5, 4), (3, 4), (2, 8)])
    k = rng.randint(1, min(pairs - 1, 5))
    angle = rng.randint(2, 9)
    position = angle * ratio**k
    return Problem(
        rf"""{ENCODING} The frequencies are $\omega_k = b^{{-2k/d}}$. Let $d = {2 * pairs}$ and
        $b = {ratio**pairs}$.""",
        [
            Number(
                rf"Entry {2 * k + 1} of position {position} is $\cos x$. What is $x$, in radians?",
                angle,
            ),
            Number(
                r"The slowest pair repeats after $c \pi$ positions. What is $c$?",
                2 * ratio ** (pairs - 1),
                2,
            ),
        ],
        rf"""Since $b = {ratio}^{pairs}$, we have $\omega_k = {ratio}^{{-k}}$. Entry {2 * k + 1}
        belongs to $k = {k}$, so $x = {position} / {ratio**k}$. The slowest pair has $k =
        {pairs - 1}$, and its wavelength is $2 \pi / \omega_k = {2 * ratio ** (pairs - 1)} \pi$.""",
        given={"width": 2 * pairs, "base": ratio**pairs, "k": k, "position": position},
    )


@question(minutes=5)
def shift_an_encoding(rng):
    def on_the_circle(points):
        return [rng.choice([-1, 1]) * x for x in rng.sample(rng.choice(points), 2)]

    (s, c), (t, u) = on_the_circle([(0.6, 0.8), (0.28, 0.96)]), on_the_circle([(0.6, 0.8)])
    return Problem(
        f"""One pair of a sinusoidal encoding holds a sine and then a cosine of the same angle,
        which is proportional to the position. Suppose that the pair is $({s}, {c})$ at position
        $p$, and $({t}, {u})$ at position $m$.""",
        [
            Number("What is the pair's first entry at position $p + m$?", s * u + c * t, 1, 3),
            Number("What is the pair's second entry at position $p + m$?", c * u - s * t, 1, 3),
        ],
        rf"""A shift by $m$ is a rotation. $\sin(a + b) = \sin a \cos b + \cos a \sin b =
        {s * u + c * t:.3f}$, and $\cos(a + b) = \cos a \cos b - \sin a \sin b =
        {c * u - s * t:.3f}$.""",
        given={"at_p": (s, c), "at_m": (t, u)},
    )


@question(minutes=8)
def derive_the_dot_product_of_encodings(rng):
    degrees = rng.sample([60, 90, 120, 180, 240, 270, 300], 4)
    p = rng.randint(5, 40)
    offset = rng.randint(1, 12)
    terms = [round(cos(radians(offset * step)), 6) + 0.0 for step in degrees]
    return Problem(
        ENCODING,
        [
            Written(
                "Show that the dot product of the encodings of $p$ and $q$ depends only on"
                " $|p - q|$.",
                [
                    r"Writes the dot product as a sum of $\sin \sin + \cos \cos$ over the pairs.",
                    r"Turns each term into $\cos((p - q) \, \omega_k)$.",
                    "Notes that the cosine is even, so the sign of the offset does not matter.",
                ],
            ),
            Number(
                f"An encoding has four pairs, which turn by {numbers(degrees)} degrees for each"
                " position. What is the dot product of the encodings of the positions"
                f" {p} and {p + offset}?",
                sum(terms),
                decimals=1,
            ),
        ],
        rf"""Pair $k$ contributes $\sin p\omega_k \sin q\omega_k + \cos p\omega_k \cos q\omega_k =
        \cos((p - q) \omega_k)$, and the cosine is even. Here the offset is {offset}, and
        the four cosines are {numbers(terms)}.""",
        given={"degrees": degrees, "p": p, "q": p + offset},
    )


@question(minutes=4)
def sequences_that_look_alike(rng):
    length = rng.randint(4, 6)
    words = ["dog", "cat", *rng.choices(["dog", "cat", "saw", "the"], k=length - 2)]
    rng.shuffle(words)

    def orders(words):
        return factorial(len(words)) // prod(map(factorial, Counter(words).values()))

    return Problem(
        f"""An encoder has no positional encoding and no mask. It reads the tokens
        *{" ".join(words)}*. Consider all different sequences that have these same tokens in some
        order, including the given sequence. Assume random weights.""",
        [
            Number("How many of them give the same mean of the output vectors?", orders(words)),
            Number(
                "How many of them give the same output vector at the first position?",
                orders(words[1:]),
            ),
        ],
        f"""Reordering the tokens only reorders the outputs. So every order has the same mean, and
        there are {orders(words)} different orders, because equal tokens cannot be told apart. The
        first output stays the same if the first token is still *{words[0]}*. The other tokens have
        {orders(words[1:])} different orders.""",
        given={"words": words},
    )


@question(minutes=5)
def fault_in_sinusoids(rng):
    code = """
    def add_positions(x):  # x is (batch, length, width)
        positions = torch.arange(x.shape[1])
        two_k = torch.arange(0, x.shape[2], 2)
        frequencies = 10_000 ** (-two_k / x.shape[2])
        angles = positions[:, None] * frequencies
        pairs = torch.stack([angles.sin(), angles.cos()], dim=-1)
        encoding = pairs.flatten(-2)
        return x + encoding
    """
    faults = [
        Fault("arange(x.shape[1])", "ones(x.shape[1])", "All tokens get the same position."),
        Fault("10_000 ** (", "10_000 * (", "The frequencies are not powers of the base."),
        Fault("/ x.shape[2]", "/ x.shape[1]", "The frequencies depend on the length."),
        Fault("] * frequencies", "] + frequencies", "All pairs turn at the same speed."),
        Fault("angles.cos()", "angles.sin()", "A pair holds the same number twice."),
        Fault(
            "x + encoding", "x * encoding", "The encoding scales the embedding, and can erase it."
        ),
    ]
    purpose = (
        rf"This function should add the encoding to `x`. {ENCODING} The frequencies are"
        r" $\omega_k = 10000^{-2k/d}$."
    )
    return find_the_fault(rng, purpose, code, faults)
