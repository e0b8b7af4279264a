"""BERT checkpoints. We load the encoder and its pooler."""

from course_lib.models import Bert, Config
from course_lib.pretrained.reading import Settings, Weights

NAMES = {
    r"^bert\.": "",
    r"\.gamma$": ".weight",  # names from the TensorFlow original
    r"\.beta$": ".bias",
    r"^embeddings\.word_embeddings": "tokens",
    r"^embeddings\.token_type_embeddings": "segments",
    r"^embeddings\.position_embeddings": "stack.position.table",
    r"^embeddings\.LayerNorm": "stack.embedding_norm",
    r"^encoder\.layer": "stack.blocks",
    r"attention\.self": "attention",
    r"attention\.output\.dense": "attention.output",
    r"attention\.output\.LayerNorm": "attention_norm",
    r"intermediate\.dense": "feed_forward.up",
    r"output\.dense": "feed_forward.down",
    r"output\.LayerNorm": "feed_forward_norm",
    r"^pooler\.dense": "pooler",
}


def build(settings: Settings, weights: Weights) -> Bert:
    settings.expect(position_embedding_type="absolute", is_decoder=False, add_cross_attention=False)
    config = Config(
        vocab_size=settings["vocab_size"],
        width=settings["hidden_size"],
        layers=settings["num_hidden_layers"],
        heads=settings["num_attention_heads"],
        ff_width=settings["intermediate_size"],
        activation=settings.activation(settings.get("hidden_act", "gelu")),
        norm_placement="post",
        norm_eps=settings.get("layer_norm_eps", 1e-12),
        embedding_norm=True,
        position="learned",
        max_length=settings["max_position_embeddings"],
        scale_embeddings=False,
        dropout=settings.get("hidden_dropout_prob", 0.1),
        attention_dropout=settings.get("attention_probs_dropout_prob", 0.1),
    )
    weights.rename(NAMES)
    weights.drop(r"embeddings\.position_ids$")  # just 0, 1, 2, ...
    weights.drop(r"cls\.(predictions|seq_relationship)\.")  # the pre-training heads
    return Bert(config, settings.get("type_vocab_size", 2), pooler=weights.has(r"pooler\."))
