"""How well one head does on labelled rows: its figures, how far they may be off, and its lead over the baselines."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from .abstaining import Coverage, CutOff, OffTopic, coverage, cut_offs
from .evaluators import Evaluator
from .labelled_texts import LabelledTexts
from .mistakes import Mistake
from .spans import EntitiesByRow, SpanTally, scored_spans

BASELINES = {"majority": "majority", "tfidf": "TF-IDF", "lookup": "look-up"}
_ROUNDING = 1e-12
_MOST_RESAMPLES = 200
_FEWEST_RESAMPLES = 30
_RESAMPLED_LABELS = 30_000_000
_MOST_SHUFFLES = 2000
_FEWEST_SHUFFLES = 100
_SHUFFLED_ROWS = 5_000_000


class Lead(NamedTuple):
    rival: str
    value: float
    margin: float
    verdict: str


def margin(draws: np.ndarray) -> float:
    """Half the width of the 95% interval of a figure with these bootstrap values."""
    return 1.96 * float(draws.std())


def luck(figure: Callable[[np.ndarray], float], new: np.ndarray, old: np.ndarray) -> float:
    """The lead that luck alone passes one time in twenty, by a paired permutation test.

    `new` and `old` have something of each of two models for every row, of which `figure` makes a model's figure. If
    neither model were better, it would be chance which of the two a row's answer came from, so they are shuffled.
    """
    random = np.random.default_rng(0)
    leads = []
    for _ in range(np.clip(_SHUFFLED_ROWS // len(new), _FEWEST_SHUFFLES, _MOST_SHUFFLES)):
        is_swapped = random.random(len(new)) < 0.5
        leads.append(figure(np.where(is_swapped, old, new)) - figure(np.where(is_swapped, new, old)))
    return float(np.quantile(np.abs(leads), 0.95, method="higher"))


def verdict(lead: float, spread: float) -> str:
    if abs(lead) <= spread + _ROUNDING:
        return "too close to call"
    return "clearly better" if lead > 0 else "clearly worse"


@dataclass(frozen=True)
class HeadReview(ABC):
    rows: LabelledTexts
    metric: str
    """The metric that decides."""
    figures: dict[str, dict[str, float]]
    """The metrics of each predictor: "model", and any of `BASELINES`."""
    baseline_rows: int
    """How many training rows the `rival` learned from."""

    rival: ClassVar[str]
    """The baseline that learns from the training rows."""

    @property
    @abstractmethod
    def rivals_method(self) -> str: ...

    @abstractmethod
    def coverage(self) -> Coverage | None:
        """What `--min_score` would do."""

    @abstractmethod
    def measure_sample(self, predictor: str, sample: np.ndarray) -> dict[str, float]:
        """The metrics that need no scores, on the rows with these numbers."""

    @property
    def _figures_are_shares(self) -> bool:
        return True

    def results(self) -> dict[str, Any]:
        """For `all_results.json`, which is published, so it holds none of the rows' text."""
        results: dict[str, Any] = {"abstaining": self.cut_offs(), "margin": self.margin_of("model", self.metric)}
        if self.rival in self.figures:
            of_rival = {**self.figures[self.rival], "train_samples": self.baseline_rows, "method": self.rivals_method}
            results["baselines"] = {"majority": self.figures["majority"], self.rival: of_rival}
            results["lead"] = self.lead._asdict()
        return results

    @cached_property
    def lead(self) -> Lead:
        """The model's lead over the better baseline, in the metric that decides."""
        rival = max((self.rival, "majority"), key=lambda name: self.figures[name][self.metric])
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
        least = min(3 / len(self.rows.labels), 1) if self._figures_are_shares else 0
        return max(margin(draws), least)

    def cut_offs(self) -> list[CutOff]:
        curve = self.coverage()
        return cut_offs(curve) if curve else []

    @cached_property
    def resampled(self) -> dict[str, dict[str, np.ndarray]]:
        """Each predictor's metrics on the same bootstrap samples of the rows, so that differences can be judged too."""
        labels = self.rows.labels
        random = np.random.default_rng(0)
        draws: dict[str, list[dict[str, float]]] = {predictor: [] for predictor in self.figures}
        for _ in range(np.clip(_RESAMPLED_LABELS // labels.size, _FEWEST_RESAMPLES, _MOST_RESAMPLES)):
            sample = random.integers(len(labels), size=len(labels))
            for predictor, own in draws.items():
                own.append(self.measure_sample(predictor, sample))
        return {
            predictor: {metric: np.array([draw[metric] for draw in own]) for metric in own[0]}
            for predictor, own in draws.items()
        }


@dataclass(frozen=True)
class TextReview(HeadReview):
    """Of the head for whole texts."""

    evaluator: Evaluator
    probabilities: np.ndarray
    predictions: dict[str, np.ndarray]
    """What each predictor decided."""
    mislabelled: list[Mistake] | None
    """None if there was no search."""
    off_topic: OffTopic | None = None

    rival = "tfidf"

    @property
    def rivals_method(self) -> str:
        return self.evaluator.linear_method

    def coverage(self) -> Coverage | None:
        return self.evaluator.coverage(self.probabilities, self.rows.labels)

    def results(self) -> dict[str, Any]:
        results = super().results()
        if self.off_topic:
            results.update(off_topic_rows=self.off_topic.rows, off_topic=self.off_topic.table(results["abstaining"]))
        return results

    def measure_sample(self, predictor: str, sample: np.ndarray) -> dict[str, float]:
        return self.evaluator.measure_decisions(self.predictions[predictor][sample], self.rows.labels[sample])

    @property
    def _figures_are_shares(self) -> bool:
        return bool(self.evaluator.task.class_names)


@dataclass(frozen=True)
class SpanReview(HeadReview):
    """Of the head for spans."""

    types: tuple[str, ...]
    entities: EntitiesByRow
    tallies: dict[str, SpanTally]
    """For each predictor."""

    rival = "lookup"

    @property
    def rivals_method(self) -> str:
        return "the spans that it remembers"

    def coverage(self) -> Coverage:
        return coverage(*scored_spans(self.entities, self.rows.spans), "spans")

    def results(self) -> dict[str, Any]:
        return super().results() | {"by_type": self.tallies["model"].by_type()}

    def measure_sample(self, predictor: str, sample: np.ndarray) -> dict[str, float]:
        return self.tallies[predictor].figures(sample)
