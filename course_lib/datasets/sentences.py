"""Labelled sentences: SST-2, and its stand-in."""

import ast
import random
import re
import sysconfig
from pathlib import Path

from course_lib.datasets.download import fetch
from course_lib.datasets.splits import Splits

Sentences = list[tuple[list[str], int]]  # (words, label)


def sst2() -> Splits[Sentences]:
    def read(split: str) -> Sentences:
        text = fetch(f"sst2/stsa.binary.{split}").read_text(encoding="utf-8")
        rows = [line.split(" ") for line in text.strip().split("\n")]
        return [(words, int(label)) for label, *words in rows]

    return Splits("SST-2", read("train"), read("dev"), read("test"), ("negative", "positive"))


def docstrings() -> Splits[Sentences]:
    """Sentences from the docstrings of two packages of Python's standard library."""
    packages = ("asyncio", "email")
    labels = {
        sentence: label
        for label, package in enumerate(packages)
        for sentence in docstring_sentences(Path(sysconfig.get_path("stdlib")) / package)
    }
    rows = [(sentence.split(), label) for sentence, label in labels.items()]
    random.Random(0).shuffle(rows)
    tenth = len(rows) // 10
    train, validation, test = rows[2 * tenth :], rows[:tenth], rows[tenth : 2 * tenth]
    return Splits(
        "docstrings labelled by package", train, validation, test, packages, stand_in=True
    )


def docstring_sentences(package: Path) -> list[str]:
    documented = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)
    sentences = []
    for file in sorted(package.rglob("*.py")):
        for node in ast.walk(ast.parse(file.read_bytes())):
            text = ast.get_docstring(node) if isinstance(node, documented) else None
            for sentence in re.split(r"\.\s", (text or "").lower()):
                words = re.findall(r"[a-z]+", sentence)
                if 4 <= len(words) <= 50:
                    sentences.append(" ".join(words))
    return sentences
