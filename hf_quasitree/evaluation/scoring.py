"""Scoring a finished checkpoint, and for pairs its accuracy by how far apart the two texts are."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import tee
from pathlib import Path
from typing import Any

import numpy as np

from ..data.examples import BadRows, Example, Text, as_string
from ..inference.predictor import Item, Predictor
from ..models.text_tree import Tree
from ..models.text_words import spellings
from .metrics import score_logits

_BAND = 2
_LAST_BAND = 20


def evaluate_examples(
    predictor: Predictor, examples: Iterable[Example], bad_rows: BadRows, *, reparse: bool = False
) -> dict[str, Any]:
    """Trees that the model cannot read, and with `reparse` all trees, give only their words."""

    def readable(text: Text) -> Text:
        if isinstance(text, Tree) and (reparse or (predictor.tokenizer.tree == "dependency" != text.kind)):
            return as_string(text)
        return text

    by_distance = predictor.tokenizer.pairs and len(predictor.label_names) > 1
    examples, to_predict = tee(examples)
    items = (Item(example.place, tuple(map(readable, example.texts))) for example in to_predict)
    logits, labels, distances = [], [], []
    for example, prediction in zip(examples, predictor.predict(items), strict=True):
        if prediction.item.problem:
            bad_rows.report(example.place, prediction.item.problem.removesuffix("."))
            continue
        logits.append(prediction.logits)
        labels.append(example.label)
        if by_distance:
            distances.append(edit_distance(*(spellings(as_string(text)) for text in example.texts)))
    if not labels:
        raise ValueError("There is no row to score. Give a file with labelled examples.")
    results: dict[str, Any] = {"examples": len(labels), "skipped": bad_rows.count}
    results.update(score_logits(np.array(logits), np.array(labels), predictor.label_names))
    if by_distance:
        results["by_edit_distance"] = _bands(np.array(distances), np.argmax(logits, axis=1) == labels)
    return results


def edit_distance(first: Sequence[str], second: Sequence[str]) -> int:
    """The fewest words to insert, delete or replace."""
    costs = list(range(len(second) + 1))
    for row, word in enumerate(first, 1):
        diagonal, costs[0] = costs[0], row
        for column, other in enumerate(second, 1):
            diagonal, costs[column] = (
                costs[column],
                min(diagonal + (word != other), costs[column] + 1, costs[column - 1] + 1),
            )
    return costs[-1]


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


def _bands(distances: np.ndarray, correct: np.ndarray) -> list[dict[str, Any]]:
    """The bands are 0-2, 3-4, ..., 19-20 and 21+, so that the paper's "within distance 10" ends one."""
    tops = np.clip(-(-distances // _BAND) * _BAND, _BAND, _LAST_BAND + _BAND)
    return [
        {
            "distance": f"{_LAST_BAND + 1}+" if top > _LAST_BAND else f"{top - _BAND + (top > _BAND)}-{top}",
            "examples": int((tops == top).sum()),
            "accuracy": float(correct[tops == top].mean()),
        }
        for top in np.unique(tops).tolist()
    ]
