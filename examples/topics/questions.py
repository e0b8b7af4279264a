"""How the answers are judged. Students never see this file, or held_out.csv."""

import csv

import torch
from torch.nn import functional as F

from course_lib.grading import Manual, Mistake, Question, choice, number
from course_lib.pretrained import load_tokenizer

CHECKPOINT = "google/bert_uncased_L-2_H-128_A-2"
TOPICS = ["animals", "food", "music", "sport"]
STEPS = 40


def sample(file, count, rng):
    with open(file, encoding="utf-8", newline="") as table:
        rows = list(csv.DictReader(table))
    rows = [rows[i] for i in torch.randperm(len(rows), generator=rng)[:count]]
    return [row["text"] for row in rows], [TOPICS.index(row["topic"]) for row in rows]


def cases(rng, hidden):
    texts, labels = sample("sentences.csv", 400, rng)
    new_texts, truth = sample("held_out.csv", 200, rng) if hidden else (texts[300:], labels[300:])
    training = {"texts": texts[:300], "labels": labels[:300], "steps": STEPS}
    yield f"{STEPS} steps of training", training | {"new_texts": new_texts, "_truth": truth}


def probe(answer, texts, labels, steps, new_texts):
    """Runs beside the student's code. It trains a model with their function, and predicts."""
    from course_lib import load_pretrained
    from course_lib.models import BertForSequenceClassification
    from course_lib.pretrained import load_tokenizer

    name = "google/bert_uncased_L-2_H-128_A-2"
    model = BertForSequenceClassification(load_pretrained(name), 4, pooling="mean")
    answer(model, texts, torch.tensor(labels), steps)
    batch = load_tokenizer(name)(new_texts, padding=True, return_tensors="pt")
    with torch.no_grad():
        return model.eval()(batch.input_ids, padding=batch.attention_mask.bool()).argmax(dim=-1)


def accuracy(predictions, _truth, **case):
    """Runs in the grader, which alone knows the truth."""
    return (predictions == torch.tensor(_truth)).float().mean()


def reference(net, texts, labels, steps, learning_rate=3e-4):
    batch = load_tokenizer(CHECKPOINT)(texts, padding=True, return_tensors="pt")
    adam = torch.optim.AdamW(net.train().parameters(), learning_rate)
    for rows in torch.randint(len(texts), (steps, 16)):
        scores = net(batch.input_ids[rows], padding=batch.attention_mask[rows].bool())
        F.cross_entropy(scores, labels[rows]).backward()
        adam.step(), adam.zero_grad()


QUESTIONS = [
    Question(
        name="fine_tune",
        points=5,
        cases=cases,
        probe=probe,
        verdict=accuracy,
        bands={0.5: 0.5, 0.7: 1},
        max_steps=STEPS,
        seconds=60,
        reference=reference,
        mistakes=[
            Mistake(
                lambda *arguments: reference(*arguments, learning_rate=0.1),
                "An accuracy near 0.25 is chance. Is the learning rate between 1e-4 and 1e-3?",
            )
        ],
    ),
    number(
        "head_parameters",
        right=128 * 4 + 4,
        wrong={128 * 4: "The layer also has one bias for each topic."},
    ),
    choice(
        "first_loss",
        right="b",
        wrong={
            "a": "The new head is random, so the model cannot be right yet.",
            "c": "Cross-entropy is the logarithm of the number of equally likely classes.",
        },
    ),
    Manual(name="curves", points=2, rubric="1 point for both curves, 1 for labels and a legend."),
    Manual(name="explanation", points=2),
]
