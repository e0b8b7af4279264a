import json

import numpy
import pytest
import torch
from torch import nn
from torch.nn.utils import parametrizations

from course_lib import load_pretrained, save_model
from course_lib.errors import CourseError
from course_lib.models import Bert, EncoderDecoder, LanguageModel, TextClassifier, VisionTransformer
from tests.helpers import SCHEMES, randomise, tiny
from tests.pretrained.test_families import write

IDS = torch.tensor([[1, 5, 2, 7]])


@pytest.mark.parametrize("position", SCHEMES)
def test_every_model_loads_again_unchanged(position, tmp_path):
    config = tiny(position=position, tie_embeddings=True, end_tokens=(2,), norm="batch")
    for model, inputs in [
        (LanguageModel(config), [IDS]),
        (Bert(config, segment_types=3, pooler=False), [IDS]),
        (TextClassifier(config, 3), [IDS]),
        (EncoderDecoder(config, 1, decoder_layers=1), [IDS, IDS]),
        (VisionTransformer(config, 4, 2, 1, 5), [torch.randn(2, 1, 4, 4)]),
    ]:
        randomise(model).train()(*inputs)  # moves BatchNorm's running statistics
        save_model(model, tmp_path)
        loaded = load_pretrained(tmp_path)
        assert loaded.config == model.config
        torch.testing.assert_close(loaded(*inputs), model.eval()(*inputs))


def test_a_newer_format_is_refused(tmp_path):
    save_model(LanguageModel(tiny()), tmp_path)
    path = tmp_path / "config.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | {"format": 99}), encoding="utf-8")
    with pytest.raises(CourseError, match="newer course_lib"):
        load_pretrained(tmp_path)


def wrap(model):
    layer = model.stack.blocks[0].attention
    layer.query = nn.Sequential(layer.query)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (wrap, "attention.query` is a Sequential"),
        (lambda m: setattr(m, "head", nn.Linear(16, 7)), r"head.weight` is of shape \(7, 16\)"),
        (lambda m: setattr(m, "extra", nn.Parameter(torch.ones(1))), "extra"),
        (lambda m: m.stack.blocks.pop(1), "blocks.1` is missing"),
        (lambda m: parametrizations.weight_norm(m.head), "head` is a ParametrizedLinear"),
    ],
)
def test_what_could_not_be_loaded_is_refused_and_the_folder_is_untouched(change, named, tmp_path):
    model = TextClassifier(tiny(), 3).eval()
    save_model(model, tmp_path)
    expected = model(IDS)
    change(model)
    with pytest.raises(CourseError, match=named):
        save_model(model, tmp_path)
    torch.testing.assert_close(load_pretrained(tmp_path)(IDS), expected)


@pytest.mark.parametrize("case", ["compiled", "tied by hand", "numpy size", "sharded folder"])
def test_what_is_saved_loads(case, tmp_path):
    model = LanguageModel(tiny(vocab_size=numpy.int64(11) if case == "numpy size" else 11)).eval()
    if case == "tied by hand":
        model.output.linear.weight = model.tokens.weight
    if case == "sharded folder":
        write("llama", tmp_path, max_shard_size="5KB")
    save_model(torch.compile(model) if case == "compiled" else model, tmp_path)
    torch.testing.assert_close(load_pretrained(tmp_path)(IDS), model(IDS))


def test_damaged_weights_are_refused(tmp_path):
    save_model(LanguageModel(tiny()), tmp_path)
    path = tmp_path / "model.safetensors"
    path.write_bytes(path.read_bytes()[:-100] + bytes(100))
    with pytest.raises(CourseError, match="checksum"):
        load_pretrained(tmp_path)
