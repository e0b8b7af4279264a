import json

import pytest
import torch

from course_lib import load_pretrained, save_model
from course_lib.errors import CourseError
from course_lib.models import Bert, EncoderDecoder, LanguageModel, TextClassifier, VisionTransformer
from tests.helpers import SCHEMES, randomise, tiny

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
