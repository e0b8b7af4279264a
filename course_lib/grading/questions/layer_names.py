"""Saying which layer a student's module lacks, when a probe cannot load its weights into it."""

import re
from typing import Any

NEEDS = "your module needs "
WRONG_SHAPE = "your module has the wrong shape for "
TOO_MANY = "your module has parameters that the question does not ask for"
NO_BACKWARD = "the backward pass through your module fails (is a tensor changed in place?)"


def describe_wrong_layers(error: BaseException) -> str | None:
    """Reword an error of `load_state_dict`, to name the layers that the student's module lacks.

    Torch speaks of the weights, so what the module lacks is what it calls "unexpected".
    """
    text = str(error)
    if not text.startswith("Error(s) in loading state_dict"):
        return None
    _, _, unexpected = text.partition("Unexpected key(s)")
    if lacking := re.findall(r'"([\w.]+)"', unexpected.partition("\n")[0]):
        # A layer that lacks only its bias is named with it.
        layers = {name.removesuffix(".weight") for name in lacking if name.endswith(".weight")}
        owners = [name.rpartition(".")[0] for name in lacking]
        pairs = zip(lacking, owners, strict=True)
        return NEEDS + listed([owner if owner in layers else name for name, owner in pairs])
    if misshapen := re.findall(r"size mismatch for ([\w.]+):", text):
        return WRONG_SHAPE + listed(misshapen)
    return TOO_MANY if "Missing key(s)" in text else None


def listed(names: list[str]) -> str:
    return ", ".join(f"`self.{name}`" for name in list(dict.fromkeys(names))[:4])


def is_about_layers_of(case: dict[str, Any], message: str) -> bool:
    """Tell whether a message names only this case's layers, and so is safe to show."""
    names = re.findall(r"`self\.([\w.]+)`", message)
    known = [f"{key}." for state in case.values() if isinstance(state, dict) for key in state]
    is_ours = message in (TOO_MANY, NO_BACKWARD, NEEDS + listed(names), WRONG_SHAPE + listed(names))
    return is_ours and all(any(key.startswith(f"{name}.") for key in known) for name in names)
