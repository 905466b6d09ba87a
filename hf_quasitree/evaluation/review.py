"""Everything that is known of a model's answers on labelled rows. A run's summary and the report both read from it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..models.task import Task
from . import mistakes
from .abstaining import coverage, cut_offs
from .baselines import Baseline, linear_method, majority_logits
from .metrics import measure, measure_decisions
from .rows import Rows

_RESAMPLES, _FEWEST_RESAMPLES, _RESAMPLED_LABELS = 200, 30, 30_000_000


@dataclass(frozen=True)
class Review:
    task: Task
    rows: Rows
    split: str
    """What the rows are called: "test", "dev" or a file's name."""
    metric: str
    """The one that decides."""
    probabilities: np.ndarray
    figures: dict[str, dict[str, float]]
    """The metrics of "model" and of any baselines, "majority" and "tfidf"."""
    predictions: dict[str, np.ndarray]
    """Under the same names."""
    baseline_rows: int
    """How many training rows "tfidf" learned from."""
    mislabelled: list[mistakes.Mistake] | None
    """None if there was no search."""

    def results(self) -> dict[str, Any]:
        """For `all_results.json`, which is published: it holds none of the rows' text."""
        results: dict[str, Any] = {"abstaining": self.cut_offs()}
        if "tfidf" in self.figures:
            tfidf = {**self.figures["tfidf"], "train_samples": self.baseline_rows, "method": linear_method(self.task)}
            results["baselines"] = {"majority": self.figures["majority"], "tfidf": tfidf}
        return results

    def cut_offs(self) -> list[dict[str, Any]]:
        if self.task.is_score:
            return []
        return cut_offs(self.task, coverage(self.task, self.probabilities, self.rows.labels))

    def resampled(self) -> dict[str, dict[str, np.ndarray]]:
        """Each predictor's metrics on the same bootstrap samples of the rows, so that differences can be judged too."""
        labels, random = self.rows.labels, np.random.default_rng(0)
        draws: dict[str, list[dict[str, float]]] = {name: [] for name in self.predictions}
        for _ in range(np.clip(_RESAMPLED_LABELS // labels.size, _FEWEST_RESAMPLES, _RESAMPLES)):
            sample = random.integers(len(labels), size=len(labels))
            for name, predicted in self.predictions.items():
                draws[name].append(measure_decisions(self.task, predicted[sample], labels[sample]))
        return {
            name: {metric: np.array([draw[metric] for draw in found]) for metric in found[0]}
            for name, found in draws.items()
        }


def review(
    task: Task,
    scored: Rows,
    logits: np.ndarray,
    *,
    split: str,
    metric: str,
    train: Rows | None = None,
    dev: Rows | None = None,
    baselines: bool = True,
    tune_threshold: bool = False,
    find_mislabelled: bool = False,
) -> Review:
    """Judge the model's `logits` on the `scored` rows.

    TF-IDF and the search for mislabelled rows need `train` and `baselines`. Without `train`, the majority is that of
    the scored rows. The other arguments are `Baseline`'s.
    """
    answers = {"model": np.asarray(logits)}
    baseline = Baseline(task, train, dev, metric, tune_threshold) if baselines and train is not None else None
    if baseline:
        answers["tfidf"] = baseline.logits(scored.texts)
    if baselines:
        answers["majority"] = majority_logits(task, (scored if train is None else train).labels, len(scored.labels))
    return Review(
        task,
        scored,
        split,
        metric,
        task.probabilities(logits),
        figures={name: measure(task, found, scored.labels) for name, found in answers.items()},
        predictions={name: task.decide(task.probabilities(found)) for name, found in answers.items()},
        baseline_rows=len(baseline.train.labels) if baseline else 0,
        mislabelled=mistakes.find_mislabelled(baseline, scored, dev or scored)
        if baseline and find_mislabelled
        else None,
    )
