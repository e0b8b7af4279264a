"""The process group of distributed data-parallel training, as `torchrun` starts it."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch
from torch import distributed

from course_lib.errors import CourseError

Value = TypeVar("Value")


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def world_size() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


@contextmanager
def process_group(device: torch.device) -> Iterator[torch.device]:
    """Join the other processes, if `torchrun` started some. Yields this one's own device."""
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield device
        return
    if device.type == "mps":
        raise CourseError("Several processes cannot share MPS: run one, or give --device cpu.")
    if device.type == "cuda":
        processes, gpus = int(os.environ.get("LOCAL_WORLD_SIZE", "1")), torch.cuda.device_count()
        if processes > gpus:
            raise CourseError(
                f"torchrun started {processes} processes, and each needs a GPU of its own:"
                f" give --nproc-per-node {gpus}, or --device cpu."
            )
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    has_nccl = device.type == "cuda" and distributed.is_nccl_available()  # Windows has none
    distributed.init_process_group("nccl" if has_nccl else "gloo")
    try:
        yield device
    finally:
        distributed.destroy_process_group()


def on_rank_zero(work: Callable[[], Value]) -> Value:
    """Rank zero does the work, and broadcasts its result or its error to the other ranks."""
    if world_size() == 1:
        return work()
    box: list = [None]
    try:
        box = [work()] if rank() == 0 else box
    except (CourseError, OSError) as error:
        box = [error]
    distributed.broadcast_object_list(box)
    if isinstance(box[0], Exception):
        raise box[0]
    return box[0]


@contextmanager
def per_rank_rng() -> Iterator[None]:
    """Each rank draws its own dropout masks, while their global generators stay equal."""
    if world_size() == 1:
        yield
        return
    seed = int(torch.randint(2**62, ())) + rank()
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        yield
