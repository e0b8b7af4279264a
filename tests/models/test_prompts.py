"""A mistake in a call to `generate` is named before the model runs."""

import pytest
import torch

from course_lib import generate
from course_lib.models import EncoderDecoder, LanguageModel
from tests.helpers import randomise, tiny


def never_runs(model):
    for module in model.modules():
        module.register_forward_pre_hook(lambda *_: pytest.fail("the model ran"))
    return model


@pytest.mark.parametrize(
    ("ids", "message"),
    [
        ("Once upon", "token ids, not text"),
        (["Once", "upon"], "token ids, not text"),
        ([["Once"]], "token ids, not text"),
        ({"input_ids": [[1]]}, "ids alone"),
        ([1, 2], "list of prompts"),
        ([[1.0]], "must be integers"),
        ([[1], [2, 11]], "id 11 is outside .* 0 to 10"),
        (torch.tensor([[-1]]), "id -1 is outside"),
        ([[1] * 33], "prompt has 33 tokens"),
    ],
)
def test_a_bad_prompt(ids, message):
    with pytest.raises((TypeError, ValueError), match=message):
        generate(never_runs(LanguageModel(tiny(position="learned"))), ids, 1)


@pytest.mark.parametrize("position", ["learned", "tupe"])
@pytest.mark.parametrize(
    ("build", "room"), [(LanguageModel, 30), (lambda c: EncoderDecoder(c, 1), 32)]
)
def test_exactly_as_many_tokens_as_the_position_table_allows(build, room, position):
    model = build(tiny(position=position, end_tokens=(50_256,)))
    assert generate(model, [[1, 2, 3]], room).shape == (1, 33)
    with pytest.raises(ValueError, match=f"room for {room} new tokens"):
        generate(never_runs(model), [[1, 2, 3]], room + 1)


def test_a_generous_limit_only_warns_if_an_end_token_can_come_first():
    with pytest.warns(UserWarning, match="unless an end token"):
        ids = generate(LanguageModel(tiny(position="learned")), [[1]], 99, end_tokens=range(11))
    assert ids.shape == (1, 2)


def test_compiled_models():
    model = randomise(LanguageModel(tiny()))
    expected = generate(model, [[1, 2]], 4)
    with pytest.raises(TypeError, match="_orig_mod"):
        generate(torch.compile(model), [[1, 2]], 4)
    model.compile(backend=lambda *_: pytest.fail("it was compiled"))
    assert torch.equal(generate(model, [[1, 2]], 4), expected)
    assert model._compiled_call_impl is not None
