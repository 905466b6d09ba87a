"""From the cells of a sheet or a CSV file to rows with named columns: which row is the header, if any is."""

from __future__ import annotations

import logging
import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import chain, islice
from statistics import mode
from typing import Any

from .delimited import Cells
from .rows import (
    SAMPLE,
    NoRowsError,
    Original,
    Row,
    Table,
    column_key,
    column_keys,
    count_words,
    distinct_names,
    harmless,
    is_sentence,
)

logger = logging.getLogger(__name__)

_BIMPM = ["is_duplicate", "question1", "question2", "id"]
"""The columns of the usual split of Quora's pairs, whose files have no header."""
_NAME_OF_TEXTS = re.compile(
    r"\w+_\w+|(\w+ ?)?(text[eo]?|testo|tekst|[ck]omm?ent(ar|aire|ario|ário|o)?|review|feedback|message|body|content"
    r"|tweet|post|title|headline|description|sentence|satz|phrase|frase|question|frage|query|utterance|input|response"
    r"|answer|note|bewertung|avis|текст|отзыв|文本|评论|内容|本文|テキスト|コメント)s?",
    re.IGNORECASE,
)
"""The names that make a lone column's first cell its header. Any other short cell could be a text."""


def table_of_cells(
    source: str, form: str, unit: str, lines: Cells, header: bool | None, known: Collection[str]
) -> Table:
    """The table that these cells form. `unit` is "line" for a text file, and "row" for a sheet.

    With `header=None`, the cells show whether there is a header, helped by the `known` names of columns.
    """
    sample = list(islice(lines, SAMPLE))
    filled = [(number, cells, problem) for number, cells, problem in sample if problem or "".join(cells).strip()]
    if not filled:
        raise NoRowsError(f"{source} is empty. Give a table with a header row.", Table(source, form, {}, iter(())))
    first_number, _, first_problem = filled[0]
    if first_problem:
        raise ValueError(f"{source}, {unit} {first_number}: {first_problem.removesuffix('.')}.")
    good = [cells for _, cells, problem in filled if not problem]
    titles = 0 if header is False else _count_titles(good, known)
    first, *below = good[titles:]
    number = next(number for number, cells, _ in filled if cells is first)
    if header is None:
        header = _is_header(first, below, known, f"{source}, {unit} {number}")
    if header:
        sample = [(later, cells, problem) for later, cells, problem in sample if later > number]
        if titles:
            logger.warning(f"{source}: taking {unit} {number} as the header, and what is above it as a title.")
        names = first[: _filled_width(first)]
        # In a sheet, or under a blank name, a cell beyond the last name has its own column. Its row is still a bad one.
        widths = [_filled_width(cells) for cells in below if unit == "row" or len(cells) == len(first)]
        written = names + [""] * (max(widths, default=0) - len(names))
    else:
        names = written = _BIMPM if _is_bimpm(good) else distinct_names([""] * mode(map(len, good)))
    distinct = distinct_names(written)
    shown = [name.strip() or stand_in for name, stand_in in zip(names, distinct, strict=False)]
    keys = column_keys(shown)
    rows = _rows(f"{source}, {unit}", chain(sample, lines), keys, distinct, names if header else [])
    return Table(
        source,
        form if header else f"{form}, no header",
        dict(zip(keys, shown, strict=True)),
        rows,
        has_header=header,
        header=dict(zip(distinct, written, strict=True)),
    )


def _filled_width(cells: list[str]) -> int:
    return max(position for position, cell in enumerate(cells, 1) if cell.strip())


def _rows(place: str, lines: Cells, keys: list[str], distinct: list[str], header: list[str]) -> Iterator[Row]:
    """The rows below the header. A row's cells go by `keys`, and those of its original by the `distinct` names.

    Blank lines are no rows, but in a lone column they are its empty cells. Columns of one name give one list.
    """
    width = len(keys)
    blanks: list[int] = []  # They wait for a filled row, since the blank lines at the file's end are no cells.
    repeated = [key for key, count in Counter(keys).items() if count > 1]
    spellings = {spell(name) for name in header for spell in (str, str.lower, str.title, str.upper)} - {""}
    for number, cells, problem in lines:
        is_blank = not cells or (len(cells) == 1 and width != 1 and not cells[0].strip())
        if is_blank and not problem:
            if width == 1:
                blanks.append(number)
            continue
        for blank in blanks:
            yield Row(f"{place} {blank}", dict.fromkeys(keys, ""), original=Original(dict.fromkeys(distinct, "")))
        blanks.clear()
        may_be_header = len(cells) >= width and cells[width - 1] in spellings
        if may_be_header and (order := _order_in(header, cells[:width])):
            logger.warning(f"{place} {number}: the header comes again, as in joined files. It is no row.")
            header = [header[at] for at in order]
            keys = [keys[at] for at in order]
            distinct = [distinct[at] for at in order] + distinct[width:]
            continue
        if len(cells) != width and not problem:
            # Blank cells beyond the last column do no harm, and nor does a short row that is all blank.
            misplaced = cells[width:] if len(cells) > width else cells
            if "".join(misplaced).strip():
                problem = f"there are {len(cells)} cells, and the table has {width} columns"
        if problem and len(cells) > len(distinct):  # A bad row keeps all that it held.
            last = len(distinct) - 1
            cells = [*cells[:last], ",".join(cells[last:])]
        by_key: dict[str, Any] = dict(zip(keys, cells, strict=False))
        for key in repeated:
            by_key[key] = [cell for name, cell in zip(keys, cells, strict=False) if name == key and cell.strip()]
        yield Row(f"{place} {number}", by_key, problem, Original(dict(zip(distinct, cells, strict=False))))


def _order_in(header: list[str], cells: list[str]) -> list[int]:
    """Each cell's position in the header, if the cells are its names in any order. Otherwise the list is empty."""

    def ranked(names: list[str]) -> list[int]:
        return sorted(range(len(names)), key=lambda at: (column_key(names[at]), names[at]))

    if sorted(map(column_key, cells)) != sorted(map(column_key, header)):
        return []
    places = dict(zip(ranked(cells), ranked(header), strict=True))
    return [places[at] for at in range(len(cells))]


def _count_titles(rows: list[list[str]], known: Collection[str]) -> int:
    """The number of title rows above the table proper. They have fewer filled cells than its rows have."""
    sizes = [sum(bool(cell.strip()) for cell in cells) for cells in rows]
    for at, cells in enumerate(rows[:10]):
        starts_with_blank = len(cells) > 1 and not cells[0].strip()
        is_wide = sizes[at] > 1 or starts_with_blank or max(sizes) == 1
        is_data = at > 0 and sizes[at] <= max(sizes[:at]) and any(map(is_sentence, cells))
        if is_wide and not is_data and _has_known_name(cells, rows, known):
            return at
    usual_size = mode(sizes)

    def is_in_table(at: int) -> bool:
        starts_with_empty = len(rows[at]) > 1 and not rows[at][0]
        return sizes[at] >= min(2, usual_size) or starts_with_empty

    titles = next(filter(is_in_table, range(len(rows))))
    if len(rows[titles]) < mode(map(len, rows)):  # That row may be a title with a comma in it.
        titles = next((at for at, size in enumerate(sizes[:5]) if size >= usual_size), titles)
    return titles


def _has_known_name(cells: list[str], below: list[list[str]], known: Collection[str]) -> bool:
    """Whether a cell is a known name of a column. A name such as "question" does not count if it is also a label."""
    usual = [cell for cell in cells if column_key(cell) in known]
    labels = [top for top, column in _columns(cells, below) if top in column and not any(map(is_sentence, column))]
    return any(name not in labels for name in usual)


def _is_header(first: list[str], below: list[list[str]], known: Collection[str], place: str) -> bool:
    """Whether the first row is a header, whose cells are unlike those below. If nothing shows it, the user must say."""
    columns = _columns(first, below)
    if _has_known_name(first, below, known):
        return True
    tops = [top for top, _ in columns]
    if tops == [str(number) for number in range(len(tops))]:  # pandas calls unnamed columns 0, 1, 2 and so on.
        return True
    above_numbers_or_dates = [top for top, column in columns if column and not any(map(count_words, column))]
    if above_numbers_or_dates:
        return any(map(count_words, above_numbers_or_dates))
    recurs_below = any(top in column for top, column in columns)
    if recurs_below or all(map(is_sentence, first)):
        return False
    if any(_repeats_few_values(column) for _, column in columns):
        return True  # The first row has none of those values, since none of its cells recurs below.
    are_names = not any(map(is_sentence, first))
    if are_names and (len(first) > 1 or _NAME_OF_TEXTS.fullmatch(first[0].strip())):
        return True
    shown = harmless(", ".join(first))[:80]
    raise ValueError(f'{place}: "{shown}" may be the header or a row. Pass --header true or --header false.')


def _repeats_few_values(column: list[str]) -> bool:
    return 0 < 4 * len(set(column)) <= len(column) and not any(map(is_sentence, column))


def _columns(first: list[str], below: list[list[str]]) -> list[tuple[str, list[str]]]:
    """Each filled cell of the first row, with the filled cells below it. Copies of that row are left out."""
    others = [cells for cells in below if len(cells) == len(first) and sorted(cells) != sorted(first)]
    columns = zip(first, *others, strict=True)
    return [(top, [cell for cell in column if cell.strip()]) for top, *column in columns if top.strip()]


def _is_bimpm(rows: list[list[str]]) -> bool:
    """Whether the rows are those of the usual split of Quora's pairs: a label, two questions and an id."""
    if not all(len(cells) == 4 and cells[0] in ("0", "1") and cells[3].isdigit() for cells in rows[:3]):
        return False
    sample = [cells for cells in rows[:20] if len(cells) == 4]
    first_words = sum(count_words(cells[1]) for cells in sample)
    second_words = sum(count_words(cells[2]) for cells in sample)
    firsts_are_long = first_words > 3 * len(sample)
    seconds_are_long = second_words > 3 * len(sample)
    return first_words > 0 and second_words > 0 and firsts_are_long == seconds_are_long
