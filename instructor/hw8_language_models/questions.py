"""Homework 8: cases, reference answers and known mistakes."""

import math

import numpy
import torch
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from course_lib.grading import Manual, Question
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
from course_lib.layers import Cache
from course_lib.models import Config, LanguageModel

END_IS_MASKED = (
    "The first end token belongs to its reply. If it does not count, the model never learns to"
    " stop."
)

# 1. The loss mask of a chat


@drawn_again
def chat_cases(rng, hidden):
    assistant, end, *words = sizes(rng, 12, 0, 40 if hidden else 11)

    def text():
        return [words[i] for i in sizes(rng, integer(rng, 1, 4), 0, 9)]

    def turn(reply=None):
        return [*text(), end, assistant, *(text() if reply is None else reply), end]

    def case(rows, side="right", padding=2):
        length = max(map(len, rows)) + padding
        fills = [[end] * (length - len(row)) for row in rows]
        pairs = zip(rows, fills, strict=True)
        ids = torch.tensor([row + fill if side == "right" else fill + row for row, fill in pairs])
        return {"ids": ids, "assistant": assistant, "end": end}

    def renumbered(case, name):
        """Give one of the two special tokens the id 0."""
        shift = case[name]
        return {key: (value - shift) % 41 for key, value in case.items()}

    yield "one reply in each row", case([turn() for _ in range(integer(rng, 2, 5))])
    yield "one reply in each row", renumbered(case([turn()], padding=0), "end")
    yield "several replies", case([turn() + turn() + turn(), turn() + turn(), turn()])
    yield "several replies", renumbered(case([turn(), turn() + turn()], "left"), "assistant")
    cut_off = [turn() + turn(text() + text())[:-1], turn()[:-1], [*text(), end, assistant]]
    yield "truncated replies", case(cut_off, "left", padding=0)
    unusual = [
        turn([]) + turn(),
        [*text(), end],
        turn([*text(), assistant, *text()]) + turn([assistant]),
        [assistant, *text(), end, assistant, *text(), end, *text()],
    ]
    yield "unusual conversations", case(unusual)


def loss_mask(ids, assistant, end, bug=None):
    found = torch.zeros(ids.shape, dtype=torch.bool)
    for marks, row in zip(found, ids.tolist(), strict=True):
        openings = [place for place, token in enumerate(row) if token == assistant]
        for opening in openings[: 1 if bug == "first only" else None]:
            closed = end in row[opening:]
            closing = row.index(end, opening) if closed else len(row)
            if closed or bug != "needs an end":
                first, stop = opening + (bug != "marker"), closing + (bug != "end masked")
                marks[first : None if bug == "never closes" else stop] = True
    if bug == "every end":
        return found | (ids == end)
    return F.pad(found, (-1, 1)) if bug == "shifted" else found


def loss_mask_by_latest_marker(ids, assistant, end):
    places = torch.arange(1, ids.shape[1] + 1)
    opened, closed = ((places * (ids == token)).cummax(dim=1).values for token in (assistant, end))
    return F.pad(opened > closed, (1, -1))


LOSS_MASK = Question(
    name="loss_mask",
    points=2,
    cases=chat_cases,
    reference=loss_mask,
    alternatives=[loss_mask_by_latest_marker],
    mistakes=mistakes(
        loss_mask,
        {
            "end masked": END_IS_MASKED,
            "every end": "The padding, and the end of a user's message, are not part of a reply.",
            "marker": "The template writes the `assistant` token. The reply begins after it.",
            "never closes": "A reply is over after its end token. What follows does not count.",
            "first only": "Only the first reply of each conversation counts in your mask.",
            "needs an end": "A truncated reply has no end token, but its tokens still count.",
            "shifted": "Mark the replies' own tokens, and not the positions that predict them.",
        },
    ),
)

# 2. DPO with noisy labels


def token_log_probs(rng, *shape):
    return -0.7 - 4 * torch.rand(shape, generator=rng)


@drawn_again
def dpo_cases(rng, hidden):
    def case(padded=True, smoothing=0.0, pairs=None, part="loss"):
        pairs, length = pairs or integer(rng, 3, 5), integer(rng, 6, 10) if hidden else 6
        policy, reference = token_log_probs(rng, 2, pairs, 2, length)
        mask = padding_mask(rng, 2 * pairs, length).view(pairs, 2, length) | (not padded)
        tensors = {"policy": policy, "reference": reference, "mask": mask}
        return tensors | {"beta": uniform(rng, 0.1, 0.6), "smoothing": smoothing, "part": part}

    yield "replies without padding", case(padded=False)
    yield "replies of different lengths", case()
    yield "replies of different lengths", case(pairs=1)
    yield "noisy labels", case(smoothing=uniform(rng, 0.05, 0.3))
    yield "noisy labels", case(smoothing=uniform(rng, 0.05, 0.3), pairs=2)
    yield "the gradients", case(smoothing=uniform(rng, 0.05, 0.3), part="gradients")
    first_step = case(smoothing=uniform(rng, 0.05, 0.3), part="gradients")
    yield "the gradients", first_step | {"reference": first_step["policy"]}
    for part in ("loss", "gradients"):
        large = case(smoothing=uniform(rng, 0.05, 0.3), part=part)
        for pair, reply in [(0, 0), (1, 1)]:
            large["policy"][pair, reply] -= 400 / large["beta"] / large["mask"][pair, reply].sum()
        yield "very large margins", large


def dpo_probe(answer, policy, reference, mask, beta, smoothing, part):
    leaves = policy.requires_grad_(), reference.requires_grad_()
    loss = torch.as_tensor(answer(policy.clone(), reference.clone(), mask, beta, smoothing))
    if part == "loss":
        return {"the loss": loss.squeeze()}
    if loss.requires_grad:
        loss.sum().backward()
    ours, theirs = (torch.zeros_like(x) if x.grad is None else x.grad for x in leaves)
    return {"the gradient of `policy`": ours, "the gradient of `reference`": theirs}


def dpo_loss(policy, reference, mask, beta, smoothing, bug=None):
    anchor = {"trains both": reference, "no reference": 0}.get(bug, reference.detach())
    counted = mask | (bug == "no mask")
    log_ratios = (policy - anchor).masked_fill(~counted, 0).sum(2)
    chosen, rejected = (log_ratios / (counted.sum(2) if bug == "token mean" else 1)).T
    m = beta * (rejected - chosen if bug == "swapped" else chosen - rejected)
    s = 0 if bug == "no smoothing" else smoothing
    if bug == "overflow":
        return -((1 - s) * m.sigmoid().log() + s * (-m).sigmoid().log()).mean()
    each = F.binary_cross_entropy_with_logits(m, torch.full_like(m, 1 - s), reduction="none")
    return each.sum() if bug == "sum" else each.mean()


def dpo_by_softmax(policy, reference, mask, beta, smoothing):
    implied = torch.einsum("prt,prt->pr", policy - reference.data, beta * mask)
    winners = torch.zeros(len(policy), dtype=torch.long)
    return F.cross_entropy(implied, winners, label_smoothing=2 * smoothing)[None]


DPO_LOSS = Question(
    name="dpo_loss",
    points=2,
    cases=dpo_cases,
    probe=dpo_probe,
    reference=dpo_loss,
    alternatives=[dpo_by_softmax],
    mistakes=mistakes(
        dpo_loss,
        {
            "no reference": "Each reply's probability is compared with the reference model's.",
            "swapped": "Your loss prefers the rejected reply. The chosen one is at index 0.",
            "token mean": "A reply's log-probability is the sum over its tokens, not the mean.",
            "no mask": "The positions outside the mask still count in your sums.",
            "no smoothing": "With the probability `smoothing`, the other reply is the better one.",
            "sum": "Take the mean over the pairs, so that the batch size does not matter.",
            "trains both": "The reference model is frozen. Cut off its gradient.",
            "overflow": (
                "The sigmoid of a very negative margin is rounded to 0, and its logarithm is"
                " infinite. torch has one function for both steps."
            ),
        },
    ),
)

# 3. Quantize and pack


@drawn_again
def packing_cases(rng, hidden):
    def case(bits, group_size, columns, rows=None):
        """Draw the integers first, so that no weight is near the middle between two of them."""
        rows, top, groups = rows or integer(rng, 2, 5), 2 ** (bits - 1) - 1, []
        for start in range(0, columns, group_size):
            shape = (rows, min(group_size, columns - start))
            steps = torch.randint(-top, top + 1, shape, generator=rng)
            steps = (steps + 0.8 * torch.rand(shape, generator=rng) - 0.4).clamp(-top, top)
            steps *= 1 - 0.04 / top * (steps.abs() == top)
            for row in range(rows):
                steps[row, integer(rng, 0, shape[1] - 1)] = top * (-1) ** (row + len(groups))
            groups.append(steps * (0.02 + torch.rand(rows, 1, generator=rng)))
        return {"weight": torch.cat(groups, dim=1), "bits": bits, "group_size": group_size}

    size = 2 * integer(rng, 3, 6) if hidden else 4
    yield "4 bits and whole groups", case(4, size, size * integer(rng, 2, 4))
    yield "4 bits and whole groups", case(4, size, size, rows=1)
    yield "2 or 8 bits", case(2, size + 1, 4 * (size + 1))
    yield "2 or 8 bits", case(8, size + 1, 3 * (size + 1))
    yield "a shorter last group", case(4, size + 1, 3 * size + 2)
    yield "a shorter last group", case(8, size, 2 * size + 1)
    yield "a shorter last group", case(2, 4 * size + 3, 4 * size)
    with_zeros = case(4, size, 3 * size, rows=3)
    with_zeros["weight"][0, size : 2 * size] = with_zeros["weight"][2] = 0
    # A scale of 2e-6 is not zero. A guard against 0/0, such as 1e-8, still passes.
    small = with_zeros["weight"][1, :size]
    small *= 7 * 2e-6 / small.abs().max()
    yield "a group of zeros", with_zeros


def packing_probe(answer, weight, bits, group_size):
    packed, scales = answer(weight, bits, group_size)
    return {
        "`scales`": scales,
        "`packed`": packed,
        "whether `packed` has the type torch.uint8": packed.dtype == torch.uint8,
    }


def pack_weights(weight, bits, group_size, bug=None):
    middle, per_byte = 1 << bits - 1, 8 // bits
    top, all_bytes, all_scales = middle - (bug != "range"), [], []
    for row in weight.tolist():
        row_codes, row_scales = [], []
        for start in range(0, len(row), group_size):
            group = row[start : start + group_size]
            peak = max(group) if bug == "signed" else max(map(abs, group))
            row_scales.append(peak / top)
            nearest = int if bug == "truncated" else round
            for w in group:
                q = nearest(w * top / peak) if peak else -middle * (bug == "zeros")
                row_codes.append((q if bug == "no offset" else q + middle) % (2 * middle))
        together = [row_codes[i : i + per_byte] for i in range(0, len(row), per_byte)]
        order = -1 if bug == "high first" else 1
        all_bytes.append([sum(c << bits * i for i, c in enumerate(b[::order])) for b in together])
        all_scales.append(row_scales)
    byte_type = torch.int64 if bug == "wide" else torch.uint8
    return torch.tensor(all_bytes, dtype=byte_type), torch.tensor(all_scales)


def pack_by_padding(weight, bits, group_size):
    groups = F.pad(weight, (0, -weight.shape[1] % group_size)).view(len(weight), -1, group_size)
    steps = groups.abs().amax(-1, True).clamp(min=1e-12) / (2 ** (bits - 1) - 1)
    levels = (groups / steps + 2 ** (bits - 1) + 0.5).byte().flatten(1)[:, : weight.shape[1]]
    return sum(levels[:, i :: 8 // bits] << bits * i for i in range(8 // bits)), steps[..., 0]


PACK_WEIGHTS = Question(
    name="pack_weights",
    points=3,
    cases=packing_cases,
    probe=packing_probe,
    reference=pack_weights,
    alternatives=[pack_by_padding],
    mistakes=mistakes(
        pack_weights,
        {
            "signed": "The scale comes from the largest absolute value, whatever its sign.",
            "range": "With 4 bits, the largest weight of a group becomes 7, and not 8.",
            "truncated": "Converting to an integer type cuts off the fraction. Round first.",
            "no offset": "Add the offset to each integer, so that no code is negative.",
            "high first": "The first code of a byte goes into its lowest bits.",
            "zeros": "A group of zeros gives 0/0. Its integers are 0, so its codes are the offset.",
            "wide": "Each of your bytes occupies 64 bits. Convert them to `torch.uint8`.",
        },
    ),
    accepted=dict.fromkeys(["arange(0, 7", "9 // bits"], "That is the same for 2, 4 and 8 bits."),
)

# 4. Verify a batch of drafts


@drawn_again
def draft_cases(rng, hidden):
    def case(guesses, rejected, greedy=False):
        """`rejected` has, for each text, the places of the guesses that do not pass."""
        batch, vocabulary = len(rejected), integer(rng, 9, 14) if hidden else 6
        draft = normal(rng, batch, guesses, vocabulary).softmax(-1)
        target = normal(rng, batch, guesses + 1, vocabulary).softmax(-1)
        fails = torch.tensor([[i in places for i in range(guesses)] for places in rejected])
        ratios = target[:, :-1] / draft
        anywhere = torch.randint(vocabulary, fails.shape, generator=rng)
        tokens = ratios.argmin(-1).where(fails, anywhere)
        chance = ratios.gather(2, tokens[..., None])[..., 0].clamp(max=1)
        share = 0.02 + 0.96 * torch.rand(fails.shape, generator=rng)
        uniforms = torch.where(fails, chance + share * (1 - chance), share * chance)
        if greedy:
            wanted = F.pad((tokens + fails) % vocabulary, (0, 1), value=integer(rng, 0, 5))
            draft, target = (F.one_hot(ids, vocabulary).float() for ids in (tokens, wanted))
            uniforms[::2] = 0
        return {"tokens": tokens, "draft": draft, "target": target, "uniforms": uniforms}

    n = integer(rng, 4, 7) if hidden else 3
    yield "a rejection of the last guess", case(1, [[0], [0], [0]])
    yield "a rejection of the last guess", case(n, [[n - 1]])
    yield "an earlier rejection", case(n, [[i] for i in sizes(rng, n, 0, n - 1)] + [[1, n - 1]])
    yield "texts that accept every guess", case(n, [[], [n - 1], [], []])
    yield "texts that accept every guess", case(1, [[]])
    yield "greedy decoding", case(n, [[1], [], [], [0, 2], [n - 1]], greedy=True)


def verify_drafts(tokens, draft, target, uniforms, bug=None):
    counts, distributions = [], []
    for guesses, q, p, u in zip(tokens, draft, target, uniforms, strict=True):
        limits = [
            q[i, x] / p[i, x] if bug == "inverted" else p[i, x] / q[i, x]
            for i, x in enumerate(guesses)
        ]
        passes = u <= torch.stack(limits) if bug == "not strict" else u < torch.stack(limits)
        n = [*passes.tolist(), False].index(False)
        n = int(passes.sum()) if bug == "all that pass" else n
        if n == len(guesses):
            weights = p[n - (bug == "last guess")]
        else:
            weights = {"target": p[n], "absolute": (p[n] - q[n]).abs()}.get(
                bug, (p[n] - q[n]).relu()
            )
        counts.append(n)
        distributions.append(weights / (1 if bug == "not normalised" else weights.sum()))
    return torch.tensor(counts), torch.stack(distributions)


def verify_by_first_failure(tokens, draft, target, uniforms):
    chosen = F.one_hot(tokens, draft.shape[-1])
    fails = uniforms * (draft * chosen).sum(-1) >= (target[:, :-1] * chosen).sum(-1)
    first = F.pad(fails.int(), (0, 1), value=1).argmax(dim=1)
    excess = F.normalize(target[:, :-1] - torch.minimum(target[:, :-1], draft), p=1, dim=-1)
    return first.int(), torch.cat([excess, target[:, -1:]], dim=1)[range(len(first)), first]


VERIFY_DRAFTS = Question(
    name="verify_drafts",
    points=3,
    cases=draft_cases,
    reference=verify_drafts,
    alternatives=[verify_by_first_failure],
    mistakes=mistakes(
        verify_drafts,
        {
            "inverted": "The ratio is the target's probability divided by the draft's.",
            "all that pass": (
                "A guess after a rejection continues a text that no longer exists. It does not"
                " count, even if it passes."
            ),
            "target": (
                "After a rejection, a draw from the target would repeat the tokens that the draft"
                " already supplies. Draw only from what is missing."
            ),
            "absolute": "A token that the draft proposes too often gets the probability 0.",
            "not normalised": "The distribution after a rejection must sum to 1.",
            "last guess": "The target has one more position than the draft. Use it after the last.",
            "not strict": "With u = 0, your test accepts a token that the target never writes.",
        },
    ),
)

# 5. Plan a larger run


@drawn_again
def sweep_cases(rng, hidden):
    def sweep(kind):
        """Return sizes as logarithms relative to the optimum, and their losses above it."""
        count = 3 if kind == "three" else integer(rng, 4, 7)
        x = torch.linspace(-1.5, 1.5, count).double() + 0.08 * normal(rng, count)
        near_edge = {"near the top": 0.2 - x.max(), "near the bottom": -0.2 - x.min()}
        shifts = {"too small": -0.5 - x.max(), "too large": 0.5 - x.min()} | near_edge
        x = x + shifts.get(kind, uniform(rng, -0.5, 0.5))
        noise = (0.002 if kind in shifts else 0.015) * normal(rng, count)
        return x, uniform(rng, 0.1, 0.2) * (-1 if kind == "maximum" else 1) * x**2 + noise

    def case(kinds, shuffled=True):
        exponent, log_budget, runs = uniform(rng, 0.4, 0.75), uniform(rng, 25, 38), []
        first, log_size = log_budget, (log_budget - math.log(120)) / 2
        for number, kind in enumerate(kinds):
            x, excess = sweep(kind)
            optimum = log_size + exponent * (log_budget - first) + (-1) ** number * 0.1
            budget = torch.full_like(x, math.exp(log_budget))
            loss = 1.7 + 2 * 0.8**number + excess
            runs.append(torch.stack([budget, (optimum + x).exp().round(), loss], dim=1))
            log_budget += uniform(rng, 0.7, 2)
        table = torch.cat(runs)
        table = table[torch.randperm(len(table), generator=rng)] if shuffled else table
        columns = dict(zip(("budgets", "sizes", "losses"), table.T, strict=True))
        return columns | {"target": math.exp(log_budget + uniform(rng, 0, 2))}

    yield "two budgets", case(["usual", "three"], shuffled=False)
    yield "many budgets, in any order", case(["usual"] * integer(rng, 3, 6) + ["three"])
    yield "many budgets, in any order", case(["near the top", "usual", "near the bottom"])
    yield "a minimum outside the sizes", case(["usual", "usual", "too small", "usual"])
    yield "a minimum outside the sizes", case(["too large", "usual", "usual"])
    yield "a parabola that opens downwards", case(["usual", "maximum", "usual", "usual"])


def plan_run(budgets, sizes, losses, target, bug=None):
    points = []
    for flops in sorted(set(budgets.tolist())):
        n, loss = sizes[budgets == flops].numpy(), losses[budgets == flops].numpy()
        second, first, _ = numpy.polyfit(numpy.log(n), loss, 2)
        vertex = numpy.exp(-first / second / 2)
        is_inside = n.min() <= vertex <= n.max() or bug == "outside"
        if is_inside and (second > 0 or bug == "maximum"):
            point = (flops, n[loss.argmin()] if bug == "best run" else vertex)
            points += [point] * (len(n) if bug == "each run" else 1)
    log_c, log_n = numpy.log([points[0], points[-1]] if bug == "two points" else points).T
    a, log_k = numpy.polyfit(log_c, log_n, 1)
    optimum = math.exp(log_k + a * math.log(target))
    return float(a), optimum, target / optimum / (1 if bug == "no six" else 6)


def plan_in_base_ten(budgets, sizes, losses, target):
    xs, ys = [], []
    for flops in budgets.unique():
        x, y = sizes[budgets == flops].log10(), losses[budgets == flops]
        powers = (x - x.mean())[:, None] ** torch.arange(3)
        _, b, c = torch.linalg.lstsq(powers, y[:, None]).solution[:, 0]
        if c > 0 and x.min() < (lowest := x.mean() - b / c / 2) < x.max():
            xs.append(math.log10(flops))
            ys.append(float(lowest))
    both = torch.tensor([xs, ys])
    a = both.cov()[0, 1] / both[0].var()
    optimum = 10 ** (both[1].mean() + a * (math.log10(target) - both[0].mean()))
    return [a, optimum[None], target / 6 / optimum.item()]


PLAN_RUN = Question(
    name="plan_run",
    points=3,
    cases=sweep_cases,
    reference=plan_run,
    alternatives=[plan_in_base_ten],
    tolerance=1e-3,
    mistakes=mistakes(
        plan_run,
        {
            "best run": (
                "The best of the sizes that were tried is only near the optimum. Use the lowest"
                " point of the parabola."
            ),
            "two points": "Fit the line to all the budgets, and not only to the two outer ones.",
            "each run": "Each budget gives the line one point, however many runs it had.",
            "outside": "A minimum beyond the sizes of its own budget is a guess. Leave it out.",
            "maximum": "If a parabola opens downwards, its vertex is the worst size.",
            "no six": "Training costs about 6 FLOPs for each parameter and each token.",
        },
    ),
    accepted={
        "curvature >= 0": "A straight line has no lowest point inside the range.",
        "tried.min() < best": "A fitted optimum is never exactly the smallest size.",
        "best < tried.max()": "A fitted optimum is never exactly the largest size.",
        "target // ": "The number of tokens may be a whole number.",
    },
)

# 6. A sampler with six bugs

PADDING_IS_WRONG = (
    "A padded row must get the same logits as it gets alone. Does the model get a mask, and is each"
    " token predicted from the real token just before it? Padding on the left makes that easy."
)
MASK_FROM_IDS = (
    "An end token inside a prompt is a real token. Build the padding mask from the prompts'"
    " lengths, and not from the token ids."
)
NO_TEMPERATURE = (
    "The replies are drawn from the logits divided by the temperature, so their log-probabilities"
    " need that division too."
)
DROPOUT_IS_ON = (
    "Dropout is still on, so every pass uses a different policy. The ratio would not be 1, and the"
    " KL term would not be 0, even before the first update."
)


def draw_policy(rng, hidden):
    """Draw a tiny model. Its end token is its likeliest one, so that most replies stop early."""
    vocabulary = integer(rng, 7, 10) if hidden else 6
    config = {"vocab_size": vocabulary, "width": 8, "heads": 2, "layers": 1, "ff_width": 4}
    model = LanguageModel(Config(**config))
    state = random_state(rng, model)
    state["stack.final_norm.weight"] = 0.6 + normal(rng, 8) / 10
    state["stack.final_norm.bias"] /= 3
    model.load_state_dict(state)
    texts = torch.randint(vocabulary, (30, 6), generator=rng)
    end = model(texts).softmax(-1).mean(dim=(0, 1)).argmax().item()
    if hidden and end < 6:  # it must differ from the visible cases' end token
        return draw_policy(rng, hidden)
    return {"config": config, "state": state, "end": end}


def draw_prompts(rng, policy, lengths, with_end=False):
    vocabulary, end = policy["config"]["vocab_size"], policy["end"]
    prompts = [
        [(end + integer(rng, 1, vocabulary - 1)) % vocabulary for _ in range(n)] for n in lengths
    ]
    if with_end:
        for prompt, place in zip(prompts, (0, 1, -1), strict=False):
            prompt[place] = end
    return prompts


def with_dropout(case):
    return case | {"config": case["config"] | {"dropout": 0.3}}


def sampling_cases(rng, hidden):
    policy, n = draw_policy(rng, hidden), integer(rng, 3, 5)

    def case(lengths, group_size, temperature=1.0, limit=None, with_end=False):
        return policy | {
            "prompts": draw_prompts(rng, policy, lengths, with_end),
            "group_size": group_size,
            "limit": limit or integer(rng, 4, 6),
            "temperature": temperature,
        }

    yield "one reply to each prompt", case([n] * 24, 1)
    yield "groups of replies", case([2] * 2, integer(rng, 120, 150), limit=3)
    yield "groups of replies", case([1] * 20, 6, limit=3)
    yield "groups of replies", case([1], 40, limit=1)
    yield "groups of replies", case([n], 2, limit=14)  # they stop long before the limit
    yield "prompts of different lengths", case(sizes(rng, 5, 1, 7), 2)
    yield "prompts of different lengths", case([n] * 4, 3, limit=2, with_end=True)
    yield "prompts of different lengths", case(sizes(rng, 3, 2, 7), 3, limit=2, with_end=True)
    yield "a temperature", case([1] * 2, 300, uniform(rng, 0.35, 0.45), limit=2)
    yield "a temperature", case([1] * 2, 300, uniform(rng, 2.5, 3.0), limit=2)
    yield "a model with dropout", with_dropout(case([n] * 3, 4, limit=2))


def sampling_probe(answer, config, state, end, prompts, group_size, limit, temperature):
    from course_lib.models import Config, LanguageModel

    model, calls = LanguageModel(Config(**config)), []
    model.load_state_dict(state)
    model.register_forward_hook(lambda *_: calls.append(1))
    replies, log_probs = answer(model, prompts, group_size, limit, end, temperature)
    return [replies, log_probs, log_probs.requires_grad, len(calls)]


def sampling_verdict(output, config, state, end, prompts, group_size, limit, temperature):
    from course_lib.models import Config, LanguageModel

    replies, log_probs, has_gradient, calls = output
    if not replies.shape == log_probs.shape == (len(prompts), group_size, limit):
        return "the two results should have the shape (len(prompts), group_size, limit)"
    if replies.is_floating_point() or replies.min() < 0 or replies.max() >= config["vocab_size"]:
        return "`replies` should hold token ids, as integers"
    replies = replies.long()
    is_after = torch.nn.functional.pad((replies == end).cumsum(-1) > 0, (1, -1))
    if (replies[is_after] != end).any():
        return "a reply goes on after its end token"

    model = LanguageModel(Config(**config)).eval().requires_grad_(False)
    model.load_state_dict(state)
    texts = [p + r for p, group in zip(prompts, replies.tolist(), strict=True) for r in group]
    width = max(map(len, texts))  # a causal model does not see padding on the right
    everywhere = model(torch.tensor([text + [end] * (width - len(text)) for text in texts]))
    groups = zip(prompts, everywhere.split(group_size), strict=True)
    logits = torch.stack([group.narrow(1, len(prompt) - 1, limit) for prompt, group in groups])
    policy = torch.distributions.Categorical(logits=logits / temperature)
    is_right = (log_probs - policy.log_prob(replies) * ~is_after).abs() < 1e-3
    if not is_right[~is_after & (replies != end)].all():
        return "the log-probabilities are not those of the policy"
    if not is_right[~is_after].all():
        is_zero = not log_probs[replies == end].any()
        return f"the log-probability of a reply's end token is {'0' if is_zero else 'wrong'}"
    if not is_right.all():
        return "the log-probabilities after a reply are not 0"

    def is_unlikely(happened, chance, dim):
        """Tell whether a count is so far from its expectation that chance cannot explain it."""
        deviation = (chance * (1 - chance)).sum(dim).clamp(min=0).sqrt()
        return ((happened - chance).sum(dim).abs() > 5.5 * deviation + 5).any()

    drawn = torch.nn.functional.one_hot(replies, config["vocab_size"])
    # With few groups, chance would decide between these two verdicts, and so choose the hint.
    if len(prompts) >= 20 and group_size > 1 and (replies[:, :, 0] == replies[:, :1, 0]).all():
        is_same = (replies == replies[:, :1]).all()
        return f"all replies of a group {'are equal' if is_same else 'begin with one token'}"
    if group_size > 100:
        if is_unlikely(drawn[:, :, 0], policy.probs[:, :, 0], 1):
            return "the tokens do not have the policy's frequencies"
        # Count how often the likeliest token was drawn, the second, and so on.
        chance, order = policy.probs[~is_after].sort(descending=True)
        if is_unlikely(drawn[~is_after].gather(1, order).cumsum(1), chance.cumsum(1), 0):
            return "the tokens do not have the policy's frequencies"
        previous = (drawn * ~is_after.roll(-1, 2)[..., None])[:, :, :-1]
        repeats, chance = (previous * x[:, :, 1:] for x in (drawn, policy.probs))
        if is_unlikely(repeats.sum(-1).flatten(), chance.sum(-1).flatten(), 0):
            return "a token repeats the one before it more or less often than in the policy"
    if has_gradient:
        return "`log_probs` requires a gradient"
    if calls > limit + 1 and len(set(map(len, prompts))) > 1:
        return "the model is called more than limit + 1 times"
    return None


def padded_prompts(prompts, group_size, end, bug):
    """Return a row of ids for each reply, and the mask of its real tokens."""
    side = "right" if bug == "right padding" else "left"
    marked = pad_sequence(list(map(torch.tensor, prompts)), True, -1, side)
    marked = marked.repeat_interleave(group_size, 0)
    filled = marked.masked_fill(marked < 0, end)
    return filled, (filled != end if bug == "mask from ids" else marked >= 0) | (bug == "no mask")


def sample_replies(model, prompts, group_size, limit, end, temperature, bug=None):
    model.train(bug == "dropout")
    text, seen = padded_prompts(prompts, group_size, end, bug)
    tokens, recorded = torch.full((len(text), limit), end), torch.zeros(len(text), limit)
    over = torch.zeros(len(text), dtype=torch.bool)
    for t in range(limit):
        with torch.set_grad_enabled(bug == "gradient"):
            raw = model(text, padding=seen)[:, -1]
        weights = (raw / (1 if bug == "drawn at 1" else temperature)).softmax(1)
        new = weights.argmax(1) if bug == "greedy" else torch.multinomial(weights, 1)[:, 0]
        if bug == "one first token" and t == 0:
            new = new[::group_size].repeat_interleave(group_size)
        tokens[:, t] = new = new if bug == "goes on" else new.masked_fill(over, end)
        scaled = raw / (1 if bug == "scored at 1" else temperature)
        silent = {"end masked": new == end, "padding scored": over & False}.get(bug, over)
        recorded[:, t] = -F.cross_entropy(scaled, new, reduction="none").masked_fill(silent, 0)
        over = over | (new == end)
        text, seen = torch.column_stack([text, new]), F.pad(seen, (0, 1), value=True)
    return tokens.view(-1, group_size, limit), recorded.view(-1, group_size, limit)


@torch.inference_mode()
def sample_with_a_cache(model, prompts, group_size, limit, end, temperature):
    """Draw by the Gumbel-max trick, and stop as soon as every reply has ended."""
    new, seen = padded_prompts(prompts, group_size, end, None)
    tokens, recorded = torch.full((len(new), limit), end), torch.zeros(len(new), limit)
    cache = Cache()
    for t in range(limit):
        if not (active := (tokens[:, :t] != end).all(dim=1)).any():
            break
        scaled = model.eval()(new, padding=seen, cache=cache)[:, -1] / temperature
        new = (scaled - torch.empty_like(scaled).exponential_().log()).argmax(1, keepdim=True)
        tokens[active, t] = new[active, 0]
        recorded[active, t] = (scaled.gather(1, new)[:, 0] - scaled.logsumexp(1))[active]
        seen = active[:, None]
    return [each.unflatten(0, (-1, group_size)) for each in (tokens.int(), recorded.double())]


SAMPLE_REPLIES = Question(
    name="sample_replies",
    points=4,
    cases=sampling_cases,
    probe=sampling_probe,
    verdict=sampling_verdict,
    reference=sample_replies,
    alternatives=[sample_with_a_cache],
    mistakes=mistakes(
        sample_replies,
        {
            "end masked": END_IS_MASKED,
            "goes on": "After a reply's first end token, fill its row with end tokens.",
            "padding scored": "Only the first end token was sampled. The later ones are padding.",
            "one first token": (
                "A group may share the logits of its prompt, but each reply must draw its own"
                " first token from them."
            ),
            "greedy": "Equal replies get equal rewards, and teach nothing. Draw the tokens.",
            "right padding": PADDING_IS_WRONG,
            "no mask": PADDING_IS_WRONG,
            "mask from ids": MASK_FROM_IDS,
            "scored at 1": NO_TEMPERATURE,
            "drawn at 1": "Draw each token from the same distribution that you score it with.",
            "dropout": DROPOUT_IS_ON,
            "gradient": "What the sampler records is a constant of the loss. It needs no gradient.",
        },
    ),
)

# 7. Score the replies


def scoring_cases(rng, hidden):
    policy, n = draw_policy(rng, hidden), integer(rng, 3, 5)

    def case(lengths, ended=True, temperature=1.0, with_end=False, shape=None, backward=False):
        group_size, limit = shape or (integer(rng, 4, 5), integer(rng, 6, 8))
        words = draw_prompts(rng, policy, [limit] * (len(lengths) * group_size))
        replies = torch.tensor(words).view(-1, group_size, limit)
        for group in replies if ended else ():
            places = [0, limit - 1, integer(rng, 1, limit - 3)]
            for row, place in zip(sizes(rng, 3, 0, group_size - 1), places, strict=True):
                group[row, place] = group[row, min(place + 2, limit - 1)] = policy["end"]
        return policy | {
            "prompts": draw_prompts(rng, policy, lengths, with_end),
            "replies": replies,
            "temperature": temperature,
            "upstream": normal(rng, *replies.shape) if backward else None,
        }

    yield "replies without an end token", case([n] * 2, ended=False)
    yield "replies without an end token", case([1], ended=False, shape=(1, 1))
    yield "replies that end", case([n] * 2)
    yield "prompts of different lengths", case(sizes(rng, 3, 1, 7))
    yield "prompts of different lengths", case([n] * 3, with_end=True)
    yield "prompts of different lengths", case(sizes(rng, 3, 2, 7), with_end=True)
    yield "a temperature", case([n], temperature=uniform(rng, 0.5, 0.8))
    yield "a temperature", case([n], temperature=uniform(rng, 1.3, 2))
    yield "training", case([n] * 2, backward=True)
    yield "training", with_dropout(case([n] * 2))


def scoring_probe(answer, config, state, end, prompts, replies, temperature, upstream):
    from course_lib.models import Config, LanguageModel

    model, calls = LanguageModel(Config(**config)), []
    model.load_state_dict(state)
    model.register_forward_hook(lambda *_: calls.append(1))

    def call():
        return answer(model.train(), list(map(list, prompts)), replies.clone(), end, temperature)

    log_probs, mask = call()
    report = {"`mask`": mask, "`log_probs`": log_probs}
    if len(set(map(len, prompts))) > 1:
        report["whether the model is called only once"] = len(calls) <= 1
    if "dropout" in config:
        # All answers that leave dropout on must give one report, so that they get its hint.
        agree = torch.allclose(log_probs, call()[0], atol=1e-4, equal_nan=True)
        report = {"whether two calls agree": agree, "`log_probs`": log_probs * agree}
    if upstream is not None:
        if log_probs.requires_grad and log_probs.shape == upstream.shape:
            (log_probs * upstream).sum().backward()
        parts = [torch.zeros_like(p) if p.grad is None else p.grad for p in model.parameters()]
        report["the gradient of the parameters"] = torch.cat([p.flatten() for p in parts])
    return report


def score_replies(model, prompts, replies, end, temperature, bug=None):
    model.train(bug == "dropout")
    flat = replies.flatten(0, 1)
    text, seen = padded_prompts(prompts, replies.shape[1], end, bug)
    if bug == "groups mixed":
        order = torch.arange(len(flat)) % len(prompts) * replies.shape[1]
        text, seen = text[order], seen[order]
    start = text.shape[1] - (bug != "not shifted")
    seen = F.pad(seen, (0, flat.shape[1]), value=True)
    raw = model(torch.hstack([text, flat]), padding=seen).narrow(1, start, flat.shape[1])
    scaled = raw / (1 if bug == "scored at 1" else temperature)
    each = -F.cross_entropy(scaled.mT, flat, reduction="none").view(replies.shape)
    before_end = (replies != end).cumprod(-1).bool()
    completion = {"end masked": before_end, "not the end": replies != end}.get(
        bug, F.pad(before_end, (1, -1), value=True)
    )
    each = each if bug == "padding scored" else each.masked_fill(~completion, 0)
    return each.detach() if bug == "detached" else each, completion


def score_with_padding_behind(model, prompts, replies, end, temperature):
    """Join each prompt and reply first. Padding on the right then needs no mask."""
    pairs = [
        (p, reply) for p, group in zip(prompts, replies.tolist(), strict=True) for reply in group
    ]
    everything = model.eval()(pad_sequence([torch.tensor(p + r) for p, r in pairs], True))
    each, completion = torch.zeros(len(pairs), replies.shape[2]), []
    for row, (prompt, reply) in enumerate(pairs):
        count = reply.index(end) + 1 if end in reply else len(reply)
        scaled = everything[row, len(prompt) - 1 :] / temperature
        each[row, :count] = scaled.softmax(-1)[range(count), reply[:count]].log()
        completion.append(torch.arange(len(reply)) < count)
    return each.view(replies.shape), torch.stack(completion).view(replies.shape)


SCORE_REPLIES = Question(
    name="score_replies",
    points=3,
    cases=scoring_cases,
    probe=scoring_probe,
    reference=score_replies,
    alternatives=[score_with_padding_behind],
    tolerance=5e-4,
    mistakes=mistakes(
        score_replies,
        {
            "not shifted": "The logits at one position predict the token at the next position.",
            "groups mixed": (
                "Some replies are scored after the wrong prompt. Compare `repeat` with"
                " `repeat_interleave`."
            ),
            "end masked": END_IS_MASKED,
            "not the end": "The first end token counts, and nothing after it, whatever its id is.",
            "padding scored": "Outside the completion mask, the log-probabilities must be 0.",
            "right padding": PADDING_IS_WRONG,
            "no mask": PADDING_IS_WRONG,
            "mask from ids": MASK_FROM_IDS,
            "scored at 1": NO_TEMPERATURE,
            "dropout": DROPOUT_IS_ON,
            "detached": "These log-probabilities are what trains. Eval mode keeps their gradient.",
        },
    ),
)

# 8. Advantages of ragged groups


@drawn_again
def advantage_cases(rng, hidden):
    def case(groups, eps, shuffled=True, all_equal=False):
        names = sizes(rng, len(groups), 1, 500) if shuffled else range(len(groups))
        ids = torch.tensor(names).repeat_interleave(torch.tensor(list(map(len, groups))))
        order = torch.randperm(len(ids), generator=rng) if shuffled else torch.arange(len(ids))
        tensors = {"rewards": torch.cat(groups)[order], "prompt_ids": ids[order]}
        return tensors | {"eps": eps, "all_equal": all_equal}

    def varied(count):
        return (
            uniform(rng, -2, 2) + torch.randperm(count, generator=rng) / 2 + normal(rng, count) / 9
        )

    size = integer(rng, 4, 7) if hidden else 3
    yield "groups of one size, in order", case([varied(size), varied(size)], 1e-8, shuffled=False)
    ragged = [varied(count) for count in (2, *sizes(rng, 3, 3, 8))]
    yield "ragged groups, in any order", case(ragged, uniform(rng, 0.05, 0.3))
    close = torch.tensor([0, 0, uniform(rng, 0.0011, 0.002), 0])
    yield "ragged groups, in any order", case([close, torch.tensor([1.0, 0, 1])], 1e-8)
    yield "groups that teach nothing", case([varied(1), varied(size), torch.ones(4)], 1e-4)
    # Which of these means is not exact depends on the order of the additions, so there are many.
    equal = [torch.full((n,), uniform(rng, 0.1, 3)) for n in (3, 5, 6, 7, 7, 9, 10, 11, 12, 13)]
    yield "groups that teach nothing", case([torch.full((8,), 2 / 3), *equal], 1e-8, all_equal=True)


def advantage_probe(answer, rewards, prompt_ids, eps, all_equal):
    result = answer(rewards, prompt_ids, eps)
    if all_equal:  # rounding errors differ between answers, and all of them should get one hint
        return {"whether equal rewards get advantages of 0": bool(result.abs().max() < 1e-4)}
    return result


def ragged_advantages(rewards, prompt_ids, eps, bug=None):
    found = []
    for reward, own in zip(rewards, prompt_ids, strict=True):
        peers = rewards if bug == "whole batch" else rewards[prompt_ids == own]
        if len(peers) == 1:
            found.append(math.nan if bug == "single" else 0.0)
        elif len(peers.unique()) == 1 and bug != "rounding":
            found.append(0.0)
        else:
            variance = peers.var(correction=int(bug != "population"))
            divisors = {"not divided": 1, "eps inside": (variance + eps).sqrt()}
            found.append((reward - peers.mean()) / divisors.get(bug, variance.sqrt() + eps))
    order = prompt_ids.argsort(stable=True) if bug == "sorted" else slice(None)
    return torch.tensor(found)[order]


def advantages_in_float64(rewards, prompt_ids, eps):
    same = (prompt_ids[:, None] == prompt_ids).double()
    centred = rewards - same @ rewards.double() / same.sum(1)
    return centred / ((same @ centred**2 / (same.sum(1) - 1).clamp(min=1)).sqrt() + eps)


RAGGED_ADVANTAGES = Question(
    name="ragged_advantages",
    points=2,
    cases=advantage_cases,
    probe=advantage_probe,
    reference=ragged_advantages,
    alternatives=[advantages_in_float64],
    mistakes=mistakes(
        ragged_advantages,
        {
            "whole batch": "Compare a reply only with the other replies to the same prompt.",
            "not divided": "Divide by the group's standard deviation, plus `eps`.",
            "population": "For a group of G replies, divide the variance by G - 1.",
            "eps inside": "Add `eps` to the standard deviation, and not to the variance.",
            "sorted": "Return the advantages in the order of `rewards`, and not group by group.",
            "single": "The standard deviation of a single reward is NaN. Its advantage is 0.",
            "rounding": (
                "The mean of equal rewards has a rounding error, and the division by a tiny number"
                " turns it into a large advantage. Test whether the rewards are equal."
            ),
        },
    ),
)

# 9. The GRPO loss


@drawn_again
def grpo_cases(rng, hidden):
    def case(drift, beta=0.0, padded=True, truncated=(), rows=None):
        """`drift` is the largest logarithm of a ratio, or None if there is no `old`."""
        rows, length = rows or integer(rng, 4, 5), integer(rng, 6, 9) if hidden else 6
        log_probs = token_log_probs(rng, rows, length)
        mask = padding_mask(rng, rows, length, least=3) | (not padded)
        # Each reply has a ratio far below 1 and one far above, for either sign of its advantage.
        changes = 2 * torch.rand(rows, length, generator=rng) - 1
        for row, real in zip(changes, mask, strict=True):
            row[real.nonzero()[sizes(rng, 2, 0, 2), 0]] = torch.tensor([-1.0, 1.0])
        signs = (-1) ** torch.arange(rows)
        return {
            "log_probs": log_probs,
            "old": None if drift is None else log_probs - drift * changes,
            "reference": (log_probs + 0.7 * normal(rng, rows, length)).clamp(max=0),
            "advantages": signs * (0.3 + 1.5 * torch.rand(rows, generator=rng)),
            "mask": mask,
            "truncated": torch.tensor([row in truncated for row in range(rows)]),
            "eps_low": uniform(rng, 0.1, 0.2),
            "eps_high": uniform(rng, 0.25, 0.4),
            "beta": beta,
        }

    beta = uniform(rng, 0.05, 0.5)
    yield "ratios inside the clip range", case(0.09, padded=False)
    yield "ratios inside the clip range", case(0.09, padded=False, rows=1)
    yield "ratios outside the clip range", case(0.6, padded=False)
    yield "a KL term", case(0.09, beta, padded=False)
    yield "no `old`", case(None, padded=False)
    yield "no `old`", case(None, beta, padded=False)
    yield "padded and truncated replies", case(0.09)
    yield "padded and truncated replies", case(0.6, beta, truncated=sizes(rng, 2, 0, 3))
    yield "padded and truncated replies", case(0.6, beta, truncated=range(2), rows=2)
    far_apart = case(0.09, beta, padded=False, rows=2)  # so that a clamp "for stability" shows
    far_apart["log_probs"][1, :2] = torch.tensor([-9.5, -0.1])
    far_apart["reference"][1, :2] = torch.tensor([-0.1, -9.5])
    far_apart["old"][1, :2] = torch.tensor([-9.5, -7.0])
    yield "a KL term", far_apart
    one_token = case(0.09, beta, truncated=[0], rows=2)
    one_token["mask"][1] = torch.arange(one_token["mask"].shape[1]) == 0
    yield "padded and truncated replies", one_token


def grpo_probe(answer, log_probs, **others):
    loss = torch.as_tensor(answer(log_probs.requires_grad_().clone(), *others.values()))
    if loss.requires_grad:
        loss.sum().backward()
    gradient = torch.zeros_like(log_probs) if log_probs.grad is None else log_probs.grad
    return {"the loss": loss.squeeze().float(), "the gradient of `log_probs`": gradient}


def grpo_loss(
    log_probs, old, reference, advantages, mask, truncated, eps_low, eps_high, beta, bug=None
):
    if old is None or bug == "old ignored":
        old = log_probs if bug == "old not constant" else log_probs.detach()
    log_rho, a = log_probs - old, advantages.unsqueeze(1)
    if bug in ("reply's ratio", "reply's mean ratio"):
        count = mask.sum(1, True) if bug == "reply's mean ratio" else 1
        log_rho = ((log_rho * mask).sum(1, True) / count).expand_as(mask)
    rho, low, high = log_rho.exp(), 1 - eps_low, 1 + (eps_low if bug == "symmetric" else eps_high)
    limited = torch.where(a > 0, rho.clamp(max=high), rho.clamp(min=low))
    limited = {"no minimum": rho.clamp(low, high), "no clipping": rho}.get(bug, limited)
    u = (log_probs - reference if bug == "u inverted" else reference - log_probs).exp()
    k3 = (u - u.log() - 1) * (rho if bug == "weighted KL" else 1)
    terms = (beta * k3 - limited * a) * (-1 if bug == "sign" else 1)
    kept = ~truncated | (bug == "truncated kept")
    used = (mask | (bug == "no mask")) & kept.unsqueeze(1)
    if bug == "mean of replies":
        return ((terms * used).sum(1) / mask.sum(1)).sum() / max(kept.sum(), 1)
    count = (mask if bug == "truncated counted" else used).sum()
    return terms.where(used, 0).sum() / (count if bug == "empty" else max(count, 1))


def grpo_by_selection(
    log_probs, old, reference, advantages, mask, truncated, eps_low, eps_high, beta
):
    rows, columns = (mask * truncated.logical_not()[:, None]).nonzero(as_tuple=True)
    if len(rows) == 0:
        return torch.tensor(0)
    p, a = log_probs[rows, columns].exp(), advantages[rows]
    rho = p / (p.data if old is None else old[rows, columns].exp())
    both = torch.stack([-a * rho, -a * rho.clip(1 - eps_low, 1 + eps_high)])
    u = reference[rows, columns].exp() / p
    return both.amax(dim=0).mean() + beta * (u - 1 - u.log()).mean()


WHOLE_REPLY_RATIO = (
    "Each token has its own ratio. With one ratio for a whole reply, one clipped token takes the"
    " gradient from all its neighbours."
)
GRPO_LOSS = Question(
    name="grpo_loss",
    points=4,
    cases=grpo_cases,
    probe=grpo_probe,
    reference=grpo_loss,
    alternatives=[grpo_by_selection],
    mistakes=mistakes(
        grpo_loss,
        {
            "sign": "That is the objective, which we maximise. The loss is its negative.",
            "old ignored": (
                "Your ratio is always 1, so the clipping never acts. When `old` is given, compare"
                " with it."
            ),
            "old not constant": (
                "Without `old`, the ratio is 1 but must keep its gradient. Yours cancels, because"
                " the denominator has a gradient too."
            ),
            "reply's ratio": WHOLE_REPLY_RATIO,
            "reply's mean ratio": WHOLE_REPLY_RATIO,
            "no clipping": "A token that has moved far enough its way gets no policy gradient.",
            "no minimum": (
                "A token that has moved the wrong way must keep its gradient. Take the minimum of"
                " the clipped and the unclipped term."
            ),
            "symmetric": "The upper end of the clip range has its own epsilon.",
            "u inverted": "In the KL term, the reference's probability is the numerator.",
            "weighted KL": "Some libraries multiply the KL term by the ratio. This loss does not.",
            "no mask": "The positions after a reply still count in your loss.",
            "mean of replies": "Take one mean over all the tokens, and not a mean for each reply.",
            "truncated kept": "The truncated replies still count in your loss.",
            "truncated counted": (
                "The tokens of truncated replies are still in your denominator. Adding such a"
                " reply must not change the loss."
            ),
            "empty": "If every reply is truncated, your mean is 0/0.",
        },
    ),
)

# 10. The curve of pass@k


@drawn_again
def pass_cases(rng, hidden):
    def case(samples, correct, largest_k):
        counts = {"samples": torch.tensor(samples), "correct": torch.tensor(correct)}
        return counts | {"largest_k": largest_k}

    s, k = (integer(rng, 14, 24), integer(rng, 5, 8)) if hidden else (12, 4)
    yield "equal numbers of samples", case([s] * 3, sizes(rng, 3, 1, 6), k)
    yield "equal numbers of samples", case([s], [integer(rng, 1, 5)], 1)
    yield "different numbers of samples", case(sizes(rng, 4, s, 3 * s), sizes(rng, 4, 1, 6), k)
    yield "very easy and very hard prompts", case([s, k, s, k, k], [0, k, s - 2, 0, 1], k)
    many, few = sizes(rng, 3, 3000, 5000), [*sizes(rng, 2, 1, 9), integer(rng, 30, 60)]
    yield "thousands of samples", case(many, few, integer(rng, 250, 300))


def pass_at_k_curve(samples, correct, largest_k, bug=None):
    def estimate(s, c, k):
        if bug == "with replacement":
            return 1 - (1 - c / s) ** k
        if bug == "all correct":
            return math.comb(c, k) / math.comb(s, k)
        if bug == "overflow" and math.comb(s, k) > 2**1024:
            return math.nan
        return 1 - math.comb(s - c, k) / math.comb(s, k)

    counts = list(zip(samples.tolist(), correct.tolist(), strict=True))
    counts = [(int(samples.sum()), int(correct.sum()))] if bug == "pooled" else counts
    ks = range(largest_k) if bug == "from 0" else range(1, largest_k + 1)
    table = torch.tensor([[estimate(s, c, k) for s, c in counts] for k in ks])
    return table @ (samples / samples.sum()) if bug == "weighted" else table.mean(1)


def pass_by_log_gamma(samples, correct, largest_k):
    s, k = samples.double(), torch.arange(1, largest_k + 1)[:, None]
    wrong = s - correct
    logs = (wrong + 1).lgamma() - (wrong - k + 1).lgamma() - (s + 1).lgamma() + (s - k + 1).lgamma()
    return torch.where(wrong < k, 1, -logs.expm1()).mean(dim=1)


PASS_AT_K_CURVE = Question(
    name="pass_at_k_curve",
    points=2,
    cases=pass_cases,
    reference=pass_at_k_curve,
    alternatives=[pass_by_log_gamma],
    mistakes=mistakes(
        pass_at_k_curve,
        {
            "with replacement": (
                "Your formula can choose the same reply twice, so it underestimates pass@k."
            ),
            "all correct": "One correct reply among the k is enough.",
            "pooled": "Estimate each prompt first. An easy prompt cannot help a hard one.",
            "weighted": "A prompt with more samples does not get more weight.",
            "from 0": "The first entry is pass@1.",
            "overflow": (
                "The binomial coefficients overflow. Their ratio is a product of k factors, none"
                " of them above 1."
            ),
        },
    ),
)

# 11. What does GRPO maximise?

DERIVATION = Manual(
    name="derivation",
    points=5,
    rubric="(a) 1 point for both E[r ∇log π] = ∇p and E[∇log π] = 0, each with its reason."
    " (b) 1 point for separating the reply's own reward from the others, whose terms vanish by"
    " independence, and 1 for (G - 1)/G ∇p. (c) 1 point for w = 1/√(p(1 - p))."
    " (d) 1 point for both 3.6 and 0.85. Accept a ratio that follows from a wrong w in (c).",
)

QUESTIONS = [
    LOSS_MASK,
    DPO_LOSS,
    PACK_WEIGHTS,
    VERIFY_DRAFTS,
    PLAN_RUN,
    SAMPLE_REPLIES,
    SCORE_REPLIES,
    RAGGED_ADVANTAGES,
    GRPO_LOSS,
    PASS_AT_K_CURVE,
    DERIVATION,
]
