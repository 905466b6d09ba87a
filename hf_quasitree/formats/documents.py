"""A JSON or YAML file that is one document, with its rows somewhere inside."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

from .annotations.rasa import yaml_records
from .annotations.snips import are_utterances, snips_records
from .structures import nested_fields
from .text_files import TextFile

JSON_DOCUMENT = re.compile(
    r"""\s*(
        \[ \s* ( [{"\]] | \[\s*" )                              # A list of records, texts or pairs.
      | (\{ \s* "[^"]+": \s*)* \{ \s* \n                        # An object on several lines.
      | (\{ \s* "[^"]+": \s*)+ \[ \s* ( \n | \{ [^\n]* \s* \Z ) # An object that starts with the list of rows.
      | \{ (?= [^\n]* \s* \Z ) .*                               # One line from LUIS, Rasa or Snips.
        ( "luis_schema_version": | "rasa_nlu_data": | "utterances": \s* \[ \s* \{ \s* "data": )
    )""",
    re.VERBOSE,
)


def document_rows(file: TextFile, notation: str) -> Iterator[Any]:
    """The rows of a list that stands alone or inside an object. The file is read whole."""
    document = _load(file, notation)
    if isinstance(document, list):
        return map(_as_record, document)
    if isinstance(document, dict) and isinstance(document.get("nlu"), list):
        return yaml_records(document["nlu"])
    lists = {path: value for path, value in nested_fields(document) if isinstance(value, list) and value}
    if utterances := {path: records for path, records in lists.items() if are_utterances(records)}:
        return snips_records(utterances)
    with_texts = [records for records in lists.values() if isinstance(records[0], dict) and "text" in records[0]]
    candidates = with_texts or list(lists.values())
    if len(candidates) != 1:
        raise ValueError(f"{file.path} holds no single list of rows. Save it as a list of objects, or JSON Lines.")
    return map(_as_record, candidates[0])


def _load(file: TextFile, notation: str) -> Any:
    import yaml

    with file.stream() as stream:
        content = stream.read().lstrip("\ufeff")
    for number, line in enumerate(content.splitlines(), 1):
        if problem := file.problem(line, is_whole=True):
            raise ValueError(f"{file.path}, line {number}: {problem}")
    try:
        if notation == "JSON":
            return json.loads(content, object_pairs_hook=_with_each_key_once)
        return yaml.load(content, yaml.BaseLoader)
    except (ValueError, yaml.YAMLError, RecursionError) as error:
        raise ValueError(f"{file.path}: the {notation} is damaged ({' '.join(str(error).split())}). Fix it.") from None


def _with_each_key_once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """An object's fields. `json` alone would silently keep the last of two values for one key."""
    fields: dict[str, Any] = {}
    for key, value in pairs:
        if key in fields and fields[key] != value:
            raise ValueError(f"an object has two values for {key!r}")
        fields[key] = value
    return fields


def _as_record(item: Any) -> Any:
    """A row as a record. It may be written as a bare text, or as spaCy writes it: a text and its annotations."""
    match item:
        case str(text):
            return {"text": text}
        case [str(text), dict(annotations)]:
            return {"text": text} | annotations
    return item
