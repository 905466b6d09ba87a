"""A run's `checkpoint-STEP` folders, and which of them it resumes from."""

from __future__ import annotations

import json
import logging
from pathlib import Path
from typing import Any

from transformers import AutoConfig, PreTrainedConfig

from ..models.tokenization_quasitree import QuasiTreeTokenizer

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
    if any(map(read_state, saved)):  # Saved to its end, but with other settings.
        raise FileNotFoundError(
            f"No checkpoint in {settings.output_dir} can be resumed. That needs the same number of processes as "
            "before, and no --save_only_model."
        )
    logger.warning(f"{settings.output_dir} has no checkpoint to resume, so training starts at the beginning.")
    return None


def step_to_resume(wanted: Any, folder: str) -> Path | None:
    """The newest step that was saved to its end, if `wanted` asks to resume. `find_resume` may still refuse it."""
    if not wanted:
        return None
    steps = saved_steps(Path(folder).expanduser()) if wanted in _LATEST else [Path(wanted)]
    return next(filter(read_state, steps), None)


def resumed_tokenizer(settings: Any) -> QuasiTreeTokenizer | None:
    """That of the run to resume. None for a new run."""
    step = step_to_resume(settings.resume_from_checkpoint, settings.output_dir)
    if step is None or not (step / "tokenizer.json").is_file():
        return None
    return QuasiTreeTokenizer.from_pretrained(step)


def resumed_config(settings: Any) -> PreTrainedConfig:
    """That of the run to resume, which there must be."""
    step = step_to_resume(settings.resume_from_checkpoint, settings.output_dir)
    return AutoConfig.from_pretrained(step, trust_remote_code=False)


def resumed_tokens(settings: Any) -> list[str]:
    """The vocabulary of the run to resume, in order. Empty for a new run."""
    tokenizer = resumed_tokenizer(settings)
    ids = tokenizer._own_ids if tokenizer else {}
    return sorted(ids, key=ids.__getitem__)


def _lacks(step: Path, processes: int) -> str | None:
    states = ["rng_state.pth"] if processes == 1 else [f"rng_state_{rank}.pth" for rank in range(processes)]
    weights = "adapter_model.safetensors" if (step / "adapter_config.json").exists() else "model.safetensors"
    missing = [name for name in (weights, "optimizer.pt", "scheduler.pt", *states) if not (step / name).is_file()]
    if missing:
        return missing[0]
    return None if read_state(step) else "trainer_state.json"


def read_state(step: Path) -> dict[str, Any]:
    """The trainer's state, or nothing if the step was cut off. `Trainer` writes this file last."""
    try:
        return json.loads((step / "trainer_state.json").read_bytes())
    except (OSError, ValueError):
        return {}
