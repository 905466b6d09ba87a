"""A table with a word and its tag in each row, as CoNLL files have them, becomes one with a sentence in each row."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby, islice, pairwise
from typing import Any

from ...formats.annotations.tagged_words import TAG, WORD_NAMES, are_tags, are_words
from ...formats.rows import Row, Table, as_number, column_key, harmless, is_filled, is_sentence
from ...tasks.tags import split_tag
from ..arguments import ReadingArguments
from .cells import label_text

Sentences = Iterator[list[Row]]
Splitter = Callable[[Iterable[Row]], Sentences]

_SAMPLE = 2000
"""The number of words that the guesses rest on."""
_LONGEST_LONE_SENTENCE = 100
_NAME_OF_SENTENCE = re.compile(r"sent(ence)?(id|[^a-z].*)?")
_NAME_OF_TAGS = re.compile(r"(.*_)?(ner|bio|iob|tags?|labels?)")


@dataclass(frozen=True)
class _Layout:
    """The keys of a table's columns, by what they hold."""

    words: str
    tags: str
    has_prefixes: bool
    """Whether the tags are such as B-date."""
    shared: Sequence[str]
    """The columns that say something of a whole sentence, such as its intent."""


def sentence_table(table: Table, arguments: ReadingArguments, wants_tags: bool | None) -> Table | None:
    """The table with a row for each sentence, which has its `tokens` and `tags`. None if its rows are not words.

    `wants_tags` says whether the task is one of labels on words, and is None while the task is not known.
    """
    if table.is_fixed or not _may_hold_words(table):
        return None
    first_rows = list(islice(table.rows, _SAMPLE))
    table.rows = chain(first_rows, table.rows)
    sample = [row for row in first_rows if not (row.problem or row.is_empty)]
    columns = {key: [row.cell(key) for row in sample] for key in table.columns}
    split = _find_splitter(columns, first_rows)
    sentences = list(split(first_rows))
    layout = _find_layout(columns, sentences, arguments)
    if not layout or not _holds_tagged_words(table, columns, layout, len(sentences), wants_tags):
        return None

    text = column_key(arguments.text_column or "text")
    named = column_key(arguments.label_column or "")
    tags = named if named == layout.tags else "tags"
    shared = {key: table.columns[key] for key in layout.shared}

    def rows() -> Iterator[Row]:
        for sentence in _refusing_one_long(split(table.rows), table.source):
            yield _sentence(sentence, layout, text, tags)

    facts = [table.form, harmless(f"sentences of {table.columns[layout.words]} and {table.columns[layout.tags]}")]
    keys = shared | {key: key for key in (text, "tokens", tags)}
    classes = {**table.classes, tags: table.classes.get(layout.tags, ())}
    return Table(table.source, ", ".join(filter(None, facts)), keys, rows(), classes=classes)


def _may_hold_words(table: Table) -> bool:
    """Whether the table has no column of texts or lists. A sentence repeated beside each of its words is neither."""
    sample = [row for row in table.sample if not (row.problem or row.is_empty)]
    for key in table.columns:
        cells = [row.cell(key) for row in sample]
        if any(isinstance(cell, list | dict | tuple) for cell in cells):
            return False
        are_mostly_distinct = 2 * len(set(map(str, cells))) > len(cells)
        if are_mostly_distinct and not are_words(cells):
            return False
    return len(table.columns) > 1 and bool(sample)


def _holds_tagged_words(
    table: Table, columns: dict[str, list[Any]], layout: _Layout, sentences: int, wants_tags: bool | None
) -> bool:
    """Whether the rows are the tagged words of sentences.

    Tags such as B-date show it, and so do tags that are mostly O. Other labels may be those of a classifier of words.
    """
    tags = columns[layout.tags]
    has_sentences = 1 < sentences <= len(tags) / 2
    if layout.has_prefixes:
        return has_sentences or wants_tags is not False
    has_unspaced_texts = 4 * sum(is_sentence(str(word)) for word in columns[layout.words]) > len(tags)
    tags_seldom_repeat = 2 * len(set(map(str, tags))) > len(tags)
    if has_unspaced_texts or tags_seldom_repeat:
        return False
    has_telling_names = layout.words in WORD_NAMES or any(map(_NAME_OF_SENTENCE.fullmatch, layout.shared))
    if 2 * tags.count("O") > len(tags):
        return has_sentences or (has_telling_names and wants_tags is not False)
    if has_sentences and wants_tags is None and (has_telling_names or not table.has_header):
        raise ValueError(
            f"{table.source} seems to have sentences, with a word in each row. To label the words of a sentence, pass "
            "--task token_classification. To classify each word by itself, pass --task classification "
            f"--text_column {layout.words} --label_column {layout.tags}."
        )
    return has_sentences and bool(wants_tags)


def _find_layout(
    columns: dict[str, list[Any]], sentences: list[list[Row]], arguments: ReadingArguments
) -> _Layout | None:
    prefixed = [key for key, cells in columns.items() if are_tags(cells)]
    shared = [key for key in columns if key not in prefixed and len(sentences) > 1 and _is_shared(key, sentences)]
    own = [key for key in columns if key not in shared]
    words = _word_column({key: columns[key] for key in own if key not in prefixed}, arguments)
    others = [key for key in own if key != words]
    named = column_key(arguments.label_column or "")
    if not words or not others:
        return None
    if named in others:
        tags = named
    elif prefixed:
        tags = _outer_tag_column({key: columns[key] for key in prefixed})
    else:
        # The column with the most O wins, then one with a usual name, then the last.
        tags = max(reversed(others), key=lambda key: (columns[key].count("O"), bool(_NAME_OF_TAGS.fullmatch(key))))
    return _Layout(words, tags, tags in prefixed, shared)


def _is_shared(key: str, sentences: list[list[Row]]) -> bool:
    """Whether the column has one value for a whole sentence: no later word has another value than the first."""
    sound = ([row for row in sentence if not row.problem] for sentence in sentences)
    return not any(_differs(key, rows[0], row) for rows in sound for row in rows)


def _word_column(columns: dict[str, list[Any]], arguments: ReadingArguments) -> str | None:
    """The column of words: the user's, or one with a usual name, or else the first that does not number the rows."""
    candidates = [key for key, cells in columns.items() if are_words(cells) and not _are_numbers(cells)]
    usual = [column_key(arguments.text_column)] if arguments.text_column else [*WORD_NAMES, "text", *candidates]
    return next((key for key in usual if key in candidates), None)


def _are_numbers(cells: list[Any]) -> bool:
    """Whether most cells are numbers. A word's number may be such as 3-12, for the twelfth of the third sentence."""
    return 2 * sum(not re.search(r"[^\d.-]", str(cell)) for cell in cells) > len(cells)


def _outer_tag_column(columns: dict[str, list[Any]]) -> str:
    """The column of tags to learn, which is the last that has a span.

    Columns with the same types hold nested spans or a model's guesses, and then the first of them is taken.
    """
    types = {key: {split_tag(label_text(cell))[1] for cell in cells} - {None} for key, cells in columns.items()}
    last = next((key for key in reversed(types) if types[key]), list(types)[-1])
    return next(key for key in types if key == last or types[key] & types[last])


def _find_splitter(columns: dict[str, list[Any]], rows: list[Row]) -> Splitter:
    """Sentences end at empty lines, where their id changes, or where the words' numbers start again.

    The way that finds the most sentences is taken, since the others then mark documents, or are stray.
    """
    lines = [_line(row) for row in rows if not row.is_empty]
    spacing = min((second - first for first, second in pairwise(lines)), default=1)
    ids = [key for key, cells in columns.items() if _are_ids(key, cells)]
    counters = [key for key, cells in columns.items() if _are_word_numbers(cells)]
    splitters: list[Splitter] = [partial(_split_at_gaps, spacing), partial(_split_at_ids, ids)]
    splitters += [partial(_split_at_restarts, key) for key in counters]
    return max(splitters, key=lambda split: len(list(split(rows))))


def _are_ids(key: str, cells: list[Any]) -> bool:
    """Whether the cells are ids of sentences.

    An id stands beside each word of its sentence, or beside the first alone, and then never comes again.
    """
    runs = Counter(spelling for spelling, _ in groupby(filter(None, map(_spelling, cells))))
    if not 1 < runs.total() <= len(cells) / 2 or are_tags(cells):
        return False
    if _NAME_OF_SENTENCE.fullmatch(key):
        return True
    return is_filled(cells[0]) and max(runs.values()) == 1


def _are_word_numbers(cells: list[Any]) -> bool:
    """Whether the cells are numbers that rise by one, and now and then start again."""
    numbers = [number for cell in cells if (number := as_number(cell)) is not None]
    if len(numbers) < len(cells):
        return False
    steps = [second == first + 1 for first, second in pairwise(numbers) if second != numbers[0]]
    return 2 * len(steps) > len(cells) and sum(steps) > 0.9 * len(steps)


def _split_at_gaps(spacing: int, rows: Iterable[Row]) -> Sentences:
    return _split(rows, lambda sentence, row: _line(row) - _line(sentence[-1]) > spacing)


def _split_at_ids(keys: list[str], rows: Iterable[Row]) -> Sentences:
    return _split(rows, lambda sentence, row: any(_differs(key, sentence[0], row) for key in keys))


def _differs(key: str, first: Row, row: Row) -> bool:
    """Whether a word has another value than the first of its sentence. An empty cell continues the first's value."""
    cell = row.cell(key)
    return cell != first.cell(key) and _spelling(cell) not in ("", _spelling(first.cell(key)))


def _spelling(cell: Any) -> str:
    return column_key(label_text(cell))


def _split_at_restarts(key: str, rows: Iterable[Row]) -> Sentences:
    return _split(rows, lambda sentence, row: as_number(row.cell(key)) == as_number(sentence[0].cell(key)))


def _split(rows: Iterable[Row], starts_anew: Callable[[list[Row], Row], bool]) -> Sentences:
    sentence: list[Row] = []
    for row in rows:
        if row.is_empty:
            continue
        if sentence and starts_anew(sentence, row):
            yield sentence
            sentence = []
        sentence.append(row)
    if sentence:
        yield sentence


def _line(row: Row) -> int:
    """The number of a row's line, with which its place ends. Empty lines show only as gaps in these numbers."""
    return int(row.place.rpartition(" ")[2])


def _refusing_one_long(sentences: Sentences, source: str) -> Sentences:
    """The same sentences. A single long one is refused, since the ends of sentences were then not found."""
    first_two = list(islice(sentences, 2))
    if len(first_two) == 1 and len(first_two[0]) > _LONGEST_LONE_SENTENCE:
        raise ValueError(
            f"{source} has a word and its tag in each row, and nothing shows where a sentence ends. Add a column "
            "sentence_id, or an empty line after each sentence."
        )
    return chain(first_two, sentences)


def _sentence(rows: list[Row], layout: _Layout, text_key: str, tags_key: str) -> Row:
    for row in rows:
        if problem := row.problem or _problem_of_word(row, layout):
            return Row(row.place, {}, problem)
    words = [str(row.cell(layout.words)).strip() for row in rows]
    shared = {key: rows[0].cell(key) for key in layout.shared}
    tags = [row.cell(layout.tags) for row in rows]
    return Row(rows[0].place, shared | {text_key: " ".join(words), "tokens": words, tags_key: tags})


def _problem_of_word(row: Row, layout: _Layout) -> str:
    tag = row.cell(layout.tags)
    if not is_filled(tag) or (layout.has_prefixes and not TAG.fullmatch(str(tag).strip())):
        return f"{layout.tags} has no tag such as O or B-date"
    return f"{layout.words} is empty" if row.cell(layout.words) is None else ""
