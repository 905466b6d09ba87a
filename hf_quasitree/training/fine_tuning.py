"""Copying the weights of a checkpoint or a base into a new model, which may have other words and other labels."""

from __future__ import annotations

import logging
from collections.abc import Mapping

import torch
import torch.nn.functional as F
from transformers import PreTrainedModel

from ..models.tokenization_quasitree import QuasiTreeTokenizer
from ..serving.with_torch import TorchModel
from ..tasks.heads import Heads, heads_of

logger = logging.getLogger(__name__)

_WORDS = "model.inputs.words."
_TABLE = f"{_WORDS}table.weight"
_UNKNOWN = f"{_WORDS}unknown"
_OUTPUT = ("head.output.weight", "head.output.bias")
_WINDOW_PROJECTION = "model.inputs.context.projection.weight"


@torch.no_grad()
def copy_checkpoint(model: PreTrainedModel, tokenizer: QuasiTreeTokenizer, checkpoint: TorchModel) -> None:
    """Copies a checkpoint's weights into `model`, matching embedding rows by word and output rows by label name.

    A new word starts with the unknown word's vector, and a new label keeps its random weights. A head that the
    checkpoint lacks stays as it was initialised. So does the span head, if the checkpoint's has different tags.
    """
    heads = heads_of(vars(model.config))
    old_heads = checkpoint._heads
    _match_tables(model, checkpoint.model)
    new = model.state_dict()
    old = checkpoint.model.state_dict(prefix="" if old_heads else "model.")
    if not old_heads.text:
        old |= _starting_with("head.", new)
    if not (heads.spans and old_heads.spans and heads.spans.labels == old_heads.spans.labels):
        old |= _starting_with("span_head.", new)

    for name, weight in new.items():
        is_copied_by_row = name == _TABLE or name in _OUTPUT
        first_fixed_axis = 1 if is_copied_by_row else 0
        if name not in old or old[name].shape[first_fixed_axis:] != weight.shape[first_fixed_axis:]:
            raise _does_not_fit(name)
        if not is_copied_by_row:
            weight.copy_(old[name])

    words = tokenizer.get_vocab()
    old_words = checkpoint.tokenizer.get_vocab()
    if _TABLE in new:  # One in 4 bits has the checkpoint's rows, and was copied whole.
        new[_TABLE].copy_(old.get(_UNKNOWN, torch.zeros(())))
        _copy_rows(new[_TABLE], words, old[_TABLE], old_words)
    labels = _output_rows(heads, model.config.score_bins)
    old_labels = _output_rows(old_heads, checkpoint.model.config.score_bins)
    for name in _OUTPUT if heads.text else ():
        _copy_rows(new[name], labels, old[name], old_labels)
    new_words = len(words.keys() - old_words.keys())
    new_labels = len(labels.keys() - old_labels.keys())
    logger.info(f"Fine-tuning with {new_words:,} new words and {new_labels} new labels.")


@torch.no_grad()
def copy_encoder(model: PreTrainedModel, base: PreTrainedModel, *, only_words: bool = False) -> None:
    """Copies the weights of a base that has the same vocabulary. Weights that the base lacks stay as they are."""
    _match_tables(model, base)
    new = model.state_dict()
    for name, weight in base.state_dict(prefix="model.").items():
        if only_words and not name.startswith(_WORDS):
            continue
        if name == _WINDOW_PROJECTION and name in new:  # For pairs, this layer's input ends with the exact match.
            weight = F.pad(weight, (0, model.config.exact_match_size))
        if name not in new or new[name].shape != weight.shape:
            raise _does_not_fit(name)
        new[name].copy_(weight)


def _match_tables(model: PreTrainedModel, source: PreTrainedModel) -> None:
    """With `table_bits=32`, a run trains the pieces that its source holds in 4 bits."""
    if model.config.table_bits == 32:
        source.unquantize_table()


def _starting_with(prefix: str, weights: Mapping[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    return {name: weight for name, weight in weights.items() if name.startswith(prefix)}


def _does_not_fit(name: str) -> ValueError:
    return ValueError(f"--config_overrides changes {name}, so the checkpoint's weights do not fit. Leave it out.")


def _output_rows(heads: Heads, score_bins: int) -> dict[str, int]:
    """The row of the head's last layer for each label's name, in lower case."""
    names = [f"bin {number}" for number in range(score_bins)] or heads.labels
    return {name.lower(): row for row, name in enumerate(names)}


def _copy_rows(new: torch.Tensor, new_rows: dict[str, int], old: torch.Tensor, old_rows: dict[str, int]) -> None:
    shared = [name for name in new_rows if name in old_rows]
    new[[new_rows[name] for name in shared]] = old[[old_rows[name] for name in shared]].to(new.dtype)
