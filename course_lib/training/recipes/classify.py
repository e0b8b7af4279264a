"""A text classifier fine-tuned from a published encoder (lecture 11), and its use on new text."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.svm import LinearSVC
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional as F

from course_lib.datasets import Splits, posts
from course_lib.datasets.own import read_texts
from course_lib.datasets.posts import Texts
from course_lib.errors import CourseError, check_format
from course_lib.models import Bert, BertForSequenceClassification
from course_lib.pretrained import load_pretrained, load_tokenizer
from course_lib.pretrained.reading import read_json
from course_lib.training import TrainingRun, finetuning
from course_lib.training.finetuning import Example
from course_lib.training.recipes.plan import Trained

FORMAT = 1  # of classes.json
LENGTH = 128
PLANS = {  # the checkpoint, and its learning rate
    "smoke": ("google/bert_uncased_L-2_H-128_A-2", 5e-4),
    "laptop": ("sentence-transformers/all-MiniLM-L6-v2", 5e-5),
    "full": ("google-bert/bert-base-uncased", 3e-5),
}


def tf_idf(train: Texts, validation: Texts) -> Pipeline:
    """The baseline: a linear classifier on weighted counts, of whichever kind validates best."""
    kinds: list[dict] = [{"stop_words": "english"}, {}, {"analyzer": "char", "ngram_range": (1, 2)}]
    fits: list[Pipeline] = []
    for kind in kinds:
        if len(fits) < 2:  # characters serve only for texts without English-like words
            model = make_pipeline(
                TfidfVectorizer(sublinear_tf=True, **kind), LinearSVC(C=0.5, random_state=0)
            )
            with suppress(ValueError):  # no word is left
                fits.append(model.fit(*zip(*train, strict=True)))
    return max(fits, key=lambda model: model.score(*zip(*validation, strict=True)))


def fit_probe(features: Tensor, labels: Sequence[int]) -> nn.Linear:
    """A linear probe: logistic regression on frozen features, as a layer that can be a head."""
    mean = features.mean(dim=0)
    scale = (features - mean).square().sum(dim=1).mean().sqrt().clamp(min=1e-6)  # one for all
    fitted = LogisticRegression(C=3, max_iter=300).fit(((features - mean) / scale).numpy(), labels)
    weight, bias = (
        torch.tensor(fitted.coef_).float() / scale,
        torch.tensor(fitted.intercept_).float(),
    )
    if len(weight) == 1:  # scikit-learn gives two classes one logit
        weight, bias = torch.cat([-weight, weight]) / 2, torch.cat([-bias, bias]) / 2
    probe = nn.Linear(weight.shape[1], len(weight))
    probe.load_state_dict({"weight": weight, "bias": bias - weight @ mean})
    return probe.requires_grad_(False)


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


def fit(
    texts: Splits[Texts],
    bert: Bert,
    tokenizer: Any,
    profile: str,
    seed: int,
    training_run: TrainingRun | None = None,
) -> Trained:
    """Fit a head to the frozen encoder, and then train the two together."""
    assert texts.test is not None
    length = min(LENGTH, bert.config.max_length)
    train, validation, test = (
        finetuning.encode(tokenizer, part, length)
        for part in (texts.train, texts.validation, texts.test)
    )
    torch.manual_seed(seed)
    encoder = finetuning.trainable_copy(bert, dropout=0.1 * (profile == "full"))
    model = BertForSequenceClassification(encoder, len(texts.classes), pooling="mean").to(
        bert.tokens.weight.device
    )
    sample = posts.first_of_each_class([(e, e.target) for e in train], 200)
    features = finetuning.layer_features(encoder, [example for example, _ in sample])[:, -1]
    model.head.load_state_dict(fit_probe(features, [label for _, label in sample]).state_dict())
    epochs = 3 if profile == "full" or len(train) < 500 else 2 if len(train) < 3000 else 1
    history = finetuning.fine_tune(
        model,
        train,
        finetuning.class_loss,
        epochs=epochs,
        learning_rate=PLANS[profile][1],
        seed=seed,
        run=training_run,
    )

    labels = [torch.tensor([example.target for example in part]) for part in (validation, test)]
    metrics: dict[str, float | str] = {
        "train_seconds": history.seconds,
        "val_loss": F.cross_entropy(finetuning.predict(model, validation), labels[0]).item(),
        "accuracy": (finetuning.predict(model, test).argmax(dim=1) == labels[1])
        .double()
        .mean()
        .item(),
        "tf_idf_accuracy": float(
            tf_idf(texts.train, texts.validation).score(*zip(*texts.test, strict=True))
        ),
        "majority_accuracy": labels[1].bincount().max().item() / len(test),
        "test_examples": len(test),
    }
    files: dict[str, str | bytes] = {
        "tokenizer.json": tokenizer.backend_tokenizer.to_str(),
        "classes.json": json.dumps({"format": FORMAT, "classes": texts.classes, "length": length}),
    }
    return Trained(model, metrics, files, list(texts.notes))


def run(
    data: str | None,
    profile: str,
    device: torch.device,
    seed: int,
    *,
    checkpoint: str | None = None,
    training_run: TrainingRun | None = None,
    **columns: str | None,
) -> Trained:
    texts = (
        newsgroups(profile) if data in (None, "20newsgroups") else read_texts(str(data), **columns)
    )
    name = checkpoint or PLANS[profile][0]
    bert = load_pretrained(name)
    if not isinstance(bert, Bert):
        raise CourseError(f"{name} is a {type(bert).__name__}: give --checkpoint a plain BERT.")
    return fit(texts, bert.to(device), load_tokenizer(name), profile, seed, training_run)


def classify(folder: str | os.PathLike[str], texts: Sequence[str]) -> list[str]:
    """The label of each text, by the model that `course train classify` saved in this folder."""
    if isinstance(texts, str):
        raise TypeError("Give a list of texts, even if there is only one.")
    about = read_json(Path(folder) / "classes.json")
    check_format(about.get("format"), FORMAT, folder)
    tokenizer = Tokenizer.from_file(str(Path(folder) / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(about["length"])
    examples = [Example(each.ids, each.type_ids) for each in tokenizer.encode_batch(list(texts))]
    if not examples:
        return []
    logits = finetuning.predict(load_pretrained(folder), examples)
    return [about["classes"][int(row.argmax())] for row in logits]
