"""The checks of lecture 06's exercises."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from course_lib.grading import Mistake, Question
from course_lib.grading.authoring import integer, mistakes, normal, sizes
from course_lib.lecture.exercises.cases import drawn
from course_lib.lecture.exercises.modules import module_question
from course_lib.models import Config, VisionTransformer, count_parameters


def vit_size(side: int, patch: int, width: int, layers: int, classes: int) -> int:
    with torch.device("meta"):
        config = Config(width=width, layers=layers, position="learned")
        return count_parameters(VisionTransformer(config, side, patch, 3, classes))


def fold(patches: Tensor, channels: int, size: int) -> Tensor:
    return F.fold(patches.mT, size * round(patches.shape[1] ** 0.5), size, stride=size)


class ConvPatches(nn.Module):
    def __init__(self, channels: int, size: int, width: int, bug: str = "") -> None:
        super().__init__()
        self.projection = nn.Conv2d(channels, width, size, stride=1 if bug == "stride" else size)
        self.bug = bug

    def forward(self, pixels: Tensor) -> Tensor:
        grid = self.projection(pixels)
        if self.bug == "reshape":
            return grid.reshape(len(grid), -1, grid.shape[1])
        return grid.flatten(2).mT


class MeanPoolViT(nn.Module):
    """Built from the page's parts, which the probe supplies."""

    patch_embedding: Any
    positions: Any
    encoder: Any
    head: Any

    def __init__(self, *sizes: int, bug: str = "") -> None:
        super().__init__()
        self.bug = bug

    def forward(self, pixels: Tensor) -> Tensor:
        x = self.patch_embedding(pixels)
        rows = {"first rows": self.positions[:-1], "no positions": 0}.get(
            self.bug, self.positions[1:]
        )
        return self.head(self.encoder(x + rows).mean(dim=1))


def run_with_parts(answer: Any, pixels: Any) -> Any:
    from course_lib.grading.probing import gradients

    model = answer(8, 2, 1).eval()
    torch.manual_seed(0)
    model.patch_embedding = torch.nn.Sequential(
        torch.nn.Flatten(), torch.nn.Linear(784, 128), torch.nn.Unflatten(1, (16, 8))
    )
    model.positions = torch.nn.Parameter(torch.randn(17, 8))
    model.encoder, model.head = torch.nn.Tanh(), torch.nn.Linear(8, 10)
    logits = model(pixels.requires_grad_())
    return {"the logits": logits} | gradients(
        logits, {"self.positions": model.positions, "images": pixels}
    )


def small_images(rng: torch.Generator) -> tuple[list[int], dict[str, Tensor]]:
    batch, channels, size, width = sizes(rng, 4, 2, 6)
    side = size * integer(rng, 2, 4)
    return [channels, size, width], {"images": normal(rng, batch, channels, side, side)}


def some_patches(rng: torch.Generator) -> dict[str, Any]:
    batch, channels, size, across = sizes(rng, 4, 2, 6)
    patches = normal(rng, batch, across**2, channels * size**2)
    return {"patches": patches, "channels": channels, "size": size}


def vit_sizes(rng: torch.Generator) -> dict[str, int]:
    across, patch, layers, classes = sizes(rng, 4, 3, 20)
    return {
        "side": across * patch,
        "patch": patch,
        "width": 16 * integer(rng, 2, 48),
        "layers": layers,
        "classes": classes,
    }


QUESTIONS = [
    module_question(
        "ConvPatches",
        ConvPatches,
        small_images,
        {
            "stride": "The patches overlap. The stride should equal the patch size.",
            "reshape": "A convolution puts the features before the places: transpose them.",
        },
    ),
    Question(
        name="image_of",
        cases=drawn(some_patches),
        reference=fold,
        mistakes=[
            Mistake(
                lambda p, channels, size: p.reshape(fold(p, channels, size).shape),
                "A reshape alone leaves the pixels in patch order. Permute first.",
            ),
            Mistake(
                lambda p, channels, size: fold(p, channels, size).mT,
                "Rows and columns are swapped.",
            ),
        ],
    ),
    Question(
        name="MeanPoolViT",
        cases=drawn(lambda rng: {"pixels": normal(rng, integer(rng, 2, 5), 1, 28, 28)}),
        reference=MeanPoolViT,
        probe=run_with_parts,
        mistakes=mistakes(
            MeanPoolViT,
            {
                "first rows": "Row 0 belonged to the class token. Use the rows after it.",
                "no positions": "The patches still need their position embeddings.",
            },
        ),
    ),
    Question(
        name="vit_parameters",
        cases=drawn(vit_sizes),
        reference=vit_size,
        mistakes=[
            Mistake(
                lambda *s: vit_size(*s) - s[2],
                "You are one vector short. The class token has a position too.",
            ),
            Mistake(
                lambda *s: vit_size(*s) - 2 * s[2],
                "You are two vectors short. Did you count the final norm?",
            ),
            Mistake(lambda *s: vit_size(*s) - 2 * s[1] ** 2 * s[2], "A pixel has three colours."),
        ],
    ),
]
