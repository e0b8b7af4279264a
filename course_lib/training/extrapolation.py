"""Lecture 03's experiment: train short, test long, with nothing changed but the position scheme.

`python -m course_lib.training.extrapolation FILE` runs every scheme with three seeds and writes
the table that the lecture shows as recorded.
"""

import json
import sys
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from course_lib.datasets import Vocabulary
from course_lib.datasets.text import tiny_shakespeare
from course_lib.files import course_root, write_atomically
from course_lib.models import Config, LanguageModel, count_parameters
from course_lib.training import Recipe, next_token, train

SCHEMES = (
    "none",
    "sinusoidal",
    "learned",
    "shaw",
    "transformer_xl",
    "t5",
    "tupe",
    "deberta",
    "rope",
    "alibi",
)
TRAINING_LENGTH = 64
LENGTHS = (64, 128, 256, 512)
BATCH_SIZE = 16
CONFIG = Config(width=64, layers=2, heads=4, max_length=TRAINING_LENGTH)
RECIPE = Recipe(steps=1000, learning_rate=8e-3, position_rate=10)


def train_scheme(
    config: Config, recipe: Recipe, ids: Tensor, seed: int, device: torch.device
) -> tuple[LanguageModel, float]:
    """The trained model and its training seconds. One seed gives every scheme the same batches."""
    torch.manual_seed(seed)
    model = LanguageModel(config).to(device)
    batches = next_token.batches(ids, TRAINING_LENGTH, BATCH_SIZE, seed)
    return model, train(model, batches, next_token.loss, recipe, label=config.position).seconds


def losses_by_length(model: LanguageModel, ids: Tensor) -> dict[int, float]:
    """The loss on the same text in windows of each length at which the model is defined."""
    has_table = model.config.position in ("learned", "tupe")
    lengths = [n for n in LENGTHS if not has_table or n <= model.config.max_length]
    return {length: next_token.evaluate(model, ids, length)["loss"] for length in lengths}


def protocol() -> dict[str, Any]:
    """Stored with the table, so that a test notices when the table no longer fits the code."""
    return {
        "width": CONFIG.width,
        "layers": CONFIG.layers,
        "heads": CONFIG.heads,
        "length": TRAINING_LENGTH,
        "batch_size": BATCH_SIZE,
        "recipe": {k: v for k, v in asdict(RECIPE).items() if v != getattr(Recipe, k, None)},
    }


def recorded() -> dict[str, Any]:
    path = course_root() / "data" / "recorded" / "extrapolation.json"
    return json.loads(path.read_text(encoding="utf-8"))


def record(path: Path) -> None:
    text = tiny_shakespeare()
    vocabulary = Vocabulary(text.train)
    train_ids, held_out = (
        torch.tensor(vocabulary.encode(part)) for part in (text.train, text.validation)
    )
    runs = []
    for scheme in SCHEMES:
        config = replace(CONFIG, vocab_size=len(vocabulary), position=scheme)
        for seed in range(3):
            model, _ = train_scheme(config, RECIPE, train_ids, seed, torch.device("cpu"))
            losses = {n: round(loss, 4) for n, loss in losses_by_length(model, held_out).items()}
            runs.append(
                {
                    "scheme": scheme,
                    "seed": seed,
                    "parameters": count_parameters(model),
                    "losses": losses,
                }
            )
            print(runs[-1], flush=True)
    table = {"format": 1, "torch": torch.__version__, "protocol": protocol(), "runs": runs}
    write_atomically(path, json.dumps(table, indent=1) + "\n")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: python -m course_lib.training.extrapolation FILE")
    record(Path(sys.argv[1]))
