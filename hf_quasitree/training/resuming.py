"""Whether a run may use its output folder, and where it resumes."""

from __future__ import annotations

import json
import logging
import shutil
from pathlib import Path
from typing import Any

logger = logging.getLogger(__name__)

RESULTS = "all_results.json"
"""Written last, so it marks a finished run."""


def check_folder(folder: Path, *, overwrite: bool, resume: str | None) -> None:
    if overwrite:
        return
    was_cut_off = resume and saved_steps(folder) and not (folder / RESULTS).exists()
    if any((folder / name).exists() for name in (RESULTS, "model.safetensors")) and not was_cut_off:
        raise FileExistsError(
            f"{folder} holds a finished checkpoint. Choose another --output_dir, or pass --overwrite_output_dir."
        )
    if saved_steps(folder) and not resume:
        raise FileExistsError(
            f"{folder} holds an unfinished run. Pass --resume_from_checkpoint latest, or --overwrite_output_dir."
        )


def saved_steps(folder: Path) -> list[Path]:
    """The `checkpoint-STEP` folders, from the newest back."""
    found = [path for path in folder.glob("checkpoint-*") if path.name.removeprefix("checkpoint-").isdigit()]
    return sorted(found, key=lambda path: int(path.name.removeprefix("checkpoint-")), reverse=True)


def clear_steps(folder: Path) -> None:
    for path in saved_steps(folder):
        shutil.rmtree(path)


def find_resume(wanted: Any, settings: Any) -> str | None:
    """For "latest" or True, the newest whole checkpoint if any. `Trainer` alone would take one that is half written."""
    if not wanted:
        return None
    if wanted not in (True, "latest"):
        if lacking := _lacks(Path(wanted), settings.world_size):
            raise FileNotFoundError(f"{wanted} has no whole {lacking}, so it cannot be resumed. Try `latest`.")
        return str(wanted)
    saved = saved_steps(Path(settings.output_dir))
    for path in saved:
        if not (lacking := _lacks(path, settings.world_size)):
            logger.info(f"Resuming from {path}.")
            return str(path)
        logger.warning(f"Passing over {path}, which has no whole {lacking}.")
    if any(map(_has_state, saved)):  # Saved to its end, but with other settings.
        raise FileNotFoundError(
            f"No checkpoint in {settings.output_dir} can be resumed. That needs the same number of processes as "
            "before, and no --save_only_model."
        )
    logger.warning(f"{settings.output_dir} has no checkpoint to resume, so training starts at the beginning.")
    return None


def _lacks(path: Path, processes: int) -> str | None:
    states = ["rng_state.pth"] if processes == 1 else [f"rng_state_{rank}.pth" for rank in range(processes)]
    needed = ("model.safetensors", "optimizer.pt", "scheduler.pt", *states)
    return next(
        (name for name in needed if not (path / name).is_file()), None if _has_state(path) else "trainer_state.json"
    )


def _has_state(path: Path) -> bool:
    """`Trainer` writes this file last."""
    try:
        return bool(json.loads((path / "trainer_state.json").read_bytes()))
    except (OSError, ValueError):
        return False
