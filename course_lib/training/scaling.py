"""Lecture 17's longer experiments: a wider sweep of sizes, and the tuning of both optimizers.

`python -m course_lib.training.scaling FILE` runs them, and writes the table that the lecture shows
as recorded.
"""

import json
import sys
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from course_lib.datasets.captions import flickr
from course_lib.files import course_root, write_atomically
from course_lib.models import LanguageModel, count_parameters
from course_lib.training import captions, next_token, train

SWEEP = {  # the widths to try at each budget of FLOPs
    5e10: (8, 16, 24, 32, 48),
    1.5e11: (16, 24, 32, 48, 64),
    4.5e11: (24, 32, 48, 64, 80),
    1.5e12: (32, 48, 64, 80),
}
TUNING_WIDTH, TUNING_FLOPS = 48, 4.5e11
LEARNING_RATES = {"adamw": (0.005, 0.01, 0.02, 0.04), "muon": (0.01, 0.02, 0.04, 0.08)}


def train_and_measure(
    ids: Tensor, held_out: Tensor, width: int, flops: float, learning_rate: float, optimizer: str
) -> dict[str, Any]:
    """Train one model for a budget of FLOPs, and return its row of the table."""
    config = captions.sized_config(width)
    tokens = flops / captions.flops_per_token(config)
    recipe, batch_size = captions.schedule(tokens, learning_rate, optimizer)
    torch.manual_seed(0)
    model = LanguageModel(config)
    train(model, next_token.batches(ids, captions.LENGTH, batch_size, 0), next_token.loss, recipe)
    row = {
        "optimizer": optimizer,
        "learning_rate": round(learning_rate, 5),
        "flops": flops,
        "width": width,
        "parameters": count_parameters(model),
        "tokens": round(tokens),
        "loss": round(next_token.evaluate(model, held_out, captions.LENGTH)["loss"], 4),
    }
    print(row, flush=True)
    return row


def recorded() -> dict[str, Any]:
    path = course_root() / "data" / "recorded" / "scaling.json"
    return json.loads(path.read_text(encoding="utf-8"))


def record(path: Path) -> None:
    data = flickr()
    texts = [captions.all_captions(part) for part in (data.train, data.validation)]
    tokenizer = captions.train_tokenizer(texts[0])
    ids, held_out = (captions.token_stream(tokenizer, text) for text in texts)
    tuning = [
        train_and_measure(ids, held_out, TUNING_WIDTH, TUNING_FLOPS, rate, optimizer)
        for optimizer, rates in LEARNING_RATES.items()
        for rate in rates
    ]
    sweep = [
        train_and_measure(ids, held_out, width, flops, 1 / width, "muon")
        for flops, widths in SWEEP.items()
        for width in widths
    ]
    table = {"format": 1, "torch": torch.__version__, "tuning": tuning, "sweep": sweep}
    write_atomically(path, json.dumps(table, indent=1) + "\n")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: python -m course_lib.training.scaling FILE")
    record(Path(sys.argv[1]))
