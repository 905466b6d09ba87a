"""Scores that mean the chance of being right, and the thresholds that turn them into labels. Both come from dev.

The scores are calibrated first, and each threshold is then chosen among calibrated scores. The task builds
it into the logits, and changes only the scores that lie between the threshold and one half.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy import optimize, special
from sklearn.metrics import roc_curve

from ..tasks.task import Task

_SCALE_LIMIT = 50.0
_SCALE_PRIOR = 1.0  # How far the logarithm of the scale is expected to be from 0.
_OFFSET_PRIOR = 2.0
_PRIOR_ROWS = 20  # With this many dev rows of a label, they and the calibrated scores count alike for its threshold.
_EDGE = 1e-6


class Calibration(NamedTuple):
    """The arguments of `Head.calibrate`."""

    scale: float = 1.0
    offsets: list[float] | None = None
    thresholds: list[float] | None = None

    def apply(self, task: Task, logits: np.ndarray) -> np.ndarray:
        """What a head with this calibration returns in place of `logits`."""
        logits = logits * self.scale + np.array(self.offsets or 0.0)
        if self.thresholds is None:
            return logits
        return task.apply_thresholds(logits, special.logit(self.thresholds), np)


def best_threshold(scores: np.ndarray, has_label: np.ndarray, metric: str, *, are_calibrated: bool = False) -> float:
    """The score from which to give a label, halfway between two of those seen.

    A label with few rows would get a threshold that fits their accidents. Calibrated scores also say how often a row
    like each one has the label, so the fewer its rows, the more those are counted in place of the labels.
    """
    trust = _PRIOR_ROWS / (_PRIOR_ROWS + has_label.sum()) if are_calibrated else 0.0
    chance = (1 - trust) * has_label + trust * scores
    present, absent = chance.sum(), (1 - chance).sum()
    if not (present and absent and np.ptp(scores)):
        return 0.5
    false_rate, hit_rate, cuts = roc_curve(
        np.repeat([1, 0], len(scores)),
        np.tile(scores, 2),
        sample_weight=np.concatenate([chance, 1 - chance]),
        drop_intermediate=False,
    )
    hits, rejections = present * hit_rate, absent * (1 - false_rate)
    errors = len(scores) - hits - rejections
    f1, other_f1 = (2 * right / (2 * right + errors) for right in (hits, rejections))
    # The first cut gives the label to no row, and the last to all.
    best = 1 + {"accuracy": -errors, "f1": f1, "macro_f1": f1 + other_f1}[metric][1:-1].argmax()
    return float(cuts[best : best + 2].mean().clip(_EDGE, 1 - _EDGE))


def fit_scale(logits: np.ndarray, labels: np.ndarray) -> float:
    """Temperature scaling (Guo et al. 2017), by the log loss of what a score claims: that its class is right.

    The loss of the true class would let a few mislabelled rows lower every score.
    """
    right = _soften(logits.argmax(axis=1) == labels)
    ranked = np.sort(logits, axis=1)
    leads, behind_second = ranked[:, -1] - ranked[:, -2], (ranked[:, :-1] - ranked[:, -2:-1]).astype(np.float32)

    def loss(log_scale: float) -> float:
        scale = math.exp(log_scale)
        log_odds = scale * leads - np.log(np.exp(scale * behind_second).sum(axis=1, dtype=np.float64))
        return _log_loss(log_odds, right) + (log_scale / _SCALE_PRIOR) ** 2 / 2

    limit = np.log(_SCALE_LIMIT)
    best = optimize.minimize_scalar(loss, bounds=(-limit, limit), method="bounded", options={"xatol": 1e-3})
    return float(np.exp(best.x))


def fit_logistic(log_odds: np.ndarray, labels: np.ndarray) -> Calibration:
    """Platt scaling, with one scale for all labels and an offset for each. The offsets also undo class weights."""

    def loss_and_gradient(values: np.ndarray) -> tuple[float, np.ndarray]:
        scaled = np.exp(values[0]) * log_odds
        errors = special.expit(scaled + values[1:]) - labels
        loss = _log_loss(scaled + values[1:], labels) + ((values / priors) ** 2).sum() / 2
        return loss, np.append((errors * scaled).sum(), errors.sum(axis=0)) + values / priors**2

    priors = np.append(_SCALE_PRIOR, np.full(labels.shape[1], _OFFSET_PRIOR))
    bounds = [(-np.log(_SCALE_LIMIT), np.log(_SCALE_LIMIT)), *[(None, None)] * labels.shape[1]]
    best = optimize.minimize(loss_and_gradient, np.zeros(len(priors)), jac=True, bounds=bounds).x
    return Calibration(float(np.exp(best[0])), best[1:].tolist())


def _soften(outcomes: np.ndarray) -> np.ndarray:
    """As if one more row had been seen, half right, so that a dev split with no error does not prove certainty."""
    return (outcomes * len(outcomes) + 0.5) / (len(outcomes) + 1)


def _log_loss(log_odds: np.ndarray, outcomes: np.ndarray) -> float:
    return float((np.logaddexp(0, log_odds) - outcomes * log_odds).sum())
