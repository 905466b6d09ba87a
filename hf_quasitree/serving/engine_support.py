"""Which models the engine can run. Any other goes to torch."""

from __future__ import annotations

from ..encoder_names import CHAIN
from ..engine.checkpoint import Checkpoint
from ..packaged import FORMAT_VERSION

_COMPUTED = {
    *("encoder", "tree", "word_inputs", "pooling", "bidirectional", "inner_nodes", "num_hidden_layers"),
    *("vocab_size", "vocabulary_id", "embedding_size", "table_bits", "table_rows", "ngram_size", "ngram_buckets"),
    *("word_mlp_size", "hidden_size", "sentence_size", "linear_buckets"),
    *("tags_words", "tagger_window", "tagger_size", "span_scale", "span_offset"),
    *("score_mean", "score_deviation", "logit_scale", "logit_offsets", "thresholds"),
    *("centres", "familiar_from", "familiar_width", "doubts_unreadable"),
}
_ONLY_FOR_TRAINING = {
    *("freeze_embeddings", "unknown_word_rate", "embedding_dropout", "hidden_dropout", "output_dropout"),
    *("shared_dropout", "text_loss_weight", "phrase_labels"),
}
_IDLE_HERE = {"matching", "classifier_activation", "num_slots"}  # Each needs another field, which the engine refuses.
_FROM_TRANSFORMERS = {
    *("model_type", "architectures", "auto_map", "dtype", "transformers_version", "finetuning_task", "use_cache"),
    *("return_dict", "output_hidden_states", "output_attentions", "tie_word_embeddings", "_name_or_path"),
}
_KNOWN = {"format_version", *_COMPUTED, *_ONLY_FOR_TRAINING, *_IDLE_HERE, *_FROM_TRANSFORMERS}
_PLAIN_TREE = {
    "pooling": "root",
    "word_mlp_size": 0,
    "bidirectional": False,
    "linear_buckets": 0,
    "num_hidden_layers": 1,
}


def why_not_compiled(checkpoint: Checkpoint) -> str | None:
    """What the engine lacks for this model, or None if it can run it."""
    config = checkpoint.config
    if checkpoint.format_version > FORMAT_VERSION:
        return f"format_version={checkpoint.format_version}"
    if not checkpoint.has(model_type="quasitree"):
        return f"model_type={config.get('model_type')}"
    if not checkpoint.has(dtype="float32"):
        return f"dtype={config.get('dtype')}"
    of_the_heads = checkpoint.heads.config_fields() if checkpoint.heads else {}
    known = {*_KNOWN, *of_the_heads, "id2label", "label2id", "problem_type"}
    for name, value in config.items():
        if value and name not in known:  # It may change the answers, so it cannot be passed over.
            return f"{name}={value}"
    if config["encoder"] == CHAIN:
        return _why_not_a_chain(checkpoint)
    if config["encoder"] == "quasi":
        return _why_not_a_tree(checkpoint)
    return f"encoder={config['encoder']}"


def _why_not_a_chain(checkpoint: Checkpoint) -> str | None:
    if not checkpoint.reading.get("open_words"):
        return "a tokenizer with open_words=False"
    if checkpoint.heads.spans and not checkpoint.reading.get("word_shapes"):
        return "a tokenizer with word_shapes=False"
    return None


def _why_not_a_tree(checkpoint: Checkpoint) -> str | None:
    """The engine has the paper's model: whole words, one layer, and the root's state."""
    config = checkpoint.config
    if checkpoint.has(word_inputs="open"):
        return f"word_inputs=open, with the {checkpoint.reading['parser']} parser and a tree encoder"
    for name, value in _PLAIN_TREE.items():
        if not checkpoint.has(**{name: value}):
            return f"{name}={config[name]}"
    if config["tree"] == "constituency" and config["inner_nodes"] in ("random", "mean"):
        return f"inner_nodes={config['inner_nodes']}"
    if config["tree"] != checkpoint.reading["tree"]:
        return f"a tokenizer with tree={checkpoint.reading['tree']}"
    return None
