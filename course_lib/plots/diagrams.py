"""Drawings of the architectures."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.patches import Circle

from course_lib.plots.drawing import ADD, HALF_HEIGHT, Step, arrow, box, canvas, column, repeated
from course_lib.plots.style import BLUE, GREEN, GREY, ORANGE, PINK, figure

NORM: Step = ("norm", GREEN)
FEED_FORWARD: Step = ("feed-forward", BLUE)


def attention() -> None:
    alt = (
        "The tokens X are projected to queries, keys and values. Queries and keys give scores, a "
        "softmax turns those into weights, and the weights average the values."
    )
    with figure(alt, size=(7, 4)) as ax:
        canvas(ax, 9, 5.5, "One head of self-attention")
        box(ax, (4.5, 0), ("tokens $X$", None))
        for x, label in (
            (1.5, "queries $Q = XW_Q$"),
            (4.5, "keys $K = XW_K$"),
            (7.5, "values $V = XW_V$"),
        ):
            box(ax, (x, 1), (label, BLUE))
            arrow(ax, (4.5, HALF_HEIGHT), (x, 1 - HALF_HEIGHT))
        column(
            ax,
            3,
            [
                (r"scores $QK^\top / \sqrt{d_h}$", ORANGE),
                ("weights $A$: softmax of each row", ORANGE),
            ],
            2,
            4,
        )
        for x in (1.5, 4.5):
            arrow(ax, (x, 1 + HALF_HEIGHT), (x, 2 - HALF_HEIGHT))
        column(
            ax,
            5.25,
            [("weighted sums $Z = AV$", GREEN), ("one new vector for each token", None)],
            4,
            5.6,
        )
        arrow(ax, (3, 3 + HALF_HEIGHT), (3, 4 - HALF_HEIGHT))
        arrow(ax, (7.5, 1 + HALF_HEIGHT), (7.5, 4 - HALF_HEIGHT))


def heads() -> None:
    alt = (
        "The tokens are projected to queries, keys and values, which are cut into heads. Each head "
        "attends on its own. The results are concatenated and pass a last linear layer."
    )
    with figure(alt, size=(7.5, 4)) as ax:
        canvas(ax, 10, 5.5, "Multi-head attention, with h = 3")
        column(ax, 3.4, [("tokens $X$", None), ("$W_Q$, $W_K$, $W_V$", BLUE)], width=6.2)
        for number, x in enumerate((1.3, 3.4, 5.5), start=1):
            box(ax, (x, 2), (f"head {number}: attend", ORANGE), 2)
            for low in (1, 2):
                arrow(ax, (x, low + HALF_HEIGHT), (x, low + 1 - HALF_HEIGHT))
        column(ax, 3.4, [("concatenate", GREEN), ("$W_O$", BLUE), ("output", None)], 3, 6.2)
        shapes = ["$(B, L, d)$", "three of $(B, L, d)$", "cut into $(B, h, L, d_h)$"]
        for y, shape in enumerate([*shapes, "$(B, L, d)$", "$(B, L, d)$"]):
            ax.text(7, y, shape, va="center", color=GREY)


def transformer() -> None:
    alt = (
        "An encoder turns 'I ate an apple' into one vector a token. A decoder reads the German so "
        "far, looks at those vectors through cross-attention, and predicts the next word."
    )
    embed: list[Step] = [("token embedding", PINK), ("add positions", PINK)]
    with figure(alt, size=(7.5, 5.4)) as ax:
        canvas(ax, 9, 7.5, "The Transformer (residual connections and norms left out)")
        column(
            ax,
            2.1,
            [
                ("I ate an apple <eos>", None),
                *embed,
                ("self-attention", ORANGE),
                FEED_FORWARD,
                ("a vector for each token", None),
            ],
        )
        repeated(ax, 2.1, 3, 4, "encoder block × N")
        decoder: list[Step] = [
            ("causal self-attention", ORANGE),
            ("cross-attention", ORANGE),
            FEED_FORWARD,
        ]
        column(
            ax,
            6.9,
            [
                ("<start> Ich habe einen", None),
                *embed,
                *decoder,
                ("linear, softmax", GREEN),
                ("next token: Apfel", None),
            ],
        )
        repeated(ax, 6.9, 3, 5, "decoder block × N")
        arrow(ax, (3.4, 5), (4.3, 5), (4.3, 4), (5.6, 4))
        ax.text(4.85, 4.15, "keys,\nvalues", ha="center", fontsize=8.5, color=GREY)


def residual_block(ax: Axes, title: str, layers: Sequence[Step], pre_norm: bool) -> None:
    steps: list[Step] = [("input", None)]
    for layer in layers:
        steps += [NORM, layer, ADD] if pre_norm else [layer, ADD, NORM]
    canvas(ax, 5, len(steps) + 0.5, title)
    column(ax, 2.2, [*steps, ("output", None)])
    for start in range(0, 3 * len(layers), 3):
        join = start + (3 if pre_norm else 2)
        ax.add_patch(Circle((2.2, start + 0.42), 0.025, color=GREY))
        arrow(ax, (2.2, start + 0.42), (4, start + 0.42), (4, join), (2.4, join))


def blocks() -> None:
    alt = (
        "Two blocks. In post-norm the norm follows each addition, so it lies on the main path. In"
        " pre-norm it lies inside each branch, and the path from input to output holds only"
        " additions."
    )
    layers = [("self-attention", ORANGE), FEED_FORWARD]
    with figure(alt, columns=2, size=(7.5, 4.8)) as (left, right):
        residual_block(left, "Post-norm (2017, BERT)", layers, pre_norm=False)
        residual_block(right, "Pre-norm (GPT-2, ViT, Llama)", layers, pre_norm=True)


def decoder_only() -> None:
    alt = (
        "Tokens are embedded, pass N blocks of causal self-attention and feed-forward, and each"
        " position predicts its next token."
    )
    with figure(alt, size=(5, 4.6)) as ax:
        canvas(ax, 5.6, 6.5, "A decoder-only model (residuals and norms left out)")
        steps: list[Step] = [
            ("token embedding", PINK),
            ("add positions", PINK),
            ("causal self-attention", ORANGE),
            FEED_FORWARD,
        ]
        column(
            ax,
            2.7,
            [
                ("<start>  schools  opened  their", None),
                *steps,
                ("norm, linear, softmax", GREEN),
                ("schools  opened  their  doors", None),
            ],
        )
        repeated(ax, 2.7, 3, 4, "block × N")


def vision_transformer() -> None:
    alt = (
        "An image is cut into patches, each is projected to a vector, a class token and positions"
        " are added, N encoder blocks run, and the class token's vector is classified."
    )
    with figure(alt, size=(5.6, 5.4)) as ax:
        canvas(ax, 6, 8.5, "The Vision Transformer (residuals and norms left out)")
        inputs: list[Step] = [
            (label, PINK)
            for label in (
                "cut into patches, flatten",
                "one linear layer for all",
                "put a class token in front",
                "add learned positions",
            )
        ]
        steps = [
            ("image", None),
            *inputs,
            ("self-attention", ORANGE),
            FEED_FORWARD,
            ("linear, on the class token", GREEN),
            ("class", None),
        ]
        column(ax, 2.9, steps, width=3.2)
        repeated(ax, 2.9, 5, 6, "block × N", 3.6)
