"""A run's `Trainer`, and what it must keep when it resumes."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import datasets
import numpy as np
import pyarrow.compute as pc
from transformers import EarlyStoppingCallback, set_seed

from ..augmentation.noise import with_noise
from ..data.prepared_corpus import PreparedCorpus
from ..data.rare_words import texts_to_learn
from ..evaluation.evaluators import judge
from ..fitting.linear_path import node_rows
from ..loop.batches import Stream
from ..loop.optimizers import parse_ladder
from ..loop.resuming import will_resume
from ..loop.table_rows import CountedRows, freeze_rare_rows
from ..loop.trainer import QuasiTreeTrainer
from ..planning.plan import Settings
from .by_task import coach
from .lessons import Lessons, TaughtTrainer
from .model_setup import build_model, fit_config

Build = Callable[[Any, Any], Any]
"""Makes the model from its config and the tokenizer."""

_ROWS_AT_ONCE = 10_000
_FIXED_FLAGS = (
    *("optim", "learning_rate", "embedding_learning_rate", "lr_scheduler_type", "warmup_steps", "weight_decay"),
    *("adam_beta1", "adam_beta2", "adam_epsilon", "max_grad_norm", "optimizer_ladder", "average_decay"),
    *("per_device_train_batch_size", "gradient_accumulation_steps", "train_sampling_strategy", "streaming"),
    *("seed", "data_seed", "class_weights", "label_smoothing_factor", "metric_for_best_model"),
    *("early_stopping_patience", "teacher_labels", "text_noise", "muon_learning_rate", "keep_rare_words"),
)
"""Those that a resume cannot change. Any other takes effect, such as `--num_train_epochs`."""


def make_trainer(
    settings: Settings,
    prepared: PreparedCorpus,
    build: Build = build_model,
    callbacks: Sequence[Any] = (),
    lessons: Lessons | None = None,
) -> QuasiTreeTrainer:
    flags, task, train = settings.model, prepared.task, lessons.rows if lessons else prepared.splits["train"]
    if flags.tune_threshold:
        judge(task).check_thresholds()
    if flags.early_stopping_patience:
        if settings.training.eval_strategy == "no":
            raise ValueError("--early_stopping_patience watches dev, so --eval_strategy cannot be no.")
        callbacks = [*callbacks, EarlyStoppingCallback(flags.early_stopping_patience)]
    set_seed(settings.training.seed)
    model = build(fit_config(settings, prepared), prepared.tokenizer)
    if not will_resume(settings.training):  # Else they come from the run itself, whose base may be gone.
        settings.start.load_weights(model, prepared)
    if not settings.data.keep_rare_words:
        own_rows = lessons.own_rows if lessons else prepared.splits["train"]
        freeze_rare_rows(model, _counted(own_rows, prepared), settings.training.device)
    if settings.data.streaming:
        train = Stream(train, settings.training.seed)
    elif flags.text_noise:
        train = with_noise(train, prepared.tokenizer, model.config)
    kind = partial(TaughtTrainer, lessons=lessons) if lessons and lessons.groups else coach(task).trainer
    return kind(
        model=model,
        args=settings.training,
        train_dataset=train,
        eval_dataset=prepared.splits.get("validation"),
        processing_class=prepared.tokenizer,
        compute_metrics=lambda output: judge(task).measure(output.predictions, output.label_ids),
        callbacks=list(callbacks),
        embedding_learning_rate=flags.embedding_learning_rate,
        muon_learning_rate=flags.muon_learning_rate,
        optimizer_ladder=parse_ladder(flags.optimizer_ladder),
        ladder_patience=flags.ladder_patience,
        average_decay=flags.average_decay,
        class_weights=judge(task).class_weights(prepared.labels("train")) if flags.class_weights else None,
    )


def _counted(split: datasets.Dataset, prepared: PreparedCorpus) -> Iterator[CountedRows]:
    """A part at a time, so that a large split is never in memory as a whole."""
    counter = prepared.text_counter(keep_rare_words=False)
    for start in range(0, len(split), _ROWS_AT_ONCE):
        part = split.select(range(start, min(start + _ROWS_AT_ONCE, len(split))))
        yield CountedRows(node_rows(part), counter.count_rows(texts_to_learn(part)))


def what_a_resume_keeps(settings: Settings, prepared: PreparedCorpus, lessons: Lessons | None) -> dict[str, Any]:
    flags = vars(settings.training) | vars(settings.model) | vars(settings.data)
    return {
        "the labels": prepared.task.labels,
        "the training rows": _fingerprint(prepared.splits["train"]),
        "the dev rows": "validation" in prepared.splits and _fingerprint(prepared.splits["validation"]),
        **{f"--{name}": flags[name] for name in _FIXED_FLAGS},
        "--vectors": prepared.facts["vectors"],
        "--teacher": lessons and lessons.facts["name"],
        "the teacher's rows": lessons and _fingerprint(lessons.rows.remove_columns("labels")),
        "format": settings.run_format,
    }


def _fingerprint(rows: Any) -> str:
    """Of the words, trees and labels, whatever their types and their layout in files."""
    digests = []
    for name in sorted({"input_ids", "parents", "labels", "node_labels"} & {*rows.column_names}):
        digest = hashlib.sha256()
        for table in rows.select_columns(name).with_format("arrow").iter(10_000):
            column = pc.list_flatten(table[name]) if table[name].type.num_fields else table[name]
            values = column.to_numpy()
            digest.update("".join(values).encode() if values.dtype == object else values.astype(np.float32))
        digests.append(digest.hexdigest()[:8])
    return "".join(digests)
