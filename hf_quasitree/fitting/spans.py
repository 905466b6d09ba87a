"""Fitting a tagger's spans to held-out rows: how readily it gives a span, and what a span's score means."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import special

from ..evaluation.calibration import fit_logistic
from ..evaluation.spans import SpansByRow, SpanTally, as_spans, scored_spans
from ..tasks.spans import Spans, TagLogits

OUTSIDE = "O"
_SHIFTS = (0.0, 0.5, 1.0, 1.5, 2.0, 3.0, -0.5)
_LEAST_GAIN = 0.003


def best_shift(head: Spans, rows: Sequence[TagLogits], true: SpansByRow) -> float:
    """By how much to lower the logit of the tag O for the best F1. That helps when most names are new to the model."""

    def gain(shift: float) -> float:
        given = as_spans(head.decode(with_shift(head, rows, shift)))
        return SpanTally(given, true).figures()["f1"] - _LEAST_GAIN * abs(shift)

    return max(_SHIFTS, key=gain)


def with_shift(head: Spans, rows: Sequence[TagLogits], shift: float) -> list[TagLogits]:
    change = np.zeros(len(head.labels), np.float32)
    change[head.labels.index(OUTSIDE)] = shift
    return [row._replace(logits=row.logits - change) for row in rows]


def fit_span_scores(head: Spans, rows: Sequence[TagLogits], true: SpansByRow) -> tuple[float, float]:
    """The scale and the offset that make a span's score the chance that it is right. `head` is not calibrated yet."""
    scores, are_right = scored_spans(head.decode(rows), true)
    if not len(scores):
        return 1.0, 0.0
    scale, offsets, _ = fit_logistic(special.logit(scores)[:, None], are_right[:, None])
    return scale, offsets[0] if offsets else 0.0
