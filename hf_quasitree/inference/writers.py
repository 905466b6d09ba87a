"""Predictions as JSON Lines, CSV or a table, written as they come."""

from __future__ import annotations

import csv
import json
import math
import shutil
from collections.abc import Callable, Sequence
from typing import Any, TextIO

from ..data.examples import as_string
from .predictor import Prediction

Record = dict[str, Any]


def make_record(prediction: Prediction, label_names: Sequence[str], *, all_labels: bool) -> Record:
    """`score` is the label's probability or, for a model that predicts a score, that score."""
    item, logits = prediction
    record: Record = dict(zip(("text", "text_pair"), map(as_string, item.texts), strict=False))
    if item.problem:
        return {**record, "label": None, "score": None, "error": f"{item.place}: {item.problem}"}
    best = max(logits)
    weights = [math.exp(logit - best) for logit in logits]
    scores = logits if len(logits) == 1 else [weight / sum(weights) for weight in weights]
    record.update(label=label_names[logits.index(best)], score=round(max(scores), 6))
    if all_labels:
        record["scores"] = {name: round(score, 6) for name, score in zip(label_names, scores, strict=True)}
    return record


def make_writer(
    form: str, out: TextIO, label_names: Sequence[str], *, pairs: bool, all_labels: bool
) -> Callable[[Record], Any]:
    """Write the header, if `form` has one, and return what writes a record."""
    if form == "jsonl":
        return lambda record: out.write(json.dumps(record) + "\n")
    text_names, shown = ["text", "text_pair"][: 1 + pairs], list(label_names) if all_labels else []

    def scores(record: Record) -> list[float | None]:
        return [record["score"], *(record.get("scores", {}).get(name) for name in shown)]

    if form == "csv":
        write_row = csv.writer(out, lineterminator="\n").writerow
        write_row(map(_as_text, [*text_names, "label", "score", *shown, "error"]))
        return lambda record: write_row(
            map(_as_text, [*map(record.get, [*text_names, "label"]), *scores(record), record.get("error")])
        )

    widths = [max(map(len, ["label", *label_names])), *(max(len(name), 6) for name in ["score", *shown])]
    room = max(shutil.get_terminal_size().columns - sum(widths) - 2 * len(widths), 20)

    def write_line(cells: Sequence[str], text: str) -> None:
        text = printable(text if len(text) <= room else f"{text[: room - 3]}...")
        out.write("  ".join([*map(str.ljust, map(printable, cells), widths), text]) + "\n")

    write_line(["label", "score", *shown], " | ".join(text_names))
    return lambda record: write_line(
        [record["label"] or "error", *("" if score is None else f"{score:.3f}" for score in scores(record))],
        " | ".join(record.get(name, "") for name in text_names),
    )


def printable(text: str) -> str:
    """With no control characters, which a terminal would obey and XML would refuse."""
    return "".join(character if character.isprintable() or character == "\u200d" else " " for character in text)


def _as_text(cell: Any) -> Any:
    """A spreadsheet would run such a cell as a formula. The apostrophe tells it not to."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell
