"""Numbering tokens (lecture 01)."""

from collections import Counter
from collections.abc import Iterable

PAD, UNKNOWN = 0, 1


class Vocabulary:
    """The tokens seen at least `min_count` times, commonest first, after padding and unknown.

    Build it from training text only.
    """

    def __init__(self, tokens: Iterable[str], min_count: int = 1) -> None:
        counts = Counter(tokens)
        reserved = ["<pad>", "<unk>"]
        common = [
            t for t, count in counts.most_common() if count >= min_count and t not in reserved
        ]
        self.tokens = reserved + common
        self._ids = {token: index for index, token in enumerate(self.tokens) if index != PAD}

    def __len__(self) -> int:
        return len(self.tokens)

    def encode(self, tokens: Iterable[str]) -> list[int]:
        return [self._ids.get(token, UNKNOWN) for token in tokens]

    def decode(self, ids: Iterable[int]) -> list[str]:
        return [self.tokens[index] for index in ids]
