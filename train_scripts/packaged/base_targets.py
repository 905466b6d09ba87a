"""The embeddings that the base learns to give English texts: a blend of three teachers' answers."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from quick_teachers import QuickClassifier, QuickEncoder
from scipy.linalg import orthogonal_procrustes
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import normalize

ON_TOPICS = "sentence-transformers/all-MiniLM-L6-v2"
ON_MEANING = "sentence-transformers/paraphrase-MiniLM-L6-v2"
ON_OPINIONS = "nlptown/bert-base-multilingual-uncased-sentiment"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
WIDTH = 384

_SHARES = (0.6, 0.4)  # Of the first two teachers, in a cosine.
_OPINION_SCALE = 0.17  # What one star adds to an embedding of length 1.
_STARS = np.arange(-2, 3)


class Blend:
    """The principal directions of two encoders' embeddings side by side, and how positive the text is.

    The whole is turned to lie near the first encoder's embeddings, so that a base can go on learning from that one.
    The sentiment teacher is slow, so it reads only `rated`. A small network guesses its stars for the rest.
    """

    def __init__(self, rated: Sequence[str], sources: dict[str, list[str]]) -> None:
        self.encoders = [QuickEncoder(ON_TOPICS), QuickEncoder(ON_MEANING)]
        self.texts = [text for texts in sources.values() for text in texts]
        answers = [np.concatenate(list(map(encoder.answers, sources.values()))) for encoder in self.encoders]
        both = _side_by_side(answers)
        sample = both[::5]
        self.axes = np.linalg.eigh(sample.T @ sample).eigenvectors[:, 1 - WIDTH :]

        row_of = {text: row for row, text in enumerate(self.texts)}
        self.rated_rows = [row_of[text] for text in rated]
        stars = expected_stars(QuickClassifier(ON_OPINIONS).answers(rated))
        stars -= stars.mean()
        self.rater = MLPRegressor(hidden_layer_sizes=(128,), early_stopping=True, n_iter_no_change=1, random_state=0)
        self.rater.fit(10 * both[self.rated_rows], stars)
        blended = self._blended(both)
        blended[self.rated_rows, -1] = _OPINION_SCALE * stars
        self.rotation, _ = orthogonal_procrustes(blended[::5], answers[0][::5].astype(np.float32))
        self.vectors = blended @ self.rotation
        """For each of `texts`."""

    def of_pieces(self, pieces: Sequence[str]) -> np.ndarray:
        both = _side_by_side([encoder.vectors_of_pieces(pieces) for encoder in self.encoders])
        return self._blended(both) @ self.rotation

    def _blended(self, both: np.ndarray) -> np.ndarray:
        opinions = _OPINION_SCALE * self.rater.predict(10 * both)
        return np.column_stack([normalize(both @ self.axes), opinions]).astype(np.float32)


def expected_stars(logits: np.ndarray) -> np.ndarray:
    """From -2 to 2."""
    odds = np.exp(logits.astype(np.float32))
    return odds @ _STARS / odds.sum(axis=1)


def _side_by_side(answers: Sequence[np.ndarray]) -> np.ndarray:
    return np.hstack(
        [share**0.5 * normalize(own.astype(np.float32)) for share, own in zip(_SHARES, answers, strict=True)]
    )
