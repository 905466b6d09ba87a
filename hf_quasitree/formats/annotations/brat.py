"""brat's standoff format: a folder in which each `.txt` file has its spans in an `.ann` file of the same name."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..plain_texts import visible_files
from ..rows import Row, Table
from ..text_files import TextFile

logger = logging.getLogger(__name__)

_SPAN = re.compile(r"T\S*\s+(?P<label>\S+) (?P<places>\d+ \d+(?:;\d+ \d+)*)(?:\s+(?P<words>.*))?")


def brat_table(folder: Path, encoding: str | None) -> Table | None:
    """A row for each annotated text, or None for a folder with no `.ann` file."""
    files = [folder / path for path in visible_files(folder)]
    annotated = [path for path in files if path.suffix == ".ann"]
    if not annotated:
        return None
    if alone := [path for path in files if path.suffix == ".txt" and not path.with_suffix(".ann").exists()]:
        logger.warning(f"{folder}: leaving out {len(alone):,} text(s) with no .ann file, such as {alone[0].name}.")
    return Table(str(folder), "brat", {"text": "text", "spans": "spans"}, (_row(path, encoding) for path in annotated))


def _row(path: Path, encoding: str | None) -> Row:
    if not path.with_suffix(".txt").is_file():
        return Row(str(path), {}, f"its text is missing. Put {path.stem}.txt beside it.")
    file = TextFile.open(path.with_suffix(".txt"), encoding)
    text = "".join(line for _, line in file.raw_lines())
    if problem := file.problem(text):
        return Row(str(file.path), {}, problem)
    spans: list[dict[str, Any]] = []
    for number, line in TextFile.open(path, encoding).lines():
        if found := _SPAN.fullmatch(line):
            spans.extend(_fragments(found))
        elif line.startswith("T"):  # Other lines are relations, events and notes.
            return Row(f"{path}, line {number}", {}, "this is not a span such as T1, a tab, and date 4 10")
    return Row(str(path), {"text": text, "spans": spans})


def _fragments(span: re.Match[str]) -> Iterator[dict[str, Any]]:
    """A record for each part of a span. Only a span with gaps has several."""
    places = span["places"].split(";")
    for place in places:
        start, end = place.split()
        words = span["words"] if len(places) == 1 else None
        yield {"start": start, "end": end, "label": span["label"], "text": words}
