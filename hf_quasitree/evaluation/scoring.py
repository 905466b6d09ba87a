"""Scoring a finished checkpoint, and for pairs its accuracy by how far apart the two texts are."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from rapidfuzz.distance import Levenshtein

from ..data.examples import BadRows, Example, Text, as_string
from ..inference.predictor import Predictor
from ..models.text_tree import Tree
from ..models.text_words import spellings
from .imbalance import deciding_metric
from .metrics import is_right
from .review import Review, review
from .rows import Rows

_BAND = 2
_LAST_BAND = 20
_DEV_SHARE = 0.1


def as_rows(examples: Sequence[Example]) -> Rows:
    if not examples:
        raise ValueError("There is no row to use. Give a file with labelled examples.")
    texts = [tuple(map(as_string, example.texts)) for example in examples]
    return Rows(texts, np.array([example.label for example in examples]), [example.place for example in examples])


def predict_examples(
    predictor: Predictor, examples: Iterable[Example], bad_rows: BadRows, *, reparse: bool = False
) -> tuple[Rows, np.ndarray]:
    """The rows that could be used, and their logits.

    Trees that the model cannot read, and with `reparse` all trees, give only their words.
    """

    def readable(text: Text) -> Text:
        if isinstance(text, Tree) and (reparse or (predictor.tokenizer.tree == "dependency" != text.kind)):
            return as_string(text)
        return text

    used, logits = [], []
    for example, found in predictor.predict(one._replace(texts=tuple(map(readable, one.texts))) for one in examples):
        if example.problem:
            bad_rows.report(example.place, example.problem)
        else:
            used.append(example)
            logits.append(found)
    return as_rows(used), np.array(logits)


def review_checkpoint(predictor: Predictor, rows: Rows, logits: np.ndarray, name: str, train: Rows | None) -> Review:
    """Where the `train` rows are given, TF-IDF makes its choices on a tenth of them, as a run would."""
    task, dev = predictor.task, None
    metric = deciding_metric(task, (rows if train is None else train).labels)
    if train is not None and (held_out := int(_DEV_SHARE * len(train.labels))):
        order = np.random.default_rng(0).permutation(len(train.labels))
        dev, train = train.take(order[:held_out]), train.take(order[held_out:])
    return review(
        task,
        rows,
        logits,
        split=name,
        metric=metric,
        train=train,
        dev=dev,
        tune_threshold=bool(predictor.model.config.thresholds),
        find_mislabelled=True,
    )


def by_edit_distance(found: Review) -> list[dict[str, Any]]:
    """Pairs' accuracy by the fewest words to insert, delete or replace.

    The bands are 0-2, 3-4, ..., 19-20 and 21+, so that the paper's "within distance 10" ends one.
    """
    distances = np.array([Levenshtein.distance(spellings(one), spellings(other)) for one, other in found.rows.texts])
    correct = is_right(found.predictions["model"], found.rows.labels)
    tops = np.clip(-(-distances // _BAND) * _BAND, _BAND, _LAST_BAND + _BAND)
    return [
        {
            "distance": f"{_LAST_BAND + 1}+" if top > _LAST_BAND else f"{top - _BAND + (top > _BAND)}-{top}",
            "examples": int((tops == top).sum()),
            "accuracy": float(correct[tops == top].mean()),
        }
        for top in np.unique(tops).tolist()
    ]


def plot_bands(bands: Sequence[dict[str, Any]], path: Path) -> None:
    try:
        from matplotlib.figure import Figure
    except ImportError as error:
        raise ImportError("--plot needs matplotlib: run `pip install matplotlib`.") from error
    figure = Figure(figsize=(8, 3.6), layout="constrained")
    axes = figure.subplots()
    ticks = [f"{band['distance']}\n({band['examples']:,})" for band in bands]
    axes.plot(ticks, [100 * band["accuracy"] for band in bands], marker="o")
    axes.set(xlabel="Word edit distance (pairs)", ylabel="Accuracy (%)")
    axes.grid(axis="y", alpha=0.3)
    figure.savefig(path)
