"""A checkpoint's files, read without transformers."""

from __future__ import annotations

import json
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from ..packaged import FORMAT_VERSION
from ..tasks.by_task import has_head, task_of
from ..text.vocabulary import WRONG_TOKENIZER, ClosedVocabulary, OpenVocabulary, vocabulary_id

_EXTRAS = (
    *("pairs", "layer_norm", "word_window", "num_relations", "relation_embedding_size"),
    *("classifier_hidden_size", "score_bins"),
)
_REMEDY = "Copy or download the checkpoint again."


class Checkpoint:
    """Compiled code checks no index, so every shape is checked here.

    Args:
        name: Its folder or repo, for messages.
        fetch: Gives the path of one of its files, or raises FileNotFoundError.
    """

    def __init__(self, name: str, fetch: Callable[[str], Path]) -> None:
        self.name, self.fetch = name, cache(fetch)
        self.config, self.reading = self._json("config.json"), self._json("tokenizer_config.json")
        self.task = task_of(self.config) if has_head(self.config.get("architectures")) else None

    def has(self, **fields: Any) -> bool:
        """Whether the config has these values. A field that is newer than the checkpoint is off."""
        return all(self.config.get(name, 0) == value for name, value in fields.items())

    @property
    def has_one_layer(self) -> bool:
        """Whether it is a one-layer Quasi-TreeLSTM for single texts with a linear head, in a form that we can read."""
        is_readable = self.config.get("format_version", 1) <= FORMAT_VERSION and self.has(dtype="float32")
        has_no_extras = not any(map(self.config.get, _EXTRAS))
        return is_readable and has_no_extras and self.has(model_type="quasitree", encoder="quasi", num_hidden_layers=1)

    def weight(self, name: str, *shape: int) -> np.ndarray:
        """By its name in a classifier. Floats come as float32."""
        name = name if self.task else name.removeprefix("model.")
        try:
            with safe_open(self.fetch("model.safetensors"), "numpy") as file:
                if name not in file.keys():  # noqa: SIM118
                    raise OSError(f"{self.name} lacks weights that its config needs, such as {name}. {_REMEDY}")
                weight = file.get_tensor(name)
        except SafetensorError as error:
            raise OSError(f"The weights of {self.name} are damaged ({error}). {_REMEDY}") from error
        if weight.shape != shape:
            raise OSError(f"{name} of {self.name} has shape {weight.shape}, and its config needs {shape}. {_REMEDY}")
        return weight if weight.dtype.kind == "i" else weight.astype(np.float32, copy=False)

    def linear(self, name: str, outputs: int, inputs: int) -> tuple[np.ndarray, np.ndarray]:
        return self.weight(f"{name}.weight", outputs, inputs), self.weight(f"{name}.bias", outputs)

    @cached_property
    def vocabulary(self) -> Any:
        tokenizer, tree, lower = self._json("tokenizer.json"), self.reading["tree"], self.reading["do_lower_case"]
        ids = tokenizer["model"]["vocab"]
        is_anothers = self.config.get("vocabulary_id", 0) not in (0, vocabulary_id(ids, tree, lower))
        ids |= {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
        if is_anothers or not 0 <= min(ids.values()) <= max(ids.values()) < self.config["vocab_size"]:
            raise ValueError(WRONG_TOKENIZER)
        return (OpenVocabulary if self.reading.get("open_words") else ClosedVocabulary)(ids, lower=lower)

    def _json(self, name: str) -> dict[str, Any]:
        try:
            return json.loads(self.fetch(name).read_bytes())
        except ValueError as error:
            raise OSError(f"{name} of {self.name} is damaged ({error}). {_REMEDY}") from error
