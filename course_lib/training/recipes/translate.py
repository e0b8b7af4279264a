"""English to German on Multi30k (lecture 08)."""

import torch

from course_lib.datasets import PAD
from course_lib.datasets.translation import multi30k
from course_lib.models import Config, EncoderDecoder
from course_lib.training import Recipe, TrainingRun, train, translation
from course_lib.training.recipes.plan import Plan, Trained, require_data

BEAMS = 4
SMOKE_TEST_SENTENCES = 16


def plan(profile: str) -> Plan:
    """`full` has the size of the 2017 paper's base model, with more dropout for so little data."""
    vocab_size, width, layers, heads, ff_width, batch_size, steps, learning_rate, dropout = {
        "smoke": (500, 32, 1, 4, 64, 16, 20, 5e-3, 0.0),
        "laptop": (3000, 128, 2, 4, 384, 64, 1600, 5e-3, 0.0),
        "full": (8000, 512, 6, 8, 2048, 128, 8000, 1e-3, 0.3),
    }[profile]
    config = Config(
        vocab_size=vocab_size,
        width=width,
        layers=layers,
        heads=heads,
        ff_width=ff_width,
        bias=False,
        position="rope_half",
        tie_embeddings=True,
        dropout=dropout,
        end_tokens=(translation.END,),
        pad_token=PAD,
    )
    recipe = Recipe(
        steps=steps,
        learning_rate=learning_rate,
        optimizer="muon",
        weight_decay=0.1,
        mixed_precision=True,
    )
    return Plan(config, recipe, batch_size)


def run(
    data: str | None,
    profile: str,
    device: torch.device,
    seed: int,
    *,
    training_run: TrainingRun | None = None,
) -> Trained:
    require_data(data, "multi30k", "translate")
    pairs, chosen = multi30k(), plan(profile).kept_by(training_run)
    assert pairs.test is not None
    tokenizer = translation.train_tokenizer(pairs.train, chosen.config.vocab_size)
    examples, validation = (
        translation.encode_pairs(tokenizer, part) for part in (pairs.train, pairs.validation)
    )

    torch.manual_seed(seed)
    model = EncoderDecoder(chosen.config, translation.START).to(device)
    history = train(
        model,
        translation.batches(examples, chosen.batch_size, seed),
        translation.loss,
        chosen.recipe,
        evaluate=lambda model: translation.evaluate(model, validation),
        evaluations=8,
        keep_best="loss",
        run=training_run,
        count=translation.count_targets,
    )
    test = pairs.test[:SMOKE_TEST_SENTENCES] if profile == "smoke" else pairs.test
    english, german = zip(*test, strict=True)
    bleu, signature = translation.bleu(
        translation.translate(model, tokenizer, english, beams=BEAMS), german
    )
    metrics: dict[str, float | str] = {
        "train_seconds": history.seconds,
        "val_loss": min(history.curve("loss")[1]),
        "bleu": bleu,
        "bleu_signature": signature,
        "test_sentences": len(test),
    }
    return Trained(model, metrics, {"tokenizer.json": tokenizer.to_str()})
