"""Everything that is known of a model's answers on labelled rows. A run's summary and the report both read from it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..data.splitting import Fold
from ..tasks.task import Task
from . import mistakes
from .abstaining import OffTopic, cut_offs
from .baselines import Baseline
from .evaluators import Judge, judge
from .labelled_texts import LabelledTexts
from .spans import RememberedSpans

_RESAMPLES, _FEWEST_RESAMPLES, _RESAMPLED_LABELS = 200, 30, 30_000_000
BASELINES = {"majority": "majority", "tfidf": "TF-IDF", "lookup": "look-up"}


class Lead(NamedTuple):
    rival: str
    value: float
    margin: float
    verdict: str


def margin(draws: np.ndarray) -> float:
    """Half the width of the 95% interval of a figure with these bootstrap values."""
    return 1.96 * float(draws.std())


def verdict(lead: float, spread: float) -> str:
    return "too close to call" if abs(lead) <= spread else "clearly better" if lead > 0 else "clearly worse"


@dataclass(frozen=True)
class Review:
    judge: Judge
    rows: LabelledTexts
    split: str
    """Where the rows are from, as in "test.csv"."""
    metric: str
    """The one that decides."""
    probabilities: np.ndarray
    figures: dict[str, dict[str, float]]
    """The metrics of "model" and of any baselines, which `BASELINES` names."""
    predictions: dict[str, np.ndarray]
    """Under the same names."""
    baseline_rows: int
    """How many training rows the judge's rival learned from."""
    mislabelled: list[mistakes.Mistake] | None
    """None if there was no search."""
    off_topic: OffTopic | None = None

    def results(self) -> dict[str, Any]:
        """For `all_results.json`, which is published: it holds none of the rows' text."""
        results: dict[str, Any] = {"abstaining": self.cut_offs(), "margin": self.margin_of("model", self.metric)}
        if self.off_topic:
            results.update(off_topic_rows=self.off_topic.rows, off_topic=self.off_topic.table(results["abstaining"]))
        if by_type := self.judge.by_type(self.predictions["model"], self.rows.labels):
            results["by_type"] = by_type
        if (rival := self.judge.rival) in self.figures:
            figures = {**self.figures[rival], "train_samples": self.baseline_rows, "method": self.judge.linear_method}
            results["baselines"] = {"majority": self.figures["majority"], rival: figures}
            results["lead"] = self.lead._asdict()
        return results

    @cached_property
    def lead(self) -> Lead:
        """Over the better baseline, in the metric that decides."""
        rival = max((self.judge.rival, "majority"), key=lambda name: self.figures[name][self.metric])
        value = self.figures["model"][self.metric] - self.figures[rival][self.metric]
        spread = margin(self.resampled["model"][self.metric] - self.resampled[rival][self.metric])
        return Lead(BASELINES[rival], value, spread, verdict(value, spread))

    def margin_of(self, predictor: str, metric: str) -> float | None:
        """None for a metric of the scores, which is not resampled.

        Resampling sees little doubt where hardly a row is wrong. Yet a kind of mistake that n rows do not show at all
        may still be in 3 of every n, so no margin of a share is less than that.
        """
        draws = self.resampled[predictor].get(metric)
        if draws is None:
            return None
        is_share = bool(self.judge.task.class_names)
        return max(margin(draws), is_share * min(3 / len(self.rows.labels), 1))

    def cut_offs(self) -> list[dict[str, Any]]:
        curve = self.judge.coverage(self.probabilities, self.rows.labels)
        return cut_offs(curve) if curve else []

    @cached_property
    def resampled(self) -> dict[str, dict[str, np.ndarray]]:
        """Each predictor's metrics on the same bootstrap samples of the rows, so that differences can be judged too."""
        labels, random = self.rows.labels, np.random.default_rng(0)
        draws: dict[str, list[dict[str, float]]] = {name: [] for name in self.predictions}
        for _ in range(
            np.clip(
                _RESAMPLED_LABELS // (labels.size * (100 if labels.dtype == object else 1)),
                _FEWEST_RESAMPLES,
                _RESAMPLES,
            )
        ):
            sample = random.integers(len(labels), size=len(labels))
            for name, predicted in self.predictions.items():
                draws[name].append(self.judge.measure_decisions(predicted[sample], labels[sample]))
        return {
            name: {metric: np.array([draw[metric] for draw in found]) for metric in found[0]}
            for name, found in draws.items()
        }


def review(
    task: Task,
    scored: LabelledTexts,
    logits: np.ndarray,
    *,
    split: str,
    metric: str,
    train: LabelledTexts | None = None,
    dev: LabelledTexts | None = None,
    folds: Sequence[Fold] = (),
    scores_folds: bool = False,
    baselines: bool = True,
    tune_threshold: bool = False,
    find_mislabelled: bool = False,
) -> Review:
    """Judge the model's `logits` on the `scored` rows.

    TF-IDF and the search for mislabelled rows need `train` and `baselines`. Without `train`, the majority is that of
    the scored rows. The other arguments are `Baseline`'s. In place of `dev` it may have `folds` of `train`, and with
    `scores_folds` the scored rows are their unseen ones.
    """
    answers = {"model": np.asarray(logits)}
    baseline, baseline_rows = None, 0
    if baselines and train is not None and judge(task).rival == "lookup":
        answers["lookup"] = RememberedSpans(train, judge(task).majority(train.labels)[0]).logits(scored.texts)
        baseline_rows = len(train.labels)
    elif baselines and train is not None:
        baseline = Baseline(task, train, dev, metric, tune_threshold)
        baseline_rows = len(baseline.train.labels)
        by_folds = baseline.cross_validate(folds, metric if tune_threshold else None) if folds else None
        answers["tfidf"] = by_folds if scores_folds and by_folds is not None else baseline.logits(scored.texts)
    if baselines:
        majority = judge(task).majority((scored if train is None else train).labels)
        answers["majority"] = np.broadcast_to(majority, (len(scored.labels), len(majority)))
    return Review(
        judge(task),
        scored,
        split,
        metric,
        task.probabilities(logits),
        figures={name: judge(task).measure(found, scored.labels) for name, found in answers.items()},
        predictions={name: task.decide(task.probabilities(found)) for name, found in answers.items()},
        baseline_rows=baseline_rows,
        mislabelled=mistakes.find_mislabelled(baseline, scored, dev or scored)
        if baseline and find_mislabelled
        else None,
    )
