"""Safetensors files. Those that we write carry a checksum, since the format has none."""

import hashlib
import json
import sys
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from course_lib.files import write_atomically

CHECKSUM = "course_sha256"


def checksum(tensors: dict[str, Tensor], metadata: dict[str, str]) -> str:
    digest = hashlib.sha256(json.dumps(metadata, sort_keys=True).encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype} {list(tensor.shape)}".encode())
        digest.update(tensor.reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()


def write_tensors(path: Path, tensors: dict[str, Tensor], metadata: dict[str, str]) -> None:
    # Copies, because safetensors refuses tied weights, which share their memory.
    copies = {
        name: tensor.detach().to("cpu", copy=True).contiguous() for name, tensor in tensors.items()
    }
    write_atomically(path, save(copies, metadata | {CHECKSUM: checksum(copies, metadata)}))


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    """The tensors and the metadata. Raises SafetensorError if the file is damaged."""
    with safe_open(path, "pt") as file:
        metadata = dict(file.metadata() or {})
        tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    if sys.platform == "win32":  # they map the file, and Windows cannot replace a mapped file
        tensors = {name: tensor.clone() for name, tensor in tensors.items()}
    if CHECKSUM in metadata and metadata.pop(CHECKSUM) != checksum(tensors, metadata):
        raise SafetensorError("it is damaged: its checksum does not match")
    return tensors, metadata
