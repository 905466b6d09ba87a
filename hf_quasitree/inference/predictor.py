"""Predictions for a stream of texts: batched by length, given back in order, and with bad rows set aside."""

from __future__ import annotations

import atexit
import gc
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import torch
from transformers import AutoModelForSequenceClassification

from ..data.examples import Text
from ..models.parser_base import TextError
from ..models.parser_builtin import packaged_checkpoint
from ..models.tokenization_quasitree import QuasiTreeTokenizer

_CHUNK = 1024
_BATCH_NODES = {"cpu": 4096, "cuda": 65_536}


class Item(NamedTuple):
    """A row of input. One with a `problem` is passed through, so that results line up with the input."""

    place: str
    texts: tuple[Text, ...]
    problem: str = ""


class Prediction(NamedTuple):
    item: Item
    logits: list[float]
    """Empty if the item has a problem."""


@dataclass(frozen=True)
class Predictor:
    model: Any
    tokenizer: QuasiTreeTokenizer
    truncation: bool = False

    @classmethod
    def load(
        cls,
        checkpoint: str | Path | None,
        *,
        parser: str | None = None,
        device: str | None = None,
        truncation: bool = False,
    ) -> Predictor:
        """A folder or Hub repo, or None for the packaged sentiment model. The checkpoint's own code is never run."""
        source = str(checkpoint or packaged_checkpoint())
        if (Path(source).exists() or source.count("/") != 1 or source[0] in "./~") and not Path(
            source, "config.json"
        ).is_file():
            raise FileNotFoundError(
                f"{source} is not a checkpoint: it has no config.json. Name a training's --output_dir, or owner/repo."
            )
        model = AutoModelForSequenceClassification.from_pretrained(source, trust_remote_code=False)
        if model.config.model_type not in ("quasitree", "mcsm"):
            raise ValueError(
                f"{source} is a {model.config.model_type} model. Name a checkpoint that hf_quasitree trained."
            )
        tokenizer = QuasiTreeTokenizer.from_pretrained(source, **({"parser": parser} if parser else {}))
        return cls(model.to(device or ("cuda" if torch.cuda.is_available() else "cpu")), tokenizer, truncation)

    @property
    def label_names(self) -> list[str]:
        return [self.model.config.id2label[number] for number in range(self.model.config.num_labels)]

    def predict(self, items: Iterable[Item], *, chunk_size: int = _CHUNK) -> Iterator[Prediction]:
        """Holds `chunk_size` items at a time, however many there are."""
        items = iter(items)
        while chunk := list(islice(items, chunk_size)):
            good, columns = self._encode(chunk)
            logits = dict(zip(good, self._logits(columns), strict=True))
            yield from (Prediction(item, logits.get(number, [])) for number, item in enumerate(chunk))

    def _encode(self, chunk: list[Item]) -> tuple[list[int], dict[str, list[Any]]]:
        """The numbers of the items that can be encoded, and their fields. The others get their problem, in place."""
        good = [number for number, item in enumerate(chunk) if not item.problem]
        while good:
            try:
                sides = zip(*(chunk[number].texts for number in good), strict=True)
                return good, dict(self.tokenizer(*map(list, sides), truncation=self.truncation))
            except TextError as error:
                number = good.pop(error.index)
                chunk[number] = chunk[number]._replace(problem=error.for_command_line())
        return [], {"input_ids": []}

    @torch.inference_mode()
    def _logits(self, columns: dict[str, list[Any]]) -> list[list[float]]:
        lengths = list(map(len, columns["input_ids"]))
        logits: dict[int, list[float]] = {}
        for rows in _batches(lengths, _BATCH_NODES.get(self.model.device.type, _BATCH_NODES["cpu"])):
            batch = self.tokenizer.pad(
                {name: [column[row] for row in rows] for name, column in columns.items()}, return_tensors="pt"
            )
            logits.update(zip(rows, self.model(**batch.to(self.model.device)).logits.tolist(), strict=True))
        return [logits[row] for row in range(len(lengths))]


def freeze_garbage_collector() -> None:
    """Keep it from walking all of torch and transformers again and again. For commands, never for library calls."""
    gc.freeze()
    atexit.register(gc.unfreeze)  # Or Triton would report its frozen objects as leaks.


def _batches(lengths: Sequence[int], budget: int) -> Iterator[list[int]]:
    """Rows of similar length, with at most `budget` nodes after padding unless one row alone has more."""
    order = sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True)
    start = 0
    while start < len(order):
        size = max(1, budget // lengths[order[start]])
        yield order[start : start + size]
        start += size
