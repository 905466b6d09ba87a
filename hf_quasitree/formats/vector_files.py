"""Text files of word vectors: GloVe, word2vec and fastText."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from itertools import chain, takewhile
from pathlib import Path

import numpy as np

from .text_files import Lines, TextFile

_HEADER = re.compile(r"([0-9]{1,12}) ([0-9]{1,6})")
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")


def read_vectors(path: str | Path, wanted: Callable[[str], bool]) -> Iterator[tuple[str, np.ndarray]]:
    """Stream the rows whose word is `wanted`. The numbers of other rows are counted, but never converted."""
    # word2vec cuts long words in the middle of a character, so stray bytes are no reason to stop.
    file = TextFile.open(path)
    spaced = ((number, line.replace("\t", " ").rstrip(" \r\n")) for number, line in file.raw_lines())
    lines: Lines = ((number, line) for number, line in spaced if line)
    number, first = next(lines, (1, ""))
    if header := _HEADER.fullmatch(first):
        expected_rows, width = map(int, header.groups())
        _refuse_binary(file)
    else:
        expected_rows = 0
        _, *fields = first.split(" ")
        width = len(list(takewhile(_NUMBER.fullmatch, reversed(fields))))
        lines = chain([(number, first)], lines)
    if not width:
        raise ValueError(f"{path}, line {number}: this is not a word followed by numbers. Give vectors in text format.")
    rows = 0
    for number, line in lines:
        rows += 1
        extra = line.count(" ") - width
        *pieces, numbers = line.split(" ", max(extra, 0) + 1)
        # A word may hold spaces, as ". . ." does in GloVe 840B. But a fraction there is one number too many.
        has_too_many = extra > 0 and "." in pieces[-1] and _NUMBER.fullmatch(pieces[-1])
        if extra < 0 or has_too_many:
            raise ValueError(
                f"{path}, line {number}: there are {width + extra} numbers, not {width}. Fix or remove the line."
            )
        word = " ".join(pieces)
        if word and not file.problem(word) and wanted(word):
            yield word, _vector(numbers, f"{path}, line {number}")
    if rows < expected_rows:
        raise ValueError(
            f"{path}, line {number}: the file ends after {rows:,} of {expected_rows:,} rows. "
            "Fetch it again, or correct its header."
        )


def _refuse_binary(file: TextFile) -> None:
    """Binary word2vec starts like the text form, with a header, a word and a space. Only the numbers differ."""
    _, _, first_row = file.head.partition("\n")
    _, _, after_word = first_row.partition(" ")
    numbers = after_word[:8]
    if not numbers.isascii() or not "".join(numbers.split()).isprintable():
        raise ValueError(
            f"{file.path} is binary word2vec. Save it as text, as gensim does with "
            'KeyedVectors.load_word2vec_format(FILE, binary=True).save_word2vec_format("vectors.txt").'
        )


def _vector(numbers: str, place: str) -> np.ndarray:
    try:
        vector = np.array(numbers.split(" "), dtype=np.float64)
    except ValueError as error:
        raise ValueError(f"{place}: {error}. Fix or remove the line.") from None
    if not (np.abs(vector) < np.finfo(np.float32).max).all():
        raise ValueError(f"{place}: a number is infinite or NaN. Fix or remove the line.")
    return vector.astype(np.float32)
