"""Homework 6: cases, reference answers and known mistakes."""

import copy
from itertools import accumulate

import torch
from torch import nn

from course_lib.grading import Question
from course_lib.grading.authoring import drawn_again, integer, mistakes, normal, sizes, uniform

# 1. Pack a pair


@drawn_again
def pair_cases(rng, hidden):
    def case(first, second, length):
        ids = torch.randint(1000, 30_000, (first + second,), generator=rng).tolist()
        return {"a": ids[:first], "b": ids[first:], "length": length}

    short, long = sorted(sizes(rng, 2, 2, 9 if hidden else 5))
    yield "a pair that fits", case(long, short, long + short + integer(rng, 5, 9))
    yield "a pair that fits", case(short, long, long + short + 3)
    yield "one long text", case(long + 6, short, long + short + 3)
    yield "one long text", case(short, long + 6, long + short + 3)
    yield "one long text", case(long + 1, short, long + short + 3)
    yield "two long texts", case(long + 3, long + 5, 2 * short + 4)
    yield "two long texts", case(long + 5, long + 3, 2 * short + 4)
    yield "two long texts", case(long, long, 5)


def pair_probe(answer, a, b, length):
    return {"the result": answer(a, b, length), "the caller's `a` and `b`, afterwards": a + b}


def pack_pair(a, b, length, bug=None):
    room = length - 3
    keep_a = min(len(a), max(room - len(b), (room + (bug != "tie")) // 2))
    if bug == "always b":
        keep_a = min(len(a), room)
    keep_b = min(len(b), room - keep_a)
    a, b = (a[-keep_a:], b[-keep_b:]) if bug == "front" else (a[:keep_a], b[:keep_b])
    used, second = len(a) + len(b) + 3, len(a) + (1 if bug == "separator" else 2)
    last = length if bug == "padding" else used
    return (
        ([101] + a + [102] + b + [102] + [0] * length)[:length],
        [int(second <= i < last) for i in range(length)],
        [i < used for i in range(length)],
    )


def pack_by_recursion(a, b, length):
    if len(a) + len(b) + 3 > length:
        return pack_by_recursion(*((a[:-1], b) if len(a) > len(b) else (a, b[:-1])), length)
    rows = [(i, 0, True) for i in (101, *a, 102)] + [(i, 1, True) for i in (*b, 102)]
    return list(zip(*rows, *[(0, 0, False)] * (length - len(rows)), strict=True))


PACK_PAIR = Question(
    name="pack_pair",
    points=3,
    cases=pair_cases,
    probe=pair_probe,
    reference=pack_pair,
    alternatives=[pack_by_recursion],
    mistakes=mistakes(
        pack_pair,
        {
            "separator": "The first [SEP] ends the first text, so it is in segment 0.",
            "padding": "Padding has segment 0, though it comes after the second text.",
            "always b": "You always cut the second text. Cut whichever is longer.",
            "tie": "When the two are equally long, the piece comes off b.",
            "front": "Pieces come off the end of a text, not its beginning.",
        },
    ),
)

# 2. Whole-word masking

SPECIAL = ("[CLS]", "[SEP]", "[PAD]")


@drawn_again
def word_cases(rng, hidden):
    def case(longest, packed, spare_draws=True):
        count, rate = integer(rng, 10, 16) if hidden else 8, uniform(rng, 0.15, 0.85)
        lengths = [1 + i % longest for i in torch.randperm(count, generator=rng).tolist()]
        words = [[f"w{i}"] + ["##s"] * (n - 1) for i, n in enumerate(lengths)]
        if packed:
            words[2][0], words[5][0], words[6][0] = "[", "#", "[UNK]"
            words = [["[CLS]"], *words[:4], ["[SEP]"], *words[4:], ["[SEP]", "[PAD]"]]
        # Every other word is chosen, so that a shifted draw always shows.
        draws = [
            uniform(rng, rate, 1) if i % 2 else uniform(rng, 0, rate) for i in range(4 * count)
        ]
        draws[0], draws[1], draws[3] = rate - 0.01, rate + 0.01, rate if packed else 0.9
        draws[4] = 0.9
        if not spare_draws:
            draws = [*draws[: count - 1], 0.0]
        return {"pieces": sum(words, []), "draws": draws, "rate": rate}

    yield "words of one piece", case(1, packed=False)
    yield "words of several pieces", case(4, packed=False)
    yield "special tokens and punctuation", case(3, packed=True)
    yield "special tokens and punctuation", case(3, packed=True, spare_draws=False)


def choose_whole_words(pieces, draws, rate, bug=None):
    special = [p.startswith("[") if bug == "bracket" else p in SPECIAL for p in pieces]
    begins = [
        (bug == "pieces" or not p.startswith("##")) and (bug == "counted" or not s)
        for p, s in zip(pieces, special, strict=True)
    ]
    return [
        (draws[n - 1] <= rate if bug == "equal" else draws[n - 1] < rate)
        and (bug == "special" or not s)
        and (bug != "first" or b)
        for n, s, b in zip(accumulate(map(int, begins)), special, begins, strict=True)
    ]


def whole_words_by_iterator(pieces, draws, rate):
    remaining, flags = iter(draws), []
    for piece in pieces:
        flags.append(
            flags[-1] if piece[:2] == "##" else piece not in SPECIAL and next(remaining) < rate
        )
    return flags


WHOLE_WORDS = Question(
    name="choose_whole_words",
    points=3,
    cases=word_cases,
    reference=choose_whole_words,
    alternatives=[whole_words_by_iterator],
    mistakes=mistakes(
        choose_whole_words,
        {
            "pieces": "You use one draw for each piece. A word has one draw for all its pieces.",
            "equal": "A draw that equals the rate is not below it.",
            "first": "The ## pieces of a chosen word are chosen too.",
            "counted": "A special token is not a word, so it uses up no draw.",
            "bracket": "A bracket in the text is an ordinary word. Only three tokens are special.",
        },
    ),
)

# 3. Labels from characters to pieces


@drawn_again
def name_cases(rng, hidden):
    def case(*names, gap=1, first=1, inward=(0, 0), shortest=3):
        count = integer(rng, 8, 11) if hidden else 7
        widths = [integer(rng, shortest, 3 * shortest - 2) for _ in range(count)]
        ends = list(accumulate((width + gap for width in widths), initial=first - gap))[1:]
        pieces = [[end - width, end] for end, width in zip(ends, widths, strict=True)]
        spans = [[pieces[i][0] + inward[0], pieces[j][1] - inward[1]] for i, j in names]
        return {"offsets": [[0, 0], *pieces, *[[0, 0]] * integer(rng, 1, 3)], "names": spans}

    i = integer(rng, 0, 1) if hidden else 0
    yield "names between spaces", case((i + 1, i + 3), (i + 5, i + 5))
    yield "names between spaces", case((i + 4, -1), (i + 1, i + 2))
    yield "names between spaces", case()
    yield "a piece at character 0", case((0, i + 1), first=0)
    yield "a piece at character 0", case((2, 3), first=0, shortest=1)
    yield "pieces and names that touch", case((i + 1, i + 2), gap=0)
    yield "pieces and names that touch", case((1, i + 2), (i + 3, i + 4))
    yield "pieces and names that touch", case((1, 1), (2, i + 3), gap=0, shortest=1)
    yield "a name that begins inside a piece", case((i + 2, i + 3), inward=(1, 0))
    yield "a name that begins inside a piece", case((1, 1), (3, i + 4), inward=(1, 1))


def name_targets(offsets, names, bug=None):
    def owner(left, right):
        for number, (begin, end) in enumerate(names):
            starts_in_time = left <= end if bug == "end" else left < end
            if starts_in_time and (left >= begin if bug == "inside" else right > begin):
                return 0 if bug == "joined" else number
        return None

    owners = [owner(*piece) if piece[1] else None for piece in offsets]
    tags = [
        0 if o is None else 1 + (o == before)
        for before, o in zip([None, *owners], owners, strict=False)
    ]
    return [tag if piece[bug != "zero"] else -100 for tag, piece in zip(tags, offsets, strict=True)]


def name_targets_by_characters(offsets, names):
    at = {c: number for number, name in enumerate(names) for c in range(*name)}
    met, result = set(), []
    for piece in offsets:
        found = {at[c] for c in range(*piece) if c in at}
        result.append(-100 if piece == [0, 0] else bool(found) + bool(found & met))
        met |= found
    return result


NAME_TARGETS = Question(
    name="name_targets",
    points=4,
    cases=name_cases,
    reference=name_targets,
    alternatives=[name_targets_by_characters],
    mistakes=mistakes(
        name_targets,
        {
            "zero": "The text's first piece begins at character 0 too, and is not special.",
            "end": "A piece that begins where a name ends has no character in common with it.",
            "joined": "Two names side by side are two names: each has its own first piece.",
            "inside": "A piece can begin before a name does, and still overlap it.",
        },
    ),
)

# 4. The n best answers


@drawn_again
def answer_cases(rng, hidden):
    length, longest = (integer(rng, 22, 28), integer(rng, 5, 7)) if hidden else (16, 4)

    def case(n, starts, ends, first=0, last=length, longest=longest):
        # The low bits hold the position, so that every sum is exact and no two spans tie.
        eighths = torch.randint(8, (2, length), generator=rng) / 8 - integer(rng, 0, 30)
        start, end = eighths + torch.arange(length) / torch.tensor([[2**8], [2**13]])
        for scores, peaks in ((start, starts), (end, ends)):
            for place, height in peaks.items():
                scores[place] += height
        passage = (torch.arange(length) >= first) & (torch.arange(length) < last)
        return {"start": start, "end": end, "passage": passage, "longest": longest, "n": n}

    i, invalid = integer(rng, 5, length - 9), "tempting spans that are not valid"
    yield "one answer", case(1, {i: 9}, {i + 2: 9})
    yield invalid, case(1, {i: 9}, {i - 1: 19, i + longest - 1: 12, i + longest: 16})
    yield invalid, case(1, {3: 19, i: 15}, {3: 19, 4: 9, i: 15}, first=4)
    yield invalid, case(1, {i: 9}, {i + 1: 9, i + 2: 19}, last=i + 2)
    yield "several answers", case(3, {i: 19, i + 1: 12, i + 2: 15}, {i + 2: 19, i + 4: 9})
    yield "several answers", case(2, {i: 19, i - 1: 15}, {i: 19, i + 1: 15})
    yield "several answers", case(integer(rng, 4, 6), {}, {}, first=2, longest=2)
    yield "fewer answers than were asked for", case(9, {5: 9}, {6: 9}, first=4, last=8)
    yield "fewer answers than were asked for", case(length, {}, {}, first=i, longest=1)


def best_answers(start, end, passage, longest, n, bug=None):
    i, j = torch.arange(len(start))[:, None], torch.arange(len(end))
    valid = (j - i < longest + (bug == "long")) & (
        j - i >= {"backwards": -1, "single": 1}.get(bug, 0)
    )
    if bug != "question":
        valid &= passage[:, None] & passage
    found = []
    while len(found) < n and valid.any():
        a, b = divmod(
            int((start[:, None] + end).masked_fill(~valid, -torch.inf).argmax()), len(end)
        )
        found.append((a, b))
        valid[a, b] = False
        if bug != "overlap":
            valid &= (j <= a) | (i >= b) if bug == "shared end" else (j < a) | (i > b)
    return found


def best_answers_by_recursion(start, end, passage, longest, n):
    free = [
        (i, j)
        for j in range(len(end))
        for i in range(j + 1)
        if j - i < longest and passage[i : j + 1].all()
    ]
    if not free or not n:
        return []
    i, j = max(free, key=lambda span: start[span[0]] + end[span[1]])
    rest = passage.index_fill(0, torch.arange(i, j + 1), False)
    return [[i, j], *best_answers_by_recursion(start, end, rest, longest, n - 1)]


BEST_ANSWERS = Question(
    name="best_answers",
    points=4,
    cases=answer_cases,
    reference=best_answers,
    alternatives=[best_answers_by_recursion],
    forbidden=["course_lib.training.answering.best_span"],
    mistakes=mistakes(
        best_answers,
        {
            "long": "The span from i to j has j - i + 1 tokens.",
            "backwards": "An answer cannot end before it begins.",
            "single": "An answer may be one token long.",
            "question": "An answer must lie in the passage, not in the question.",
            "overlap": "Your answers overlap. Each must avoid all that were taken before.",
            "shared end": "Both ends belong to a span, so two that meet in a token do overlap.",
        },
    ),
)

# 5. A rate for each layer


@drawn_again
def optimizer_cases(rng, hidden):
    def case(field, frozen=False, layers=None):
        return {
            "layers": layers or (integer(rng, 4, 7) if hidden else 3),
            "rate": uniform(rng, 1e-4, 5e-3),
            "decay": uniform(rng, 0.6, 0.9),
            "field": field,
            "frozen": frozen,
        }

    yield "the rates", case("lr")
    yield "the rates", case("lr", layers=12)
    yield "the weight decay", case("weight_decay")
    yield "frozen parameters", case("lr", frozen=True)


def optimizer_probe(answer, layers, rate, decay, field, frozen):
    nn = torch.nn
    model = nn.Module()
    model.embeddings = nn.Sequential(nn.Embedding(5, 4), nn.Conv1d(4, 4, 1), nn.LayerNorm(4))
    model.blocks = nn.ModuleList(
        nn.Sequential(nn.Linear(4, 4), nn.LayerNorm(4)) for _ in range(layers)
    )
    model.head = nn.Linear(4, 2)
    for part in (model.embeddings[0], model.blocks[0], model.blocks[-1][0].bias, model.head.bias):
        part.requires_grad_(not frozen)
    made = answer(model, rate, decay)
    unit = rate if field == "lr" else 0.01
    setting = {p: group[field] / unit for group in made.param_groups for p in group["params"]}
    report = {
        f"the {field} of {name}": float(setting.get(p, -1)) for name, p in model.named_parameters()
    }
    return report | {"whether the optimizer is an AdamW": isinstance(made, torch.optim.AdamW)}


def layerwise_optimizer(model, rate, decay, bug=None):
    count, groups = len(model.blocks), []
    for name, parameter in model.named_parameters():
        part, index = name.split(".")[:2]
        steps = {"head": 0, "embeddings": count + (bug != "embeddings")}.get(part)
        if steps is None:
            steps = (
                int(index) + 1
                if bug == "upside down"
                else count - int(index) - (bug == "last block")
            )
        decays = {"all": True, "gains": name.endswith("weight")}.get(bug, parameter.ndim >= 2)
        if parameter.requires_grad or bug == "frozen":
            groups.append(
                {"params": parameter, "lr": rate * decay**steps, "weight_decay": decays / 100}
            )
    return torch.optim.AdamW(groups)


def optimizer_from_the_bottom(model, rate, decay):
    made = torch.optim.AdamW([{"params": []}])
    for part in (model.embeddings, *model.blocks, model.head):
        for group in made.param_groups:
            group["lr"] *= decay
        for is_matrix in (True, False):
            members = [
                p for p in part.parameters() if p.requires_grad and (p.ndim > 1) == is_matrix
            ]
            made.add_param_group({"params": members, "lr": rate, "weight_decay": 0.01 * is_matrix})
    return made


OPTIMIZER = Question(
    name="layerwise_optimizer",
    points=3,
    cases=optimizer_cases,
    probe=optimizer_probe,
    reference=layerwise_optimizer,
    alternatives=[optimizer_from_the_bottom],
    mistakes=mistakes(
        layerwise_optimizer,
        {
            "upside down": "Block 0 is the nearest to the embeddings, and should be the slowest.",
            "last block": "The last block is already one step slower than the head.",
            "embeddings": "The embeddings are one step slower than the first block.",
            "all": "AdamW decays every parameter unless its group says otherwise.",
            "gains": "A norm's gain is called `weight` too. Go by the number of dimensions.",
            "frozen": "Leave out the parameters that need no gradient.",
        },
    ),
)

# 6. LoRA


@drawn_again
def lora_cases(rng, hidden):
    def case(asks, *batch, bias=True, smallest=False):
        wide, out = sizes(rng, 2, 6, 9) if hidden else sizes(rng, 2, 4, 5)
        rank = integer(rng, 3, 5) if hidden else 2
        wide, rank = (1, 1) if smallest else (wide, rank)
        weights = {
            "base.weight": normal(rng, out, wide),
            "A": normal(rng, rank, wide),
            "B": normal(rng, out, rank),
        }
        weights |= {"base.bias": normal(rng, out)} if bias else {}
        alpha, x = rank * integer(rng, 1, 3) + 1, normal(rng, *batch, wide)
        return {"asks": asks, "weights": weights, "alpha": alpha, "x": x}

    yield "given weights", case("forward", *sizes(rng, 2, 2, 4))
    yield "given weights", case("forward", integer(rng, 2, 5), bias=False)
    yield "a new wrapper", case("new", 2, 3)
    yield "a new wrapper", case("new", 4, bias=False)
    yield "merging", case("merged", 2, 3)
    yield "merging", case("merged", 4, bias=False)
    yield "the gradients", case("gradients", 2, 3)
    yield "merging", case("merged", 1, smallest=True)
    for _ in range(5):  # a start that can be all zeros by chance shows in the smallest layer
        yield "a new wrapper", case("new", 2, smallest=True)


def lora_probe(answer, asks, weights, alpha, x):
    from course_lib.grading.probing import gradients

    base = torch.nn.Linear(*reversed(weights["base.weight"].shape), bias="base.bias" in weights)
    before = base(x)
    wrapper = answer(base, len(weights["A"]), alpha).eval()

    def trainable():
        return sum(p.numel() for p in wrapper.parameters() if p.requires_grad)

    if asks == "new":
        found = gradients(wrapper(x), {"A": wrapper.A, "B": wrapper.B})
        return {
            "whether `self.base` is the given layer": wrapper.base is base,
            "the new wrapper's difference from the base": (wrapper(x) - before).abs().max().item(),
            "whether `B @ A` is exactly zero": not (wrapper.B @ wrapper.A).any(),
            "the count of trainable parameters": trainable(),
            "whether `A` or `B` gets a gradient": any(bool(g.any()) for g in found.values()),
        }
    if asks == "merged":
        wrapper.merged()  # the next call must not return this layer again
    with torch.no_grad():
        for name, value in weights.items():
            wrapper.get_parameter(name).copy_(value)
    if asks == "forward":
        return wrapper(x)
    if asks == "gradients":
        return gradients(wrapper(x.requires_grad_()), {"A": wrapper.A, "B": wrapper.B, "x": x})
    count, plain = trainable(), wrapper.merged()
    places = [{p.data_ptr() for p in layer.parameters()} for layer in (plain, wrapper)]
    return {
        "the merged layer's type": type(plain).__name__,
        "the merged layer's output": plain(x),
        "the wrapper's output after merging": wrapper(x),
        "whether the same parameters train after merging": trainable() == count,
        "the count of tensors that it shares with the wrapper": len(places[0] & places[1]),
    }


class LoRA(nn.Module):
    def __init__(self, base, rank, alpha, bug=None):
        super().__init__()
        self.base, self.bug = base, bug
        self.factor = alpha if bug == "no rank" else alpha / rank
        for parameter in [base.weight] if bug == "bias trains" else base.parameters():
            parameter.requires_grad = False
        self.A = nn.Parameter(torch.rand(rank, base.in_features) * (bug != "both zero"))
        self.B = nn.Parameter(torch.zeros(base.out_features, rank))

    def forward(self, x):
        with torch.set_grad_enabled(self.bug != "no_grad"):
            frozen = self.base(x)
        return frozen + nn.functional.linear(x, self.factor * self.B @ self.A)

    def merged(self):
        plain = self.base if self.bug == "in place" else copy.deepcopy(self.base)
        plain.weight.data += (1 if self.bug == "unscaled" else self.factor) * self.B @ self.A
        if self.bug == "no bias":
            plain.bias = None
        return plain


class LoRAWithZeroA(LoRA):
    def __init__(self, base, rank, alpha):
        super().__init__(base, rank, alpha)
        nn.init.zeros_(self.A)
        nn.init.normal_(self.B)

    def forward(self, x):
        return self.base(x) + torch.einsum("...i,ri,or->...o", x, self.A, self.B) * self.factor


LORA = Question(
    name="LoRA",
    points=5,
    cases=lora_cases,
    probe=lora_probe,
    reference=LoRA,
    alternatives=[LoRAWithZeroA],
    mistakes=mistakes(
        LoRA,
        {
            "no rank": "The correction is scaled by alpha divided by the rank.",
            "both zero": "With both matrices zero, each makes the other's gradient zero for ever.",
            "bias trains": "The base's bias must be frozen too.",
            "in place": "Merging changed the base, so the wrapper now adds its correction twice.",
            "unscaled": "The merged weight needs the same scale as the forward pass.",
            "no bias": "The merged layer has lost the base's bias.",
            "no_grad": (
                "The base is frozen, but the gradient of `x` must still pass through it to earlier"
                " layers."
            ),
        },
    ),
    accepted=dict.fromkeys(
        [
            "* math.sqrt",
            "torch.randn(rank, base.in_features))",
            "/ base.in_features",
        ],
        "The text leaves the size of the random start free.",
    ),
)

QUESTIONS = [PACK_PAIR, WHOLE_WORDS, NAME_TARGETS, BEST_ANSWERS, OPTIMIZER, LORA]
