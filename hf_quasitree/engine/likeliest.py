"""The best class of each row of logits, compiled. In NumPy this would be a third of the time for one text."""

from __future__ import annotations

import math

import numpy as np

from .activations import exp
from .dense import new_rows
from .jit.decorators import kernel
from .jit.lanes import WIDTH, in_every_lane, load, store, total


def likeliest(logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's likeliest class, and its probability."""
    numbers = np.empty(len(logits), np.int64)
    scores = np.empty(len(logits))
    _find(logits, numbers, scores)
    return numbers, scores


@kernel
def _find(logits: np.ndarray, numbers: np.ndarray, scores: np.ndarray) -> None:
    labels = logits.shape[1]
    row = new_rows(1, labels + WIDTH)
    for text in range(len(logits)):
        best = 0
        highest = logits[text, 0]
        store(row, 0, labels, in_every_lane(-math.inf))
        for label in range(labels):
            row[0, label] = logit = logits[text, label]
            best = label if logit > highest else best
            highest = max(highest, logit)
        odds = in_every_lane(0)
        for column in range(0, labels, WIDTH):
            odds += exp(load(row, 0, column) - highest)
        numbers[text] = best
        scores[text] = 1 / total(odds)
