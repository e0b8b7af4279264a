"""Pairs of sentences scored for similarity from 0 to 5: STS-B, and its stand-in."""

import csv
import random

from course_lib.datasets.download import fetch
from course_lib.datasets.sentences import docstrings
from course_lib.datasets.splits import Splits

Pairs = list[tuple[str, str, float]]


def stsb() -> Splits[Pairs]:
    def read(part: str) -> Pairs:
        with fetch(f"stsb/stsb-en-{part}.csv").open(encoding="utf-8", newline="") as file:
            return [(first, second, float(score)) for first, second, score in csv.reader(file)]

    return Splits("STS-B", read("train"), read("dev"), read("test"))


def garbled_docstrings() -> Splits[Pairs]:
    """A sentence beside a copy with some words replaced, scored by the share that is left."""
    rng, source = random.Random(0), docstrings()
    words = [word for sentence, _ in source.train for word in sentence]

    def pair(sentence: list[str]) -> tuple[str, str, float]:
        share = rng.random()
        copy = [word if rng.random() < share else rng.choice(words) for word in sentence]
        kept = sum(a == b for a, b in zip(sentence, copy, strict=True))
        return " ".join(sentence), " ".join(copy), 5 * kept / len(sentence)

    parts = (source.train, source.validation, source.test or [])
    train, validation, test = ([pair(sentence) for sentence, _ in part] for part in parts)
    return Splits("garbled docstrings", train, validation, test, stand_in=True)
