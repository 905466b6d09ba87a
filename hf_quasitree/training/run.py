"""A whole run: prepare, train, choose on dev, test, and leave a finished checkpoint."""

from __future__ import annotations

import hashlib
import logging
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow.compute as pc
from transformers import EarlyStoppingCallback, set_seed

from ..data.examples import Example
from ..data.prepared import Prepared, prepare
from ..evaluation.calibration import fit_calibration
from ..evaluation.imbalance import class_weights, deciding_metric
from ..evaluation.metrics import measure
from ..evaluation.report import REPORT_FILES
from ..evaluation.review import Review, review
from ..evaluation.rows import Rows
from ..hub.cards import make_card
from ..inference.predictor import Predictor
from ..messages import no_library_bars, say
from .batches import Stream
from .implied_pairs import with_implied_pairs
from .linear_fits import LinearFit
from .model_setup import build_model, fit_config, load_weights, make_config, open_tokenizer
from .noise import with_noise
from .optimizers import parse_ladder
from .output import Output
from .settings import Settings
from .summary import announce, describe_run, summarize
from .teaching import Lessons, TaughtTrainer, make_lessons
from .trainer import QuasiTreeTrainer

logger = logging.getLogger(__name__)

Build = Callable[[Any, Any], Any]
"""Makes the model from its config and the tokenizer."""

_FEW_ROWS = 20_000
_FIXED_FLAGS = (
    *("optim", "learning_rate", "embedding_learning_rate", "lr_scheduler_type", "warmup_steps", "weight_decay"),
    *("adam_beta1", "adam_beta2", "adam_epsilon", "max_grad_norm", "optimizer_ladder", "average_decay"),
    *("per_device_train_batch_size", "gradient_accumulation_steps", "train_sampling_strategy", "streaming"),
    *("seed", "data_seed", "class_weights", "label_smoothing_factor", "metric_for_best_model"),
    *("early_stopping_patience", "teacher_labels", "text_noise", "muon_learning_rate"),
)
"""Those that a resume cannot change. Any other takes effect, such as `--num_train_epochs`."""


def run(settings: Settings, build: Build = build_model, callbacks: Sequence[Any] = ()) -> dict[str, Any]:
    """Returns what `all_results.json` holds."""
    training, data = settings.training, settings.data
    output = Output(
        training, overwrite=settings.model.overwrite_output_dir, prepare_only=data.prepare_only, data=data.data
    )
    prepared = prepare_data(settings)
    with no_library_bars():
        if data.prepare_only:
            if training.should_save:
                output.save_prepared(prepared)
                logger.info(f"Prepared. Train with the same flags and --data {output.folder}.")
            return {}
        with training.main_process_first(desc="adding training rows"):
            if settings.model.implied_pairs:
                prepared = with_implied_pairs(prepared, settings)
            lessons = make_lessons(settings, prepared) if settings.model.teacher else None
        trainer = make_trainer(settings, prepared, build, callbacks, lessons)
        results = output.train(trainer, _what_a_resume_keeps(settings, prepared, lessons))
        figures, logits = _evaluate(settings, prepared, trainer)
        results.update(
            figures, **describe_run(settings, prepared, trainer), **({"teacher": lessons.facts} if lessons else {})
        )
        if training.should_save:
            findings = _review(settings, prepared, logits, results["deciding_metric"])
            results.update(findings.results(), **_measure_on_raw_text(prepared, trainer.model))
            output.save(trainer, make_card(results), results, findings if settings.dataset == "custom" else None)
            report = f" {REPORT_FILES[0]} there shows its mistakes." * (settings.dataset == "custom")
            say(f"{summarize(results)}\nThe checkpoint is in {output.folder}.{report}")
    output.publish_if_asked(trainer)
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
            tokenizer=open_tokenizer(settings),
        )


def make_trainer(
    settings: Settings,
    prepared: Prepared,
    build: Build = build_model,
    callbacks: Sequence[Any] = (),
    lessons: Lessons | None = None,
) -> QuasiTreeTrainer:
    flags, task, train = settings.model, prepared.task, lessons.rows if lessons else prepared.splits["train"]
    if flags.tune_threshold and not (task.is_binary or task.is_multi_label):
        raise ValueError("--tune_threshold is for two classes, or for several labels a row. Leave it out.")
    if flags.early_stopping_patience:
        if settings.training.eval_strategy == "no":
            raise ValueError("--early_stopping_patience watches dev, so --eval_strategy cannot be no.")
        callbacks = [*callbacks, EarlyStoppingCallback(flags.early_stopping_patience)]
    set_seed(settings.training.seed)
    model = build(fit_config(settings, prepared), prepared.tokenizer)
    load_weights(model, settings, prepared)
    if settings.data.streaming:
        train = Stream(train, settings.training.seed)
    elif flags.text_noise:
        train = with_noise(train, prepared.tokenizer)
    kind = partial(TaughtTrainer, lessons=lessons) if lessons and not task.is_score else QuasiTreeTrainer
    return kind(
        model=model,
        args=settings.training,
        train_dataset=train,
        eval_dataset=prepared.splits["validation"],
        processing_class=prepared.tokenizer,
        compute_metrics=lambda output: measure(task, output.predictions, output.label_ids),
        callbacks=list(callbacks),
        embedding_learning_rate=flags.embedding_learning_rate,
        muon_learning_rate=flags.muon_learning_rate,
        optimizer_ladder=parse_ladder(flags.optimizer_ladder),
        ladder_patience=flags.ladder_patience,
        average_decay=flags.average_decay,
        class_weights=class_weights(task, prepared.labels("train")) if flags.class_weights else None,
    )


def _what_a_resume_keeps(settings: Settings, prepared: Prepared, lessons: Lessons | None) -> dict[str, Any]:
    flags = vars(settings.training) | vars(settings.model) | vars(settings.data)
    return {
        "the labels": prepared.task.labels,
        "the training rows": _fingerprint(prepared.splits["train"]),
        "the dev rows": _fingerprint(prepared.splits["validation"]),
        **{f"--{name}": flags[name] for name in _FIXED_FLAGS},
        "--teacher": lessons and lessons.facts["name"],
        "the teacher's rows": lessons and _fingerprint(lessons.rows.remove_columns("labels")),
        "first release": settings.is_old_run,
    }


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


def _scored_split(prepared: Prepared) -> str:
    return "test" if "test" in prepared.splits else "validation"


def _evaluate(settings: Settings, prepared: Prepared, trainer: QuasiTreeTrainer) -> tuple[dict[str, Any], np.ndarray]:
    """On all processes: the results, and the scored split's logits. Any linear path and calibration come first."""
    flags, model, task = settings.model, trainer.model, prepared.task
    results: dict[str, Any] = {"deciding_metric": deciding_metric(task, prepared.labels("train"))}
    linear = None
    if flags.linear_path and LinearFit.suits(model):
        linear = LinearFit(model, prepared, greetings=flags.text_noise)
        results.update(network_weight=linear.network_weight, linear_path_weight=linear.weight)
    if flags.calibrate or flags.tune_threshold:
        logits, labels, _ = trainer.predict(prepared.splits["validation"])
        metric = results["deciding_metric"] if flags.tune_threshold else None
        model.head.calibrate(*fit_calibration(task, logits, labels, calibrate=flags.calibrate, threshold_metric=metric))
    if task.is_binary and model.config.thresholds:
        results["threshold"] = model.config.thresholds[1]
    for split, prefix in (("validation", "eval"), ("test", "test")):
        if split in prepared.splits:
            logits, labels, metrics = trainer.predict(prepared.splits[split], metric_key_prefix=prefix)
            results.update(metrics, **{f"{prefix}_samples": len(labels)})
        if linear and split == "validation" and _may_learn_from_dev(prepared):
            linear.learn_from_dev()
            results["learned_from_dev"] = True
    return results, logits


def _may_learn_from_dev(prepared: Prepared) -> bool:
    """Where the run held dev out itself, and rows are so few that a tenth more matters."""
    return prepared.facts.get("dev_is_held_out", False) and len(prepared.splits["train"]) < _FEW_ROWS


def _review(settings: Settings, prepared: Prepared, logits: np.ndarray, metric: str) -> Review:
    def rows(split: str) -> Rows:
        stored = prepared.splits[split].with_format("arrow")
        places = stored["place"][:].to_pylist() if "place" in stored.column_names else ()
        return Rows(stored["texts"][:].to_pylist(), prepared.labels(split), places)

    split, with_baselines = _scored_split(prepared), not settings.model.skip_baselines
    return review(
        prepared.task,
        rows(split),
        logits,
        split="test" if split == "test" else "dev",
        metric=metric,
        train=rows("train") if with_baselines else None,
        dev=rows("validation"),
        baselines=with_baselines,
        tune_threshold=settings.model.tune_threshold,
        find_mislabelled=settings.dataset == "custom",
    )


def _measure_on_raw_text(prepared: Prepared, model: Any) -> dict[str, Any]:
    """Where raw text meets another parser than the data did."""
    split, tokenizer = _scored_split(prepared), prepared.tokenizer
    if not (tokenizer.tree or tokenizer.noun_chunks) or prepared.facts["trees"] == tokenizer.parser:
        return {}
    items = (Example("", tuple(texts)) for texts in prepared.splits[split]["texts"])
    try:
        logits = np.array([found.logits for found in Predictor(model.eval(), tokenizer, True).predict(items)])
        return {"raw_text": measure(prepared.task, logits, prepared.labels(split))}
    except (ImportError, OSError, ValueError) as error:  # The parser need not be on the machine that trains.
        logger.warning(f"Accuracy on raw text was not measured: {error}")
        return {}
