"""Exam questions on the encoder-decoder, subword tokens, beam search and BLEU."""

from collections import Counter
from itertools import pairwise

from course_lib.exams import Choice, Fault, Number, Problem, find_the_fault, question, table


def ranked_pairs(counts):
    pairs = Counter()
    for word, count in counts.items():
        for pair in pairwise(word):
            pairs["".join(pair)] += count
    return pairs.most_common()


@question(minutes=6)
def first_merge_of_bpe(rng):
    while True:
        words = rng.sample(["low", "slow", "lot", "tow", "old", "told", "sold", "slot", "owl"], 4)
        counts = dict(zip(words, rng.sample(range(2, 10), 4), strict=True))
        (best, count), (_, second), *_ = ranked = ranked_pairs(counts)
        if count > second and len(ranked) > 3:
            break
    total = sum(len(word) * n for word, n in counts.items())
    return Problem(
        [
            """We train byte-pair encoding (BPE) on these words. At first each letter is a token.
            There is no marker for the end of a word, and no pair crosses from one word to
            another.""",
            table({"word": counts, "occurrences": counts.values()}),
        ],
        [
            Choice("Which pair is merged first?", best, [pair for pair, _ in ranked[1:4]]),
            Number(
                "How many tokens does the whole text have after the first merge?", total - count, 2
            ),
        ],
        f"""Each pair counts as often as its word occurs. The commonest pair is *{best}*, with
        {count}. The text has {total} letters, and each merged pair saves one token.""",
        given={"counts": counts},
    )


@question(minutes=6)
def beam_search_by_hand(rng):
    while True:
        first = rng.sample([5, 4, 1], 3)
        options = [(5, 3, 2), (4, 4, 2), (6, 3, 1), (7, 2, 1), (8, 1, 1), (9, 1, 0), (4, 3, 3)]
        second = [rng.sample(rng.choice(options), 3) for _ in first]
        ends = [p * max(row) for p, row in zip(first, second, strict=True)]
        greedy, other = ends[first.index(5)], ends[first.index(4)]
        if other > greedy or rng.random() < 0.1:
            break
    rows = {"at the start": first} | {
        f"after {x}": row for x, row in zip("ABC", second, strict=True)
    }
    return Problem(
        [
            """A decoder writes exactly two tokens. The table gives its probabilities for the next
            token.""",
            table(
                {"next token": "ABC"} | {name: [p / 10 for p in row] for name, row in rows.items()}
            ),
        ],
        [
            Number("What is the probability of greedy decoding's output?", greedy / 100, 1, 3),
            Number(
                "What is the probability of the output of beam search with two beams?",
                max(greedy, other) / 100,
                2,
                3,
            ),
        ],
        f"""Greedy decoding takes {"ABC"[first.index(5)]} and then the likeliest next token, for
        {greedy / 100:g}. Beam search also keeps {"ABC"[first.index(4)]}, whose best continuation
        gives {other / 100:g}. It returns the better of the two.""",
        given={"first": first, "second": second},
    )


@question(minutes=6)
def precisions_of_bleu(rng):
    reference = [
        "the",
        rng.choice(["dog", "boy"]),
        "is",
        "on",
        "the",
        rng.choice(["road", "beach"]),
    ]
    output = list(reference)
    for place in rng.sample(range(6), 2):
        output[place] = rng.choice(["the", "the", "on", "a", "is"])
    output += rng.sample(["the", "now", "on"], rng.randint(0, 2))
    words = (Counter(output) & Counter(reference)).total()
    pairs = (Counter(pairwise(output)) & Counter(pairwise(reference))).total()
    return Problem(
        [f"The reference is *{' '.join(reference)}*.", f"A model writes *{' '.join(output)}*."],
        [
            Number("What is BLEU's clipped precision for single words?", words / len(output), 1, 2),
            Number(
                "What is BLEU's clipped precision for bigrams?", pairs / (len(output) - 1), 2, 2
            ),
        ],
        f"""A word or bigram counts at most as often as the reference has it. Of the output's
        {len(output)} words, {words} count. Of its {len(output) - 1} bigrams, {pairs} count.""",
        given={"reference": reference, "output": output},
    )


@question(minutes=6)
def label_smoothing_by_hand(rng):
    bits = rng.choice([[1, 2, 3, 3], [1, 2, 3, 4, 4], [2, 2, 2, 3, 3], [1, 3, 3, 3, 3]])
    bits, size = rng.sample(bits, len(bits)), len(bits)
    target, smoothing = rng.randrange(size), rng.choice([0.1, 0.2, 0.4])
    loss = (1 - smoothing) * bits[target] + smoothing * sum(bits) / size
    return Problem(
        [
            f"""A vocabulary has {size} tokens, and the correct one is {"ABCDE"[target]}. Label
            smoothing takes {smoothing} of the target's probability, and spreads it evenly over all
            tokens, including the correct one. The model predicts these probabilities.""",
            table({"token": "ABCDE"[:size], "probability": [f"1/{2**bit}" for bit in bits]}),
        ],
        [
            Number(r"The loss is $c \ln 2$. What is $c$?", loss, 2, 2),
            Number(
                "Which probability would a model with the smallest possible loss give to"
                " the correct"
                " token?",
                1 - smoothing + smoothing / size,
                1,
                3,
            ),
        ],
        f"""The loss is {1 - smoothing:g} times the correct token's loss, plus {smoothing} times the
        mean loss of all tokens: {1 - smoothing:g} × {bits[target]} + {smoothing} ×
        {sum(bits)}/{size}. A cross-entropy is smallest when the prediction equals the target, which
        gives the correct token {1 - smoothing:g} + {smoothing}/{size}.""",
        given={"bits": bits, "target": target, "smoothing": smoothing},
    )


@question(minutes=5)
def fault_in_cross_attention(rng):
    code = """
    def cross_attention(target, source, real, Wq, Wk, Wv):
        # target (from the decoder) and source (from the encoder) are (length, width)
        q = target @ Wq
        k = source @ Wk
        v = source @ Wv
        scores = q @ k.mT / q.shape[-1] ** 0.5
        allowed = real[None, :]  # real is (source length,), and False at the padding
        scores = scores.masked_fill(~allowed, -torch.inf)
        return scores.softmax(dim=-1) @ v
    """
    faults = [
        Fault("target @ Wq", "source @ Wq", "The output ignores the target."),
        Fault("source @ Wk", "target @ Wk", "The keys must come from the source."),
        Fault("source @ Wv", "target @ Wv", "No information from the source reaches the output."),
        Fault("real[None, :]", "real.expand_as(scores).tril()", "A causal mask hides the source."),
        Fault("real[None, :]", "real[:, None]", "The mask hides queries in place of keys."),
        Fault("dim=-1", "dim=0", "The weights sum to 1 over the target, and not over the source."),
    ]
    purpose = "This function should be one head of cross-attention, for one pair of sentences."
    return find_the_fault(rng, purpose, code, faults)
