"""Labelled posts: 20 Newsgroups with their headers, and a stand-in in the same form."""

import gzip
import json
import random
import re
import sysconfig
from collections import Counter
from pathlib import Path
from typing import TypeVar

from course_lib.datasets.download import fetch
from course_lib.datasets.sentences import docstring_sentences
from course_lib.datasets.splits import Splits

Texts = list[tuple[str, int]]  # (text, label)
Item = TypeVar("Item")
HELD_OUT = 1000
PACKAGES = ("asyncio", "email", "importlib", "logging", "multiprocessing", "xml")


def twenty_newsgroups() -> Splits[Texts]:
    """Shuffled, so that any leading part is a fair sample. Validation comes out of training."""

    def read(part: str) -> list[dict]:
        with gzip.open(fetch(f"20newsgroups/{part}.jsonl.gz"), "rt", encoding="utf-8") as file:
            posts = sorted(map(json.loads, file), key=lambda post: post["id"])
        random.Random(0).shuffle(posts)
        return posts

    older, newer = read("train"), read("test")
    classes = tuple(sorted({post["label_name"] for post in older}))
    train, test = (
        [(post["text"], classes.index(post["label_name"])) for post in part]
        for part in (older, newer)
    )
    return Splits("20 Newsgroups", train[HELD_OUT:], train[:HELD_OUT], test, classes)


def docstring_posts() -> Splits[Texts]:
    """Runs of sentences from the standard library, with their package in a header."""
    posts = []
    for label, package in enumerate(PACKAGES):
        found = docstring_sentences(Path(sysconfig.get_path("stdlib")) / package)
        header = f"From: {package}\nSubject: docstrings\nOrganization: python\n\n"
        for start in range(0, len(found) - 2, 3):
            posts.append((header + ". ".join(found[start : start + 3]) + ".", label))
    random.Random(0).shuffle(posts)
    fifth = len(posts) // 5
    parts = posts[2 * fifth :], posts[:fifth], posts[fifth : 2 * fifth]
    return Splits("docstrings labelled by package", *parts, PACKAGES, stand_in=True)


def body(post: str) -> str:
    """Without header, signature and quotes, by the rules of scikit-learn's `remove=`."""
    from sklearn.datasets import _twenty_newsgroups as rules

    text = rules.strip_newsgroup_footer(rules.strip_newsgroup_header(post))
    return rules.strip_newsgroup_quoting(text)


def header_line(post: str, field: str) -> str:
    found = re.search(rf"^{re.escape(field)}: (.*)$", post.partition("\n\n")[0], re.MULTILINE)
    return found[1] if found else ""


def prose(post: str) -> list[str]:
    """The sentences of a post's body that are ordinary text: no code, tables or addresses."""
    sentences = re.split(r"(?<=[.?!]) ", " ".join(body(post).split()))
    return [s for s in sentences if re.fullmatch(r"[A-Za-z0-9 ,;:'\"()-]{20,160}[.?!]", s)]


def first_of_each_class(texts: list[tuple[Item, int]], count: int) -> list[tuple[Item, int]]:
    seen: Counter[int] = Counter()
    kept = []
    for text, label in texts:
        seen[label] += 1
        if seen[label] <= count:
            kept.append((text, label))
    return kept
