"""The comments that the marking page offers under the digit keys. Each keeps its number."""

import json
from collections import Counter
from contextlib import suppress
from pathlib import Path

from course_lib.files import write_atomically

FILE = "settings/comments.json"  # only a convenience: it is made again if it cannot be read
KEYS = 9
Comment = tuple[str, str]  # a score and a text


def numbered_comments(out: Path, question: str, used: Counter[Comment]) -> list[Comment | None]:
    """Return the comment for each key. A new one takes a free key, or that of one used once."""
    stored: dict[str, list[Comment | None]] = {}
    with suppress(OSError, ValueError, TypeError, AttributeError):
        lists = json.loads((out / FILE).read_bytes())
        stored = {name: [each and tuple(each) for each in keys] for name, keys in lists.items()}
    keys = [each if each in used else None for each in stored.get(question, [None] * KEYS)]
    for comment, count in used.most_common():
        free = [at for at, each in enumerate(keys) if each is None]
        rare = [at for at, each in enumerate(keys) if each and used[each] == 1 < count]
        if comment not in keys and (free or rare):
            keys[(free or rare)[0]] = comment
    if keys != stored.get(question, [None] * KEYS):
        with suppress(OSError):
            write_atomically(out / FILE, json.dumps(stored | {question: keys}))
    return keys
