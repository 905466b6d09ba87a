"""A table of word pieces, taken from a teacher's vocabulary."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from itertools import chain, islice

import numpy as np
import torch
from torch import Tensor

from ..data.privacy import shared_parts
from ..layers.basic import VECTOR_DEVIATION
from ..text.vocabulary import CONTINUES, OpenVocabulary
from ..text.words import distinct_spellings, fold, spellings
from .teachers import EncoderTeacher

_MOST_TEXTS = 500_000
_FREQUENT = 1e-3
"""A piece with this share of the text starts at half its length (Arora, Liang and Ma 2017)."""


def count_words(texts: Iterable[str], *, keep_rare_words: bool) -> Counter[str]:
    """How often each word occurs. Unless rare words are kept, only those of three or more texts are counted."""
    some = list(islice(texts, _MOST_TEXTS))
    words: Iterable[str] = chain.from_iterable(map(spellings, some))
    if not keep_rare_words:
        words = filter(shared_parts(some, distinct_spellings).__contains__, words)
    return Counter(map(fold, words))


def choose_pieces(teacher: EncoderTeacher, words: Counter[str], size: int) -> list[str]:
    """At most `size` pieces: those that `words` use, and then those that look most like their language.

    A real word that would be taken for a typo, as "latte" for "late", becomes a piece of its own.
    """
    ids = teacher.pieces
    vocabulary = OpenVocabulary(ids, lower=True)
    repeated = (word for word, count in words.most_common() if count > 1 and word not in ids)
    own_words = list(filter(vocabulary.one_slip_away, repeated))[: size // 10]
    uses = count_uses(vocabulary, words)
    known = set(chain.from_iterable(_trigrams(f" {word} ") for word in words))
    ranked = sorted(ids, key=lambda piece: (-uses[ids[piece]], -_likeness(piece, known)))
    return sorted(ranked[: size - len(own_words)], key=ids.__getitem__) + own_words


def in_order(vocabulary: OpenVocabulary) -> list[str]:
    return sorted(vocabulary.ids, key=vocabulary.ids.__getitem__)


def piece_table(
    piece_vectors: np.ndarray, vocabulary: OpenVocabulary, words: Counter[str], width: int
) -> tuple[Tensor, Tensor]:
    """The principal components of a teacher's vector for each piece, and their axes in the teacher's space.

    They are `[pieces, width]`, in the order of the pieces' ids, and `[the teacher's width, width]`.
    """
    pieces = in_order(vocabulary)
    vectors = torch.from_numpy(piece_vectors).float()
    vectors -= vectors.mean(0)
    axes = torch.linalg.eigh(vectors.T @ vectors).eigenvectors.flip(1)[:, :width]
    vectors = vectors @ axes
    uses = count_uses(vocabulary, words)
    shares = torch.tensor([uses[vocabulary.ids[piece]] for piece in pieces]) / max(uses.total(), 1)
    vectors = vectors * VECTOR_DEVIATION / vectors.std()
    vectors = vectors * _FREQUENT / (_FREQUENT + shares[:, None])
    return vectors, axes


def count_uses(vocabulary: OpenVocabulary, words: Counter[str]) -> Counter[int]:
    uses: Counter[int] = Counter()
    for word, count in words.items():
        uses.update(dict.fromkeys(vocabulary.pieces(word), count))
    return uses


def _trigrams(text: str) -> list[str]:
    return [text[start : start + 3] for start in range(len(text) - 2)]


def _likeness(piece: str, known: set[str]) -> float:
    """The share of the piece's trigrams that are `known`."""
    trigrams = _trigrams(piece.removeprefix(CONTINUES) if piece.startswith(CONTINUES) else f" {piece}")
    return sum(map(known.__contains__, trigrams)) / len(trigrams) if trigrams else 0.0
