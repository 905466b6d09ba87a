"""Any checkpoint, through its torch model."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import safe_open
from torch import Tensor
from transformers import (
    AutoConfig,
    AutoModel,
    AutoModelForSequenceClassification,
    AutoModelForTokenClassification,
    PreTrainedConfig,
    PreTrainedModel,
)

from ..data.examples import Text
from ..encoder_names import name_encoder
from ..engine.checkpoint import read_fields
from ..messages import no_bars_from
from ..migrations import upgrade_weight_name
from ..models.tokenization_quasitree import QuasiTreeTokenizer
from ..packaged import REMEDY
from ..tasks.heads import Heads, Outputs, has_head, heads_of
from ..tasks.spans import tag_logits
from ..text.batching import batches_by_length, joined_in_order, listed_in_order
from ..text.padding import NodeRows
from .checkpoints import fetch_file, find_checkpoint, turn_to_parse
from .loaded import LoadedModel
from .threads import is_a_worker

_JSON_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json")
_BATCH_NODES = {"cpu": 4096, "cuda": 65_536}
_ONLY_LOGITS = {"output_hidden_states": False, "return_dict": True}


class TorchModel(LoadedModel):
    def __init__(self, model: PreTrainedModel, tokenizer: QuasiTreeTokenizer, truncation: bool = False) -> None:
        self.model = model
        self.tokenizer = tokenizer
        self.truncation = truncation
        self.pairs = tokenizer.pairs
        has_heads = hasattr(model, "head") or hasattr(model, "span_head")
        self._heads = heads_of(vars(model.config)) if has_heads else Heads()
        self._tree = tokenizer.tree
        self._has_thresholds = bool(model.config.thresholds)
        self._process = os.getpid()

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
        tokenizer = QuasiTreeTokenizer.from_pretrained(source, **({"parser": parser} if parser else {}))
        if config.model_type == "quasitree":
            config.encoder = name_encoder(vars(config), tokenizer.parser)["encoder"]
        options = {"encoder": config.encoder, "trust_remote_code": False, "ignore_mismatched_sizes": True}
        with no_bars_from("transformers"):
            model = _auto_class(config).from_pretrained(source, **options)
        with suppress(FileNotFoundError):  # An adapter has no such file.
            _check_weights(model, fetch_file(source, "model.safetensors"), source)
        return cls(model.to(device or ("cuda" if torch.cuda.is_available() else "cpu")), tokenizer, truncation)

    @property
    def is_base(self) -> bool:
        """An encoder with open word inputs, from which a model for any task can start."""
        return self.tokenizer.open_words and not self._heads

    @property
    def _vocabulary(self) -> Any:
        return self.tokenizer._vocabulary

    @property
    def _useful_processes(self) -> int:
        """torch's number of threads is the number of cores, unless OMP_NUM_THREADS says otherwise."""
        is_large = self.tokenizer.parser == "stanza"  # It takes a gigabyte or so.
        return 1 if is_large or self.model.device.type != "cpu" else torch.get_num_threads()

    def _for_this_process(self) -> TorchModel:
        """Workers share the cores, and OpenMP's threads hang in a process that was forked."""
        if is_a_worker(self._process):
            torch.set_num_threads(1)
        return self

    def _encode(self, sides: Sequence[Sequence[Text]]) -> NodeRows:
        self.tokenizer._warn_of_changed_parser(sides[0])
        options = {"truncate": self.truncation, "allow_words": True, "offsets": bool(self._heads.spans)}
        with turn_to_parse():
            return self.tokenizer._reader().encode(sides, limit=self.tokenizer.model_max_length, **options)

    def _compute(self, rows: NodeRows) -> Outputs:
        if not self._heads.spans:
            return Outputs(self.text_logits(rows))
        logits, by_word = self.tagger_logits(rows)
        return Outputs(logits, self._heads.spans.decode(tag_logits(rows, by_word)))

    def _embed(self, rows: NodeRows) -> np.ndarray:
        return self.map_batches(rows, lambda batch: self.model.base_model(**batch).pooler_output)

    def text_logits(self, rows: NodeRows) -> np.ndarray:
        """`[rows, labels]`, from the head for whole texts."""
        if self._heads.spans:
            return self.tagger_logits(rows)[0]
        return self.map_batches(rows, lambda batch: self.model(**batch, **_ONLY_LOGITS).logits)

    @torch.inference_mode()
    def tagger_logits(self, rows: NodeRows) -> tuple[np.ndarray, list[np.ndarray]]:
        """The logits of any intents, and each row's padded logits of its tags."""
        batches = self._batches(rows)
        intents = []
        tags = []
        for numbers in batches:
            output = self.model(**self._tensors(rows, numbers), **_ONLY_LOGITS, valid_tags=False)
            tags.append(_as_array(output.logits))
            intents.append(_as_array(output.intent_logits) if self._heads.text else np.zeros((len(numbers), 0)))
        return joined_in_order(intents, batches), listed_in_order(tags, batches)

    @torch.inference_mode()
    def map_batches(self, rows: NodeRows, compute: Callable[[dict[str, Tensor]], Tensor]) -> np.ndarray:
        """What `compute` gives for each of the rows. It gets them as padded batches on the model's device."""
        batches = self._batches(rows)
        return joined_in_order([_as_array(compute(self._tensors(rows, numbers))) for numbers in batches], batches)

    def _batches(self, rows: NodeRows) -> list[np.ndarray]:
        budget = _BATCH_NODES.get(self.model.device.type, _BATCH_NODES["cpu"])
        return list(batches_by_length(rows.lengths, budget, pairs=self.pairs))

    def _tensors(self, rows: NodeRows, numbers: np.ndarray) -> dict[str, Tensor]:
        device = self.model.device
        fields = rows.pad(numbers).items()
        return {name: torch.from_numpy(field).to(device) for name, field in fields if name != "offset_mapping"}


def _as_array(values: Tensor) -> np.ndarray:
    return values.float().cpu().numpy()


def _auto_class(config: PreTrainedConfig) -> Any:
    if not has_head(config.architectures):
        return AutoModel
    if getattr(config, "tags_words", False):
        return AutoModelForTokenClassification
    return AutoModelForSequenceClassification


def _check_weights(model: PreTrainedModel, path: Path, source: str) -> None:
    """transformers leaves out or resets the weights that do not fit the config, and the model would answer wrongly."""
    shapes = {name: list(weight.shape) for name, weight in model.state_dict().items()}
    with safe_open(path, "pt") as file:
        saved = {upgrade_weight_name(name): file.get_slice(name).get_shape() for name in file.keys()}  # noqa: SIM118
    for name, shape in saved.items():
        if name not in shapes:
            raise OSError(f"{source} has weights that its config leaves out, such as {name}. {REMEDY}")
        if shape != shapes[name]:
            raise OSError(f"{name} of {source} has shape {shape}, and its config needs {shapes[name]}. {REMEDY}")
