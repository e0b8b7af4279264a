"""What every reader returns, and splitting labelled texts so that no copy crosses a split."""

import random
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

Part = TypeVar("Part")
Rows = list[tuple[Any, ...]]  # (text, label), or (text, text, label)
FEWEST = 3  # different texts of a class: one each for training, validation and the test


@dataclass(frozen=True, repr=False)
class Splits(Generic[Part]):
    name: str
    train: Part
    validation: Part
    test: Part | None = None
    classes: tuple[str, ...] = ()
    stand_in: bool = False  # True if this replaces data that could not be had
    notes: tuple[str, ...] = ()  # what was skipped or merged in a user's file
    columns: tuple[str, ...] = ()  # the names of the columns that its texts came from

    def __repr__(self) -> str:
        return f"Splits({self.name!r})"


def normalised(text: str) -> str:
    """Remove what an uncased tokenizer ignores: letter case, accents and spacing."""
    plain = re.sub(r"[\u0300-\u036f\u00ad\u200b-\u200f]", "", unicodedata.normalize("NFKD", text))
    return " ".join(re.findall(r"\w+|\S", plain.casefold()))


def group_copies(rows: Rows, token_ids: Sequence[Hashable] | None = None) -> list[Rows]:
    """Group the rows whose texts are equal when normalised, or have the same `token_ids`."""
    from scipy.cluster.hierarchy import DisjointSet

    copies = DisjointSet(range(len(rows)))
    for keys in ([tuple(map(normalised, row[:-1])) for row in rows], token_ids or []):
        first: dict[Hashable, int] = {}
        for index, key in enumerate(keys):
            copies.merge(index, first.setdefault(key, index))
    return sorted(sorted(rows[index] for index in group) for group in copies.subsets())


def split_groups(groups: list[Rows]) -> tuple[Rows, Rows, Rows]:
    """Split each class's groups 70 : 15 : 15. A group with two labels goes with the rarer one."""
    sizes = Counter(label for group in groups for label in {row[-1] for row in group})
    by_class = defaultdict(list)
    for group in groups:
        by_class[min((sizes[row[-1]], row[-1]) for row in group)[1]].append(group)
    parts: tuple[Rows, Rows, Rows] = ([], [], [])
    for _, own in sorted(by_class.items()):
        random.Random(0).shuffle(own)
        held = max(1, round(0.15 * len(own))) if len(own) >= FEWEST else 0
        shares = own[2 * held :], own[:held], own[held : 2 * held]
        for part, share in zip(parts, shares, strict=True):
            part += [row for group in share for row in group]
    for part in parts:
        random.Random(0).shuffle(part)
    return parts
