"""Homework 4: cases, reference answers and known mistakes."""

import math

import torch
from torch import nn
from torch.nn import functional as F

from course_lib.grading import Question
from course_lib.grading.authoring import (
    drawn_again,
    integer,
    mistakes,
    normal,
    padding_mask,
    random_state,
    sizes,
)
from course_lib.layers import Mask, MultiHeadAttention


def first_row(case):
    return case | {name: case[name][:1] for name in ("x", "padding")}


# 1. Count a block


@drawn_again
def count_cases(rng, hidden):
    def case(bias=True, norm="layer", spare=0):
        heads, head_width = sizes(rng, 2, 9, 30) if hidden else sizes(rng, 2, 3, 8)
        width = heads * head_width + spare
        return {
            "width": width,
            "heads": heads,
            "head_width": head_width,
            "ff_width": integer(rng, 2 * width + 1, 4 * width - 1),
            "bias": bias,
            "norm": norm,
        }

    yield "biases and LayerNorm", case()
    yield "no biases, or RMSNorm", case(bias=False)
    yield "no biases, or RMSNorm", case(norm="rms")
    yield "no biases, or RMSNorm", case(bias=False, norm="rms")
    yield "heads that do not add up to the width", case(spare=integer(rng, 1, 7))
    yield "heads that do not add up to the width", case(spare=-integer(rng, 1, 7))


def block_parameters(width, heads, head_width, ff_width, bias, norm, bug=None):
    middle = width if bug == "square" else heads * head_width
    layers = [(width, middle)] * 3 + [(width, ff_width), (ff_width, width)]
    layers += [] if bug == "no output" else [(middle, width)]
    linear = sum((inputs + bias) * outputs for inputs, outputs in layers)
    has_shift = {"rms shift": True, "shift follows bias": bias and norm == "layer"}.get(
        bug, norm == "layer"
    )
    return linear + (1 if bug == "one norm" else 2) * (1 + has_shift) * width


def count_by_polynomial(width, heads, head_width, ff_width, bias, norm):
    a = heads * head_width
    return torch.tensor(
        width * (4 * a + 2 * ff_width + 2 * bias + {"layer": 4, "rms": 2}[norm])
        + bias * (3 * a + ff_width)
    )


BLOCK_PARAMETERS = Question(
    name="block_parameters",
    points=3,
    cases=count_cases,
    reference=block_parameters,
    alternatives=[count_by_polynomial],
    forbidden=["torch.nn.Linear.__init__"],
    mistakes=mistakes(
        block_parameters,
        {
            "no output": "Attention has a fourth linear layer, which merges the heads.",
            "one norm": "Each of the two sublayers has its own norm.",
            "rms shift": "RMSNorm has a gain and no shift.",
            "shift follows bias": (
                "LayerNorm keeps its shift even when the linear layers have no bias."
            ),
            "square": "The attention's matrices are square only if the heads add up to the width.",
        },
    ),
)

# 2. Attention pooling


@drawn_again
def pool_cases(rng, hidden):
    def case(one_head, padded):
        batch, length, heads, head_width = sizes(rng, 4, 3, 8) if hidden else (2, 5, 3, 4)
        heads = 1 if one_head else heads
        return {
            "x": normal(rng, batch, length, heads * head_width),
            "query": normal(rng, heads, head_width),
            "padding": padding_mask(rng, batch, length) | (not padded),
        }

    yield "one head", case(one_head=True, padded=False)
    yield "several heads", case(one_head=False, padded=False)
    yield "padding", case(one_head=True, padded=True)
    yield "padding", case(one_head=False, padded=True)
    yield "padding", first_row(case(one_head=False, padded=True))


def attention_pool(x, query, padding, bug=None):
    heads, size = query.shape
    results = []
    for head, part in enumerate(x.split(size, dim=-1)):
        logits = (
            part
            @ query[head]
            / {"unscaled": 1, "full width": math.sqrt(heads * size)}.get(bug, math.sqrt(size))
        )
        if bug != "no padding":
            logits = torch.where(padding, logits, 0 if bug == "zeroed" else -math.inf)
        pooled = (logits.softmax(-1)[:, None] @ part)[:, 0]
        results.append(pooled / part.shape[1] if bug == "mean" else pooled)
    return torch.cat(results, -1)


def pool_with_the_built_in(x, query, padding):
    keys = x.view(*x.shape[:2], *query.shape).transpose(1, 2)
    queries = query[None, :, None].expand(len(x), -1, -1, -1)
    return F.scaled_dot_product_attention(queries, keys, keys, padding[:, None, None]).flatten(1)


ATTENTION_POOL = Question(
    name="attention_pool",
    points=3,
    cases=pool_cases,
    reference=attention_pool,
    alternatives=[pool_with_the_built_in],
    mistakes=mistakes(
        attention_pool,
        {
            "unscaled": "The scores need the usual division by a square root.",
            "full width": "Scale by the width of one head.",
            "mean": (
                "The weights already sum to 1, so add up the weighted tokens and do not average"
                " them."
            ),
            "no padding": "Padded tokens still get weight.",
            "zeroed": "A score of 0 still gets weight.",
        },
    ),
)

# 3. A class token with three faults


@drawn_again
def class_token_cases(rng, hidden):
    def case(padded, spare_rows):
        batch, length, width = sizes(rng, 3, 3, 8) if hidden else (2, 4, 3)
        return {
            "x": normal(rng, batch, length, width),
            "padding": padding_mask(rng, batch, length) | (not padded),
            "token": normal(rng, width),
            "table": normal(rng, length + 1 + spare_rows, width),
        }

    yield "full sequences", case(padded=False, spare_rows=integer(rng, 1, 5))
    yield "padding", case(padded=True, spare_rows=0)
    yield "padding", first_row(case(padded=True, spare_rows=1))


def add_class_token(x, padding, token, table, bug=None):
    bugs, count = (bug or "").split(" and "), x.shape[1]
    first = token + (0 if {"shifted", "no position"} & set(bugs) else table[0])
    rest = x + (table[:count] if "shifted" in bugs else table[1 : count + 1])
    flag = torch.full((len(x), 1), "hidden" not in bugs)
    mask = torch.hstack([padding, flag] if "at the end" in bugs else [flag, padding])
    return torch.hstack([first.repeat(len(x), 1, 1), rest]), mask


def class_token_by_assignment(x, padding, token, table):
    out = table[: x.shape[1] + 1].repeat(len(x), 1, 1)
    mask = torch.ones(out.shape[:2], dtype=torch.bool)
    out[:, 0] += token
    out[:, 1:] += x
    mask[:, 1:] = padding
    return out, mask


ADD_CLASS_TOKEN = Question(
    name="add_class_token",
    points=3,
    cases=class_token_cases,
    reference=add_class_token,
    alternatives=[class_token_by_assignment],
    mistakes=mistakes(
        add_class_token,
        {
            "shifted": "The positions are added too early. Which row should the first patch get?",
            "no position": "The class token has a position too.",
            "hidden": "Your mask marks the class token as padding, so nothing could attend to it.",
            "at the end": "The token went in at the front, and its entry in the mask at the back.",
            "hidden and at the end": (
                "The vectors are right. Both the value and the place of the mask's new entry are"
                " wrong."
            ),
            "shifted and hidden and at the end": (
                "All three faults are still there. Follow the class token through both results."
            ),
        },
    ),
)

# 4. A larger picture


@drawn_again
def resize_cases(rng, hidden):
    def case(side, rows, columns):
        table = normal(rng, 1 + side**2, integer(rng, 4, 7) if hidden else 3)
        return {"table": table, "rows": rows, "columns": columns}

    side = integer(rng, 3, 6) if hidden else 2
    short, long = sorted(sizes(rng, 2, side + 1, side + 3))
    yield "a square grid", case(side, long, long)
    yield "a grid that is not square", case(side, short, long)
    yield "a grid that is not square", case(side, long, short)
    yield "a grid that is not square", case(4, 2, 8)  # as many patches as before
    yield "a grid that is not square", case(1, short, long)
    yield "a grid that is not square", case(side, 1, long)


def resize_positions(table, rows, columns, bug=None):
    n, grid = math.isqrt(len(table) - 1), table[1:]
    if bug == "one line":
        return torch.vstack(
            [table[0], F.interpolate(grid.T[None], rows * columns, mode="linear")[0].T]
        )
    image = (
        grid.reshape(1, -1, n, n)
        if bug in ("reshape", "reshape in")
        else grid.view(1, n, n, -1).movedim(3, 1)
    )
    size = (columns, rows) if bug == "swapped" else (rows, columns)
    image = F.interpolate(image, size, mode="bilinear", align_corners=bug == "corners")
    image = image if bug in ("reshape", "reshape out") else image.movedim(1, 3)
    return torch.vstack([table[0], image.reshape(rows * columns, -1)])


def resize_by_matrices(table, rows, columns):
    n = math.isqrt(len(table) - 1)
    down, across = (
        F.interpolate(torch.eye(n)[None], m, mode="linear")[0].T for m in (rows, columns)
    )
    return torch.cat([table[:1], torch.kron(down.contiguous(), across.contiguous()) @ table[1:]])


RESIZE_POSITIONS = Question(
    name="resize_positions",
    points=3,
    cases=resize_cases,
    reference=resize_positions,
    alternatives=[resize_by_matrices],
    mistakes=mistakes(
        resize_positions,
        {
            "reshape": (
                "A reshape does not move the features to the channel dimension. Transpose, both"
                " ways."
            ),
            "reshape in": (
                "Your reshape to (1, width, side, side) scrambles the table. Transpose it first."
            ),
            "reshape out": (
                "The resizing is right. Move the features to the last dimension before you flatten."
            ),
            "one line": (
                "You stretch the list of patches, which blends the end of a row with the start of"
                " the next."
            ),
            "swapped": "The size is (height, width), that is, rows first.",
            "corners": "Use align_corners=False.",
        },
    ),
    accepted=dict.fromkeys(
        ["(len(table))", "(len(table) - 0)"], "The root is rounded to the same side."
    )
    | {"mode='bilinear')": "`align_corners=False` is the default."},
)

# 5. Attention rollout


@drawn_again
def rollout_cases(rng, hidden):
    def case(layers):
        heads, length = sizes(rng, 2, 4, 8) if hidden else sizes(rng, 2, 2, 3)
        return {"weights": (2 * normal(rng, layers, heads, length, length)).softmax(-1)}

    yield "one layer", case(1)
    yield "several layers", case(integer(rng, 2, 6) if hidden else 4)


def rollout(weights, bug=None):
    merged = weights.sum(1) if bug == "sum" else weights.mean(1)
    steps = merged if bug == "no residual" else 0.5 * (merged + torch.eye(merged.shape[-1]))
    total = steps[0]
    for step in steps[1:]:
        total = {"order": total @ step, "elementwise": total * step}.get(bug, step @ total)
    return total


def rollout_from_the_top(weights):
    result = torch.eye(weights.shape[-1])
    for layer in weights.flip(0):
        result = result.lerp(result @ layer.mean(0), 0.5)
    return result


ROLLOUT = Question(
    name="rollout",
    points=4,
    cases=rollout_cases,
    reference=rollout,
    alternatives=[rollout_from_the_top],
    mistakes=mistakes(
        rollout,
        {
            "no residual": "Half of each token's vector bypasses the attention.",
            "sum": "Average the heads, so that the rows still sum to 1.",
            "order": "The layer that runs first must stand next to X, on the right of the product.",
            "elementwise": "Applying one mixing after another is a matrix product.",
        },
    ),
    accepted={"shape[-2]": "An attention map of an encoder is square."},
)

# 6. A block to specification


@drawn_again
def block_cases(rng, hidden):
    def case(part, padded=False):
        heads, head_width = sizes(rng, 2, 2, 4) if hidden else (2, 2)
        batch, length, ff_width = sizes(rng, 3, 3, 9) if hidden else (2, 4, 5)
        shape = [heads * head_width, heads, ff_width]
        return {
            "part": part,
            "sizes": shape,
            "state": {} if part == "new" else random_state(rng, ParallelBlock(*shape)),
            "x": normal(rng, batch, length, shape[0]),
            "padding": padding_mask(rng, batch, length) if padded else None,
        }

    yield "no padding", case("output")
    yield "padding", case("output", padded=True)
    yield "a new block", case("new")
    yield "the gradients", case("gradients")
    yield "padding", first_row(case("output", padded=True))
    small = case("output", padded=True)
    yield "padding", small | {"x": small["x"] / 300}  # here the norm's eps matters


def block_probe(answer, part, sizes, state, x, padding):
    from course_lib.grading.probing import run_module

    block = answer(*sizes).eval()
    if part == "new":
        trained = dict(block.named_parameters())
        names = ("attention_scale", "ff_scale")
        own = {f"whether {name} is a parameter of its own": name in trained for name in names}
        return own | {f"the parameter {name}": getattr(block, name) for name in names}
    y = run_module(block, state, {"x": x, "padding": padding}, backward=part == "gradients")
    return y if padding is None else y[padding]


class ParallelBlock(nn.Module):
    def __init__(self, width, heads, ff_width, bug=None):
        super().__init__()
        self.bug, self.norm = bug, nn.LayerNorm(width, 1e-6 if bug == "eps" else 1e-5)
        self.attention = MultiHeadAttention(width, heads)
        self.up = nn.Linear(width, ff_width)
        self.down = nn.Linear(ff_width, width)
        first = 1.0 if bug == "ones" else 0.1
        self.attention_scale, self.ff_scale = (
            nn.Parameter(first * torch.ones(width)) for _ in range(2)
        )
        if bug == "shared":
            self.ff_scale = nn.Parameter(self.attention_scale.data)

    def forward(self, x, padding=None):
        bug, n = self.bug, self.norm(x)
        mask = Mask(padding=None if bug == "no padding" else padding)
        stream = (n if bug == "normed stream" else x) + self.attention_scale * self.attention(
            x if bug == "raw input" else n, mask=mask
        )[0]
        inner = self.up(self.norm(stream) if bug == "in sequence" else n)
        activated = F.gelu(inner, approximate="tanh" if bug == "tanh" else "none")
        return stream + self.ff_scale * self.down(inner.relu() if bug == "relu" else activated)


class BlockByErf(ParallelBlock):
    def forward(self, x, padding=None):
        n = self.norm(x)
        pairs = None if padding is None else padding[:, None, None]
        u = self.up(n)
        branches = (
            self.attention(n, n, mask=Mask(pairs=pairs))[0],
            self.down(u * (1 + (u / 2**0.5).erf()) / 2),
        )
        return x.addcmul(branches[0], self.attention_scale).addcmul(branches[1], self.ff_scale)


PARALLEL_BLOCK = Question(
    name="ParallelBlock",
    points=5,
    cases=block_cases,
    probe=block_probe,
    reference=ParallelBlock,
    alternatives=[BlockByErf],
    mistakes=mistakes(
        ParallelBlock,
        {
            "in sequence": (
                "Your feed-forward layer sees the attention's result. Here both read the same"
                " input."
            ),
            "normed stream": "The branches are added to x itself, and not to its normalised copy.",
            "shared": "Both scales are made from one tensor, so they share their memory.",
            "raw input": "Both branches read the normalised input n, and not x itself.",
            "relu": "The activation should be GELU.",
            "no padding": "The padding never reaches the attention.",
            "ones": "The two scales should start at 0.1.",
            "tanh": "That is GELU's approximation by tanh. Use the exact one.",
            "eps": "Your LayerNorm has another `eps`. Keep torch's default.",
        },
    ),
)

QUESTIONS = [
    BLOCK_PARAMETERS,
    ATTENTION_POOL,
    ADD_CLASS_TOKEN,
    RESIZE_POSITIONS,
    ROLLOUT,
    PARALLEL_BLOCK,
]
