"""A checkpoint's files, read without transformers."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from ..encoder_names import name_encoder
from ..migrations import upgrade_config, upgrade_weight_name
from ..packaged import REMEDY
from ..tasks.heads import Heads, has_head, heads_of
from ..text.segmenting import WordRules
from ..text.vocabulary import WRONG_TOKENIZER, ClosedVocabulary, OpenVocabulary, vocabulary_id


class _Fields(dict[str, Any]):
    """An object of a JSON file, which says so if a field is missing."""

    def __init__(self, fields: dict[str, Any], file: str) -> None:
        super().__init__(fields)
        self.file = file

    def __missing__(self, name: str) -> Any:
        raise OSError(f"{self.file} is damaged (it has no {name}). {REMEDY}")


class Checkpoint:
    """Compiled code checks no index, so every shape is checked here.

    Args:
        name: Its folder or repo, for messages.
        fetch: Gives the path of one of its files, or raises FileNotFoundError.
    """

    def __init__(self, name: str, fetch: Callable[[str], Path]) -> None:
        self.name = name
        self.fetch = cache(fetch)
        self.config = self._json("config.json")
        self.reading = self._json("tokenizer_config.json")
        self.format_version = self.config.get("format_version", 1)
        self.config.update(upgrade_config(self.config))
        self.config.update(name_encoder(self.config, self.reading.get("parser", "")))
        self.heads = heads_of(self.config) if has_head(self.config.get("architectures")) else Heads()
        self._read: set[str] = set()

    def has(self, **fields: Any) -> bool:
        """Whether the config has these values. A field that is newer than the checkpoint is off."""
        return all(self.config.get(name, 0) == value for name, value in fields.items())

    def weight(self, name: str, *shape: int) -> np.ndarray:
        """By its name in a classifier. Floats come as float32."""
        name = name if self.heads else name.removeprefix("model.")
        if name not in self._saved_names:
            raise OSError(f"{self.name} lacks weights that its config needs, such as {name}. {REMEDY}")
        with self._weights() as file:
            weight = file.get_tensor(self._saved_names[name])
        self._read.add(name)
        if weight.dtype.kind == "f" and not np.isfinite(weight).all():
            raise OSError(f"The weights of {self.name} are damaged ({name} has NaN or infinity). {REMEDY}")
        if weight.shape != shape:
            raise OSError(f"{name} of {self.name} has shape {weight.shape}, and its config needs {shape}. {REMEDY}")
        return weight.astype(np.float32, copy=False) if weight.dtype.kind == "f" else weight

    def refuse_unread_weights(self) -> None:
        """A model that lacks one of its parts would still answer, but wrongly."""
        if unread := self._saved_names.keys() - self._read:
            raise OSError(f"{self.name} has weights that its config leaves out, such as {min(unread)}. {REMEDY}")

    def linear(self, name: str, outputs: int, inputs: int) -> tuple[np.ndarray, np.ndarray]:
        return self.weight(f"{name}.weight", outputs, inputs), self.weight(f"{name}.bias", outputs)

    @cached_property
    def vocabulary(self) -> Any:
        tokenizer = self._json("tokenizer.json")
        tree = self.reading["tree"]
        lower = self.reading["do_lower_case"]
        ids = tokenizer["model"]["vocab"]
        is_anothers = self.config.get("vocabulary_id", 0) not in (0, vocabulary_id(ids, tree, lower))
        ids |= {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
        if is_anothers or not 0 <= min(ids.values()) <= max(ids.values()) < self.config["vocab_size"]:
            raise ValueError(WRONG_TOKENIZER)
        kind = OpenVocabulary if self.reading.get("open_words") else ClosedVocabulary
        return kind(ids, lower=lower, rules=WordRules.of(self.reading.get("word_rules")))

    @cached_property
    def _saved_names(self) -> dict[str, str]:
        """For each weight, by today's name, the name that the file has."""
        with self._weights() as file:
            return {upgrade_weight_name(name): name for name in file.keys()}  # noqa: SIM118

    @contextmanager
    def _weights(self) -> Iterator[Any]:
        try:
            with safe_open(self.fetch("model.safetensors"), "numpy", backend="pread") as file:
                yield file
        except SafetensorError as error:
            raise OSError(f"The weights of {self.name} are damaged ({error}). {REMEDY}") from error

    def _json(self, name: str) -> dict[str, Any]:
        return read_fields(self.fetch(name), f"{name} of {self.name}")


def read_fields(path: Path, title: str) -> dict[str, Any]:
    """One of a checkpoint's JSON files. Damage is an error that names it by `title`."""
    try:
        fields = json.loads(path.read_bytes(), object_hook=partial(_Fields, file=title), parse_constant=_refuse_number)
    except ValueError as error:
        raise OSError(f"{title} is damaged ({error}). {REMEDY}") from error
    if not (fields and isinstance(fields, dict)):
        raise OSError(f"{title} is damaged (it has no fields). {REMEDY}")
    return fields


def _refuse_number(spelling: str) -> None:
    raise ValueError(f"it holds {spelling}")
