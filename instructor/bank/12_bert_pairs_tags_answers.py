"""Exam questions on tagging, pairs of texts and extractive answers."""

from course_lib.exams import Fault, Number, Problem, find_the_fault, numbers, question, table


def as_tags(entities):
    tags = ["O"] * 10
    for start, size, kind in entities:
        tags[start : start + size] = [f"B-{kind}"] + [f"I-{kind}"] * (size - 1)
    return tags


@question(minutes=5)
def entity_f1_from_tags(rng):
    truth = [(start, rng.randint(1, 2), rng.choice(["PER", "LOC"])) for start in (0, 3, 5, 8)]
    truth = sorted(rng.sample(truth, rng.randint(3, 4)))
    predicted = []
    for index, (start, size, kind) in enumerate(rng.sample(truth, len(truth))):
        variants = [[(start, size, kind)], [(start, 3 - size, kind)], [(start, size, "ORG")], []]
        variants.append([(start, 1, kind), (start + 1, 1, kind)])
        predicted += variants[0 if index == 0 else rng.randrange(index == 1, 5)]
    right = len(set(truth) & set(predicted))
    tags, true_tags = as_tags(predicted), as_tags(truth)
    same = sum(a == b for a, b in zip(tags, true_tags, strict=True))
    return Problem(
        [
            "A model tags the named entities in a sentence of ten words.",
            table({"word": range(10), "true": true_tags, "model": tags}),
        ],
        [
            Number("What is its accuracy on the words' tags?", same / 10, 1, 2),
            Number(
                "What is its entity-level F1, over all types together?",
                2 * right / (len(truth) + len(predicted)),
                2,
                2,
            ),
        ],
        f"""{same} of the ten tags are right. An entity is right only if its start, its end and its
        type are all right. The precision is {right}/{len(predicted)}, and the recall is
        {right}/{len(truth)}. Their harmonic mean is {2 * right}/{len(truth) + len(predicted)}.""",
        given={"truth": true_tags, "predicted": tags},
    )


@question(minutes=5)
def best_span_by_hand(rng):
    while True:
        start, end, longest = rng.sample(range(10), 6), rng.sample(range(10), 6), rng.randint(2, 3)
        spans = [(start[i] + end[j], i, j) for i in range(6) for j in range(i, min(6, i + longest))]
        (score, i, j), (second, _, _), *_ = sorted(spans, reverse=True)
        if second < score < max(start) + max(end):
            break
    return Problem(
        [
            f"""A model for extractive question answering gives these logits for a passage. An
            answer has at least 1 and at most {longest} tokens, and it includes its end token.""",
            table({"token": range(6), "start logit": start, "end logit": end}),
        ],
        [
            Number("At which token does the best valid answer start?", i),
            Number("At which token does the best valid answer end?", j),
        ],
        f"""A span's score is its start logit plus its end logit. The two largest logits do not form
        a valid span. The best valid span runs from {i} to {j}, with {start[i]} + {end[j]}.""",
        given={"start": start, "end": end, "longest": longest},
    )


@question(minutes=4)
def passes_for_retrieval(rng):
    passages, questions = 1000 * rng.randint(2, 9), 10 * rng.randint(2, 9)
    k = rng.choice([5, 10, 20, 50])
    return Problem(
        f"""We must find the best of {passages} passages for each of {questions} questions. Nothing
        has been computed yet. Count one *pass* for each text, or pair of texts, that an encoder
        reads. Reuse every result that can be reused.""",
        [
            Number("How many passes does a cross-encoder alone need?", passages * questions),
            Number(
                f"A bi-encoder retrieves the best {k} passages for each question, and a"
                " cross-encoder"
                " reranks those. How many passes do both need together?",
                passages + questions + k * questions,
                2,
            ),
        ],
        f"""A cross-encoder reads every pair: {passages} × {questions}. A bi-encoder reads each text
        once, which is {passages} + {questions} passes, and then compares vectors. Reranking adds
        {k} × {questions} pairs.""",
        given={"passages": passages, "questions": questions, "k": k},
    )


@question(minutes=5)
def cosine_against_dot_product(rng):
    shapes = {(1, 2, 2): 3, (0, 3, 4): 5, (2, 4, 4): 6, (0, 6, 8): 10, (2, 3, 6): 7}
    query = rng.sample([1, 2, 2], 3)
    while True:
        chosen = rng.sample(list(shapes), 3)
        passages = [rng.sample(shape, 3) for shape in chosen]
        dots = [sum(a * b for a, b in zip(query, p, strict=True)) for p in passages]
        cosines = [dot / 3 / shapes[shape] for dot, shape in zip(dots, chosen, strict=True)]
        best = cosines.index(max(cosines))
        if dots[best] < max(dots) and sorted(cosines)[1] + 0.03 < cosines[best] < 0.999:
            break
    return Problem(
        [
            f"A bi-encoder embeds a question as {numbers(query)}, and three passages as below.",
            table({"passage": range(3), "embedding": map(numbers, passages)}),
        ],
        [
            Number("Which passage has the highest cosine similarity with the question?", best),
            Number("What is the highest cosine similarity?", cosines[best], 2, 2),
        ],
        f"""The dot products are {numbers(dots)}. We divide each by the question's length 3, and by
        the passage's length: {numbers(shapes[shape] for shape in chosen)}. The largest dot product
        belongs to another passage, only because its vector is longer.""",
        given={"query": query, "passages": passages},
    )


@question(minutes=5)
def fault_in_aligning_tags(rng):
    code = """
    def align(word_ids, tags):  # word_ids has each token's word number, or None for [CLS], [SEP]
        labels, previous = [], None
        for word in word_ids:
            is_special = word is None
            continues = word == previous
            labels.append(-100 if is_special or continues else tags[word])
            previous = word
        return labels
    """
    faults = [
        Fault("[], None", "[-100], None", "All labels are shifted by one token."),
        Fault("word is None", "not word", "Word 0 is taken for a special token."),
        Fault(
            "word == previous", "word != previous", "It labels the later subwords, not the first."
        ),
        Fault("(-100 if", "(0 if", "Special tokens and later subwords are trained as tag 0."),
        Fault("tags[word]", "tags[word - 1]", "Each word gets the tag of the word before it."),
        Fault("previous = word", "previous = None", "Every subword of a word is labelled."),
    ]
    purpose = """This function should give one label to each token. The first subword of a word gets
        the word's tag. All other tokens get −100, which the loss ignores. Words count from 0."""
    return find_the_fault(rng, purpose, code, faults)
