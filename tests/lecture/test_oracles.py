"""The code on the pages of lectures 15 and 16, against peft, trl and transformers."""

import copy

import pytest
import torch
import transformers

from course_lib import add_lora, load_pretrained
from course_lib.lecture import Lecture
from course_lib.lecture.checkpoints import random_stand_in
from course_lib.models.lora import adapters_of
from course_lib.notebooks.io import read_notebook
from course_lib.notebooks.lectures import find_lecture
from tests.helpers import close, randomise
from tests.notebooks.names import definitions_in

PAIRS = [("Name a list.", "It is a list.", "list"), ("Say hi to the class.", "Hi.", "No, no")]


@pytest.fixture(scope="module")
def llama():
    return random_stand_in("HuggingFaceTB/SmolLM2-135M")


@pytest.fixture
def page(llama):
    names = {"tokenizer": llama.tokenizer, "END": llama.tokenizer.eos_token_id}
    names["lecture"] = Lecture("smoke", "cpu", 0)
    return definitions_in(read_notebook(find_lecture("15")), **names)


def theirs(llama):
    return transformers.AutoModelForCausalLM.from_pretrained(llama.folder)


def first_loss(trainer):
    batch = next(iter(trainer.get_eval_dataloader(trainer.train_dataset)))
    return trainer.compute_loss(trainer.model.eval(), batch)


def settings(tmp_path):
    return {"output_dir": str(tmp_path), "use_cpu": True, "bf16": False, "report_to": []}


def test_lora_is_pefts(llama):
    peft = pytest.importorskip("peft")
    ours = add_lora(load_pretrained(llama.folder), rank=4, alpha=6, targets=["query", "down"])
    config = peft.LoraConfig(r=4, lora_alpha=6, target_modules=["q_proj", "down_proj"])
    other = peft.get_peft_model(theirs(llama), config).eval()
    layers = [layer for layer in other.modules() if hasattr(layer, "lora_A")]
    for adapter, layer in zip(adapters_of(ours).values(), layers, strict=True):
        torch.nn.init.normal_(adapter.B, std=0.1)
        layer.lora_A.default.weight.data, layer.lora_B.default.weight.data = adapter.A, adapter.B
    ids = torch.randint(100, (2, 9))
    close(ours(ids), other(ids).logits, 1e-4)


def test_the_sft_loss_is_trls(llama, page, tmp_path):
    trl, datasets = pytest.importorskip("trl"), pytest.importorskip("datasets")
    rows = [
        {"prompt": page["our_template"](ask), "completion": f" {reply}"} for ask, reply, _ in PAIRS
    ]
    trainer = trl.SFTTrainer(
        theirs(llama),
        trl.SFTConfig(**settings(tmp_path)),
        train_dataset=datasets.Dataset.from_list(rows),
        processing_class=llama.tokenizer,
    )
    batch = page["collate"]([pair[:2] for pair in PAIRS])
    close(page["sft_loss"](llama.model, *batch), first_loss(trainer), 1e-4)


def test_the_dpo_loss_is_trls(llama, page, tmp_path):
    trl, datasets = pytest.importorskip("trl"), pytest.importorskip("datasets")
    reference = theirs(llama)
    policy = randomise(copy.deepcopy(reference))
    policy.save_pretrained(tmp_path / "policy")
    rows = [
        {"prompt": page["our_template"](ask), "chosen": f" {chosen}", "rejected": f" {rejected}"}
        for ask, chosen, rejected in PAIRS
    ]
    trainer = trl.DPOTrainer(
        policy,
        reference,
        trl.DPOConfig(**settings(tmp_path), beta=0.3),
        train_dataset=datasets.Dataset.from_list(rows),
        processing_class=llama.tokenizer,
    )
    batch = page["collate"]([(pair[0], pair[side]) for side in (1, 2) for pair in PAIRS])
    before = page["log_probabilities"](llama.model, *batch)
    ours = page["dpo_loss"](load_pretrained(tmp_path / "policy"), *batch, before, 0.3)
    assert abs(ours - 0.693) > 0.01
    close(ours, first_loss(trainer), 1e-4)


def test_the_balancing_loss_is_mixtrals():
    from transformers.models.mixtral.modeling_mixtral import load_balancing_loss_func

    page = definitions_in(read_notebook(find_lecture("16")))
    layer, x = page["MixtureOfExperts"](6, 5, experts=4, k=2), torch.randn(30, 6) + 1
    # Its shares add up to k, and ours to 1.
    close(2 * layer(x)[1], load_balancing_loss_func((layer.router(x),), 4, 2))
