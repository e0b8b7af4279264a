"""The `course train` commands whose unfinished runs are kept, relative to the stored files."""

from contextlib import ExitStack
from unittest.mock import patch

STEPS, STOPPED_AFTER = 6, 3
COMMON = ["--steps", str(STEPS), "--device", "cpu", "--save-seconds", "0"]
RUNS = {
    "lm": "lm --data inputs/text.txt --profile smoke",
    "lm-target": "lm --data inputs/text.txt --profile laptop --target-loss 1.88",
    "translate": "translate --profile smoke",
    "vit": "vit --profile smoke",
    "classify": "classify --data inputs/reviews.csv --checkpoint inputs/bert --profile smoke",
    "forecast": "forecast --data inputs/sales.csv --horizon 4 --look-back 16 --profile smoke",
}
KEPT = {"a802712": list(RUNS), "9b31ca9": [name for name in RUNS if name != "lm-target"]}


def command(name, out):
    return ["train", *RUNS[name].split(), *COMMON, "--out", out]


def without_downloads():
    """Generated sentences and scikit-learn's digits, in float32 on every machine."""
    from course_lib.datasets import images, translation

    stack = ExitStack()
    stack.enter_context(
        patch("course_lib.training.recipes.translate.multi30k", translation.grammar)
    )
    stack.enter_context(patch("course_lib.training.recipes.vit.fashion_mnist", images.digits))
    stack.enter_context(patch.dict("os.environ", COURSE_PRECISION="float32"))
    return stack
