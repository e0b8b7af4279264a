"""Token classification: word labels for a model that reads subword tokens (lecture 12)."""

from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean
from typing import Any

from torch import nn

from course_lib.datasets.treebank import Sentence
from course_lib.training.finetuning import IGNORE, Example, predict


def align(tokenizer: Any, words: Sequence[str], tags: Sequence[int]) -> Example:
    """A word's tag goes to its first subword token. No other token has one."""
    # The tokenizer drops a word of invisible characters, which would shift every tag after it.
    words = [word if word.isprintable() and tokenizer.tokenize(word) else "?" for word in words]
    packed = tokenizer(words, is_split_into_words=True)
    owners = packed.word_ids()  # for each token, the index of its word; None for [CLS] and [SEP]
    targets = [
        IGNORE if owner in (None, before) else tags[owner]
        for before, owner in pairwise([None, *owners])
    ]
    return Example(packed["input_ids"], [0] * len(targets), targets)


def first_subwords(example: Example) -> list[int]:
    return [index for index, target in enumerate(example.target) if target != IGNORE]


def tag(model: nn.Module, examples: Sequence[Example]) -> list[list[int]]:
    """One tag for each word of each example."""
    best = predict(model, examples, batch_size=64).argmax(dim=-1)
    return [row[first_subwords(e)].tolist() for row, e in zip(best, examples, strict=True)]


def accuracy(predicted: Sequence[Sequence[int]], sentences: Sequence[Sentence]) -> float:
    return fmean(
        guess == truth
        for guesses, sentence in zip(predicted, sentences, strict=True)
        for guess, truth in zip(guesses, sentence.tags, strict=True)
    )
