"""The Vision Transformer (lecture 06; Dosovitskiy et al. 2021): patches are the tokens."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from course_lib.layers import Trace
from course_lib.models.config import Config
from course_lib.models.stack import Stack


def patchify(pixels: Tensor, size: int) -> Tensor:
    """(batch, channels, height, width) to (batch, patches, channels * size * size)."""
    batch, channels, height, width = pixels.shape
    grid = pixels.reshape(batch, channels, height // size, size, width // size, size)
    grid = grid.permute(0, 2, 4, 1, 3, 5)  # (batch, rows, columns, channels, size, size)
    return grid.flatten(3).flatten(1, 2)


class VisionTransformer(nn.Module):
    """Pixels to logits (batch, classes); without `classes`, to the last hidden states."""

    def __init__(
        self, config: Config, image_size: int, patch_size: int, channels: int, classes: int | None
    ) -> None:
        super().__init__()
        if image_size % patch_size:
            raise ValueError(f"Patches of {patch_size} do not tile an image of {image_size}.")
        self.config = replace(config, max_length=1 + (image_size // patch_size) ** 2)
        self.arguments = {
            "image_size": image_size,
            "patch_size": patch_size,
            "channels": channels,
            "classes": classes,
        }
        self.image_shape, self.patch_size = (channels, image_size, image_size), patch_size
        self.patch_embedding = nn.Linear(channels * patch_size**2, config.width)
        self.class_token = nn.Parameter(torch.zeros(1, 1, config.width))
        self.stack = Stack(self.config)
        self.head = None if classes is None else nn.Linear(config.width, classes)

    def forward(self, pixels: Tensor, *, trace: Trace | None = None) -> Tensor:
        if pixels.shape[1:] != self.image_shape:
            raise ValueError(
                f"Expected a batch of {self.image_shape} images, not {tuple(pixels.shape)}."
            )
        patches = self.patch_embedding(patchify(pixels, self.patch_size))
        tokens = torch.cat([self.class_token.expand(len(pixels), -1, -1), patches], dim=1)
        hidden = self.stack(tokens, trace=trace)
        return hidden if self.head is None else self.head(hidden[:, 0])
