"""A run's plan: all that it will do, decided once before any training. `planner.py` makes it from the flags."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from transformers import TrainingArguments

from ..configuration.base import SentenceModelConfig
from ..configuration.mcsm import MCSMConfig
from ..configuration.quasitree import QuasiTreeConfig
from ..data.arguments import DataArguments
from ..data.prepared_corpus import Manifest
from ..data.raw_corpus import DataRules, RawCorpus
from ..encoder_names import as_tree_encoder, has_sentence_embedding, name_encoder
from ..serving.with_torch import TorchModel
from .arguments import BASE_VECTORS, ModelArguments
from .saved_plan import SavedPlan


class Stage(Enum):
    """What a run may do after the training loop, in order. `training/stages.py` has a function for each."""

    ADAPT_TO_UNLABELLED = auto()
    FIND_CENTRES = auto()
    FIT_LINEAR_PATH = auto()
    BALANCE_TAGS = auto()
    CALIBRATE_SPANS = auto()
    CALIBRATE_TEXTS = auto()
    DOUBT_UNREADABLE = auto()
    FIND_SAME_LABEL = auto()
    MEASURE_DEV = auto()
    LEARN_FROM_DEV = auto()
    MEASURE_TEST = auto()


@dataclass(frozen=True)
class Plan:
    dataset: str
    """The command's argument: "custom", "sst", "sick" or "qqp"."""
    model: ModelArguments
    data: DataArguments
    training: TrainingArguments
    """These three hold every flag, with its default filled in."""
    config: dict[str, Any]
    """The recipe's config fields."""
    overrides: dict[str, Any]
    """The user's config fields, which win."""
    rules: DataRules
    stages: tuple[Stage, ...]
    checkpoint: TorchModel | None
    """The model to fine-tune, or the user's own base."""
    vectors: str | None
    """Where the words' first vectors come from, if there is no `checkpoint`."""
    corpus: RawCorpus | None
    """A user's own data, which had to be read to choose the defaults."""
    manifest: Manifest | None
    """That of `--data`, if it is a folder of prepared data."""
    flags_to_save: dict[str, Any]
    is_resumed: bool
    keeps_steps: bool
    """Whether the `checkpoint-STEP` folders stay once the run has finished."""

    @property
    def is_from_a_base(self) -> bool:
        """Whether the model reads any word by a base's pieces. Otherwise it looks whole words up."""
        return self.checkpoint.tokenizer.open_words if self.checkpoint else self.vectors == BASE_VECTORS

    def make_config(self, parser: str = "chain", **fitted: Any) -> SentenceModelConfig:
        """From the recipe's fields, then those that were `fitted` to the data, and then the user's."""
        fields = as_tree_encoder(self.config) | fitted | self.overrides
        if self.model.model == "mcsm":
            return MCSMConfig(**fields)
        return QuasiTreeConfig(**name_encoder(fields, parser))

    def to_save(self, checks: dict[str, Any]) -> SavedPlan:
        config = self.config | self.overrides
        return SavedPlan(has_sentence_embedding(self.config), self.flags_to_save, config, checks, self.rules)
