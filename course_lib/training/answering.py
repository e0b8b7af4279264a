"""Extractive question answering (lecture 12): windows, spans, a baseline and SQuAD's metrics."""

import math
import re
import string
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import torch
from torch import Tensor, nn

from course_lib.datasets.questions import Question
from course_lib.training.finetuning import Example, predict

LONGEST_QUESTION = 64  # subword tokens
OVERLAP_WORDS = 4  # the longest answer of the baseline


@dataclass(frozen=True)
class Window:
    """`[CLS] question [SEP] a part of the passage [SEP]`."""

    example: Example  # its target is [0, 0], the [CLS] token, unless the whole answer is inside
    first: int  # the position of the first token of the passage
    offsets: list[tuple[int, int]]  # for each token of the passage, its character offsets


def windows(tokenizer: Any, question: Question, size: int, step: int) -> list[Window]:
    """Windows of `size` tokens of the passage, with a stride of `step`."""
    if not 0 < step <= size:
        raise ValueError(f"A step of {step} does not cover a passage with windows of {size}.")
    asked = tokenizer(question.text, truncation=True, max_length=LONGEST_QUESTION)["input_ids"]
    passage = tokenizer(question.passage, add_special_tokens=False, return_offsets_mapping=True)
    ids, offsets = passage["input_ids"], passage["offset_mapping"]
    if not ids:
        raise ValueError("The passage is empty, so it holds no answer.")
    begin, end = question.span
    answer = [i for i, (left, right) in enumerate(offsets) if left < end and right > begin]
    found = []
    for start in range(0, max(len(ids) - size, 0) + step, step):
        part = [*ids[start : start + size], tokenizer.sep_token_id]
        inside = answer and start <= answer[0] and answer[-1] < start + size
        target = [len(asked) + i - start for i in (answer[0], answer[-1])] if inside else [0, 0]
        example = Example(asked + part, [0] * len(asked) + [1] * len(part), target)
        found.append(Window(example, len(asked), offsets[start : start + size]))
    return found


def best_span(start: Tensor, end: Tensor, longest: int = 15) -> tuple[float, int, int]:
    """The highest start[i] + end[j] with i <= j < i + longest, and that i and j."""
    scores = start[:, None] + end[None, :]
    valid = torch.ones_like(scores, dtype=torch.bool).triu().tril(longest - 1)
    i, j = divmod(int(scores.masked_fill(~valid, -math.inf).argmax()), len(end))
    return float(scores[i, j]), i, j


def find_answers(
    model: nn.Module, tokenizer: Any, questions: Sequence[Question], size: int, step: int
) -> list[tuple[int, int]]:
    """For each question, the characters of its passage that make the best span of any window."""
    cut = [windows(tokenizer, question, size, step) for question in questions]
    logits = iter(predict(model, [window.example for group in cut for window in group]))

    def best_in(window: Window) -> tuple[float, int, int]:
        passage = next(logits)[window.first : window.first + len(window.offsets)]
        score, i, j = best_span(*passage.T)
        return score, window.offsets[i][0], window.offsets[j][1]

    return [max(map(best_in, group))[1:] for group in cut]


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
