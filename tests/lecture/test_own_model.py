"""The model that lecture 17 hands to lecture 18."""

import json

import pytest
import torch

from course_lib.datasets import captions as corpus
from course_lib.errors import CourseError
from course_lib.files import course_root
from course_lib.lecture import Lecture
from course_lib.lecture.own_model import load_own_model, save_own_model
from course_lib.models import LanguageModel
from course_lib.training import captions
from course_lib.training.recipes import lm_captions

COURSES_MODEL = course_root() / "data" / "models" / "captions"


@pytest.fixture
def save(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tokenizer = captions.train_tokenizer(["A dog."], 260)

    def save(width, profile="laptop", stand_in=False):
        model = LanguageModel(captions.sized_config(width, 260))
        return save_own_model(Lecture(profile, "cpu", 0), model, tokenizer, stand_in=stand_in)

    return save


def load(start_from="auto"):
    return load_own_model(Lecture("laptop", "cpu", 0), start_from)


def test_the_newest_model_is_used_and_no_earlier_one_is_lost(save):
    save(16), save(24)
    assert load().model.config.width == 24 and "runs/captions-2" in load().name
    assert load("runs/captions-1").model.config.width == 16
    assert "the course's model" in load("course").name


def test_a_trial_or_a_half_saved_model_is_not_continued(save):
    save(16, profile="smoke"), save(16, stand_in=True)
    (save(16) / "tokenizer.json").unlink()
    assert "the course's model" in load().name


def test_another_kind_of_folder_is_refused(save, course, tmp_path):
    with pytest.raises(CourseError, match=r"has no tokenizer\.json: give a folder"):
        load("nowhere")
    (tmp_path / "book.txt").write_text("Once upon a time.\n" * 40, encoding="utf-8")
    assert course("train", "lm", "--data", "book.txt", "--steps", 1, "--out", "book")[0] == 0
    with pytest.raises(CourseError, match="does not hold a language model of captions"):
        load("book")


def test_the_recipe_saves_a_model_that_lecture_18_can_use(save, course, tmp_path, monkeypatch):
    monkeypatch.setattr(lm_captions, "flickr", corpus.generated)
    assert course("train", "lm", "--data", "captions", "--steps", 60, "--out", "mine")[0] == 0
    metrics, own = json.loads((tmp_path / "mine/metrics.json").read_bytes()), load("mine")
    held_out = captions.all_captions(corpus.generated().validation)
    measured = captions.bits_per_byte(own.model, own.tokenizer, held_out)
    assert metrics["val_bits_per_byte"] == pytest.approx(measured) and metrics["val_loss"] < 3
    status, _, error = course("train", "lm", "--data", "captions", "--small")
    assert status == 2 and "--small does not apply" in error


def test_the_courses_model_is_small_and_has_the_recipes_size():
    assert sum(path.stat().st_size for path in COURSES_MODEL.iterdir()) < 4_000_000
    assert load("course").model.config.width == lm_captions.plan("laptop", 2048, 10**6).config.width


@pytest.mark.long
def test_the_courses_model_has_the_score_that_it_states():
    own, stated = load("course"), json.loads((COURSES_MODEL / "metrics.json").read_bytes())
    held_out = captions.all_captions(corpus.flickr().validation)
    measured = captions.bits_per_byte(own.model, own.tokenizer, held_out)
    assert measured == pytest.approx(stated["val_bits_per_byte"], abs=1e-3)


def test_bits_per_byte_of_a_model_that_guesses():
    tokenizer = captions.train_tokenizer(["a"], 257)
    model = LanguageModel(captions.sized_config(16, 256))
    torch.nn.init.zeros_(model.tokens.weight)
    # 8 bits each for the leading space, three bytes and END; the text has 3 + 1 bytes.
    assert captions.bits_per_byte(model, tokenizer, ["aé"]) == pytest.approx(5 * 8 / 4)
