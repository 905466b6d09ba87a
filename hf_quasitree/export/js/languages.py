"""Leaving out the pieces that only other languages use, which are most of a model's size."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ...engine.checkpoint import Checkpoint
from ...packaged import packaged_checkpoint
from ...serving.checkpoints import fetch_file
from ...text.special_tokens import SPECIAL_TOKENS
from ...text.vocabulary import OpenVocabulary

PIECES_BY_LANGUAGE = packaged_checkpoint("base").with_name("pieces_by_language.npz")
"""For each language, a bit for each of the base's pieces. `train_scripts/packaged/piece_languages.py` makes it."""


def base_vocabulary() -> tuple[OpenVocabulary, int]:
    """The packaged base's, and its checksum."""
    base = Checkpoint("base", partial(fetch_file, str(packaged_checkpoint("base"))))
    return base.vocabulary, base.config["vocabulary_id"]


def for_languages(vocabulary: OpenVocabulary, languages: Sequence[str]) -> OpenVocabulary:
    """The pieces that these languages need, with the ids that they had. A piece that the base lacks always stays."""
    with np.load(PIECES_BY_LANGUAGE) as file:
        bits = {name: file[name] for name in file.files if name != "vocabulary_id"}
    for language in languages:
        if language not in bits:
            raise ValueError(f'--languages has "{language}", which is not one of {", ".join(bits)}.')
    is_needed = np.unpackbits(np.bitwise_or.reduce([bits[language] for language in languages]))
    base, _ = base_vocabulary()
    unneeded = {piece for piece, number in base.ids.items() if not is_needed[number]}
    ids = {piece: number for piece, number in vocabulary.ids.items() if piece not in unneeded}
    return OpenVocabulary(ids, lower=vocabulary.lower, rules=vocabulary.rules)


def without_gaps(vocabulary: OpenVocabulary) -> OpenVocabulary:
    """The same pieces in the same order, numbered one after another. It cuts every word as the given one does."""
    pieces = sorted(vocabulary.ids, key=vocabulary.ids.__getitem__)
    ids = {piece: number for number, piece in enumerate(pieces, len(SPECIAL_TOKENS))}
    rules = vocabulary.rules
    if rules.is_multilingual:
        rules = replace(rules, english_ids=len(SPECIAL_TOKENS) + len(vocabulary.main_ids))
    return OpenVocabulary(ids, lower=vocabulary.lower, rules=rules)
