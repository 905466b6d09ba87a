"""A `Review` as one page that needs no other file, and its mislabelled rows as a table for a spreadsheet.

Both hold the users' text. It is escaped, and neither file is ever published with the model.
"""

from __future__ import annotations

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from sklearn.metrics import confusion_matrix

from ..formats.writing import printable, spreadsheet_cell
from .evaluators import LabelJudge
from .labelled_texts import split_place
from .metrics import reliability
from .mistakes import Mistake, commonest_confusions, worst_mistakes
from .review import Review
from .spans import scored_spans, span_errors

REPORT_FILES = ("report.html", "mislabelled.csv")

_METRICS = {
    "accuracy": "Accuracy",
    "binary_accuracy": "Binary accuracy",
    "f1": "F1",
    "intent_accuracy": "Intent accuracy",
    "micro_f1": "Micro-F1",
    "macro_f1": "Macro-F1",
    "auc": "AUC",
    "average_precision": "Average precision",
    "calibration_error": "Calibration error",
    "pearson": "Pearson",
    "spearman": "Spearman",
    "mse": "Mean squared error",
}
_PLAIN_NUMBERS = ("auc", "average_precision", "calibration_error", "pearson", "spearman", "mse")
_CONFUSIONS, _ERRORS, _MATRIX_CLASSES, _SCATTERED_ROWS = 12, 15, 8, 1500


class Figure(NamedTuple):
    value: float
    margin: float | None
    """Half the width of its 95% interval, if it has one."""


def write_report(review: Review, path: Path, title: str, table_name: str = REPORT_FILES[1]) -> list[Path]:
    """Returns the files that it wrote. The table goes beside the page, if there was a search for mislabelled rows."""
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("report.html").render(title=title, table_name=table_name, **_contents(review))
    path.write_text(page, encoding="utf-8")
    if review.mislabelled is None:
        return [path]
    _write_table(review.mislabelled, path.with_name(table_name))
    return [path, path.with_name(table_name)]


def _contents(review: Review) -> dict[str, Any]:
    judge = review.judge
    return {
        "review": review,
        "task": judge.task,
        "figures": _figures(review),
        "lead": review.lead if review.baseline_rows else None,
        "metric_names": _METRICS | judge.metric_titles(),
        "plain_numbers": _PLAIN_NUMBERS,
        "coverage": judge.coverage(review.probabilities, review.rows.labels),
        "cut_offs": review.cut_offs(),
        **{"labels": _of_labels, "scores": _of_scores, "spans": _of_spans}[judge.page](review),
    }


def _worst_errors(review: Review) -> list[Mistake]:
    confidences = review.judge.confidences(review.probabilities, review.rows.labels)
    return worst_mistakes(review.judge.task, review.rows, review.predictions["model"], confidences, _ERRORS)


def _of_scores(review: Review) -> dict[str, Any]:
    sample = np.random.default_rng(0).permutation(len(review.probabilities))[:_SCATTERED_ROWS]
    points = np.column_stack([review.rows.labels, review.probabilities])[sample]
    return {"errors": _worst_errors(review), "points": points}


def _of_spans(review: Review) -> dict[str, Any]:
    labels, predicted = review.rows.labels, review.predictions["model"]
    by_type = [(name, *figures.values()) for name, figures in review.judge.by_type(predicted, labels).items()]
    scores, are_right = scored_spans(review.probabilities, labels)
    return {
        "classes": sorted(by_type, key=lambda row: row[-1]),
        "reliability": reliability(scores, are_right) if len(scores) else reliability(np.zeros(1), np.zeros(1)),
        "span_errors": span_errors(review.rows, predicted),
    }


def _of_labels(review: Review) -> dict[str, Any]:
    judge = cast("LabelJudge", review.judge)
    names, labels, predicted = judge.task.labels, review.rows.labels, review.predictions["model"]
    counts = judge.count(predicted, labels)
    classes = list(zip(names, counts.true, counts.precision, counts.recall, counts.f1, strict=True))
    occurring = [classes[number] for number in np.flatnonzero(counts.true + counts.given)]
    has_matrix = labels.ndim == 1 and len(names) <= _MATRIX_CLASSES
    return {
        "classes": sorted(occurring, key=lambda row: row[-1]),
        "confusions": commonest_confusions(judge.task, review.rows, review.probabilities, _CONFUSIONS),
        "reliability": judge.reliability(review.probabilities, labels),
        "errors": _worst_errors(review),
        "matrix": confusion_matrix(labels, predicted, labels=range(len(names))) if has_matrix else None,
    }


def _figures(review: Review) -> dict[str, dict[str, Figure]]:
    """Each metric's figure for each predictor."""

    def figure(who: str, name: str) -> Figure:
        return Figure(review.figures[who][name], review.margin_of(who, name))

    titles = review.judge.metric_titles()
    repeated = "binary_accuracy" if "f1" in titles else "f1"
    names = [name for name in _METRICS | titles if name in review.figures["model"] and name != repeated]
    return {name: {who: figure(who, name) for who in review.figures} for name in names}


def _write_table(mistakes: Sequence[Mistake], path: Path) -> None:
    """With a byte-order mark, by which Excel knows UTF-8."""
    text_names = ["text", "text_pair"][: len(mistakes[0].texts) if mistakes else 1]
    with path.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["file", "line", *text_names, "label", "suggested", "doubt"])
        for place, texts, labels, predicted, doubt in mistakes:
            source, line = split_place(place)
            writer.writerow(
                map(spreadsheet_cell, [source, line, *texts, "|".join(labels), "|".join(predicted), round(doubt, 6)])
            )
