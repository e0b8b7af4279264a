"""What must hold of a whole model, whichever position scheme it has."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from course_lib.layers import Cache, Mask, Trace
from course_lib.layers.positions import count_positions
from course_lib.models import Config, EncoderDecoder, LanguageModel, Stack, TextClassifier
from tests.helpers import SCHEMES, close, randomise, tiny

RELATIVE = [name for name in SCHEMES if name not in ("sinusoidal", "learned", "tupe")]
seeds = st.integers(0, 2**16)
every_scheme = pytest.mark.parametrize("position", SCHEMES)


def language_model(seed, **changes):
    torch.manual_seed(seed)
    return randomise(LanguageModel(tiny(**changes))).requires_grad_(False)


@every_scheme
@given(seed=seeds, batch=st.integers(1, 4), length=st.integers(2, 9), data=st.data())
def test_the_future_changes_nothing(position, seed, batch, length, data):
    model, cut = language_model(seed, position=position), data.draw(st.integers(1, length - 1))
    ids = torch.randint(11, (batch, length))
    other = torch.cat([ids[:, :cut], (ids[:, cut:] + 1) % 11], dim=1)
    close(model(ids)[:, :cut], model(other)[:, :cut])
    assert not torch.allclose(model(ids)[:, cut:], model(other)[:, cut:])


@every_scheme
@given(
    seed=seeds,
    chunks=st.lists(st.integers(1, 4), min_size=2, max_size=6),
    padded=st.booleans(),
    kv_heads=st.sampled_from([1, 2]),
)
def test_cached_logits_equal_one_pass(position, seed, chunks, padded, kv_heads):
    model, cache = language_model(seed, position=position, kv_heads=kv_heads), Cache()
    ids = torch.randint(11, (3, sum(chunks)))
    real = torch.rand(ids.shape) < (0.7 if padded else 2)
    pieces = [
        model(piece, padding=None if part.all() else part, cache=cache)
        for piece, part in zip(ids.split(chunks, 1), real.split(chunks, 1), strict=True)
    ]
    close(torch.cat(pieces, dim=1)[real], model(ids, padding=real)[real])


@every_scheme
@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(("batch", "heads", "length"), [(4, 4, 4), (3, 2, 7)])
def test_padding_anywhere_equals_leaving_it_out(position, causal, batch, heads, length):
    stack = randomise(Stack(tiny(position=position, causal=causal, heads=heads)))
    x, real = torch.randn(batch, length, 16), torch.rand(batch, length) < 0.6
    real[:, 2] = True
    together = stack(x, padding=real)
    for row in range(batch):
        close(together[row, real[row]], stack(x[row, real[row]][None])[0])


@pytest.mark.parametrize("position", SCHEMES)
@given(seed=seeds, shift=st.integers(1, 20), causal=st.booleans())
def test_exactly_the_relative_schemes_ignore_a_shift(position, seed, shift, causal):
    torch.manual_seed(seed)
    stack = randomise(Stack(tiny(position=position, causal=causal))).double()
    x = torch.randn(1, 6, 16, dtype=torch.float64)

    def after(junk):  # tokens that take up positions, but that nothing may look at
        whole = torch.cat([x.new_zeros(1, junk, 16), x], dim=1)
        positions = count_positions(stack.position, 6 + junk)
        mask = Mask(causal=causal, padding=torch.arange(6 + junk)[None] >= junk)
        whole = stack.position.add_to_embeddings(whole, positions)
        return stack.blocks[0].attention(whole, mask=mask, positions=positions)[0][:, junk:]

    assert torch.allclose(after(0), after(shift), atol=1e-5) == (position in RELATIVE)


@every_scheme
def test_only_a_model_without_positions_is_blind_to_order(position):
    stack, x, order = (
        randomise(Stack(tiny(position=position))),
        torch.randn(1, 5, 16),
        [0, 3, 1, 4, 2],
    )
    assert torch.allclose(stack(x[:, order]), stack(x)[:, order], atol=1e-6) == (position == "none")


@every_scheme
def test_every_parameter_gets_a_gradient(position):
    model = randomise(EncoderDecoder(tiny(position=position), start_token=0))
    model(torch.randint(11, (2, 6)), torch.randint(11, (2, 5))).square().sum().backward()
    assert [name for name, p in model.named_parameters() if p.grad is None] == []


@every_scheme
@pytest.mark.parametrize("norm", ["layer", "rms", "batch"])
def test_runs_in_bfloat16(position, norm):
    model, ids = LanguageModel(tiny(position=position, norm=norm)), torch.randint(11, (2, 6))
    with torch.autocast("cpu", torch.bfloat16):
        mixed = model(ids)
    mixed.sum().backward()
    close(mixed, model(ids), 0.1)
    close(mixed, model.bfloat16()(ids), 0.1)


@pytest.mark.parametrize("position", ["learned", "tupe"])
def test_a_learned_table_says_where_it_ends(position):
    model, cache = language_model(0, position=position, max_length=4), Cache()
    model(torch.zeros(1, 4, dtype=torch.long), cache=cache)
    with pytest.raises(ValueError, match="ends at position 3, but the sequence has 5 tokens"):
        model(torch.zeros(1, 1, dtype=torch.long), cache=cache)


def test_tracing_returns_weights_and_changes_nothing():
    model, ids, trace = randomise(TextClassifier(tiny(), 3)), torch.randint(11, (4, 5)), Trace()
    close(model(ids, trace=trace), model(ids))
    assert [w.shape for w in trace.weights] == [(4, 2, 5, 5)] * 2
    assert len(trace.hidden_states) == 3


def test_an_encoder_refuses_a_cache():
    with pytest.raises(ValueError, match="causal"):
        Stack(tiny())(torch.randn(1, 2, 16), cache=Cache())


@pytest.mark.parametrize(
    "bad", [{"position": "rotary"}, {"heads": 3}, {"layers": 0}, {"dropout": 1}]
)
def test_a_bad_config_names_its_field(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        Config(**bad)
