"""A vocabulary and its table of word vectors, from any source."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch

from ..formats.vector_files import read_vectors
from ..layers.basic import VECTOR_DEVIATION
from ..parsers.spacy_parser import find_spacy_model
from ..storage.downloads import check_model, download_file
from ..text.special_tokens import SPECIAL_TOKENS
from ..text.words import normalize
from .encoder_vectors import encoder_rows

logger = logging.getLogger(__name__)

_GLOVE = {"glove-6b": "glove.6B.zip", "glove-840b": "glove.840B.300d.zip"}
_LOW_COVERAGE = 0.8

Rows = Iterator[tuple[str, np.ndarray]]


def build_vocabulary(
    source: str, counts: Counter[str], *, extra_words: int, lower: bool
) -> tuple[list[str], np.ndarray | None]:
    """The training words by frequency, then the source's `extra_words` most frequent others, and their vectors.

    The table starts with zero rows for the special tokens. Training words that the source lacks get random rows.
    """
    words = [word for word, _ in counts.most_common() if word not in SPECIAL_TOKENS]
    if source == "random":
        return words, None
    found: dict[str, np.ndarray] = {}
    extras: dict[str, None] = {}

    def wanted(word: str) -> bool:
        key = normalize(word, lower=lower)
        is_extra = key not in counts and key.strip() and key not in SPECIAL_TOKENS
        if is_extra and len(extras) < extra_words:
            extras[key] = None
        if key not in counts and key not in extras:
            return False
        # The vector of a word's first spelling serves, unless the vocabulary's own spelling comes later.
        return key not in found or key == word

    for word, vector in _rows(source, words, wanted):
        found[normalize(word, lower=lower)] = vector
    _report_coverage(source, counts, found)
    words = [*words, *extras]
    known = np.stack(list(found.values()))
    deviation = known.std()
    scale = VECTOR_DEVIATION / deviation if source.startswith(("spacy:", "hub:")) else 1.0
    table = np.zeros((len(SPECIAL_TOKENS) + len(words), known.shape[1]), dtype=np.float32)
    random = np.random.default_rng(0)
    for row, word in enumerate(words, len(SPECIAL_TOKENS)):
        vector = found[word] if word in found else random.normal(0, deviation, known.shape[1])
        table[row] = scale * vector
    return words, table


def check_vectors(source: str) -> None:
    """Fetch or find the source now, so that a wrong one stops the run before the parsing and not after."""
    family, _, name = source.partition(":")
    if family == "spacy":
        _spacy_folder(name)
    elif family == "hub":
        check_model(name)
    elif source != "random":
        _file(source)


def _rows(source: str, words: list[str], wanted: Callable[[str], bool]) -> Rows:
    family, _, name = source.partition(":")
    if family == "spacy":
        return _spacy_rows(name, wanted)
    if family == "hub":
        return encoder_rows(name, words, wanted)
    return read_vectors(_file(source), wanted)


def _file(source: str) -> Path:
    if source in _GLOVE:
        return download_file("stanfordnlp/glove", _GLOVE[source])
    if not Path(source).is_file():
        raise FileNotFoundError(
            f"--vectors {source} is not a file. "
            "Give a file, glove-6b, glove-840b, spacy:NAME_OR_PATH, hub:MODEL or random."
        )
    return Path(source)


def _spacy_folder(name: str) -> Path:
    if folder := find_spacy_model(name):
        return folder
    raise FileNotFoundError(
        f"--vectors spacy:{name} is neither installed nor a folder. Run `python -m spacy download {name}`."
    )


def _spacy_rows(name: str, wanted: Callable[[str], bool]) -> Rows:
    import spacy

    vocab = spacy.vocab.Vocab().from_disk(_spacy_folder(name) / "vocab")
    if not vocab.vectors.n_keys:
        raise ValueError(f"The spaCy model {name} has no word vectors. Use one that ends in _md or _lg.")
    for key, row in vocab.vectors.key2row.items():  # The keys are in order of frequency. The rows are not.
        word = vocab.strings[key]
        if wanted(word):
            yield word, vocab.vectors.data[row]


def _report_coverage(source: str, counts: Counter[str], found: dict[str, np.ndarray]) -> None:
    covered = [count for word, count in counts.items() if word in found]
    if not covered:
        raise ValueError(f"--vectors {source} has none of the training words. Choose vectors for the data's language.")
    share = sum(covered) / counts.total()
    logger.info(
        f"{source} covers {len(covered) / len(counts):.1%} of the training words, and {share:.1%} of their uses."
    )
    if share < _LOW_COVERAGE:
        logger.warning(f"Only {share:.0%} of the training text has a vector in {source}. Is it for this language?")


def narrow(vectors: torch.Tensor, size: int) -> torch.Tensor:
    """The vectors' first `size` principal components, scaled like GloVe."""
    if size == vectors.shape[1]:
        return vectors
    centred = vectors - vectors.mean(0)
    directions = torch.linalg.eigh(centred.T @ centred).eigenvectors[:, -size:]  # The largest eigenvalues come last.
    narrowed = centred @ directions
    return narrowed * (VECTOR_DEVIATION / narrowed.std())
