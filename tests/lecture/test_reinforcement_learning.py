"""The code on lecture 18's page, against trl and against mistakes that real trainers have made."""

import itertools
from dataclasses import replace

import pytest
import torch
import transformers

from course_lib import load_pretrained
from course_lib.lecture import Lecture
from course_lib.lecture.checkpoints import random_stand_in
from course_lib.lecture.own_model import load_own_model
from course_lib.models import LanguageModel
from course_lib.notebooks.io import read_notebook
from course_lib.notebooks.lectures import find_lecture
from tests.helpers import close, randomise
from tests.notebooks.names import definitions_in

PROMPTS, REPLIES = [[0, 5, 6], [0, 7, 8, 9, 3], [0, 4]], [[9, 8, 7, 0], [5, 0], [6, 6, 6, 6, 6]]


@pytest.fixture(scope="module")
def own():
    return load_own_model(Lecture("smoke", "cpu", 0), "course")


@pytest.fixture
def page(own):
    torch.manual_seed(0)
    names = {"END": 0, "TEMPERATURE": 0.7, "LONGEST_REPLY": 24, "tokenizer": own.tokenizer}
    names |= {"lecture": Lecture("smoke", "cpu", 0), "PROMPTS": 2, "GROUP": 4}
    return definitions_in(read_notebook(find_lecture("18")), **names)


def test_the_loss_and_its_gradient_are_trls(page, tmp_path):
    trl, datasets = pytest.importorskip("trl"), pytest.importorskip("datasets")
    llama = random_stand_in("HuggingFaceTB/SmolLM2-135M")
    theirs = randomise(transformers.AutoModelForCausalLM.from_pretrained(llama.folder))
    theirs.save_pretrained(tmp_path / "policy")
    ours = load_pretrained(tmp_path / "policy").requires_grad_()
    paper = {"loss_type": "grpo", "beta": 0.3, "use_bias_correction_kl": False, "temperature": 0.7}
    trainer = trl.GRPOTrainer(
        str(tmp_path / "policy"),
        lambda completions, **_: [0.0] * len(completions),
        trl.GRPOConfig(str(tmp_path), use_cpu=True, bf16=False, report_to=[], **paper),
        train_dataset=datasets.Dataset.from_list([{"prompt": "a"}]),
        processing_class=llama.tokenizer,
    )
    ids, mask = page["collate"]([[0, 5, 6], [0, 7, 8], [0, 4, 4]], REPLIES)
    logps = page["token_logps"](ours, ids, mask, 0.7)
    old, reference = (logps.detach() + 0.4 * torch.randn(logps.shape) * mask for _ in range(2))
    advantages = torch.tensor([1.2, -0.7, -0.4])
    assert ((logps - old).abs() > 0.3).sum() >= 3  # so that the clipping acts
    inputs = {
        "prompt_ids": ids[:, :3],
        "prompt_mask": torch.ones_like(ids[:, :3]),
        "completion_ids": ids[:, 3:],
        "completion_mask": mask[:, 2:].long(),
        "advantages": advantages,
        "old_per_token_logps": old[:, 2:],
        "ref_per_token_logps": reference[:, 2:],
    }
    loss = page["grpo_loss"](logps, old, reference, mask, advantages, 0.3)
    expected = trainer.compute_loss(trainer.model.eval(), inputs)
    (loss + expected).backward()
    close(loss, expected, 1e-4)
    # Token 0 is transformers' padding token, whose input embedding gets no gradient there.
    close(ours.tokens.weight.grad[1:], trainer.model.get_input_embeddings().weight.grad[1:], 1e-4)


@pytest.mark.parametrize(
    ("advantage", "has_gradient"), [(1, [True, False, True]), (-1, [True, True, False])]
)
def test_only_a_token_that_has_moved_far_enough_is_clipped(advantage, has_gradient, page):
    old, mask = torch.zeros(1, 3), torch.ones(1, 3, dtype=torch.bool)
    logps = torch.tensor([[1.1, 1.5, 0.5]]).log().requires_grad_()
    page["grpo_loss"](logps, old, old, mask, torch.tensor([advantage]), 0.0).backward()
    assert (logps.grad[0] != 0).tolist() == has_gradient


def test_advantages_come_from_each_group_and_not_from_rounding(page):
    assert page["advantages_of"](torch.full((1, 8), 2 / 3)).abs().max() < 1e-2
    expected = torch.tensor([[1.5, -0.5, -0.5, -0.5], [0.5, 0.5, 0.5, -1.5]])
    close(page["advantages_of"](torch.tensor([[1.0, 0, 0, 0], [1, 1, 1, 0]])), expected, 1e-3)


def test_replies_are_scored_by_the_policy_that_sampled_them(page, own):
    page["LONGEST_REPLY"] = 1
    first_tokens = torch.tensor(page["sample_replies"](own.model, [["dog"]] * 3000))[:, 0]
    assert len(first_tokens.unique()) > 5
    commonest = first_tokens.mode().values
    batch = page["collate"]([page["prompt_ids"](["dog"])], [[int(commonest)]])
    gaps = [
        page["token_logps"](own.model, *batch, temperature).sum().exp()
        - (first_tokens == commonest).float().mean()
        for temperature in (0.7, 1.0)
    ]
    assert abs(gaps[0]) < 0.03 < abs(gaps[1])


def test_a_padded_row_scores_as_it_does_alone(page, own):
    together = page["token_logps"](own.model, *page["collate"](PROMPTS, REPLIES)).sum(dim=1)
    for prompt, reply, total in zip(PROMPTS, REPLIES, together, strict=True):
        ids = torch.tensor(prompt + reply)
        logps = own.model(ids[None, :-1])[0].log_softmax(dim=-1)[range(len(ids) - 1), ids[1:]]
        close(total, logps[len(prompt) - 1 :].sum(), 1e-4)


def test_the_first_end_token_counts_and_nothing_after_it(page, own):
    replies = page["sample_replies"](own.model, [["dog"], ["red", "kite", "beach"]] * 10)
    assert any(reply[-1] == 0 for reply in replies) and not any(0 in r[:-1] for r in replies)
    _, mask = page["collate"](PROMPTS, REPLIES)
    assert mask.sum(dim=1).tolist() == [4, 2, 5]


def test_a_truncated_reply_earns_nothing(page, own):
    reply = own.tokenizer.encode("A dog runs").ids
    assert (page["reward"](["dog"], [*reply, 0]), page["reward"](["dog"], reply)) == (1, 0)
    assert page["reward"](["dog"], [*reply, *reply, 0]) == page["reward"](["do"], [*reply, 0]) == 0


def test_the_first_update_is_on_policy_even_with_dropout(page, own):
    model = LanguageModel(replace(own.model.config, width=16, heads=1, layers=1, dropout=0.5))
    batches = [page["collate"](PROMPTS, REPLIES)]
    page["train"](model, batches, page["sft_loss"], page["Recipe"](steps=1))
    seen, grpo_loss = [], page["grpo_loss"]
    page["grpo_loss"] = lambda *arguments: seen.append(arguments) or grpo_loss(*arguments)
    page["sft_model"], page["training_prompt"] = model, lambda: ["dog"]
    policy = page["trainable_copy"](model)
    optimizer = torch.optim.SGD(policy.parameters(), 0.1)
    page["grpo_round"](policy, optimizer, 0.1, torch.ones_like)
    (logps, old, reference, *_), (later, later_old, *_) = seen
    close(logps, old)
    close(logps, reference)
    assert (later - later_old).abs().max() > 1e-3


@pytest.mark.parametrize("k", [1, 2, 5])
def test_pass_at_k_is_the_share_of_subsets_with_a_correct_reply(k, page):
    rewards = torch.tensor([[1.0, 0, 0, 1, 0], [0, 0, 0, 0, 0], [0, 1, 0, 0, 0]])
    subsets = [any(chosen) for row in rewards for chosen in itertools.combinations(row, k)]
    assert page["pass_at"](k, rewards) == pytest.approx(sum(subsets) / len(subsets))


def test_the_bootstrap_is_paired_and_has_the_normal_width(page):
    first = torch.rand(400, 1)
    same_gap = page["paired_bootstrap"](first + 0.1, first)
    assert list(same_gap.values()) == pytest.approx([0.1] * 3, abs=1e-5)
    found = page["paired_bootstrap"](first, torch.zeros(400, 1))
    assert found["to"] - found["from"] == pytest.approx(3.92 * first.std().item() / 20, rel=0.1)
