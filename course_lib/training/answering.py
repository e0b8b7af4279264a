"""Extractive question answering (lecture 12): the best span, a baseline and SQuAD's metrics."""

import math
import re
import string
from collections import Counter
from collections.abc import Sequence
from statistics import fmean

import torch
from torch import Tensor

from course_lib.datasets.questions import Question

OVERLAP_WORDS = 4  # the longest answer of the baseline


def best_span(start: Tensor, end: Tensor, longest: int = 15) -> tuple[float, int, int]:
    """The highest start[i] + end[j] with i <= j < i + longest, and that i and j."""
    scores = start[:, None] + end[None, :]
    valid = torch.ones_like(scores, dtype=torch.bool).triu().tril(longest - 1)
    i, j = divmod(int(scores.masked_fill(~valid, -math.inf).argmax()), len(end))
    return float(scores[i, j]), i, j


def overlap_answer(question: Question) -> tuple[int, int]:
    """The baseline: the run of new words that has the most of the question's words around it."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    asked = set(re.findall(r"\w+", question.text.lower()))
    words = list(re.finditer(r"\w+", question.passage))
    lower = [word[0].lower() for word in words]
    counts = Counter(lower)
    clues = [i for i, word in enumerate(lower) if word in asked - ENGLISH_STOP_WORDS]
    new = [word not in asked and word not in ENGLISH_STOP_WORDS for word in lower]

    def support(i: int) -> float:  # near clues count for more, and so do rare ones
        return sum(math.exp(-abs(i - clue) / 10) / counts[lower[clue]] for clue in clues)

    starts = [i for i in range(len(words)) if new[i] and (i == 0 or not new[i - 1])]
    if not starts:
        return 0, 0
    first = last = max(starts, key=support)
    while last + 1 < min(len(words), first + OVERLAP_WORDS) and new[last + 1]:
        last += 1
    return words[first].start(), words[last].end()


def normalise(answer: str) -> list[str]:
    """SQuAD's rule: letter case, punctuation and articles do not count."""
    bare = answer.lower().translate(str.maketrans("", "", string.punctuation))
    return re.sub(r"\b(a|an|the)\b", " ", bare).split()


def word_f1(guess: Sequence[str], truth: Sequence[str]) -> float:
    shared = (Counter(guess) & Counter(truth)).total()
    return 2 * shared / (len(guess) + len(truth)) if shared else 0.0


def evaluate(spans: Sequence[tuple[int, int]], questions: Sequence[Question]) -> dict[str, float]:
    """In percent. Each guess is compared with whichever accepted answer suits it best."""
    exact, overlap = [], []
    for (begin, end), question in zip(spans, questions, strict=True):
        guess = normalise(question.passage[begin:end])
        truths = [normalise(answer) for answer in question.answers]
        exact.append(guess in truths)
        overlap.append(max(word_f1(guess, truth) for truth in truths))
    return {"exact match": 100 * fmean(exact), "F1": 100 * fmean(overlap)}
