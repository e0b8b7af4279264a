"""GPT-2 checkpoints."""

import torch

from course_lib.models import Config, LanguageModel
from course_lib.pretrained.reading import Settings, Weights

NAMES = {
    r"^transformer\.": "",
    r"^wte": "tokens",
    r"^wpe": "stack.position.table",
    r"^ln_f": "stack.final_norm",
    r"^lm_head": "output.linear",
    r"^h\.": "stack.blocks.",
    r"ln_1": "attention_norm",
    r"ln_2": "feed_forward_norm",
    r"attn\.c_proj": "attention.output",
    r"mlp\.c_fc": "feed_forward.up",
    r"mlp\.c_proj": "feed_forward.down",
}


def read_config(settings: Settings) -> Config:
    settings.expect(
        scale_attn_weights=True, scale_attn_by_inverse_layer_idx=False, add_cross_attention=False
    )
    return Config(
        vocab_size=settings["vocab_size"],
        width=settings["n_embd"],
        layers=settings["n_layer"],
        heads=settings["n_head"],
        ff_width=settings.get("n_inner"),
        activation=settings.activation(settings.get("activation_function", "gelu_new")),
        norm_eps=settings.get("layer_norm_epsilon", 1e-5),
        position="learned",
        max_length=settings["n_positions"],
        scale_embeddings=False,
        tie_embeddings=settings.get("tie_word_embeddings", True),
        dropout=settings.get("resid_pdrop", 0.1),
        attention_dropout=settings.get("attn_pdrop", 0.1),
        **settings.special_tokens(),
    )


def build(settings: Settings, weights: Weights) -> LanguageModel:
    config = read_config(settings)
    weights.rename(NAMES)
    weights.drop(r".*\.attn\.(masked_)?bias$")  # a stored copy of the causal mask
    if config.tie_embeddings:
        weights.tie("output.linear.weight", "tokens.weight")
    # GPT-2 stores its matrices as (in, out), and queries, keys and values side by side.
    weights.change(r".*(c_attn|attention\.output|up|down)\.weight$", torch.t)
    for name in [name for name in weights.tensors if ".attn.c_attn." in name]:
        thirds = weights.tensors.pop(name).chunk(3)
        for part, tensor in zip(("query", "key", "value"), thirds, strict=True):
            weights.tensors[name.replace("attn.c_attn", f"attention.{part}")] = tensor.clone()
    return LanguageModel(config)
