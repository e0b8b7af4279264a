"""Training a language model on a stream of tokens, which both `lm` recipes do."""

import torch
from torch import Tensor

from course_lib.models import LanguageModel
from course_lib.training import TrainingRun, next_token, train
from course_lib.training.recipes.plan import Plan, Trained


def train_on_stream(
    plan: Plan,
    ids: Tensor,
    held_out: Tensor,
    device: torch.device,
    seed: int,
    target_loss: float | None,
    training_run: TrainingRun | None,
) -> Trained:
    """Train on windows of the config's `max_length`, and report the loss beside a bigram's."""
    length = plan.config.max_length
    torch.manual_seed(seed)
    model = LanguageModel(plan.config).to(device)
    history = train(
        model,
        next_token.batches(ids, length, plan.batch_size, seed),
        next_token.loss,
        plan.recipe,
        evaluate=lambda model: next_token.evaluate(model, held_out, length),
        keep_best="loss",  # the model soon overfits a short text
        target=target_loss,
        run=training_run,
    )
    loss = min(history.curve("loss")[1])
    metrics: dict[str, float | str] = {
        "train_seconds": history.seconds,
        "val_loss": loss,
        "bigram_loss": next_token.bigram_loss(ids, held_out, plan.config.vocab_size),
    }
    trained = Trained(model, metrics)
    if target_loss is not None:
        metrics["reached_target"] = loss <= target_loss
        if not metrics["reached_target"]:
            trained.notes.append(f"The recipe ended without reaching {target_loss}.")
    return trained
