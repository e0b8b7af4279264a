"""Turn pip, shell lines, debuggers and CUDA calls into no-ops in the grader's kernel."""

import pdb
import sys
from typing import Any

import torch
from IPython.core import debugger
from torch.overrides import TorchFunctionMode

IDLE_MAGICS = "pip conda mamba micromamba uv matplotlib reset reset_selective xdel timeit debug pdb"


def nothing(*arguments: Any, **options: Any) -> list[str]:
    return []


def not_compiled(model: Any = None, *arguments: Any, **options: Any) -> Any:
    return not_compiled if model is None else model


def on_cpu(value: Any) -> Any:
    is_device = isinstance(value, str | torch.device)
    return "cpu" if is_device and str(value).partition(":")[0] in ("cuda", "mps") else value


class CpuForGpu(TorchFunctionMode):
    """What is sent to a GPU stays on the CPU, where it computes the same."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in (torch.Tensor.cuda, torch.Tensor.pin_memory):
            return args[0]
        return func(*map(on_cpu, args), **{k: on_cpu(v) for k, v in (kwargs or {}).items()})


def install_shims(shell: Any, *, gpu: bool) -> None:
    """Make shell lines, installers, resets and debuggers do nothing, and GPU code use the CPU."""
    shell.system = shell.getoutput = sys.breakpointhook = nothing
    vars(pdb)["set_trace"] = vars(debugger)["set_trace"] = nothing
    for magic in IDLE_MAGICS.split():
        shell.register_magic_function(nothing, "line", magic)
    shell.user_ns.update(exit=sys.exit, quit=sys.exit)
    torch.compile = not_compiled
    vars(torch)["set_default_device"] = nothing
    if gpu:
        vars(torch.cuda).update(dict.fromkeys(("synchronize", "set_device"), nothing))
        vars(torch.mps).update(dict.fromkeys(("synchronize", "empty_cache"), nothing))
        CpuForGpu().__enter__()  # for the rest of the kernel's life
