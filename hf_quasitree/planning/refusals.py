"""Flags that do not go together, refused before any work with a message that says what to leave out."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..configuration.quasitree import QuasiTreeConfig
from ..encoder_names import as_tree_encoder, has_sentence_embedding
from .recipes import ENGLISH_ENCODER

_FOLLOW_FROM_THE_DATA = {
    *("vocab_size", "vocabulary_id", "word_inputs", "linear_buckets", "tree", "pairs"),
    *("num_labels", "id2label", "label2id", "problem_type", "tags_words", "intents", "none_label"),
}
_FIXED_BY_A_BASE = (
    *("embedding_size", "ngram_size", "ngram_buckets", "word_mlp_size", "word_window", "hidden_size"),
    *("sentence_size", "encoder", "bidirectional", "pooling"),
)


def check_flags(dataset: str, tasks: Sequence[str], given: Mapping[str, Any]) -> None:
    if given["task"] not in tasks:
        raise ValueError(f"--task {given['task']} is not a task of {dataset}. Choose {' or '.join(tasks)}.")
    family, _, encoder = str(given.get("vectors")).partition(":")
    if family == "pieces":
        raise ValueError(
            "Leave out --vectors: the packaged base reads many languages. To start from another encoder's pieces, run "
            f"`hf-quasitree distill --teacher {encoder} --text FILE --output_dir DIR`, "
            "and pass --model_name_or_path DIR."
        )
    idle = given.keys() & {"augmented_copies", "teacher_labels"}
    if idle and "teacher" not in given:
        raise ValueError(f"--{min(idle)} is for learning from a teacher. Name one with --teacher.")


def check_overrides(overrides: Mapping[str, Any]) -> None:
    if taken := overrides.keys() & _FOLLOW_FROM_THE_DATA:
        raise ValueError(
            f"--config_overrides cannot set {min(taken)}, which follows from the data and the other flags."
        )


def check_run_from_a_base(given: Mapping[str, Any], config: Mapping[str, Any], overrides: Mapping[str, Any]) -> None:
    remedy = f"Leave it out, or start from word vectors, as with --vectors hub:{ENGLISH_ENCODER}."
    idle = [name for name in ("vector_words", "inference_parser", "distill_parser") if given.get(name)]
    if not given.get("do_lower_case", True):
        idle.append("do_lower_case")
    if idle:
        raise ValueError(
            f"This run starts from a base, which reads any word in lower case with one --parser throughout, so it "
            f"cannot honour --{idle[0]}. {remedy}"
        )
    if not has_sentence_embedding(config):  # The model takes only the base's words.
        return
    fields = vars(QuasiTreeConfig()) | as_tree_encoder(config)
    wanted = as_tree_encoder(fields | dict(overrides))
    for name in _FIXED_BY_A_BASE:
        if wanted[name] != fields[name]:
            raise ValueError(
                f"This run starts from a base, whose weights have {name}={fields[name]}, so "
                f"--config_overrides cannot change that. {remedy}"
            )
