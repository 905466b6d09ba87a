"""Moving a checkpoint's weights into a model with other words and labels."""

from __future__ import annotations

import logging
from typing import Any

import torch
import torch.nn.functional as F

from ..models.tokenization_quasitree import QuasiTreeTokenizer
from ..serving.with_torch import TorchModel

logger = logging.getLogger(__name__)

_WORDS = "model.inputs.words."
_TABLE, _UNKNOWN = f"{_WORDS}table.weight", f"{_WORDS}unknown"
_OUTPUT = ("head.output.weight", "head.output.bias")
_WINDOW_PROJECTION = "model.inputs.context.projection.weight"


@torch.no_grad()
def load_checkpoint(model: Any, tokenizer: QuasiTreeTokenizer, base: TorchModel) -> None:
    """Words and labels keep their rows, by name. A new word starts as the unknown word, and a new label at random."""
    new, old = model.state_dict(), base.model.state_dict(prefix="" if base.labels else "model.")
    if not base.labels:  # Then the whole head is new.
        old |= model.head.state_dict(prefix="head.")
    for name, weight in new.items():
        by_row = name == _TABLE or name in _OUTPUT
        if name not in old or old[name].shape[by_row:] != weight.shape[by_row:]:
            raise _does_not_fit(name)
        if not by_row:
            weight.copy_(old[name])
    new[_TABLE].copy_(old.get(_UNKNOWN, torch.zeros(())))
    kept_words = _copy_rows(new[_TABLE], tokenizer.get_vocab(), old[_TABLE], base.tokenizer.get_vocab())
    new_labels, old_labels = _output_rows(model.config), _output_rows(base.model.config) if base.labels else {}
    for name in _OUTPUT:
        kept_labels = _copy_rows(new[name], new_labels, old[name], old_labels)
    logger.info(
        f"Fine-tuning with {len(tokenizer) - kept_words:,} new words and {len(new_labels) - kept_labels} new labels."
    )


@torch.no_grad()
def load_encoder(model: Any, base: Any, *, only_words: bool = False) -> None:
    """From a model with no head and the same tokens. What a pair adds to it starts as it was initialised."""
    new = model.state_dict()
    for name, weight in base.state_dict(prefix="model.").items():
        if only_words and not name.startswith(_WORDS):
            continue
        if name == _WINDOW_PROJECTION and name in new:  # Its inputs may now end with more features.
            weight = F.pad(weight, (0, model.config.exact_match_size))
        if name not in new or new[name].shape != weight.shape:
            raise _does_not_fit(name)
        new[name].copy_(weight)


def copy_what_fits(new: torch.nn.Module, old: torch.nn.Module) -> None:
    shapes = {name: weight.shape for name, weight in new.state_dict().items()}
    fitting = {name: weight for name, weight in old.state_dict().items() if shapes.get(name) == weight.shape}
    new.load_state_dict(fitting, strict=False)


def _does_not_fit(name: str) -> ValueError:
    return ValueError(f"--config_overrides changes {name}, so the checkpoint's weights do not fit. Leave it out.")


def _output_rows(config: Any) -> dict[str, int]:
    names = [f"bin {number}" for number in range(config.score_bins)] or config.id2label.values()
    return {name.lower(): row for row, name in enumerate(names)}


def _copy_rows(new: torch.Tensor, new_rows: dict[str, int], old: torch.Tensor, old_rows: dict[str, int]) -> int:
    shared = [name for name in new_rows if name in old_rows]
    new[[new_rows[name] for name in shared]] = old[[old_rows[name] for name in shared]].to(new.dtype)
    return len(shared)
