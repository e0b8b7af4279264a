"""Choosing where to compute, and in which precision."""

import os

import torch

from course_lib.errors import CourseError

PRECISION = "COURSE_PRECISION"


def choose_device(name: str | torch.device = "auto") -> torch.device:
    """`auto` means CUDA, then Apple's MPS, then the CPU. Any other device must exist."""
    available = {
        "cuda": torch.cuda.device_count(),
        "mps": int(torch.backends.mps.is_available()),
        "cpu": 1,
    }
    usable = [kind for kind, count in available.items() if count]
    if name == "auto":
        return torch.device(usable[0])
    kind, _, index = str(name).partition(":")
    if not (index or "0").isdecimal() or int(index or 0) >= available.get(kind, 0):
        raise CourseError(
            f"Device '{name}' is not available here: choose auto or {' or '.join(usable)}."
        )
    if kind == "cuda" and index:
        torch.cuda.set_device(int(index))  # whose random state is saved, and whose work is timed
    return torch.device(name)


def use_bfloat16(device: torch.device) -> bool:
    """Without instructions made for it, bfloat16 is emulated and far slower than float32."""
    precision = os.environ.get(PRECISION) or "auto"
    if precision not in ("auto", "float32"):
        raise CourseError(f"{PRECISION} is '{precision}': set it to auto or float32.")
    if precision == "float32":
        return False
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    has = torch.cpu.get_capabilities()
    # Short of AMX, we have seen a gain only on AMD's CPUs: the ones with SSE4a.
    fast = has.get("amx_bf16") or (has.get("avx512_bf16") and has.get("sse4a"))
    return device.type == "cpu" and bool(fast)
