"""Small grey images: Fashion-MNIST, and scikit-learn's digits as its stand-in."""

import gzip

import torch
from torch import Tensor
from torch.nn import functional as F

from course_lib.datasets.download import fetch
from course_lib.datasets.splits import Splits

Images = tuple[Tensor, Tensor]  # pixels (count, 1, 28, 28) in [0, 1], and labels (count,)
CLOTHES = (
    "T-shirt",
    "trousers",
    "pullover",
    "dress",
    "coat",
    "sandal",
    "shirt",
    "sneaker",
    "bag",
    "ankle boot",
)


def split_images(
    name: str, pixels: Tensor, labels: Tensor, classes: tuple[str, ...], stand_in: bool = False
) -> Splits[Images]:
    """70% to train, 10% to validate and 20% to test; the same split whatever the lecture's seed."""
    order = torch.randperm(len(labels), generator=torch.Generator().manual_seed(0))
    parts = order.tensor_split([len(order) * 7 // 10, len(order) * 8 // 10])
    train, validation, test = ((pixels[rows], labels[rows]) for rows in parts)
    return Splits(name, train, validation, test, classes, stand_in)


def fashion_mnist() -> Splits[Images]:
    """The 10,000 images of the official test split, which we split again."""

    def read(file: str, header: int) -> Tensor:
        content = gzip.decompress(fetch(f"fashion_mnist/{file}").read_bytes())
        return torch.frombuffer(bytearray(content[header:]), dtype=torch.uint8)

    pixels = read("t10k-images-idx3-ubyte.gz", 16).view(-1, 1, 28, 28) / 255
    return split_images(
        "Fashion-MNIST", pixels, read("t10k-labels-idx1-ubyte.gz", 8).long(), CLOTHES
    )


def digits() -> Splits[Images]:
    from sklearn.datasets import load_digits

    data = load_digits()
    pixels = F.interpolate(
        torch.tensor(data.images).float()[:, None] / 16, size=28, mode="bilinear"
    )
    labels = torch.tensor(data.target).long()
    return split_images("scikit-learn's digits", pixels, labels, tuple("0123456789"), stand_in=True)
