"""How project 1 is judged. The references are the master's solutions, and most mistakes edit them.

The cases hold row numbers and never the sentences, since the visible ones travel in the hand-out.
"""

from functools import partial

import torch
from torch import nn

from course_lib.datasets.sentences import sst2
from course_lib.grading import Manual
from course_lib.grading.authoring import (
    READY_MADE,
    drawn_again,
    normal,
    padding_mask,
    random_state,
    sizes,
    uniform,
)
from course_lib.grading.solutions import Solutions

solutions = Solutions("project1_encoder.ipynb")
question = partial(solutions.question, forbidden=READY_MADE)
SST2 = ("sst2", "stsa.binary.train")


def integers(rng, low, high, *shape):
    return torch.randint(low, high, shape, generator=rng).tolist()


def mask_of(lengths):
    return torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]


@drawn_again
def vocabulary_cases(rng, hidden):
    def case(counts, text, min_count=1, max_size=100):
        words = [word for word, count in counts.items() for _ in range(count)]
        words = [words[i] for i in torch.randperm(len(words), generator=rng)]
        texts = [" ".join(words[start::3]) for start in range(3)]
        return {"texts": texts, "min_count": min_count, "max_size": max_size, "text": text}

    words = ["plot", "film", "dull", "warm", "cast", "slow"]
    ranked = dict(zip(words, sizes(rng, 6, 1, 6), strict=True))
    text = " ".join(words)
    yield "lower-case words with different counts", case(ranked, f"{text} plot")
    yield "words with the same count", case(dict.fromkeys(words, 2), text)
    odd = ["Café", "CAFÉ", "isn't", "wow!!", "3.5", "Große_2", "<unk>", "«so»"]
    counts = dict(zip(odd, sizes(rng, 8, 1, 9), strict=True))
    yield "capitals, accents and punctuation", case(counts, "  ".join(odd) + "\t!\n")
    for min_count in (1, *sizes(rng, 2, 2, 5)):
        yield "rare and unknown words", case(ranked, f"{text} zebra", min_count)
    yield "more words than max_size allows", case(ranked, text, max_size=sizes(rng, 1, 3, 7)[0])
    tied = dict.fromkeys(words, 3)
    yield "more words than max_size allows", case(tied, text, 2, sizes(rng, 1, 3, 7)[0])


def vocabulary_probe(answer, texts, min_count, max_size, text):
    made = answer(texts, min_count, max_size)
    ids, size = list(map(int, made.encode(text))), len(made)
    return {"len": size, "decode": made.decode([*range(size), *ids]), "encode": ids}


@drawn_again
def batch_cases(rng, hidden):
    def case(count, batch_size, max_length=20, low=1, shuffle=False):
        sequences = [integers(rng, 1, 50, length) for length in sizes(rng, count, 1, 16)]
        for sequence in sequences:
            sequence[0] = sequence[-1] = low * sequence[0]
        return {
            "sequences": sequences,
            "labels": sizes(rng, count, 0, 30),
            "settings": [batch_size, max_length, shuffle],
        }

    size = sizes(rng, 1, 3, 5)[0]
    yield "one batch", case(size, size)
    for count in (3 * size - 1, 2 * size + 1):
        yield "several batches, the last one smaller", case(count, size)
    yield "sequences longer than max_length", case(14, 7, max_length=sizes(rng, 1, 4, 9)[0])
    yield "real tokens with the id 0", case(4, 4, low=0)
    yield "shuffling", case(15 if hidden else 16, size + 1, shuffle=True)


def batch_probe(answer, sequences, labels, settings):
    before = repr([sequences, labels])
    epochs = [list(answer(sequences, labels, *settings)) for _ in range(4)]
    found = {"whether the two lists are unchanged": repr([sequences, labels]) == before}
    if not settings[2]:
        names = ("ids", "padding", "labels")
        return {"batches": [dict(zip(names, b, strict=True)) for b in epochs[0]]} | found
    examples = [
        (int(y), x[real].tolist()) for b in epochs[0] for x, real, y in zip(*b, strict=True)
    ]
    groups = {frozenset(frozenset(b[2].tolist()) for b in epoch) for epoch in epochs}
    return found | {
        "the set of examples with their labels": sorted(examples),
        "the batches' sizes": [len(b[0]) for b in epochs[0]],
        "whether a batch is as long as its longest row": all(b[1].any(0).all() for b in epochs[0]),
        "whether each call mixes the examples anew": len(groups) > 2,
    }


@drawn_again
def bias_cases(rng, hidden):
    def case(heads, distance, length, gradient=False):
        table = normal(rng, 2 * distance + 1, heads)
        return {"table": table, "length": length, "gradient": gradient}

    heads, length = sizes(rng, 2, 2, 5)
    yield "offsets within max_distance", case(heads, sizes(rng, 1, 5, 8)[0], length)
    yield "offsets beyond max_distance", case(heads, sizes(rng, 1, 1, 3)[0], length + 5)
    yield "a backward pass", case(heads, 6, length, gradient=True)
    yield "its starting values", case(8, 6, 7, gradient=None)


def bias_probe(answer, table, length, gradient):
    from course_lib.grading.probing import backward_pass

    module = answer(table.shape[1], len(table) // 2).eval()
    if gradient is None:
        start = module(length)
        return {
            "whether their standard deviation is about 1": bool(0.3 < start.std() < 3),
            "whether the heads differ": not start[0].equal(start[1]),
        }
    module.set_weights(table)
    if gradient:
        return backward_pass(module, lambda: module(length))
    return {f"the bias for {n} tokens": module(n) for n in (length, 1, length + 2)}


@drawn_again
def attention_cases(rng, hidden):
    def case(heads, head_width, extra=0, bias=0, padded=0, backward=False):
        """`padded` is the size of the numbers at the padded positions, or 0 for no padding."""
        inner, batch, length = heads * head_width, sizes(rng, 1, 3, 4)[0], sizes(rng, 1, 5, 8)[0]
        shapes = [(inner + extra, inner)] * 3 + [(inner, inner + extra)]
        padding = padding_mask(rng, batch, length) if padded else mask_of([length] * batch)
        x = normal(rng, batch, length, inner + extra)
        return {
            "matrices": [normal(rng, *shape) / inner**0.5 for shape in shapes],
            "x": x.where(padding[:, :, None], padded * x),
            "padding": padding,
            "bias": bias * normal(rng, heads, length, length),
            "backward": backward,
        }

    heads, head_width = sizes(rng, 2, 2, 5)
    yield "one head, no padding and a bias of zero", case(1, head_width + 3)
    yield "several heads", case(heads, head_width)
    yield "heads whose widths do not add up to the width", case(heads, head_width, extra=-1)
    yield "a position bias", case(heads, head_width, bias=1)
    yield "padding", case(heads, head_width, bias=1, padded=1)
    yield "padding", case(heads, head_width, bias=1, padded=100)
    yield "a backward pass", case(heads, head_width, extra=2, bias=1, backward=True)


def attention_probe(answer, matrices, x, padding, bias, backward):
    from course_lib.grading.probing import backward_pass

    module = answer(x.shape[-1], len(bias), matrices[0].shape[1] // len(bias)).eval()
    module.set_weights(*matrices)
    if backward:
        return backward_pass(module, lambda x, bias: module(x, padding, bias)[0], x=x, bias=bias)
    output, weights = module(x, padding.clone(), bias)
    if padding.all():
        return {"weights": weights, "output": output}
    weights = weights.masked_fill(~padding[:, None, :, None], 0)
    return {
        "weights": weights,
        "output": output.masked_fill(~padding[:, :, None], 0),
        "whether padded keys get exactly 0": not (weights * ~padding[:, None, None]).any(),
    }


class SeparateProjections(nn.Module):
    def __init__(self, width, heads, head_width):
        super().__init__()
        self.shape, self.drop = (heads, head_width), nn.Dropout(0.1)

    def set_weights(self, *matrices):
        self.matrices = nn.ParameterList(matrices)

    def forward(self, x, padding, bias):
        q, k, v = ((x @ w).unflatten(-1, self.shape) for w in self.matrices[:3])
        scores = torch.einsum("bihd,bjhd->bhij", q, k) * self.shape[1] ** -0.5
        weights = (scores + bias + padding.float().log()[:, None, None]).softmax(-1)
        mixed = torch.einsum("bhij,bjhd->bihd", self.drop(weights), v)
        return mixed.flatten(2) @ self.matrices[3], weights


@drawn_again
def block_cases(rng, hidden):
    def case(attention, feed_forward, gains=True, scale=1, backward=False):
        (width, inner), length = sizes(rng, 2, 5, 11), sizes(rng, 1, 4, 6)[0]
        weights = [normal(rng, width) if gains else torch.ones(width) for _ in range(2)]
        weights += [normal(rng, width, inner), normal(rng, width, inner)]
        weights += [feed_forward * normal(rng, inner, width)]
        return {
            "weights": weights,
            "mixer": attention * normal(rng, width, width),
            "x": scale * (2 * normal(rng, 3, length, width) + 1),
            "padding": padding_mask(rng, 3, length),
            "bias": normal(rng, 1, length, length),
            "backward": backward,
        }

    yield "a feed-forward layer that adds nothing, and gains of 1", case(1, 0, gains=False)
    yield "an attention layer that adds nothing, and gains of 1", case(0, 1, gains=False)
    yield "both sublayers, and other gains", case(1, 1)
    yield "inputs so small that the norm's constant matters", case(1, 0, scale=5e-4)
    yield "inputs so small that the norm's constant matters", case(0, 1, scale=5e-4)
    yield "a backward pass", case(0.2, 0.2, backward=True)


def block_probe(answer, weights, mixer, x, padding, bias, backward):
    from course_lib.grading.probing import backward_pass

    class Mixer(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.matrix = torch.nn.Parameter(mixer)

        def forward(self, x, padding, bias):
            shares = bias.exp() * padding[:, None, None]
            return shares[:, 0] @ x @ self.matrix, shares

    block = answer(*weights[2].shape, Mixer()).eval()
    block.set_weights(*weights)
    if backward:
        return backward_pass(block, lambda x, b: block(x, padding, b)[0][padding], x=x, bias=bias)
    new_x, shares = block(x, padding.clone(), bias)
    return {"x": new_x.masked_fill(~padding[:, :, None], 0), "weights": shares}


@drawn_again
def encoder_cases(rng, hidden):
    def case(layers, scale=1, backward=False):
        width, length, vocab_size = *sizes(rng, 2, 4, 8), sizes(rng, 1, 9, 14)[0]
        ids = torch.tensor(integers(rng, 1, vocab_size, 3, length))
        ids[0, 0] *= backward  # `padding_idx=0` may keep the gradient from the id 0
        return {
            "weights": [scale * normal(rng, vocab_size, width), normal(rng, width)],
            "matrices": normal(rng, layers, width, width) / 3,
            "ids": ids,
            "padding": padding_mask(rng, 3, length),
            "backward": backward,
        }

    yield "one block", case(1)
    yield "several blocks", case(sizes(rng, 1, 3, 4)[0])
    yield "embeddings so small that the norm's constant matters", case(1, scale=1e-3)
    yield "a backward pass", case(2, backward=True)


def encoder_probe(answer, weights, matrices, ids, padding, backward):
    from course_lib.grading.probing import backward_pass

    class Part(torch.nn.Module):
        def __init__(self, values):
            super().__init__()
            self.values = torch.nn.Parameter(values)

    class Bias(Part):
        def forward(self, length):
            return self.values * torch.arange(length**2).view(1, length, length).sin()

    class Mixer(Part):
        def forward(self, x, padding, bias):
            shares = bias * padding[:, None, None]
            return x + shares[:, 0] @ x @ self.values, shares * self.values[0, 0]

    blocks = [Mixer(matrix.clone()) for matrix in matrices]
    encoder = answer(*weights[0].shape, blocks, Bias(torch.ones(1) / 2)).eval()
    encoder.set_weights(*weights)
    if backward:
        return backward_pass(encoder, lambda: encoder(ids, padding)[0][padding])
    hidden, maps = encoder(ids, padding.clone())
    return {"hidden": hidden.masked_fill(~padding[:, :, None], 0), "weights": list(maps)}


@drawn_again
def pool_cases(rng, hidden):
    batch, (length, width) = sizes(rng, 1, 3, 4)[0] + 7 * hidden, sizes(rng, 2, 5, 9)
    states, padding = normal(rng, batch, length, width), padding_mask(rng, batch, length)
    one_token = mask_of([1, *[length] * (batch - 1)])
    for situation, values, mask, backward in [
        ("no padding", states, mask_of([length] * batch), False),
        ("padding", states - 3, padding, False),
        ("padding", 1000 * states - 3000 * padding[:, :, None], padding, False),
        ("padding", states, one_token, False),
        ("a row with no real token", states, padding.index_fill(0, torch.tensor(1), False), False),
        ("a backward pass", states, padding, True),
    ]:
        yield situation, {"hidden": values, "padding": mask, "backward": backward}


def pool_probe(answer, hidden, padding, backward):
    from course_lib.grading.probing import gradients

    if not backward:
        return answer(hidden, padding)
    return gradients(answer(hidden.requires_grad_().clone(), padding), {"hidden": hidden})


@drawn_again
def schedule_cases(rng, hidden):
    warmup, peak = sizes(rng, 1, 10, 40)[0], uniform(rng, 0.5, 2)
    later = (warmup + 1, 2 * warmup, 90_000)
    for situation, steps in {"the warm-up": (1, 7, warmup), "later steps": later}.items():
        for step in steps:
            yield situation, {"step": step, "peak": peak, "warmup": warmup}


def train_cases(rng, hidden):
    def batch(size, truth):
        ids = torch.tensor([integers(rng, 0, 6, 3) for _ in range(size)])
        ids[:, 0] = (torch.arange(size) + ids[0, 0]) % 6
        return [ids, mask_of([3] + [2] * (size - 1)), (ids[:, 0] + truth) % 2]

    def case(steps, every, rising=0.0, dropout=0.0, validation=(8, 8), truths=(0, 0, 0, 0)):
        """A training batch whose entry in `truths` is 1 has the labels the wrong way round."""
        return {
            "table": normal(rng, 6, 2) / 10,
            "epochs": [[batch(size, t) for size, t in enumerate(truths, 11)] for _ in range(4)],
            "validation": [batch(size, 0) for size in validation],
            "settings": [steps, every, rising, dropout],
        }

    every = sizes(rng, 1, 3, 5)[0]
    yield "a few steps at a constant learning rate", case(every, every)
    several = "several epochs, and a last step that is no multiple of `every`"
    yield several, case(2 * every + 2, every)
    yield several, case(2, every)
    yield "a learning rate that changes", case(4, 4, rising=uniform(rng, 0.2, 0.4))
    yield "a model that behaves differently in training mode", case(4, 2, dropout=0.5)
    yield "validation batches of different sizes", case(3, 3, validation=(9, 2))
    yield "a validation loss that rises", case(4, 1, truths=(1, 1, 1, 1))
    yield "a validation loss that rises", case(6, 1, truths=(0, 0, 1, 1, 1, 0))


def train_probe(answer, table, epochs, validation, settings):
    steps, every, rising, dropout = settings

    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.table, self.bias = torch.nn.Parameter(table), torch.nn.Parameter(torch.zeros(2))

        def forward(self, ids, padding):
            scale = (1 - dropout * self.training) * (3 + padding.sum(1, keepdim=True))
            return self.table[ids[:, 0]] * scale + self.bias

    model, remaining = Model().eval(), iter(epochs)
    sgd = torch.optim.SGD([{"params": [each]} for each in model.parameters()], 1.0)
    rates = [0.1 * (1 + rising * step) for step in range(steps + 5)]
    pairs = answer(model, sgd, remaining.__next__, validation, steps, rates.__getitem__, every)
    return {
        "steps": [step for step, _ in pairs],
        "validation losses": [float(loss) for _, loss in pairs],
        "the model's final weight matrix": model.table,
        "the model's final bias": model.bias,
    }


def sample_cases(task):
    def cases(rng, hidden):
        rows = [row for row, (words, _) in enumerate(sst2().train) if len(words) >= 8]
        count = 5037 if hidden else 5000  # `predict` must work for any number of texts
        rows = torch.tensor(rows)[torch.randperm(len(rows), generator=rng)[:count]]
        case = {"rows": rows.tolist()}
        if task == "word order":
            seeds = torch.randint(1, 100, (count,), generator=rng)
            shuffles = seeds * torch.randint(2, (count,), generator=rng)
            case |= {"shuffles": shuffles.tolist(), "steps": 300}
        # With the letters exchanged, a sentence is not found in a copy of the data.
        letters = sizes(rng, 26, 97, 122) if hidden else list(range(97, 123))
        yield f"accuracy on {task}", case | {"letters": letters}

    return cases


def fit_probe(answer, rows, letters, shuffles=None, steps=None):
    import random

    from course_lib.datasets.sentences import sst2
    from course_lib.grading.attention_probing import fit_and_predict

    sentences, texts = sst2().train, []
    for number, row in enumerate(rows):
        words = sentences[row][0]
        if shuffles and shuffles[number]:
            order = random.Random(row * 100 + shuffles[number])
            words = [words[0], *order.sample(words[1:-1], len(words) - 2), words[-1]]
        texts.append(" ".join(words).translate(dict(enumerate(letters, start=97))))
    truth = [int(each > 0) for each in shuffles or [sentences[row][1] for row in rows]]
    if steps:
        return fit_and_predict(
            lambda: answer(texts[:4000], truth[:4000], steps),
            lambda predict, _: list(map(int, predict(texts[4000:]))),
        )
    predict = answer(texts[:4000], truth[:4000])
    # A bag of words may cut a long text short, and then it depends on the order.
    short = [text.split() for text in texts[4000:] if len(text.split()) <= 16]
    forwards, backwards = ([" ".join(words[::way]) for words in short] for way in (1, -1))
    moved = [int(a) != int(b) for a, b in zip(predict(forwards), predict(backwards), strict=True)]
    return {
        "predictions": list(map(int, predict(texts[4000:]))),
        "fault": "the labels depend on the order of the words" if sum(moved) > 2 else None,
        "shuffled": None,
    }


def accuracy(found, rows, letters, shuffles=None, steps=None):
    from course_lib.datasets.sentences import sst2
    from course_lib.grading.attention_probing import NOT_FROM_PARAMETERS

    sentences = sst2().train
    truth = [int(each > 0) for each in shuffles or [sentences[row][1] for row in rows]][4000:]

    def share_right(predictions):
        return sum(a == b for a, b in zip(predictions, truth, strict=True)) / len(truth)

    measure = share_right(found["predictions"])
    if measure < 0.6:
        return measure
    is_unmoved = found["shuffled"] and share_right(found["shuffled"]) > max(0.6, measure - 0.05)
    return found["fault"] or (NOT_FROM_PARAMETERS if is_unmoved else measure)


def logistic_regression(texts, labels):
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    return make_pipeline(CountVectorizer(), LogisticRegression()).fit(texts, labels).predict


def repair_cases(rng, hidden):
    vocab_size, max_length = sizes(rng, 1, 20, 30)[0], sizes(rng, 1, 10, 14)[0] + 5 * hidden
    width, depth = (sizes(rng, 1, 6, 12)[0], 3) if hidden else (16, 2)
    settings = [vocab_size, max_length, width, depth]
    reference = solutions["RepairedClassifier"](*settings)
    # With one embedding for all positions, every way of counting them gives the same logits.
    places = normal(rng, width).repeat(max_length, 1)
    state = random_state(rng, reference) | {"places.weight": places}
    reference.load_state_dict(state)
    ids = torch.tensor([sizes(rng, max_length, 0, vocab_size - 1) for _ in range(3)])
    lengths = sizes(rng, 3, 2, max_length - 1)
    padding = torch.arange(max_length) < torch.tensor(lengths)[:, None]
    case = {"settings": settings, "ids": ids, "padding": padding, "state": None}
    count = sum(each.numel() for each in reference.parameters())
    yield "a test of what is trained", case | {"test": "parameters", "_expected": count}
    yield "a test of padding", case | {"test": "padding"}
    logits = reference(ids, padding).detach()
    yield "a test of padding", case | {"test": "rest", "state": state, "_expected": logits}
    yield "a test of word order", case | {"test": "order"}


def repair_probe(answer, settings, ids, padding, state, test):
    from course_lib.grading.probing import backward_pass, load_weights

    model = answer(*settings).eval()
    if test == "parameters":
        return list(backward_pass(model, lambda: model(ids, padding)).values())
    if test == "rest":
        has_the_names = set(state) == set(dict(model.named_parameters()))
        return load_weights(model, state)(ids, padding) if has_the_names else None
    if test == "padding":
        rows = [row[real][None] for row, real in zip(ids, padding, strict=True)]
        return [model(ids, padding), torch.cat([model(row, row >= 0) for row in rows])]
    swapped = ids[:1].repeat(ids.shape[1], 1)  # the last row stays as it is
    for place, row in enumerate(swapped[:-1]):
        row[place : place + 2] = row[place : place + 2].flip(0)
    return model(swapped, swapped >= 0)


def repair_verdict(found, test, _expected=None, **case):
    if test == "parameters" and found[0] != _expected:
        return "an optimizer would not train all the layers of the given model, and only those"
    if test == "parameters" and not found[1]:
        return "a part of the gradient is cut off"
    if test == "padding" and not torch.allclose(*found, atol=1e-5):
        return "a sentence in a padded batch gets other logits than it gets alone"
    if test == "rest" and found is not None and not torch.allclose(found, _expected, atol=1e-4):
        return "the logits differ from those of the given model with its three repairs"
    if test == "order" and not (found[:-1] - found[-1]).abs().amax(dim=1).min() > 2e-6:
        return "exchanging two neighbouring words leaves the logits the same"
    return None


QUESTIONS = [
    question(
        "Vocabulary",
        5,
        {
            "Tokens with the same count must be sorted, not left in the order in which they first"
            " occur.": ("(-counts[token], token)", "-counts[token]"),
            "Convert the text to lower case before you split it.": ("text.lower()", "text"),
            "Each punctuation mark is a token of its own, also in `!!`.": (r"\s]", r"\s]+"),
            "Splitting at white space leaves punctuation attached to the words.": (
                r'r"\w+|[^\w\s]"',
                r'r"\S+"',
            ),
            "A token that occurs exactly `min_count` times is kept.": (
                ">= min_count",
                ">= min_count + (min_count > 1)",
            ),
            "`max_size` includes the two special tokens.": ("[:max_size]", "[: max_size + 2]"),
        },
        [[("for token in self.tokenize(text)]", "for token in tuple(self.tokenize(text))]")]],
        cases=vocabulary_cases,
        probe=vocabulary_probe,
    ),
    question(
        "make_batches",
        5,
        {
            "Pad to the longest sequence of each batch, and no further.": (
                "max(map(len, cut))",
                "max_length",
            ),
            "A real token can have the id 0. Make the mask from the lengths.": (
                "(ids, padding,",
                "(ids, ids != 0,",
            ),
            "Keep the first `max_length` ids, not the last.": ("[:max_length]", "[-max_length:]"),
            "The last batch is kept even when it is smaller.": (
                "return batches",
                "return batches[: len(labels) // batch_size]",
            ),
            "The mask is True at the real tokens.": ("(longest) <", "(longest) >="),
            "Every call needs a new order. Do not set a seed inside the function.": (
                "randperm(len(labels))",
                "randperm(len(labels), generator=torch.Generator())",
            ),
        },
        [
            [
                (
                    "torch.randperm(len(labels))",
                    "torch.tensor(random.sample(range(len(labels)), len(labels)))",
                )
            ]
        ],
        cases=batch_cases,
        probe=batch_probe,
    ),
    question(
        "RelativePositionBias",
        5,
        {
            "The offset is the key's position minus the query's. Yours is the other way round.": (
                "offsets.clamp",
                "(-offsets).clamp",
            ),
            "Left and right are different offsets: do not take the absolute value.": (
                "offsets.clamp",
                "offsets.abs().clamp",
            ),
            "Add `max_distance` to the clipped offset. A negative index counts from the end.": (
                ") + self.max_distance",
                ")",
            ),
            "Start the table with `torch.randn`.": ("torch.randn", "torch.zeros"),
            "The table gets no gradient. It must be an `nn.Parameter`, or inside a layer.": (
                "nn.Parameter(",
                "(",
            ),
        },
        [[("self.table[rows].permute(2, 0, 1)", "F.embedding(rows, self.table).movedim(-1, 0)")]],
        cases=bias_cases,
        probe=bias_probe,
    ),
    question(
        "SelfAttention",
        8,
        {
            "Divide the scores by the square root of `head_width`.": (
                " / math.sqrt(self.head_width)",
                "",
            ),
            "The scale uses the width of one head, not of the model.": (
                "sqrt(self.head_width)",
                "sqrt(x.shape[-1])",
            ),
            "The bias is added after the scaling, and is not scaled itself.": (
                "+ bias",
                "+ bias / math.sqrt(self.head_width)",
            ),
            "Add the position bias to the scores.": (" + bias", ""),
            "Mask the padded keys, which are the last axis of the scores.": (
                "~padding[:, None, None, :], -math.inf",
                "~padding[:, None, :, None], -1e9",
            ),
            "Move the heads' axis back beside the features before you merge them.": (
                ".transpose(1, 2).flatten(2)",
                ".reshape(*x.shape[:2], -1)",
            ),
            "`W_O` needs a transpose too. Where it is square, no error tells you.": (
                "W_O.T",
                "W_O",
            ),
            "The matrices are for `x @ W`, and `nn.Linear` stores the transpose.": (
                "torch.cat([W_Q, W_K, W_V], dim=1).T",
                "torch.cat([W_Q, W_K, W_V])",
            ),
        },
        [SeparateProjections],
        cases=attention_cases,
        probe=attention_probe,
    ),
    question(
        "EncoderBlock",
        6,
        {
            "RMSNorm does not subtract the mean. Is yours a LayerNorm?": (
                "nn.RMSNorm(",
                "nn.LayerNorm(",
            ),
            "The GELU is applied to the gate alone, before the product.": (
                "F.gelu(self.gate(u)) * self.up(u)",
                "F.gelu(self.gate(u) * self.up(u))",
            ),
            "Use the exact GELU, without `approximate`.": (
                "gate(u))",
                'gate(u), approximate="tanh")',
            ),
            "The GELU belongs to `W_gate`, not to `W_up`.": (
                "F.gelu(self.gate(u)) * self.up(u)",
                "F.gelu(self.up(u)) * self.gate(u)",
            ),
            "The residual connection carries `x` as it was before the norm.": (
                "x = x + attended",
                "x = self.first_norm(x) + attended",
            ),
            "`nn.RMSNorm` has a smaller constant by default. Give it `eps=1e-6`.": (", 1e-6", ""),
            "Each sublayer has a norm with a gain of its own.": (
                "u = self.second_norm",
                "u = self.first_norm",
            ),
        },
        [[("x + attended", "x + F.dropout(attended, 0.1, self.training)")]],
        cases=block_cases,
        probe=block_probe,
        tolerance=3e-4,
    ),
    question(
        "Encoder",
        5,
        {
            "Torch does not find modules in a plain list. Use `nn.ModuleList`.": (
                "nn.ModuleList(blocks)",
                "blocks",
            ),
            "A pre-norm encoder ends with one more norm.": ("self.final_norm(x), maps", "x, maps"),
            "Each block reads the output of the block before it.": (
                "block(x,",
                "block(self.tokens(ids),",
            ),
        },
        [[("nn.ModuleList(blocks)", "nn.Sequential(*blocks)"), ("(x), maps", "(x), tuple(maps)")]],
        cases=encoder_cases,
        probe=encoder_probe,
    ),
    question(
        "pool",
        3,
        {
            "Divide by the number of real tokens, not by the padded length.": (
                "real.sum(dim=1).clamp(min=1)",
                "hidden.shape[1]",
            ),
            "Padding that is set to 0 wins the maximum when all real values are negative.": (
                "-math.inf",
                "0",
            ),
            "With no real token, the mean is 0 / 0 and the maximum is minus infinity. Return"
            " zeros.": [(".clamp(min=1)", ""), (".where(real.any(dim=1), 0)", "")],
        },
        [
            lambda hidden, padding: torch.stack(
                [
                    torch.cat([h[p].mean(0), h[p].amax(0)])
                    if p.any()
                    else torch.zeros(2 * h.shape[1])
                    for h, p in zip(hidden, padding, strict=True)
                ]
            )
        ],
        cases=pool_cases,
        probe=pool_probe,
        accepted={
            "masked_fill_(": "It changes only padded positions, which the text does not protect."
        },
    ),
    question(
        "learning_rate_at",
        2,
        {
            "Steps are counted from 1.": ("step / warmup", "(step + 1) / warmup"),
            "The decay must start from `peak`, at step `warmup`.": (
                "min(step / warmup, math.sqrt(warmup / step))",
                "(step / warmup if step <= warmup else step**-0.5)",
            ),
            "The decay follows the square root of the step.": (
                "math.sqrt(warmup / step)",
                "warmup / step",
            ),
        },
        [lambda step, peak, warmup: peak * warmup**0.5 * min(step**-0.5, step * warmup**-1.5)],
        cases=schedule_cases,
    ),
    question(
        "train",
        9,
        {
            "Gradients add up unless you clear them before each backward pass.": (
                "optimizer.zero_grad()",
                "pass",
            ),
            "The first step uses `schedule(1)`.": ("schedule(step)", "schedule(step - 1)"),
            "Switch to evaluation mode before you validate.": ("model.eval()", "pass"),
            "Switch back to training mode after you validate.": ("model.train()", "pass"),
            "A mean of the batches' means gives small batches too much weight.": (
                'reduction="none")',
                'reduction="mean")[None]',
            ),
            "The model ends with its last weights. `state_dict()` does not copy the tensors, so"
            " keep a deep copy of the best one, and load it at the end.": (
                "copy.deepcopy(model.state_dict())",
                "model.state_dict()",
            ),
            "Validate after the last step too.": (" or step == steps", ""),
        },
        [[("history.append((step, loss))", "history += [[step, torch.tensor(loss)]]")]],
        cases=train_cases,
        probe=train_probe,
        accepted={
            "or new_epoch()": "The list is fresh, so it may be emptied.",
            "torch.enable_grad()": "Recording gradients in validation costs only memory.",
            "loss <= lowest": "The text does not say which of two equal losses wins.",
        },
    ),
    solutions.question(
        "fit_bag_of_words",
        4,
        {
            "An accuracy near 0.5 is chance. Do training and prediction use the same vocabulary,"
            " and the same label for each class?": ("score(text, 1) > score(text, 0)", "0")
        },
        [logistic_regression],
        cases=sample_cases("sentiment"),
        probe=fit_probe,
        verdict=accuracy,
        bands={0.6: 0.5, 0.7: 1},
        too_good=0.84,
        off_limits=SST2,
        accepted=dict.fromkeys(
            [
                "off by one",
                "another operator",
                "another comparison",
                "a step left out",
                "+ 11513",
            ],
            "The text allows any bag of words that reaches the accuracy.",
        ),
    ),
    question(
        "fit_transformer",
        12,
        {
            "If your parts pass their checks, look at the settings: is the vocabulary near 150, the"
            " batch size 64, and dropout off? Otherwise, does the position bias reach the scores,"
            " and does the loss fall on a few dozen sentences?": ("steps, batch_size=64", "1")
        },
        [],
        cases=sample_cases("word order"),
        probe=fit_probe,
        verdict=accuracy,
        bands={0.6: 0.5, 0.7: 1},
        max_steps=300,
        seconds=70,
        too_good=0.94,
        off_limits=SST2,
        accepted=dict.fromkeys(
            ["off by one", "another value", "an argument ignored", "a frozen parameter"],
            "The sizes and settings are the student's choice, and these reach the accuracy.",
        )
        | {
            "steps = 300": "The text says that the grader passes this value.",
            "4000 // 10": "The text says that the grader passes 4,000 sentences.",
            "TextClassifier(150": "The vocabulary has at most 150 words.",
            "if False:": "Only part D of the project switches the positions off.",
            "pass  # model.encoder.position_bias": "Only part D of the project runs this line.",
        },
    ),
    question(
        "RepairedClassifier",
        6,
        {
            "Print the names in `named_parameters()`. Which layers are missing?": (
                "nn.ModuleList(",
                "list(",
            ),
            "Which axis of the scores does the mask act on?": ("[:, None, :]", "[:, :, None]"),
            "Print the positions that are looked up for one sentence.": (
                "torch.arange(ids.shape[1])",
                "padding.sum(dim=1, keepdim=True) - 1",
            ),
        },
        [[("torch.arange(ids.shape[1])", "padding.cumsum(dim=1) - 1")]],
        cases=repair_cases,
        probe=repair_probe,
        verdict=repair_verdict,
        accepted={"-2000000000.0": "Any very negative score gives a weight of 0."},
    ),
    Manual(
        name="bug_report",
        points=4,
        rubric="1 point for each fault with a test that would expose it. 1 for why the loss fell.",
    ),
    Manual(
        name="comparison",
        points=3,
        rubric="2 points for four accuracies on the test split. 1 for both curves, with labels.",
    ),
    Manual(
        name="verdict",
        points=5,
        rubric="Mark the reasoning from the student's own figures, not the figures. 1 point each:"
        " sentiment, word order, the curves, the standard error, a sensible next step.",
    ),
    Manual(
        name="ablation",
        points=6,
        rubric="2 points: one thing changes, and the rest is equal. 2: three seeds or more for each"
        " version. 1: every run is plotted, with labels. 1: means and standard deviations.",
    ),
    Manual(
        name="ablation_reading",
        points=5,
        rubric="1 point each: a prediction, the result in figures, a comparison with the variation"
        " between seeds, a mechanism, a limit. A wrong prediction loses nothing.",
    ),
    Manual(
        name="attention_map",
        points=3,
        rubric="1 point for every head of a trained block, 1 for tokens and named axes, 1 for the"
        " plot of the bias.",
    ),
    Manual(name="map_reading", points=4, rubric="The answer must fit the student's own figure."),
]
