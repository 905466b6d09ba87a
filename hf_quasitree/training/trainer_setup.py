"""Making a run's `Trainer`: the rows that it reads, the metrics that it logs, and what a resume must find unchanged."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import datasets
import numpy as np
import pyarrow.compute as pc
from torch import Tensor
from transformers import (
    DataCollatorForTokenClassification,
    EarlyStoppingCallback,
    EvalPrediction,
    PreTrainedModel,
    TrainerCallback,
)

from ..augmentation.noise import with_noise
from ..augmentation.tagged_rows import TaggedRows
from ..data.prepared_corpus import PreparedCorpus
from ..data.rare_words import texts_to_learn
from ..distillation.targets import SoftTargets, SoftTargetTrainer
from ..evaluation.evaluators import evaluator_for
from ..evaluation.review import measure_intents
from ..evaluation.spans import measure_tags
from ..fitting.rows import node_rows
from ..loop.batches import Stream
from ..loop.optimizers import parse_ladder
from ..loop.table_rows import CountedRows, freeze_rare_rows
from ..loop.trainer import QuasiTreeTrainer
from ..planning.plan import Plan
from ..tasks.heads import Heads
from .teacher_rows import TeacherRows

_ROWS_AT_ONCE = 10_000


def make_trainer(
    plan: Plan,
    prepared: PreparedCorpus,
    model: PreTrainedModel,
    callbacks: Sequence[TrainerCallback] = (),
    teacher_rows: TeacherRows | None = None,
) -> QuasiTreeTrainer:
    """Builds the run's `Trainer`, with its data sets, metrics and callbacks, and any teacher's distillation loss.

    For privacy, it also freezes each row of `model`'s embedding tables that fewer than three distinct training texts
    use, unless `--keep_rare_words` is given.
    """
    flags = plan.model
    heads = prepared.heads
    if flags.tune_threshold:
        evaluator_for(heads.task).check_thresholds()
    if flags.early_stopping_patience:
        if plan.training.eval_strategy == "no":
            raise ValueError("--early_stopping_patience watches dev, so --eval_strategy cannot be no.")
        callbacks = [*callbacks, EarlyStoppingCallback(flags.early_stopping_patience)]
    if not plan.data.keep_rare_words:
        own_rows = teacher_rows.own_rows if teacher_rows else prepared.splits["train"]
        freeze_rare_rows(model, _counted(own_rows, prepared), plan.training.device)
    class_weights = None
    if flags.class_weights:
        class_weights = evaluator_for(heads.task).class_weights(prepared.for_text_head().labels("train").text)

    train = teacher_rows.rows if teacher_rows else prepared.splits["train"]
    dev = prepared.splits.get("validation")
    options = {
        "model": model,
        "args": plan.training,
        "train_dataset": _rows_to_train_on(plan, prepared, train, model),
        "eval_dataset": None if dev is None else rows_to_evaluate(prepared, dev),
        "processing_class": prepared.tokenizer,
        "compute_metrics": partial(_measure, heads),
        "callbacks": list(callbacks),
        "embedding_learning_rate": flags.embedding_learning_rate,
        "muon_learning_rate": flags.muon_learning_rate,
        "optimizer_ladder": parse_ladder(flags.optimizer_ladder),
        "ladder_patience": flags.ladder_patience,
        "average_decay": flags.average_decay,
        "class_weights": class_weights,
    }
    if heads.spans:
        options["data_collator"] = DataCollatorForTokenClassification(prepared.tokenizer)
        options["preprocess_logits_for_metrics"] = _keep_best_tags
    if teacher_rows and isinstance(teacher_rows.targets, SoftTargets):
        return SoftTargetTrainer(**options, targets=teacher_rows.targets, labelled_share=teacher_rows.labelled_share)
    return QuasiTreeTrainer(**options)


def rows_to_evaluate(prepared: PreparedCorpus, split: datasets.Dataset) -> Any:
    """The split as `Trainer` evaluates it. A tagger's spans must first become a tag for each word."""
    spans = prepared.heads.spans
    return TaggedRows(split, spans, prepared.tokenizer, is_training=False) if spans else split


def resume_checks(prepared: PreparedCorpus, teacher_rows: TeacherRows | None) -> dict[str, Any]:
    """The facts about the data that must be the same when the run resumes, each under the name that an error gives."""
    dev = prepared.splits.get("validation")
    return {
        "the labels": list(prepared.facts.task_fields["id2label"].values()),
        "the training rows": _checksum(prepared.splits["train"]),
        "the dev rows": False if dev is None else _checksum(dev),
        "--vectors": prepared.facts.vectors,
        "--teacher": teacher_rows.facts.name if teacher_rows else None,
        "the teacher's rows": _checksum(teacher_rows.rows.remove_columns("labels")) if teacher_rows else None,
    }


def _rows_to_train_on(plan: Plan, prepared: PreparedCorpus, split: datasets.Dataset, model: PreTrainedModel) -> Any:
    if prepared.heads.spans:
        return TaggedRows(split, prepared.heads.spans, prepared.tokenizer, is_training=True)
    if plan.data.streaming:
        return Stream(split, plan.training.seed)
    if plan.model.text_noise:
        return with_noise(split, prepared.tokenizer, model.config)
    return split


def _keep_best_tags(logits: Tensor | tuple[Tensor, ...], labels: Any) -> tuple[Tensor, ...]:
    """Replaces the logits of each word's tags by its best tag, to save memory. Any intents' logits stay."""
    tags, *intents = logits if isinstance(logits, tuple) else [logits]
    return tags.argmax(dim=2), *intents


def _measure(heads: Heads, output: EvalPrediction) -> dict[str, float]:
    """The metrics that `Trainer` logs when it evaluates."""
    if not heads.spans:
        return evaluator_for(heads.task).measure(output.predictions, output.label_ids)
    if not heads.text:
        return measure_tags(heads.spans.tags, output.predictions[0], output.label_ids)
    tags, intent_logits = output.predictions
    true_tags, true_intents = output.label_ids
    return measure_tags(heads.spans.tags, tags, true_tags) | measure_intents(heads, intent_logits, true_intents)


def _counted(split: datasets.Dataset, prepared: PreparedCorpus) -> Iterator[CountedRows]:
    """Yields the split's encoded rows in chunks, with a count for each text, as `freeze_rare_rows` takes them.

    An embedding row is trained only if the counts of the texts that use it add up to three. A new text counts 1, a
    near copy of an earlier one 0, and a public text, such as a label's name, 3.
    """
    counter = prepared.text_counter(keep_rare_words=False)
    for start in range(0, len(split), _ROWS_AT_ONCE):
        part = split.select(range(start, min(start + _ROWS_AT_ONCE, len(split))))
        yield CountedRows(node_rows(part), counter.count_rows(texts_to_learn(part)))


def _checksum(rows: datasets.Dataset) -> str:
    """A checksum of the words, trees and labels. It does not depend on their types, or on their layout in files."""
    digests = []
    for name in sorted({"input_ids", "parents", "labels", "node_labels", "spans"} & {*rows.column_names}):
        digest = hashlib.sha256()
        for table in rows.select_columns(name).with_format("arrow").iter(_ROWS_AT_ONCE):
            column = pc.list_flatten(table[name]) if table[name].type.num_fields else table[name]
            values = column.to_numpy()
            digest.update("".join(values).encode() if values.dtype == object else values.astype(np.float32))
        digests.append(digest.hexdigest()[:8])
    return "".join(digests)
