"""The rows that other languages' pieces start with: those of the English words that two teachers translate them as."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from base_vocabulary import Shares, spelling
from huggingface_hub import hf_hub_download
from quick_teachers import QuickEncoder
from safetensors import safe_open
from sklearn.preprocessing import normalize
from torch import Tensor

from hf_quasitree.text.vocabulary import CONTINUES, OpenVocabulary
from hf_quasitree.text.words import UNSPACED

_LABSE = "sentence-transformers/LaBSE"
_LABSE_WEIGHT = 2.0
_NEIGHBOURS = 8
_SHARPNESS = 30
_LONGEST_ENDING = 4
_LEAST_SHARE_OF_A_WORD = 0.55


class WordTable:
    """LaBSE's input vectors. They are alike for a word and its translation, so its network need not be run."""

    def __init__(self) -> None:
        tokens = Path(hf_hub_download(_LABSE, "vocab.txt")).read_bytes().decode().removesuffix("\n").split("\n")
        self.ids: dict[str, int] = {}
        for number, token in enumerate(tokens):
            letters = token.removeprefix(CONTINUES)
            self.ids.setdefault(spelling(letters if UNSPACED.match(letters) else token), number)

    def __call__(self, words: Sequence[str]) -> np.ndarray:
        return self._vectors[[self.ids[word] for word in words]]

    @cached_property
    def _vectors(self) -> np.ndarray:
        with safe_open(hf_hub_download(_LABSE, "model.safetensors"), "numpy") as file:
            return file.get_tensor("embeddings.word_embeddings.weight")


class Translator:
    """Gives one language's words a blend of the `rows` of the `english` words that a teacher finds nearest."""

    def __init__(self, teacher: Callable[[Sequence[str]], np.ndarray], english: Sequence[str], rows: Tensor) -> None:
        self.teacher = teacher
        self.english = self._directions(english)
        self.rows = rows

    def __call__(self, words: Sequence[str]) -> Tensor:
        blends = []
        for block in self._directions(words).split(4096):
            cosines, nearest = (block @ self.english.T).topk(_NEIGHBOURS)
            blends.append(((_SHARPNESS * cosines).softmax(1)[..., None] * self.rows[nearest]).sum(1))
        return torch.cat(blends)

    def _directions(self, words: Sequence[str]) -> Tensor:
        """Without their mean, which says only what language they are in."""
        vectors = normalize(self.teacher(words).astype(np.float32))
        return torch.from_numpy(normalize(vectors - vectors.mean(0)))


def starting_rows(
    vocabulary: OpenVocabulary,
    shares: Mapping[str, Shares],
    english_rows: Mapping[str, Tensor],
    teacher: QuickEncoder,
    teachers_languages: Sequence[str],
) -> dict[int, Tensor]:
    """For each piece that is most of some word, the mean translation of such words. The commoner ones count more.

    The table translates every word that it has. The slower `teacher` reads only each piece's commonest word.
    """
    table = WordTable()
    english = [word for word in english_rows if word in table.ids]
    rows = torch.stack([english_rows[word] for word in english])
    by_table = Translator(table, english, rows)
    by_teacher = Translator(teacher.answers, english, rows)

    pieces = {number: piece for piece, number in vocabulary.ids.items()}
    stems = {language: _stems_of(own, vocabulary, pieces) for language, own in shares.items()}
    largest: dict[int, tuple[float, str, str]] = {}
    for language in teachers_languages:
        for word, piece in stems[language].items():
            largest[piece] = max(largest.get(piece, (0.0, "", "")), (shares[language][word], language, word))

    sums = torch.zeros(max(pieces) + 1, rows.shape[1])
    totals = torch.zeros(len(sums))
    for language, own in stems.items():
        listed = [word for word in own if word in table.ids]
        commonest = [word for word, piece in own.items() if largest.get(piece, ())[1:] == (language, word)]
        for words, translate, weight in ((listed, by_table, _LABSE_WEIGHT), (commonest, by_teacher, 1.0)):
            if words:
                numbers = torch.tensor([own[word] for word in words])
                weights = weight * torch.tensor([shares[language][word] for word in words]).sqrt()
                sums.index_add_(0, numbers, weights[:, None] * translate(words))
                totals.index_add_(0, numbers, weights)
    return {number: sums[number] / totals[number] for number in totals.nonzero()[:, 0].tolist()}


def _stems_of(words: Shares, vocabulary: OpenVocabulary, pieces: Mapping[int, str]) -> dict[str, int]:
    """The words whose first piece is most of them, with that piece."""
    stems = {}
    for word in words:
        first = vocabulary.pieces(word)[0]
        piece = pieces.get(first, "")
        ending = 0 if UNSPACED.match(word) else _LONGEST_ENDING
        if word.startswith(piece) and len(piece) >= max(len(word) - ending, _LEAST_SHARE_OF_A_WORD * len(word)):
            stems[word] = first
    return stems
