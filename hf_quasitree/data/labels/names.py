"""The names and descriptions of labels, as `--labels` gives them, and what they say in words."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import regex

from ...formats.rows import is_filled
from ...formats.tables import TABLE_SUFFIXES, has_suffix
from ..arguments import ReadingArguments
from ..reading import open_table
from .cells import label_key, label_text

_NAME_COLUMNS = ("label", "name", "intent", "class", "category", "queue")
_WORD = regex.compile(r"\p{Lu}{2,}(?!\p{Ll})|\p{L}[\p{L}\p{M}--\p{Lu}]*", regex.V1)


def read_labels(given: Any) -> dict[str, str]:
    """Each name with its description, which may be empty. `given` is names, a mapping, or a table's path."""
    if isinstance(given, Mapping):
        entries = list(given.items())
    elif len(given) == 1 and has_suffix(Path(given[0]), (*TABLE_SUFFIXES, ".txt")):
        entries = _read_table(Path(given[0]))
    else:
        names = str(given[0]).split(",") if len(given) == 1 else given
        entries = [(name, "") for name in names]
    keys = Counter(label_key(label_text(name)) for name, _ in entries)
    if wrong := [key for key, count in keys.items() if count > 1 or not key]:
        problem = f"the name {wrong[0]} twice" if wrong[0] else "an empty name"
        raise ValueError(f"--labels has {problem}. Remove one.")
    return {label_text(name): label_text(description) for name, description in entries}


def label_texts(names: Sequence[str], descriptions: Mapping[str, str]) -> dict[str, list[str]]:
    """For each label, the texts that say what it means: its name if that is words, and any description.

    `card_arrival` is words. `C17` is not, and nor is `topic 3` beside `topic 4`.
    """
    spelled = {name: " ".join(_WORD.findall(name)).lower() for name in names}
    counts = Counter(spelled.values())

    def are_words(text: str) -> bool:
        has_long_word = any(len(word) > 2 for word in text.split())
        return counts[text] == 1 and (has_long_word or not text.isascii())

    texts: dict[str, list[str]] = {}
    for name, words in spelled.items():
        texts[name] = [words] if are_words(words) else []
        if description := descriptions.get(name):
            texts[name].append(description)
    return texts


def _read_table(path: Path) -> list[tuple[Any, Any]]:
    """Each row's name and description."""
    table = open_table(path, ReadingArguments(",".join(_NAME_COLUMNS), "description"), labelled=path.suffix != ".txt")
    first_column = next(iter(table.columns))
    name = next((key for key in _NAME_COLUMNS if key in table.columns), first_column)
    others = ["description"] if "description" in table.columns else [key for key in table.columns if key != name]
    if len(others) > 1:
        raise ValueError(f"{path} has the columns {', '.join(table.columns)}. Call two of them label and description.")
    entries = []
    for row in table.rows:
        if row.is_empty:
            continue
        if row.problem or not is_filled(row.cell(name)):
            raise ValueError(f"{row.place}: {row.problem or 'there is no name'}. Fix the row.")
        entries.append((row.cell(name), row.cell(others[0]) if others else ""))
    return entries
