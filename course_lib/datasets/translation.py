"""English-German sentence pairs: Multi30k, and a small grammar that stands in for it."""

import gzip
import random

from course_lib.datasets.download import fetch
from course_lib.datasets.splits import Splits

Pairs = list[tuple[str, str]]  # (English, German)


def read_sentences(file: str) -> list[str]:
    """Read one of Multi30k's gzipped files, which have a sentence on each line."""
    text = gzip.decompress(fetch(file).read_bytes()).decode("utf-8")
    return [" ".join(line.split()) for line in text.rstrip("\n").split("\n")]


def multi30k() -> Splits[Pairs]:
    def read(split: str) -> Pairs:
        english, german = (read_sentences(f"multi30k/{split}.{code}.gz") for code in ("en", "de"))
        pairs = zip(english, german, strict=True)
        return [pair for pair in pairs if pair[1] != "@@"]  # two translations are missing

    return Splits("Multi30k", read("train"), read("val"), read("test_2016_flickr"))


NOUNS = [
    ("man", "Mann", "m"), ("dog", "Hund", "m"), ("teacher", "Lehrer", "m"), ("bird", "Vogel", "m"),
    ("woman", "Frau", "f"), ("cat", "Katze", "f"), ("cow", "Kuh", "f"), ("goat", "Ziege", "f"),
    ("child", "Kind", "n"), ("horse", "Pferd", "n"), ("girl", "Mädchen", "n"),
    ("sheep", "Schaf", "n"),
]  # fmt: skip
ADJECTIVES = [("small", "klein"), ("young", "jung"), ("tired", "müd"), ("happy", "fröhlich")]
VERBS = [("sees", "sieht"), ("holds", "hält"), ("carries", "trägt"), ("finds", "findet")]
# By gender: the forms for a subject (nominative) and for an object (accusative).
DEFINITE = {"m": ("der", "den"), "f": ("die", "die"), "n": ("das", "das")}
INDEFINITE = {"m": ("ein", "einen"), "f": ("eine", "eine"), "n": ("ein", "ein")}
ENDING_AFTER_DEFINITE = {"m": ("e", "en"), "f": ("e", "e"), "n": ("e", "e")}
ENDING_AFTER_INDEFINITE = {"m": ("er", "en"), "f": ("e", "e"), "n": ("es", "es")}
SUBJECT, OBJECT = 0, 1


def noun_phrase(rng: random.Random, case: int, clause: bool = False) -> tuple[str, str]:
    english, german, gender = rng.choice(NOUNS)
    definite = rng.random() < 0.5
    if rng.random() < 0.5:
        adjective, stem = rng.choice(ADJECTIVES)
        ending = (ENDING_AFTER_DEFINITE if definite else ENDING_AFTER_INDEFINITE)[gender][case]
        english, german = f"{adjective} {english}", f"{stem}{ending} {german}"
    english = f"{'the' if definite else 'a'} {english}"
    german = f"{(DEFINITE if definite else INDEFINITE)[gender][case]} {german}"
    if clause:  # German sends the verb of a relative clause to its end
        verb, thing = rng.choice(VERBS), noun_phrase(rng, OBJECT)
        english += f" who {verb[0]} {thing[0]}"
        german += f", {DEFINITE[gender][SUBJECT]} {thing[1]} {verb[1]},"
    return english, german


def grammar() -> Splits[Pairs]:
    """Generated sentences with case, gender and verb-final relative clauses."""
    rng = random.Random(0)
    pairs: dict[str, str] = {}
    while len(pairs) < 6000:
        parts = (
            noun_phrase(rng, SUBJECT, rng.random() < 0.5),
            rng.choice(VERBS),
            noun_phrase(rng, OBJECT),
        )
        english, german = (" ".join(side) + "." for side in zip(*parts, strict=True))
        pairs[english.capitalize()] = german[0].upper() + german[1:]
    rows = list(pairs.items())
    rng.shuffle(rows)
    return Splits("a generated grammar", rows[600:], rows[:300], rows[300:600], stand_in=True)
