"""Where a word ends: the pattern `_WORD` of `text/words.py`, rule by rule.

Each rule returns the end of its match, or 0 if there is none. `END_OF_TEXT` stands on both sides of a text and fits no
rule, so none needs to check where it reads.
"""

from __future__ import annotations

import numpy as np

from ...text import words
from ..jit.decorators import inline, routine
from .characters import (
    ASCII_LETTER,
    ATTACHES,
    CONSONANT,
    DIGIT,
    EXTENDS,
    FLAG_LETTER,
    IN_CONJUNCT,
    IN_WORD,
    LETTER,
    LINKER,
    MAY_GO_ON,
    PICTOGRAPH,
    SPACE,
    STARTS_WORD,
    WORD,
    kind_of,
)
from .tables import END_OF_TEXT


def _packed(*listed: str) -> np.ndarray:
    """Each word's bytes as one number. It must be ASCII, and have at most eight letters."""
    return np.array([int.from_bytes(word.encode("ascii"), "big") for word in listed], np.int64)


_CONTRACTIONS = _packed("gonna", "wanna", "gotta", *(f"{verb}nt" for verb in words.AUXILIARIES))
_CANNOT = _packed("cannot")
_CLITICS = _packed(*words.CLITICS)
_ELIDED = _packed("em", "til")
_DECADE = _packed("0s")
_TITLES = _packed(*words.TITLES, *"ABCDEFGHJKLMNOPQRSTUVWXYZ")
_TITLES_BEFORE_A_NAME = _packed("Mr", "Mrs", "Ms", "Dr")
_NUMBER = _packed("No")
_ENDINGS = _packed(*words.ENDINGS)
_BEFORE_ANY_ENDING = _packed("www", "Ph")
_LONGEST_TITLE = max(map(len, words.TITLES))
_LONGEST_LISTED = 8
_MOST_INITIALS = 8
_AS_TYPED = 0
_ANY_CASE = 0x20
"""The bit that makes an ASCII letter small, and that digits have anyway."""
_A, _N, _O, _T = b"anot"
_FIRST_CAPITAL, _LAST_CAPITAL, _B, _C, _L, _R, _S = b"AZBCLRS"
_STOP, _COMMA, _COLON, _SEMICOLON, _QUESTION, _EXCLAMATION, _CLOSING = b".,:;?!)"
_HYPHEN, _SLASH, _BACKSLASH, _STAR, _PLUS, _HASH, _AMPERSAND, _AT = b"-/\\*+#&@"
_BACKTICK, _APOSTROPHE, _CURLY_APOSTROPHE, _JOINER = map(ord, "`'’\N{ZERO WIDTH JOINER}")


@inline
def word_end(codes: np.ndarray, start: int) -> int:
    """Of the word at `start`. Most words are plain letters, and are found here."""
    if not kind_of(codes[start]) & STARTS_WORD:
        return _symbol_end(codes, start)
    end = start + 1
    while kind_of(codes[end]) & IN_WORD:
        end += 1
    last = codes[end - 1] | _ANY_CASE
    before = codes[end - 2] | _ANY_CASE
    may_be_two = ((last == _T) | (last == _A)) & ((before == _N) | (before == _O) | (before == _T))
    half = _contraction(codes, start) if may_be_two else 0
    if half or not kind_of(codes[end]) & MAY_GO_ON:
        return half or end
    if end - start > _LONGEST_TITLE:
        return _joined(codes, start)
    return _not(codes, start) or _abbreviation(codes, start) or _joined(codes, start)


@inline
def _contraction(codes: np.ndarray, start: int) -> int:
    """The first half of "cannot", "gonna" or "isnt"."""
    if _listed(codes, start, _CANNOT, _ANY_CASE):
        return start + 3
    end = _listed(codes, start, _CONTRACTIONS, _ANY_CASE)
    return end - 2 if end else 0


@inline
def _not(codes: np.ndarray, start: int) -> int:
    is_not = codes[start] | _ANY_CASE == _N and _is_apostrophe(codes[start + 1]) and codes[start + 2] | _ANY_CASE == _T
    return _at_word_end(codes, start + 3) if is_not else 0


@inline
def _abbreviation(codes: np.ndarray, start: int) -> int:
    """As "U.S.", "Dr.", "No. 5" and "C++" have."""
    end = start
    while end < start + 2 * _MOST_INITIALS and kind_of(codes[end]) & ASCII_LETTER and codes[end + 1] == _STOP:
        end += 2
    if end >= start + 4 and _at_word_end(codes, end):
        return end
    stop = _listed(codes, start, _TITLES, _AS_TYPED)
    if stop and codes[stop] == _STOP:
        is_before_a_name = _FIRST_CAPITAL <= codes[stop + 1] <= _LAST_CAPITAL
        if _goes_on(codes, stop + 1) or (is_before_a_name and _listed(codes, start, _TITLES_BEFORE_A_NAME, _AS_TYPED)):
            return stop + 1
    stop = _listed(codes, start, _NUMBER, _AS_TYPED)
    if stop and codes[stop] == _STOP and kind_of(codes[stop + 1]) & SPACE and kind_of(codes[stop + 2]) & DIGIT:
        return stop + 1
    if kind_of(codes[start]) & ASCII_LETTER:
        if codes[start + 1] == _HASH:
            return _at_word_end(codes, start + 2)
        if codes[start + 1] == _PLUS and codes[start + 2] == _PLUS:
            return _at_word_end(codes, start + 3)
    return 0


@inline
def _goes_on(codes: np.ndarray, start: int) -> bool:
    """Whether the sentence may go on after a full stop, which is then an abbreviation's."""
    end = start
    while kind_of(codes[end]) & SPACE:
        end += 1
    if end > start:
        return codes[end] != END_OF_TEXT
    return codes[end] in (_COMMA, _SEMICOLON, _COLON, _QUESTION, _EXCLAMATION, _CLOSING)


@inline
def _joined(codes: np.ndarray, start: int) -> int:
    """Letters and digits, with the marks that join them."""
    end = start
    while True:
        part = start
        while kind_of(codes[start]) & IN_WORD and not _not(codes, start):
            start += 1
        if start == part:
            return end
        end = start
        start = _joiner(codes, end)
        if not start:
            return end


@inline
def _joiner(codes: np.ndarray, at: int) -> int:
    code = codes[at]
    if code == _BACKSLASH:
        return at + 2 if codes[at + 1] == _SLASH and not _is_between_words(codes, at, at + 2) else 0
    if code == _HYPHEN:
        joins = not bracket_end(codes, at)
    elif code in (_COMMA, _COLON):
        joins = kind_of(codes[at - 1]) & kind_of(codes[at + 1]) & DIGIT != 0
    elif _is_apostrophe(code):
        joins = not _listed(codes, at + 1, _CLITICS, _ANY_CASE)
    elif code in (_STOP, _SLASH):
        joins = not _is_between_words(codes, at, at + 1) or (code == _STOP and _is_in_a_name(codes, at))
    else:
        joins = code in (_AMPERSAND, _AT)
    return at + 1 if joins else 0


@inline
def _is_between_words(codes: np.ndarray, start: int, end: int) -> bool:
    return kind_of(codes[start - 2]) & kind_of(codes[start - 1]) & kind_of(codes[end]) & LETTER != 0


@inline
def _is_in_a_name(codes: np.ndarray, stop: int) -> bool:
    """Whether a full stop is that of an address, of a file's name or of "Ph.D"."""
    start = stop
    while start >= stop - len("www") and kind_of(codes[start - 1]) & WORD:
        start -= 1
    return bool(_listed(codes, start, _BEFORE_ANY_ENDING, _AS_TYPED) or _listed(codes, stop + 1, _ENDINGS, _AS_TYPED))


@inline
def _symbol_end(codes: np.ndarray, start: int) -> int:
    """Of a word that does not start with a letter or a digit of a script with spaces."""
    return _punctuation(codes, start) or _cluster(codes, start)


@inline
def _punctuation(codes: np.ndarray, start: int) -> int:
    """Marks that are read together, and the words that start with an apostrophe."""
    code = codes[start]
    end = start
    if code in (_STOP, _HYPHEN):
        while codes[end] == code:
            end += 1
        return end if end > start + 1 else bracket_end(codes, start)
    if code in (_QUESTION, _EXCLAMATION):
        while codes[end] in (_QUESTION, _EXCLAMATION):
            end += 1
        return end
    if code in (_BACKTICK, _APOSTROPHE) and codes[start + 1] == code:
        return start + 2
    if _is_apostrophe(code):
        if kind_of(codes[start + 1]) & DIGIT:
            return _listed(codes, start + 2, _DECADE, _AS_TYPED)
        return _listed(codes, start + 1, _CLITICS, _ANY_CASE) or _listed(codes, start + 1, _ELIDED, _AS_TYPED)
    if code == _BACKSLASH and codes[start + 1] == _SLASH:
        return start + 2
    while codes[end] == _STAR or (codes[end] == _BACKSLASH and codes[end + 1] == _STAR):
        end += 1
    return end if end > start else 0


@inline
def bracket_end(codes: np.ndarray, start: int) -> int:
    """Of a treebank's name for a bracket, such as -LRB-."""
    if codes[start] != _HYPHEN or codes[start + 1] not in (_L, _R) or codes[start + 2] not in (_R, _S, _C):
        return 0
    return start + 5 if codes[start + 3] == _B and codes[start + 4] == _HYPHEN else 0


@inline
def _cluster(codes: np.ndarray, start: int) -> int:
    """What a reader takes for one character: a symbol, an emoji, a flag, or a letter with its marks."""
    end = start + 1
    if kind_of(codes[start]) & kind_of(codes[end]) & FLAG_LETTER:
        end += 1
    while kind_of(codes[end]) & ATTACHES or _continues_emoji(codes, end) or _continues_conjunct(codes, end):
        end += 1
    return end


@inline
def _continues_emoji(codes: np.ndarray, at: int) -> bool:
    if not (kind_of(codes[at]) & PICTOGRAPH and codes[at - 1] == _JOINER):
        return False
    at -= 2
    while kind_of(codes[at]) & EXTENDS:
        at -= 1
    return kind_of(codes[at]) & PICTOGRAPH != 0


@inline
def _continues_conjunct(codes: np.ndarray, at: int) -> bool:
    """Whether a consonant is stacked on the one before it, as in Khmer."""
    if not kind_of(codes[at]) & CONSONANT:
        return False
    at -= 1
    while kind_of(codes[at]) & IN_CONJUNCT:
        at -= 1
    return kind_of(codes[at]) & LINKER != 0


@routine
def _listed(codes: np.ndarray, start: int, listed: np.ndarray, case: int) -> int:
    """The end of the run of letters and digits at `start`, if it is one of these words."""
    end = start
    packed = 0
    while kind_of(codes[end]) & WORD:
        if codes[end] > 0x7F or end == start + _LONGEST_LISTED:
            return 0
        packed = packed << 8 | codes[end] | case
        end += 1
    for number in range(len(listed)):
        if listed[number] == packed:
            return end
    return 0


@inline
def _at_word_end(codes: np.ndarray, end: int) -> int:
    return 0 if kind_of(codes[end]) & WORD else end


@inline
def _is_apostrophe(code: int) -> bool:
    return (code == _APOSTROPHE) | (code == _CURLY_APOSTROPHE)
