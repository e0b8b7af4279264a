"""Homework 5: cases, reference answers and known mistakes."""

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
    uniform,
)
from course_lib.layers import FeedForward, Mask, MultiHeadAttention

# 1. A mask for a prefix


@drawn_again
def prefix_cases(rng, hidden):
    length, batch = (integer(rng, 7, 12), integer(rng, 4, 5)) if hidden else (6, 3)
    yield (
        "prefixes of different lengths",
        {"prefix_lengths": torch.tensor(sizes(rng, batch, 2, length - 1)), "length": length},
    )
    yield (
        "an empty prefix and a full one",
        {"prefix_lengths": torch.tensor([0, length, 1]), "length": length},
    )
    yield "an empty prefix and a full one", {"prefix_lengths": torch.tensor([0]), "length": length}


def prefix_mask(prefix_lengths, length, bug=None):
    masks = torch.ones(len(prefix_lengths), length, length, dtype=torch.bool).tril()
    for mask, n in zip(masks, prefix_lengths.tolist(), strict=True):
        if bug == "rows":
            mask[:n] = True
        elif bug != "causal":
            mask[:, : n + (bug == "one more")] = True
    return masks


def prefix_mask_by_horizon(prefix_lengths, length):
    horizon = torch.maximum(torch.arange(length) + 1, prefix_lengths[:, None])
    return torch.arange(length) < horizon[..., None]


PREFIX_MASK = Question(
    name="prefix_mask",
    points=2,
    cases=prefix_cases,
    reference=prefix_mask,
    alternatives=[prefix_mask_by_horizon],
    mistakes=mistakes(
        prefix_mask,
        {
            "rows": (
                "Your prefix can see the target, which leaks it to every later layer. Open columns,"
                " not rows."
            ),
            "one more": "A prefix of length n ends at position n - 1.",
            "causal": "That is the plain causal mask. Within the prefix, tokens also see ahead.",
        },
    ),
)

# 2. Min-p sampling


@drawn_again
def min_p_cases(rng, hidden):
    def case(rows, temperature, min_p=None):
        count = integer(rng, 30, 50) if hidden else 16
        steepness = torch.tensor([[0.25], [0.9], [0.5], [0.15], [0.35]])[:rows]
        ranks = torch.stack([torch.randperm(count, generator=rng) for _ in range(rows)])
        noise = 0.02 * torch.rand(rows, count, generator=rng)
        return {
            "logits": 3 * normal(rng, rows, 1) - steepness * ranks + noise,
            "min_p": min_p or uniform(rng, 0.05, 0.4),
            "temperature": temperature,
        }

    rows = integer(rng, 4, 5) if hidden else 3
    yield "one row", case(1, 1.0)
    yield "several rows", case(rows, 1.0)
    yield "one row", case(1, 1.0, min_p=1.0)
    yield "a temperature", case(1, uniform(rng, 1.6, 2.4))
    yield "a temperature", case(rows, uniform(rng, 0.4, 0.7))


def min_p_probabilities(logits, min_p, temperature, bug=None):
    before = (logits / (1 if bug == "cut first" else temperature)).softmax(-1)
    top = {"absolute": 1, "whole batch": before.max()}.get(bug, before.amax(-1, True))
    keep = before > min_p * top if bug == "strict" else before >= min_p * top
    if bug == "not renormalised":
        return before * keep
    return torch.where(keep, logits / temperature, -math.inf).softmax(-1)


def min_p_on_logits(logits, min_p, temperature):
    gaps = (logits - logits.max(-1, keepdim=True).values) / temperature
    return F.normalize(gaps.exp() * (gaps >= math.log(min_p)), p=1, dim=-1)


MIN_P = Question(
    name="min_p_probabilities",
    points=3,
    cases=min_p_cases,
    reference=min_p_probabilities,
    alternatives=[min_p_on_logits],
    mistakes=mistakes(
        min_p_probabilities,
        {
            "absolute": "The threshold is relative to the likeliest token's probability.",
            "whole batch": "Each row has its own likeliest token.",
            "not renormalised": "What remains must sum to 1 again.",
            "strict": (
                "A token exactly on the threshold stays, or else min_p = 1 would keep nothing."
            ),
            "cut first": "The temperature comes before the cut.",
        },
    ),
)

# 3. A cache that drifts


@drawn_again
def decode_cases(rng, hidden):
    def case(chunks, positions=True):
        width = integer(rng, 5, 8) if hidden else 4
        return {
            "x": normal(rng, sum(chunks), width),
            "chunks": chunks,
            "table": normal(rng, sum(chunks) + integer(rng, 0, 5), width) * positions,
            "matrices": normal(rng, 3, width, width) / 2,
        }

    yield "two calls and a table of zeros", case([3, 1], positions=False)
    yield "two calls and a table of zeros", case(sizes(rng, 2, 2, 4), positions=False)
    yield "many calls and a table of zeros", case([1] * integer(rng, 4, 7), positions=False)
    yield "two calls", case([integer(rng, 2, 5), 1])
    yield "uneven pieces", case(sizes(rng, 4, 1, 7 if hidden else 4))


def decode_probe(answer, x, chunks, table, matrices):
    at_once, _ = answer(x, None, table, *matrices)
    cache, outputs = None, []
    for piece in x.split(chunks):
        output, cache = answer(piece, cache, table, *matrices)
        outputs.append(output)
    return {
        "the output for the whole text at once": at_once,
        "the caller's `x` after the calls": x,
        "the outputs": torch.cat(outputs),
        "the last cache": cache,
    }


def decode(x, cache, table, w_q, w_k, w_v, bug=None):
    old = (x[:0], x[:0]) if cache is None else cache
    seen = len(old[0])
    x = x + table[0 if bug == "position 0" else seen :][: len(x)]
    new = (x @ w_k, x @ w_v)
    all_k, all_v = map(torch.vstack, zip(old, new, strict=True))
    first = {"top left": 0, "no mask": len(all_k) if seen else 0}.get(bug, seen)
    future = torch.arange(len(all_k)) > first + torch.arange(len(x))[:, None]
    logits = (x @ w_q) @ all_k.T / math.sqrt(w_q.shape[1])
    result = logits.masked_fill(future, -math.inf).softmax(-1) @ all_v
    return result, new if bug == "forgets" else (all_k, all_v)


def decode_token_by_token(x, cache, table, w_q, w_k, w_v):
    keys, values = cache or ([], [])
    outputs = []
    for token in x:
        token = token + table[len(keys)]
        keys, values = [*keys, token @ w_k], [*values, token @ w_v]
        outputs.append(
            F.scaled_dot_product_attention(
                (token @ w_q)[None], torch.stack(keys), torch.stack(values)
            )
        )
    return torch.cat(outputs), [torch.stack(keys), torch.stack(values)]


DECODE = Question(
    name="decode",
    points=4,
    cases=decode_cases,
    probe=decode_probe,
    reference=decode,
    alternatives=[decode_token_by_token],
    forbidden=["course_lib.layers.causal_mask"],
    mistakes=mistakes(
        decode,
        {
            "top left": (
                "Your mask takes the first new token for token 0, so it sees only the oldest key."
            ),
            "no mask": (
                "When several new tokens come at once, they still must not see one another's"
                " future."
            ),
            "position 0": "Every call starts counting positions from 0 again.",
            "forgets": "The cache that you return holds only the latest call's tokens.",
        },
    ),
    accepted={"len(cache[1])": "There are as many values as keys."},
)

# 4. A rolling cache


@drawn_again
def rolling_cases(rng, hidden):
    for situation, part in [
        ("a full buffer", "late"),
        ("the first steps", "early"),
        ("the stored rows", "rows"),
    ]:
        window, width = sizes(rng, 2, 3, 8 if hidden else 4)
        tokens = normal(rng, 2 * window + integer(rng, 1, window - 1), 3, width)
        if part == "early":
            tokens[1, 1] = 0  # a real key that looks like an empty row
            tokens[0, 2] = 0
        yield situation, {"part": part, "window": window, "tokens": tokens}


def rolling_probe(answer, part, window, tokens):
    cache, outputs = answer(window, tokens.shape[-1]), []
    rows = {"`self.keys` and `self.values` at first": torch.stack([cache.keys, cache.values])}
    for count, token in enumerate(tokens, start=1):
        outputs.append(cache.step(*token).clone())
        if count in (2, len(tokens)):
            when = "after two steps" if count == 2 else "at the end"
            rows[f"`self.keys` {when}"] = cache.keys.clone()
            rows[f"`self.values` {when}"] = cache.values.clone()
    if part == "rows":
        return rows
    return torch.stack(outputs[window:] if part == "late" else outputs[:window])


class RollingCache:
    def __init__(self, window, width, bug=None):
        self.keys, self.values = torch.zeros(2, window, width)
        if bug == "shared":
            self.values = self.keys
        self.t, self.window, self.bug = 0, window, bug

    def store(self, key, value):
        slot = min(self.t, self.window - 1) if self.bug == "last row" else self.t % self.window
        self.keys[slot], self.values[slot] = key, value
        self.t += 1

    def step(self, query, key, value):
        if self.bug != "too late":
            self.store(key, value)
        filled = {"zeros": self.window, "wraps": (self.t - 1) % self.window + 1}.get(
            self.bug, self.t
        )
        logits = torch.mv(self.keys, query) / (1 if self.bug == "unscaled" else len(key) ** 0.5)
        result = logits[:filled].softmax(0) @ self.values[:filled]
        if self.bug == "too late":
            self.store(key, value)
        return result


class RollingByMask(RollingCache):
    def step(self, query, key, value):
        self.store(key, value)
        used = torch.arange(self.window)[None] < self.t
        return F.scaled_dot_product_attention(query[None], self.keys, self.values, used)[0]


ROLLING_CACHE = Question(
    name="RollingCache",
    points=4,
    cases=rolling_cases,
    probe=rolling_probe,
    reference=RollingCache,
    alternatives=[RollingByMask],
    mistakes=mistakes(
        RollingCache,
        {
            "zeros": "Rows that are still empty get a score of 0, and so they get weight.",
            "too late": "A token attends to itself, so store it before you attend.",
            "shared": "`keys` and `values` are one and the same tensor.",
            "wraps": "Once the buffer has wrapped round, all of its rows are in use.",
            "last row": "You keep overwriting one row. The oldest token is the one to go.",
            "unscaled": "The scores need the usual division by a square root.",
        },
    ),
)

# 5. The decoder block of 2017


@drawn_again
def block_cases(rng, hidden):
    def case(target, source, padded=False, backward=False, rows=None):
        heads, head_width = sizes(rng, 2, 2, 4) if hidden else (2, 2)
        batch, ff_width = sizes(rng, 2, 3, 7) if hidden else (2, 5)
        batch, shape = rows or batch, [heads * head_width, heads, ff_width]
        inputs = {
            "x": normal(rng, batch, target, shape[0]),
            "memory": 2 * normal(rng, batch, source, shape[0]),
            "source_padding": padding_mask(rng, batch, source) | (not padded),
        }
        state = random_state(rng, DecoderBlock(*shape))
        return {"sizes": shape, "state": state, "inputs": inputs, "backward": backward}

    n, m = sizes(rng, 2, 3, 7 if hidden else 4)
    yield "equal lengths", case(n, n)
    yield "unequal lengths", case(n, m)
    yield "a padded source", case(n, n, padded=True)
    yield "a padded source", case(m, n, padded=True)
    yield "the gradients", case(n, m, backward=True)
    yield "unequal lengths", case(1, m)
    yield "unequal lengths", case(n, m, rows=1)
    small = case(n, m)  # every norm gets a small input, so that its eps matters
    small["inputs"]["x"] /= 300
    for name, weight in small["state"].items():
        weight /= 1 if name.startswith("norms.2") else 300
    yield "unequal lengths", small


def block_probe(answer, sizes, state, inputs, backward):
    from course_lib.grading.probing import run_module

    return run_module(answer(*sizes).eval(), state, inputs, backward=backward)


class DecoderBlock(nn.Module):
    def __init__(self, width, heads, ff_width, bug=None):
        super().__init__()
        self.own, self.cross = (MultiHeadAttention(width, heads) for _ in range(2))
        self.feed_forward, self.bug = FeedForward(width, ff_width), bug
        norms = [nn.LayerNorm(width, 1e-6 if bug == "eps" else 1e-5) for _ in range(3)]
        self.norms = nn.ModuleList(norms[:1] * 3 if bug == "one norm" else norms)

    def forward(self, x, memory, source_padding):
        bug = self.bug
        memory = memory.detach() if bug == "detached" else memory
        on_source = Mask(
            padding=None if bug == "no padding" else source_padding, causal=bug == "causal cross"
        )
        sublayers = [
            lambda v: self.own(v, mask=Mask(causal=bug != "not causal"))[0],
            lambda v: self.cross(
                *((memory, v) if bug == "swapped" else (v, memory)), mask=on_source
            )[0],
            self.feed_forward,
        ]
        for f, norm in zip(sublayers, self.norms, strict=True):
            x = x + f(norm(x)) if bug == "pre-norm" else norm(f(x) + x)
        return x


class BlockWithMatrices(DecoderBlock):
    def forward(self, x, memory, source_padding):
        past = torch.ones(1, 1, x.shape[1], x.shape[1]).tril().bool()
        a = self.norms[0](x + self.own(x, x, mask=Mask(pairs=past), need_weights=True)[0])
        b = self.norms[1](
            a + self.cross(a, memory, mask=Mask(pairs=source_padding[:, None, None]))[0]
        )
        return self.norms[2](self.feed_forward(b) + b)


DECODER_BLOCK = Question(
    name="DecoderBlock",
    points=4,
    cases=block_cases,
    probe=block_probe,
    reference=DecoderBlock,
    alternatives=[BlockWithMatrices],
    forbidden=["course_lib.layers.Block", "torch.nn.TransformerDecoderLayer"],
    mistakes=mistakes(
        DecoderBlock,
        {
            "one norm": "Multiplying a list by 3 repeats one and the same LayerNorm.",
            "eps": "Your LayerNorms have another `eps`. Keep torch's default.",
            "pre-norm": "That is pre-norm. Here each norm comes after its addition.",
            "not causal": "The self-attention can see later target tokens.",
            "causal cross": "Cross-attention may see the whole source. It needs no causal mask.",
            "swapped": "In cross-attention the queries come from the target.",
            "no padding": "The source's padding never reaches the cross-attention.",
            "detached": (
                "The encoder learns only through `memory`, so its gradient must not be cut off."
            ),
        },
    ),
)

# 6. Train a translator


def translator_cases(rng, hidden):
    numbers = torch.randperm(8**5, generator=rng)[:1200]
    sentences = (numbers[:, None] // 8 ** torch.arange(5) % 8).to(torch.int8)
    dictionary = torch.randperm(8, generator=rng).to(torch.int8)
    source, new = sentences[:1000], sentences[1000:]
    translations = dictionary[sentences.long()][:, torch.randperm(5, generator=rng)]
    data = {"source": source, "target": translations[:1000], "new": new}
    data["_truth"] = translations[1000:]
    yield "200 steps", data | {"steps": 200, "unit": "words", "needed": 0.6}
    yield "120 steps", data | {"steps": 120, "unit": "sentences", "needed": 0.8}


def translator_probe(answer, source, target, new, steps, unit, needed):
    source, target, new = source.long(), target.long(), new.long()
    student = answer()

    def effect(other_source, other_target):
        """How far each position's logits move."""
        with torch.no_grad():
            usual = student.eval()(source[:64], target[:64])
            other = student(other_source[:64], other_target[:64])
        return (usual - other).abs().amax(dim=(0, 2))

    def leaks():
        moves = torch.stack([effect(source, (target + word) % 8) for word in torch.eye(5).long()])
        return {"sees itself": moves.diagonal().max(), "sees ahead": moves.tril(-1).max()}

    if max((report := leaks()).values()) > 1e-4:
        return report

    chosen = student.train().make_optimizer()
    for step in range(steps):
        rows = (32 * step + torch.arange(32)) % len(source)
        logits = student(source[rows], target[rows])
        chosen.zero_grad()
        torch.nn.functional.cross_entropy(logits.transpose(1, 2), target[rows]).backward()
        chosen.step()

    # A layer that starts at zero can hide a leak until it is trained.
    report = leaks() | {"order": effect(source.roll(1, 1), target).max(), "shape": logits.shape[1:]}
    written = torch.zeros_like(new)
    with torch.no_grad():
        for i in range(5):
            written[:, i] = student(new, written)[:, i].argmax(dim=-1)
    return report | {"written": written}


def translator_verdict(output, source, target, new, steps, unit, needed, _truth):
    if output["sees ahead"] > 1e-4:
        return "a prediction depends on later words of the target"
    if output["sees itself"] > 1e-4:
        return "a prediction depends on the very word that it predicts"
    if output["shape"] != [5, 8]:
        return "the logits do not have the shape (batch, 5, 8)"
    if output["written"].shape != new.shape:
        return "the translations have the wrong shape"
    right = output["written"] == _truth
    if (right if unit == "words" else right.all(dim=1)).float().mean() >= needed:
        return None
    if output["order"] < 1e-3:
        return "too few are right, and the order of the source makes no difference to your model"
    return f"fewer than {needed:.0%} of the {unit} are right"


class Translator(nn.Module):
    """One decoder block that reads the embedded source directly: the task needs no encoder."""

    def __init__(self, bug=None):
        super().__init__()
        self.bug, self.words = bug, nn.Embedding(9, 32)
        self.places = nn.Parameter(torch.randn(2, 5, 32))
        self.block = DecoderBlock(32, 4, 32, "not causal" if bug == "not causal" else None)
        self.head = nn.Linear(32, 8)

    def forward(self, source, target):
        inputs = target if self.bug == "not shifted" else F.pad(target, (1, -1), value=8)
        memory = self.words(source) + (0 if self.bug == "no positions" else self.places[0])
        return self.head(self.block(self.words(inputs) + self.places[1], memory, None))

    def make_optimizer(self):
        return torch.optim.Adam(self.parameters(), 1e-2, fused=True)


class TranslatorWithoutAttention(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(40, 40)

    def forward(self, source, target):
        return self.linear(F.one_hot(source, 8).flatten(1).float()).view(-1, 5, 8)

    def make_optimizer(self):
        return torch.optim.Adam(self.parameters(), 5e-2)


TRANSLATOR = Question(
    name="Translator",
    points=5,
    cases=translator_cases,
    probe=translator_probe,
    verdict=translator_verdict,
    reference=Translator,
    alternatives=[TranslatorWithoutAttention],
    seconds=120,
    trains=True,
    mistakes=mistakes(
        Translator,
        {
            "not shifted": "Shift the target one place to the right before the decoder reads it.",
            "not causal": "The decoder's self-attention needs a causal mask.",
            "no positions": (
                "To reorder a sentence, the model must know where each source word stands."
            ),
        },
    ),
    accepted=dict.fromkeys(
        ["off by one", "another value", "an argument ignored", "a statement removed"],
        "The design is free, and this model is causal and reaches both marks.",
    ),
)

QUESTIONS = [PREFIX_MASK, MIN_P, DECODE, ROLLING_CACHE, DECODER_BLOCK, TRANSLATOR]
