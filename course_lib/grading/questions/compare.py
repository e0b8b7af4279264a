"""Saying how an output differs from the expected one, without giving the expected one away.

The name of a part may be singular or plural, so no verb agrees with it.
"""

from typing import Any

import torch
from torch import Tensor


def difference(
    output: Any, expected: Any, tolerance: float, what: str = "the result"
) -> str | None:
    """Say how an output differs in structure, shape, type or values. Return None if it agrees."""
    if isinstance(expected, dict | list):
        return difference_in_parts(output, expected, tolerance, what)
    if isinstance(expected, Tensor):
        if not isinstance(output, Tensor):
            return f"{what} should be a tensor, not {kind_of(output)}"
        return difference_in_tensors(output, expected, tolerance, what)
    if isinstance(output, Tensor) and output.numel() == 1:
        output = output.item()
    if isinstance(expected, int | float):
        if not isinstance(output, int | float):
            return f"{what} should be a number, not {kind_of(output)}"
        margin = tolerance * (1 + abs(expected)) if isinstance(expected, float) else 0
        close = output == expected or expected - margin <= output <= expected + margin
        return None if close else wrong_value(what, output)
    same = type(output) is type(expected) and output == expected
    return None if same else wrong_value(what, output)


def wrong_value(what: str, output: Any) -> str:
    if what.startswith("whether ") and isinstance(output, bool):
        return f"the check asks {what}, and the answer should be {'no' if output else 'yes'}"
    return f"the value of {what} is wrong"


def difference_in_parts(output: Any, expected: Any, tolerance: float, what: str) -> str | None:
    if isinstance(expected, dict):
        if not isinstance(output, dict) or set(output) != set(expected):
            return f"{what} should have the entries {', '.join(expected)}"
        parts = [(output[key], expected[key], key) for key in expected]
    else:
        if not isinstance(output, list):
            return f"{what} should be {kind_of(expected)}, not {kind_of(output)}"
        if len(output) != len(expected):
            return f"the length of {what} is {len(output)}, and should be {len(expected)}"
        whole = "result" if what == "the result" else what
        parts = [(output[i], part, f"{whole}[{i}]") for i, part in enumerate(expected)]
    found = (difference(got, wanted, tolerance, name) for got, wanted, name in parts)
    return next(filter(None, found), None)


def difference_in_tensors(
    output: Tensor, expected: Tensor, tolerance: float, what: str
) -> str | None:
    if output.shape != expected.shape:
        return (
            f"the shape of {what} is {tuple(output.shape)}, and should be {tuple(expected.shape)}"
        )
    if type_of(output) != type_of(expected):
        return f"{what} should hold {type_of(expected)}, not {type_of(output)}"
    if type_of(expected) != "floats":
        wrong = output.to(expected.dtype) != expected
    elif torch.allclose(output.double(), expected.double(), tolerance, tolerance):
        return None  # the usual case, in one operation
    elif (output.double().isnan() & ~expected.isnan()).any():
        return f"there is NaN in {what}"
    else:
        wrong = ~torch.isclose(
            output.double(), expected.double(), tolerance, tolerance, equal_nan=True
        )
    if not wrong.any():
        return None
    if wrong.numel() == 1:
        return wrong_value(what, output)
    count = int(wrong.sum())
    return f"{count} of the {wrong.numel()} entries of {what} {'is' if count == 1 else 'are'} wrong"


def type_of(tensor: Tensor) -> str:
    if tensor.is_floating_point():
        return "floats"
    if tensor.is_complex():
        return "complex numbers"
    return "booleans" if tensor.dtype == torch.bool else "integers"


def kind_of(value: Any) -> str:
    if isinstance(value, list):
        return f"a tuple or list of {len(value)}"
    if isinstance(value, Tensor):
        return (
            "a single tensor" if value.numel() == 1 else f"one tensor of shape {tuple(value.shape)}"
        )
    return "None (is a `return` missing?)" if value is None else f"a {type(value).__name__}"
