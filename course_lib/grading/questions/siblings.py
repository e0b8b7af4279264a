"""Library functions that compute the same thing as a forbidden one, under another name."""

import re
from collections.abc import Sequence

LIBRARIES = ("torch", "functorch", "course_lib", "transformers", "scipy", "sklearn", "jax", "keras")
GRADERS_TOOLS = ("course_lib.grading", "torch.utils.flop_counter")
# What is computed, and a pattern for the names of all that computes it.
FAMILIES = {
    "attention": r"attention|attn|sdpa|encoder_layer_fwd",
    "masked softmax": r"masked.*softmax|safe_softmax",
    "derivatives": (
        r"\bgrad(_fn|_and_value|_impl)?$|backward|vjp|jvp|\bjac(rev|fwd|obian)|hessian|make_dual"
        r"|linearize"
    ),
    "normalization": r"(layer|group|instance|batch|rms)_?norm",
    "folding": r"fuse_.*bn|fuse_modules|fold.*bn",
    "dropout": r"dropout|\bdrop$",
    "RoPE": r"(\b|_)rope|rotary|rotate_(half|pairs)",
    "sinusoids": r"sinusoid",
    "causal mask": r"(causal|subsequent)_mask|causal_(upper|lower)",
    "block": r"transformer(en|de)coder|\bblock$",
}


def short_name(path: str) -> str:
    """Shorten a dotted path: `torch.nn.Linear.__init__` becomes `Linear`."""
    return re.sub(r"\.(forward|__init__)$", "", path).rpartition(".")[2]


def sibling_pattern(forbidden: Sequence[str]) -> re.Pattern[str]:
    """Compile a pattern for the names of the forbidden functions' siblings.

    A function of no family has as siblings the names that hold its own, like `log_softmax`.
    """
    patterns = []
    for name in map(short_name, forbidden):
        families = [p for p in FAMILIES.values() if re.search(p, name, re.IGNORECASE)]
        patterns += families or [rf"(\b|_){re.escape(name.strip('_'))}(\b|_)"]
    return re.compile("|".join(dict.fromkeys(patterns)), re.IGNORECASE)


def library_name(module: str, qualified_name: str) -> str | None:
    """Return a library function's dotted name, or None for the student's or the grader's code."""
    if module.partition(".")[0] not in LIBRARIES or module.startswith(GRADERS_TOOLS):
        return None
    return f"{module}.{short_name(qualified_name)}"


def is_sibling(name: str, pattern: re.Pattern[str]) -> bool:
    """Match a function's name and its package, but not its module's name, against the pattern."""
    *module, function = name.split(".")
    return bool(pattern.search(".".join([*module[:2], function])))
