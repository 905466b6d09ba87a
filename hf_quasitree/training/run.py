"""A whole run: prepare, train, choose on dev, test, and leave a finished checkpoint."""

from __future__ import annotations

import hashlib
import json
import logging
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc
from scipy.special import expit
from transformers import EarlyStoppingCallback, PrinterCallback, ProgressCallback, set_seed

from ..data.prepared import Prepared, prepare
from ..evaluation.baselines import score_baselines
from ..evaluation.imbalance import best_margin, class_weights, deciding_metric, move_threshold
from ..evaluation.metrics import score_logits
from ..hub.cards import make_card
from ..hub.folders import PREPARED_FILES, RESULTS, files_to_write, our_files, swapped_in
from ..hub.publishing import publish
from ..inference.predictor import Item, Predictor
from ..messages import no_library_bars, say
from ..models.configuration_base import own_fields
from ..models.processing_quasitree import QuasiTreeProcessor
from .batches import Stream
from .building import build_model, fit_config, load_vectors, make_config
from .fine_tuning import load_base
from .optimizers import parse_ladder
from .resuming import RunRecord, check_folder, clear_steps, find_resume
from .settings import Settings
from .summary import Progress, announce, describe_run, summarize
from .trainer import QuasiTreeTrainer

logger = logging.getLogger(__name__)

Build = Callable[[Any, Any], Any]
"""Makes the model from its config and the tokenizer."""

_FIXED_FLAGS = (
    *("optim", "learning_rate", "embedding_learning_rate", "lr_scheduler_type", "warmup_steps", "weight_decay"),
    *("adam_beta1", "adam_beta2", "adam_epsilon", "max_grad_norm", "optimizer_ladder", "average_decay"),
    *("per_device_train_batch_size", "gradient_accumulation_steps", "train_sampling_strategy", "streaming"),
    *("seed", "data_seed", "class_weights", "label_smoothing_factor", "metric_for_best_model"),
    "early_stopping_patience",
)
"""Those that a resume cannot change. Any other takes effect, such as `--num_train_epochs`."""


def run(settings: Settings, build: Build = build_model, callbacks: Sequence[Any] = ()) -> dict[str, Any]:
    """Returns what `all_results.json` holds."""
    training, folder = settings.training, Path(settings.training.output_dir)
    _check_folder(settings)
    prepared = prepare_data(settings)
    if settings.data.prepare_only:
        if training.should_save:
            with no_library_bars(), swapped_in(folder, outdated=our_files(folder)) as stage:
                prepared.save(stage)
            clear_steps(folder)
            logger.info(f"Prepared. Train with the same flags and --data {folder}.")
        return {}

    with no_library_bars():
        trainer = make_trainer(settings, prepared, build, callbacks)
        results = _train(settings, prepared, trainer)
        results.update(_evaluate(settings, prepared, trainer), **describe_run(settings, prepared, trainer))
        if not training.should_save:
            return results
        results.update(_compare(settings, prepared, trainer.model, results["deciding_metric"]))
        _save(settings, trainer, results)
        say(f"{summarize(results)}\nThe checkpoint is in {folder}.")
    if training.push_to_hub and trainer.is_world_process_zero():
        commit = publish(folder, trainer.hub_model_id, token=training.hub_token, revision=training.hub_revision)
        say(f"Published to {commit.repo_url}")
    return results


def prepare_data(settings: Settings) -> Prepared:
    config = make_config(settings)  # Which checks it, before any long work.
    if settings.corpus:
        logger.info(announce(settings))
    with settings.training.main_process_first(desc="preparing the data"):  # The others then find it in the cache.
        return prepare(
            settings.dataset,
            settings.data,
            noun_chunks=bool(getattr(config, "phrase_size", 0)),
            corpus=settings.corpus,
            released_split=settings.is_old_run,
            base=settings.base.tokenizer if settings.base else None,
        )


def make_trainer(
    settings: Settings, prepared: Prepared, build: Build = build_model, callbacks: Sequence[Any] = ()
) -> QuasiTreeTrainer:
    flags, names, train = settings.model, prepared.facts["label_names"], prepared.splits["train"]
    if (flags.tune_threshold and len(names) != 2) or (flags.class_weights and not names):
        raise ValueError("--class_weights needs classes, and --tune_threshold exactly two. Leave the flag out.")
    if flags.early_stopping_patience:
        if settings.training.eval_strategy == "no":
            raise ValueError("--early_stopping_patience watches dev, so --eval_strategy cannot be no.")
        callbacks = [*callbacks, EarlyStoppingCallback(flags.early_stopping_patience)]
    set_seed(settings.training.seed)
    model = build(fit_config(settings, prepared), prepared.tokenizer)
    if settings.base:
        load_base(model, prepared.tokenizer, settings.base)
    else:
        load_vectors(model, prepared)
    trainer = QuasiTreeTrainer(
        model=model,
        args=settings.training,
        train_dataset=Stream(train, settings.training.seed) if settings.data.streaming else train,
        eval_dataset=prepared.splits["validation"],
        processing_class=prepared.tokenizer,
        compute_metrics=lambda output: score_logits(output.predictions, output.label_ids, names),
        callbacks=list(callbacks),
        embedding_learning_rate=flags.embedding_learning_rate,
        optimizer_ladder=parse_ladder(flags.optimizer_ladder),
        ladder_patience=flags.ladder_patience,
        average_decay=flags.average_decay,
        class_weights=class_weights(prepared.labels("train"), len(names)) if flags.class_weights else None,
    )
    trainer.remove_callback(PrinterCallback)
    trainer.remove_callback(ProgressCallback)
    return trainer


def _check_folder(settings: Settings) -> None:
    folder, prepare_only = Path(settings.training.output_dir), settings.data.prepare_only
    check_folder(
        folder,
        files_to_write(prepared=prepare_only) - our_files(folder),
        overwrite=settings.model.overwrite_output_dir,
        resume=settings.training.resume_from_checkpoint,
        prepare=prepare_only or _trains_in_prepared_folder(settings),
    )


def _trains_in_prepared_folder(settings: Settings) -> bool:
    data = settings.data.data
    return Prepared.is_at(data) and Path(str(data)).resolve() == Path(settings.training.output_dir).resolve()


def _train(settings: Settings, prepared: Prepared, trainer: QuasiTreeTrainer) -> dict[str, Any]:
    training, config = settings.training, trainer.model.config
    flags = vars(training) | vars(settings.model) | vars(settings.data)
    record = RunRecord(
        {
            "the labels": list(config.id2label.values()),
            "the training rows": _fingerprint(prepared.splits["train"]),
            "the dev rows": _fingerprint(prepared.splits["validation"]),
            **{f"--{name}": flags[name] for name in _FIXED_FLAGS},
            "first release": settings.is_old_run,
        }
    )
    trainer.add_callback(record)
    if checkpoint := find_resume(training.resume_from_checkpoint, training):
        fields = {name: getattr(config, name) for name in own_fields(config) if name != "format_version"}
        record.check(Path(checkpoint), fields)
        logger.info(f"Resuming from {checkpoint}.")
    elif training.should_save:
        clear_steps(Path(training.output_dir))
    with closing(Progress()) as progress:  # After an error too, so that its message gets a line of its own.
        trainer.add_callback(progress)
        return dict(trainer.train(resume_from_checkpoint=checkpoint).metrics)


def _fingerprint(rows: Any) -> str:
    """Of the words, trees and labels, whatever their types and their layout in files."""
    digests = []
    for name in sorted({"input_ids", "parents", "labels", "node_labels"} & {*rows.column_names}):
        digest = hashlib.sha256()
        for table in rows.select_columns(name).with_format("arrow").iter(10_000):
            column = pc.list_flatten(table[name]) if table[name].type.num_fields else table[name]
            digest.update(column.to_numpy().astype(np.float32))
        digests.append(digest.hexdigest()[:8])
    return "".join(digests)


def _save(settings: Settings, trainer: QuasiTreeTrainer, results: dict[str, Any]) -> None:
    folder = Path(settings.training.output_dir)
    kept = PREPARED_FILES if _trains_in_prepared_folder(settings) else set()
    with swapped_in(folder, outdated=our_files(folder) - kept) as stage:
        trainer.model.save_pretrained(stage)
        QuasiTreeProcessor(trainer.processing_class).save_pretrained(stage)
        make_card(results).save(stage / "README.md")
        (stage / RESULTS).write_text(json.dumps(results, indent=2, sort_keys=True) + "\n", encoding="utf-8")


def _evaluate(settings: Settings, prepared: Prepared, trainer: QuasiTreeTrainer) -> dict[str, Any]:
    """On all processes. Any threshold is chosen and built in first."""
    metric = deciding_metric(prepared.labels("train"), len(prepared.facts["label_names"]))
    results: dict[str, Any] = {"deciding_metric": metric}
    if settings.model.tune_threshold:
        dev = trainer.predict(prepared.splits["validation"])
        move_threshold(trainer.model, margin := best_margin(dev.predictions, dev.label_ids, metric))
        results["threshold"] = float(expit(margin))
    for split, prefix in (("validation", "eval"), ("test", "test")):
        if split in prepared.splits:
            output = trainer.predict(prepared.splits[split], metric_key_prefix=prefix)
            results.update(output.metrics, **{f"{prefix}_samples": len(output.label_ids)})
    return results


def _compare(settings: Settings, prepared: Prepared, model: Any, metric: str) -> dict[str, Any]:
    """The baselines and, where raw text meets another parser than the data did, the model on raw text."""
    split, facts, tokenizer = "test" if "test" in prepared.splits else "validation", prepared.facts, prepared.tokenizer
    results = {}
    if not settings.model.skip_baselines:
        results["baselines"] = score_baselines(prepared, split, metric, tune_threshold=settings.model.tune_threshold)
    if (tokenizer.tree or tokenizer.noun_chunks) and facts["trees"] != tokenizer.parser:
        items = (Item("", tuple(texts)) for texts in prepared.splits[split]["texts"])
        try:
            logits = np.array([found.logits for found in Predictor(model.eval(), tokenizer, True).predict(items)])
            results["raw_text"] = score_logits(logits, prepared.labels(split), facts["label_names"])
        except (ImportError, OSError, ValueError) as error:  # The parser need not be on the machine that trains.
            logger.warning(f"Accuracy on raw text was not measured: {error}")
    return results
