"""A JSON or YAML file that is one document, with its rows somewhere inside."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

from .structures import nested_fields
from .text_files import TextFile

JSON_DOCUMENT = re.compile(r'\s*(\[\s*[{"\]]|\{\s*\n|(\{\s*"\w+":\s*)+\[\s*\{[^\n]*\s*\Z)')
_RASA_MARK = re.compile(r"\[([^\]]+)\](?:\([^)]+\)|\{[^}]+\}|\[\{.+?\}\])")


def document_rows(file: TextFile, notation: str) -> Iterator[Any]:
    """A list of records or of texts, alone or as the one list in an object. It is read whole."""
    import yaml

    with file.stream() as stream:
        lines = stream.read().lstrip("\ufeff").splitlines(keepends=True)
    for number, line in enumerate(lines, 1):
        if problem := file.problem(line, is_whole=True):
            raise ValueError(f"{file.path}, line {number}: {problem}")
    try:
        document = json.loads("".join(lines)) if notation == "JSON" else yaml.load("".join(lines), yaml.BaseLoader)
    except (ValueError, yaml.YAMLError, RecursionError) as error:
        raise ValueError(f"{file.path}: the {notation} is damaged ({' '.join(str(error).split())}). Fix it.") from None
    if isinstance(document, dict) and type(document.get("nlu")) is list:
        return _rasa_rows(document["nlu"])
    inner = [value for _, value in nested_fields(document) if type(value) is list and value]
    if type(document) is not list and len(inner) != 1:
        raise ValueError(f"{file.path} holds no single list of rows. Save it as a list of objects, or JSON Lines.")
    return ({"text": record} if isinstance(record, str) else record for record in (inner[0] if inner else document))


def _rasa_rows(entries: list[Any]) -> Iterator[dict[str, Any]]:
    """Each intent has its examples in one block or in a list. Synonyms and patterns are no examples."""
    for entry in (entry for entry in entries if isinstance(entry, dict) and "intent" in entry):
        examples = entry.get("examples", "")
        for example in re.findall(r"(?m)^\s*-(.*)", examples) if isinstance(examples, str) else examples:
            text = example.get("text", "") if isinstance(example, dict) else example
            yield {"text": _RASA_MARK.sub(r"\1", str(text)), "intent": entry["intent"], "annotated": str(text)}
