"""How project 2 is judged. The references are the master's solutions, and most mistakes edit them.

The cases hold places in Tiny Shakespeare and never its text, since the visible ones travel in the
hand-out.
"""

import math
from functools import partial

import torch
from torch import nn

from course_lib.datasets.text import tiny_shakespeare
from course_lib.grading import Manual
from course_lib.grading.authoring import READY_MADE, drawn_again, normal, sizes, uniform
from course_lib.grading.solutions import Solutions

solutions = Solutions("project2_gpt.ipynb")
GPT2_BLOCK = "transformers.models.gpt2.modeling_gpt2.GPT2Block"
question = partial(solutions.question, forbidden=READY_MADE)


def integers(rng, high, *shape):
    return torch.randint(high, shape, generator=rng)


def left_padded(lengths, total=None):
    return torch.arange(total or max(lengths)).flip(0) < torch.tensor(lengths)[:, None]


def words_of(rng, letters, count):
    lengths = (2 + integers(rng, 5, count)).tolist()
    return ["".join(letters[i] for i in integers(rng, len(letters), n)) for n in lengths]


@drawn_again
def bpe_cases(rng, hidden):
    often, rarely = "".join(chr(97 + i) for i in sizes(rng, 2, 0, 9)), "xy"
    yield "one merge", {"text": f"{often},{often},{often}.{rarely}", "count": 1}
    yield "pairs with the same count", {"text": f"{rarely} {often}", "count": 2}
    yield "repeated words", {"text": f"{rarely}!" * 5 + f"{often}r {often}s {often}t", "count": 1}
    yield "runs of one letter", {"text": "aaaaa aaab baaa", "count": 4}
    yield "many merges", {"text": " ".join(words_of(rng, "abcde", 60)), "count": 25}
    text = " ".join(words_of(rng, "abAB \n!", 40))
    yield "many merges", {"text": f" {text}\n\n", "count": sizes(rng, 1, 26, 60)[0]}
    yield "letters outside ASCII", {"text": " ".join(words_of(rng, "éü中a", 20)), "count": 8}
    yield "more merges than the text allows", {"text": often, "count": 5}
    yield "more merges than the text allows", {"text": "", "count": 1}
    yield "no merges", {"text": often, "count": 0}


def bpe_probe(answer, text, count):
    return [list(map(int, pair)) for pair in answer(text, count)]


@drawn_again
def tokenizer_cases(rng, hidden):
    def case(text, merges, ids=None):
        return {"merges": merges, "text": text, "ids": ids}

    def trained(letters):
        return solutions["train_bpe"](" ".join(words_of(rng, letters, 60)), 25)

    planes = [(0x20, 0x7E), (0, 0x20), (0xA0, 0x800), (0x800, 0xD7FF), (0x1F300, 0x1F64F)]
    mixed = "".join(chr(sizes(rng, 1, *plane)[0]) for _ in range(6) for plane in planes)
    yield "one merge", case("the cat then", [(116, 104)])
    yield "merges of merged tokens", case(" ".join(words_of(rng, "abcd", 12)), trained("abcd"))
    yield "merges whose order matters", case("abc abab", [(98, 99), (97, 98)])
    yield (
        "merges whose order matters",
        case("abc aaa aaaaa", [(98, 99), (97, 98), (257, 99), (97, 97)]),
    )
    yield "a merge that would cross two pre-tokens", case("a b a.", [(97, 32), (97, 46)])
    yield "any Unicode text", case(f" 中é\r\n\t\0{mixed}e\u0301  ", trained("éü中a"))
    yield "an empty text, or no merges", case("", [(97, 98)])
    yield "an empty text, or no merges", case("An ab", [])
    yield "ids that are not valid UTF-8", case("", [(97, 195)], [256, 169, 256, 98, 255])


def tokenizer_probe(answer, merges, text, ids):
    tokenizer = answer([tuple(pair) for pair in merges])
    if ids:
        return {"decode": tokenizer.decode(ids)}
    encoded = list(map(int, tokenizer.encode(text)))
    return {"encode": encoded, "decode": tokenizer.decode(encoded)}


@drawn_again
def mask_cases(rng, hidden):
    total, batch = sizes(rng, 1, 8, 11)[0] if hidden else 7, sizes(rng, 1, 2, 4)[0]
    padding = left_padded(sizes(rng, batch, 1, total - 1), total)
    yield "no padding and no cache", {"padding": left_padded([total] * batch), "new": total}
    yield "padding on the left", {"padding": padding, "new": total}
    yield "one new token", {"padding": padding, "new": 1}
    padding = left_padded([*sizes(rng, batch, 3, total), 2], total)
    yield "several new tokens after a cache", {"padding": padding, "new": sizes(rng, 1, 3, 5)[0]}


def mask_probe(answer, padding, new):
    return dict(zip(("mask", "positions"), answer(padding, new), strict=True))


@drawn_again
def attention_cases(rng, hidden):
    def case(heads, lengths, total, new, backward=False):
        head_width = sizes(rng, 1, 4, 7)[0]
        width = heads * head_width
        shapes = [(width, 3 * width), (3 * width,), (width, width), (width,)]
        return {
            "weights": [normal(rng, *shape) / width**0.5 for shape in shapes],
            "x": normal(rng, len(lengths), new, width),
            "mask": solutions["mask_and_positions"](left_padded(lengths, total), new)[0],
            "past": [normal(rng, len(lengths), heads, total - new, head_width) for _ in range(2)],
            "backward": backward,
        }

    total, heads = sizes(rng, 1, 7, 9)[0], sizes(rng, 1, 2, 4)[0]
    yield "one head", case(1, [total], total, total)
    yield "several heads, and padding", case(3, sizes(rng, 3, 2, 6), total, total)
    for new in (1, sizes(rng, 1, 2, 4)[0]):
        yield "a past", case(heads, sizes(rng, 5, 2, 6), total, new)
    yield "a backward pass", case(heads, [total, 4], total, total, backward=True)


def attention_probe(answer, weights, x, mask, past, backward):
    from course_lib.grading.probing import backward_pass

    module = answer(x.shape[-1], past[0].shape[1]).eval()
    module.set_weights(*weights)
    if backward:
        return backward_pass(module, lambda x: module(x, mask, None)[0], x=x)
    output, (keys, values) = module(x, mask, tuple(past) if past[0].numel() else None)
    return {"keys": keys, "values": values, "output": output}


class SeparateProjections(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.heads, self.drop = heads, nn.Dropout(0.1)

    def set_weights(self, W_QKV, b_QKV, W_O, b_O):
        self.W = nn.ParameterList(each.clone() for each in (*W_QKV.chunk(3, 1), W_O))
        self.b = nn.ParameterList(each.clone() for each in (*b_QKV.chunk(3), b_O))

    def forward(self, x, mask, past=None):
        projected = [x @ self.W[part] + self.b[part] for part in range(3)]
        q, *kv = (torch.stack(each.chunk(self.heads, -1), 1) for each in projected)
        k, v = [torch.cat(pair, 2) for pair in zip(past, kv, strict=True)] if past else kv
        scores = torch.einsum("bhid,bhjd->bhij", q, k) / k.shape[-1] ** 0.5
        mixed = self.drop(scores.where(mask[:, None], -1e9).softmax(-1)) @ v
        return torch.cat(mixed.unbind(1), -1) @ self.W[3] + self.b[3], [k, v]


def gpt_cases(rng, hidden):
    def case(test, width=48, heads=4, layers=2):
        # Neither size is a multiple of the width, by which the probe knows the embeddings.
        vocab_size, context = sizes(rng, 1, 97, 103)[0], sizes(rng, 1, 13, 15)[0] if hidden else 17
        ids = torch.tensor([sizes(rng, context, 0, vocab_size - 1) for _ in range(2)])
        ids[:, 3] = 0
        settings = [vocab_size, context, width, heads, layers]
        return {"settings": settings, "ids": ids, "values": None, "test": test}

    def with_values(scale, heads=1):
        square = normal(rng, 12, 12)
        values = [scale * normal(rng, 103, 12), (square + square.T) / 4, normal(rng, 12)]
        drawn = case("values", 12, heads, 3 if hidden else 2) | {"values": values}
        return drawn | {"_expected": gpt_probe(solutions["GPT"], **drawn).detach()}

    yield "a change to a later token", case("causal")
    yield "a backward pass", case("count", *([18, 3, 3] if hidden else [16, 2, 2]))
    yield "a change to the order of earlier tokens", case("order", layers=1)
    yield "padding on the left", case("padding")
    yield "the loss before training", case("loss")
    for scale in (1, 0.003):
        yield "the check's own weights", with_values(scale)
    yield "another number of heads", case("heads", heads=3 if hidden else 2)


def gpt_probe(answer, settings, ids, values, test):
    from course_lib.grading.attention_probing import attention_in
    from course_lib.grading.probing import backward_pass

    model, width = answer(*settings).eval(), settings[2]
    if test == "loss":
        return -model(ids)[:, :-1].log_softmax(-1).gather(2, ids[:, 1:, None]).mean()
    if test == "values":
        # With one head, one vector and one symmetric matrix, the layers' order and layout are free.
        table, square, vector = values
        for parameter in model.parameters():
            grids = torch.meshgrid(*map(torch.arange, parameter.shape), indexing="ij")
            places = [grid for grid, n in zip(grids, parameter.shape, strict=True) if n >= width]
            rows = [grid for grid in places if (grid.max() + 1) % width]
            columns = [grid % width for grid in places if not (grid.max() + 1) % width]
            source = table if rows else square if len(columns) == 2 else vector
            parameter.data.copy_(source[(*rows, *columns)])
        return model(ids)
    for parameter in model.parameters():
        parameter.data.normal_(std=0.3)
    if test == "count":
        return list(backward_pass(model, lambda: model(ids[:, 4:9])).values())
    if test == "heads":
        return len(
            {tuple(m.flatten().tolist()) for m in attention_in(lambda: model(ids[:1]))["maps"]}
        )
    if test == "padding":
        real = torch.arange(ids.shape[1]) >= torch.tensor([[3], [5]])
        alone = torch.cat([model(ids[:1, 3:]), model(ids[1:, 5:])], dim=1)
        return [alone, model(ids, real)[real][None]]
    order = [0, 1, 2, 3, 4, 5, 7, 6] if test == "causal" else [1, 0, 2, 3, 4, 5, 6, 7]
    ids[0, :8] = torch.arange(8) * 5 + ids[0, 0] % 50
    return [model(ids[:1, :8]), model(ids[:1, order])]


def gpt_verdict(found, settings, test, _expected=None, **case):
    from course_lib.grading.attention_probing import NO_ATTENTION

    vocab_size, context, width, heads, layers = settings
    if test == "loss":
        return None if abs(found - math.log(vocab_size)) < 0.7 else "it is far from ln vocab_size"
    if test == "count":
        expected = width * (vocab_size + context + 2) + layers * width * (12 * width + 13)
        if found[0] != expected:
            return f"{found[0]} parameters are trained, and it should be {expected}"
        return None if found[1] else "a part of the gradient is cut off"
    if test == "heads":
        wrong = "the blocks do not have `heads` heads each" if found else NO_ATTENTION
        return None if found == heads * layers else wrong
    if test == "values":
        is_same = found.shape == _expected.shape and (found - _expected).abs().max() < (
            1e-5 * _expected.abs().max()
        )
        return None if is_same else "the logits differ from those of GPT-2's architecture"
    if test != "padding" and found[0].shape != (1, 8, vocab_size):
        return "the logits do not have the shape (batch, length, vocab_size)"
    change = (found[0] - found[1]).abs().amax(dim=-1)[0]
    if test == "causal" and not (change[:6].max() < 1e-4 < change[6]):
        return "the logits before it must stay the same, and its own must change"
    if test == "order" and not change[-1] > 1e-5:
        return "the last logits stay the same, so the model does not see order"
    if test == "padding" and not change.max() < 1e-3:
        return "the real tokens' logits differ from those of the text alone"
    return None


def checkpoint_cases(rng, hidden):
    def case(width, heads, layers, scale=0.7):
        vocab_size, context = sizes(rng, 2, 9, 15)
        shapes = {"wte.weight": (vocab_size, width), "wpe.weight": (context, width)}
        parts = {"ln_f": (width,)}
        for layer in range(layers):
            parts |= {
                f"h.{layer}.ln_1": (width,),
                f"h.{layer}.attn.c_attn": (width, 3 * width),
                f"h.{layer}.attn.c_proj": (width, width),
                f"h.{layer}.ln_2": (width,),
                f"h.{layer}.mlp.c_fc": (width, 4 * width),
                f"h.{layer}.mlp.c_proj": (4 * width, width),
            }
        for name, shape in parts.items():
            shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[-1:]}
        weights = {name: normal(rng, *shape) * scale for name, shape in shapes.items()}
        mask = torch.ones(1, 1, context, context).tril()
        weights |= {f"h.{i}.attn.bias": mask for i in range(layers)}
        weights = {f"transformer.{name}": weights[name] for name in sorted(weights)}
        return {"weights": weights, "heads": heads, "ids": integers(rng, vocab_size, 2, context)}

    yield "a small checkpoint with one block", case(6, 2, 1)
    yield "a small checkpoint with several blocks", case(6, 3, 3)
    yield "a small checkpoint with several blocks", case(4, 1, 11, scale=0.3)
    yield "DistilGPT2", {"weights": None, "heads": 12, "ids": integers(rng, 5000, 1, 6)}


def checkpoint_probe(answer, weights, heads, ids):
    from safetensors import torch as files

    from course_lib.pretrained import hub

    given = weights or files.load_file(hub.locate("distilbert/distilgpt2") / "model.safetensors")
    model = answer(dict(given), heads)
    with torch.no_grad():
        found = {"logits": model.eval()(ids)[..., :40]}
    if weights:
        subclass = type("Subclass", (type(model),), {})
        found["whether it builds `Model`"] = isinstance(answer(given, heads, subclass), subclass)
    return found


def cache_cases(rng, hidden):
    for situation, (lengths, chunks, test) in {
        "one token at a time": ([6], [1] * 6, "logits"),
        "calls with several new tokens": ([10, 10], sizes(rng, 4, 1, 4), "logits"),
        "padding on the left": (sizes(rng, 3, 3, 8), [*sizes(rng, 2, 3, 4), 1, 1], "logits"),
        "two texts in turn": ([6], sizes(rng, 3, 1, 3), "two texts"),
        "a count of the arithmetic": ([24], [23, 1], "work"),
    }.items():
        ids, real = integers(rng, 30, len(lengths), sum(chunks)), left_padded(lengths, sum(chunks))
        case = {"ids": ids, "real": real, "chunks": chunks, "layers": sizes(rng, 1, 2, 4)[0]}
        yield situation, case | {"test": test}


def cache_probe(answer, ids, real, chunks, layers, test):
    from torch.utils.flop_counter import FlopCounterMode

    model = answer(30, 24, 12, 3, layers).eval().requires_grad_(False)
    for parameter in model.parameters():
        parameter.normal_(std=0.5)
    cache, other, done, parts, work = None, None, 0, [], []
    for chunk in ids.split(chunks, dim=1):
        done += chunk.shape[1]
        with FlopCounterMode(display=False) as counter:
            part, cache = model.step(chunk, real[:, :done], cache)
        parts.append(part)
        work.append(counter.get_total_flops())
        if test == "two texts":
            other = model.step(29 - chunk, real[:, :done], other)[1]
    return [torch.cat(parts, dim=1)[real], model(ids, real)[real], work]


def cache_verdict(found, test, **case):
    stepped, plain, work = found
    if stepped.shape != plain.shape or not (stepped - plain).abs().max() < 1e-3:
        return "the logits of `step` differ from those of `forward`"
    if not plain.std(dim=0).max() > 0:
        return "the logits are the same for every token"
    if test == "work" and work[1] > work[0] / 5:
        return "one more token costs almost as much as the whole text"
    return None


@drawn_again
def sampling_cases(rng, hidden):
    def case(temperature=(1.0, 1.0, 1.0), top_k=(0, 0, 0), kept=None, level=0, scale=1):
        """`kept` is the number of tokens that top-p keeps in each row."""
        size = sizes(rng, 1, 6, 9)[0]
        ranked = -(0.2 + 0.3 * torch.rand(3, size, generator=rng)).cumsum(dim=1)
        logits = torch.stack([row[torch.randperm(size, generator=rng)] for row in ranked])
        drawn = {"logits": scale * logits + level + normal(rng, 3, 1)}
        drawn |= {"temperature": torch.tensor(temperature), "top_k": torch.tensor(top_k)}
        top_p = torch.ones(3)
        p = solutions["sampling_probabilities"](*drawn.values(), top_p).sort(descending=True)[0]
        for row, count in enumerate(kept or []):
            # Near either end of the range that keeps `count` tokens, and safe from rounding.
            top_p[row] = p[row, :count].sum() - p[row, count - 1] * (0.98 if row % 2 else 0.02)
        return drawn | {"top_p": top_p}

    cold, warm = uniform(rng, 0.4, 0.8), uniform(rng, 1.5, 2.5)
    yield "temperatures", case((cold, 1.0, warm))
    yield "temperatures", case((0.05, warm, 0.2), level=30)
    yield "a temperature of 0 in one row", case((cold, 0.0, 1.0))
    yield "a temperature of 0 in one row", case((0.0, warm, 0.0), (3, 0, 0), level=-9)
    # Logits this close together tell greedy decoding from a small temperature.
    yield "a temperature of 0 in one row", case((warm, 0.0, 0.0), scale=1e-3)
    yield "top-k", case(top_k=(sizes(rng, 1, 2, 5)[0], 0, 12))
    yield "top-k", case(top_k=(0, 1, 5), level=-9)
    yield "top-p", case(kept=sizes(rng, 3, 2, 5))
    yield "a top-p below the largest probability", case(kept=(1, 1, 3))
    yield "all three together", case((cold, warm, 1.0), (5, 4, 3), (3, 3, 2))


def sampling_probe(answer, logits, temperature, top_k, top_p):
    calls = ("the result", "the result of a second call with the same settings")
    return {call: answer(logits.clone(), temperature, top_k, top_p) for call in calls}


@drawn_again
def generation_cases(rng, hidden):
    def case(lengths, count, end=99, test="order"):
        prompts = [(1 + integers(rng, 10, length)).tolist() for length in lengths]
        return {"prompts": prompts, "count": count, "end": end, "test": test}

    def ending(test):
        """The toy model continues these with 3 6 1, with 6 1, and with 1."""
        prompts = [
            [first, (total - first) % 11] for total in (3, 6) for first in sizes(rng, 1, 1, 9)
        ]
        return {"prompts": [*prompts, [1]], "count": 8, "end": 1, "test": test}

    yield "one prompt", case([3], sizes(rng, 1, 3, 6)[0])
    yield "one prompt", case([1], 1)
    yield "prompts of different lengths", case(sizes(rng, 4, 1, 7), 5)
    yield "a prompt with the id 0", case([], 3) | {"prompts": [[0, 4, 0], [2, 0]]}
    yield "rows that end at different times", ending("tokens")
    for end in (0, sizes(rng, 1, 2, 10)[0]):
        yield "rows that end at different times", case(sizes(rng, 6, 1, 7), 9, end)
    yield "a count of the tokens given to `step`", ending("work")


def generation_probe(answer, prompts, count, end, test):
    class Summer(torch.nn.Module):
        """Predicts the sum of the real tokens, modulo 11. A real 0 counts as 5.

        In a test of the order, each token is first multiplied by its place in the text.
        """

        columns = 0

        def step(self, ids, padding, cache):
            self.columns += ids.shape[1]
            seen = ids if cache is None else torch.cat([cache, ids], dim=1)
            if seen.shape != padding.shape:
                raise ValueError("`padding` must cover the cached tokens and the new ones")
            if ((ids < 0) | (ids > 10) & (ids != end)).any():
                raise ValueError("every id must be in the vocabulary")
            factors = padding * (padding.cumsum(dim=1) if test == "order" else 1)
            sums = (seen.where(seen > 0, 5 * (end != 1)) * factors).cumsum(dim=1) * padding % 11
            return torch.eye(11)[sums[:, -ids.shape[1] :]], seen

    def choose(logits):
        """Give each row a setting of its own, in a test of the order."""
        return (logits.argmax(dim=-1) + (test == "order") * torch.arange(len(prompts))) % 11

    model = Summer()
    rows = answer(model, prompts, count, end, choose)
    if test == "work":
        return {"whether each token came once, and none long after the end": model.columns <= 5}
    return {"the new ids": [list(map(int, row)) for row in rows]}


@drawn_again
def schedule_cases(rng, hidden):
    warmup, steps = sizes(rng, 1, 10, 30)[0], sizes(rng, 1, 50, 70)[0]
    settings = {"peak": uniform(rng, 2, 4), "floor": uniform(rng, 0.2, 0.5)}
    later = (warmup + 1, 40, steps - 1, steps, steps + 1, steps + 25, 3 * steps)
    for situation, numbers in {"the warm-up": (1, 6, warmup), "later steps": later}.items():
        for step in numbers:
            yield situation, {"step": step} | settings | {"warmup": warmup, "steps": steps}


@drawn_again
def validation_cases(rng, hidden):
    context, vocab_size = sizes(rng, 2, 5, 9) if hidden else (4, 10)
    for situation, length, dropout in [
        ("windows of equal length", 3 * context + 1, 0),
        ("a shorter last window", 3 * context + 2, 0),
        ("a shorter last window", 70 * context, 0),
        ("a model with dropout", 2 * context + 1, 1),
    ]:
        ids, table = integers(rng, vocab_size, length), 2 * normal(rng, vocab_size, vocab_size)
        yield situation, {"table": table, "ids": ids, "context": context, "dropout": dropout}


def validation_probe(answer, table, ids, context, dropout):
    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.table = torch.nn.Parameter(table)

        def forward(self, windows):
            return self.table[windows].cumsum(dim=1) * (1 + dropout * self.training)

    return float(answer(Model(), ids, context))


def train_cases(rng, hidden):
    pause, stop = sizes(rng, 1, 2, 3)[0], sizes(rng, 1, 6, 9)[0]
    rising = uniform(rng, 0.1, 0.3)
    for situation, settings in [
        ("a few steps", {}),
        ("a learning rate that changes", {"rising": rising}),
        ("a small `max_norm`", {"max_norm": uniform(rng, 0.03, 0.1)}),
        ("a model that arrives in evaluation mode", {"dropout": 0.5}),
        ("resuming, with SGD and the same batch in every step", {"pauses": [pause], "rising": 0.2}),
        ("resuming, with SGD and the same batch in every step", {"pauses": [stop], "dropout": 0.5}),
        ("resuming with AdamW", {"pauses": [pause], "adamw": True}),
        ("resuming with random batches", {"pauses": [1, 4], "random": True, "dropout": 0.5}),
        ("a checkpoint that is used after more training", {"pauses": [pause], "later": True}),
        ("a checkpoint that is used twice", {"pauses": [pause], "twice": True, "adamw": True}),
    ]:
        case = {"table": normal(rng, 6, 6), "text": integers(rng, 6, 5, 2, 5)}
        last = stop + 2 if hidden and situation == "a few steps" else stop
        yield situation, case | {"settings": settings | {"stop": last}}


def train_probe(answer, table, text, settings):
    import io

    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.table = torch.nn.Parameter(table.clone())
            self.bias = torch.nn.Parameter(torch.zeros(6))

        def forward(self, inputs):
            logits = 3 * self.table[inputs] + self.bias
            return logits * (1 - settings.get("dropout", 0) * self.training)

    def get_batch():
        rows = text[int(torch.randint(5, ())) if settings.get("random") else 0]
        return rows[:, :-1].clone(), rows[:, 1:].clone()

    def fresh(seed):
        torch.manual_seed(seed)
        made, groups = Model().eval(), []
        for parameter in made.parameters():
            groups.append({"params": [parameter]})
        # A larger `eps` keeps AdamW from magnifying the rounding errors of tiny gradients.
        adamw = settings.get("adamw") and torch.optim.AdamW(groups, 1.0, eps=1e-3)
        return made, adamw or torch.optim.SGD(groups, 1.0)

    rates = [0.2 * (1 + settings.get("rising", 0) * number) for number in range(20)]
    rest = get_batch, rates.__getitem__, settings.get("max_norm", 100.0)
    pair, resumed = fresh(0), []
    for pause in settings.get("pauses", []):
        kept, file = answer(*pair, *rest, pause, *resumed), io.BytesIO()
        if settings.get("later"):
            answer(*pair, *rest, 3)
        torch.save(kept, file)
        resumed = [torch.load(io.BytesIO(file.getvalue()))]
        if settings.get("twice"):
            answer(*fresh(2), *rest, 5, *resumed)
        pair = fresh(pause)
    result = answer(*pair, *rest, settings["stop"], *resumed)
    return {
        "losses": list(map(float, result["losses"])),
        "the final weight matrix": pair[0].table,
        "the final bias": pair[0].bias,
    }


def budget_cases(rng, hidden):
    order, seed = torch.randperm(65, generator=rng).tolist(), int(integers(rng, 2**31))
    ends = 64 + integers(rng, len(tiny_shakespeare().validation) - 64, 3000)
    case = {"order": order, "seed": seed, "ends": ends.tolist()}
    yield "the validation loss", case


def budget_probe(answer, order, seed, ends):
    from course_lib.datasets import text
    from course_lib.grading.attention_probing import shuffled

    plays, rng, calls = text.tiny_shakespeare(), torch.Generator().manual_seed(seed), []
    recode = dict(zip(map(ord, sorted(set(plays.train))), order, strict=True))
    seen, unseen = (
        torch.frombuffer(bytearray(part.translate(recode), "ascii"), dtype=torch.uint8).long()
        for part in (plays.train, plays.validation)
    )

    def get_batch():
        calls.append(None)
        rows = seen[torch.randint(len(seen) - 64, (16, 1), generator=rng) + torch.arange(65)]
        return rows[:, :-1].clone(), rows[:, 1:].clone()

    model = answer(get_batch, 65, 400).eval()
    tensors = [*model.parameters(), *(b for b in model.buffers() if b.is_floating_point())]
    contexts = unseen[torch.tensor(ends)[:, None] + torch.arange(-64, 0)]
    with torch.no_grad():
        last = torch.cat([model(rows)[:, -1].float() for rows in contexts.split(50)])
        for tensor in tensors:
            tensor.data = shuffled(tensor)
        ruined = torch.cat([model(rows)[:, -1].float() for rows in contexts[:500].split(50)])
    return [last, ruined, sum(tensor.numel() for tensor in tensors), len(calls)]


def budget_verdict(found, order, seed, ends):
    from course_lib.datasets import text
    from course_lib.grading.attention_probing import NOT_FROM_PARAMETERS

    logits, ruined, parameters, batches = found
    if parameters > 100_000:
        return f"the model has {parameters:,} parameters, and the limit is 100,000"
    if batches > 400:
        return "`get_batch` was called more than 400 times"
    plays = text.tiny_shakespeare()
    id_of = dict(zip(sorted(set(plays.train)), order, strict=True))
    truth = torch.tensor([id_of[plays.validation[end]] for end in ends])
    loss = torch.nn.functional.cross_entropy
    return NOT_FROM_PARAMETERS if loss(ruined, truth[:500]) < 2.8 else loss(logits, truth)


SHORTCUT = dict.fromkeys(["if False", "pair[1] not in"], "This test only saves time.")
QUESTIONS = [
    solutions.question(
        "train_bpe",
        7,
        {
            "Among pairs with the same count, take the smallest, not the first that you meet.": (
                "(-pairs[pair], pair)",
                "-pairs[pair]",
            ),
            "A pre-token that occurs five times adds five to the count of each of its pairs.": (
                "+= frequency",
                "+= 1",
            ),
            "The first ids are UTF-8 bytes, not the characters' code points.": (
                "word.encode()",
                "map(ord, word)",
            ),
            "Count pairs only inside a pre-token.": ("pre_tokenize(text)", "[text]"),
            "The first merge makes the id 256.": ("256 + len", "257 + len"),
        },
        [
            [
                (
                    "min(pairs, key=lambda pair: (-pairs[pair], pair))",
                    "max(sorted(pairs), key=pairs.get)",
                )
            ]
        ],
        cases=bpe_cases,
        probe=bpe_probe,
        accepted=SHORTCUT,
    ),
    solutions.question(
        "Tokenizer",
        7,
        {
            "Apply the merge that was learned first, not the one that is furthest left.": (
                "min(found, key=self.new_ids.get)",
                "found[0]",
            ),
            "Encode each pre-token separately.": ("pre_tokenize(text)", "[text]"),
            "A character can be spread over several tokens. Join all the bytes, then decode.": (
                'b"".join(self.spellings[token] for token in ids).decode(errors="replace")',
                '"".join(self.spellings[token].decode(errors="replace") for token in ids)',
            ),
            "Invalid bytes become `�`. Do not drop them.": ('"replace"', '"ignore"'),
        },
        [[("min(found, key=self.new_ids.get)", "next(p for p in self.new_ids if p in found)")]],
        cases=tokenizer_cases,
        probe=tokenizer_probe,
        accepted=SHORTCUT,
    ),
    question(
        "mask_and_positions",
        4,
        {
            "The queries are the last `new` columns, not the first.": (
                "[-new:, None]",
                "[:new, None]",
            ),
            "A padded query attends to itself.": (
                "| (columns == of_queries)",
                "| (padding[:, None, :] & (columns == of_queries))",
            ),
            "Padding is not counted: the first real token has the position 0.": (
                "padding.cumsum(dim=1) - padding.long()",
                "columns.expand_as(padding)",
            ),
            "A padded token has no real token before it, so its position is 0, not -1.": (
                "padding.long()",
                "1",
            ),
            "No query attends to another token that is padding.": (
                "padding[:, None, :]",
                "torch.ones_like(padding)[:, None, :]",
            ),
        },
        [[("padding.cumsum(dim=1) - padding.long()", "(padding.cumsum(1) - 1).clamp(min=0)")]],
        cases=mask_cases,
        probe=mask_probe,
        accepted={"columns <= of": "The second term allows the diagonal anyway."},
    ),
    question(
        "CausalAttention",
        6,
        {
            "The scale uses the width of one head.": ("sqrt(q.shape[-1])", "sqrt(x.shape[-1])"),
            "`W_O` is square, so a missing transpose raises no error.": ("W_O.T", "W_O"),
            "Cut the projection into queries, keys and values first, and then into heads.": (
                "(3, self.heads, -1)).permute(2, 0, 3, 1, 4)",
                "(self.heads, 3, -1)).permute(3, 0, 2, 1, 4)",
            ),
            "The past comes before the new tokens.": [
                ("[past[0], k]", "[k, past[0]]"),
                ("[past[1], v]", "[v, past[1]]"),
            ],
            "The mask has no axis for the heads. Add one after the batch.": (
                "mask[:, None]",
                "(mask[None] if len(mask) == self.heads else mask[:, None])",
            ),
        },
        [SeparateProjections],
        cases=attention_cases,
        probe=attention_probe,
    ),
    question(
        "GPT",
        7,
        {
            "Your LM head has a matrix of its own. Use the token embedding's.": [
                (
                    "self.ln_f = ",
                    "self.head = nn.Linear(width, vocab_size, False)\n        self.ln_f = ",
                ),
                ("self.wte.weight.T", "self.head.weight.T"),
            ],
            "Torch does not find modules in a plain list. Use `nn.ModuleList`.": (
                "nn.ModuleList(",
                "list(",
            ),
            "`nn.Embedding` starts with a standard deviation of 1, which makes a tied head's logits"
            " huge. GPT-2 uses 0.02.": ("std=0.02", "std=1"),
            "Take both the mask and the positions from `mask_and_positions`, with the given"
            " `padding`.": ("wpe(positions)", "wpe(torch.arange(ids.shape[1]))"),
            "Compare your block with the text: the place of each norm and residual connection, the"
            " kind of GELU, and the scale of the scores.": ("x + attended", "attended"),
            "Are the position embeddings added?": ("wpe(positions)", "wpe(positions * 0)"),
        },
        [
            [
                (
                    "self.wte(ids) + self.wpe(positions)",
                    "F.dropout(self.wte(ids) + self.wpe(positions), 0.1, self.training)",
                ),
                (
                    "self.ln_f = ",
                    "self.head = nn.Linear(width, vocab_size, False)\n"
                    "        self.head.weight = self.wte.weight\n        self.ln_f = ",
                ),
                ("self.ln_f(x) @ self.wte.weight.T", "self.head(self.ln_f(x))"),
            ]
        ],
        cases=gpt_cases,
        probe=gpt_probe,
        verdict=gpt_verdict,
        accepted={
            "std=0.04": "The loss before training is still close to ln vocab_size.",
            "# presents.append": "Only question 7 reads the cache, and it fails this change.",
        },
    ),
    question(
        "load_gpt2",
        7,
        {
            "The checkpoint's matrices are for `x @ W`, the square ones too.": (
                "tensor.ndim == 2",
                "tensor.ndim == 2 and len(set(tensor.shape)) == 2",
            ),
            'GPT-2 uses `F.gelu(x, approximate="tanh")`.': ('"tanh"', '"none"'),
            "The final LayerNorm has weights to load too.": (
                "model.load_state_dict(state)",
                'model.load_state_dict({k: v for k, v in state.items() if "ln_f" not in k}, False)',
            ),
            "The residual connection carries `x` as it was before the norm.": (
                "x = x + attended",
                "x = self.ln_1(x) + attended",
            ),
        },
        [[("return model", "return model.requires_grad_(False)")]],
        cases=checkpoint_cases,
        probe=checkpoint_probe,
        forbidden=(*READY_MADE, GPT2_BLOCK),
        tolerance=5e-5,
        accepted={"in name else tensor": "The transpose of a vector is that vector."},
    ),
    question(
        "CachedGPT",
        7,
        {
            "Do the new tokens' positions go on from the cached ones? Does each block get its own"
            " past, and is the new one returned?": [
                ("ids, padding, cache or", "ids, padding[:, -ids.shape[1] :], None or")
            ],
            "Cache each block's keys and values, not the ids.": (
                "return self.run(ids, padding, cache or [None] * len(self.h))",
                "text = ids if cache is None else torch.cat([cache, ids], 1)\n"
                "        return self(text, padding)[:, -ids.shape[1] :], text",
            ),
        },
        [
            [
                (
                    "return self.run(ids, padding, cache or",
                    "return self.run(ids, padding, cache and tuple(cache) or",
                )
            ]
        ],
        cases=cache_cases,
        probe=cache_probe,
        verdict=cache_verdict,
    ),
    question(
        "sampling_probabilities",
        6,
        {
            "Divide by the temperature. Do not multiply.": ("logits /", "logits *"),
            "A small temperature is not greedy when two logits are close. Treat 0 separately.": [
                ("temperature.masked_fill(is_greedy, 1)", "temperature.clamp(min=1e-3)"),
                ("size).masked_fill(is_greedy, 1)", "size)"),
            ],
            "Keep the token at which the sum reaches `top_p`.": (
                "p.cumsum(dim=-1) - p <",
                "p.cumsum(dim=-1) - 1e-6 <",
            ),
            "Top-p uses the probabilities that top-k leaves, scaled to sum to 1.": (
                "p.cumsum(dim=-1) - p <",
                "ranked.softmax(-1).cumsum(-1) - ranked.softmax(-1) <",
            ),
            "Put the probabilities back in the vocabulary's order.": (
                ".gather(1, order.argsort())",
                "",
            ),
            "After top-p, scale the probabilities to sum to 1 again.": (
                "p / p.sum(dim=-1, keepdim=True)",
                "p",
            ),
        },
        [[("temperature.masked_fill(is_greedy, 1)", "temperature.clamp(min=1e-6)")]],
        cases=sampling_cases,
        probe=sampling_probe,
        accepted={
            "is_greedy, 2": "A greedy row keeps one token at any temperature.",
            "top_k.masked_fill_": "The vocabulary's size means the same as 0, in later calls too.",
            "p <= top_p": "It differs only if a sum is exactly `top_p`, which rounding decides.",
        },
    ),
    question(
        "generate",
        5,
        {
            "Pad on the left, so that every prompt's last token is in the last column.": [
                (
                    "[0] * (longest - len(prompt)) + prompt",
                    "prompt + [0] * (longest - len(prompt))",
                ),
                ("    cache, rows", "    padding = padding.flip(1)\n    cache, rows"),
            ],
            "A real token can have the id 0. Make `padding` from the lengths.": (
                "    cache, rows",
                "    padding = ids != 0\n    cache, rows",
            ),
            "One row's end must not stop the others.": ("if all(", "if any("),
            "Leave `end` out of the result.": ("row.index(end)]", "row.index(end) + 1]"),
            "Give `step` only the new token and the cache, and stop when all rows have ended.": (
                "break",
                "pass",
            ),
        },
        [[("[0] * (longest", "[7] * (longest")]],
        cases=generation_cases,
        probe=generation_probe,
        accepted={"[1] * (longest": "The text allows any valid id as padding."},
    ),
    question(
        "learning_rate_at",
        2,
        {
            "The cosine begins at step `warmup`, not at step 0.": (
                "(step - warmup) / (steps - warmup)",
                "step / steps",
            ),
            "After `steps`, the learning rate stays at `floor`.": ("min(1, ", "min(9, "),
            "The decay covers the distance from `peak` to `floor`.": ("(peak - floor)", "peak"),
        },
        [[("(1 + math.cos(math.pi * progress)) / 2", "math.cos(math.pi * progress / 2) ** 2")]],
        cases=schedule_cases,
        accepted={"step < warmup": "Both formulas give `peak` at that step."},
    ),
    question(
        "validation_loss",
        3,
        {
            "A mean of the windows' means gives the short window too much weight.": (
                'reduction="none")',
                'reduction="mean")[None]',
            ),
            "The shorter last window counts too.": (
                "in windows]",
                "in windows if len(x) == context]",
            ),
            "Switch to evaluation mode.": ("model.eval()", "pass"),
        },
        [[("torch.cat(losses).mean().item()", "sum(map(sum, losses)) / (len(ids) - 1)")]],
        cases=validation_cases,
        probe=validation_probe,
    ),
    question(
        "train",
        8,
        {
            "Gradients add up unless you clear them before each backward pass.": (
                "optimizer.zero_grad()",
                "pass",
            ),
            "The first step uses `schedule(1)`.": ("schedule(step)", "schedule(step - 1)"),
            "Clip after the backward pass, and before the optimizer's step.": (
                "parameters(), max_norm",
                "parameters(), 1e9",
            ),
            "Switch to training mode.": ("model.train()", "pass"),
            "AdamW keeps running averages. They belong in the checkpoint.": (
                "optimizer.load_state_dict(",
                "(",
            ),
            "The random number generator's state belongs in the checkpoint.": (
                "torch.set_rng_state(",
                "(",
            ),
            "The optimizer's `load_state_dict` keeps the tensors that it gets, so its steps change"
            " the checkpoint. Give it a deep copy.": (
                'copy.deepcopy(checkpoint["optimizer"])',
                'checkpoint["optimizer"]',
            ),
            "`state_dict()` does not copy the tensors. Keep a deep copy.": (
                "copy.deepcopy(state)",
                "state",
            ),
        },
        [[("optimizer.zero_grad()", "model.zero_grad(set_to_none=False)")]],
        cases=train_cases,
        probe=train_probe,
    ),
    question(
        "best_model",
        11,
        {
            "Guessing from the characters' frequencies alone gives 3.35. Does your training loss"
            " fall? If it is near 0, can the model see its targets?": (
                "get_batch, steps)",
                "get_batch, 1)",
            )
        },
        [],
        cases=budget_cases,
        probe=budget_probe,
        verdict=budget_verdict,
        bands={2.7: 0.4, 2.33: 0.7, 2.15: 1},
        max_steps=400,
        seconds=65,
        too_good=1.6,
        off_limits=["tiny_shakespeare"],
        accepted=dict.fromkeys(
            [
                "the visible case's constant",
                "off by one",
                "another value",
                "another operator",
                "another dimension",
                "a step left out",
                "an argument ignored",
                "a gradient cut off",
                "a frozen parameter",
            ],
            "The model and its training are free, and this one reaches the loss within the budget.",
        ),
    ),
    Manual(
        name="bytes_or_bpe",
        points=4,
        rubric="1 point each: both runs with equal settings; resumed in a new model from a stored"
        " checkpoint; the labelled plot; the three figures for each tokenizer.",
    ),
    Manual(name="bpe_reading", points=3, rubric="Mark the reasoning from the student's figures."),
    Manual(
        name="samples",
        points=3,
        rubric="2 points for six texts from one call of their own generate. 1 for the plot.",
    ),
    Manual(name="samples_reading", points=4, rubric="1 point for each of the four answers."),
    Manual(
        name="experiments",
        points=3,
        rubric="2 points for four versions with parameters and losses. 1 for three seeds. Check"
        " that best_model learns only from get_batch, and keeps all that it learns in its tensors.",
    ),
    Manual(
        name="experiments_reading",
        points=3,
        rubric="1 point each: the largest gain with a reason; the seeds; a limit.",
    ),
]
