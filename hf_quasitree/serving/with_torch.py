"""Any checkpoint, through its torch model."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from torch import Tensor
from transformers import (
    AutoConfig,
    AutoModel,
    AutoModelForSequenceClassification,
    AutoModelForTokenClassification,
    PreTrainedModel,
)

from ..data.examples import Text
from ..engine.checkpoint import read_fields
from ..messages import no_bars_from
from ..models.tokenization_quasitree import QuasiTreeTokenizer
from ..packaged import REMEDY
from ..tasks.heads import has_head, task_of
from ..text.padding import NodeRows
from .checkpoints import fetch_file, find_checkpoint, turn_to_parse
from .loaded import LoadedModel
from .text_model import batches_by_length

_JSON_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json")
BATCH_NODES = {"cpu": 4096, "cuda": 65_536}


class TorchModel(LoadedModel):
    def __init__(self, model: PreTrainedModel, tokenizer: QuasiTreeTokenizer, truncation: bool = False) -> None:
        self.model, self.tokenizer, self.truncation, self._process = model, tokenizer, truncation, os.getpid()
        self._task = task_of(vars(model.config)) if hasattr(model, "head") else None
        self.pairs, self._tree, self._has_thresholds = tokenizer.pairs, tokenizer.tree, bool(model.config.thresholds)

    @classmethod
    def load(
        cls,
        checkpoint: str | Path | None,
        *,
        parser: str | None = None,
        device: str | None = None,
        truncation: bool = False,
    ) -> TorchModel:
        """A folder, a Hub repo, "base", or None for the packaged sentiment model. A checkpoint's code is never run."""
        source = find_checkpoint(checkpoint)
        for name in _JSON_FILES:  # transformers would fail on a damaged one without naming it.
            with suppress(FileNotFoundError):
                read_fields(fetch_file(source, name), f"{name} of {source}")
        config = AutoConfig.from_pretrained(source, trust_remote_code=False)
        if config.model_type not in ("quasitree", "mcsm"):
            raise ValueError(f"{source} is a {config.model_type} model. Name a checkpoint that hf_quasitree trained.")
        with_head = (
            AutoModelForTokenClassification
            if getattr(config, "tags_words", False)
            else AutoModelForSequenceClassification
        )
        auto_class = with_head if has_head(config.architectures) else AutoModel
        with no_bars_from("transformers"):
            model = auto_class.from_pretrained(source, trust_remote_code=False, ignore_mismatched_sizes=True)
        with suppress(FileNotFoundError):  # An adapter has no such file.
            _check_weights(model, fetch_file(source, "model.safetensors"), source)
        tokenizer = QuasiTreeTokenizer.from_pretrained(source, **({"parser": parser} if parser else {}))
        return cls(model.to(device or ("cuda" if torch.cuda.is_available() else "cpu")), tokenizer, truncation)

    @property
    def is_base(self) -> bool:
        """An encoder with open word inputs, from which a model for any task can start."""
        return self.tokenizer.open_words and self._task is None

    @property
    def _useful_processes(self) -> int:
        """torch's number of threads is the number of cores, unless OMP_NUM_THREADS says otherwise."""
        is_large = self.tokenizer.parser == "stanza"  # It takes a gigabyte or so.
        return 1 if is_large or self.model.device.type != "cpu" else torch.get_num_threads()

    def _for_this_process(self) -> TorchModel:
        """Workers share the cores, and OpenMP's threads hang in a process that was forked."""
        libraries = filter(
            None, map(sys.modules.get, ("multiprocessing", "multiprocess"))
        )  # `datasets` has the second.
        if os.getpid() != self._process or any(library.parent_process() for library in libraries):
            torch.set_num_threads(1)
        return self

    def _encode(self, sides: Sequence[Sequence[Text]]) -> NodeRows:
        self.tokenizer._warn_of_changed_parser(sides[0])
        limit, offsets = self.tokenizer.model_max_length, bool(self._task and self._task.reads_places)
        with turn_to_parse():
            return self.tokenizer._reader().encode(
                sides, limit=limit, truncate=self.truncation, allow_words=True, offsets=offsets
            )

    @torch.inference_mode()
    def _compute(self, rows: NodeRows, *, embed: bool = False) -> np.ndarray:
        device, outputs = self.model.device, []
        budget = BATCH_NODES.get(device.type, BATCH_NODES["cpu"])
        batches = list(batches_by_length(rows.lengths, budget, pairs=self.pairs))
        for numbers in batches:
            batch = {name: torch.from_numpy(field).to(device) for name, field in rows.pad(numbers).items()}
            batch.pop("offset_mapping", None)
            outputs.append(self._embed(batch) if embed else self.task.collect(self._run(batch), rows, numbers))
        return np.concatenate(outputs)[np.concatenate(batches).argsort()]

    def _embed(self, batch: dict[str, Tensor]) -> np.ndarray:
        return self.model.base_model(**batch).pooler_output.float().cpu().numpy()

    def _run(self, batch: dict[str, Tensor]) -> dict[str, np.ndarray]:
        options = {"valid_tags": False} if self.task.reads_places else {}
        output = self.model(**batch, **options, output_hidden_states=False, return_dict=True)
        return {name: values.float().cpu().numpy() for name, values in output.items()}


def _check_weights(model: PreTrainedModel, path: Path, source: str) -> None:
    """transformers leaves out or resets the weights that do not fit the config, and the model would answer wrongly."""
    shapes = {name: list(weight.shape) for name, weight in model.state_dict().items()}
    with safe_open(path, "pt") as file:
        saved = {name: file.get_slice(name).get_shape() for name in file.keys()}  # noqa: SIM118
    for name, shape in saved.items():
        if name not in shapes:
            raise OSError(f"{source} has weights that its config leaves out, such as {name}. {REMEDY}")
        if shape != shapes[name]:
            raise OSError(f"{name} of {source} has shape {shape}, and its config needs {shapes[name]}. {REMEDY}")
