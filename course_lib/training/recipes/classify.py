"""A classifier of texts or of pairs, fine-tuned from a published encoder (lectures 11 and 12)."""

import json
from dataclasses import replace
from itertools import groupby
from typing import Any

import torch
from torch import nn
from torch.nn import functional as F

from course_lib.datasets import Splits, pairs, posts, sentences
from course_lib.datasets.own import read_texts
from course_lib.datasets.posts import Texts
from course_lib.datasets.splits import group_copies, split_groups
from course_lib.errors import CourseError
from course_lib.models import Bert, BertForSequenceClassification
from course_lib.pretrained import load_pretrained, load_tokenizer
from course_lib.pretrained.origin import origin_of, remember
from course_lib.progress import progress
from course_lib.training import TrainingRun, finetuning
from course_lib.training.recipes.baselines import as_one_text, fit_probe, tf_idf
from course_lib.training.recipes.labelling import FORMAT, truncation_note
from course_lib.training.recipes.plan import Trained, keep

LENGTH = 128
PLANS = {  # the checkpoint, and its learning rate
    "smoke": ("google/bert_uncased_L-2_H-128_A-2", 5e-4),
    "laptop": ("sentence-transformers/all-MiniLM-L6-v2", 5e-5),
    "full": ("google-bert/bert-base-uncased", 3e-5),
}


def newsgroups(profile: str) -> Splits[Texts]:
    data = posts.twenty_newsgroups()
    per_class, tested = {"smoke": (3, 60), "laptop": (50, 2000), "full": (1000, None)}[profile]
    parts = (
        posts.first_of_each_class(data.train, per_class),
        data.validation[:tested],
        (data.test or [])[:tested],
    )
    train, validation, test = ([(posts.body(text), y) for text, y in part] for part in parts)
    return replace(data, train=train, validation=validation, test=test)


def sst2() -> Splits[Texts]:
    data = sentences.sst2()
    train, validation, test = (
        [(" ".join(words), label) for words, label in part or ()]
        for part in (data.train, data.validation, data.test)
    )
    return Splits(data.name, train, validation, test, data.classes, stand_in=data.stand_in)


def read(data: str | None, profile: str, **columns: Any) -> Splits[Any]:
    if data in (None, "20newsgroups"):
        return newsgroups(profile)
    if data not in ("sst2", "sick"):
        return read_texts(str(data), **columns)
    full: Splits[Any] = sst2() if data == "sst2" else pairs.sick()
    cut = slice(64 if profile == "smoke" else None)
    assert full.test is not None
    return replace(
        full, train=full.train[cut], validation=full.validation[cut], test=full.test[cut]
    )


def as_the_model_reads(
    texts: Splits[Any], tokenizer: Any, length: int, is_own: bool
) -> Splits[Any]:
    """Report truncation. A user's texts are split again, so that equal token ids stay together."""
    rows, ids, truncated = [*texts.train, *texts.validation, *(texts.test or [])], [], 0
    for start in progress(range(0, len(rows), 1000), "tokenizing"):
        some = rows[start : start + 1000]
        ids += [hash(tuple(e.ids)) for e in finetuning.encode(tokenizer, some, length)]
        truncated += sum(
            len(e.ids) > length for e in finetuning.encode(tokenizer, some, length + 1)
        )
    notes = truncation_note(truncated, len(rows), length)
    if not is_own:
        return replace(texts, notes=(*texts.notes, *notes))
    groups = group_copies(rows, ids)
    train, validation, test = split_groups(groups)
    if not test or len({row[-1] for row in train}) < len(texts.classes):
        remedy = notes or ["If they are not in its language, name another with --checkpoint."]
        raise CourseError(
            f"To the model's tokenizer, the texts of {texts.name} are so alike that only"
            f" {len(groups)} differ, which is too few to test on. {remedy[0]}"
        )
    if copies := len(rows) - len(groups):
        notes.append(
            f"Texts that repeat another, as the model reads them: {copies}. Copies share a split."
        )
    if mixed := sum(len({row[-1] for row in group}) > 1 for group in groups):
        notes.append(f"Texts that occur with more than one label: {mixed}.")
    return replace(
        texts, train=train, validation=validation, test=test, notes=(*texts.notes, *notes)
    )


def with_format_2_split(texts: Splits[Any]) -> Splits[Any]:
    """Give an older run the split that it began with. Another would test on its training texts."""
    rows = sorted([*texts.train, *texts.validation, *(texts.test or [])])
    train, validation, test = split_groups([list(same) for _, same in groupby(rows)])
    note = (
        "This run began with an earlier version and keeps its split. Texts that differ only in"
        " letter case may be in different splits, so a new run gives a more reliable accuracy."
    )
    return replace(texts, train=train, validation=validation, test=test, notes=(*texts.notes, note))


def probe_then_fine_tune(model: Any, train: list[finetuning.Example], profile: str) -> dict:
    """For mean pooling: fit the head to the frozen encoder, which helps most with few labels."""
    sample = posts.first_of_each_class([(e, e.target) for e in train], 200)
    features = finetuning.layer_features(model.bert, [example for example, _ in sample])[:, -1]
    model.head.load_state_dict(fit_probe(features, [label for _, label in sample]).state_dict())
    epochs = 3 if profile == "full" or len(train) < 500 else 2 if len(train) < 3000 else 1
    return {"epochs": epochs, "learning_rate": PLANS[profile][1], "batch_size": 16}


def as_in_the_paper(bert: Bert, examples: int, profile: str) -> dict:
    """For a new head on [CLS]: lecture 11's recipe, with more epochs for fewer examples."""
    epochs = {"smoke": 1, "laptop": min(10, max(1, round(7000 / examples))), "full": 3}[profile]
    rate = 3e-5 if bert.config.width > 512 else 1e-4 if bert.config.width > 256 else 5e-4
    return {"epochs": epochs, "learning_rate": rate, "batch_size": 32, "head_rate": 1}


def evaluate(model: nn.Module, texts: Splits[Any], tokenizer: Any, length: int) -> dict:
    assert texts.test is not None
    (val_logits, val_labels), (logits, labels) = (
        (
            finetuning.predict(model, finetuning.encode(tokenizer, part, length)),
            torch.tensor([row[-1] for row in part]),
        )
        for part in (texts.validation, texts.test)
    )
    baseline = tf_idf(as_one_text(texts.train), as_one_text(texts.validation))
    return {
        "val_loss": F.cross_entropy(val_logits, val_labels).item(),
        "accuracy": (logits.argmax(dim=1) == labels).double().mean().item(),
        "tf_idf_accuracy": float(baseline.score(*zip(*as_one_text(texts.test), strict=True))),
        "majority_accuracy": labels.bincount().max().item() / len(labels),
        "test_examples": len(labels),
    }


def fit(
    texts: Splits[Any],
    bert: Bert,
    tokenizer: Any,
    profile: str,
    seed: int,
    training_run: TrainingRun | None = None,
    pooling: str = "mean",
    length: int = LENGTH,
) -> Trained:
    choices: dict[str, Any] = {
        "length": min(length, bert.config.max_length),
        "dropout": 0.1 * (profile == "full"),
    }
    choices = keep(training_run, "classifier", choices | {"pooling": pooling})
    length, pooling = choices["length"], choices["pooling"]
    train = finetuning.encode(tokenizer, texts.train, length)
    torch.manual_seed(seed)
    encoder = finetuning.trainable_copy(bert, dropout=choices["dropout"])
    model = BertForSequenceClassification(encoder, len(texts.classes), pooling)
    model.to(bert.tokens.weight.device)
    if pooling == "mean":
        settings = probe_then_fine_tune(model, train, profile)
    else:
        settings = as_in_the_paper(bert, len(train), profile)
    settings = keep(training_run, "fine-tuning", settings)
    history = finetuning.fine_tune(
        model, train, finetuning.class_loss, seed=seed, run=training_run, **settings
    )
    metrics = {"train_seconds": history.seconds} | evaluate(model, texts, tokenizer, length)
    remember(model, origin_of(model, tokenizer, texts.classes))
    about = {"format": FORMAT, "classes": texts.classes, "length": length}
    about |= {"pairs": len(texts.train[0]) == 3, "columns": texts.columns}
    files: dict[str, str | bytes] = {**origin_of(model).files, "classes.json": json.dumps(about)}
    return Trained(model, metrics, files, list(texts.notes))


def run(
    data: str | None,
    profile: str,
    device: torch.device,
    seed: int,
    *,
    checkpoint: str | None = None,
    pooling: str | None = None,
    max_length: int | None = None,
    training_run: TrainingRun | None = None,
    **columns: Any,
) -> Trained:
    texts = read(data, profile, **columns)
    name = checkpoint or keep(training_run, "encoder", {"name": PLANS[profile][0]})["name"]
    bert = load_pretrained(name)
    if not isinstance(bert, Bert):
        raise CourseError(
            f"{name} is a {type(bert).__name__}: give --checkpoint a plain BERT, DistilBERT or"
            " RoBERTa."
        )
    pooling = pooling or ("cls" if data == "sst2" or len(texts.train[0]) == 3 else "mean")
    tokenizer, length = load_tokenizer(name), max_length or min(LENGTH, bert.config.max_length)
    if not 8 <= length <= bert.config.max_length:
        raise CourseError(
            f"{name} reads 8 to {bert.config.max_length} tokens: change --max-length."
        )
    copies = keep(training_run, "split", {"copies": "same tokens"})["copies"]
    if texts.columns and copies == "identical rows":
        texts = with_format_2_split(texts)
    else:
        texts = as_the_model_reads(texts, tokenizer, length, is_own=bool(texts.columns))
    return fit(texts, bert.to(device), tokenizer, profile, seed, training_run, pooling, length)
