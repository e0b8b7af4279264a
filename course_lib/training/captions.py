"""The language models of lectures 17 and 18: their tokenizer, their sizes, and their cost."""

import math
from collections.abc import Sequence

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from torch import Tensor, nn

from course_lib.datasets.captions import Photographs
from course_lib.models import Config
from course_lib.training import next_token
from course_lib.training.engine.recipe import Recipe

END = 0  # the token that follows each caption, and so also precedes the next
LENGTH = 64  # tokens in a training window
VOCAB_SIZE = 2048


def all_captions(photographs: Photographs) -> list[str]:
    return [caption for five in photographs for caption in five]


def train_tokenizer(captions: Sequence[str], vocab_size: int = VOCAB_SIZE) -> Tokenizer:
    """Train a byte-level BPE tokenizer, as GPT-2 has, whose token 0 is `<end>`."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=True)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=vocab_size,
        special_tokens=["<end>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(captions, trainer)
    return tokenizer


def token_stream(tokenizer: Tokenizer, captions: Sequence[str]) -> Tensor:
    """Concatenate the captions' token ids, with END before the first and after each."""
    encodings = tokenizer.encode_batch_fast(list(captions))
    return torch.tensor([END, *(i for encoding in encodings for i in (*encoding.ids, END))])


def sized_config(width: int, vocab_size: int = VOCAB_SIZE) -> Config:
    """Describe a decoder whose depth and number of heads grow with its width."""
    return Config(
        vocab_size=vocab_size,
        width=width,
        layers=max(1, width // 20),
        heads=max(1, width // 16),
        bias=False,
        norm="rms",
        position="rope_half",
        max_length=LENGTH,
        scale_embeddings=False,
        tie_embeddings=True,
        end_tokens=(END,),
    )


def flops_per_token(config: Config) -> int:
    """Count the FLOPs of the forward and backward pass, with the LM head and attention."""
    matrices = 12 * config.layers * config.width**2 + config.vocab_size * config.width
    return 6 * matrices + 12 * config.layers * LENGTH * config.width


def schedule(tokens: float, learning_rate: float, optimizer: str = "muon") -> tuple[Recipe, int]:
    """Return a run's recipe and batch size. It has about as many steps as a batch has tokens."""
    batch_size = max(2, round(math.sqrt(tokens) / LENGTH))
    steps = max(1, round(tokens / (batch_size * LENGTH)))
    recipe = Recipe(steps=steps, learning_rate=learning_rate, optimizer=optimizer, weight_decay=0.1)
    return recipe, batch_size


def bits_per_byte(model: nn.Module, tokenizer: Tokenizer, captions: Sequence[str]) -> float:
    """Measure the loss on captions. Each END counts as a token, and as a line break of one byte."""
    nats = next_token.token_losses(model, token_stream(tokenizer, captions), LENGTH).double().sum()
    return nats.item() / (math.log(2) * sum(len(caption.encode()) + 1 for caption in captions))
