"""Homework 1: cases, reference answers and known mistakes.

Each reference takes a `bug`, so a known mistake is the reference with one step done wrong.
"""

import math

import torch
from torch import nn

from course_lib.grading import Question
from course_lib.grading.authoring import (
    drawn_again,
    integer,
    mistakes,
    normal,
    padding_mask,
    random_state,
    sizes,
    uniform,
)

BUILT_IN = ["torch.nn.functional.scaled_dot_product_attention", "course_lib.layers.attention"]

# 1. Three bugs


@drawn_again
def attention_cases(rng, hidden):
    def case(dimensions, masked=False, other_width=False):
        queries, keys, width, value_width = sizes(rng, 4, 3, 9 if hidden else 6)
        batch = [integer(rng, 2, 4 if hidden else 2) for _ in range(dimensions)]
        mask = torch.rand(*batch, queries, keys, generator=rng) < 0.5
        seen, unseen = sizes(rng, 2, 0, keys - 1)
        mask[..., seen], mask[..., unseen] = True, False
        return {
            "query": normal(rng, *batch, queries, width),
            "key": normal(rng, *batch, keys, width),
            "value": normal(rng, *batch, keys, value_width if other_width else width),
            "mask": mask if masked else None,
        }

    yield "a batch and no mask", case(1)
    yield "a batch and no mask", case(3 if hidden else 2)
    yield "values of another width", case(0, other_width=True)
    yield "values of another width", case(1, masked=True, other_width=True)
    for dimensions in (0, 1, 2) if hidden else (0, 1):
        yield "a mask", case(dimensions, masked=True)
    loud = case(1, masked=True)
    loud["query"] = loud["query"].abs() + 0.1
    loud["key"][~loud["mask"].any(dim=1)] = 1e34
    yield "a mask", loud
    blind = case(1, masked=True)
    for rows in blind["mask"]:
        rows[integer(rng, 0, len(rows) - 1)] = False
    yield "a query that may attend to nothing", blind
    single = case(1, masked=True)
    yield "a mask", single | {name: single[name][:, :1] for name in ("query", "mask")}
    yield "a mask", {name: tensor[:1] for name, tensor in single.items()}


def fixed_attention(query, key, value, mask=None, bug=None):
    width = (value if bug == "value width" else query).shape[-1]
    logits = torch.einsum("...qd,...kd->...qk", query, key) / (
        1 if bug == "unscaled" else width**0.5
    )
    if mask is not None and bug == "times zero":
        logits = logits * mask
    elif mask is not None and bug == "added":
        logits = torch.where(mask.any(-1, keepdim=True), logits - 1e9 * ~mask, -math.inf)
    elif mask is not None and bug != "after softmax":
        logits = torch.where(mask, logits, -1e9 if bug == "finite" else -math.inf)
    alpha = logits.softmax(1 if bug == "dim 1" else -1)
    if mask is not None and bug == "after softmax":
        alpha = alpha * mask
    return (alpha if bug == "nan" else alpha.nan_to_num()) @ value


def attention_by_exponentials(query, key, value, mask=None):
    scores = query.double() @ key.double().mT * query.shape[-1] ** -0.5
    positive = scores.exp() if mask is None else scores.exp().where(mask, 0)
    return positive @ value.double() / positive.sum(-1, keepdim=True).clamp(min=1e-300)


FIXED_ATTENTION = Question(
    name="fixed_attention",
    points=4,
    cases=attention_cases,
    reference=fixed_attention,
    alternatives=[attention_by_exponentials],
    forbidden=[*BUILT_IN, "course_lib.layers.multi_head.masked_softmax"],
    mistakes=mistakes(
        fixed_attention,
        {
            "dim 1": "Once there is a batch dimension in front, which dimension holds the keys?",
            "value width": (
                "The divisor depends on how many terms a dot product has. Which tensors is it taken"
                " between?"
            ),
            "unscaled": "Your scores are not divided by the root of the width.",
            "times zero": "A score of 0 still gets weight, because exp(0) = 1.",
            "after softmax": (
                "Zeroing weights after the softmax leaves the hidden keys in its denominator."
            ),
            "nan": "A row in which every score is -inf makes softmax compute 0/0.",
            "finite": (
                "When every score of a row is the same large negative number, softmax spreads its"
                " weight evenly."
            ),
            "added": (
                "A large enough score outweighs any finite number that you add to it. Replace the"
                " hidden scores."
            ),
        },
    ),
)

# 2. A mask for packed documents


@drawn_again
def packing_cases(rng, hidden):
    def case(padded, causal, shuffled=False):
        rows, count = [], integer(rng, 4, 6) if hidden else 4
        for _ in range(integer(rng, 3, 5) if hidden else 2):
            numbers = torch.tensor([0 if padded else 2, 1, *sizes(rng, count - 2, 3, 40)])
            numbers = numbers[torch.randperm(count, generator=rng)]
            row = numbers.repeat_interleave(torch.tensor(sizes(rng, count, 1, count)))
            rows.append(row[torch.randperm(len(row), generator=rng)] if shuffled else row)
        return {"documents": torch.stack(rows), "causal": causal}

    yield "full rows, not causal", case(padded=False, causal=False)
    yield "padding", case(padded=True, causal=False)
    yield "a causal mask", case(padded=False, causal=True)
    yield "a causal mask", case(padded=True, causal=True)
    yield "padding", case(padded=True, causal=False, shuffled=True)
    single = case(padded=True, causal=True)
    yield "a causal mask", single | {"documents": single["documents"][:1]}


def packed_mask(documents, causal, bug=None):
    rows, columns = documents.unsqueeze(2), documents.unsqueeze(1)
    together = rows == columns
    if bug != "padding":
        together = together & (rows > 0)
    if causal and bug == "future":
        together = together.triu()
    elif causal and bug != "not causal":
        together = together.tril(-1 if bug == "not itself" else 0)
    return {"inverted": ~together, "floats": together.float()}.get(bug, together)


def packed_mask_by_loops(documents, causal):
    return torch.tensor(
        [
            [
                [a == b != 0 and (j <= i or not causal) for j, b in enumerate(row)]
                for i, a in enumerate(row)
            ]
            for row in documents.tolist()
        ]
    )


PACKED_MASK = Question(
    name="packed_mask",
    points=3,
    cases=packing_cases,
    reference=packed_mask,
    alternatives=[packed_mask_by_loops],
    mistakes=mistakes(
        packed_mask,
        {
            "padding": (
                "Padding tokens share the number 0, so your mask treats them as one more document."
            ),
            "future": (
                "Your causal mask faces the wrong way. The row is the query, and it may see columns"
                " up to its own."
            ),
            "not itself": "Under a causal mask a token still sees itself.",
            "not causal": "Your mask does not change when `causal` is true.",
            "inverted": "Your mask is inverted: True must mean that attention is allowed.",
            "floats": "The pattern is right, but a mask must have the type torch.bool.",
        },
    ),
)

# 3. Additive attention


@drawn_again
def additive_cases(rng, hidden):
    def case(queries, keys, query_width, key_width, value_width, units, batch=None):
        batch = batch or (integer(rng, 3, 5) if hidden else 2)
        return {
            "query": normal(rng, batch, queries, query_width),
            "key": normal(rng, batch, keys, key_width),
            "value": normal(rng, batch, keys, value_width),
            "w_query": normal(rng, query_width, units) / 2,
            "w_key": normal(rng, key_width, units) / 2,
            "u": normal(rng, units),
        }

    length, width = sizes(rng, 2, 3, 8 if hidden else 4)
    yield "equal lengths and widths", case(length, length, width, width, width, width)
    yield "all sizes different", case(*sizes(rng, 6, 2, 11 if hidden else 7))
    yield "all sizes different", case(1, *sizes(rng, 5, 3, 7))
    yield "all sizes different", case(*sizes(rng, 6, 2, 7), batch=1)


def additive_attention(query, key, value, w_query, w_key, u, bug=None):
    asked, offered = (query @ w_query).unsqueeze(2), (key @ w_key).unsqueeze(1)
    if bug == "separate tanh":
        features = asked.tanh() + offered.tanh()
    else:
        features = asked + offered if bug == "no tanh" else torch.tanh(asked + offered)
    energy = (features * u).sum(-1) / (len(u) ** 0.5 if bug == "scaled" else 1)
    alpha = (energy.mT if bug == "transposed" else energy).softmax(
        1 if bug == "over queries" else 2
    )
    return alpha @ value if bug == "output only" else (alpha @ value, alpha)


def additive_query_by_query(query, key, value, w_query, w_key, u):
    rows = [torch.tanh(q[:, None] @ w_query + key @ w_key) @ u for q in query.unbind(1)]
    weights = torch.stack(rows, dim=1).softmax(-1)
    return [torch.bmm(weights, value), weights]


ADDITIVE_ATTENTION = Question(
    name="additive_attention",
    points=3,
    cases=additive_cases,
    reference=additive_attention,
    alternatives=[additive_query_by_query],
    mistakes=mistakes(
        additive_attention,
        {
            "no tanh": (
                "Without the tanh, the query adds one number to its whole row, and softmax ignores"
                " that."
            ),
            "separate tanh": (
                "The tanh goes around the sum. Applied to each part, it never lets query and key"
                " interact."
            ),
            "scaled": "This formula has no division by a square root.",
            "transposed": (
                "Your table of scores has the keys in its rows. The queries belong there."
            ),
            "over queries": (
                "Your softmax runs over the queries. Each query's weights must sum to 1."
            ),
            "output only": "The output is right. Return the weights too, as a pair.",
        },
    ),
)

# 4. Attention dropout


def dropout_cases(rng, hidden):
    def case(p, training, repeats=(12, 12, 12, 1)):
        row, seed = normal(rng, 16).softmax(-1), integer(rng, 0, 2**31)
        return {"row": row, "repeats": repeats, "p": p, "training": training, "seed": seed}

    # Each shape has enough entries for the margins of the verdict.
    yield "training", case(uniform(rng, 0.12, 0.18), True)
    yield "training", case(uniform(rng, 0.62, 0.68), True, (144, 12))
    yield "training", case(uniform(rng, 0.22, 0.38), True, (1728,))
    if hidden:
        yield "training", case(uniform(rng, 0.72, 0.88), True, (9, 20, 10))
        yield "training", case(uniform(rng, 0.05, 0.09), True, (6, 7, 6, 8, 1))
    yield "p = 0", case(0.0, True)
    yield "training switched off", case(uniform(rng, 0.2, 0.8), False)


def dropout_probe(answer, row, repeats, p, training, seed):
    weights, given = row.repeat(repeats), row.repeat(repeats)
    generator, twin = (torch.Generator().manual_seed(seed) for _ in range(2))

    def run(weights, generator):
        return torch.as_tensor(answer(weights, p, training, generator))

    first = run(weights, generator)
    intact = torch.equal(weights, given)
    again, following = run(given.clone(), twin), run(given.clone(), generator)
    return {
        "first": first,
        "intact": intact,
        "repeats": torch.equal(first, again),
        "moves on": not torch.equal(first, following),
    }


def dropout_verdict(output, row, repeats, p, training, seed):
    first, given = output["first"].float(), row.repeat(repeats)
    if first.shape != given.shape:
        return "the result does not have the shape of the weights"
    if not output["intact"]:
        return "the tensor that you were given has changed"
    if not training or p == 0:
        return None if torch.allclose(first, given) else "the weights do not come back unchanged"
    dropped = first == 0
    share = dropped.float().mean()
    # Every margin is over 7 standard deviations, so no correct answer is unlucky.
    for dim in range(dropped.ndim):
        agree = (dropped == dropped.roll(1, dim)).float().mean()
        if abs(agree - share**2 - (1 - share) ** 2) > 0.04:
            return "entries are not dropped independently"
    if abs(share - p) > 0.025:
        return f"the share of zeros is {'1 - p' if abs(share + p - 1) < 0.025 else 'not p'}"
    factors = first[~dropped] / given[~dropped]
    if not factors.max() - factors.min() < 1e-3:
        return "the survivors are not all multiplied by one constant"
    if abs(factors.mean() - 1) < 1e-3:
        return "the survivors keep their old values"
    if abs(factors.mean() * (1 - p) - 1) > 1e-3:
        return "the expected value of an entry has changed"
    if not output["repeats"]:
        return "two generators in the same state give different results"
    if not output["moves on"]:
        return "a second call with the same generator drops the same entries"
    return None


def attention_dropout(weights, p, training, generator, bug=None):
    if not training and bug != "always":
        return weights
    shape = weights.shape[-2:] if bug == "shared" else weights.shape
    noise = torch.rand(shape, generator=None if bug == "global" else generator)
    kept = noise < p if bug == "keeps p" else noise >= p
    if bug == "in place":
        return weights.mul_(kept / (1 - p))
    thinned = torch.where(kept, weights, 0)
    if bug == "renormalised":
        return thinned / thinned.sum(-1, keepdim=True).clamp(min=1e-9)
    return thinned if bug == "unscaled" else thinned / (1 - p)


def dropout_by_bernoulli(weights, p, training, generator):
    keep = 1 - p if training else 1.0
    return torch.empty_like(weights).bernoulli_(keep, generator=generator) * weights / keep


ATTENTION_DROPOUT = Question(
    name="attention_dropout",
    points=3,
    cases=dropout_cases,
    probe=dropout_probe,
    verdict=dropout_verdict,
    reference=attention_dropout,
    alternatives=[dropout_by_bernoulli],
    forbidden=["torch.nn.functional.dropout", "torch.native_dropout"],
    mistakes=mistakes(
        attention_dropout,
        {
            "unscaled": (
                "An entry survives with probability 1 - p. By what must it grow to keep its"
                " expected value?"
            ),
            "renormalised": (
                "Do not make the rows sum to 1 again: the factor is the same for every row."
            ),
            "keeps p": "p is the probability of being dropped, not of being kept.",
            "shared": (
                "One pattern is being broadcast. Draw a random number for every entry of the whole"
                " tensor."
            ),
            "global": "Your random numbers come from torch's global state. Pass the generator on.",
            "always": "You also drop weights when `training` is false.",
            "in place": (
                "Assigning into `weights`, or `*=`, changes the caller's tensor. Build a new one."
            ),
        },
    ),
    accepted={"generator) > p": "At most one draw in 16 million equals p."},
)

# 5. Heads of any shape


@drawn_again
def cross_attention_cases(rng, hidden):
    def case(batch, queries, keys, heads, key_width, value_width, padded=False, backward=False):
        shape = [integer(rng, 6, 9) if hidden else 5, heads, key_width, value_width]
        inputs = {
            "x": normal(rng, batch, queries, shape[0]),
            "context": normal(rng, batch, keys, shape[0]),
            "padding": padding_mask(rng, batch, keys) if padded else None,
        }
        state = random_state(rng, CrossAttention(*shape))
        return {"sizes": shape, "state": state, "inputs": inputs, "backward": backward}

    queries, keys, key_width, value_width = sizes(rng, 4, 2, 8 if hidden else 5)
    batch, heads = sizes(rng, 2, 3, 5) if hidden else (2, 2)
    yield "equal lengths and head widths", case(batch, keys, keys, heads, key_width, key_width)
    yield "unequal lengths", case(batch, queries, keys, heads, 3, 3)
    yield "unequal key and value widths", case(1, keys, keys, heads, key_width, value_width)
    yield "padding", case(3, 3, 3, 3, 2, 2, padded=True)
    yield "padding", case(batch, queries, keys + 2, 1, 2, 2, padded=True)
    yield "the gradients", case(2, 2, 3, 2, 2, 2, padded=True, backward=True)
    yield "unequal lengths", case(batch, 1, keys, heads, 3, 3)
    yield "unequal lengths", case(batch, queries, 1, heads, 3, 3)
    yield "unequal key and value widths", case(batch, queries, keys, heads, 1, 2)
    yield "unequal key and value widths", case(batch, queries, keys, heads, 2, 1)


def cross_attention_probe(answer, sizes, state, inputs, backward):
    from course_lib.grading.probing import run_module

    module = answer(*sizes).eval()
    if backward:  # the weights are there to be looked at, so they need no gradient
        return run_module(module, state, inputs, backward=True, judged=lambda pair: pair[0])
    return run_module(module, state, inputs)


class CrossAttention(nn.Module):
    def __init__(self, width, heads, key_width, value_width, bug=None):
        super().__init__()
        self.heads, self.bug = heads, bug
        self.query, self.key = (nn.Linear(width, heads * key_width) for _ in range(2))
        self.value = nn.Linear(width, heads * value_width)
        self.output = nn.Linear(heads * value_width, width)

    def split(self, t):
        if self.bug == "split":
            return t.reshape(len(t), self.heads, t.shape[1], -1)
        return torch.stack(t.chunk(self.heads, dim=-1), dim=1)

    def forward(self, x, context, padding=None):
        bug = self.bug
        q, k, v = map(self.split, (self.query(x), self.key(context), self.value(context)))
        q, k = (q.detach(), k.detach()) if bug == "detached" else (q, k)
        width = {"model width": x.shape[-1], "value width": v.shape[-1]}.get(bug, k.shape[-1])
        scores = q @ k.mT / width**0.5
        if padding is not None and bug != "no padding":
            allowed = padding[:, None] if bug == "broadcast" else padding[:, None, None]
            scores = torch.where(~allowed if bug == "inverted" else allowed, scores, -math.inf)
        weights = scores.softmax(-1)
        z = weights @ v
        merged = z.reshape(*x.shape[:2], -1) if bug == "merge" else torch.cat(z.unbind(1), dim=-1)
        return self.output(merged), weights


class HeadByHead(CrossAttention):
    def forward(self, x, context, padding=None):
        parts = [self.query(x), self.key(context), self.value(context)]
        outputs, maps = [], []
        for q, k, v in zip(*(part.chunk(self.heads, -1) for part in parts), strict=True):
            scores = torch.bmm(q, k.mT) / math.sqrt(k.shape[-1])
            maps.append(
                (scores if padding is None else scores - 1e9 * ~padding[:, None]).softmax(-1)
            )
            outputs.append(maps[-1] @ v)
        return self.output(torch.cat(outputs, -1)), torch.stack(maps, 1)


CROSS_ATTENTION = Question(
    name="CrossAttention",
    points=5,
    cases=cross_attention_cases,
    probe=cross_attention_probe,
    reference=CrossAttention,
    alternatives=[HeadByHead],
    forbidden=[
        *BUILT_IN,
        "torch.nn.functional.multi_head_attention_forward",
        "course_lib.layers.MultiHeadAttention",
    ],
    mistakes=mistakes(
        CrossAttention,
        {
            "split": (
                "Reshaping straight to (batch, heads, length, ...) mixes up tokens. Cut the last"
                " dimension, then transpose."
            ),
            "merge": (
                "Your weights are right. Bring the heads back beside the features before you"
                " flatten them."
            ),
            "model width": "Scale by the width of one head's keys, not by the model's width.",
            "value width": "Scale by the width of the keys. The values take no part in the scores.",
            "no padding": "Padded keys still get weight.",
            "inverted": "`padding` is True at the real tokens, and you hide those.",
            "broadcast": (
                "Your mask lines its batch dimension up with the heads. Give it all four"
                " dimensions."
            ),
            "detached": (
                "No gradient passes through your attention weights, so the queries and keys cannot"
                " learn."
            ),
        },
    ),
)

# 6. The backward pass


@drawn_again
def backward_cases(rng, hidden):
    def case(batch, queries, keys, width, value_width):
        return {
            "query": normal(rng, *batch, queries, width),
            "key": normal(rng, *batch, keys, width),
            "value": normal(rng, *batch, keys, value_width),
            "grad_output": normal(rng, *batch, queries, value_width),
        }

    length, width = sizes(rng, 2, 3, 8 if hidden else 4)
    yield "one sequence attending to itself", case([], length, length, width, width)
    for batch in (sizes(rng, 1, 3, 5), sizes(rng, 3, 1, 3)) if hidden else ([2], [2, 2]):
        yield "batches with all sizes different", case(batch, *sizes(rng, 4, 2, 9 if hidden else 5))


def attention_backward(query, key, value, grad_output, bug=None):
    root = query.shape[-1] ** 0.5
    a = torch.softmax(query @ key.mT / root, -1)
    d_a = d_s = grad_output @ value.mT
    if bug == "diagonal":
        d_s = a * (1 - a) * d_a
    elif bug != "no softmax":
        d_s = a * d_a - a * (a * d_a).sum(-2 if bug == "columns" else -1, keepdim=True)
    d_dots = d_s if bug == "unscaled" else d_s / root
    d_key = (d_dots if bug == "key transpose" else d_dots.mT) @ query
    return d_dots @ key, d_key, (a if bug == "value transpose" else a.mT) @ grad_output


def backward_by_jacobian(query, key, value, grad_output):
    root = math.sqrt(key.shape[-1])
    a = (query @ key.mT / root).softmax(-1)
    jacobian = torch.diag_embed(a) - a[..., :, None] * a[..., None, :]
    d_s = torch.einsum("...ijn,...ij->...in", jacobian, grad_output @ value.mT)
    return d_s @ key / root, d_s.mT @ query / root, a.mT @ grad_output


ATTENTION_BACKWARD = Question(
    name="attention_backward",
    points=4,
    cases=backward_cases,
    reference=attention_backward,
    alternatives=[backward_by_jacobian],
    forbidden=["torch.autograd.backward", "torch.autograd.grad"],
    mistakes=mistakes(
        attention_backward,
        {
            "diagonal": (
                "You kept only each score's effect on its own weight. It also lowers the others in"
                " its row."
            ),
            "no softmax": "The gradient has to pass through the softmax on its way from A to S.",
            "columns": "The sum in the softmax's gradient runs along a row, over the keys.",
            "unscaled": (
                "The factor 1/sqrt(d_h) belongs in the gradients of the queries and the keys too."
            ),
            "key transpose": (
                "A key's gradient collects from a column of S, so a transpose is missing."
            ),
            "value transpose": (
                "A value's gradient collects from a column of A, so a transpose is missing."
            ),
        },
    ),
)

QUESTIONS = [
    FIXED_ATTENTION,
    PACKED_MASK,
    ADDITIVE_ATTENTION,
    ATTENTION_DROPOUT,
    CROSS_ATTENTION,
    ATTENTION_BACKWARD,
]
