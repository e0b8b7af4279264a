from itertools import product

import pytest
import torch
from transformers import TemperatureLogitsWarper, TopKLogitsWarper, TopPLogitsWarper

from course_lib import generate
from course_lib.models import Bert, EncoderDecoder, LanguageModel
from course_lib.models.generation import next_token_probabilities
from tests.helpers import SCHEMES, close, randomise, tiny

PROMPTS = [[2, 3, 1, 2, 2], [3], [1, 1, 3]]


def build(family, **changes):
    config = tiny(**changes)
    model = LanguageModel(config) if family == "decoder" else EncoderDecoder(config, start_token=1)
    return randomise(model, std=0.5).double().requires_grad_(False)


def logits_after(model, prompt, written):
    if isinstance(model, EncoderDecoder):
        return model(torch.tensor([prompt]), torch.tensor([[1, *written]]))[0, -1]
    return model(torch.tensor([[*prompt, *written]]))[0, -1]


def new_tokens(model, prompts, count, **options):
    skip = 1 if isinstance(model, EncoderDecoder) else max(map(len, prompts))
    return generate(model, prompts, count, **options)[:, skip:].tolist()


both_families = pytest.mark.parametrize("family", ["decoder", "encoder-decoder"])


@both_families
@pytest.mark.parametrize("position", SCHEMES)
def test_greedy_on_unequal_prompts_equals_a_plain_loop(family, position):
    model, expected = build(family, position=position), []
    for prompt in PROMPTS:
        expected.append([])
        for _ in range(6):
            expected[-1].append(int(logits_after(model, prompt, expected[-1]).argmax()))
    for options in ({}, {"use_cache": False}, {"beams": 1}, {"top_k": 1}, {"temperature": 0}):
        assert new_tokens(model, PROMPTS, 6, **options) == expected


def test_padding_on_the_right_gives_the_same_continuations():
    model = build("decoder")
    ids = torch.tensor([prompt + [0] * (5 - len(prompt)) for prompt in PROMPTS])
    result = generate(model, ids, 4, padding=ids != 0)
    assert torch.equal(result[:, :5], ids)
    assert result[:, 5:].tolist() == new_tokens(model, PROMPTS, 4)


@pytest.mark.parametrize("beams", [None, 1])
def test_rows_stop_at_the_end_token(beams):
    model = build("decoder", pad_token=10)
    free = new_tokens(model, PROMPTS, 8)
    end = free[0][2]
    cut = [row[: row.index(end) + 1] if end in row else row for row in free]
    longest = max(map(len, cut))
    expected = [row + [10] * (longest - len(row)) for row in cut]
    assert new_tokens(model, PROMPTS, 8, end_tokens=[end], beams=beams) == expected
    assert new_tokens(model, PROMPTS[:1], 8, end_tokens=[end], beams=beams) == cut[:1]


@both_families
@pytest.mark.parametrize("penalty", [0.0, 0.7, 2.0])
@pytest.mark.parametrize("seed", range(3))
def test_a_wide_beam_equals_exhaustive_search(family, penalty, seed):
    torch.manual_seed(seed)
    model = build(family, vocab_size=4, end_tokens=(0,))
    texts = {
        text[: text.index(0) + 1] if 0 in text else text for text in product(range(4), repeat=3)
    }

    def quality(prompt, text):
        steps = (
            logits_after(model, prompt, text[:n]).log_softmax(-1)[t] for n, t in enumerate(text)
        )
        return sum(steps) / len(text) ** penalty

    found = new_tokens(model, PROMPTS, 3, beams=64, length_penalty=penalty)
    for prompt, row in zip(PROMPTS, found, strict=True):
        best = list(max(texts, key=lambda text: quality(prompt, text)))
        assert row == best + [0] * (len(row) - len(best))


@both_families
def test_a_narrow_beam_does_not_depend_on_the_batch(family):
    model = build(family)
    alone = [new_tokens(model, [prompt], 6, beams=3, use_cache=False)[0] for prompt in PROMPTS]
    assert new_tokens(model, PROMPTS, 6, beams=3) == alone


@pytest.mark.parametrize(
    ("temperature", "k", "p"), [(0.5, None, None), (1.0, 3, None), (2.0, None, 0.6), (0.8, 50, 0.9)]
)
def test_sampling_filters_equal_transformers(temperature, k, p):
    logits = 2 * torch.randn(5, 20)
    theirs = TemperatureLogitsWarper(temperature)(None, logits)
    theirs = TopKLogitsWarper(k)(None, theirs) if k else theirs
    theirs = TopPLogitsWarper(p)(None, theirs) if p else theirs
    close(next_token_probabilities(logits, temperature, k, p), theirs.softmax(-1))


def test_samples_follow_the_probabilities_and_the_generator():
    model, ids = build("decoder", vocab_size=4), torch.full((4000, 1), 2)
    first, again = (
        generate(model, ids, 1, temperature=1.5, generator=torch.Generator().manual_seed(1))
        for _ in range(2)
    )
    assert torch.equal(first, again)
    close(
        first[:, 1].bincount(minlength=4) / 4000,
        (logits_after(model, [2], []) / 1.5).softmax(-1),
        0.03,
    )


def test_generation_switches_dropout_off_and_back_on():
    model = build("decoder", dropout=0.5)
    expected = new_tokens(model, PROMPTS, 5)
    assert new_tokens(model.train(), PROMPTS, 5) == expected
    assert model.training


@pytest.mark.parametrize(
    ("prompts", "options", "message"),
    [
        ([[1], []], {}, "at least one token"),
        ([1, 2], {}, "list of prompts"),
        ([[1]], {"top_p": 0}, "top_p"),
        ([[1]], {"temperature": -1}, "temperature"),
        ([[1]], {"beams": 2, "top_k": 5}, "not both"),
    ],
)
def test_bad_requests_are_named(prompts, options, message):
    with pytest.raises(ValueError, match=message):
        generate(build("decoder"), prompts, 2, **options)


def test_an_encoder_cannot_generate():
    with pytest.raises(TypeError, match="Bert"):
        generate(Bert(tiny()), [[1]], 2)
