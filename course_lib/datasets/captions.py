"""Captions of photographs, five for each, and generated ones that stand in for them."""

import random

from course_lib.datasets.splits import Splits
from course_lib.datasets.translation import read_sentences

Photographs = list[list[str]]  # for each photograph, its five captions


def flickr() -> Splits[Photographs]:
    def read(split: str) -> Photographs:
        rng = random.Random(0)  # the files go from the longest caption to the shortest
        files = [read_sentences(f"captions/{split}.{number}.en.gz") for number in range(1, 6)]
        return [rng.sample(five, 5) for five in zip(*files, strict=True)]

    return Splits("Flickr30k's captions", read("train"), read("val"), read("test_2016"))


ADJECTIVES = ["small", "young", "tall", "tired", "happy", "brown", "white", "quiet", "busy", "wet"]
SUBJECTS = [
    "man",
    "woman",
    "boy",
    "girl",
    "dog",
    "cat",
    "horse",
    "child",
    "worker",
    "dancer",
    "farmer",
    "player",
]
SCENES = {  # a place, with what is done there and the things that are there
    "beach": ("throws catches finds", "ball shell kite towel"),
    "kitchen": ("washes cooks cuts", "fish potato carrot cake"),
    "street": ("rides pushes parks", "bike cart truck scooter"),
    "stage": ("plays tunes lifts", "guitar drum violin trumpet"),
    "garden": ("waters plants picks", "flower tree rose bush"),
    "workshop": ("paints builds repairs", "chair table boat door"),
}


def generated() -> Splits[Photographs]:
    """Five captions each of imagined scenes, from a few sentence patterns."""
    rng = random.Random(0)

    def photograph() -> list[str]:
        adjective, subject, place = (rng.choice(x) for x in (ADJECTIVES, SUBJECTS, list(SCENES)))
        verb, thing = (rng.choice(words.split()) for words in SCENES[place])
        five = [
            f"A {subject} {verb} a {thing}.",
            f"A {adjective} {subject} {verb} the {thing}.",
            f"A {subject} {verb} a {thing} at the {place}.",
            f"The {adjective} {subject} at the {place} has a {thing}.",
            f"There is a {adjective} {subject} near a {thing}.",
        ]
        return rng.sample(five, 5)

    train, validation, test = ([photograph() for _ in range(n)] for n in (6000, 300, 300))
    return Splits("generated captions", train, validation, test, stand_in=True)
