"""Lectures 15 and 16: from a language model to an assistant, and serving it."""

from collections.abc import Callable

from course_lib.plots.drawing import HALF_HEIGHT, Step, arrow, box, canvas
from course_lib.plots.illustrations.bert import pipeline, rows_of_boxes
from course_lib.plots.matrices import Matrix, equations
from course_lib.plots.style import BLUE, GREEN, GREY, ORANGE, PINK, figure


def stages() -> None:
    steps: list[Step] = [
        ("pretraining:\nany text", BLUE),
        ("a base model", None),
        ("SFT:\ndemonstrations", ORANGE),
        ("RLHF or DPO:\npreferences", GREEN),
        ("an assistant", None),
    ]
    pipeline("Three stages of training, and the data of each", steps)


def masked_loss() -> None:
    tokens = ["User:", "Say", "hi.", "Assistant:", "Hi", "there", "<end>"]
    labels: list[Step] = [("−100", None)] * 3 + [(token, GREEN) for token in tokens[4:]]
    rows_of_boxes(
        "Only the reply's tokens and the end token are labels",
        "The prompt is read but not predicted. The reply and the end token are predicted.",
        {
            "input": [(t, GREY if i < 4 else ORANGE) for i, t in enumerate(tokens[:-1])],
            "label": labels,
        },
    )


def rlhf_and_dpo() -> None:
    rows_of_boxes(
        "RLHF needs a reward model and sampling. DPO needs neither.",
        "RLHF fits a reward model, samples and scores replies, and updates. DPO only updates.",
        {
            "RLHF": [
                ("pairs", None),
                ("reward\nmodel", BLUE),
                ("sample,\nscore", PINK),
                ("update", ORANGE),
            ],
            "DPO": [("pairs", None), ("", None), ("", None), ("update", ORANGE)],
        },
    )


def prefill_and_decoding() -> None:
    equations(
        "Both read the whole matrix. Decoding uses each weight once.",
        "Prefill multiplies many rows by the weights. Decoding multiplies a single row.",
        [
            Matrix("prefill", (5, 6), BLUE, "many tokens"),
            "×",
            Matrix("weights", (6, 6), GREY),
            "  ",
            Matrix("decoding", (1, 6), ORANGE, "one token"),
            "×",
            Matrix("weights", (6, 6), GREY),
        ],
    )


def scales() -> None:
    def shared(name: str, number: Callable[[int, int], int]) -> Matrix:
        colours = (BLUE, ORANGE, GREEN, PINK)
        return Matrix(name, (4, 8), lambda row, column: colours[number(row, column) % 4])

    equations(
        "Neighbours of one colour share a scale",
        "One scale for the whole matrix, one for each row, or one for each part of a row.",
        [
            shared("per tensor", lambda row, column: 0),
            shared("per channel", lambda row, column: row),
            shared("in groups", lambda row, column: 2 * row + row // 2 + column // 4),
        ],
    )


def speculation() -> None:
    rows_of_boxes(
        "One pass of the target model gives three tokens here",
        "Of four drafted tokens, two are accepted. The third is replaced, and the fourth dropped.",
        {
            "draft": [(token, BLUE) for token in ("on", "the", "roof", "of")],
            "target": [("accepts", GREEN), ("accepts", GREEN), ("rejects", ORANGE), ("", None)],
            "output": [("on", GREEN), ("the", GREEN), ("mat", ORANGE)],
        },
    )


def windows_and_sinks() -> None:
    def mask(name: str, sinks: int) -> Matrix:
        def colour(query: int, key: int) -> str | None:
            return BLUE if 0 <= query - key < 3 else ORANGE if key < sinks and key < query else None

        return Matrix(name, (8, 8), colour, "keys →")

    equations(
        "Which keys each query (a row) may attend to",
        "A band along the diagonal, and the same band with the first column kept.",
        [mask("sliding window", 0), mask("with an attention sink", 1)],
    )


def experts() -> None:
    with figure(
        "A router sends a token to two of four experts, and adds their outputs.", size=(7, 3)
    ) as ax:
        canvas(ax, 8, 3.5, "A mixture of experts, with the top 2 of 4")
        box(ax, (4, 0), ("one token's hidden state", None))
        arrow(ax, (4, HALF_HEIGHT), (4, 1 - HALF_HEIGHT))
        box(ax, (4, 1), ("router", BLUE))
        for index, weight in enumerate((0.7, 0, 0.3, 0)):
            x = 1 + 2 * index
            box(ax, (x, 2), (f"expert {index}", ORANGE if weight else GREY), 1.7)
            if weight:
                arrow(ax, (4, 1 + HALF_HEIGHT), (x, 2 - HALF_HEIGHT))
                arrow(ax, (x, 2 + HALF_HEIGHT), (3 + x / 4, 3 - HALF_HEIGHT))
        box(ax, (4, 3), ("0.7 × expert 0 + 0.3 × expert 2", GREEN), 4)
