"""Lectures 07 and 08: generation, the KV cache, cross-attention and beam search."""

import math
from collections.abc import Mapping, Sequence

from course_lib.plots.drawing import box, canvas, link
from course_lib.plots.matrices import Matrix, equations
from course_lib.plots.style import BLUE, GREEN, GREY, ORANGE, PINK, figure

WORDS = ["the", "schools", "opened", "their", "doors"]


def shifted_targets(tokens: Sequence[str] = tuple(WORDS)) -> None:
    count = len(tokens) - 1
    alt = "Each position reads the tokens up to itself, and its target is the next token."
    with figure(alt, size=(1.3 * count + 2, 2.8)) as ax:
        canvas(ax, 1.6 * count + 2.2, 2.3, f"{count} predictions from one forward pass")
        for n in range(count):
            box(ax, (2.9 + 1.6 * n, 0), (tokens[n], PINK), 1.35)
            box(ax, (2.9 + 1.6 * n, 1.8), (tokens[n + 1], GREEN), 1.35)
            for seen in range(n + 1):
                link(ax, (2.9 + 1.6 * seen, 0.3), (2.9 + 1.6 * n, 1.5), ORANGE)
        for y, label in ((0, "inputs"), (0.9, "may attend to"), (1.8, "targets")):
            ax.text(0, y, label, va="center", color=GREY)


def generation() -> None:
    alt = "In each of three rows the model reads the text so far and adds one token."
    with figure(alt, size=(8.5, 2.6)) as ax:
        canvas(ax, 12, 2.5, "Autoregressive generation: each output becomes an input")
        for step in range(3):
            y = 2 - step
            ax.text(0, y, f"pass {step + 1}", va="center", color=GREY)
            for n, word in enumerate(WORDS[: step + 2]):
                colour = GREEN if step and n == step + 1 else PINK
                box(ax, (1.9 + 1.4 * n, y), (word, colour), 1.25)
            link(ax, (2.6 + 1.4 * (step + 1), y), (7.4, y), GREY)
            box(ax, (8.6, y), ("model, then sample", BLUE), 2.4)
            link(ax, (9.8, y), (10.4, y), GREY)
            box(ax, (11.1, y), (WORDS[step + 2], GREEN), 1.25)


def kv_cache() -> None:
    words = WORDS[:4]

    def newest(row: int, _: int) -> str:
        return ORANGE if row == 3 else BLUE

    equations(
        "Reading 'their' with a KV cache: orange is computed now, blue comes from the cache",
        "One new query meets three cached keys and one new key. The values are cached likewise.",
        [
            Matrix("query", (1, 3), ORANGE, "(1, head_width)", words[3:]),
            "@",
            Matrix("Kᵀ", (3, 4), lambda r, c: newest(c, r), "one more column", columns=words),
            "softmax\n→",
            Matrix("weights", (1, 4), ORANGE, "one row of the map"),
            "@",
            Matrix("V", (4, 3), newest, "one more row", words),
            "=",
            Matrix("output", (1, 3), ORANGE),
        ],
    )


def fused_projection() -> None:
    colours = (BLUE, ORANGE, GREEN)
    equations(
        "One linear layer gives the queries, keys and values",
        "The input becomes a matrix three times as wide, which is cut into three.",
        [
            Matrix("x", (4, 3), GREY, "(length, d)", WORDS[:4]),
            "qkv\n→",
            Matrix("qkv(x)", (4, 9), lambda _, c: colours[c // 3], "(length, 3d)"),
            "chunk(3)\n→",
            *(
                Matrix(name, (4, 3), colour, "(length, d)")
                for name, colour in zip(("query", "key", "value"), colours, strict=True)
            ),
        ],
    )


def swiglu() -> None:
    equations(
        "SwiGLU, for one token: the gate scales each hidden unit",
        "Two projections of x are multiplied entry by entry, and a third narrows the result.",
        [
            Matrix("SiLU(gate(x))", [[0, 2, 0, 0.5]], ORANGE),
            "×",
            Matrix("up(x)", [[3, -1, 2, 4]], BLUE),
            "=",
            Matrix("hidden units", [[0, -2, 0, 2]], GREEN),
            "down\n→",
            Matrix("output", (1, 2), PINK),
        ],
    )


def grouped_queries() -> None:
    kinds = {"Multi-head": 6, "Grouped-query": 2, "Multi-query": 1}
    alt = "Six query heads use six, two or one key-value heads."
    with figure(
        alt, columns=3, size=(9.5, 2.2), title="Only the key-value heads are cached"
    ) as axes:
        for ax, (name, count) in zip(axes, kinds.items(), strict=True):
            canvas(ax, 6, 1.8, f"{name}: kv_heads = {count}")
            group = 6 // count
            for head in range(6):
                box(ax, (head + 0.5, 1.3), ("Q", BLUE), 0.7)
                link(ax, (head + 0.5, 1), ((head // group + 0.5) * group, 0.3), GREY)
            for head in range(count):
                box(ax, ((head + 0.5) * group, 0), ("K V", ORANGE), 0.85)


def three_masks() -> None:
    source, target = ["A", "dog", "<end>", "<pad>"], ["<start>", "Ein", "Hund"]

    def real(_: int, column: int) -> str | None:
        return BLUE if column < 3 else None

    equations(
        "Three attentions, three masks. Rows are queries, and blue means 'may attend'",
        "The encoder and cross-attention hide the source's padding. The decoder hides the future.",
        [
            Matrix("encoder self-attention", (4, 4), real, "source × source", source, source),
            Matrix(
                "decoder self-attention",
                (3, 3),
                lambda r, c: BLUE if c <= r else None,
                "target × target",
                target,
                target,
            ),
            Matrix("cross-attention", (3, 4), real, "target × source", target, source),
        ],
    )


def cross_attention() -> None:
    source, target = ["A", "dog", "is", "holding", "<end>"], ["<start>", "Ein", "Hund"]
    equations(
        "Cross-attention: queries from the decoder (blue), keys and values from the encoder",
        "Three target queries meet five source keys, and the output has three rows.",
        [
            Matrix("Q", (3, 2), BLUE, "(3, d_h)", target),
            "@",
            Matrix("Kᵀ", (2, 5), ORANGE, "(d_h, 5)", columns=source),
            "softmax\n→",
            Matrix("weights", (3, 5), GREY, "(3, 5)"),
            "@",
            Matrix("V", (5, 2), ORANGE, "(5, d_h)", source),
            "=",
            Matrix("output", (3, 2), BLUE, "(3, d_h)"),
        ],
    )


def beam_tree(next_word: Mapping[tuple[str, ...], Mapping[str, float]]) -> None:
    """`next_word` gives the probabilities after each beginning, for two steps."""
    leaves = [(first, second) for first in next_word[()] for second in next_word[first,]]
    total = {leaf: math.prod(next_word[leaf[:n]][leaf[n]] for n in range(2)) for leaf in leaves}
    start = max(next_word[()], key=next_word[()].__getitem__)
    greedy = max((leaf for leaf in leaves if leaf[0] == start), key=total.__getitem__)
    found = {greedy: ("greedy", ORANGE), max(leaves, key=total.__getitem__): ("2 beams", BLUE)}
    height = {leaf: len(leaves) - 1 - n for n, leaf in enumerate(leaves)}
    alt = "A tree of two steps. The likeliest first word does not begin the likeliest sentence."
    with figure(alt, size=(7.5, 3.4)) as ax:
        canvas(ax, 10.5, len(leaves) - 0.5, "Every two-word output, with its probability")
        box(ax, (0.7, 1.75), ("<start>", GREY), 1.2)
        for first, p in next_word[()].items():
            own = [leaf for leaf in leaves if leaf[0] == first]
            y = sum(height[leaf] for leaf in own) / len(own)
            colour = next((found[leaf][1] for leaf in own if leaf in found), GREY)
            link(ax, (1.3, 1.75), (2.6, y), colour, 2.5)
            box(ax, (3.4, y), (f"{first}  {p}", colour), 1.6)
            for leaf in own:
                label, colour = found.get(leaf, ("", GREY))
                link(ax, (4.2, y), (5.5, height[leaf]), colour, 2.5 if label else 1)
                box(
                    ax,
                    (6.3, height[leaf]),
                    (f"{leaf[1]}  {next_word[first,][leaf[1]]}", colour),
                    1.6,
                )
                ax.text(7.3, height[leaf], f"product {total[leaf]:.3f}   {label}", va="center")
