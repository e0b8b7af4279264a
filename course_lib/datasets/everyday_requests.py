"""Model-written requests and replies for instruction tuning (lecture 15)."""

import re
import tomllib
from dataclasses import dataclass
from pathlib import Path

from course_lib.datasets.splits import Splits

MARKED_ANSWER = re.compile(r"\[(.+?)\]")


@dataclass(frozen=True)
class Example:
    request: str
    reply: str
    answers: tuple[str, ...]  # all accepted forms; empty if the request has no single answer


def read_example(request: str, marked_reply: str) -> Example:
    """Take the accepted answers out of a reply such as "A week has [seven/7] days."."""
    marked = MARKED_ANSWER.search(marked_reply)
    if marked is None:
        return Example(request, marked_reply, ())
    answers = tuple(marked[1].split("/"))
    return Example(request, marked_reply.replace(marked[0], answers[0]), answers)


def everyday_requests() -> Splits[list[Example]]:
    """Read the three splits. Every validation and test request has an answer to check."""
    tables = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    train, validation, test = (
        [read_example(*row) for row in tables[split].items()]
        for split in ("train", "validation", "test")
    )
    return Splits("model-written everyday requests", train, validation, test)
