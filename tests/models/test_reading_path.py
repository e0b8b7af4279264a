"""The path that a student follows through a GPT's forward pass."""

import re
import sys
from pathlib import Path

import pytest
import torch
from torch import nn

from course_lib.files import PACKAGE, course_root
from course_lib.models import LanguageModel
from tests.helpers import tiny

GPT2 = {"position": "learned", "tie_embeddings": True, "dropout": 0.1, "attention_dropout": 0.1}
LLAMA = {"position": "rope_half", "norm": "rms", "gated": True, "kv_heads": 1}


def files_crossed(model):
    paths = []
    sys.setprofile(lambda frame, *_: paths.append(Path(frame.f_code.co_filename)))
    try:
        model(torch.tensor([[1, 2, 3]]))
    finally:
        sys.setprofile(None)
    ours = [path.relative_to(PACKAGE).as_posix() for path in paths if PACKAGE in path.parents]
    return list(dict.fromkeys(ours))


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("family", [GPT2, LLAMA], ids=["gpt2", "llama"])
def test_it_crosses_eight_files_at_most_and_uses_torchs_layers(family, training):
    model = LanguageModel(tiny(**family)).train(training)
    assert 0 < len(files_crossed(model)) <= 8
    kinds = {type(m) for m in model.modules() if isinstance(m, nn.Linear | nn.Dropout)}
    assert kinds == {nn.Linear, nn.Dropout}


def test_the_docs_walk_through_those_files_in_order():
    page = (course_root() / "docs" / "forward-pass.md").read_text(encoding="utf-8")
    listed = re.findall(r"^## \d\. .*\(\.\./course_lib/(.*)\)", page, re.MULTILINE)
    assert listed == files_crossed(LanguageModel(tiny(**GPT2)))
