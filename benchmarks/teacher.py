"""A teacher for SICK, which the Hub lacks: a model of inference, fine-tuned on SICK's training pairs."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock
from transformers import AutoModelForSequenceClassification, AutoTokenizer, Trainer, TrainingArguments, set_seed

from hf_quasitree.data.prepared import Prepared

START = "cross-encoder/nli-MiniLM2-L6-H768"
SCHEDULE = {"learning_rate": 5e-5, "warmup_steps": 0.1, "num_train_epochs": 2, "per_device_train_batch_size": 32}


def fine_tuned_teacher(data: Path, work: Path, *, bf16: bool) -> Path:
    """Its folder. It is trained on the prepared `data`, unless that is done."""
    prepared = Prepared.load(data)
    folder = work / f"{Path(START).name}-sick-{prepared.facts['task']}"
    with FileLock(f"{folder}.lock"), tempfile.TemporaryDirectory(dir=work) as draft:
        if not folder.exists():
            _train(prepared, Path(draft, "teacher"), bf16)
            Path(draft, "teacher").rename(folder)
    return folder


def _train(prepared: Prepared, folder: Path, bf16: bool) -> None:
    set_seed(0)
    names, tokenizer = prepared.task.labels, AutoTokenizer.from_pretrained(START)
    head = {"num_labels": 1, "ignore_mismatched_sizes": True} if prepared.task.is_score else {}
    model = AutoModelForSequenceClassification.from_pretrained(START, **head)
    model.get_input_embeddings().requires_grad_(False)

    def encode(texts: list[str], label: Any) -> dict[str, Any]:
        """Scores are centred, since `--teacher` fits the scale. Classes keep the places that they have in `START`."""
        target = float(label) - 3 if prepared.task.is_score else model.config.label2id[names[label].lower()]
        return {**tokenizer(*texts), "labels": target}

    rows = list(map(encode, prepared.splits["train"]["texts"], prepared.labels("train")))
    arguments = TrainingArguments(
        str(folder),
        **SCHEDULE,
        bf16=bf16,
        use_cpu=not torch.cuda.is_available(),
        train_sampling_strategy="group_by_length",
        save_strategy="no",
        report_to="none",
    )
    trainer = Trainer(model, arguments, train_dataset=rows, processing_class=tokenizer)
    trainer.train()
    trainer.save_model()
