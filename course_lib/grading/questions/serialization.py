"""Plain values as bytes: JSON for the structure, safetensors for the tensors, never pickle.

This is all that passes between a student's process and the judge.
"""

import json
from typing import Any

import numpy
import torch
from safetensors.torch import load, save

USUAL_TYPES = (torch.float32, torch.float64, torch.int64, torch.bool)


def flatten(item: Any, tensors: dict[str, torch.Tensor]) -> Any:
    """Return a value's structure, and put a copy of each tensor into `tensors`."""
    if isinstance(item, numpy.ndarray):
        item = torch.tensor(item.copy())
    if isinstance(item, torch.Tensor):
        name = str(len(tensors))
        tensors[name] = item.detach().cpu().clone(memory_format=torch.contiguous_format)
        return {"tensor": name}
    if isinstance(item, numpy.generic):
        return item.item()
    if item is None or isinstance(item, bool | int | float | str):
        return item
    if isinstance(item, list | tuple):
        return [flatten(part, tensors) for part in item]
    if isinstance(item, dict) and all(isinstance(key, str) for key in item):
        return {"dict": {key: flatten(part, tensors) for key, part in item.items()}}
    raise TypeError(f"expected tensors, numbers or lists of them, not a {type(item).__name__}")


def rebuild(item: Any, tensors: dict[str, torch.Tensor]) -> Any:
    if isinstance(item, list):
        return [rebuild(part, tensors) for part in item]
    if isinstance(item, dict) and "tensor" in item:
        return tensors[item["tensor"]].clone()
    if isinstance(item, dict):
        return {key: rebuild(part, tensors) for key, part in item["dict"].items()}
    return item


def encode(value: Any) -> bytes:
    tensors: dict[str, torch.Tensor] = {}
    structure = json.dumps(flatten(value, tensors)).encode()
    return len(structure).to_bytes(8, "little") + structure + save(tensors)


def decode(content: bytes) -> Any:
    """Undo `encode`. Tuples come back as lists, and any other bytes raise ValueError."""
    end = 8 + int.from_bytes(content[:8], "little")
    try:
        return rebuild(json.loads(content[8:end]), load(content[end:]))
    except Exception as error:  # the bytes may come from a student's process
        raise ValueError(f"not an encoded value: {error}") from error


def copy(value: Any) -> Any:
    """Return `decode(encode(value))`, without making the bytes unless a tensor is unusual."""
    tensors: dict[str, torch.Tensor] = {}
    structure = json.loads(json.dumps(flatten(value, tensors)))
    if all(type(t) is torch.Tensor and t.dtype in USUAL_TYPES for t in tensors.values()):
        return rebuild(structure, tensors)
    return decode(encode(value))
