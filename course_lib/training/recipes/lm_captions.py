"""Lecture 17's language model of captions, larger and trained for longer."""

from dataclasses import replace

import torch

from course_lib.datasets.captions import flickr
from course_lib.training import TrainingRun, captions
from course_lib.training.recipes.plan import Plan, Trained
from course_lib.training.recipes.token_stream import train_on_stream


def plan(profile: str, vocab_size: int, epoch_tokens: int) -> Plan:
    width, epochs, dropout = {
        "smoke": (16, 0.002, 0.0),
        "laptop": (96, 1.5, 0.0),
        "full": (192, 8, 0.1),
    }[profile]
    recipe, batch_size = captions.schedule(epochs * epoch_tokens, 1 / width)
    config = replace(captions.sized_config(width, vocab_size), dropout=dropout)
    return Plan(config, replace(recipe, mixed_precision=True), batch_size)


def run(
    profile: str,
    device: torch.device,
    seed: int,
    target_loss: float | None,
    training_run: TrainingRun | None,
) -> Trained:
    data = flickr()
    training, validation = map(captions.all_captions, (data.train, data.validation))
    tokenizer = captions.train_tokenizer(training)
    ids, held_out = (captions.token_stream(tokenizer, part) for part in (training, validation))
    chosen = plan(profile, tokenizer.get_vocab_size(), len(ids)).kept_by(training_run)

    trained = train_on_stream(chosen, ids, held_out, device, seed, target_loss, training_run)
    bits = captions.bits_per_byte(trained.model, tokenizer, validation)
    trained.metrics["val_bits_per_byte"] = bits
    return replace(trained, files={"tokenizer.json": tokenizer.to_str()})
