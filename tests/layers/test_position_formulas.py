"""Every scheme against a float64 loop of the formula that lectures 02 and 03 display."""

import math
from dataclasses import replace

import pytest
import torch

from course_lib.layers import Mask
from course_lib.layers.positions import count_positions, sinusoids, t5_buckets
from course_lib.models import Stack
from tests.helpers import SCHEMES, close, randomise, tiny

LENGTH, WIDTH, HEADS, HEAD, CLIP, LAYER = 14, 16, 2, 8, 3, 1


def sinusoid(t, width):
    angles = [t * 10000 ** (-2 * k / width) for k in range(width // 2)]
    return torch.tensor([f(a) for a in angles for f in (math.sin, math.cos)], dtype=torch.float64)


def rotation(t, half_split):
    matrix = torch.zeros(HEAD, HEAD, dtype=torch.float64)
    for k, (sin, cos) in enumerate(sinusoid(t, HEAD).view(-1, 2)):
        a, b = (k, k + HEAD // 2) if half_split else (2 * k, 2 * k + 1)
        matrix[a, a], matrix[a, b], matrix[b, a], matrix[b, b] = cos, -sin, sin, cos
    return matrix


def bucket(i, j, causal, buckets=8, farthest=12):
    n = max(i - j, 0) if causal else abs(j - i)
    count = buckets if causal else buckets // 2
    exact, first = count // 2, count * (not causal and j > i)
    if n < exact:
        return first + n
    share = math.log(n / exact) / math.log(farthest / exact)
    return first + min(count - 1, exact + math.floor((count - exact) * share))


def score(name, s, causal, q, k, i, j, h):
    own = slice(h * HEAD, (h + 1) * HEAD)
    root = math.sqrt(HEAD)
    if name == "shaw":
        return q @ (k + s.key_table[LAYER, max(-CLIP, min(CLIP, j - i)) + CLIP]) / root
    if name == "transformer_xl":
        r = s.key[LAYER](sinusoid(i - j, WIDTH))[own]
        return ((q + s.u[LAYER, h, 0]) @ k + (q + s.v[LAYER, h, 0]) @ r) / root
    if name == "t5":
        return q @ k + s.table.weight[bucket(i, j, causal), h]
    if name == "tupe":
        if not causal and 0 in (i, j):
            return q @ k / math.sqrt(2 * HEAD) + s.class_scores[int(i != 0), h, 0, 0]
        p = s.norm(s.table.weight)
        both = q @ k + s.query(p[i])[own] @ s.key(p[j])[own]
        return both / math.sqrt(2 * HEAD) + s.relative.table.weight[bucket(i, j, causal), h]
    if name == "deberta":
        p = s.table.weight[max(0, min(2 * CLIP - 1, i - j + CLIP))]
        return (q @ k + q @ s.key[LAYER](p)[own] + k @ s.query[LAYER](p)[own]) / math.sqrt(3 * HEAD)
    if name in ("rope", "rope_half"):
        return q @ rotation(j - i, name == "rope_half") @ k / root
    if name == "alibi":
        return q @ k / root - 2 ** (-8 * (h + 1) / HEADS) * abs(i - j)
    return q @ k / root


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("name", SCHEMES)
@torch.no_grad()
def test_attention_equals_the_formula(name, causal):
    stack = randomise(Stack(tiny(position=name, causal=causal))).double()
    layer, scheme = stack.blocks[LAYER].attention, stack.position
    x = torch.randn(LENGTH, WIDTH, dtype=torch.float64)
    q, k, v = (p(x).view(LENGTH, HEADS, HEAD) for p in (layer.query, layer.key, layer.value))
    expected = torch.zeros_like(q)
    for i in range(LENGTH):
        for h in range(HEADS):
            seen = range(i + 1 if causal else LENGTH)
            scores = [score(name, scheme, causal, q[i, h], k[j, h], i, j, h) for j in seen]
            for j, alpha in enumerate(torch.stack(scores).softmax(0)):
                row = max(-CLIP, min(CLIP, j - i)) + CLIP
                extra = scheme.value_table[LAYER, row] if name == "shaw" else 0
                expected[i, h] += alpha * (v[j, h] + extra)

    positions = replace(count_positions(scheme, LENGTH), layer=LAYER)
    tolerance = 1e-6 if name.startswith("rope") else 1e-12  # a model's RoPE angles are float32
    for need_weights in (False, True):
        actual, _ = layer(
            x[None], mask=Mask(causal=causal), positions=positions, need_weights=need_weights
        )
        close(actual[0], layer.output(expected.flatten(1)), tolerance)


@pytest.mark.parametrize("name", SCHEMES)
def test_only_absolute_schemes_touch_the_embeddings(name):
    scheme = randomise(Stack(tiny(position=name))).double().position
    x = torch.randn(1, LENGTH, WIDTH, dtype=torch.float64)
    added = scheme.add_to_embeddings(x, count_positions(scheme, LENGTH)) - x
    for t in range(LENGTH):
        expected = sinusoid(t, WIDTH) if name == "sinusoidal" else torch.zeros(WIDTH)
        close(added[0, t], scheme.table.weight[t] if name == "learned" else expected, 1e-12)


def test_worked_examples():
    close(sinusoids(torch.tensor(2), 4), torch.tensor([0.9093, -0.4161, 0.02, 0.9998]), 1e-4)
    offsets = torch.tensor([-200, -20, -8, -1, 0, 1, 8, 20, 200])
    assert t5_buckets(offsets, causal=False).tolist() == [15, 10, 8, 1, 0, 17, 24, 26, 31]
