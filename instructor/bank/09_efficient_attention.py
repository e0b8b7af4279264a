"""Exam questions on the online softmax, sliding windows and linear attention."""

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


@question(minutes=7)
def online_softmax_by_hand(rng):
    top, rise = rng.randint(1, 5), rng.randint(1, 2)
    total, weighted = rng.choice([2, 3, 4]), 4 * rng.randint(1, 6)
    scores, values = [top + rise, top + rise - 1], [rng.randint(1, 9), 2 * rng.randint(1, 4)]
    new_total = total / 2**rise + 1.5
    new_weighted = weighted / 2**rise + values[0] + values[1] / 2
    return Problem(
        [
            rf"""The online softmax reads one query's scores $s_j$ block by block. It keeps their
            maximum $m$, the sum $\ell = \sum_j e^{{s_j - m}}$, and the sum
            $a = \sum_j e^{{s_j - m}} v_j$ of the weighted values. So far, $m = {top} \ln 2$,
            $\ell = {total}$ and $a = {weighted}$. The last block has two keys.""",
            table({"score": [rf"${s} \ln 2$" for s in scores], "value": values}),
        ],
        [
            Number(r"What is $\ell$ after the last block?", new_total, 2, 2),
            Number("What is the output of attention?", new_weighted / new_total, 2, 2),
        ],
        rf"""The maximum rises by ${rise} \ln 2$, so both old sums are divided by {2**rise}. The new
        keys have the factors 1 and 0.5. That gives $\ell = {new_total:g}$ and
        $a = {new_weighted:g}$. The output is $a / \ell$.""",
        given={
            "top": top,
            "total": total,
            "weighted": weighted,
            "scores": scores,
            "values": values,
        },
    )


@question(minutes=5)
def draw_a_sliding_window(rng):
    length, window, causal = rng.randint(6, 8), rng.randint(1, 2), rng.random() < 0.5
    layers = rng.randint(3, 12)
    cells = [
        [(abs(i - j) <= window or 0 in (i, j)) and (j <= i or not causal) for j in range(length)]
        for i in range(length)
    ]
    return Problem(
        f"""In a sliding window, a token may attend to the tokens at a distance of at most {window},
        including itself. {"There is also a" if causal else "There is no"} causal mask.""",
        [
            Grid(
                "Token 0 is a global token: the window does not apply when it is the query or the"
                " key. Put a cross wherever the query may attend to the key.",
                cells,
                [f"query {i}" for i in range(length)],
                [f"key {j}" for j in range(length)],
            ),
            Number(
                f"With no global token and {layers} such layers, how many input tokens can"
                " affect one"
                " output in the middle of a very long text?",
                1 + layers * window * (1 if causal else 2),
            ),
        ],
        f"""The mask is a band around the diagonal, with the first row and the first column
        added{", cut down to the lower triangle" if causal else ""}. Each layer reaches {window}
        further {"to the left" if causal else "in both directions"}. The token itself counts
        too.""",
        given={"length": length, "window": window, "causal": causal, "layers": layers},
    )


@question(minutes=5)
def linear_attention_by_hand(rng):
    keys = [[rng.randint(1, 3), rng.randint(0, 3)] for _ in range(3)]
    values, query = rng.sample(range(1, 7), 3), rng.sample(range(1, 4), 2)
    state = [sum(key[i] * value for key, value in zip(keys, values, strict=True)) for i in (0, 1)]
    sums = [sum(key[i] for key in keys) for i in (0, 1)]
    top, bottom = (query[0] * pair[0] + query[1] * pair[1] for pair in (state, sums))
    return Problem(
        [
            rf"""Linear attention gives key $j$ a weight that is proportional to
            $\phi(q) \cdot \phi(k_j)$, and the weights sum to 1. It keeps the state
            $S = \sum_j \phi(k_j) \, v_j$. Each value is a single number here. The query has
            $\phi(q) = {numbers(query)}$, and may attend to these three tokens.""",
            table({"token": range(3), r"$\phi(k)$": map(numbers, keys), "value": values}),
        ],
        [
            Number("What is the first entry of $S$?", state[0]),
            Number("What is the output?", top / bottom, 2, 2),
        ],
        rf"""$S = {numbers(state)}$, and the sum of the keys' features is $z = {numbers(sums)}$. The
        output is $\phi(q) \cdot S \, / \, \phi(q) \cdot z = {top}/{bottom}$.""",
        given={"query": query, "keys": keys, "values": values},
    )


@question(minutes=8)
def derive_the_cost_of_linear_attention(rng):
    features, width = rng.sample([10, 20, 30, 40, 60], 2)
    length = rng.choice([100, 200, 500, 1000])
    return Problem(
        r"""Without a mask, linear attention computes $Q K^\top V$. The matrices $Q$ and $K$ are
        $L \times f$, and $V$ is $L \times d$.""",
        [
            Written(
                "Count the multiplications for both orders of the two products. Why can softmax"
                " attention not use the order whose cost is linear in $L$?",
                [
                    r"$(Q K^\top) V$ needs $L^2 (f + d)$.",
                    r"$Q (K^\top V)$ needs $2 L f d$.",
                    "The softmax stands between the two products and is not linear, so they cannot"
                    " be regrouped.",
                ],
            ),
            Number(
                f"How many multiplications does the cheaper order need for $L = {length}$,"
                f" $f = {features}$ and $d = {width}$?",
                2 * length * features * width,
            ),
        ],
        rf"""A product of an $a \times b$ and a $b \times c$ matrix needs $abc$ multiplications. The
        first order needs $L^2 f + L^2 d = {length**2 * (features + width)}$, and the second needs
        $2 L f d = {2 * length * features * width}$. Matrix products can be regrouped, but the
        softmax acts on the entries of $Q K^\top$, so that matrix must be computed first.""",
        given={"length": length, "features": features, "width": width},
    )


@question(minutes=6)
def fault_in_recurrent_attention(rng):
    code = """
    def linear_attention(q, k, v):  # q and k are (length, features), v is (length, width)
        S, z, outputs = 0, 0, []
        for t in range(len(q)):
            S = S + torch.outer(k[t], v[t])
            z = z + k[t]
            numerator = q[t] @ S
            outputs.append(numerator / (q[t] @ z))
        return torch.stack(outputs)
    """
    faults = [
        Fault("S + torch.outer", "torch.outer", "The state forgets all earlier tokens."),
        Fault("outer(k[t]", "outer(q[t]", "The state is built from queries in place of keys."),
        Fault("z + k[t]", "k[t]", "The weights are normalised by the newest key alone."),
        Fault("z + k[t]", "k.sum(dim=0)", "The normaliser includes the future keys."),
        Fault("q[t] @ S", "k[t] @ S", "The state is read with the key in place of the query."),
        Fault("/ (q[t] @ z)", "/ z.sum()", "The weights do not sum to 1."),
    ]
    purpose = """This function should compute causal linear attention as an RNN. `q` and `k` already
        hold positive features. Each token's weights should sum to 1."""
    return find_the_fault(rng, purpose, code, faults)
