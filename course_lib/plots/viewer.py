"""The attention viewer: lines and a heat map for each layer and head, for one example."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from matplotlib.figure import Figure
from torch import Tensor, nn

from course_lib.plots.charts import heatmap
from course_lib.plots.interactive import show_view
from course_lib.plots.recording import record

MOST_WEIGHTS = 1_000_000  # about 2 MB of notebook


@dataclass
class Group:
    """Layers that share their queries' and their keys' tokens."""

    name: str
    layers: Sequence[Tensor]
    queries: Sequence[Any]
    keys: Sequence[Any]


def view_weights(
    weights: Any,
    tokens: Sequence[Any],
    source: Sequence[Any] | None = None,
    *,
    layer: int = 0,
    head: int = 0,
) -> None:
    """Show weights from anywhere: (queries, keys), with heads and a batch of one if you like.

    Give a list for several layers. `tokens` names the queries, and also the keys unless `source`
    does. The view opens on `layer` and `head`, which count from 0.
    """
    layers = weights if isinstance(weights, list | tuple) else [weights]
    name = "self-attention" if source is None else "cross-attention"
    show([Group(name, layers, tokens, tokens if source is None else source)], layer, head)


def view_attention(
    model: nn.Module,
    *inputs: Any,
    tokens: Sequence[Any],
    source: Sequence[Any] | None = None,
    layer: int = 0,
    head: int = 0,
    **options: Any,
) -> None:
    """Run `model(*inputs, **options)` on one example, and show every attention layer that it used.

    The layers must be the library's or torch's; for a layer of your own, use `view_weights`. In an
    encoder-decoder, `source` names the encoder's tokens and `tokens` the decoder's.
    """
    calls = record(model, inputs, options)
    crossing = [cross for cross, _ in calls]
    if any(crossing) == (source is None):
        raise ValueError("Give `source` tokens if, and only if, the model has cross-attention.")
    if source is None:
        return view_weights([weights for _, weights in calls], tokens, layer=layer, head=head)
    decoder_begins = max(0, crossing.index(True) - 1)  # its first block attends to itself first
    decoder = calls[decoder_begins:]
    groups = [
        Group("cross-attention", [w for cross, w in decoder if cross], tokens, source),
        Group("encoder", [w for _, w in calls[:decoder_begins]], source, source),
        Group("decoder", [w for cross, w in decoder if not cross], tokens, tokens),
    ]
    show([group for group in groups if group.layers], layer, head)


def as_heads(weights: Tensor, group: Group) -> Tensor:
    """(heads, queries, keys)."""
    wanted = (len(group.queries), len(group.keys))
    if weights.shape[-2:] != wanted or weights.shape[:-3].numel() != 1 or not weights.numel():
        raise ValueError(
            f"{wanted[0]} query and {wanted[1]} key tokens need weights of shape (heads,"
            f" {wanted[0]}, {wanted[1]}) for one example, not {tuple(weights.shape)}."
        )
    if not weights.isfinite().all():
        raise ValueError("The weights hold NaN or infinity: is a row masked everywhere?")
    return weights.detach().cpu().float().reshape(-1, *wanted)


def show(groups: Sequence[Group], layer: int, head: int) -> None:
    stacks = [[as_heads(torch.as_tensor(each), group) for each in group.layers] for group in groups]
    if sum(heads.numel() for stack in stacks for heads in stack) > MOST_WEIGHTS:
        raise ValueError(f"That is over {MOST_WEIGHTS:,} weights: view fewer tokens or layers.")
    if not (0 <= layer < len(stacks[0]) and 0 <= head < len(stacks[0][layer])):
        raise ValueError(f"There is no layer {layer} with a head {head}: both count from 0.")
    packed = [
        {
            "name": group.name,
            "queries": list(map(visible, group.queries)),
            "keys": list(map(visible, group.keys)),
            "thousandths": [(1000 * heads).round().long().tolist() for heads in stack],
        }
        for group, stack in zip(groups, stacks, strict=True)
    ]
    first, title = groups[0], f"{groups[0].name.capitalize()}, layer {layer}, head {head}"
    inches = [min(8.0, 2.4 + 0.2 * len(side)) for side in (first.keys, first.queries)]
    still = Figure(figsize=(inches[0] + 1, inches[1]), layout="constrained")
    names: dict[str, Any] = {"rows": packed[0]["queries"], "columns": packed[0]["keys"]}
    heatmap(still.subplots(), stacks[0][layer][head], title=title, legend="weight", **names)
    alt = f"{title}: the weight that each query token gives to each key token."
    show_view("viewer", {"groups": packed, "layer": layer, "head": head}, still, alt)


def visible(token: Any) -> str:
    text = str(token).replace("\n", "⏎").replace("\t", "⇥")
    return text if text.strip() else "␣"
