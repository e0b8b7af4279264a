import string

import pytest
import torch
import transformers as hf
from hypothesis import given
from hypothesis import strategies as st

from course_lib.datasets import posts, treebank
from course_lib.datasets.questions import Question
from course_lib.models import Bert, BertForSequenceClassification, BertForTokenClassification
from course_lib.training import Recipe, answering, finetuning, pretraining, tagging
from course_lib.training.engine.recipe import build_optimizers
from course_lib.training.recipes.classify import fit_probe
from tests.helpers import close, randomise, tiny

PIECES = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "the", "is", "in", ".", "?"]
PIECES += [prefix + letter for prefix in ("", "##") for letter in string.ascii_lowercase]
TOKENIZER = hf.BertTokenizer(vocab={piece: i for i, piece in enumerate(PIECES)})


def bert():
    return randomise(Bert(tiny(vocab_size=len(PIECES))))


def test_masking_has_the_rates_of_transformers_collator():
    ids = torch.randint(5, len(PIECES), (1000, 200))
    ids[:, 0], ids[:, -2], ids[:, -1] = 2, 3, 0

    def rates(shown, targets):
        chosen = targets != -100
        assert torch.equal(targets[chosen], ids[chosen]) and torch.equal(
            shown[~chosen], ids[~chosen]
        )
        assert not chosen[:, [0, -2, -1]].any()
        return [x.float().mean() for x in (chosen, shown[chosen] == 4, (shown == ids)[chosen])]

    ours = pretraining.mask_tokens(ids, TOKENIZER, torch.Generator().manual_seed(0))
    theirs = hf.DataCollatorForLanguageModeling(TOKENIZER).torch_mask_tokens(ids.clone())
    close(rates(*ours), rates(*theirs), 0.008)


def test_outputs_depend_on_neither_batch_size_nor_order():
    rows = [("the cat", "is in", 0), ("a", "b", 1), ("the long question is", "in here", 2)]
    examples = finetuning.encode(TOKENIZER, rows)
    assert examples[1] == finetuning.Example([2, 10, 3, 11, 3], [0, 0, 0, 1, 1], 1)
    for model in (
        BertForSequenceClassification(bert(), 3, "mean"),
        BertForTokenClassification(bert(), 3),
    ):
        close(
            finetuning.predict(model, examples, 1),
            finetuning.predict(model, examples[::-1], 7).flip(0),
        )


def test_fine_tuning_learns_and_leaves_the_original_alone():
    original = bert().requires_grad_(False)
    before = {name: value.clone() for name, value in original.state_dict().items()}
    model = BertForTokenClassification(finetuning.trainable_copy(original, layers=1), 17)
    data = treebank.small_grammar()
    train, test = (
        [tagging.align(TOKENIZER, s.words, s.tags) for s in part]
        for part in (data.train, data.test)
    )
    history = finetuning.fine_tune(
        model, train, finetuning.class_loss, epochs=3, learning_rate=1e-2
    )
    assert history.losses[-1] < history.losses[0] / 2 and len(model.bert.stack.blocks) == 1
    assert tagging.accuracy(tagging.tag(model, test), data.test) > 0.6
    close(original.state_dict(), before, 0)


def test_the_head_has_its_own_rate():
    model = BertForSequenceClassification(bert(), 2)
    (optimizer,) = build_optimizers(model, Recipe(steps=1, learning_rate=0.5, head_rate=4))
    rates = {p: group["lr"] for group in optimizer.param_groups for p in group["params"]}
    assert {name for name, p in model.named_parameters() if rates[p] == 2} == {
        "head.weight",
        "head.bias",
    }


@pytest.mark.parametrize("classes", [2, 3])
def test_a_probe_works_on_raw_features(classes):
    labels = torch.arange(60) % classes
    features = 50 + 9 * torch.eye(4)[labels] + torch.randn(60, 4)
    assert torch.equal(fit_probe(features, labels.tolist())(features).argmax(dim=1), labels)


def test_every_word_gets_one_target_even_an_invisible_one():
    example = tagging.align(TOKENIZER, ["the", "cat", "\u200b", "\u0301", "a.b"], [5, 6, 7, 8, 9])
    assert example.target == [-100, 5, 6, -100, -100, 7, 8, 9, -100, -100, -100]


def test_conllu_ranges_and_empty_nodes_are_not_words():
    rows = [
        "# text",
        "1-2 don't _ _ _ _ _ _",
        "1 do _ AUX _ _ 0 root",
        "1.1 x _ X _ _ _ _",
        "2 n't _ PART _ _ 1 advmod",
    ]
    (sentence,) = treebank.parse("\n".join(row.replace(" ", "\t") for row in rows))
    assert sentence == treebank.Sentence(["do", "n't"], [3, 9], [-1, 0], ["root", "advmod"])


def test_a_posts_body_and_prose_name_nobody():
    post = (
        "From: a@b.example\nSubject: x\n\nA writes:\n> old\nThis is what I think of it. Write to"
        " a@b.example for more of it.\n\n--\nA"
    )
    assert posts.prose(post) == ["This is what I think of it."]
    assert posts.header_line(post, "Subject") == "x" and "old" not in posts.body(post)


@given(length=st.integers(1, 12), longest=st.integers(1, 5), seed=st.integers(0, 99))
def test_the_best_span_is_that_of_a_search(length, longest, seed):
    start, end = torch.randn(2, length, generator=torch.Generator().manual_seed(seed))
    spans = [(i, j) for i in range(length) for j in range(i, min(length, i + longest))]
    assert answering.best_span(start, end, longest)[1:] == max(
        spans, key=lambda s: start[s[0]] + end[s[1]]
    )


def test_squad_metrics_by_hand():
    asked = [
        Question("", "The Owl, old", ("cat", "an owl")),
        Question("", "The Owl, old", ("owl",)),
    ]
    assert answering.evaluate([(0, 8), (0, 12)], asked) == pytest.approx(
        {"exact match": 50, "F1": 250 / 3}
    )
    question = Question(
        "Where is the lamp?",
        "The key is in the car. " + "It is so. " * 9 + "The lamp is in the attic.",
    )
    assert question.passage[slice(*answering.overlap_answer(question))] == "attic"
