"""Our code beside its peer, taking turns in one process, both in float32.

    python benchmarks/speed.py [ROW ...] [--rounds 3]

Where the processor has fast bfloat16, the two training runs are timed with it too.
The row `finetune` needs `pip install accelerate`, for transformers' Trainer.
"""

import argparse
import math
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch.nn import functional as F

from course_lib import generate, load_pretrained
from course_lib.datasets import Vocabulary, posts, text
from course_lib.devices import PRECISION, use_bfloat16
from course_lib.layers import Mask, efficient
from course_lib.layers.positions import NO_POSITIONS
from course_lib.models import BertForSequenceClassification, LanguageModel
from course_lib.models.overrides import overridden
from course_lib.pretrained import load_tokenizer
from course_lib.pretrained.hub import locate, quiet_transformers
from course_lib.progress import UNATTENDED
from course_lib.training import finetuning, next_token, train
from course_lib.training.engine.cpu_kernels import cpu_overrides
from course_lib.training.recipes import lm

Contender = Callable[[], tuple[float, str]]  # its seconds, and what it achieved in them
TARGET = lm.SMALL_REACHES
hf = quiet_transformers()


def stopwatch(work: Callable[[], Any], repeats: int = 1) -> tuple[float, str]:
    started = time.perf_counter()
    for _ in range(repeats):
        work()
    return (time.perf_counter() - started) / repeats, ""


def language_model() -> tuple[Contender, Contender]:
    corpus = text.tiny_shakespeare()
    letters = Vocabulary(corpus.train)
    ids, held_out = (
        torch.tensor(letters.encode(part)) for part in (corpus.train, corpus.validation)
    )

    def ours() -> tuple[float, str]:
        plan = lm.small_plan(len(letters))
        model, length = LanguageModel(plan.config), plan.config.max_length
        history = train(
            model,
            next_token.batches(ids, length, plan.batch_size, 0),
            next_token.loss,
            plan.recipe,
            evaluate=lambda model: next_token.evaluate(model, held_out, length),
            keep_best="loss",
            target=TARGET,
        )
        return history.seconds, f"loss {min(history.curve('loss')[1]):.3f}"

    def nanogpt_recipe() -> tuple[float, str]:
        no_dropout = dict.fromkeys(("resid_pdrop", "embd_pdrop", "attn_pdrop"), 0.0)
        sizes = {"n_layer": 4, "n_head": 4, "n_embd": 128, "n_positions": 64, "use_cache": False}
        model = hf.GPT2LMHeadModel(hf.GPT2Config(vocab_size=len(letters), **sizes, **no_dropout))
        model.register_forward_hook(lambda module, inputs, output: output.logits)
        optimizer = torch.optim.AdamW(model.parameters(), betas=(0.9, 0.99), weight_decay=0.1)
        seconds, loss = 0.0, math.inf
        for step, batch in zip(range(2000), next_token.batches(ids, 64, 12, 0), strict=False):
            started, cosine = time.perf_counter(), math.cos(math.pi * (step - 100) / 1900)
            rate = 1e-3 * (step + 1) / 100 if step < 100 else 1e-4 + 9e-4 * (1 + cosine) / 2
            optimizer.param_groups[0]["lr"] = rate
            optimizer.zero_grad()
            next_token.loss(model, batch).backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            seconds += time.perf_counter() - started
            due = step >= 1500 and (step + 1) % 100 == 0
            if due and (loss := next_token.evaluate(model, held_out, 64)["loss"]) <= TARGET:
                break
        return seconds, f"loss {loss:.3f}"

    return ours, nanogpt_recipe


def generation() -> tuple[Contender, Contender]:
    name = "openai-community/gpt2"
    model, peer = load_pretrained(name), hf.AutoModelForCausalLM.from_pretrained(locate(name))
    prompt = load_tokenizer(name)("When the snow melted, the schools", return_tensors="pt")
    written: set[tuple[int, ...]] = set()

    def run(write: Callable[[], torch.Tensor]) -> float:
        seconds, _ = stopwatch(lambda: written.add(tuple(write()[0].tolist())))
        if len(written) > 1:
            raise SystemExit("The two wrote different texts.")
        return seconds

    @torch.no_grad()
    def ours() -> tuple[float, str]:
        seconds = run(lambda: generate(model, prompt.input_ids, 128))
        weights = [
            p for name, p in model.named_parameters() if p.ndim == 2 and "position" not in name
        ]
        # Each token needs every weight once, and no way to read them is faster than a plain sum.
        limit, _ = stopwatch(lambda: [weight.sum() for weight in weights], repeats=20)
        share = 128 * limit / seconds
        return seconds, f"{128 / seconds:.0f} tokens a second, {share:.0%} of the memory's limit"

    def theirs() -> tuple[float, str]:
        seconds = run(lambda: peer.generate(**prompt, max_new_tokens=128, do_sample=False))
        return seconds, f"{128 / seconds:.0f} tokens a second"

    return ours, theirs


def batched_sampling() -> tuple[Contender, Contender]:
    name, prompts, tokens = "HuggingFaceTB/SmolLM2-135M", 16, 64
    model, tokenizer = load_pretrained(name), load_tokenizer(name)
    peer = hf.AutoModelForCausalLM.from_pretrained(locate(name), dtype="float32")
    peer.generation_config.eos_token_id = None  # both sides write every token
    tokenizer.pad_token, tokenizer.padding_side = tokenizer.eos_token, "left"
    sentence = "When the snow melted, the schools opened again and the children went back"
    texts = [" ".join(sentence.split()[row % 4 : 5 + row // 2]) for row in range(prompts)]
    batch = tokenizer(texts, padding=True, return_tensors="pt")
    written: list[torch.Tensor] = []

    def run(write: Callable[[], torch.Tensor]) -> tuple[float, str]:
        torch.manual_seed(0)
        seconds, _ = stopwatch(lambda: written.append(write()))
        same = int((written[-1] == written[0]).all(dim=1).sum())
        speed = prompts * tokens / seconds
        return seconds, f"{speed:.0f} tokens a second, {same} of {prompts} texts are the peer's"

    def ours() -> torch.Tensor:
        real = batch.attention_mask.bool()
        return generate(
            model, batch.input_ids, tokens, padding=real, temperature=0.8, end_tokens=[]
        )

    def theirs() -> torch.Tensor:
        sampling = {"do_sample": True, "temperature": 0.8, "top_k": 0}
        return peer.generate(**batch, max_new_tokens=tokens, **sampling)

    return partial(run, ours), partial(run, theirs)


def bert_step() -> tuple[Contender, Contender]:
    """BERT-base on 8 texts of up to 128 tokens, with dropout, and the same optimizer on both."""
    folder = locate("google-bert/bert-base-uncased")
    bert: Any = load_pretrained(folder)
    model, peer = (
        BertForSequenceClassification(bert, 2),
        hf.BertForSequenceClassification.from_pretrained(folder),
    )
    real = torch.arange(128) < torch.arange(128, 96, -4)[:, None]
    ids, labels = torch.randint(1000, 30_000, (8, 128)) * real, torch.arange(8) % 2

    def contender(model: Any, loss: Callable[[], torch.Tensor]) -> Contender:
        optimizer = torch.optim.AdamW(model.train().parameters(), 2e-5, fused=True)

        def step() -> None:
            with overridden(cpu_overrides(model)):  # as `train` does; it leaves the peer alone
                loss().backward()
            optimizer.step()
            optimizer.zero_grad()

        step()
        return lambda: stopwatch(step, repeats=3)

    return (
        contender(model, lambda: F.cross_entropy(model(ids, padding=real), labels)),
        contender(peer, lambda: peer(ids, real.long(), labels=labels).loss),
    )


def fine_tuning() -> tuple[Contender, Contender]:
    """The two-block BERT, for one epoch on every training post, cut to 128 tokens.

    The Trainer has its tutorial's settings, but for a learning rate that suits so small a model.
    """
    name, news = "google/bert_uncased_L-2_H-128_A-2", posts.twenty_newsgroups()
    tokenizer = load_tokenizer(name)
    learn, test = (
        finetuning.encode(tokenizer, [(posts.body(post), label) for post, label in part])
        for part in (news.train, news.test or [])
    )

    def accuracy(logits: torch.Tensor) -> str:
        right = logits.argmax(dim=-1) == torch.tensor([example.target for example in test])
        return f"accuracy {right.float().mean():.3f}"

    def ours() -> tuple[float, str]:
        bert: Any = load_pretrained(name)
        model = BertForSequenceClassification(finetuning.trainable_copy(bert), 20, pooling="mean")
        seconds, _ = stopwatch(
            lambda: finetuning.fine_tune(
                model, learn, finetuning.class_loss, epochs=1, learning_rate=1.5e-3, batch_size=64
            )
        )
        return seconds, accuracy(finetuning.predict(model, test))

    def trainer() -> tuple[float, str]:
        model = hf.AutoModelForSequenceClassification.from_pretrained(locate(name), num_labels=20)
        rows = [[{"input_ids": e.ids, "label": e.target} for e in part] for part in (learn, test)]
        with tempfile.TemporaryDirectory() as folder:
            quiet = {
                "save_strategy": "no",
                "logging_strategy": "no",
                "disable_tqdm": True,
                "dataloader_pin_memory": False,
            }
            settings = hf.TrainingArguments(
                folder,
                learning_rate=5e-4,
                per_device_train_batch_size=16,
                num_train_epochs=1,
                weight_decay=0.01,
                **quiet,
            )
            peer = hf.Trainer(model, settings, hf.DataCollatorWithPadding(tokenizer), rows[0])
            seconds, _ = stopwatch(peer.train)
            return seconds, accuracy(torch.tensor(peer.predict(rows[1]).predictions))

    return ours, trainer


def linear_attention() -> tuple[Contender, Contender]:
    """Causal, 4 heads of 64, 16,384 tokens, forward and backward."""
    heads = q, k, v = [torch.randn(1, 4, 16_384, 64, requires_grad=True) for _ in range(3)]
    options = {
        "mask": Mask(causal=True),
        "positions": NO_POSITIONS,
        "cache": None,
        "need_weights": False,
    }

    def contender(attend: Callable[[], torch.Tensor], repeats: int) -> Contender:
        return lambda: stopwatch(lambda: torch.autograd.grad(attend().sum(), heads), repeats)

    return (
        contender(lambda: efficient.KernelAttention()(*heads, **options)[0], 5),
        contender(lambda: F.scaled_dot_product_attention(q, k, v, is_causal=True), 1),
    )


ROWS = {
    "lm": language_model,
    "generate": generation,
    "sample": batched_sampling,
    "bert": bert_step,
    "finetune": fine_tuning,
    "linear": linear_attention,
}
MIXED_PRECISION = ("lm", "finetune")


def at(precision: str, contender: Contender) -> tuple[float, str]:
    os.environ[PRECISION] = precision
    return contender()


def compare(row: str, rounds: int, has_bfloat16: bool) -> None:
    torch.manual_seed(0)
    ours, peer = ROWS[row]()
    sides = {"peer": partial(at, "float32", peer), "ours": partial(at, "float32", ours)}
    if has_bfloat16 and row in MIXED_PRECISION:
        sides["ours in bfloat16"] = partial(at, "auto", ours)
    turns = [[side() for side in sides.values()] for _ in range(rounds)]
    results = dict(zip(sides, zip(*turns, strict=True), strict=True))
    peer_seconds, _ = statistics.median_low(results["peer"])
    for side, timings in results.items():
        seconds, achieved = statistics.median_low(timings)
        spread = f"{seconds:.3g} s ({min(timings)[0]:.3g} to {max(timings)[0]:.3g})"
        ratio = "" if side == "peer" else f"ratio {peer_seconds / seconds:.2f}"
        print(f"{row}, {side}:", ", ".join(filter(None, [spread, achieved, ratio])), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--rounds", type=int, default=3)
    options, os.environ[UNATTENDED] = parser.parse_args(), "1"
    if unknown := set(options.rows) - set(ROWS):
        parser.error(f"there is no row {min(unknown)}")
    has_bfloat16 = use_bfloat16(torch.device("cpu"))
    for row in options.rows or ROWS:
        compare(row, options.rounds, has_bfloat16)


if __name__ == "__main__":
    main()
