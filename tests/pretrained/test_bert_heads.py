"""Each head, and its loss, against transformers'."""

import pytest
import torch
import transformers as hf

from course_lib import load_pretrained, save_model
from course_lib.errors import CourseError
from course_lib.training import finetuning, pretraining
from course_lib.training.engine.batches import PaddedBatch
from tests.helpers import OneDevice, close, randomise

CONFIG = {
    "vocab_size": 30,
    "hidden_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 24,
}
REAL = torch.arange(7) < torch.tensor([[7], [5], [4]])
IDS, SEGMENTS = torch.arange(1, 22).view(3, 7) * REAL, (torch.arange(7) > 2) * REAL.long()
TAGS = (IDS % 3).masked_fill(IDS % 2 == 0, -100)
CLASSES, SCORES = torch.tensor([2, 0, 1]), torch.tensor([0.5, 4.0, 2.5])


def run(model, ids, segments):
    return model(ids, segments=segments, padding=REAL.to(ids.device))


def score_loss(model, batch):
    return torch.nn.functional.mse_loss(run(model, *batch[:2])[:, 0], batch[2])


TASKS = {
    "classes": (hf.BertForSequenceClassification, 3, finetuning.class_loss, {"labels": CLASSES}),
    "score": (hf.BertForSequenceClassification, 1, score_loss, {"labels": SCORES}),
    "tags": (hf.BertForTokenClassification, 3, finetuning.class_loss, {"labels": TAGS}),
    "pre-training": (
        hf.BertForPreTraining,
        2,
        pretraining.loss,
        {"labels": TAGS, "next_sentence_label": CLASSES % 2},
    ),
}


def both(kind, outputs, folder):
    theirs = randomise(kind(hf.BertConfig(**CONFIG, num_labels=outputs)))
    theirs.save_pretrained(folder)
    return load_pretrained(folder, heads=True), theirs


@pytest.mark.parametrize("task", TASKS)
def test_a_head_gives_the_same_outputs_and_loss_and_can_be_saved(task, tmp_path):
    kind, outputs, loss, targets = TASKS[task]
    ours, theirs = both(kind, outputs, tmp_path / "theirs")
    expected = theirs(IDS, REAL.long(), SEGMENTS, **targets)
    close(loss(ours, PaddedBatch((IDS, SEGMENTS, *targets.values()), {0: REAL})), expected.loss)
    save_model(ours, tmp_path / "ours")
    output = run(load_pretrained(tmp_path / "ours"), IDS, SEGMENTS)
    close(output, expected[1:3] if task == "pre-training" else expected.logits)
    ids, segments = IDS.to("meta"), SEGMENTS.to("meta")
    ours.to("meta")
    with OneDevice():
        run(ours, ids, segments)[0].sum().backward()


def test_the_answer_head_agrees(tmp_path):
    ours, theirs = both(hf.BertForQuestionAnswering, 2, tmp_path)
    expected = theirs(IDS, REAL.long(), SEGMENTS)
    close(run(ours, IDS, SEGMENTS).unbind(-1), expected[:2])


def test_a_head_is_neither_dropped_nor_invented_silently(tmp_path):
    both(hf.BertForTokenClassification, 3, tmp_path / "tagger")
    with pytest.raises(CourseError, match="load it with `heads=True`"):
        load_pretrained(tmp_path / "tagger")
    with pytest.raises(CourseError, match="leave out `heads=True`"):
        both(hf.BertModel, 2, tmp_path / "bare")
