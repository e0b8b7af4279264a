import json
import unicodedata

import pytest
import torch
from tokenizers import Tokenizer

from course_lib import generate, load_pretrained
from course_lib.datasets import images, text, translation
from course_lib.training import next_token
from course_lib.training.recipes import translate, vit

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


@pytest.mark.parametrize(("task", "figure"), [("translate", "bleu"), ("vit", "accuracy")])
def test_the_other_recipes_run_and_load_again(task, figure, course, tmp_path, monkeypatch):
    monkeypatch.setattr(translate, "multi30k", translation.grammar)
    monkeypatch.setattr(vit, "fashion_mnist", images.digits)
    assert course("train", task, "--out", tmp_path)[0] == 0
    metrics = json.loads((tmp_path / "metrics.json").read_bytes())
    assert metrics["train_seconds"] > 0 and metrics[figure] >= 0 and metrics["format"] == 1
    assert load_pretrained(tmp_path).config.layers == 1


@pytest.mark.parametrize(
    "content",
    [
        *(POEM.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-be", "cp1252")),
        *(POEM.replace("\n", ending).encode() for ending in ("\r\n", "\r")),
        unicodedata.normalize("NFD", POEM).encode(),
    ],
    ids=["bom", "utf-16", "utf-16-be", "ansi", "crlf", "cr", "decomposed"],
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
        (POEM.encode() + b"\xe9", "line 41"),
        (None, "Cannot read"),
    ],
    ids=["empty", "binary", "mixed", "missing"],
)
def test_an_unusable_text_is_named(content, message, course, tmp_path):
    if content is not None:
        (tmp_path / "a.txt").write_bytes(content)
    status, _, error = course("train", "lm", "--data", tmp_path / "a.txt", "--out", tmp_path / "m")
    assert status == 2 and message in error
    assert not (tmp_path / "m").exists()
