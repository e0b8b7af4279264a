"""Time and memory. Lectures show times but test bytes, since a busy machine changes only times."""

import math
import statistics
import time
from collections.abc import Callable
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch.utils.flop_counter import FlopCounterMode

from course_lib.layers import Mask
from course_lib.layers.positions import NO_POSITIONS

# torch's counter knows only CUDA's attention kernels. These run on a CPU, on Apple silicon and on
# other accelerators. They are private, so a version of torch may lack any of them.
UNCOUNTED_KERNELS = (
    "_scaled_dot_product_flash_attention_for_cpu",
    "_scaled_dot_product_attention_math_for_mps",
    "_scaled_dot_product_fused_attention_overrideable",
)


def median_seconds(work: Callable[[], Any], repeats: int = 5) -> float:
    times = []
    for _ in range(1 + repeats):  # the first call pays for set-up
        started = time.perf_counter()
        work()
        if torch.accelerator.is_available():
            torch.accelerator.synchronize()
        times.append(time.perf_counter() - started)
    return statistics.median(times[1:])


def bytes_kept_for_backward(model: nn.Module, *inputs: Tensor) -> int:
    """The size of the tensors that autograd saves in one forward pass, each counted once."""
    storages = {}

    def note(tensor: Tensor) -> Tensor:
        storages[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()
        return tensor.detach()

    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        model(*inputs)
    return sum(storage.nbytes() for storage in storages.values())


def fused_attention_flops(query: Any, key: Any, value: Any, *args: Any, **kwargs: Any) -> int:
    """Count the two matrix products of attention, given the shapes of its inputs."""
    pairs = math.prod(query[:-1]) * key[-2]
    return int(2 * pairs * (query[-1] + value[-1]))


class Meter(TorchDispatchMode):
    """Counts the work inside `with Meter() as meter:`, however busy the machine is.

    `operations` is the FLOPs of matrix products, convolutions and fused attention, which torch
    counts from their shapes. `peak_bytes` is the most that new tensors held at once, and does not
    see the scratch space inside a kernel.
    """

    def __init__(self) -> None:
        super().__init__()
        self.peak_bytes = self.largest_tensor = 0
        self.live: dict[StorageWeakRef, int] = {}
        aten = torch.ops.aten
        kernels = [getattr(aten, name) for name in UNCOUNTED_KERNELS if hasattr(aten, name)]
        self.flops = FlopCounterMode(
            display=False, custom_mapping=dict.fromkeys(kernels, fused_attention_flops)
        )

    @property
    def operations(self) -> int:
        return self.flops.get_total_flops()

    def __enter__(self) -> Self:
        super().__enter__()
        self.flops.__enter__()  # it sees each call first, and splits `matmul` and the like for us
        return self

    def __exit__(self, *exception: Any) -> None:
        self.flops.__exit__(*exception)
        super().__exit__(*exception)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        given = storages_in((args, kwargs))
        new = {ref: size for ref, size in storages_in(result).items() if ref not in given}
        self.live = {ref: size for ref, size in self.live.items() if not ref.expired()} | new
        self.peak_bytes = max(self.peak_bytes, sum(self.live.values()))
        self.largest_tensor = max([self.largest_tensor, *new.values()])
        return result


@torch.no_grad()
def cost_of(compute: Callable[..., Any], *inputs: Tensor, repeats: int = 5) -> dict[str, float]:
    with Meter() as meter:
        compute(*inputs)
    seconds = median_seconds(lambda: compute(*inputs), repeats)
    return {"seconds": seconds, "peak MB": meter.peak_bytes / 1e6, "operations": meter.operations}


def run_kind(kind: nn.Module, *heads: Tensor, causal: bool = False) -> Tensor:
    """A kind of attention alone, on queries, keys and values of (batch, heads, length, width)."""
    mask = Mask(causal=causal)
    return kind(*heads, mask=mask, positions=NO_POSITIONS, cache=None, need_weights=False)[0]


def storages_in(values: Any) -> dict[StorageWeakRef, int]:
    storages = [t.untyped_storage() for t in tree_leaves(values) if isinstance(t, Tensor)]
    return {StorageWeakRef(storage): storage.nbytes() for storage in storages}
