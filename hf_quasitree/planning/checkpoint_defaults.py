"""What the checkpoint that `--model_name_or_path` names decides of a run's flags and config."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..configuration.base import CALIBRATION_FIELDS, own_fields
from ..encoder_names import as_tree_encoder
from ..serving.with_torch import TorchModel

_FITTED_ANEW = (
    *("format_version", "score_mean", "score_deviation", "score_bins", "linear_buckets", "centres"),
    *("same_label", "reranking", "doubts_unreadable", *CALIBRATION_FIELDS),
)
_LEFT_OPEN_BY_A_BASE = (
    *("pairs", "alignment", "exact_match_size", "matching", "classifier_hidden_size", "text_loss_weight"),
    *("unknown_word_rate", "embedding_dropout", "hidden_dropout", "output_dropout"),
)


def config_from_checkpoint(checkpoint: TorchModel) -> dict[str, Any]:
    """Its config fields, which take the place of the recipe's. Those that describe its heads are left out."""
    config = checkpoint.model.config
    of_the_heads = checkpoint.heads.config_fields() if checkpoint._heads else ()
    left_out = {*_FITTED_ANEW, *of_the_heads, *(_LEFT_OPEN_BY_A_BASE if checkpoint.is_base else ())}
    return {name: getattr(config, name) for name in own_fields(config) if name not in left_out}


def flags_from_checkpoint(checkpoint: TorchModel, given: Mapping[str, Any]) -> dict[str, Any]:
    """Raises if a flag that was `given` would change the kind of model."""
    tokenizer = checkpoint.tokenizer
    model = as_tree_encoder(vars(checkpoint.model.config))["encoder"] if tokenizer.tree else "mcsm"
    fixed = {"model": model, "tree": tokenizer.tree, "vectors": None}
    if changed := [name for name, value in fixed.items() if given.get(name, value) != value]:
        raise ValueError(f"--{changed[0]} cannot change in fine-tuning: --model_name_or_path decides it. Leave it out.")
    language = {} if tokenizer._vocabulary.rules.is_multilingual else {"language": tokenizer.language}
    return fixed | {
        **language,
        "do_lower_case": tokenizer.do_lower_case,
        "parser": None,
        "reparse": tokenizer.parser == "chain",
    }
