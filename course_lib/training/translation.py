"""Translation (lecture 08): subword pieces, batches, loss, decoding and BLEU."""

from collections.abc import Iterator, Sequence

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from torch import Tensor, nn
from torch.nn import functional as F

from course_lib.datasets.vocabulary import PAD
from course_lib.models.generation import generate
from course_lib.training.batches import Batch, device_of, move, pad, shuffled_rows

SPECIAL_TOKENS = ["<pad>", "<unk>", "<start>", "<end>"]
START, END = 2, 3
Examples = Sequence[tuple[list[int], list[int]]]  # source and target ids, each ending in END


def train_tokenizer(pairs: Sequence[tuple[str, str]], vocab_size: int) -> Tokenizer:
    """One byte-pair vocabulary for both languages. A piece that begins a word starts with ▁."""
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
    return [[*pieces.ids, END] for pieces in tokenizer.encode_batch(list(sentences))]


def encode_pairs(tokenizer: Tokenizer, pairs: Sequence[tuple[str, str]]) -> Examples:
    sources, targets = zip(*pairs, strict=True)
    return list(zip(encode(tokenizer, sources), encode(tokenizer, targets), strict=True))


def collate(examples: Examples) -> Batch:
    """The source, what the decoder reads (the target shifted right), and what it must write."""
    sources, targets = zip(*examples, strict=True)
    return pad(sources), pad([[START, *target[:-1]] for target in targets]), pad(targets)


def batches(examples: Examples, batch_size: int, seed: int) -> Iterator[Batch]:
    # A target token costs more than a source token, so its length counts for more.
    lengths = [len(source) + 2 * len(target) for source, target in examples]
    for rows in shuffled_rows(len(examples), batch_size, seed, lengths):
        yield collate([examples[row] for row in rows])


def loss(model: nn.Module, batch: Batch, smoothing: float = 0.1) -> Tensor:
    source, shifted, target = batch
    # The target needs no padding mask: its padding comes last, where the causal mask hides it.
    logits = model(source, shifted, source_padding=source != PAD)
    return F.cross_entropy(
        logits.flatten(0, 1), target.flatten(), ignore_index=PAD, label_smoothing=smoothing
    )


def count_targets(batch: Batch) -> int:
    return int((batch[-1] != PAD).sum())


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
            ids = pad([sources[row] for row in rows])
            written = generate(
                model, ids, limit, padding=ids != PAD, beams=beams, length_penalty=length_penalty
            )
            for row, text in zip(rows, tokenizer.decode_batch(written.tolist()), strict=True):
                translations[row] = text
    return translations


def bleu(translations: Sequence[str], references: Sequence[str]) -> tuple[float, str]:
    """Cased sacreBLEU, and the signature that says how it was computed."""
    from sacrebleu.metrics import BLEU

    metric = BLEU()
    return metric.corpus_score(translations, [references]).score, str(metric.get_signature())
