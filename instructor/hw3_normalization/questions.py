"""Homework 3: cases, reference answers and known mistakes."""

import torch
from torch import nn

from course_lib.grading import Question
from course_lib.grading.authoring import (
    drawn_again,
    integer,
    mistakes,
    normal,
    padding_mask,
    sizes,
    uniform,
)

EPS_OUTSIDE = "eps belongs under the square root."
UNBIASED = "`var` and `std` divide by n - 1 unless you pass correction=0."


def large_eps(rng):
    return uniform(rng, 0.05, 0.5)


# 1. Norms in groups


@drawn_again
def group_cases(rng, hidden):
    def case(batch, groups, size):
        width = groups * size
        return {
            "x": 2 * normal(rng, *batch, width) + 1,
            "groups": groups,
            "gain": normal(rng, width),
            "shift": normal(rng, width),
            "eps": large_eps(rng),
        }

    groups, size, tokens = sizes(rng, 3, 2, 7 if hidden else 4)
    yield "a matrix of tokens", case([tokens], groups, size)
    yield "a matrix of tokens", case([2], 1, size + 2)
    yield "other batch dimensions", case(sizes(rng, 3 if hidden else 2, 2, 4), groups, size)
    yield "other batch dimensions", case([], size, groups)


def grouped_norm(x, groups, gain, shift, eps, bug=None):
    width = x.shape[-1]
    index = torch.arange(width)
    member = index % groups if bug == "strided" else index // (width // groups)
    hat = torch.empty_like(x)
    for group in range(groups):
        part = x[..., member == group]
        spread = part.var(-1, keepdim=True, correction=int(bug == "unbiased"))
        root = spread.sqrt() + eps if bug == "eps" else (spread + eps).sqrt()
        hat[..., member == group] = (part - part.mean(-1, keepdim=True)) / root
    return gain * (hat + shift) if bug == "shift first" else gain * hat + shift


def grouped_norm_by_chunks(x, groups, gain, shift, eps):
    centred = [chunk - chunk.mean(-1, True) for chunk in x.chunk(groups, -1)]
    return torch.addcmul(
        shift, gain, torch.cat([c * ((c * c).mean(-1, True) + eps) ** -0.5 for c in centred], -1)
    )


GROUPED_NORM = Question(
    name="grouped_norm",
    points=3,
    cases=group_cases,
    reference=grouped_norm,
    alternatives=[grouped_norm_by_chunks],
    forbidden=[
        *(f"torch.nn.functional.{kind}_norm" for kind in ("layer", "group", "instance")),
        "course_lib.layers.layer_norm",
    ],
    mistakes=mistakes(
        grouped_norm,
        {
            "unbiased": UNBIASED,
            "eps": EPS_OUTSIDE,
            "strided": "Your groups take every n-th feature. They should be consecutive.",
            "shift first": (
                "The gain multiplies the standardised value, and the shift is added afterwards."
            ),
        },
    ),
)

# 2. Query-key normalization


@drawn_again
def qk_cases(rng, hidden):
    def case(queries, keys, width, size):
        batch, heads = sizes(rng, 2, 1, 4) if hidden else (2, 2)
        return {
            "query": size * normal(rng, batch, heads, queries, width),
            "key": size * normal(rng, batch, heads, keys, width),
            "query_gain": 1 + normal(rng, width) / 2,
            "key_gain": 1 + normal(rng, width) / 2,
            "eps": large_eps(rng),
        }

    queries, keys, width = sizes(rng, 3, 3, 9 if hidden else 5)
    yield "equal lengths", case(keys, keys, width, 1)
    yield "huge vectors and unequal lengths", case(queries, keys, width + 1, 100)
    yield "huge vectors and unequal lengths", case(1, keys, width, 100)


def qk_norm_weights(query, key, query_gain, key_gain, eps, bug=None):
    def rms_normed(v):
        v = v - v.mean(-1, keepdim=True) if bug == "centred" else v
        power = (v**2).sum(-1, keepdim=True) / (1 if bug == "unit length" else v.shape[-1])
        return v / (power.sqrt() + eps if bug == "eps" else (power + eps).sqrt())

    if bug == "gain first":
        q, k = rms_normed(query * query_gain), rms_normed(key * key_gain)
    else:
        q, k = rms_normed(query) * query_gain, rms_normed(key) * key_gain
    return torch.softmax(q @ k.mT / (1 if bug == "unscaled" else q.shape[-1] ** 0.5), -1)


def qk_norm_afterwards(query, key, query_gain, key_gain, eps):
    d = query.shape[-1]
    dots = torch.einsum("bhid,bhjd,d->bhij", query, key, query_gain * key_gain)
    q, k = (v.norm(dim=-1, keepdim=True) ** 2 / d + eps for v in (query, key))
    return (dots / (d * q * k.mT).sqrt()).softmax(-1)


QK_NORM_WEIGHTS = Question(
    name="qk_norm_weights",
    points=3,
    cases=qk_cases,
    reference=qk_norm_weights,
    alternatives=[qk_norm_afterwards],
    forbidden=["torch.nn.functional.rms_norm", "course_lib.layers.rms_norm"],
    mistakes=mistakes(
        qk_norm_weights,
        {
            "centred": "RMSNorm does not subtract the mean.",
            "unit length": (
                "You scale to length 1. RMSNorm takes the mean of the squares, not their sum."
            ),
            "eps": EPS_OUTSIDE,
            "gain first": "The gain is applied after the division.",
            "unscaled": "The scores must still be divided by the root of the head's width.",
        },
    ),
)

# 3. Folding BatchNorm away


@drawn_again
def fold_cases(rng, hidden):
    def case(outputs, inputs, has_bias=True):
        return {
            "weight": normal(rng, outputs, inputs),
            "bias": normal(rng, outputs) if has_bias else None,
            "mean": normal(rng, outputs),
            "variance": 0.2 + normal(rng, outputs).abs(),
            "gain": normal(rng, outputs),
            "shift": normal(rng, outputs),
            "eps": large_eps(rng),
        }

    outputs, inputs = sizes(rng, 2, 3, 9 if hidden else 5)
    yield "a square weight", case(outputs, outputs)
    yield "a weight that is not square", case(outputs, inputs)
    yield "a layer without a bias", case(inputs, inputs, has_bias=False)
    yield "a weight that is not square", case(inputs, outputs, has_bias=False)


def fold_batch_norm(weight, bias, mean, variance, gain, shift, eps, bug=None):
    divisor = {"no root": variance + eps, "no eps": variance.sqrt()}.get(
        bug, (variance + eps).sqrt()
    )
    ratio = gain / divisor
    old = torch.zeros_like(mean) if bias is None else bias
    new_bias = shift - ratio * mean + (old if bug == "bias unscaled" else ratio * old)
    return (weight * ratio if bug == "columns" else ratio.diag() @ weight), new_bias


def fold_by_probing(weight, bias, mean, variance, gain, shift, eps):
    def both(x):
        return (
            gain * (nn.functional.linear(x, weight, bias) - mean) / (variance + eps) ** 0.5 + shift
        )

    at_zero = both(torch.zeros(weight.shape[1]))
    return (both(torch.eye(weight.shape[1])) - at_zero).T, at_zero


FOLD_BATCH_NORM = Question(
    name="fold_batch_norm",
    points=3,
    cases=fold_cases,
    reference=fold_batch_norm,
    alternatives=[fold_by_probing],
    forbidden=["torch.nn.utils.fuse_linear_bn_weights"],
    mistakes=mistakes(
        fold_batch_norm,
        {
            "columns": (
                "You scale the columns of the weight. BatchNorm acts on the outputs, which are its"
                " rows."
            ),
            "bias unscaled": "The old bias passes through BatchNorm too, so it is scaled.",
            "no root": "Divide by the standard deviation, not by the variance.",
            "no eps": "BatchNorm adds eps at inference too.",
        },
    ),
)

# 4. BatchNorm that ignores padding


@drawn_again
def batch_norm_cases(rng, hidden):
    def case(part, training=True):
        batch, length, width = sizes(rng, 3, 3, 8) if hidden else (2, 4, 3)
        weight, bias, mean, variance = normal(rng, 4, width)
        statistics = {"running_mean": mean, "running_var": 0.5 + variance.abs()}
        return {
            "part": part,
            "training": training,
            "arguments": [width, large_eps(rng), uniform(rng, 0.15, 0.4)],
            "state": {"weight": weight, "bias": bias} | statistics,
            "x": 2 * normal(rng, batch, length, width) + 1,
            "padding": padding_mask(rng, batch, length),
        }

    yield "the output in training", case("output")
    yield "the running statistics", case("new")
    yield "the running statistics", case("statistics")
    yield "eval mode", case("statistics", training=False)
    yield "the gradients", case("gradients")
    yield "the gradients", case("gradients", training=False)
    single = case("output", training=False)
    yield (
        "eval mode",
        single | {"x": single["x"][:1], "padding": torch.ones_like(single["padding"][:1])},
    )


def batch_norm_probe(answer, part, training, arguments, state, x, padding):
    from course_lib.grading.probing import load_weights, run_module

    module = answer(*arguments).train(training)
    if part in ("output", "gradients"):
        inputs = {"x": x, "padding": padding}
        return run_module(module, state, inputs, backward=part == "gradients")
    if part == "statistics":
        load_weights(module, state)
    given = x.requires_grad_().clone()
    report = {"the output": module(given, padding), "the caller's `x` after the call": given}
    report["the output of a second call"] = module(2 * x[1:] - 1, padding[1:] | padding[:1].flip(1))
    for name in ("running_mean", "running_var"):
        report[f"whether `{name}` is a buffer"] = name in dict(module.named_buffers())
        report[f"`{name}`"] = getattr(module, name)
        report[f"whether autograd records `{name}`"] = getattr(module, name).requires_grad
    return report


class MaskedBatchNorm(nn.Module):
    def __init__(self, width, eps, momentum, bug=None):
        super().__init__()
        self.eps, self.bug = eps, bug
        self.step = 1 - momentum if bug == "momentum" else momentum
        self.weight, self.bias = nn.Parameter(torch.ones(width)), nn.Parameter(torch.zeros(width))
        self.bias.requires_grad_(bug != "frozen")
        self.register_buffer("running_mean", torch.zeros(width))
        self.register_buffer("running_var", torch.ones(width))

    def statistics(self, x, real):
        counted = torch.ones_like(real) if self.bug == "all tokens" else real
        n = real.numel() if self.bug == "count" else counted.sum()
        mean = (x * counted).sum((0, 1)) / n
        return mean, ((x - mean) ** 2 * counted).sum((0, 1)) / n, n

    def forward(self, x, padding):
        real, bug = padding[..., None].float(), self.bug
        mean, variance, n = self.statistics(x.detach() if bug == "detached" else x, real)
        if self.training:
            stored = variance if bug == "biased" else variance * n / (n - 1)
            with torch.set_grad_enabled(bug == "recorded"):
                self.running_mean += self.step * (mean - self.running_mean)
                self.running_var += self.step * (stored - self.running_var)
        elif bug != "batch in eval":
            mean, variance = self.running_mean, self.running_var
        y = (x - mean) * torch.rsqrt(variance + self.eps) * self.weight + self.bias
        return y if bug == "not zeroed" else y * real


class BySelection(MaskedBatchNorm):
    def statistics(self, x, real):
        rows = x[real[..., 0].bool()]
        return rows.mean(0), (rows**2).mean(0) - rows.mean(0) ** 2, len(rows)


MASKED_BATCH_NORM = Question(
    name="MaskedBatchNorm",
    points=5,
    cases=batch_norm_cases,
    probe=batch_norm_probe,
    reference=MaskedBatchNorm,
    alternatives=[BySelection],
    forbidden=["torch.nn.functional.batch_norm", "course_lib.layers.BatchNorm"],
    mistakes=mistakes(
        MaskedBatchNorm,
        {
            "all tokens": "Padded tokens still enter your statistics.",
            "count": "You leave padding out of the sums, but still count it when you divide.",
            "not zeroed": "The real tokens are right. The padded positions should come out as 0.",
            "momentum": "`momentum` is the weight of the new batch, not of the old value.",
            "recorded": (
                "The running statistics hold on to every batch's graph. Update them under no_grad."
            ),
            "biased": "The variance that goes into running_var divides by n - 1.",
            "batch in eval": "In eval mode you still use the statistics of the batch.",
            "detached": (
                "Gradients must flow through the mean and the variance. Only the running update is"
                " detached."
            ),
            "frozen": "Both the gain and the shift are trained.",
        },
    ),
)

# 5. A stack with three faults


@drawn_again
def stack_cases(rng, hidden):
    for situation, pre_norm in [("pre-norm", True), ("post-norm", False)]:
        for depth in (integer(rng, 4, 6) if hidden else 3, 1):
            batch, width = sizes(rng, 2, 2, 3) if hidden else [2], integer(rng, 4, 7)
            yield (
                situation,
                {
                    "x": normal(rng, *batch, width),
                    "matrices": normal(rng, depth, width, width) / 2,
                    "gains": 1 + normal(rng, depth + pre_norm, width) / 4,
                    "pre_norm": pre_norm,
                },
            )


def stack_probe(answer, x, matrices, gains, pre_norm):
    layers = [lambda v, m=m: torch.tanh(v @ m) for m in matrices]
    norms = [lambda v, g=g: torch.layer_norm(v, g.shape, g, eps=0.1) for g in gains]
    return answer(x, layers, norms, pre_norm)


def run_stack(x, layers, norms, pre_norm, bug=None):
    bugs = (bug or "").split(" and ")
    for f, normalise in zip(layers, norms, strict=False):
        if pre_norm:
            x = f(normalise(x)) + (normalise(x) if "normed stream" in bugs else x)
        else:
            x = normalise(f(x)) + x if "branch only" in bugs else normalise(f(x) + x)
    return norms[-1](x) if (pre_norm or "always final" in bugs) and "no final" not in bugs else x


def run_stack_recursively(x, layers, norms, pre_norm):
    if not layers:
        return norms[0](x) if pre_norm else x
    x = x + layers[0](norms[0](x)) if pre_norm else norms[0](x + layers[0](x))
    return run_stack_recursively(x, layers[1:], norms[1:], pre_norm)


RUN_STACK = Question(
    name="run_stack",
    points=3,
    cases=stack_cases,
    probe=stack_probe,
    reference=run_stack,
    alternatives=[run_stack_recursively],
    mistakes=mistakes(
        run_stack,
        {
            "normed stream": (
                "In pre-norm, only the sublayer sees the normalised vector. What is it added to?"
            ),
            "no final": (
                "Nothing in a pre-norm stack normalises the stream itself. What is the extra norm"
                " for?"
            ),
            "normed stream and no final": (
                "Two faults are left in pre-norm: one on the residual path, and one after the loop."
            ),
            "always final": "A post-norm stack ends with a norm already, and gets no other.",
            "branch only": "In post-norm, the norm is applied to the sum.",
        },
    ),
)

# 6. LayerNorm's backward pass


@drawn_again
def backward_cases(rng, hidden):
    def case(*batch):
        width = integer(rng, 6, 9) if hidden else integer(rng, 4, 5)
        return {
            "x": 2 * normal(rng, *batch, width) + 1,
            "gain": normal(rng, width),
            "grad_output": normal(rng, *batch, width),
            "eps": large_eps(rng),
        }

    yield "a matrix of tokens", case(integer(rng, 3, 5))
    yield "a batch of sequences", case(*sizes(rng, 2, 2, 5 if hidden else 3))
    yield "a batch of sequences", case(*sizes(rng, 3, 1, 4 if hidden else 3))


def standardise(x, eps):
    centred = x - x.mean(-1, keepdim=True)
    root = ((centred**2).mean(-1, keepdim=True) + eps) ** 0.5
    return centred / root, root


def layer_norm_backward(x, gain, grad_output, eps, bug=None):
    hat, root = standardise(x, eps)
    d_hat = grad_output if bug == "gain last" else grad_output * gain
    via_mean = 0 if bug == "constants" else d_hat.mean(-1, keepdim=True)
    via_root = 0 if bug in ("constants", "no sigma") else hat * (d_hat * hat).mean(-1, keepdim=True)
    d_x = (d_hat - via_mean - via_root) / root * (gain if bug == "gain last" else 1)
    tokens = 0 if bug == "first dimension" else tuple(range(x.ndim - 1))
    return d_x, (grad_output * (x if bug == "raw x" else hat)).sum(tokens), grad_output.sum(tokens)


def backward_by_jacobian(x, gain, grad_output, eps):
    hat, root = standardise(x, eps)
    d = len(gain)
    jacobian = (torch.eye(d) - (1 + hat[..., :, None] * hat[..., None, :]) / d) / root[..., None]
    d_x = (jacobian @ (grad_output * gain)[..., None])[..., 0]
    return d_x, (grad_output * hat).view(-1, d).sum(0), grad_output.view(-1, d).sum(0)


LAYER_NORM_BACKWARD = Question(
    name="layer_norm_backward",
    points=4,
    cases=backward_cases,
    reference=layer_norm_backward,
    alternatives=[backward_by_jacobian],
    forbidden=["torch.autograd.backward", "torch.autograd.grad"],
    mistakes=mistakes(
        layer_norm_backward,
        {
            "constants": "You treat the mean and sigma as constants. Both depend on x.",
            "no sigma": "The route through the mean is there. The route through sigma is missing.",
            "gain last": "Going backwards, the gain comes first: it belongs inside the means.",
            "raw x": "The gain multiplies the standardised x, so that is what its gradient holds.",
            "first dimension": (
                "Every token shares the gain and the shift: sum over all the leading dimensions."
            ),
        },
    ),
    accepted={
        "x.sub_(": "The gradients are right, and the text does not ask to leave `x` as it is."
    },
)

QUESTIONS = [
    GROUPED_NORM,
    QK_NORM_WEIGHTS,
    FOLD_BATCH_NORM,
    MASKED_BATCH_NORM,
    RUN_STACK,
    LAYER_NORM_BACKWARD,
]
