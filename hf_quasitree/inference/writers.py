"""Predictions as JSON Lines, CSV or a table, written as they come."""

from __future__ import annotations

import csv
import io
import json
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TextIO

from ..data.examples import Example, as_string
from ..formats.rows import column_key
from ..models.task import Task
from ..models.text_tree import Tree
from .predictor import Prediction

_NUMBER = re.compile(r"[-+]?[0-9]*[.,]?[0-9]+([eE][-+]?[0-9]+)?")


@dataclass
class Writer:
    """Each row's input, then its answer. If the input has a column such as `label`, the answer's is `predicted_label`.

    `form` is "jsonl", "csv" or "table". `kept` has the input's columns, by key, to give in place of the texts.
    """

    out: TextIO
    form: str
    task: Task
    pairs: bool
    kept: Mapping[str, str] | None = None
    all_labels: bool = False
    min_score: float | None = None

    def __post_init__(self) -> None:
        self._inputs = list(self.kept.values()) if self.kept else ["text", "text_pair"][: 1 + self.pairs]
        self._answers = ["labels", "scores"] if self.task.is_multi_label else ["label", "score"]
        self._shown = self.task.labels if self.all_labels else ()
        self._all_scores = "all_scores" if self.task.is_multi_label else "scores"
        names = [*self._answers, *self._shown, *[self._all_scores] * self.all_labels, "error"]
        self._prefix = ""
        while self.kept and any(column_key(self._prefix + name) in self.kept for name in names):
            self._prefix += "predicted_"
        label_width = max(map(len, [self._answers[0], *self.task.labels])) * (1 + self.task.is_multi_label)
        self._widths = [label_width, 6 * (1 + self.task.is_multi_label), *(max(len(name), 6) for name in self._shown)]
        if self.form == "csv":
            self._write_csv([*self._inputs, *(self._prefix + name for name in [*self._answers, *self._shown, "error"])])
        elif self.form == "table":
            self._write_line([*self._answers, *self._shown], self._inputs)

    def write(self, predictions: Sequence[Prediction]) -> None:
        logits = [found.logits for found in predictions if found.logits]
        results = zip(self.task.answers(logits, self.min_score), self.task.probabilities(logits).tolist(), strict=True)
        for example, _ in predictions:
            answer, scores = (dict.fromkeys(self._answers), None) if example.problem else next(results)
            if scores and self.all_labels:
                answer[self._all_scores] = dict(zip(self._shown, scores, strict=True))
            if example.problem:
                answer["error"] = describe_problem(example)
            self._write_row(self._input(example), answer)
        self.out.flush()

    def _input(self, example: Example) -> dict[str, Any]:
        if not self.kept:
            return dict(zip(self._inputs, map(as_string, example.texts), strict=False))
        if len(self.kept) > len(self._inputs) and self.form != "jsonl":
            late = list(self.kept.values())[len(self._inputs)]
            raise ValueError(f"{example.place}: the column {late} comes too late for the header. Pass --format jsonl.")
        cells = {name: (example.cells or {}).get(key) for key, name in self.kept.items()}
        return {name: as_string(cell) if isinstance(cell, Tree) else cell for name, cell in cells.items()}

    def _write_row(self, given: dict[str, Any], answer: dict[str, Any]) -> None:
        if self.form == "jsonl":
            record = given | {self._prefix + name: _rounded(value) for name, value in answer.items()}
            self.out.write(json.dumps(record, default=str) + "\n")
            return
        inputs = [given.get(name) for name in self._inputs]
        answers = [
            *map(answer.get, self._answers),
            *(answer.get(self._all_scores, {}).get(name) for name in self._shown),
        ]
        if self.form == "csv":
            self._write_csv([*inputs, *(_joined(_rounded(value)) for value in answers), answer.get("error")])
        else:
            label, *scores = (_joined(value, ".3f") for value in answers)
            self._write_line(["error" if "error" in answer else label or "-", *scores], inputs)

    def _write_csv(self, cells: Sequence[Any]) -> None:
        """`csv` quotes a cell for the line ends that it writes, so it is given both."""
        texts = [
            json.dumps(cell, default=str) if isinstance(cell, list | dict) else spreadsheet_cell(cell) for cell in cells
        ]
        csv.writer(row := io.StringIO(), lineterminator="\r\n").writerow(texts)
        line = row.getvalue().removesuffix("\r\n")
        self.out.write(f"{printable(line) if self.out.isatty() else line}\n")

    def _write_line(self, cells: Sequence[str], inputs: Sequence[Any]) -> None:
        room = max(shutil.get_terminal_size().columns - sum(self._widths) - 2 * len(self._widths), 20)
        text = " | ".join(map(_joined, inputs))
        text = text if len(text) <= room else f"{text[: room - 3]}..."
        self.out.write(printable("  ".join([*map(str.ljust, cells, self._widths), text])) + "\n")


def describe_problem(example: Example) -> str:
    return f"{example.place}: {example.problem}{'' if example.problem.endswith('.') else '. Fix the row.'}"


def printable(text: str) -> str:
    """With no control characters, which a terminal would obey and XML would refuse."""
    return "".join(character if character.isprintable() or character == "\u200d" else " " for character in text)


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _rounded(score) for name, score in value.items()}
    if isinstance(value, list):
        return list(map(_rounded, value))
    return round(value, 6) if isinstance(value, float) else value


def _joined(value: Any, float_format: str = "") -> str:
    if isinstance(value, list):
        return "|".join(_joined(each, float_format) for each in value)
    return "" if value is None else format(value, float_format) if isinstance(value, float) else str(value)


def spreadsheet_cell(cell: Any) -> Any:
    """A spreadsheet would run such a cell as a formula. The apostrophe tells it not to. A number is no formula."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula and not _NUMBER.fullmatch(cell.strip()) else cell
