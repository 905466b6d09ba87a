"""From a file's offsets to Python's. Tools count in different ways, and a file's spans show which way is its own."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise, product
from typing import NamedTuple

from ...formats.rows import column_key, harmless
from ...tasks.spans import Span
from ...text.words import split_sentences
from .written_spans import WrittenSpan

Annotated = tuple[str, Sequence[WrittenSpan]]
"""A text and its spans."""

_UNITS = {"characters": ("utf-32-le", 4), "UTF-16 units": ("utf-16-le", 2), "UTF-8 bytes": ("utf-8", 1)}
_LINE_BREAKS = {None: "", 1: ", with CR LF as one", 2: ", with a line break as two"}
_SHIFTS = {(0, 0): "", (0, 1): ", with inclusive ends", (-1, 0): ", from 1, with inclusive ends", (-1, -1): ", from 1"}
_CHARACTERS_OF_A_KIND = 50_000
_FEWEST_MENDED = 3
_FEWEST_LETTERS = 4


class Counting(NamedTuple):
    """A way of counting offsets. The default is Python's."""

    unit: str = "characters"
    line_break: int | None = None
    """How much each line break counts, if not as it is written."""
    shift: tuple[int, int] = (0, 0)
    """What a start and an end need added, to count from 0 and to end after the span."""

    def __str__(self) -> str:
        return self.unit + _LINE_BREAKS[self.line_break] + _SHIFTS[self.shift]

    def locate(self, text: str, span: WrittenSpan) -> tuple[int, int] | None:
        """The span's start and end in Python. None if it is empty or does not lie in the text."""
        start_shift, end_shift = self.shift
        start = span.start + start_shift
        end = span.end + end_shift
        if not 0 <= start < end:
            return None
        if self.line_break is None and (self.unit == "characters" or text.isascii()):
            return (start, end) if end <= len(text) else None
        indexes = _indexes(text, self.unit, self.line_break)
        return (indexes[start], indexes[end]) if start in indexes and end in indexes else None


PYTHON = Counting()
_COUNTINGS = [Counting(unit, size, shift) for shift, size, unit in product(_SHIFTS, _LINE_BREAKS, _UNITS)]


class _Trial(NamedTuple):
    """One span, under one way of counting."""

    place: tuple[int, int] | None
    fits: bool
    """Whether the span has the words that it quotes or, if it quotes none, starts and ends exactly where words do."""
    is_quoted: bool
    gained: str
    """The character that the span has only through a shift."""


def find_counting(rows: Iterable[Annotated]) -> tuple[Counting, Counting | None]:
    """The way of counting under which the spans fit their texts, and any that fits all of them but is not proven."""
    sample = _varied_sample(rows)
    if all(_try(PYTHON, text, span).fits for text, spans in sample for span in spans):
        return PYTHON, None
    trials: dict[Counting, list[_Trial]] = {counting: [] for counting in _COUNTINGS}
    for text, spans in sample:
        for counting, found in trials.items():
            found.extend(_try(counting, text, span) for span in spans)
    fitting = {counting: sum(trial.fits for trial in found) for counting, found in trials.items()}
    proven = [counting for counting in _COUNTINGS if _is_proven(counting, trials[counting], trials[PYTHON])]
    chosen = max([PYTHON, *proven], key=fitting.__getitem__)
    best = max(_COUNTINGS, key=fitting.__getitem__)
    best_fits_all = fitting[best] == len(trials[best])
    if best_fits_all and fitting[chosen] < fitting[best]:
        return chosen, best
    return chosen, None


def lie_on_words(rows: Iterable[Annotated]) -> bool:
    """Whether most of the spans fit their texts, as Python counts."""
    trials = [_try(PYTHON, text, span) for text, spans in rows for span in spans]
    return 2 * sum(trial.fits for trial in trials) > len(trials)


def checked_spans(
    text: str, spans: Iterable[WrittenSpan], counting: Counting = PYTHON, *, is_sure: bool = True
) -> tuple[Span, ...]:
    """The spans in order, without spaces at their ends, and counted in the stripped text.

    A span may end inside a word, unless another way of counting would fit all the spans, and this one is not `is_sure`.

    Raises:
        ValueError: A span has no label, lies outside the text, starts amid a word's letters, or overlaps another.
    """
    found = sorted({_checked_span(text, span, counting, is_sure) for span in spans})
    for first, second in pairwise(found):
        if second.start < first.end:
            raise ValueError(f"the {first.label} at {first.start} and the {second.label} at {second.start} overlap")
    indent = len(text) - len(text.lstrip())
    return tuple(Span(start - indent, end - indent, label) for start, end, label in found)


def _checked_span(text: str, span: WrittenSpan, counting: Counting, may_leave_letters: bool) -> Span:
    name = f"the span {span.start}-{span.end}"
    if not span.label:
        raise ValueError(f"{name} has no label")
    place = counting.locate(text, span)
    if not place:
        raise ValueError(f"{name} ({span.label}) is empty or lies outside the text of {len(text):,} characters")
    marked = text[place[0] : place[1]]
    name = f'{name}, "{_shown(marked)}" ({span.label}),'
    if span.quote and not _is_quote(span.quote, marked):
        raise ValueError(f'{name} should be "{_shown(span.quote)}" by its own text')
    visible = [at for at in range(*place) if text[at].isprintable() and not text[at].isspace()]
    if not visible:
        raise ValueError(f"{name} has no word")
    start = visible[0]
    end = visible[-1] + 1
    if cut := _cut_word(text, start, end, may_leave_letters=may_leave_letters):
        raise ValueError(
            f'{name} does not start and end where words do: it cuts the word "{_shown(cut)}". '
            "Correct its offsets, or mark all of that word."
        )
    return Span(start, end, span.label)


def _cut_word(text: str, start: int, end: int, *, may_leave_letters: bool) -> str | None:
    """The word that a span cuts where only wrong offsets would.

    Any word may be cut at a mark, at a digit or in a script with no capitals. Between letters that have case a span may
    only end, as it does before the ending of "Berlins".
    """
    starts, _ = _word_edges(text)
    for cut in (start,) if may_leave_letters else (start, end):
        neighbours = text[max(cut - 1, 0) : cut + 1]
        is_amid_letters = all(letter.islower() or letter.isupper() for letter in neighbours)
        word = next((text[first:last] for first, last in starts.items() if first < cut < last), None)
        if word and (is_amid_letters or neighbours.isdigit()):
            return word
    return None


def _varied_sample(rows: Iterable[Annotated]) -> list[Annotated]:
    """The first rows of each kind of text on which ways of counting differ, so that a late emoji is among them."""
    sample = []
    characters: Counter[tuple[bool, ...]] = Counter()
    for text, spans in rows:
        if not spans:
            continue
        counted = text[: max(span.end for span in spans)]
        has_astral_character = max(counted, default="") > "\uffff"
        kind = (counted.isascii(), has_astral_character, "\n" in counted, "\r" in counted)
        if characters[kind] < _CHARACTERS_OF_A_KIND:
            characters[kind] += len(text)
            sample.append((text, spans))
    return sample


def _try(counting: Counting, text: str, span: WrittenSpan) -> _Trial:
    is_quoted = bool(span.quote)
    place = counting.locate(text, span)
    if not place:
        return _Trial(place=None, fits=False, is_quoted=is_quoted, gained="")
    start, end = place
    starts, ends = _word_edges(text)
    fits = _is_quote(span.quote, text[start:end]) if is_quoted else (start in starts and end in ends)
    start_shift, _ = counting.shift
    gained = text[start] if start_shift else text[end - 1]
    return _Trial(place, fits, is_quoted, gained)


def _is_proven(counting: Counting, trials: list[_Trial], in_python: list[_Trial]) -> bool:
    """Whether the spans that this way moves leave no doubt that it is the file's, rather than Python's."""
    moved = [(trial, plain) for trial, plain in zip(trials, in_python, strict=True) if trial.place != plain.place]
    fitting = [trial for trial, _ in moved if trial.fits]
    mended = [trial for trial, plain in moved if trial.fits and not plain.fits]
    broken = [trial for trial, plain in moved if plain.fits and not trial.fits]
    is_chance = len(mended) < min(_FEWEST_MENDED, len(moved) / 2) or len(mended) <= 10 * len(broken)
    if is_chance or 2 * len(fitting) < len(moved):
        return False
    if counting.shift == PYTHON.shift or all(trial.is_quoted for trial in mended):
        return True
    # A span may leave out a word's ending on purpose, and a shift would make that fit too. But such endings are
    # a few letters, as in "Portos", or syllables, which have no case, as Korean particles are.
    gained = {trial.gained.lower() for trial in mended}
    letters = {character for character in gained if character.islower() or character.isdigit()}
    return len(fitting) >= 0.9 * len(moved) and len(letters) >= _FEWEST_LETTERS


@lru_cache(maxsize=16)
def _indexes(text: str, unit: str, line_break: int | None) -> dict[int, int]:
    """For each offset that falls between two characters, its index in the text."""
    encoding, unit_size = _UNITS[unit]
    indexes = {0: 0}
    offset = 0
    for piece in re.finditer(r"(\r?\n)|.", text):
        if line_break and piece[1]:
            offset += line_break
        else:
            offset += len(piece[0].encode(encoding, "surrogatepass")) // unit_size
        indexes[offset] = piece.end()
    return indexes


@lru_cache(maxsize=1)
def _word_edges(text: str) -> tuple[dict[int, int], set[int]]:
    """Each word's start with its end, and the ends alone."""
    starts = dict(offsets for sentence in split_sentences(text) for offsets in sentence.offsets or ())
    return starts, set(starts.values())


def _is_quote(quote: str, marked: str) -> bool:
    """Whether a span's quote is the marked words.

    Tools change a quote's case and spacing, and Label Studio spells out its line breaks.
    """

    def spelling(text: str) -> str:
        return column_key("".join(text.replace("\\n", "").split()))

    return spelling(quote) == spelling(marked)


def _shown(words: str) -> str:
    return harmless(words)[:60]
