"""A classifier that `course train classify` saved, on new texts."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer
from torch import Tensor

from course_lib.errors import CourseError, check_format
from course_lib.pretrained import load_pretrained
from course_lib.pretrained.reading import read_json
from course_lib.training import finetuning

FORMAT = 2  # of classes.json
NewTexts = Sequence[str | tuple[str, str]]


def read_classes(folder: Path) -> dict[str, Any]:
    about = {"pairs": False, "columns": []} | read_json(folder / "classes.json")
    check_format(about.get("format"), FORMAT, folder)
    return about


def truncation_note(truncated: int, total: int, length: int) -> list[str]:
    note = (
        f"{truncated:,} of {total:,} texts ({truncated / max(total, 1):.0%}) were truncated to"
        f" {length} tokens. To read more of them, train with a larger --max-length."
    )
    return [note] if truncated else []


def probabilities(folder: Path, texts: NewTexts, notes: list[str] | None = None) -> Tensor:
    """(texts, classes). If texts are truncated, that is added to `notes`."""
    about = read_classes(folder)
    if any(isinstance(text, str) == about["pairs"] for text in texts):
        wanted = "pairs of texts" if about["pairs"] else "single texts"
        raise CourseError(f"The model in {folder} was trained on {wanted}: give a list of those.")
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(about["length"])
    encoded = tokenizer.encode_batch(list(texts))
    if notes is not None:
        truncated = sum(bool(encoding.overflowing) for encoding in encoded)
        notes += truncation_note(truncated, len(encoded), about["length"])
    if not encoded:
        return torch.empty(0, len(about["classes"]))
    model: Any = load_pretrained(folder)
    second = int(model.bert.segment_types > 1)
    examples = [finetuning.Example(e.ids, [second * i for i in e.type_ids]) for e in encoded]
    return finetuning.predict(model, examples).softmax(dim=-1)


def classify(folder: str | os.PathLike[str], texts: NewTexts) -> list[str]:
    """The label of each text, or of each pair `(first, second)` if the model reads pairs."""
    if isinstance(texts, str):
        raise TypeError("Give a list of texts, even if there is only one.")
    classes = read_classes(Path(folder))["classes"]
    return [classes[int(row.argmax())] for row in probabilities(Path(folder), texts)]
