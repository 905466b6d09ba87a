"""A `Review` as one page that needs no other file, and its mislabelled rows as a table for a spreadsheet.

Both hold the users' text. It is escaped, and neither file is ever published with the model.
"""

from __future__ import annotations

import csv
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import confusion_matrix

from ..formats.pages import render_part, write_page
from ..formats.writing import spreadsheet_cell
from .evaluators import LabelEvaluator
from .head_reviews import HeadReview, SpanReview, TextReview
from .labelled_texts import split_place
from .metrics import reliability
from .mistakes import Mistake, commonest_confusions, worst_mistakes
from .review import Review
from .spans import as_spans, scored_spans, span_errors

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
_SPAN_METRICS = {"f1": "Span F1", "precision": "Span precision", "recall": "Span recall"}
_CONFUSIONS = 12
_ERRORS = 15
_MATRIX_CLASSES = 8
_SCATTERED_ROWS = 1500


class Figure(NamedTuple):
    value: float
    margin: float | None
    """Half the width of its 95% interval, if it has one."""


def write_report(
    review: Review, path: Path, title: str, table_name: str = REPORT_FILES[1], opening: Sequence[str] = ()
) -> list[Path]:
    """Returns the files that it wrote. The table goes beside the page, if there was a search for mislabelled rows.

    `opening` has any parts that the page starts with.
    """
    render = partial(render_part, "evaluation/report_head.html", split=review.split, table_name=table_name)
    parts = list(opening)
    if review.spans:
        parts.append(
            render(
                **_of_spans(review.spans),
                languages=review.languages[0],
                heading=title,
                prefix="",
                has_intents=bool(review.text),
            )
        )
    if review.text:
        heading, prefix = ("Intents", "intent-") if review.spans else (title, "")
        parts.append(
            render(
                **_of_text(review.text),
                languages=review.languages[-1],
                heading=heading,
                prefix=prefix,
                has_intents=False,
            )
        )
    write_page(path, f"{title}: model report", parts)
    if not review.text or review.text.mislabelled is None:
        return [path]
    _write_table(review.text.mislabelled, path.with_name(table_name))
    return [path, path.with_name(table_name)]


def _of_any_head(review: HeadReview, titles: dict[str, str]) -> dict[str, Any]:
    """What every part of the page has. `titles` are the metrics that this head words in its own way."""
    repeated = "binary_accuracy" if "f1" in titles else "f1"
    shown = [name for name in _METRICS | titles if name in review.figures["model"] and name != repeated]
    return {
        "review": review,
        "figures": {
            name: {who: Figure(own[name], review.margin_of(who, name)) for who, own in review.figures.items()}
            for name in shown
        },
        "lead": review.lead if review.baseline_rows else None,
        "metric_names": _METRICS | titles,
        "plain_numbers": _PLAIN_NUMBERS,
        "coverage": review.coverage(),
        "cut_offs": review.cut_offs(),
    }


def _of_spans(review: SpanReview) -> dict[str, Any]:
    weakest_first = sorted(review.tallies["model"].by_type().items(), key=lambda item: item[1]["f1"])
    scores, are_right = scored_spans(review.entities, review.rows.spans)
    return _of_any_head(review, _SPAN_METRICS) | {
        "noun": "type",
        "nouns": "types",
        "class_count": len(review.types),
        "is_binary": False,
        "off_topic": None,
        "classes": [(name, *figures.values()) for name, figures in weakest_first],
        "reliability": reliability(scores, are_right) if len(scores) else reliability(np.zeros(1), np.zeros(1)),
        "span_errors": span_errors(review.rows, as_spans(review.entities)),
    }


def _of_text(review: TextReview) -> dict[str, Any]:
    evaluator = review.evaluator
    task = evaluator.task
    noun, nouns = evaluator.noun or ("", "")
    confidences = evaluator.confidences(review.probabilities, review.rows.labels)
    contents = _of_any_head(review, evaluator.metric_titles()) | {
        "noun": noun,
        "nouns": nouns,
        "class_count": len(task.class_names),
        "label_names": task.labels,
        "is_binary": task.is_binary,
        "off_topic": review.off_topic,
        "errors": worst_mistakes(task, review.rows, review.predictions["model"], confidences, _ERRORS),
    }
    return contents | (_of_labels(review, evaluator) if isinstance(evaluator, LabelEvaluator) else _of_scores(review))


def _of_scores(review: TextReview) -> dict[str, Any]:
    sample = np.random.default_rng(0).permutation(len(review.probabilities))[:_SCATTERED_ROWS]
    return {"points": np.column_stack([review.rows.labels, review.probabilities])[sample]}


def _of_labels(review: TextReview, evaluator: LabelEvaluator) -> dict[str, Any]:
    names = evaluator.task.labels
    labels = review.rows.labels
    predicted = review.predictions["model"]
    counts = evaluator.count(predicted, labels)
    classes = list(zip(names, counts.true, counts.precision, counts.recall, counts.f1, strict=True))
    occurring = [classes[number] for number in np.flatnonzero(counts.true + counts.given)]
    has_matrix = labels.ndim == 1 and len(names) <= _MATRIX_CLASSES
    return {
        "classes": sorted(occurring, key=lambda row: row[-1]),
        "confusions": commonest_confusions(evaluator.task, review.rows, review.probabilities, _CONFUSIONS),
        "reliability": evaluator.reliability(review.probabilities, labels),
        "matrix": confusion_matrix(labels, predicted, labels=range(len(names))) if has_matrix else None,
    }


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
