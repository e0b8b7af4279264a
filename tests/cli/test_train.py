import json
import unicodedata

import pytest
import torch
from tokenizers import Tokenizer

from course_lib import generate, load_pretrained
from course_lib.datasets import images, text, translation
from course_lib.training import next_token
from course_lib.training.recipes import translate, vit
from course_lib.training.translation import bleu
from course_lib.training.translation import translate as translate_sentences

POEM = "Über allen Gipfeln – ist Ruh.\n" * 40


def test_lm_trains_on_a_users_file_and_loads_again(course, tmp_path):
    (tmp_path / "poem.txt").write_text(POEM, encoding="utf-8")
    assert (
        course(
            "train",
            "lm",
            "--data",
            tmp_path / "poem.txt",
            "--out",
            tmp_path / "m",
            "--device",
            "cpu",
        )[0]
        == 0
    )
    model, tokenizer = (
        load_pretrained(tmp_path / "m"),
        Tokenizer.from_file(str(tmp_path / "m/tokenizer.json")),
    )
    metrics = json.loads((tmp_path / "m/metrics.json").read_bytes())
    held_out = torch.tensor(tokenizer.encode(POEM[len(POEM) * 9 // 10 :]).ids)
    assert next_token.evaluate(model, held_out, 32)["loss"] == pytest.approx(
        metrics["val_loss"], abs=1e-5
    )
    written = tokenizer.decode(generate(model, [tokenizer.encode("Ruh.\n").ids], 5)[0].tolist())
    assert written.startswith("Ruh.\n") and len(written) == 10


def bleu_of(model, folder):
    english, german = zip(*translation.grammar().test[:16], strict=True)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    return bleu(translate_sentences(model, tokenizer, english, beams=4), german)[0]


def accuracy_of(model, folder):
    pixels, labels = images.digits().test
    return (model(pixels).argmax(dim=1) == labels).double().mean().item()


@pytest.mark.parametrize(
    ("task", "metric", "measure", "floor"),
    [("translate", "bleu", bleu_of, 5), ("vit", "accuracy", accuracy_of, 0.3)],
)
def test_the_other_recipes_learn_and_report_the_saved_models_score(
    task, metric, measure, floor, course, tmp_path, monkeypatch
):
    monkeypatch.setattr(translate, "multi30k", translation.grammar)
    monkeypatch.setattr(vit, "fashion_mnist", images.digits)
    assert course("train", task, "--steps", 300, "--out", tmp_path)[0] == 0
    metrics = json.loads((tmp_path / "metrics.json").read_bytes())
    assert metrics["train_seconds"] > 0 and metrics["format"] == 1
    assert floor < metrics[metric] == pytest.approx(measure(load_pretrained(tmp_path), tmp_path))


@pytest.mark.parametrize(
    "content",
    [
        *(POEM.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")),
        *(POEM.replace("\n", ending).encode() for ending in ("\r\n", "\r")),
        unicodedata.normalize("NFD", POEM).encode(),
    ],
    ids=["bom", "utf-16", "ansi", "crlf", "cr", "decomposed"],
)
def test_a_text_reads_the_same_however_it_was_saved(content, tmp_path):
    (tmp_path / "a.txt").write_bytes(content)
    data = text.from_file(tmp_path / "a.txt")
    assert data.train + data.validation == POEM


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "has 0 characters"),
        (b"PK\3\4\0\0" * 99, "not a text file"),
        (None, "Cannot read"),
    ],
    ids=["empty", "binary", "missing"],
)
def test_an_unusable_text_is_named(content, message, course, tmp_path):
    if content is not None:
        (tmp_path / "a.txt").write_bytes(content)
    status, _, error = course("train", "lm", "--data", tmp_path / "a.txt", "--out", tmp_path / "m")
    assert status == 2 and message in error
    assert not (tmp_path / "m").exists()


def test_a_text_that_mixes_encodings_is_never_read_in_silence(course, tmp_path):
    (tmp_path / "a.txt").write_bytes(POEM.encode() + b"\xe9")
    _, *printed = course("train", "lm", "--data", tmp_path / "a.txt", "--out", tmp_path / "m")
    assert "Windows-1252" in "".join(printed) and "--encoding" in "".join(printed)
