"""Sentences with parts of speech and syntax: UD English EWT, and its stand-in."""

import random
from dataclasses import dataclass

from course_lib.datasets.download import fetch
from course_lib.datasets.splits import Splits

TAGS = (
    "ADJ", "ADP", "ADV", "AUX", "CCONJ", "DET", "INTJ", "NOUN", "NUM",
    "PART", "PRON", "PROPN", "PUNCT", "SCONJ", "SYM", "VERB", "X",
)  # fmt: skip


@dataclass(frozen=True)
class Sentence:
    words: list[str]
    tags: list[int]
    governors: list[int]  # the place of the word that each depends on; -1 for the root
    relations: list[str]


def parse(conllu: str) -> list[Sentence]:
    sentences = []
    for block in conllu.strip().split("\n\n"):
        lines = [line.split("\t") for line in block.split("\n")]
        rows = [line for line in lines if line[0].isdecimal()]  # not comments, "3-4" or "8.1"
        words, tags, governors, relations = ([row[i] for row in rows] for i in (1, 3, 6, 7))
        places = [int(governor) - 1 for governor in governors]
        sentences.append(Sentence(words, [TAGS.index(tag) for tag in tags], places, relations))
    return sentences


def ewt() -> Splits[list[Sentence]]:
    files = [fetch(f"ud_english_ewt/en_ewt-ud-{part}.conllu") for part in ("train", "dev", "test")]
    train, validation, test = (parse(file.read_text(encoding="utf-8")) for file in files)
    return Splits("UD English EWT", train, validation, test, TAGS)


def small_grammar() -> Splits[list[Sentence]]:
    """Generated sentences in which the same words serve as nouns and as verbs."""
    rng = random.Random(0)
    either = ["books", "plants", "watches", "ships", "marks", "files"]
    slots = [  # choices, tag, governor, relation
        (["the", "some", "these"], "DET", 2, "det"),
        (["old", "small", "unremarkable"], "ADJ", 2, "amod"),
        (either, "NOUN", 3, "nsubj"),
        ([word.removesuffix("s") for word in either] + either, "VERB", -1, "root"),
        (["the", "some"], "DET", 5, "det"),
        (either, "NOUN", 3, "obj"),
        (["in", "near"], "ADP", 7, "case"),
        (["town", "winter"], "NOUN", 3, "obl"),
        (["."], "PUNCT", 3, "punct"),
    ]
    tags, governors = [TAGS.index(slot[1]) for slot in slots], [slot[2] for slot in slots]
    sentences = [
        Sentence([rng.choice(slot[0]) for slot in slots], tags, governors, [s[3] for s in slots])
        for _ in range(800)
    ]
    parts = sentences[200:], sentences[:100], sentences[100:200]
    return Splits("a generated grammar", *parts, TAGS, stand_in=True)
