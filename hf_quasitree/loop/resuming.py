"""Where a run resumes, and whether it is still the same run."""

from __future__ import annotations

import json
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from transformers import TrainerCallback
from transformers.trainer_callback import ExportableState

from ..packaged import FORMAT_VERSION
from ..storage.markers import CONFIG
from ..tasks.heads import task_of

logger = logging.getLogger(__name__)

_LATEST = (True, "True", "latest")
_ROWS = ("the training rows", "the dev rows", "the teacher's rows")
_FIELDS_IN_FORMAT_2 = (
    *("word_window", "hidden_size", "num_hidden_layers", "layer_norm"),
    *("unknown_word_rate", "embedding_dropout", "hidden_dropout", "output_dropout"),
)
_FLAGS_IN_FORMAT_2 = ("learning_rate", "embedding_learning_rate")


def saved_steps(folder: Path) -> list[Path]:
    """The `checkpoint-STEP` folders, from the newest back."""
    found = [path for path in folder.glob("checkpoint-*") if path.name.removeprefix("checkpoint-").isdigit()]
    return sorted(found, key=lambda path: int(path.name.removeprefix("checkpoint-")), reverse=True)


def find_resume(wanted: Any, settings: Any) -> str | None:
    """For "latest" or True, the newest whole checkpoint if any. `Trainer` alone would take one that is half written."""
    if not wanted:
        return None
    if wanted not in _LATEST:
        if lacking := _lacks(Path(wanted), settings.world_size):
            raise FileNotFoundError(f"{wanted} has no whole {lacking}, so it cannot be resumed. Try `latest`.")
        return str(wanted)
    saved = saved_steps(Path(settings.output_dir))
    for path in saved:
        if not (lacking := _lacks(path, settings.world_size)):
            return str(path)
        logger.warning(f"Passing over {path}, which has no whole {lacking}.")
    if any(map(_read_state, saved)):  # Saved to its end, but with other settings.
        raise FileNotFoundError(
            f"No checkpoint in {settings.output_dir} can be resumed. That needs the same number of processes as "
            "before, and no --save_only_model."
        )
    logger.warning(f"{settings.output_dir} has no checkpoint to resume, so training starts at the beginning.")
    return None


class RunRecord(TrainerCallback, ExportableState):
    """What a resume must not change, by the name to report it under. It is saved in each `trainer_state.json`."""

    def __init__(self, record: Mapping[str, Any]) -> None:
        self.record = json.loads(json.dumps(record, default=str))

    def state(self) -> dict[str, Any]:
        return {"args": {"record": self.record}, "attributes": {}}

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        state.stateful_callbacks.setdefault(RunRecord.__name__, {})  # `Trainer` expects it, and an old run lacks it.

    def check(self, checkpoint: Path, config: Mapping[str, Any]) -> None:
        """Refuses a checkpoint of other labels, data, flags or config fields, naming those."""
        saved = json.loads((checkpoint / CONFIG).read_bytes())
        labels = {"the labels": list(task_of(saved).labels)}
        record = _read_record(checkpoint) or _recover_record(checkpoint)
        if _made_its_rows_differently(checkpoint):
            record = {name: value for name, value in record.items() if name not in _ROWS}
        before = labels | record | saved
        changes = [
            f"{name} changed" + ("" if name.endswith(("rows", "_id")) else f" from {before[name]} to {value}")
            for name, value in {**self.record, **config}.items()
            if before.get(name, value) != value
        ]
        if changes:
            raise ValueError(
                f"{checkpoint} is from another run: {'; '.join(changes[:3])}. Repeat that run's data and flags, or "
                "start again with --overwrite_output_dir and no --resume_from_checkpoint."
            )


def format_of_run(wanted: Any, folder: str) -> int:
    """The format in which the run began. One that is resumed goes on with that release's defaults and splits."""
    if (newest := _step_to_resume(wanted, folder)) is None:
        return FORMAT_VERSION
    record = _read_record(newest)
    return record.get("format", 1 if record.get("first release", True) else 2)


def began_with_dev(wanted: Any, folder: str) -> bool:
    """Whether there is a run to resume that has a dev split. It keeps that, even where a new run would have none."""
    newest = _step_to_resume(wanted, folder)
    return newest is not None and bool(_read_record(newest).get("the dev rows", True))


def saved_config(wanted: Any, folder: str) -> dict[str, Any]:
    """That of the run to resume, if there is one."""
    newest = _step_to_resume(wanted, folder)
    return json.loads((newest / CONFIG).read_bytes()) if newest and (newest / CONFIG).is_file() else {}


def earlier_recipe(wanted: Any, folder: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """If the run to resume began from a base of format 2, its own config fields and flags, where today's differ."""
    newest, saved = _step_to_resume(wanted, folder), saved_config(wanted, folder)
    if not (newest and saved.get("word_window") and saved["pooling"] == "weighted"):
        return {}, {}
    config = {name: saved[name] for name in _FIELDS_IN_FORMAT_2} | {"word_mlp_size": 0, "bidirectional": False}
    record = _read_record(newest)
    return config, {name: record[f"--{name}"] for name in _FLAGS_IN_FORMAT_2 if f"--{name}" in record}


def resumed_tokens(settings: Any) -> list[str]:
    """The vocabulary of the run to resume, in order. Empty for a new run."""
    step = _step_to_resume(settings.resume_from_checkpoint, settings.output_dir)
    if step is None or not (step / "tokenizer.json").is_file():
        return []
    ids = json.loads((step / "tokenizer.json").read_bytes())["model"]["vocab"]
    return sorted(ids, key=ids.__getitem__)


def will_resume(settings: Any) -> bool:
    """Whether there is a step to go on from, or else `find_resume` will refuse."""
    return _step_to_resume(settings.resume_from_checkpoint, settings.output_dir) is not None


def _step_to_resume(wanted: Any, folder: str) -> Path | None:
    steps = saved_steps(Path(folder).expanduser()) if wanted in _LATEST else [Path(wanted)] if wanted else []
    return next(filter(_read_state, steps), None)


def _read_record(step: Path) -> dict[str, Any]:
    return _read_state(step).get("stateful_callbacks", {}).get(RunRecord.__name__, {}).get("args", {}).get("record", {})


def _made_its_rows_differently(step: Path) -> bool:
    """The first release of format 3 hid more words outside English, and made up other rows for a reranker."""
    record = _read_record(step)
    if record.get("format") != 3 or "--keep_rare_words" in record:
        return False
    language = json.loads((step / "tokenizer_config.json").read_bytes())["language"]
    return language != "en" or record.get("the labels") == ["different", "duplicate"]


def _recover_record(step: Path) -> dict[str, Any]:
    """As much as a run of release 0.1.0 shows."""
    rates = torch.load(step / "scheduler.pt", weights_only=True).get("base_lrs")
    batch_size = {"--per_device_train_batch_size": _read_state(step)["train_batch_size"]}
    return batch_size | ({"--learning_rate": rates[0]} if rates else {})


def _lacks(step: Path, processes: int) -> str | None:
    states = ["rng_state.pth"] if processes == 1 else [f"rng_state_{rank}.pth" for rank in range(processes)]
    weights = "adapter_model.safetensors" if (step / "adapter_config.json").exists() else "model.safetensors"
    missing = [name for name in (weights, "optimizer.pt", "scheduler.pt", *states) if not (step / name).is_file()]
    return missing[0] if missing else None if _read_state(step) else "trainer_state.json"


def _read_state(step: Path) -> dict[str, Any]:
    """Empty unless it is whole. `Trainer` writes this file last."""
    try:
        return json.loads((step / "trainer_state.json").read_bytes())
    except (OSError, ValueError):
        return {}
