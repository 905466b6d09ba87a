"""A model's figure for each language of the scored rows, since one figure for all can hide a weak language."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..data.languages import languages_of
from .head_reviews import HeadReview, margin
from .metrics import SHOWN

_RESAMPLES = 100


def by_language(review: HeadReview) -> dict[str, dict[str, Any]]:
    """For each language, the commonest first: its rows, the metrics that need no scores, and the deciding one's margin.

    It is empty if the rows have only one language.
    """
    languages = np.array(languages_of([texts[0] for texts in review.rows.texts]))
    codes, sizes = np.unique(languages, return_counts=True)
    if len(codes) < 2:
        return {}
    random = np.random.default_rng(0)
    found = {}
    for code in codes[np.argsort(-sizes, kind="stable")].tolist():
        rows = np.flatnonzero(languages == code)
        samples = (random.choice(rows, len(rows)) for _ in range(_RESAMPLES))
        draws = np.array([review.measure_sample("model", sample)[review.metric] for sample in samples])
        found[code] = {"rows": len(rows), **review.measure_sample("model", rows), "margin": margin(draws)}
    return found


def describe_languages(figures: Mapping[str, Mapping[str, Any]]) -> str:
    """What `by_language` gave, as a table for the terminal."""
    names = [name for name in SHOWN if any(name in own for own in figures.values())]
    header = f"{'language':<10}{'rows':>8}" + "".join(f"{name:>16}" for name in names)
    lines = [
        f"{code:<10}{own['rows']:>8,}" + "".join(f"{own[name]:>16.4f}" for name in names)
        for code, own in figures.items()
    ]
    return "\n".join([header, *lines]) if lines else ""
