"""Leaving out the pieces that only other languages use, which are most of a model's size."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...engine.checkpoint import Checkpoint
from ...packaged import packaged_checkpoint
from ...serving.checkpoints import fetch_file
from ...text.special_tokens import SPECIAL_TOKENS
from ...text.vocabulary import HASH_PRIME, MAX_CHARACTERS, OpenVocabulary, character_ids

PIECES_BY_LANGUAGE = packaged_checkpoint("base").with_name("pieces_by_language.npz")
"""For each language, a bit for each of the base's pieces. `train_scripts/packaged/piece_languages.py` makes it."""
_MOST_TRAINED_WORDS = 2500
_SHORTEST_TRAINED_WORD = 4  # A shorter one has so few n-grams that their rows may all be filled by chance.
_NGRAM_SIZES = (2, 3, 4, 5)


def base_vocabulary() -> tuple[OpenVocabulary, int]:
    """The packaged base's, and its checksum."""
    base = Checkpoint("base", partial(fetch_file, str(packaged_checkpoint("base"))))
    return base.vocabulary, base.config["vocabulary_id"]


def for_languages(checkpoint: Checkpoint, languages: Sequence[str]) -> OpenVocabulary:
    """The pieces that these languages need, with the checkpoint's ids.

    The words of the training texts stay too, since they are the terms of its trade. So does any piece that the base
    lacks.
    """
    with np.load(PIECES_BY_LANGUAGE) as file:
        bits = {name: file[name] for name in file.files if name != "vocabulary_id"}
    for language in languages:
        if language not in bits:
            raise ValueError(f'--languages has "{language}", which is not one of {", ".join(bits)}.')
    is_needed = np.unpackbits(np.bitwise_or.reduce([bits[language] for language in languages]))
    base, _ = base_vocabulary()
    others = [piece for piece, number in base.ids.items() if not is_needed[number]]
    dropped = set(others) - set(_trained_words(checkpoint, others)[:_MOST_TRAINED_WORDS])

    vocabulary = checkpoint.vocabulary
    ids = {piece: number for piece, number in vocabulary.ids.items() if piece not in dropped}
    return OpenVocabulary(ids, lower=vocabulary.lower, rules=vocabulary.rules)


def without_gaps(vocabulary: OpenVocabulary) -> OpenVocabulary:
    """The same pieces in the same order, numbered one after another. It cuts every word as the given one does."""
    pieces = sorted(vocabulary.ids, key=vocabulary.ids.__getitem__)
    ids = {piece: number for number, piece in enumerate(pieces, len(SPECIAL_TOKENS))}
    rules = vocabulary.rules
    if rules.is_multilingual:
        rules = replace(rules, english_ids=len(SPECIAL_TOKENS) + len(vocabulary.main_ids))
    return OpenVocabulary(ids, lower=vocabulary.lower, rules=rules)


def _trained_words(checkpoint: Checkpoint, pieces: Sequence[str]) -> list[str]:
    """Those that were words of the training texts, as far as the linear path tells.

    It has a row for each word of those, and for each of their character n-grams. Any one row may be another word's too.
    """
    buckets = checkpoint.config["linear_buckets"]
    if not (checkpoint.heads.text and buckets):
        return []
    squares = checkpoint.weight("linear_path.table", buckets, len(checkpoint.heads.labels) + 1)[:, -1]
    is_filled = squares > 0
    factors = checkpoint.weight("linear_path.hasher.factors", MAX_CHARACTERS)
    words = [piece for piece in pieces if len(piece) >= _SHORTEST_TRAINED_WORD]
    characters = np.array(list(map(character_ids, words)))

    is_trained = is_filled[characters @ factors % HASH_PRIME % buckets]
    for size in _NGRAM_SIZES:
        ngrams = sliding_window_view(characters, size, axis=1)
        is_past_the_end = ngrams[..., -1] == 0
        is_trained &= (is_filled[ngrams @ factors[:size] % buckets] | is_past_the_end).all(axis=1)
    return list(compress(words, is_trained))
