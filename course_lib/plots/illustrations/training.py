"""Lectures 17 and 18: pretraining a language model, and reinforcement learning."""

from matplotlib.patches import Rectangle

from course_lib.plots.drawing import HALF_HEIGHT, Step, arrow, box, canvas
from course_lib.plots.illustrations.bert import pipeline, rows_of_boxes
from course_lib.plots.matrices import Matrix, equations
from course_lib.plots.style import BLUE, GREEN, GREY, ORANGE, PINK, RED, figure


def path(lecture: int) -> None:
    """Draw the stages of the student's model, with those of one lecture in colour."""
    first, second = (BLUE, GREY) if lecture == 17 else (GREY, BLUE)
    steps: list[Step] = [
        ("raw text", None),
        ("tokenizer\n(lecture 17)", first),
        ("pretraining\n(lecture 17)", first),
        ("fine-tuning\n(lecture 18)", second),
        ("reinforcement\nlearning (18)", second),
    ]
    pipeline("From raw text to a model that follows a request", steps)


def splits() -> None:
    def row(held_out: set[int]) -> list[Step]:
        names = ["dog"] * 3 + ["ski"] * 3 + ["cake"] * 3
        return [
            (f"{name} {place % 3 + 1}", ORANGE if place in held_out else BLUE)
            for place, name in enumerate(names)
        ]

    rows_of_boxes(
        "Three photographs with three captions each. Orange captions are held out.",
        "A split by caption holds out one caption of each photograph. A split by photograph holds"
        " out all the captions of one photograph.",
        {"by caption": row({1, 3, 8}), "by photograph": row({6, 7, 8})},
    )


def three_products() -> None:
    weights = Matrix("weights", (4, 3), GREY)
    equations(
        "One product in the forward pass, and two of the same cost in the backward pass",
        "The forward pass computes the output. The backward pass computes the gradient of the input"
        " and the gradient of the weights.",
        [Matrix("input", (1, 4), BLUE), "×", weights, "=", Matrix("output", (1, 3), BLUE)],
        [
            Matrix("output's gradient", (1, 3), ORANGE),
            "×",
            Matrix("weights, transposed", (3, 4), GREY),
            "=",
            Matrix("input's gradient", (1, 4), ORANGE),
        ],
        [
            Matrix("input, transposed", (4, 1), BLUE),
            "×",
            Matrix("output's gradient", (1, 3), ORANGE),
            "=",
            Matrix("weights' gradient", (4, 3), ORANGE),
        ],
    )


def one_budget() -> None:
    alt = "Three rectangles of equal area: one tall and narrow, one square, and one low and wide."
    shapes = {
        "large model,\nfew tokens": (1, 4),
        "both\nmedium": (2, 2),
        "small model,\nmany tokens": (4, 1),
    }
    with figure(alt, size=(6, 3.2)) as ax:
        for (name, (tokens, size)), colour in zip(
            shapes.items(), (ORANGE, GREEN, BLUE), strict=True
        ):
            ax.add_patch(Rectangle((0, 0), tokens, size, fc=colour, ec=colour, alpha=0.25))
            ax.text(tokens + 0.08, size, name, va="top", color=colour, weight="bold")
        ax.set(xlim=(0, 5.4), ylim=(0, 4.3), xticks=[], yticks=[])
        ax.set(xlabel="training tokens D", ylabel="parameters N")
        ax.set_title("Three runs with the same cost: the area is N × D")


def reply_mask() -> None:
    tokens = ["<end>", "snow", "dog", ":", "A", "dog", "in", "snow", ".", "<end>"]
    rows_of_boxes(
        "The model reads the prompt, and is trained on the reply and its end token",
        "Four prompt tokens are not trained on. The six tokens of the reply are.",
        {
            "token": [(t, GREY if place < 4 else GREEN) for place, t in enumerate(tokens)],
            "in the loss": [("no" if place < 4 else "yes", None) for place in range(len(tokens))],
        },
    )


def learning_loop() -> None:
    alt = "A loop: the policy samples replies, a program rewards them, and the policy is updated."
    steps: list[Step] = [
        ("the policy\nsamples replies", BLUE),
        ("a program gives\neach a reward", PINK),
        ("better replies are\nmade likelier", GREEN),
    ]
    with figure(alt, size=(7.5, 2)) as ax:
        canvas(ax, 3.6, 1.3, "The model makes its own training data")
        box(ax, (0.22, 0.8), ("prompts", None))
        for place, step in enumerate(steps):
            box(ax, (place + 1.05, 0.8), step, 0.8)
            arrow(ax, (place + 0.45, 0.8), (place + 0.65, 0.8))
        arrow(ax, (3.05, 0.8 - HALF_HEIGHT), (3.05, 0), (1.05, 0), (1.05, 0.8 - HALF_HEIGHT))
        ax.text(2.05, -0.1, "the updated weights", ha="center", va="top", color=GREY)


def group() -> None:
    replies = {
        "A dog runs in the snow.": 1,
        "A dog runs in the grass.": 0,
        "A man skis in the snow.": 0,
        "Two dogs play in the snow.": 0,
    }
    mean = sum(replies.values()) / len(replies)
    alt = "Of four replies, one has both words. It is made likelier, and the others less likely."
    with figure(alt, size=(7.5, 2.7)) as ax:
        canvas(ax, 9, 3.5, 'A group of four replies to the prompt "snow dog"')
        for x, name in (
            (1.8, "reply"),
            (4.3, "reward"),
            (5.9, "minus the mean"),
            (8, "it becomes"),
        ):
            ax.text(x, 3.05, name, ha="center", color=GREY)
        for row, (reply, reward) in enumerate(replies.items()):
            y = 2.4 - 0.8 * row
            box(ax, (1.8, y), (reply, GREEN if reward else RED), 3.4)
            box(ax, (4.3, y), (str(reward), None))
            box(ax, (5.9, y), (f"{reward - mean:+.2f}".replace("-", "−"), None))
            box(ax, (8, y), ("likelier" if reward else "less likely", None))
