"""A checkpoint's outputs for a stream of examples: batched by length, in order, and with bad rows set aside."""

from __future__ import annotations

import atexit
import gc
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from transformers import AutoConfig, AutoModel, AutoModelForSequenceClassification

from ..data.examples import Example, Text, around_errors
from ..models.parser_builtin import packaged_checkpoint
from ..models.task import Task
from ..models.text_padding import Rows
from ..models.tokenization_quasitree import QuasiTreeTokenizer
from .answers import CHUNK, batches_by_length

_BATCH_NODES = {"cpu": 2048, "cuda": 65_536}


class Prediction(NamedTuple):
    example: Example
    logits: list[float]
    """Empty if the example has a problem. It is passed through, so that results line up with the input."""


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
        """A folder, a Hub repo, "base", or None for the packaged sentiment model. A checkpoint's code is never run."""
        source = _find_checkpoint(checkpoint)
        config = AutoConfig.from_pretrained(source, trust_remote_code=False)
        if config.model_type not in ("quasitree", "mcsm"):
            raise ValueError(f"{source} is a {config.model_type} model. Name a checkpoint that hf_quasitree trained.")
        auto_class = AutoModelForSequenceClassification if _has_head(config) else AutoModel
        model = auto_class.from_pretrained(source, trust_remote_code=False)
        tokenizer = QuasiTreeTokenizer.from_pretrained(source, **({"parser": parser} if parser else {}))
        return cls(model.to(device or ("cuda" if torch.cuda.is_available() else "cpu")), tokenizer, truncation)

    @property
    def has_head(self) -> bool:
        return _has_head(self.model.config)

    @property
    def is_base(self) -> bool:
        """An encoder with open word inputs, from which a model for any task can start."""
        return self.tokenizer.open_words and not self.has_head

    @property
    def task(self) -> Task:
        if not self.has_head:
            raise ValueError("This checkpoint is a base, with no labels. Train from it with --model_name_or_path.")
        return Task.from_config(vars(self.model.config))

    @property
    def label_names(self) -> list[str]:
        return list(self.task.labels)

    def predict(self, examples: Iterable[Example], *, chunk_size: int = CHUNK) -> Iterator[Prediction]:
        """Holds `chunk_size` examples at a time, however many there are."""
        for chunk in chunks_of(examples, chunk_size):
            yield from join_results(chunk, self.results([one.texts for one in chunk if not one.problem]))

    def results(self, rows: Sequence[Sequence[Text]]) -> list[list[float] | str]:
        """For each row of texts, its logits or what is wrong with it."""
        sides = range(1 + self.tokenizer.pairs)
        encoded, problems = around_errors(lambda some: self.encode([[row[at] for row in some] for at in sides]), rows)
        logits = iter(self.compute(encoded).tolist() if len(encoded) else ())
        return [problems.get(number) or next(logits) for number in range(len(rows))]

    def encode(self, sides: Sequence[Sequence[Text]]) -> Rows:
        """`sides` is one list of texts, or two for pairs."""
        self.tokenizer._warn_of_changed_parser(sides[0])
        limit = self.tokenizer.model_max_length
        return self.tokenizer._reader().encode(sides, limit=limit, truncate=self.truncation, allow_words=True)

    @torch.inference_mode()
    def compute(self, rows: Rows, *, embed: bool = False) -> np.ndarray:
        """The logits of these rows, or their vectors."""
        device, outputs = self.model.device, []
        batches = list(batches_by_length(rows.lengths, _BATCH_NODES.get(device.type, _BATCH_NODES["cpu"])))
        for numbers in batches:
            batch = {name: torch.from_numpy(field).to(device) for name, field in rows.pad(numbers).items()}
            outputs.append(self.model.base_model(**batch).pooler_output if embed else self.model(**batch).logits)
        return torch.cat(outputs).float().cpu().numpy()[np.concatenate(batches).argsort()]


def chunks_of(examples: Iterable[Example], size: int = CHUNK) -> Iterator[list[Example]]:
    rest = iter(examples)
    while chunk := list(islice(rest, size)):
        yield chunk


def join_results(chunk: list[Example], results: list[list[float] | str]) -> list[Prediction]:
    """`results` are those of the examples that had no problem."""
    waiting = iter(results)
    found = [(example, example.problem or next(waiting)) for example in chunk]
    return [
        Prediction(example._replace(problem=result), []) if isinstance(result, str) else Prediction(example, result)
        for example, result in found
    ]


def freeze_garbage_collector() -> None:
    """Keep it from walking all of torch and transformers again and again. For commands, never for library calls."""
    gc.freeze()
    atexit.register(gc.unfreeze)  # Or Triton would report its frozen objects as leaks.


def _find_checkpoint(checkpoint: str | Path | None) -> str:
    source = str(checkpoint or packaged_checkpoint())
    if Path(source, "config.json").is_file():
        return source
    if source == "base":
        return str(packaged_checkpoint("base"))
    if Path(source).exists() or source.count("/") != 1 or source[0] in "./~":
        raise FileNotFoundError(
            f"{source} is not a checkpoint: it has no config.json. Name a training's --output_dir, or owner/repo."
        )
    return source


def _has_head(config: Any) -> bool:
    return all(name.endswith("ForSequenceClassification") for name in config.architectures or ())
