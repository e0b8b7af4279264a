"""Lectures measure on machines whose fused attention is not the CPU's.

Apple silicon is simulated on the meta device. There torch's own kernel for it returns tensors of
the real shapes, the whole matrix of weights included, as `sdpa_general_mps` does.
"""

import pytest
import torch
from torch.nn import functional as F

from course_lib.lecture import Lecture, measuring
from course_lib.lecture.measuring import Meter
from course_lib.notebooks.io import code_cells, read_notebook
from tests.helpers import listed_lectures
from tests.notebooks.names import definitions_in


def apple_attention(query, key, value):
    return torch.ops.aten._scaled_dot_product_attention_math_for_mps(query, key, value)[0]


@pytest.mark.parametrize("batch", [(3,), (2, 3), (2, 2, 3)])
def test_the_meter_counts_apples_kernel_like_the_formula(batch):
    query, key, value = (torch.empty(*batch, *s, device="meta") for s in [(5, 8), (7, 8), (7, 4)])
    with Meter() as fused:
        apple_attention(query, key, value)
    with Meter() as formula:
        (query @ key.mT).softmax(dim=-1) @ value
    assert fused.operations == formula.operations > 0


def test_the_meter_works_without_a_kernel_that_it_knows(monkeypatch):
    monkeypatch.setattr(measuring, "UNCOUNTED_KERNELS", ["_a_kernel_of_another_version"])
    with Meter() as meter:
        torch.ones(2, 3) @ torch.ones(3, 4)
    assert meter.operations == 48


def test_lecture_09_needs_no_count_of_the_fused_kernel_and_no_large_matrix(monkeypatch):
    monkeypatch.setattr(F, "scaled_dot_product_attention", apple_attention)
    monkeypatch.setattr(measuring, "UNCOUNTED_KERNELS", [])
    monkeypatch.setattr(measuring, "median_seconds", lambda *_: 1.0)
    lecture, claims = Lecture("laptop", "cpu", 0), []
    lecture.device = torch.device("meta")
    lecture.claim = lambda _, holds, figures, control, **__: claims.append(holds and not control)
    (path,) = (path for path in listed_lectures() if path.stem.startswith("09"))
    notebook = read_notebook(path)
    namespace = definitions_in(notebook, lecture=lecture)
    linear = namespace["linear_attention"]  # stands in for the window, whose loop is slow on meta
    namespace["window_attention"] = lambda *heads, window: linear(*heads)
    cells = {cell.metadata.get("name"): cell.source for cell in code_cells(notebook)}
    for name in ("measure", "timing", "slopes", "slopes-claim"):
        exec(cells[name], namespace)

    fused = namespace["costs"]["fused kernel"].values()
    assert {cost["operations"] for cost in fused} == {0}
    assert 100 < max(cost["peak MB"] for cost in fused) < 500
    assert claims == [True]
