"""Pairs that belong together, such as a question and its entry in an FAQ: reading them, and searching with them."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...data.arguments import ReadingArguments
from ...data.columns import filled_cells
from ...data.examples import BadRows, Example, as_string
from ...data.labels.cells import DIFFERENT, SAME, label_key, label_text
from ...data.reading import Reader, open_table
from ...data.splitting import identity
from ...formats.rows import Table, column_key
from ...searching.index import Index

logger = logging.getLogger(__name__)

_FEWEST_QUERIES = 20
_HELD_OUT_SHARE = 0.2
_MOST_HELD_OUT = 2000
_QUERY_NAMES = ("question", "query", "anchor")
_ENTRY_NAMES = ("answer", "entry", "positive", "passage", "document")
_LABEL_NAMES = ("label", "labels", "is_duplicate")


class PositivePair(NamedTuple):
    query: str
    entry: str


def read_pairs(path: str, arguments: ReadingArguments, bad_rows: BadRows) -> list[PositivePair]:
    """The distinct pairs of two different texts. If a column says which rows belong together, only those count."""
    table = open_table(path, arguments, pairs=True, labelled=False)
    reader = Reader(table, _with_usual_columns(table, arguments), pairs=True)
    label = _column_of_matches(table, arguments.label_column, reader.texts)
    examples = list(bad_rows.without(reader))
    if label:
        logger.info(f"{path}: using only the rows whose {table.columns[label]} says that they belong together.")
        examples = [example for example in examples if _label(example, label) in SAME]
    pairs = (PositivePair(*map(as_string, example.texts)) for example in examples)
    distinct = [pair for pair in dict.fromkeys(pairs) if identity(pair.query) != identity(pair.entry)]
    queries = len({identity(pair.query) for pair in distinct})
    entries = len({identity(pair.entry) for pair in distinct})
    if queries < _FEWEST_QUERIES or entries < 2:
        raise ValueError(
            f"{path} pairs {queries} different first text(s) with {entries} second one(s). Give at least "
            f"{_FEWEST_QUERIES} questions and 2 entries, and better a few hundred questions."
        )
    return distinct


def hold_out(pairs: Sequence[PositivePair]) -> tuple[list[PositivePair], list[PositivePair]]:
    """Those to learn from, and those to measure on. No query of the second has a near copy in the first."""
    queries = list(dict.fromkeys(identity(pair.query) for pair in pairs))
    count = min(round(_HELD_OUT_SHARE * len(queries)), _MOST_HELD_OUT)
    unseen = {queries[number] for number in np.random.default_rng(0).permutation(len(queries))[:count]}
    to_learn = [pair for pair in pairs if unseen.isdisjoint(map(identity, pair))]
    return to_learn, [pair for pair in pairs if identity(pair.query) in unseen]


def found_first(
    model: str | Path, pairs: Sequence[PositivePair], held_out: Sequence[PositivePair], language: str
) -> np.ndarray:
    """For each held-out query, whether an index of all the pairs' entries gives one of its own first."""
    partners = defaultdict(set)
    for pair in pairs:
        query, entry = map(identity, pair)
        partners[query].add(entry)
        partners[entry].add(query)
    entries = {identity(pair.entry): pair.entry for pair in pairs}
    queries = {identity(pair.query): pair.query for pair in held_out}
    index = Index(entries.values(), model=model, language=language)
    are_first = []
    for query, hits in zip(queries, index.search(queries.values(), k=2), strict=True):
        others = [found for hit in hits if (found := identity(hit["text"])) != query]  # It may be an entry itself.
        are_first.append(not partners[query].isdisjoint(others[:1]))
    return np.array(are_first)


def _with_usual_columns(table: Table, arguments: ReadingArguments) -> ReadingArguments:
    """Columns such as question and answer need no flags, in whatever order they stand."""
    query = arguments.text_column or next((name for name in _QUERY_NAMES if name in table.columns), None)
    entry = arguments.text_pair_column or next((name for name in _ENTRY_NAMES if name in table.columns), None)
    return replace(arguments, text_column=query, text_pair_column=entry) if query and entry else arguments


def _column_of_matches(table: Table, named: str | None, texts: Sequence[str]) -> str | None:
    """The column that says yes or no of each pair, if there is one."""

    def says_yes_or_no(name: str) -> bool:
        values = {label_key(label_text(cell)) for cell in filled_cells(table, name)}
        return len(values) <= 2 and not values.isdisjoint(SAME | DIFFERENT)

    if named and not says_yes_or_no(column_key(named)):
        raise ValueError(f"{table.source} has no column {named} with 1 for the pairs that belong together and 0 else.")
    usual = _LABEL_NAMES if table.has_header else table.columns
    names = [column_key(named)] if named else [name for name in usual if name in table.columns and name not in texts]
    return next(filter(says_yes_or_no, names), None)


def _label(example: Example, column: str) -> str:
    return label_key(label_text((example.cells or {}).get(column)))
