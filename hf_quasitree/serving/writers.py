"""Predictions beside their inputs: as a table for a terminal, or in any form that `row_writer` has."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from typing import Any

from ..data.examples import Example, as_string
from ..formats.rows import Original, OutputRow
from ..formats.writing import Layout, printable, row_writer
from ..tasks.heads import Heads
from ..tasks.spans import marked
from .arrow_tables import answer_types, free_prefix
from .streams import Prediction

_SCORE_WIDTH = 6


class Writer:
    """Each row's input, then its answer. No column that it adds has the name of another.

    If the input has a column such as `label`, the answer's is `predicted_label`. If a class has a name such as `error`,
    the column of its probability is `score_error`.

    Args:
        form: "table", or one of `row_writer`'s.
        kept: The input's columns, to give in place of the texts.
    """

    def __init__(
        self, out: Any, form: str, heads: Heads, pairs: bool, kept: Layout | None = None, all_labels: bool = False
    ) -> None:
        self.out = out
        self.form = form
        self.heads = heads
        self.keeps_columns = kept is not None
        layout = kept or Layout({name: name for name in ["text", "text_pair"][: 1 + pairs]})
        self._header = layout.header
        self._all_scores = "all_scores" if "scores" in heads.answer_fields else "scores"
        classes = heads.class_names if all_labels else ()
        fields = [*heads.answer_fields, *[self._all_scores] * all_labels, "error"]
        self._prefix = free_prefix([*fields, *classes], self._header if kept else ())
        taken = [*self._header, *(self._prefix + name for name in fields)]
        class_prefix = free_prefix(classes, taken, self._prefix, "score_")
        self._class_columns = {name: class_prefix + name for name in classes}
        if form == "table":
            self._start_table()
        else:
            self._rows = row_writer(out, form, layout, self._added_columns())

    def write(self, predictions: Sequence[Prediction]) -> None:
        if self.form == "table":
            for prediction in predictions:
                self._write_for_a_terminal(prediction)
        else:
            rows = [OutputRow(one.example.place, self._input(one.example), self._answer(one)) for one in predictions]
            self._rows.write(rows)

    def close(self) -> None:
        if self.form != "table":
            self._rows.close()

    def _added_columns(self) -> dict[str, Any]:
        """Their names, with their Arrow types if the form needs those."""
        fields = [*self.heads.answer_fields, "error"]
        types = answer_types(fields) if self.form == "parquet" else dict.fromkeys(fields)
        *answers, error = ((self._prefix + name, kind) for name, kind in types.items())
        probabilities = ((name, "float64") for name in self._class_columns.values())
        return dict([*answers, *probabilities, error])

    def _input(self, example: Example) -> Original:
        if self.keeps_columns and example.original:
            return example.original
        return Original(dict(zip(self._header, map(as_string, example.texts), strict=False)))

    def _answer(self, prediction: Prediction) -> dict[str, Any]:
        answer = _rounded(prediction.answer or dict.fromkeys(self.heads.answer_fields))
        scores = answer.pop("all_scores", {})
        if scores and self.form == "jsonl":
            answer[self._all_scores] = scores
        if prediction.example.problem:
            answer["error"] = describe_problem(prediction.example)
        if self.form in ("csv", "tsv"):
            answer = {name: value if name == "entities" else _joined(value) for name, value in answer.items()}
        cells = {self._prefix + name: value for name, value in answer.items()}
        if self.form != "jsonl":
            cells |= {column: scores.get(name) for name, column in self._class_columns.items()}
        return cells

    def _start_table(self) -> None:
        self._fields = [name for name in self.heads.answer_fields if name != "entities"]  # They are marked in the text.
        titles = [*self._fields, *self._class_columns]
        labels_in_a_row = 2 if "labels" in self._fields else 1
        label_width = max(map(len, [*titles[:1], "", *self.heads.labels]))
        self._widths = [labels_in_a_row * label_width, labels_in_a_row * _SCORE_WIDTH]
        self._widths += [max(len(title), _SCORE_WIDTH) for title in titles[2:]]
        self._write_line(titles, list(self._header.values()))

    def _write_for_a_terminal(self, prediction: Prediction) -> None:
        example, answer = prediction
        inputs = list(map(self._input(example).cells.get, self._header))
        if example.problem:
            blanks = [""] * (len(self._fields) + len(self._class_columns) - 1)
            self._write_line(["error", *blanks], inputs)
            return
        values = [answer[name] for name in self._fields] + [answer["all_scores"][name] for name in self._class_columns]
        cells = [_joined(value, ".3f") or "-" for value in values]
        if answer.get("entities"):
            self._write_line(cells, [marked(as_string(example.texts[0]), answer["entities"])], is_cut=False)
        else:
            self._write_line(cells, inputs)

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
