"""Training a model only to measure it, as cross-validation does. It saves, reports and prints nothing."""

from __future__ import annotations

from copy import copy

from transformers import PrinterCallback, ProgressCallback, Trainer, TrainingArguments


def for_a_throwaway(training: TrainingArguments) -> TrainingArguments:
    training = copy(training)
    vars(training).update(save_strategy="no", resume_from_checkpoint=None, push_to_hub=False, report_to=[])
    return training


def train_quietly(trainer: Trainer) -> None:
    trainer.remove_callback(PrinterCallback)
    trainer.remove_callback(ProgressCallback)
    trainer.train()
