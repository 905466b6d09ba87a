"""The part of a plan that is saved with each of the run's steps, so that a resume goes on as the run began."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from transformers import TrainerCallback, TrainingArguments
from transformers.trainer_callback import ExportableState

from ..configuration.base import SentenceModelConfig, field_names, own_fields
from ..configuration.mcsm import MCSMConfig
from ..configuration.quasitree import QuasiTreeConfig
from ..data.raw_corpus import DataRules
from ..encoder_names import as_tree_encoder
from ..loop.resuming import read_state, step_to_resume
from ..migrations import upgrade_config, upgrade_run
from ..packaged import FORMAT_VERSION
from ..storage.markers import CONFIG

FIXED_FLAGS = (
    *("model", "recipe", "optim", "learning_rate", "embedding_learning_rate", "lr_scheduler_type", "warmup_steps"),
    *("weight_decay", "adam_beta1", "adam_beta2", "adam_epsilon", "max_grad_norm", "optimizer_ladder", "average_decay"),
    *("per_device_train_batch_size", "gradient_accumulation_steps", "train_sampling_strategy", "streaming"),
    *("seed", "data_seed", "class_weights", "label_smoothing_factor", "metric_for_best_model"),
    *("early_stopping_patience", "teacher_labels", "text_noise", "muon_learning_rate", "keep_rare_words", "pieces"),
)
"""The flags that a resume cannot change. Any other takes effect, such as `--num_train_epochs`."""
_CONFIG_FIELDS = {*field_names(QuasiTreeConfig), *field_names(MCSMConfig)}


@dataclass(frozen=True)
class SavedPlan:
    has_base_shape: bool
    flags: dict[str, Any]
    """The values of `FIXED_FLAGS`, and of every flag for which the run chose a default."""
    config: dict[str, Any]
    """The config fields that the recipe and the user chose."""
    checks: dict[str, Any]
    """What else must not change, such as the labels and a checksum of the rows, under the name that a message gives."""
    rules: DataRules = field(default_factory=DataRules)

    @classmethod
    def of_a_base(
        cls, training: TrainingArguments, own: Any, config: dict[str, Any], checks: dict[str, Any]
    ) -> SavedPlan:
        """For a run that trains a base. `own` is the dataclass with the rest of its flags."""
        values = vars(training) | vars(own)
        flags = {name: values[name] for name in (*FIXED_FLAGS, "num_train_epochs") if name in values}
        return cls(has_base_shape=True, flags=flags, config=config, checks=checks)

    @classmethod
    def to_resume(cls, resume_from_checkpoint: Any, output_dir: str) -> SavedPlan | None:
        """None for a new run."""
        step = step_to_resume(resume_from_checkpoint, output_dir)
        return cls.read(step) if step and (step / CONFIG).is_file() else None

    @classmethod
    def read(cls, step: Path) -> SavedPlan:
        """From a folder `checkpoint-STEP` of any release."""
        state = read_state(step)
        saved = state.get("stateful_callbacks", {}).get(RunRecord.__name__, {}).get("args", {}).get("record", {})
        record = upgrade_run(saved, state, step)
        if record["format"] > FORMAT_VERSION:
            raise ValueError(f"{step} has format_version {record['format']}. Upgrade hf_quasitree.")
        config = {name: value for name, value in record["config"].items() if name in _CONFIG_FIELDS}
        return cls(record["has_base_shape"], record["flags"], config, record["checks"], DataRules(**record["rules"]))

    def as_record(self) -> dict[str, Any]:
        """As it reads after a trip through JSON."""
        return json.loads(json.dumps({"format": FORMAT_VERSION, **asdict(self)}, default=str))

    def refuse_other_run(self, step: Path, config: SentenceModelConfig) -> None:
        """Raises if the step is from a run with other labels, rows, fixed flags or config fields, and names those."""
        saved_config = json.loads((step / CONFIG).read_bytes())
        saved_config |= upgrade_config(saved_config)
        before = SavedPlan.read(step)._fixed() | as_tree_encoder(saved_config)
        fields = {name: getattr(config, name) for name in own_fields(config) if name != "phrase_labels"}
        now = self._fixed() | as_tree_encoder(fields)
        changes = [
            _describe(name, before[name], value) for name, value in now.items() if before.get(name, value) != value
        ]
        if changes:
            raise ValueError(
                f"{step} is from another run: {'; '.join(changes[:3])}. Repeat that run's data and flags, or "
                "start again with --overwrite_output_dir and no --resume_from_checkpoint."
            )

    def _fixed(self) -> dict[str, Any]:
        record = self.as_record()
        return record["checks"] | {f"--{name}": value for name, value in record["flags"].items() if name in FIXED_FLAGS}


class RunRecord(TrainerCallback, ExportableState):
    """Has `Trainer` keep a plan in each `trainer_state.json`, the file that marks a step as whole."""

    def __init__(self, record: Mapping[str, Any]) -> None:
        self.record = record

    def state(self) -> dict[str, Any]:
        return {"args": {"record": self.record}, "attributes": {}}

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        state.stateful_callbacks.setdefault(RunRecord.__name__, {})  # `Trainer` expects it in a resumed state too.


def _describe(name: str, before: Any, now: Any) -> str:
    is_checksum = name.endswith(("rows", "_id"))
    return f"{name} changed" if is_checksum else f"{name} changed from {before} to {now}"
