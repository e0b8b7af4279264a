"""T5 checkpoints, the gated variants (T5 1.1, Flan-T5) included."""

from dataclasses import replace
from typing import Any

from course_lib.models import Config, EncoderDecoder
from course_lib.pretrained.reading import Settings, Weights, activation_name, generation_settings

NAMES = {
    r"^shared": "decoder.tokens",
    r"^lm_head": "decoder.output.linear",
    r"block\.0\.layer\.0\.SelfAttention\.relative_attention_bias": "position.table",
    r"^(decoder.*)layer\.1\.layer_norm": r"\1cross_attention_norm",
    r"layer\.0\.layer_norm": "attention_norm",
    r"layer\.[12]\.layer_norm": "feed_forward_norm",
    r"layer\.0\.SelfAttention": "attention",
    r"layer\.1\.EncDecAttention": "cross_attention",
    r"layer\.[12]\.DenseReluDense": "feed_forward",
    r"final_layer_norm": "final_norm",
    r"\.block\.": ".blocks.",
    r"^decoder\.(blocks|position|final_norm)": r"decoder.stack.\1",
    r"\.q\.": ".query.",
    r"\.k\.": ".key.",
    r"\.v\.": ".value.",
    r"\.o\.": ".output.",
    r"\.wi_0\.": ".gate.",
    r"\.wi(_1)?\.": ".up.",
    r"\.wo\.": ".down.",
}


def read_config(settings: Settings) -> Config:
    tied = settings.get("tie_word_embeddings", True)
    feed_forward = settings.get("feed_forward_proj", "relu")
    activation = "gelu_new" if feed_forward == "gated-gelu" else feed_forward.removeprefix("gated-")
    settings.expect(is_gated_act=feed_forward.startswith("gated-"))
    return Config(
        vocab_size=settings["vocab_size"],
        width=settings["d_model"],
        layers=settings["num_layers"],
        heads=settings["num_heads"],
        head_width=settings["d_kv"],
        ff_width=settings["d_ff"],
        activation=settings.activation(settings.get("dense_act_fn", activation)),
        gated=feed_forward.startswith("gated-"),
        bias=False,
        norm="rms",
        norm_eps=settings.get("layer_norm_epsilon", 1e-6),
        position="t5",
        buckets=settings.get("relative_attention_num_buckets", 32),
        bucket_distance=settings.get("relative_attention_max_distance", 128),
        scale_embeddings=False,
        tie_embeddings=tied,
        scale_output=settings.get("scale_decoder_outputs", tied),
        dropout=settings.get("dropout_rate", 0.1),
        attention_dropout=settings.get("dropout_rate", 0.1),
        **settings.special_tokens(),
    )


def write_config(model: Any, published: dict[str, Any]) -> dict[str, Any]:
    config = model.config
    activation = activation_name(config)
    if config.gated:  # there, "gated-gelu" means the tanh approximation
        activation = "gated-gelu" if activation == "gelu_new" else f"gated-{activation}"
    return generation_settings(config, published) | {
        "d_model": config.width,
        "num_layers": config.layers,
        "num_decoder_layers": model.decoder.config.layers,
        "num_heads": config.heads,
        "d_kv": config.width_per_head,
        "d_ff": config.ff_width or 4 * config.width,
        "feed_forward_proj": activation,
        "layer_norm_epsilon": config.norm_eps,
        "relative_attention_num_buckets": config.buckets,
        "relative_attention_max_distance": config.bucket_distance,
        "scale_decoder_outputs": config.scale_output,
        "tie_word_embeddings": config.scale_output,  # transformers takes the scaling from this
        "dropout_rate": config.dropout,
        "decoder_start_token_id": model.start_token,
    }


def build(settings: Settings, weights: Weights) -> EncoderDecoder:
    config = read_config(settings)
    weights.rename(NAMES)
    # The first checkpoints carry a bias table for cross-attention, which T5 never reads.
    weights.drop(r"decoder\.stack\.blocks\.0\.cross_attention\.relative_attention_bias")
    for side in ("encoder", "decoder"):
        weights.tie(f"{side}.embed_tokens.weight", "decoder.tokens.weight")
    if config.tie_embeddings:
        weights.tie("decoder.output.linear.weight", "decoder.tokens.weight")
    # transformers now writes "tied" for every T5, so a different LM head in the weights decides.
    if weights.has(r"decoder\.output\."):
        config = replace(config, tie_embeddings=False)
    start_token = settings.get("decoder_start_token_id") or 0
    return EncoderDecoder(config, start_token, decoder_layers=settings.get("num_decoder_layers"))
