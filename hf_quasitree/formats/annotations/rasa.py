"""Rasa's training data, in YAML and in Markdown, and the marks with which it and MASSIVE label words in a text."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from ..rows import Row, Table
from ..structures import structure
from ..text_files import TextFile

_MARK = re.compile(
    r"""
      \[ (?P<slot>\w[\w.-]*) \ :\  (?P<value>[^\[\]]+) \]                                  # [date : Friday]
    | \[ (?P<words>[^\[\]]+) \] (?:
          \( (?P<type>\w[\w.\ -]*) (?: :(?!//) [^)]* )? \)                                 # [Friday](date)
        | (?P<fields> \{ [^{}]*entity[^{}]* \} | \[ \{ [^\[\]]*entity[^\[\]]* \} \] )      # [Friday]{"entity": "date"}
      )
    """,
    re.VERBOSE,
)
_HEADING = re.compile(r"\s*##\s*(?P<kind>intent|synonym|regex|lookup)\s*:(?P<name>.*)")
_EXAMPLE = re.compile(r"\s*[-*+](.*)")
_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)
_COLUMNS = ("text", "intent", "annotated")


def has_marks(text: str) -> bool:
    """Whether the text has a mark that cannot be a link in Markdown, as `[the docs](docs.md)` can."""
    types = (mark["type"] or "" for mark in _MARK.finditer(text))
    return any("." not in kind and " " not in kind for kind in types)


def unmark(marked: str) -> tuple[str, list[dict[str, Any]]]:
    """The text without its marks, and for each mark a record of `start`, `end`, `entity` and any other fields."""
    text = ""
    entities = []
    done = 0
    for mark in _MARK.finditer(marked):
        text += marked[done : mark.start()]
        words = mark["value"] or mark["words"]
        entities.append(_fields(mark) | {"start": len(text), "end": len(text) + len(words)})
        text += words
        done = mark.end()
    return text + marked[done:], entities


def yaml_records(entries: list[Any]) -> Iterator[dict[str, Any]]:
    """A record for each example, which an intent has in one block or in a list. Synonyms and patterns give none."""
    for entry in entries:
        if not (isinstance(entry, dict) and "intent" in entry):
            continue
        examples = entry.get("examples", "")
        if isinstance(examples, str):
            examples = [found[1] for line in examples.splitlines() if (found := _EXAMPLE.match(line))]
        for example in examples:
            marked = example.get("text", "") if isinstance(example, dict) else example
            yield _record(str(marked), entry["intent"])


def holds_markdown(file: TextFile) -> bool:
    """Whether the first list item stands under one of Rasa's headings, such as `## intent:greet`."""
    lines = _COMMENT.sub("", file.head).splitlines()
    first = next((line for line in lines if _HEADING.match(line) or _EXAMPLE.match(line)), "")
    starts_with_heading = "".join(lines).lstrip().startswith("#")
    return starts_with_heading and bool(_HEADING.match(first))


def markdown_table(file: TextFile) -> Table:
    def rows() -> Iterator[Row]:
        with file.stream() as stream:
            content = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), stream.read().lstrip("\ufeff"))
        intent = None
        for number, line in enumerate(re.split("\r\n|\r|\n", content), 1):
            if heading := _HEADING.match(line):
                intent = heading["name"].strip() if heading["kind"] == "intent" else None
            elif intent is not None and (example := _EXAMPLE.match(line)):
                yield Row(f"{file.path}, line {number}", _record(example[1], intent), file.problem(line))

    return Table(str(file.path), f"{file.encoding_name}, Rasa's Markdown", {name: name for name in _COLUMNS}, rows())


def _record(marked: str, intent: Any) -> dict[str, Any]:
    text, _ = unmark(marked)
    return {"text": text, "intent": intent, "annotated": marked}


def _fields(mark: re.Match[str]) -> dict[str, Any]:
    """The `entity` and any other fields of a mark. If the mark lists several entities, the first is taken."""
    if not mark["fields"]:
        return {"entity": mark["slot"] or mark["type"]}
    fields = structure(mark["fields"])
    first = fields[0] if isinstance(fields, list) else fields
    return first if isinstance(first, dict) else {}
