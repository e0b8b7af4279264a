"""A character language model (lecture 07). Captions have a recipe of their own."""

import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy
import torch
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers

from course_lib.datasets import Vocabulary, text
from course_lib.datasets.vocabulary import UNKNOWN
from course_lib.errors import CourseError
from course_lib.models import Config
from course_lib.progress import progress
from course_lib.training import Recipe, TrainingRun
from course_lib.training.recipes import lm_captions
from course_lib.training.recipes.plan import Plan, Trained
from course_lib.training.recipes.token_stream import train_on_stream

VALIDATION_CHARACTERS = 200_000
PIECE = 2**20  # characters
SMALL_REACHES = 1.88  # nats on Tiny Shakespeare, the loss of nanoGPT's CPU recipe


def plan(profile: str, vocab_size: int) -> Plan:
    """The config's `max_length` is the length of a training window. `full` is nanoGPT's size."""
    width, layers, length, batch_size, steps, learning_rate, dropout = {
        "smoke": (32, 2, 32, 8, 20, 8e-3, 0.0),
        "laptop": (128, 3, 128, 16, 900, 8e-3, 0.0),
        "full": (384, 6, 256, 64, 2000, 2e-3, 0.2),
    }[profile]
    config = Config(
        vocab_size=vocab_size,
        width=width,
        layers=layers,
        ff_width=3 * width,
        bias=False,
        position="rope_half",
        max_length=length,
        dropout=dropout,
    )
    recipe = Recipe(
        steps=steps,
        learning_rate=learning_rate,
        optimizer="muon",
        weight_decay=0.1,
        mixed_precision=True,
    )
    return Plan(config, recipe, batch_size)


def small_plan(vocab_size: int) -> Plan:
    """For `--small`: a smaller model on shorter windows gets to SMALL_REACHES soonest."""
    usual = plan("laptop", vocab_size)
    config = replace(usual.config, width=64, layers=2, heads=2, ff_width=128, max_length=32)
    return Plan(
        config, replace(usual.recipe, steps=600, learning_rate=1.2e-2, weight_decay=0.0), 32
    )


def as_tokenizer(vocabulary: Vocabulary) -> Tokenizer:
    """The characters in the format that a translation model's tokenizer is saved in too."""
    ids = {token: index for index, token in enumerate(vocabulary.tokens)}
    tokenizer = Tokenizer(models.WordLevel(ids, unk_token="<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(r"[\s\S]"), "isolated")
    tokenizer.decoder = decoders.Fuse()
    return tokenizer


def pieces_of(text: str, label: str) -> Iterator[str]:
    return (text[start : start + PIECE] for start in progress(range(0, len(text), PIECE), label))


def characters_of(text: str) -> Vocabulary:
    counts: Counter[str] = Counter()
    for piece in pieces_of(text, "counting characters"):
        counts.update(piece)
    return Vocabulary(counts)


def encode(vocabulary: Vocabulary, text: str) -> torch.Tensor:
    """Look characters up by their code points, which is much faster than `vocabulary.encode`."""
    table = numpy.full(sys.maxunicode + 1, UNKNOWN, dtype=numpy.int32)
    table[[ord(token) for token in vocabulary.tokens[2:]]] = range(2, len(vocabulary))
    codes = (numpy.frombuffer(p.encode("utf-32-le"), "<u4") for p in pieces_of(text, "encoding"))
    return torch.from_numpy(numpy.concatenate([table[piece] for piece in codes]))


def run(
    data: str | None,
    profile: str,
    device: torch.device,
    seed: int,
    target_loss: float | None = None,
    *,
    small: bool = False,
    encoding: str | None = None,
    training_run: TrainingRun | None = None,
) -> Trained:
    if data == "captions" and not Path(data).is_file():
        if small or encoding:
            option = "--small" if small else "--encoding"
            raise CourseError(f"{option} does not apply to --data captions: leave it out.")
        return lm_captions.run(profile, device, seed, target_loss, training_run)
    corpus = (
        text.tiny_shakespeare()
        if data in (None, "tiny_shakespeare")
        else text.from_file(Path(str(data)), encoding)
    )
    vocabulary = characters_of(corpus.train)
    chosen = small_plan(len(vocabulary)) if small else plan(profile, len(vocabulary))
    chosen = chosen.kept_by(training_run)
    length, size = chosen.config.max_length, len(corpus.train) + len(corpus.validation)
    if size < 10 * length:
        raise CourseError(
            f"{corpus.name} has {size} characters: the {profile} profile needs {10 * length} or"
            " more."
        )
    parts = corpus.train, corpus.validation[:VALIDATION_CHARACTERS]
    ids, held_out = (encode(vocabulary, part) for part in parts)

    trained = train_on_stream(chosen, ids, held_out, device, seed, target_loss, training_run)
    notes = list(corpus.notes)
    if len(corpus.validation) > VALIDATION_CHARACTERS:
        notes.append(f"The losses are on {VALIDATION_CHARACTERS:,} characters of the last tenth.")
    files: dict[str, str | bytes] = {"tokenizer.json": as_tokenizer(vocabulary).to_str()}
    return replace(trained, files=files, notes=notes + trained.notes)
