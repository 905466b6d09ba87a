"""A `Review` as one page that needs no other file, and its mislabelled rows as a table for a spreadsheet.

Both hold the users' text. It is escaped, and neither file is ever published with the model.
"""

from __future__ import annotations

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from sklearn.metrics import confusion_matrix

from ..inference.writers import printable, spreadsheet_cell
from .abstaining import coverage
from .baselines import linear_method
from .metrics import count, reliability
from .mistakes import Mistake, commonest_confusions, confidence, worst_mistakes
from .review import Review
from .rows import split_place

REPORT_FILES = ("report.html", "mislabelled.csv")

_METRICS = {
    "accuracy": "Accuracy",
    "binary_accuracy": "Binary accuracy",
    "f1": "F1",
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
    task, rows, probabilities = review.task, review.rows, review.probabilities
    predicted = review.predictions["model"]
    figures, lead = _figures(review)
    names = dict(_METRICS)
    if task.is_binary:
        names["f1"] = f"F1 of “{task.labels[1]}”"
    if task.is_multi_label:
        names["accuracy"] = "Rows with every label right"
    contents = {
        "review": review,
        "task": task,
        "figures": figures,
        "lead": lead,
        "metric_names": names,
        "plain_numbers": _PLAIN_NUMBERS,
        "linear_method": linear_method(task),
        "errors": worst_mistakes(task, rows, predicted, confidence(task, probabilities, rows.labels), _ERRORS),
    }
    if task.is_score:
        sample = np.random.default_rng(0).permutation(len(probabilities))[:_SCATTERED_ROWS]
        return {**contents, "points": np.column_stack([rows.labels, probabilities])[sample]}
    counts = count(task, predicted, rows.labels)
    classes = list(zip(task.labels, counts.true, counts.precision, counts.recall, counts.f1, strict=True))
    occurring = [classes[number] for number in np.flatnonzero(counts.true + counts.given)]
    contents.update(
        classes=sorted(occurring, key=lambda row: row[-1]),
        confusions=commonest_confusions(task, rows, probabilities, _CONFUSIONS),
        reliability=reliability(task, probabilities, rows.labels),
        coverage=coverage(task, probabilities, rows.labels),
        cut_offs=review.cut_offs(),
        matrix=None,
    )
    if not task.is_multi_label and len(task.labels) <= _MATRIX_CLASSES:
        contents["matrix"] = confusion_matrix(rows.labels, predicted, labels=range(len(task.labels)))
    return contents


def _figures(review: Review) -> tuple[dict[str, dict[str, Figure]], Figure | None]:
    """Each metric's figure for each predictor, and the model's lead over TF-IDF in the metric that decides."""
    draws, found, metric = review.resampled(), review.figures, review.metric

    def margin(values: np.ndarray | None) -> float | None:
        return None if values is None else 1.96 * float(values.std())

    repeats = {"binary_accuracy"} if review.task.is_binary else {"f1"}
    figures = {
        name: {who: Figure(found[who][name], margin(draws[who].get(name))) for who in found}
        for name in _METRICS
        if name in found["model"] and name not in repeats
    }
    if "tfidf" not in found:
        return figures, None
    lead = found["model"][metric] - found["tfidf"][metric]
    return figures, Figure(lead, margin(draws["model"][metric] - draws["tfidf"][metric]))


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
