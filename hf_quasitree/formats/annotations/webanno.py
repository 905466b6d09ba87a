"""WebAnno TSV 3, which INCEpTION writes too: each sentence's text, then a line for each word with its offsets."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from ..rows import Row, Table, column_key
from ..text_files import TextFile

_LAYER = re.compile(r"(?<=[\r\n])#T_SP=(?P<layer>[^|\s]+)\|?(?P<features>\S*)")
_WORD = re.compile(r"\d+-\d+(?:\.\d+)?\t(?P<start>\d+)-(?P<end>\d+)\t[^\t]*\t?(?P<cells>.*)")
_VALUE = re.compile(r"(?P<label>(?:\\.|[^|\[\\])+)(?:\[(?P<number>\d+)\])?")
_ESCAPES = {"t": "\t", "r": "\r", "n": "\n", "f": "\f"}


class _Feature(NamedTuple):
    """A feature of a layer of spans."""

    layer: str
    name: str

    @property
    def column(self) -> str:
        return f"{self.layer.rpartition('.')[2]}_{self.name}"


def holds_webanno(file: TextFile) -> bool:
    return file.head.startswith("#FORMAT=WebAnno TSV 3")


def webanno_table(file: TextFile) -> Table:
    """A row for each sentence, with a column such as `NamedEntity_value` for each feature. The likeliest is first."""
    features = []
    for layer in _LAYER.finditer(file.head):
        features += [_Feature(layer["layer"], name) for name in layer["features"].split("|")]
    keys = [column_key(feature.column) for feature in features]

    def rows() -> Iterator[Row]:
        for _, group in groupby(file.lines(), key=lambda numbered: bool(numbered[1].strip())):
            lines = [(number, line) for number, line in group if line.startswith("#Text=") or line[:1].isdigit()]
            if lines:
                yield _sentence(file, lines, keys)

    names = ["text", *(feature.column for feature in sorted(features, key=_rank))]
    return Table(str(file.path), f"{file.encoding_name}, WebAnno", {column_key(name): name for name in names}, rows())


def _rank(feature: _Feature) -> tuple[bool, bool]:
    """Named entities and a project's own layers come before those of grammar, and a value comes before an id."""
    is_built_in = feature.layer.startswith(("de.tudarmstadt.", "org.dkpro."))
    is_grammar = is_built_in and not feature.layer.endswith(".NamedEntity")
    return is_grammar, feature.name != "value"


def _sentence(file: TextFile, lines: list[tuple[int, str]], keys: Sequence[str]) -> Row:
    text_lines = []
    words = []
    for number, line in lines:
        if line.startswith("#Text="):
            text_lines.append(_unescape(line.removeprefix("#Text=")))
        elif word := _WORD.fullmatch(line):
            words.append(word)
        else:
            return Row(f"{file.path}, line {number}", {}, "this is not a word's number, offsets and text, with tabs")
    spans = {key: _spans(words, column) for column, key in enumerate(keys)}
    return Row(f"{file.path}, line {lines[0][0]}", {"text": "\n".join(text_lines), **spans})


def _spans(words: list[re.Match[str]], column: int) -> list[dict[str, Any]]:
    """The spans in one column of a sentence. The words of one span share a number, as in `date[2]`."""
    spans: dict[Any, dict[str, Any]] = {}
    for word in words:
        cells = word["cells"].split("\t")
        if column >= len(cells) or cells[column] == "_":
            continue
        sentence_start = int(words[0]["start"])  # The file counts offsets from the start of the document.
        start = int(word["start"]) - sentence_start
        end = int(word["end"]) - sentence_start
        for value in _VALUE.finditer(cells[column]):
            label = "" if value["label"] == "*" else _unescape(value["label"])
            span = spans.setdefault(value["number"] or (start, label), {"start": start, "label": label})
            span["end"] = end
    return list(spans.values())


def _unescape(text: str) -> str:
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), text)
