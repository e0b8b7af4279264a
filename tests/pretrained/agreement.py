"""Comparing one of our models with transformers' on a padded batch."""

import torch

from course_lib import generate


def assert_agrees(ours, theirs):
    assert (ours - theirs).abs().max() <= 1e-4 * theirs.abs().max()


@torch.no_grad()
def compare(ours, theirs, new_tokens=8):
    config = theirs.config
    assert type(ours).__module__.startswith("course_lib.") and not ours.training
    if config.model_type == "vit":
        pixels = torch.randn(2, config.num_channels, config.image_size, config.image_size)
        return assert_agrees(ours(pixels), theirs(pixels)[0])

    ids = torch.randint(3, min(config.vocab_size, 20000), (3, 17))
    real = torch.arange(17) < torch.tensor([[17], [9], [2]])
    if config.model_type == "bert":
        segments = torch.randint(config.type_vocab_size, ids.shape)
        expected = theirs.base_model(ids, real.long(), segments)
        hidden = ours(ids, padding=real, segments=segments)
        if expected.pooler_output is not None:
            assert_agrees(ours.pool(hidden), expected.pooler_output)
        return assert_agrees(hidden, expected.last_hidden_state)

    if config.model_type == "t5":
        target = ids[:, :11].flip(0)
        assert_agrees(
            ours(ids, target, source_padding=real), theirs(ids, real.long(), target).logits
        )
    else:
        assert_agrees(ours(ids, padding=real), theirs(ids, attention_mask=real.long()).logits)
        real = real.flip(1)  # transformers can only continue prompts padded on the left
    expected = theirs.generate(
        ids, attention_mask=real.long(), max_new_tokens=new_tokens, do_sample=False
    )
    assert (
        generate(ours, ids, max_new_tokens=new_tokens, padding=real).tolist() == expected.tolist()
    )
