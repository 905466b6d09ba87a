"""After training: the linear path, the centres and the calibration, and then the figures."""

from __future__ import annotations

from typing import Any, NamedTuple

import datasets
import numpy as np

from ..data.prepared_corpus import PreparedCorpus
from ..evaluation.calibration import Calibration
from ..evaluation.evaluators import judge
from ..fitting.linear_path import LinearFit
from ..fitting.off_topic import Familiar, add_centres, nearness
from ..fitting.same_label import same_label
from ..loop.trainer import QuasiTreeTrainer
from ..planning.plan import Settings
from ..tasks.task import Task

_FEW_ROWS = 20_000


class HeldOut(NamedTuple):
    """What an uncalibrated model made of rows that it had not learned from."""

    logits: np.ndarray
    labels: np.ndarray
    nearness: np.ndarray

    @classmethod
    def of(cls, trainer: QuasiTreeTrainer, prepared: PreparedCorpus, split: datasets.Dataset) -> HeldOut:
        logits, labels, _ = trainer.predict(split)
        return cls(logits, labels, nearness(trainer.model, prepared, split))


def add_fitted_parts(settings: Settings, prepared: PreparedCorpus, trainer: QuasiTreeTrainer) -> LinearFit | None:
    if (settings.model.calibrate and settings.run_format > 2) or prepared.task.none_label:
        add_centres(trainer.model, prepared)
    if settings.model.linear_path and LinearFit.suits(trainer.model):
        counter = prepared.text_counter(keep_rare_words=settings.data.keep_rare_words)
        return LinearFit(trainer.model, prepared, counter, greetings=settings.model.text_noise)
    return None


def finish(
    settings: Settings, prepared: PreparedCorpus, trainer: QuasiTreeTrainer, folds: HeldOut | None, metric: str
) -> tuple[dict[str, Any], np.ndarray | None]:
    """On all processes: the results, and the logits of the rows that the report is about, if there are any.

    With no dev split, `folds` has what cross-validation found, if that could be done.
    """
    flags, model, task, results = settings.model, trainer.model, prepared.task, dict[str, Any]()
    if linear := add_fitted_parts(settings, prepared, trainer):
        results.update(network_weight=linear.network_weight, linear_path_weight=linear.weight)
    held, logits = folds, None
    if "validation" in prepared.splits and (flags.calibrate or flags.tune_threshold or task.none_label):
        held = HeldOut.of(trainer, prepared, prepared.splits["validation"])
    if held:
        calibration, familiar = _calibrate(settings, task, held, metric)
        model.head.calibrate(*calibration, *familiar or ())
        logits = _doubted(task, calibration.apply(task, held.logits), held, familiar) if folds else None
    elif model.config.centres:
        model.head.calibrate(*Calibration(), *Familiar.guess(model.config.centres))
    if flags.recipe == "best" and settings.run_format > 2:
        model.config.same_label = same_label(prepared)
    if task.is_binary and model.config.thresholds:
        results["threshold"] = model.config.thresholds[1]
    if folds and logits is not None:
        figures = {**judge(task).measure(logits, folds.labels), "samples": len(logits)}
        prefixes = ["eval"] if "test" in prepared.splits else ["eval", "test"]
        results.update({f"{prefix}_{name}": value for prefix in prefixes for name, value in figures.items()})
    for split, prefix in (("validation", "eval"), ("test", "test")):
        if split in prepared.splits:
            logits, labels, metrics = trainer.predict(prepared.splits[split], metric_key_prefix=prefix)
            results.update(metrics, **{f"{prefix}_samples": len(labels)})
        if linear and split == "validation" and _may_learn_from_dev(prepared):
            linear.learn_from_dev()
            results["learned_from_dev"] = True
    return results, logits


def _calibrate(settings: Settings, task: Task, held: HeldOut, metric: str) -> tuple[Calibration, Familiar | None]:
    flags, familiar = settings.model, None
    if len(held.nearness):
        is_on_topic = np.array([task.names(label) != [task.none_label] for label in held.labels])
        familiar = (
            Familiar.of(held.nearness[is_on_topic]) if is_on_topic.sum() > 1 else Familiar.guess(len(task.labels))
        )

    calibration = judge(task).calibration(
        held.logits if flags.tune_threshold or task.none_label else _doubted(task, held.logits, held, familiar),
        held.labels,
        calibrate=flags.calibrate,
        threshold_metric=metric if flags.tune_threshold else None,
    )
    return calibration, familiar


def _doubted(task: Task, logits: np.ndarray, held: HeldOut, familiar: Familiar | None) -> np.ndarray:
    return task.doubt(logits, familiar.margins(held.nearness), np) if familiar else logits


def _may_learn_from_dev(prepared: PreparedCorpus) -> bool:
    """Where the run held dev out itself, and rows are so few that a tenth more matters."""
    return prepared.facts.get("dev_is_held_out", False) and len(prepared.splits["train"]) < _FEW_ROWS
