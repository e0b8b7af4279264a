"""Drawings of the architectures."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from course_lib.plots.drawing import ADD, HALF_HEIGHT, Step, arrow, box, canvas, column, link
from course_lib.plots.style import BLACK, BLUE, GREEN, GREY, ORANGE, PINK, RED, figure

NORM: Step = ("norm", GREEN)
FEED_FORWARD: Step = ("feed-forward", BLUE)
TAUGHT_IN = {
    "token embedding": "01, 05",
    "+ positional encoding": "02, 03",
    "self-attention": "01, 09",
    "Add & Norm": "04",
    "feed-forward": "05",
    "causal self-attention": "07",
    "cross-attention": "08",
    "linear, softmax": "07",
}
HERE: dict[str, Any] = {"color": "white", "weight": "bold", "bbox": {"fc": RED, "ec": RED}}
FRAME: dict[str, Any] = {"fill": False, "ec": GREY, "ls": "--"}


def paper_block(ax: Axes, x: float, layers: Sequence[Step], side: int) -> None:
    """Sublayers from height 3 up, each with a residual connection into its "Add & Norm"."""
    for index in range(len(layers)):
        low, outside = 3 + 2 * index, x + 1.55 * side
        fork = low - 0.55
        arrow(ax, (x, fork), (outside, fork), (outside, low + 1), (x + 1.3 * side, low + 1))
    top = 2 + 2 * len(layers)
    ax.add_patch(Rectangle((x - 1.75, 2.36), 3.5, top - 1.94, **FRAME))
    ax.text(x + 1.5 * side, top + 0.55, "× N", ha="center", color=GREY)


def transformer(
    here: str = "", source: str = "I ate an apple", target: str = "Ich habe einen Apfel"
) -> None:
    """The course's map. The parts that lecture `here`, such as "04", teaches are marked.

    The encoder reads `source`, and the decoder predicts the last word of `target`.
    """
    written, _, next_word = target.rpartition(" ")
    alt = (
        f"The original Transformer. An encoder turns '{source}' into one vector a token. A "
        "decoder reads the German so far, attends to those vectors, and predicts the next token. "
        "Each part is labelled with the lecture that builds it."
    )
    embed: list[Step] = [("token embedding", PINK), ("+ positional encoding", PINK)]
    encoder = [("self-attention", ORANGE), FEED_FORWARD]
    decoder = [("causal self-attention", ORANGE), ("cross-attention", ORANGE), FEED_FORWARD]
    head: list[Step] = [("linear, softmax", GREY), (f"next token: {next_word}", None)]
    halves: list[tuple[float, int, str, Sequence[Step], list[Step], str]] = [
        (3.3, -1, source, encoder, [("encoder's output", None)], "Encoder: 05, 06"),
        (8.2, 1, f"<start> {written}", decoder, head, "Decoder: 07, 08"),
    ]
    with figure(alt, size=(8.4, 6.2)) as ax:
        canvas(ax, 11.5, 11.2, "The Transformer of Vaswani et al. (2017), with our lecture numbers")
        for x, side, text, layers, end, name in halves:
            block = [step for layer in layers for step in (layer, ("Add & Norm", GREEN))]
            steps = [(text, None), *embed, *block, *end]
            column(ax, x, steps)
            paper_block(ax, x, layers, side)
            ax.text(x, len(steps) - 0.35, name, ha="center", weight="bold")
            for y, (label, _) in enumerate(steps):
                taught = TAUGHT_IN.get(label, "")
                style = HERE if here and here in taught else {"color": GREY}
                align = "left" if side > 0 else "right"
                ax.text(x + 1.95 * side, y, taught, ha=align, va="center", **style)
        arrow(ax, (4.4, 7), (5.5, 7), (5.5, 5), (6.9, 5))
        ax.text(5.97, 5.15, "keys,\nvalues", ha="center", fontsize=8.5, color=GREY)


def residual_stream(
    ax: Axes, x: float, bottom: float, layers: Sequence[Step], pre_norm: bool
) -> float:
    """A straight line upwards, with a branch for each layer. Returns the height where it ends."""
    y = bottom
    for layer in layers:
        branch = [NORM, layer] if pre_norm else [layer]
        join = y + len(branch) + 0.9
        arrow(ax, (x, y + 0.3), (x + 2.2, y + 0.3), (x + 2.2, y + 1 - HALF_HEIGHT))
        column(ax, x + 2.2, branch, y + 1)
        arrow(ax, (x + 2.2, join - 0.9 + HALF_HEIGHT), (x + 2.2, join), (x + 0.2, join))
        link(ax, (x, y), (x, join - 0.25), BLACK, 2.2)
        box(ax, (x, join), ADD)
        y = join + 0.25
        if not pre_norm:
            link(ax, (x, y), (x, join + 1 - HALF_HEIGHT), BLACK, 2.2)
            box(ax, (x, join + 1), NORM, 1.4)
            y = join + 1 + HALF_HEIGHT
    link(ax, (x, y), (x, y + 0.5), BLACK, 2.2)
    return y + 0.5


def residual_block(ax: Axes, title: str, layers: Sequence[Step], pre_norm: bool) -> None:
    top = residual_stream(ax, 1.1, 0.2, layers, pre_norm)
    canvas(ax, 5, top + 0.6, title)
    box(ax, (1.1, -0.1), ("input", None))
    box(ax, (1.1, top + 0.25), ("output", None))


def blocks() -> None:
    alt = (
        "Two blocks. In post-norm the norm follows each addition, so it lies on the main path. In"
        " pre-norm it lies inside each branch, and the path from input to output holds only"
        " additions."
    )
    layers = [("self-attention", ORANGE), FEED_FORWARD]
    title = "The thick line is the residual stream"
    with figure(alt, columns=2, size=(7.5, 4.8), title=title) as (left, right):
        residual_block(left, "Post-norm (2017, BERT)", layers, pre_norm=False)
        residual_block(right, "Pre-norm (GPT-2, ViT, Llama)", layers, pre_norm=True)


def whole_model(
    title: str, alt: str, attention_name: str, below: Mapping[str, str], above: Mapping[str, str]
) -> None:
    """A pre-norm stack. `below` and `above` give the steps around it, each with its shape."""
    with figure(alt, size=(7.2, 4 + 0.36 * (len(below) + len(above)))) as ax:
        first = len(below) - 1 + HALF_HEIGHT
        top = residual_stream(ax, 2, first, [(attention_name, ORANGE), FEED_FORWARD], True)
        canvas(ax, 8.6, top + len(above), title)
        ax.add_patch(Rectangle((1.3, first + 0.13), 4.5, top - first - 0.45, **FRAME))
        ax.text(1.05, (first + top) / 2, "block × N", rotation=90, ha="center", va="center")
        ax.text(6, (first + top) / 2, "(batch, length, width)\nthroughout", color=GREY)
        for steps, bottom, colour in ((below, 0.0, PINK), (above, top + HALF_HEIGHT, GREY)):
            column(ax, 2, [(label, colour) for label in steps], bottom, 3.6)
            for index, shape in enumerate(steps.values()):
                ax.text(4, bottom + index, shape, va="center", color=GREY)


def classifier() -> None:
    whole_model(
        "An encoder with a classification head",
        "Token ids are embedded, pass N pre-norm blocks and a final norm, are averaged, and a"
        " linear layer gives the logits.",
        "self-attention",
        {"w  h  _  c  h": "ids: (batch, length)", "token + position embeddings": ""},
        {"final norm": "", "mean pooling": "(batch, width)", "linear head": "(batch, classes)"},
    )


def decoder_only() -> None:
    whole_model(
        "GPT, a decoder-only model",
        "Tokens are embedded, pass N pre-norm blocks of causal self-attention and feed-forward,"
        " and each position gives logits for its next token.",
        "causal self-attention",
        {"the schools opened their": "ids: (batch, length)", "token + position embeddings": ""},
        {
            "final norm": "",
            "LM head": "logits: (batch, length, vocab_size)",
            "schools opened their doors": "the targets",
        },
    )


def vision_transformer() -> None:
    whole_model(
        "The Vision Transformer",
        "An image is cut into patches, each is projected to a vector, a class token and positions"
        " are added, N encoder blocks run, and the class token's vector is classified.",
        "self-attention",
        {
            "cut the image into patches": "(batch, patches, pixels in a patch)",
            "patch embedding": "(batch, patches, width)",
            "class token in front": "(batch, length, width), length = 1 + patches",
            "+ position embeddings": "",
        },
        {"class token, final norm": "(batch, width)", "linear head": "(batch, classes)"},
    )
