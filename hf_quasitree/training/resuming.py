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

from ..hub.folders import CONFIG
from ..models.task import Task

logger = logging.getLogger(__name__)

_LATEST = (True, "True", "latest")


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
        labels = {"the labels": list(Task.from_config(saved).labels)}
        before = labels | (_read_record(checkpoint) or _recover_record(checkpoint)) | saved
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


def resumes_first_release(wanted: Any, folder: str) -> bool:
    """Whether the run to resume was written by release 0.1.0, and so must go on with that release's defaults."""
    if not wanted:
        return False
    steps = saved_steps(Path(folder).expanduser()) if wanted in _LATEST else [Path(wanted)]
    newest = next(filter(_read_state, steps), None)
    return newest is not None and _read_record(newest).get("first release", True)


def _read_record(step: Path) -> dict[str, Any]:
    return _read_state(step).get("stateful_callbacks", {}).get(RunRecord.__name__, {}).get("args", {}).get("record", {})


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
