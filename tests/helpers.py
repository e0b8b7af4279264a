import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from course_lib.files import course_root
from course_lib.models import Config
from course_lib.models.config import POSITION_SCHEMES
from course_lib.notebooks.lectures import all_lectures

SCHEMES = list(POSITION_SCHEMES)


def randomise(module, std=0.3):
    """Zero biases and unit gains would hide mistakes."""
    with torch.no_grad():
        for parameter in module.parameters():
            parameter.normal_(std=std)
    return module.eval()


def tiny(**changes):
    sizes = {"vocab_size": 11, "width": 16, "heads": 2, "max_length": 32, "max_offset": 3}
    return Config(**sizes | {"buckets": 8, "bucket_distance": 12} | changes)


def close(actual, expected, tolerance=1e-5):
    torch.testing.assert_close(actual, expected, atol=tolerance, rtol=tolerance, check_dtype=False)


class OneDevice(TorchDispatchMode):
    """`meta` alone lets a CPU tensor through matmul, gather and embedding; a GPU would not."""

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        tensors = [t for t in tree_leaves((args, kwargs)) if isinstance(t, torch.Tensor)]
        assert len({t.device for t in tensors if t.ndim}) <= 1, f"{func} mixes devices"
        return func(*args, **(kwargs or {}))


def listed_lectures():
    """The lectures in the README. One that an instructor has added need not keep their style."""
    readme = (course_root() / "README.md").read_text(encoding="utf-8")
    return [path for path in all_lectures() if path.name in readme]
