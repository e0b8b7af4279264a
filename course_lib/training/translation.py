"""Translation (lecture 08): subword tokens, batches, loss, decoding and BLEU."""

from collections.abc import Iterator, Sequence

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from torch import Tensor, nn
from torch.nn import functional as F

from course_lib.models.generation import generate
from course_lib.training.batches import IGNORE, Batch, pad, padding_mask, padding_of, shuffled_rows
from course_lib.training.engine.batches import PaddedBatch, device_of, move

SPECIAL_TOKENS = ["<pad>", "<unk>", "<start>", "<end>"]
START, END = 2, 3
Examples = Sequence[tuple[list[int], list[int]]]  # source and target ids, each ending in END


def train_tokenizer(pairs: Sequence[tuple[str, str]], vocab_size: int) -> Tokenizer:
    """One byte-pair encoding (BPE) for both languages. A word's first token starts with ▁."""
    tokenizer = Tokenizer(models.BPE(unk_token="<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Metaspace(), pre_tokenizers.Punctuation()]
    )
    tokenizer.decoder = decoders.Metaspace()
    trainer = trainers.BpeTrainer(
        vocab_size=vocab_size, special_tokens=SPECIAL_TOKENS, show_progress=False
    )
    tokenizer.train_from_iterator((sentence for pair in pairs for sentence in pair), trainer)
    return tokenizer


def encode(tokenizer: Tokenizer, sentences: Sequence[str]) -> list[list[int]]:
    return [[*encoding.ids, END] for encoding in tokenizer.encode_batch(list(sentences))]


def encode_pairs(tokenizer: Tokenizer, pairs: Sequence[tuple[str, str]]) -> Examples:
    sources, targets = zip(*pairs, strict=True)
    return list(zip(encode(tokenizer, sources), encode(tokenizer, targets), strict=True))


def collate(examples: Examples) -> Batch:
    """The source, the decoder's input (the target shifted right: teacher forcing), the target."""
    sources, targets = zip(*examples, strict=True)
    shifted = [[START, *target[:-1]] for target in targets]
    masks = {0: padding_mask(sources), 2: padding_mask(targets)}
    return PaddedBatch((pad(sources), pad(shifted), pad(targets)), masks)


def batches(examples: Examples, batch_size: int, seed: int) -> Iterator[Batch]:
    # A target token costs more than a source token, so its length counts for more.
    lengths = [len(source) + 2 * len(target) for source, target in examples]
    for rows in shuffled_rows(len(examples), batch_size, seed, lengths):
        yield collate([examples[row] for row in rows])


def loss(model: nn.Module, batch: Batch, smoothing: float = 0.1) -> Tensor:
    source, shifted, target = batch
    # The target needs no padding mask: its padding comes last, where the causal mask hides it.
    logits = model(source, shifted, source_padding=padding_of(batch))
    labels = target.masked_fill(~padding_of(batch, 2), IGNORE)
    return F.cross_entropy(logits.flatten(0, 1), labels.flatten(), label_smoothing=smoothing)


def count_targets(batch: Batch) -> int:
    return int(padding_of(batch, 2).sum())


@torch.no_grad()
def evaluate(model: nn.Module, examples: Examples, batch_size: int = 64) -> dict[str, float]:
    """Nats for each target token, without label smoothing."""
    by_length = sorted(examples, key=lambda example: len(example[1]))
    total, tokens = 0.0, 0
    for start in range(0, len(by_length), batch_size):
        batch = move(collate(by_length[start : start + batch_size]), device_of(model))
        count = count_targets(batch)
        total += loss(model, batch, smoothing=0.0).item() * count
        tokens += count
    return {"loss": total / tokens}


def translate(
    model: nn.Module,
    tokenizer: Tokenizer,
    sentences: Sequence[str],
    *,
    beams: int | None = None,
    length_penalty: float = 1.0,
    batch_size: int = 64,
) -> list[str]:
    sources = encode(tokenizer, sentences)
    # The limit on a translation's length must not depend on what else is in its batch.
    limits = [16 * (len(source) // 8 + 2) for source in sources]
    translations = [""] * len(sources)
    for limit in set(limits):
        group = sorted(
            (r for r, own in enumerate(limits) if own == limit), key=lambda r: len(sources[r])
        )
        for start in range(0, len(group), batch_size):
            rows = group[start : start + batch_size]
            chosen = [sources[row] for row in rows]
            generated = generate(
                model,
                pad(chosen),
                limit,
                padding=padding_mask(chosen),
                beams=beams,
                length_penalty=length_penalty,
                set_finished_aside=False,
            )
            for row, text in zip(rows, tokenizer.decode_batch(generated.tolist()), strict=True):
                translations[row] = text
    return translations


def bleu(translations: Sequence[str], references: Sequence[str]) -> tuple[float, str]:
    """Cased sacreBLEU, and the signature that says how it was computed."""
    from sacrebleu.metrics import BLEU

    metric = BLEU()
    return metric.corpus_score(translations, [references]).score, str(metric.get_signature())
