"""Cells that hold a list, a mapping or a nested record, as such or printed into a string by some tool."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

_PRINTED_BY_NUMPY = re.compile(r"\[\s*(?:(?:'[^']*'|-?[\d.]+)(?:\s+|(?=\])))+\]")
_NUMPY_ITEM = re.compile(r"'([^']*)'|(-?[\d.]+)")


def structure(cell: Any) -> Any:
    """The list or mapping that a cell holds, or else the cell itself.

    A string in the notation of JSON, Python or NumPy, or such as `[a, b]`, becomes lists and dicts of strings.
    """
    if isinstance(cell, tuple | set):
        return list(cell)
    if not isinstance(cell, str):
        return cell
    text = cell.strip()
    is_printed = text[:1] + text[-1:] in ("[]", "{}")
    return _parse(text) if is_printed else cell


def nested_fields(cell: Any) -> Iterator[tuple[str, Any]]:
    """A record's fields, and those of the records in them, under names such as `data.text`."""
    record = structure(cell)
    if isinstance(record, Mapping):
        for name, value in record.items():
            yield str(name), value
            yield from ((f"{name}.{inner}", found) for inner, found in nested_fields(value))


@lru_cache(maxsize=1024)
def _parse(text: str) -> Any:
    import yaml

    if _PRINTED_BY_NUMPY.fullmatch(text):
        return list(map("".join, _NUMPY_ITEM.findall(text)))
    try:
        return json.loads(text, parse_int=str, parse_float=str)
    except (ValueError, RecursionError):
        try:
            return yaml.load(text, yaml.BaseLoader)
        except (yaml.YAMLError, RecursionError):
            return text
