"""Questions whose answers are spans of a passage: SQuADShifts and XQuAD, and their stand-in."""

import json
import random
from dataclasses import dataclass

from course_lib.datasets.download import fetch
from course_lib.datasets.splits import Splits

HELD_OUT_ARTICLES = 4


@dataclass(frozen=True)
class Question:
    text: str
    passage: str
    answers: tuple[str, ...] = ()  # all that are accepted
    span: tuple[int, int] = (0, 0)  # the characters of the first


def read_articles(file: str) -> list[list[Question]]:
    def question(asked: dict, passage: str) -> Question:
        answers = tuple(answer["text"] for answer in asked["answers"])
        begin = asked["answers"][0]["answer_start"]
        return Question(asked["question"], passage, answers, (begin, begin + len(answers[0])))

    articles = json.loads(fetch(file).read_text(encoding="utf-8"))["data"]
    return [
        [
            question(asked, part["context"])
            for part in article["paragraphs"]
            for asked in part["qas"]
        ]
        for article in articles
    ]


def squad() -> Splits[list[Question]]:
    """Whole articles are held out, since the questions on one passage resemble each other."""
    shifts = read_articles("squadshifts/new_wiki_v1.0.json")
    parts = (
        shifts[HELD_OUT_ARTICLES:],
        shifts[:HELD_OUT_ARTICLES],
        read_articles("xquad/xquad.en.json"),
    )
    train, validation, test = ([q for article in part for q in article] for part in parts)
    return Splits("SQuADShifts and XQuAD", train, validation, test)


def inventories() -> Splits[list[Question]]:
    """Generated passages that say where things are."""
    rng = random.Random(0)
    things = ["key", "lamp", "book", "coin", "map", "rope", "cup", "bell", "pen", "hat"]
    places = ["kitchen", "garden", "attic", "cellar", "hall", "shed", "office", "car"]
    questions = []
    for _ in range(600):
        facts = [(thing, rng.choice(places)) for thing in rng.sample(things, rng.randint(4, 10))]
        passage = " ".join(f"The {thing} is in the {place}." for thing, place in facts)
        thing, place = rng.choice(facts)
        begin = passage.index(place, passage.index(f"The {thing} "))
        span = (begin, begin + len(place))
        questions.append(Question(f"Where is the {thing}?", passage, (place,), span))
    parts = questions[200:], questions[:100], questions[100:200]
    return Splits("generated inventories", *parts, stand_in=True)
