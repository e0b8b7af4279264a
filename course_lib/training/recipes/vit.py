"""A Vision Transformer on Fashion-MNIST (lecture 06)."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from course_lib.datasets.images import fashion_mnist
from course_lib.models import Config, VisionTransformer
from course_lib.training import Recipe, TrainingRun, images, train
from course_lib.training.batches import Batch
from course_lib.training.recipes.plan import Plan, Trained, keep, require_data

IMAGES: dict[str, Any] = {
    "patch_size": 7,
    "augment": True,
    "standardise": True,
    "label_smoothing": 0.1,
    "position_std": 0.3,
}


def plan(profile: str) -> Plan:
    steps = {"smoke": 10, "laptop": 3000, "full": 30_000}[profile]
    config = Config(width=64, layers=2, activation="gelu", position="learned")
    recipe = Recipe(steps=steps, learning_rate=4e-3, optimizer="muon", warmup=0.1, weight_decay=0.1)
    return Plan(config, recipe, 64)


def loss(model: nn.Module, batch: Batch, label_smoothing: float) -> Tensor:
    pixels, labels = batch
    return F.cross_entropy(model(pixels), labels, label_smoothing=label_smoothing)


@torch.no_grad()
def fold_standardisation(embedding: nn.Linear, mean: float, std: float) -> None:
    """Change a layer that was trained on standardised pixels so that it takes the raw pixels."""
    embedding.weight.div_(std)
    embedding.bias.sub_(mean * embedding.weight.sum(dim=1))


def run(
    data: str | None,
    profile: str,
    device: torch.device,
    seed: int,
    *,
    training_run: TrainingRun | None = None,
) -> Trained:
    require_data(data, "fashion_mnist", "vit")
    pictures, chosen = fashion_mnist(), plan(profile).kept_by(training_run)
    options = keep(training_run, "images", IMAGES)
    assert pictures.test is not None
    mean, std = 0.0, 1.0
    if options["standardise"]:
        mean, std = pictures.train[0].mean().item(), pictures.train[0].std().item()
    stream = images.batches(pictures.train, chosen.batch_size, seed, augment=options["augment"])
    validation = (pictures.validation[0] - mean) / std, pictures.validation[1]

    torch.manual_seed(seed)
    model = VisionTransformer(chosen.config, 28, options["patch_size"], 1, len(pictures.classes))
    for table in model.stack.position.parameters():
        nn.init.normal_(table, std=options["position_std"])
    history = train(
        model.to(device),
        (((pixels - mean) / std, labels) for pixels, labels in stream),
        partial(loss, label_smoothing=options["label_smoothing"]),
        chosen.recipe,
        evaluate=lambda model: images.evaluate(model, validation),
        keep_best="loss",
        run=training_run,
    )
    fold_standardisation(model.patch_embedding, mean, std)
    metrics: dict[str, float | str] = {
        "train_seconds": history.seconds,
        "val_loss": min(history.curve("loss")[1]),
        "accuracy": images.evaluate(model, pictures.test)["accuracy"],
    }
    return Trained(model, metrics)
