"""Drawings of BERT with its heads."""

from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes

from course_lib.plots.drawing import HALF_HEIGHT, arrow, box, canvas, column
from course_lib.plots.style import GREEN, GREY, ORANGE, figure

Head = tuple[str, str]  # what is applied to a token's vector, and what comes out
TASKS: dict[str, tuple[str, Mapping[int, Head]]] = {
    "one text, as in the paper": ("[CLS] a fine film [SEP]", {0: ("pooler, linear", "positive")}),
    "a pair of texts": ("[CLS] it rains [SEP] it pours [SEP]", {0: ("pooler, linear", "4.2")}),
    "a tag for each word": (
        "[CLS] ada sky ##dives daily [SEP]",
        {1: ("linear", "B-PER"), 2: ("linear", "O"), 4: ("linear", "O")},
    ),
    "an answer's span": (
        "[CLS] who? [SEP] an old owl did [SEP]",
        {n: ("· S, · E", won) for n, won in {3: "start", 4: "–", 5: "end", 6: "–"}.items()},
    ),
}


def bert_with_heads(ax: Axes, title: str, tokens: str, heads: Mapping[int, Head]) -> None:
    count = len(tokens.split())
    canvas(ax, count, 3.4, title)
    ax.set_ylim(bottom=-0.8)
    body = "BERT: token + segment + position, then N encoder blocks"
    box(ax, (count / 2, 1), (body, ORANGE), count - 0.2)
    for place, token in enumerate(tokens.split()):
        box(ax, (place + 0.5, 0), (token, None))
        segment = tokens.split()[:place].count("[SEP]")
        ax.text(place + 0.5, -0.6, f"segment {segment}", ha="center", fontsize=7.5, color=GREY)
        arrow(ax, (place + 0.5, HALF_HEIGHT), (place + 0.5, 1 - HALF_HEIGHT))
    for place, (layer, result) in heads.items():
        arrow(ax, (place + 0.5, 1 + HALF_HEIGHT), (place + 0.5, 2 - HALF_HEIGHT))
        column(ax, place + 0.5, [(layer, GREEN), (result, None)], bottom=2, width=0.9)


def bert_pretraining() -> None:
    alt = (
        "Two sentences enter BERT. The vector of [CLS] says whether the second follows the first, "
        "and the vector at each [MASK] predicts the masked token."
    )
    heads = {0: ("NSP head", "follows"), 2: ("MLM head", "is"), 7: ("MLM head", "great")}
    with figure(alt, size=(9, 2.9)) as ax:
        tokens = "[CLS] she [MASK] here [SEP] that is [MASK] [SEP]"
        bert_with_heads(ax, "Pre-training", tokens, heads)


def bert_tasks(names: Sequence[str]) -> None:
    alt = f"The same BERT with a linear head on different tokens, for {', '.join(names)}."
    with figure(alt, rows=len(names), size=(7.5, 2.4 * len(names))) as axes:
        for ax, name in zip(axes if len(names) > 1 else [axes], names, strict=True):
            bert_with_heads(ax, name.capitalize(), *TASKS[name])
