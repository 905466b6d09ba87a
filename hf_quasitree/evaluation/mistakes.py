"""Rows whose label a classifier is sure is another: a model's worst errors, and training rows that look mislabelled."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..tasks.task import Task
from .baselines import Baseline
from .labelled_texts import LabelledTexts, split_place
from .metrics import is_right

_EXAMPLES = 3
_FOLDS = 3
_LISTED_SHARE, _LISTED_ROWS = 0.1, 50
_ROWS_AT_ONCE = 2000


class Mistake(NamedTuple):
    place: str
    texts: Sequence[str]
    labels: list[str]
    """As the row has them. A score is written out."""
    predicted: list[str]
    weight: float
    """How sure the classifier is that the row's own label is wrong; for a score, how far off it is."""


class Confusion(NamedTuple):
    label: str
    predicted: str
    rows: int
    share: float
    """Of the rows that have `label`."""
    examples: list[Sequence[str]]


def commonest_confusions(task: Task, rows: LabelledTexts, probabilities: np.ndarray, limit: int) -> list[Confusion]:
    """A row that lacks one of its labels and was given another counts for that pair. Its surest rows come first."""
    predicted, found = task.decide(probabilities), defaultdict(list)
    numbers = {name: number for number, name in enumerate(task.labels)}
    for row in np.flatnonzero(~is_right(predicted, rows.labels)).tolist():
        own, given = set(task.names(rows.labels[row])), set(task.names(predicted[row]))
        for lacked, added in product(own - given, given - own):
            found[numbers[lacked], numbers[added]].append(row)
    sizes, confusions = task.class_sizes(rows.labels), []
    for (missed, extra), members in sorted(found.items(), key=lambda item: (-len(item[1]), item[0]))[:limit]:
        surest = np.array(members)[np.argsort(-probabilities[members, extra], kind="stable")][:_EXAMPLES]
        share = len(members) / sizes[missed]
        confusions.append(
            Confusion(task.labels[missed], task.labels[extra], len(members), share, [*rows.take(surest).texts])
        )
    return confusions


def worst_mistakes(
    task: Task, rows: LabelledTexts, predicted: np.ndarray, weights: np.ndarray, limit: int
) -> list[Mistake]:
    """The wrongly predicted rows with the greatest `weights`, greatest first."""
    wrong = np.flatnonzero(~is_right(predicted, rows.labels))
    return [
        Mistake(
            rows.place(row),
            rows.texts[row],
            task.names(rows.labels[row]),
            task.names(predicted[row]),
            float(weights[row]),
        )
        for row in wrong[np.argsort(-weights[wrong], kind="stable")][:limit].tolist()
    ]


def find_mislabelled(baseline: Baseline, *others: LabelledTexts) -> list[Mistake]:
    """The rows that most likely have a wrong label, of the baseline's and of any `others` from the same files.

    A model learns the wrong labels that it is trained on. So each row is scored by a copy of the baseline that saw only
    other rows, and ranked by how much likelier that finds another label than the row's own (Northcutt et al. 2021).
    Among many classes the row's own is often unlikely only because no label is likely.
    """
    evaluator, rows, features = baseline.evaluator, baseline.train, baseline.train_features
    for held_out in others:
        if (more := _from_the_same_files(held_out, rows)).texts:
            rows, features = rows.join(more), sparse.vstack([features, baseline.features(more.texts)], format="csr")
    if len(rows.labels) < 2 * _FOLDS:
        return []
    task, order = evaluator.task, np.random.default_rng(0).permutation(len(rows.labels))
    order = order[np.argsort(task.strata(rows.labels)[order], kind="stable")]  # So that every fold has each class.
    predicted, doubts = np.empty_like(rows.labels), np.empty(len(order))
    calibration = None
    for fold in range(_FOLDS):
        unseen, seen = order[fold::_FOLDS], np.delete(order, slice(fold, None, _FOLDS))
        model = evaluator.fit_linear(features[seen], rows.labels[seen], baseline.strength)
        parts = -(-len(unseen) // _ROWS_AT_ONCE)  # Each has rows of all classes, and its scores fit in memory.
        for numbers in (unseen[part::parts] for part in range(parts)):
            margins, labels = model.margins(features[numbers]), rows.labels[numbers]
            calibration = calibration or evaluator.calibration(margins, labels)
            probabilities = task.probabilities(calibration.apply(task, margins))
            predicted[numbers], doubts[numbers] = task.decide(probabilities), evaluator.doubts(probabilities, labels)
    return worst_mistakes(task, rows, predicted, doubts, max(_LISTED_ROWS, int(_LISTED_SHARE * len(order))))


def _from_the_same_files(candidates: LabelledTexts, rows: LabelledTexts) -> LabelledTexts:
    """Those that `rows` lacks. A separate test file is left alone: mending it to suit a model would bias it."""
    places = set(rows.places)
    files = {split_place(place)[0] for place in places}
    return candidates.take(
        np.flatnonzero([at not in places and split_place(at)[0] in files for at in candidates.places])
    )
