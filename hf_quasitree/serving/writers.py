"""Predictions beside their inputs: as a table for a terminal, or in any form that `RowWriter` has."""

from __future__ import annotations

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..data.examples import Example, as_string
from ..formats.writing import RowWriter, printable
from ..tasks.task import Task
from ..text.tree import Tree
from .arrow_tables import answer_types, free_prefix
from .streams import Prediction


@dataclass
class Writer:
    """Each row's input, then its answer. If the input has a column such as `label`, the answer's is `predicted_label`.

    Attributes:
        form: "table", or one of `RowWriter`'s.
        kept: The input's columns, by key, to give in place of the texts.
        types: Their Arrow types, by name, for Parquet.
    """

    out: Any
    form: str
    task: Task
    pairs: bool
    kept: Mapping[str, str] | None = None
    all_labels: bool = False
    types: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._inputs = list(self.kept.values()) if self.kept else ["text", "text_pair"][: 1 + self.pairs]
        self._all_scores = "all_scores" if "scores" in self.task.answer_fields else "scores"
        self._answers = [*self.task.answer_fields, *(self.task.labels if self.all_labels else ())]
        self._prefix = free_prefix([*self._answers, *[self._all_scores] * self.all_labels, "error"], self.kept or ())
        if self.form == "table":
            self._start_table()
            return
        own = (
            answer_types([*self._answers, "error"])
            if self.form == "parquet"
            else dict.fromkeys([*self._answers, "error"])
        )
        types = {name: self.types.get(name, "string") for name in self._inputs}
        self._rows = RowWriter(self.out, self.form, types | {self._prefix + name: kind for name, kind in own.items()})

    def write(self, predictions: Sequence[Prediction]) -> None:
        if self.form == "table":
            for prediction in predictions:
                self._write_for_a_terminal(prediction)
        else:
            self._rows.write([self._input(one.example) | self._answer(one) for one in predictions])

    def close(self) -> None:
        if self.form != "table":
            self._rows.close()

    def _input(self, example: Example) -> dict[str, Any]:
        if not self.kept:
            return dict(zip(self._inputs, map(as_string, example.texts), strict=False))
        cells = {name: (example.cells or {}).get(key) for key, name in self.kept.items()}
        return {name: as_string(cell) if isinstance(cell, Tree) else cell for name, cell in cells.items()}

    def _answer(self, prediction: Prediction) -> dict[str, Any]:
        answer = _rounded(prediction.answer or dict.fromkeys(self.task.answer_fields))
        if scores := answer.pop("all_scores", None):
            answer.update({self._all_scores: scores} if self.form == "jsonl" else scores)
        if prediction.example.problem:
            answer["error"] = describe_problem(prediction.example)
        if self.form in ("csv", "tsv"):
            answer = {name: value if name == "entities" else _joined(value) for name, value in answer.items()}
        return {self._prefix + name: value for name, value in answer.items()}

    def _start_table(self) -> None:
        self._answers = [name for name in self._answers if name != "entities"]  # They are marked in the text.
        room = 2 if "labels" in self._answers else 1  # For how many labels a row has room.
        label_width = room * max(map(len, [*self._answers[:1], "", *getattr(self.task, "intents", self.task.labels)]))
        self._widths = [label_width, 6 * room, *(max(len(name), 6) for name in self._answers[2:])]
        self._write_line(self._answers, self._inputs)

    def _write_for_a_terminal(self, prediction: Prediction) -> None:
        example, answer = prediction
        inputs = list(map(self._input(example).get, self._inputs))
        if example.problem:
            self._write_line(["error", *[""] * (len(self._answers) - 1)], inputs)
            return
        cells = [_joined((answer.get("all_scores", {}) | answer)[name], ".3f") or "-" for name in self._answers]
        marked = self.task.marked(text := as_string(example.texts[0]), answer)
        self._write_line(cells, inputs if marked == text else [marked], is_cut=marked == text)

    def _write_line(self, cells: Sequence[str], inputs: Sequence[Any], *, is_cut: bool = True) -> None:
        room = max(shutil.get_terminal_size().columns - sum(self._widths) - 2 * len(self._widths), 20)
        text = " | ".join(map(_joined, inputs))
        text = text if len(text) <= room or not is_cut else f"{text[: room - 3]}..."
        self.out.write(printable("  ".join([*map(str.ljust, cells, self._widths), text])) + "\n")


def describe_problem(example: Example) -> str:
    return f"{example.place}: {example.problem}{'' if example.problem.endswith('.') else '. Fix the row.'}"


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
