"""How project 3 is judged. The references are the master's solutions, and most mistakes edit them.

The cases hold row numbers and never the data, since the visible ones travel in the hand-out.
"""

from functools import partial

import torch

from course_lib.datasets.entities import uner
from course_lib.grading import Manual
from course_lib.grading.authoring import drawn_again, normal, sizes, uniform
from course_lib.grading.solutions import Solutions

solutions = Solutions("project3_bert.ipynb")
FROM_THE_LIBRARY = (
    "course_lib.models.BertForTokenClassification",
    "course_lib.models.lora.add_lora",
    "course_lib.models.lora.LoRALinear",
    "course_lib.training.finetuning.fine_tune",
)
KINDS = ("PER", "ORG", "LOC")
UNER = ("uner", "en_ewt-ud-test.iob2")
with_models = partial(solutions.question, forbidden=FROM_THE_LIBRARY)


def offsets_for(rng, count):
    """With [CLS] and [SEP]. Tokens 2 and 3 are one word, and a space follows each of the others."""
    offsets, begin = [], 0
    for index, length in enumerate(sizes(rng, count, 2, 12), start=1):
        offsets.append([begin, begin + length])
        begin += length + (index != 2)
    return [[0, 0], *offsets, [0, 0]]


def pick(rng, options):
    return options[sizes(rng, 1, 0, len(options) - 1)[0]]


@drawn_again
def tagging_cases(rng, hidden):
    def case(*entities, begin=0, end=0):
        offsets = offsets_for(rng, sizes(rng, 1, 7, 10)[0])
        spans = [[offsets[i][0] + begin, offsets[j][1] + end, kind] for i, j, kind in entities]
        return {"offsets": offsets, "spans": spans}

    yield "an entity of four tokens", case((4, 7, pick(rng, KINDS)))
    yield "entities of other lengths", case((4, 4, "PER"), (6, 7, "LOC"))
    yield "entities of other lengths", case((2, 7, "ORG"))
    yield "entities of other lengths", case()
    yield "an entity at the start of the text", case((1, 1, "LOC"))
    yield "entities that touch", case((1, 2, "PER"), (3, 4, "PER"))
    inside = "a span that begins or ends inside a token"
    yield inside, case((4, 5, "LOC"), begin=1)
    yield inside, case((4, 6, "ORG"), end=-1)
    cut = case((3, 5, "ORG"), (7, 7, "PER"))
    for kept in (4, 5):
        yield "a truncated text", cut | {"offsets": [*cut["offsets"][:kept], [0, 0], [0, 0]]}
    one_letter = {"offsets": [[0, 0], [0, 1], [2, 3], [3, 6], [0, 0]]}
    for spans in ([[0, 1, "PER"], [4, 5, "LOC"]], [[2, 4, "ORG"]]):
        yield "tokens and spans of one character", one_letter | {"spans": spans}


def tagging_probe(answer, offsets, spans):
    return list(answer(list(map(tuple, offsets)), list(map(tuple, spans))))


@drawn_again
def span_cases(rng, hidden):
    def case(tags):
        return {"offsets": offsets_for(rng, len(tags)), "tags": [None, *tags, None]}

    for situation, tags in {
        "valid tags": "S-PER B-LOC I-LOC I-LOC E-LOC O B-ORG E-ORG",
        "entities that touch": "B-PER E-PER B-PER E-PER S-PER S-LOC O",
        "an entity that never ends": "B-PER I-PER O E-PER S-LOC O B-ORG",
        "tags with no beginning": "I-PER E-PER O S-LOC E-LOC O O",
        "a type that changes": "B-PER I-LOC E-PER B-ORG E-LOC S-PER O",
        "two beginnings": "B-PER B-PER E-PER B-LOC S-LOC E-LOC O",
        "random tags": "B-ORG E-LOC E-ORG B-LOC E-LOC I-LOC E-LOC B-PER S-ORG E-PER",
    }.items():
        yield situation, case(tags.split())
    names = ["O", "S-ORG", "B-LOC", "I-LOC", "E-LOC", *["B-ORG", "I-ORG", "E-ORG"] * 2]
    for _ in range(8 if hidden else 3):
        yield "random tags", case([pick(rng, names) for _ in range(11)])


def span_probe(answer, offsets, tags):
    return [list(span) for span in answer(list(map(tuple, offsets)), tags)]


@drawn_again
def viterbi_cases(rng, hidden):
    def case(wishes, length=0, kinds=("PER", "LOC"), scale=1, level=0):
        names = ["O"] + [f"{place}-{kind}" for kind in kinds for place in "BIES"]
        names = [names[i] for i in torch.randperm(len(names), generator=rng)] if length else names
        scores = normal(rng, length or len(wishes), len(names)) * (1 if length else 0.1)
        for row, wish in zip(scores, wishes, strict=False):
            for strength, name in zip((9, 5), wish.split(), strict=False):
                row[names.index(name)] += strength
        return {"scores": scale * scores + level, "names": names}

    yield "likeliest tags that are valid", case(["O", "B-PER", "I-PER", "I-PER", "E-PER", "S-LOC"])
    yield "a beginning that nothing continues", case(["O", "B-PER S-PER", "O", "O"])
    # Near both ends of the scores' range, a mild penalty does not rule an invalid step out.
    yield "a beginning that nothing continues", case(["O", "B-LOC", "O"], scale=190, level=-850)
    yield "a type that changes", case(["B-PER B-LOC", "I-LOC", "E-LOC"])
    for tags in (["E-PER S-PER", "O"], ["I-LOC B-LOC", "E-LOC"]):
        yield "an invalid first tag", case(tags)
    for tags in (["O", "B-LOC S-LOC"], ["B-PER", "I-PER E-PER"], ["B-PER S-LOC"]):
        yield "an invalid last tag", case(tags)
    drawn = "random scores, and the names in another order"
    yield drawn, case([], 200 if hidden else 60)
    yield drawn, case([], 30, KINDS, scale=100)
    yield drawn, case([], 12, KINDS, level=-9)
    yield "no tokens", case([])


@drawn_again
def metric_cases(rng, hidden):
    a, b, c, d = ([begin, begin + 3] for begin in sorted(sizes(rng, 4, 0, 60)))
    people = [[*a, "PER"], [*b, "PER"], [*c, "PER"]]
    near = [[a[0], a[1] - 1, "PER"], [b[0] + 1, b[1], "PER"], people[2]]
    for situation, predicted, true in [
        ("one text and one type", [[people[0], [*d, "PER"]]], [people]),
        ("one text and one type", [near], [people]),
        ("one text and one type", [people[:1]], [people[:1]]),
        ("two types", [[*people[:2], [*c, "LOC"], [*d, "LOC"]]], [[*people, [*d, "LOC"]]]),
        ("the same span in different texts", [people[:2], []], [people[:1], people[1:]]),
        ("the same span in different texts", [[], people, people], [people, people[:1], people]),
        ("a type on one side only", [[people[0], [*d, "ORG"]]], [people]),
        ("a type on one side only", [people[:1]], [[people[0], [*d, "LOC"]]]),
        ("no spans", [[], []], [[], []]),
        ("no spans", [[]], [people]),
    ]:
        yield situation, {"predicted": predicted, "true": true}


def metric_probe(answer, predicted, true):
    sides = ([sorted(map(tuple, spans)) for spans in x] for x in (predicted, true))
    return {name: float(score) for name, score in answer(*sides).items()}


@drawn_again
def head_cases(rng, hidden):
    layers, length, width, outputs = sizes(rng, 4, 7, 12) if hidden else (3, 4, 5, 6)
    for situation, spread, columns, test in [
        ("equal shares", 0, width, "logits"),
        ("different shares", 1, width, "logits"),
        ("fewer or more outputs", 1, outputs, "logits"),
        ("a new head", 0, outputs, "start"),
        ("a backward pass", 1, outputs, "gradient"),
    ]:
        weights = [spread * normal(rng, layers), normal(rng, width, columns), normal(rng, columns)]
        states = normal(rng, layers, 2, length, width)
        yield situation, {"weights": weights, "states": states, "test": test}


def head_probe(answer, weights, states, test):
    from course_lib.grading.probing import backward_pass

    head = answer(len(states), *weights[1].shape).eval()
    if test == "start":
        is_zero = any(p.numel() == len(states) and not p.any() for p in head.parameters())
        return {"whether `a` starts at zero": is_zero}
    head.set_weights(*weights)
    if test == "gradient":
        return backward_pass(head, lambda h: head(tuple(map(torch.clone, h))), hidden_states=states)
    return head(tuple(states))


@drawn_again
def train_cases(rng, hidden):
    def case(counts, steps=3, warmup=1, second_rate=None, dropout=0.0):
        def micro_batch(count):
            ids, labels = (torch.randint(5, (2, 4), generator=rng) for _ in range(2))
            is_labelled = torch.randperm(8, generator=rng).view(2, 4) < count
            return [ids, labels.where(is_labelled, -100)]

        # Each step has one label fewer than the one before, in its first micro-batch.
        batches = [
            [micro_batch(max(counts[0] - step, min(1, counts[0]))), *map(micro_batch, counts[1:])]
            for step in range(steps)
        ]
        settings = [warmup, second_rate, dropout]
        return {"table": normal(rng, 5, 5), "batches": batches, "settings": settings}

    warmup = sizes(rng, 1, 2, 4)[0]
    yield "one micro-batch a step", case([6])
    yield "a warm-up", case([8], steps=sizes(rng, 1, 6, 8)[0], warmup=warmup)
    yield "a warm-up", case([8], steps=warmup, warmup=warmup)
    yield "two groups with different learning rates", case([8], second_rate=uniform(rng, 1, 2))
    yield "micro-batches with different numbers of labels", case([8, 2, 3])
    yield "a micro-batch with no label", case([0, 5])
    yield "a micro-batch with no label", case([2, 0])
    yield "a model that arrives in evaluation mode", case([8], dropout=0.5)


def train_probe(answer, table, batches, settings):
    warmup, second_rate, dropout = settings

    class Model(torch.nn.Module):
        is_waiting, was_in_time = False, True

        def __init__(self):
            super().__init__()
            self.table, self.bias = torch.nn.Parameter(table), torch.nn.Parameter(torch.zeros(5))

        def forward(self, input_ids, attention_mask):
            logits = (3 * self.table[input_ids] + self.bias) * (1 - dropout * self.training)
            if logits.requires_grad:
                self.was_in_time &= not self.is_waiting
                self.is_waiting = bool(attention_mask.any())
                logits.register_hook(lambda _: setattr(self, "is_waiting", False))
            return logits

    model = Model().eval()
    groups = [{"params": [model.table]}, {"params": [model.bias], "lr": second_rate}]
    sgd = torch.optim.SGD(groups if second_rate else model.parameters(), 0.2)
    steps = [
        [({"attention_mask": (y >= 0).any().expand_as(x), "input_ids": x}, y) for x, y in step]
        for step in batches
    ]
    return {
        "losses": [float(loss) for loss in answer(model, sgd, steps, warmup)],
        "the final weight matrix": model.table,
        "the final bias": model.bias,
        "whether each `backward` comes before the next micro-batch": model.was_in_time,
    }


@drawn_again
def lora_cases(rng, hidden):
    rank, alpha = (sizes(rng, 1, 3, 5)[0], sizes(rng, 1, 7, 12)[0]) if hidden else (2, 6)
    for situation, test in {
        "new adapters": "start",
        "a count of the trainable parameters": "count",
        "a training step": "learn",
        "a backward pass after some training": "gradient",
        "a larger alpha": "scale",
        "merging": "merge",
    }.items():
        yield situation, {"x": normal(rng, 2, 4, 6), "rank": rank, "alpha": alpha, "test": test}


def lora_probe(answer, x, rank, alpha, test):
    from collections import OrderedDict

    from course_lib.grading.probing import backward_pass

    def named(**layers):
        return torch.nn.Sequential(OrderedDict(layers))

    def build():
        torch.manual_seed(0)
        linear = torch.nn.Linear
        inner = named(query=linear(6, 9), value=linear(9, 6, False), query_2=linear(6, 6))
        others = named(key_value=linear(6, 6), value=torch.nn.LayerNorm(6))
        return named(block=named(inner=inner), query=others, value=linear(6, 6), out=linear(6, 3))

    def adapted(targets):
        made = build().eval()
        adapters = answer(made, targets, rank, alpha)
        return made.eval(), adapters, [p for p in made.parameters() if p.requires_grad]

    targets = ["out"] if test == "scale" else ["query", "value"]
    plain, (model, adapters, trainable) = build(), adapted(targets)
    if test == "count":
        return {"the number of trainable parameters": sum(p.numel() for p in trainable)}
    if test == "start":
        return {"the change in the output": model(x) - plain(x)}
    if test == "learn":
        model(x).square().sum().backward()
        return {"whether an adapter gets a gradient": any(p.grad.any() for p in trainable)}
    if test == "scale":
        for parameter in trainable:
            parameter.data.fill_(0.5)
        return {"the output when A and B are all 0.5": model(x)}
    for parameter in trainable:
        parameter.data.normal_(std=0.3)
    if test == "gradient":
        return backward_pass(model, lambda: model(x))
    before = model(x)
    adapters.merge()
    return {
        "the list of keys": sorted(model.state_dict()),
        "the change in the output": model(x) - before,
    }


FREE_SETTINGS = dict.fromkeys(
    ["off by one", "an argument ignored"],
    "The batches and settings are the student's choice, and these reach the F1.",
) | {"steps = 300": "The text says that the grader passes this value."}
FREE_DESIGN = dict.fromkeys(
    [
        "another value",
        "another operator",
        "another comparison",
        "another function",
        "a step left out",
        "a statement removed",
    ],
    "The text leaves the batches, the schedule and the decoding free, and these reach the F1.",
) | {"the visible case's constant": "The text fixes the tags and the number of examples."}


def sample_cases(rng, hidden):
    data = uner()
    seen, unseen = (torch.randperm(len(part), generator=rng) for part in (data.train, data.test))
    yield "F1 on new texts", {"seen": seen[:1500].tolist(), "unseen": unseen[:1200].tolist()}


def fit_probe(answer, seen, unseen, lora=False):
    from course_lib.datasets import entities
    from course_lib.grading.attention_probing import fit_and_predict
    from course_lib.pretrained import hub

    name, sentences = "google/bert_uncased_L-2_H-128_A-2", entities.uner()
    bert = hub.quiet_transformers().AutoModel.from_pretrained(hub.locate(name))
    before = [(p, p.detach().clone()) for p in bert.parameters()]
    given = entities.with_spans([sentences.train[row] for row in seen])

    texts, counts = [" ".join(sentences.test[row][0]) for row in unseen], []

    def spans_of(predict, count):
        if not counts:  # a loop over batches often fails on one text, or on a full last batch
            counts.extend(len(predict(texts[:n])) for n in (1, 64))
        guesses = predict(texts[:count])
        return [[[int(a), int(b), kind] for a, b, kind in each] for each in guesses]

    found = fit_and_predict(
        lambda: answer(bert, hub.load_tokenizer(name), given, 300), spans_of, 200
    )
    return found | {
        "counts": counts,
        "trainable": sum(p.numel() for p in bert.parameters() if p.requires_grad),
        "changed": any(not torch.equal(*pair) for pair in before),
    }


def micro_f1(found, seen, unseen, lora=False):
    from course_lib.datasets import entities
    from course_lib.grading.attention_probing import NOT_FROM_PARAMETERS

    if found["counts"] != [1, 64]:
        return "`predict` does not give one list of spans for each text"
    if lora and found["changed"]:
        return "the encoder's own weights have changed"
    if lora and not 0 < found["trainable"] <= 40_000:
        return f"the encoder has {found['trainable']:,} trainable parameters, not 1 to 40,000"
    truth = entities.with_spans(entities.uner().test)

    def f1(guesses, rows):
        pairs = [(set(map(tuple, a)), set(truth[i][1])) for a, i in zip(guesses, rows, strict=True)]
        return 2 * sum(len(a & b) for a, b in pairs) / sum(len(a) + len(b) for a, b in pairs)

    measure, few = f1(found["predictions"], unseen), unseen[:200]
    if measure < 0.15:
        return measure
    usual = f1(found["predictions"][:200], few)
    is_unmoved = found["shuffled"] and f1(found["shuffled"], few) > 0.9 * usual
    return found["fault"] or (NOT_FROM_PARAMETERS if is_unmoved else measure)


@drawn_again
def error_cases(rng, hidden):
    shift = sizes(rng, 1, 0, 30)[0]
    true = [[0, 5, "PER"], [10, 20, "ORG"], [30, 35, "LOC"]]
    for situation, predicted, kept in [
        ("right, missed and spurious entities", [[0, 5, "PER"], [40, 44, "PER"]], 3),
        ("right, missed and spurious entities", [], 3),
        ("right, missed and spurious entities", [[0, 5, "PER"]], 0),
        ("a wrong type", [[0, 5, "LOC"], [10, 20, "ORG"], [30, 35, "LOC"]], 3),
        ("wrong boundaries", [[0, 5, "PER"], [10, 14, "ORG"], [15, 20, "PER"], [30, 35, "LOC"]], 3),
        ("wrong boundaries", [[4, 11, "LOC"], [12, 13, "ORG"], [25, 40, "PER"]], 3),
        ("wrong boundaries", [[4, 6, "PER"], [29, 31, "LOC"]], 3),
        ("spans that touch without sharing a character", [[5, 10, "PER"]], 3),
    ]:
        sides = ([[a + shift, b + shift, k] for a, b, k in x] for x in (predicted, true[:kept]))
        yield situation, dict(zip(("predicted", "true"), sides, strict=True))


def error_probe(answer, predicted, true):
    return dict(answer(list(map(tuple, predicted)), list(map(tuple, true))))


NO_LEARNING = (
    "An F1 near 0 often means that every tag is O. Does the training loss fall? Does"
    " `spans_from(offsets, tags_for(offsets, spans))` give a training text's spans back?"
)
QUESTIONS = [
    solutions.question(
        "tags_for",
        7,
        {
            "An entity of one token is `S-`.": ('"S" if', '"B" if'),
            "A special token has the offsets (0, 0). The first real token begins at 0 too.": (
                "right > 0",
                "_ > 0",
            ),
            "`end` is excluded, so a token that begins at `end` is outside.": (
                "left < end and right > begin",
                "left <= end and right >= begin and right",
            ),
            "A token belongs to a span if they share any character, not only if it lies inside.": (
                "left < end and right > begin",
                "left >= begin and 0 < right <= end",
            ),
        },
        [[("left < end and right > begin", "max(left, begin) < min(right, end)")]],
        cases=tagging_cases,
        probe=tagging_probe,
    ),
    solutions.question(
        "spans_from",
        6,
        {
            "A run whose type changes gives no span.": ("opened[1] != kind", "not kind"),
            "An `O` ends a run that has had no `E-`.": (
                "opened[1] != kind",
                "kind and opened[1] != kind",
            ),
            "A new `B-` or `S-` drops the run before it.": (
                "opened = left, kind",
                "opened = opened or (left, kind)",
            ),
            "After an entity has ended, an `E-` continues nothing.": (
                "opened[1]))\n            opened = None",
                "opened[1]))",
            ),
        },
        [[("(opened[0], right, opened[1])", "[opened[0], right, kind]")]],
        cases=span_cases,
        probe=span_probe,
    ),
    solutions.question(
        "viterbi",
        9,
        {
            "Inside an entity the type must stay the same.": (" and after[2:] == before[2:]", ""),
            "The first tag cannot be `I-` or `E-`.": ('may_follow("O", name)', "True"),
            "The last tag cannot be `B-` or `I-`.": ('may_follow(name, "O")', "True"),
            "The path is found from the end, so reverse it.": ("reversed(path)", "path"),
        },
        [[("best = best + row", "best = best + row.log_softmax(0)")]],
        cases=viterbi_cases,
        accepted={"0.1, -math.inf": "It adds the same number to the sum of every valid sequence."},
    ),
    solutions.question(
        "f1_scores",
        6,
        {
            "A span is right only in its own text.": ("(number, *span)", "span"),
            "Micro F1 adds up the counts of all types first.": (
                '"micro": micro',
                '"micro": sum(by_type.values()) / max(1, len(by_type))',
            ),
            "A type that is only predicted has an F1 of 0, and counts in the mean.": (
                "in sorted(total)",
                "in {e[-1] for e in gold}",
            ),
        },
        [[("sorted(total)", "reversed(total)")]],
        cases=metric_cases,
        probe=metric_probe,
        accepted={
            "max(2, total": "With one span in all, none is right, so the result is 0 either way."
        },
    ),
    with_models(
        "MixtureHead",
        6,
        {
            "The shares are the softmax of `a`.": (".softmax(dim=0)", ""),
            "`W` is square here, so a missing transpose raises no error.": ("W.T", "W"),
            "`a` must be an `nn.Parameter`.": ("nn.Parameter(", "("),
        },
        [
            [
                (
                    "torch.stack(hidden_states, dim=-1)",
                    "F.dropout(torch.stack(hidden_states, -1), 0.1, self.training)",
                )
            ]
        ],
        cases=head_cases,
        probe=head_probe,
    ),
    with_models(
        "train",
        10,
        {
            "A mean of the micro-batches' means weighs their tokens unequally. Divide each sum by"
            " the labels of the whole step.": (
                '"sum") / labelled',
                '"mean") / len(micro_batches)',
            ),
            "Clear the gradients once a step, not for each micro-batch.": (
                "loss.backward()",
                "optimizer.zero_grad(), loss.backward()",
            ),
            "Keep each group's first learning rate. Yours multiplies the last step's again.": (
                "= peak * min",
                "*= min",
            ),
            "Each group has its own peak learning rate.": ("= peak * min", "= peaks[0] * min"),
            "Switch to training mode. `from_pretrained` returns a model in evaluation mode.": (
                "model.train()",
                "pass",
            ),
        },
        [[("model(**inputs).mT, labels", "model(**inputs).flatten(0, 1), labels.flatten()")]],
        cases=train_cases,
        probe=train_probe,
    ),
    with_models(
        "fit_ner",
        12,
        {NO_LEARNING: ("steps).predict", "1).predict")},
        cases=sample_cases,
        probe=fit_probe,
        verdict=micro_f1,
        bands={0.2: 0.5, 0.35: 1},
        accepted=FREE_SETTINGS | FREE_DESIGN,
        max_steps=300,
        seconds=50,
        too_good=0.65,
        off_limits=UNER,
    ),
    with_models(
        "LoRA",
        8,
        {
            "B must start at zero, so that the output is unchanged.": ("nn.init.zeros_(", "("),
            "With A and B both at zero, neither gets a gradient.": (
                "nn.init.zeros_(self.up.weight)",
                "nn.init.zeros_(self.up.weight), nn.init.zeros_(self.down.weight)",
            ),
            "Freeze the whole model, also the layers that get no adapter.": (
                ".requires_grad_(False)",
                "",
            ),
            "Compare the whole last part of the name: `query_2` is not `query`.": (
                'name.split(".")[-1] in targets',
                "any(target in name for target in targets)",
            ),
            "The scale is alpha / rank.": ("alpha / rank", "alpha"),
            "The merged update needs the scale too.": ("each.scale * ", ""),
        },
        [[("self.down(x)", "self.down(F.dropout(x, 0.1, self.training))")]],
        cases=lora_cases,
        probe=lora_probe,
    ),
    with_models(
        "fit_ner_lora",
        6,
        {NO_LEARNING: ("steps, rate=5e-3", "1, rate=5e-3")},
        cases=lambda rng, hidden: [
            (s, case | {"lora": True}) for s, case in sample_cases(rng, hidden)
        ],
        probe=fit_probe,
        verdict=micro_f1,
        bands={0.15: 0.5, 0.3: 1},
        accepted=FREE_SETTINGS,
        max_steps=300,
        seconds=50,
        too_good=0.65,
        off_limits=UNER,
    ),
    solutions.question(
        "error_kinds",
        5,
        {
            "`end` is excluded, so spans that only touch share no character.": (" < ", " <= "),
            "A true span that a prediction overlaps is not missed, even if that one is wrong.": (
                "not touches(span, predicted)",
                "span not in predicted",
            ),
            "The same place with another type is a `type` error.": (
                "true, same_place,",
                "true, False,",
            ),
        },
        [
            [
                (
                    "span[0] < other[1] and other[0] < span[1]",
                    "{*range(*span[:2])} & {*range(*other[:2])}",
                )
            ]
        ],
        cases=error_cases,
        probe=error_probe,
    ),
    Manual(
        name="comparison",
        points=6,
        rubric="2 points: three models, otherwise equal. 1: learning rates chosen on validation."
        " 2: parameters, and test scores with and without Viterbi. 1: the labelled plot.",
    ),
    Manual(
        name="comparison_reading", points=5, rubric="Mark the reasoning from their own figures."
    ),
    Manual(
        name="errors",
        points=4,
        rubric="1 point each: the validation set is used; five totals; two recalls; ten texts.",
    ),
    Manual(
        name="errors_reading",
        points=5,
        rubric="2 points: three causes with examples. 1 each: the labels, the recalls, a change.",
    ),
    Manual(name="mixture", points=2, rubric="1 point for each curve, with labelled axes."),
    Manual(name="mixture_reading", points=3, rubric="It must fit the student's own figure."),
]
