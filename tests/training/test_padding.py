"""Padding comes from lengths. In many vocabularies, id 0 is a real token."""

from types import SimpleNamespace

import pytest
import torch
from torch.nn import functional as F

from course_lib import models
from course_lib.training import Recipe, classification, finetuning, pretraining, train, translation
from course_lib.training.finetuning import Example
from tests.helpers import close, randomise, tiny

TEXTS = [[0, 5, 0, 6, 2], [0, 7, 0], [0]]
EXAMPLES = [Example(ids, [0] * len(ids)) for ids in TEXTS]


def alone(model):
    return [model(torch.tensor([ids]))[0] for ids in TEXTS]


def first_loss(model, batches, loss_of, accumulate, **options):
    return train(model, batches, loss_of, Recipe(steps=1, accumulate=accumulate), **options).losses[
        0
    ]


def mean_loss(logits):
    return pytest.approx(
        -torch.stack([x.log_softmax(0)[0] for x in logits]).mean().item(), abs=1e-5
    )


def test_predictions_and_features():
    bert = randomise(models.Bert(tiny()))
    classifier = randomise(models.BertForSequenceClassification(bert, 2, "mean"))
    close(finetuning.predict(classifier, EXAMPLES), torch.stack(alone(classifier)))
    post_norm = randomise(models.Bert(tiny(norm_placement="post")))
    means = torch.stack([hidden.mean(dim=0) for hidden in alone(post_norm)])
    close(finetuning.layer_features(post_norm, EXAMPLES)[:, -1], means)


def test_a_plain_tuple_has_no_padding():
    bert, ids = randomise(models.Bert(tiny())), torch.tensor([[0, 5, 2, 0, 0]])
    close(finetuning.forward(bert, (ids, 0 * ids)), bert(ids))
    model, labels = randomise(models.TextClassifier(tiny(), 2)), torch.tensor([1])
    close(classification.loss(model, (ids, labels)), F.cross_entropy(model(ids), labels))


@pytest.mark.parametrize("accumulate", [1, 2])
def test_the_losses_of_classification(accumulate):
    model = randomise(models.BertForSequenceClassification(models.Bert(tiny()), 2))
    expected, batches = mean_loss(alone(model)), finetuning.batches(EXAMPLES, 3, 0)
    assert first_loss(model, batches, finetuning.class_loss, accumulate) == expected

    model, examples = randomise(models.TextClassifier(tiny(), 2)), [(ids, 0) for ids in TEXTS]
    expected, batches = mean_loss(alone(model)), classification.batches(examples, 3, 0)
    assert classification.evaluate(model, examples)["loss"] == expected
    assert first_loss(model, batches, classification.loss, accumulate) == expected


def test_translation_scores_every_target_token():
    model, losses = randomise(models.EncoderDecoder(tiny(), translation.START)), []
    for ids in TEXTS:
        logits = model(torch.tensor([ids]), torch.tensor([[translation.START, *ids[:-1]]]))[0]
        losses.append(F.cross_entropy(logits, torch.tensor(ids), reduction="none"))
    found = translation.evaluate(model, [(ids, ids) for ids in TEXTS])["loss"]
    assert found == pytest.approx(torch.cat(losses).mean().item(), abs=1e-5)


def test_masked_language_modelling_never_predicts_padding():
    class Tokenizer(SimpleNamespace):
        def __len__(self):
            return 11

    pairs = [Example([0] * length, [0] * length) for length in (100, 1)]
    batch = next(pretraining.batches(pairs, Tokenizer(all_special_ids=[3], mask_token_id=3), 2, 0))
    chosen = batch[2] != finetuning.IGNORE
    assert batch.masks[0].sum() == 101 and chosen.any() and not chosen[~batch.masks[0]].any()
