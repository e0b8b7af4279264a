"""The library behind the Transformers course. Importing it loads nothing heavy."""

import warnings
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from course_lib.models.generation import generate
    from course_lib.models.lora import add_lora, merge_lora
    from course_lib.models.quantization import quantize
    from course_lib.pretrained import load_pretrained, save_model
    from course_lib.training.recipes.labelling import classify

__version__ = "0.2.0"
__all__ = [
    "add_lora",
    "classify",
    "generate",
    "load_pretrained",
    "merge_lora",
    "quantize",
    "save_model",
]

_HOMES = {
    "add_lora": "course_lib.models.lora",
    "merge_lora": "course_lib.models.lora",
    "classify": "course_lib.training.recipes.labelling",
    "generate": "course_lib.models.generation",
    "load_pretrained": "course_lib.pretrained",
    "quantize": "course_lib.models.quantization",
    "save_model": "course_lib.pretrained",
}

# tqdm asks for a widget extension whenever a notebook imports it. Our bars need none.
warnings.filterwarnings("ignore", "IProgress not found")


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return getattr(import_module(_HOMES[name]), name)
