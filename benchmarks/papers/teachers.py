"""Fine-tuning the teachers that the Hub lacks, once for all the runs that learn from them."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock
from transformers import Trainer, TrainingArguments


def make_once(path: Path, make: Callable[[Path], object]) -> Path:
    """`make` writes a file or folder, which appears at `path` only when whole. Other processes wait for it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{path}.lock"), tempfile.TemporaryDirectory(dir=path.parent) as drafts:
        if not path.exists():
            make(Path(drafts, path.name))
            Path(drafts, path.name).rename(path)
    return path


def fine_tune(
    model: Any,
    tokenizer: Any,
    rows: Sequence[dict[str, Any]],
    folder: Path,
    loss: Callable[..., Any] | None = None,
    **settings: Any,
) -> None:
    """`settings` are `TrainingArguments`. The word table stays as it is, so that no step has to update it."""
    model.get_input_embeddings().requires_grad_(False)
    arguments = TrainingArguments(
        str(folder),
        **settings,
        warmup_steps=0.1,
        per_device_train_batch_size=32,
        use_cpu=not torch.cuda.is_available(),
        train_sampling_strategy="group_by_length",
        save_strategy="no",
        report_to="none",
    )
    Trainer(model, arguments, train_dataset=rows, processing_class=tokenizer, compute_loss_func=loss).train()
