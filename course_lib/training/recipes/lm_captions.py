"""Lecture 17's language model of captions, larger and trained for longer."""

from dataclasses import replace

import torch

from course_lib.datasets.captions import flickr
from course_lib.models import LanguageModel
from course_lib.training import TrainingRun, captions, next_token, train
from course_lib.training.recipes.plan import Plan, Trained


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

    torch.manual_seed(seed)
    model = LanguageModel(chosen.config).to(device)
    history = train(
        model,
        next_token.batches(ids, captions.LENGTH, chosen.batch_size, seed),
        next_token.loss,
        chosen.recipe,
        evaluate=lambda model: next_token.evaluate(model, held_out, captions.LENGTH),
        keep_best="loss",
        target=target_loss,
        run=training_run,
    )
    loss = min(history.curve("loss")[1])
    metrics: dict[str, float | str] = {
        "train_seconds": history.seconds,
        "val_loss": loss,
        "val_bits_per_byte": captions.bits_per_byte(model, tokenizer, validation),
        "bigram_loss": next_token.bigram_loss(ids, held_out, tokenizer.get_vocab_size()),
    }
    notes = []
    if target_loss is not None:
        metrics["reached_target"] = loss <= target_loss
        notes = [] if loss <= target_loss else [f"The recipe ended without reaching {target_loss}."]
    return Trained(model, metrics, {"tokenizer.json": tokenizer.to_str()}, notes)
