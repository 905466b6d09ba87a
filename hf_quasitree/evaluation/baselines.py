"""What a model must beat to be worth having: always the commonest answer, and TF-IDF with a linear SVM."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import normalize

from ..data.splitting import Fold
from ..tasks.task import Task
from .calibration import Calibration
from .evaluators import evaluator_for
from .labelled_texts import LabelledTexts

Texts = Sequence[str | Sequence[str]]

MAX_ROWS, MAX_CHARACTERS = 100_000, 4_000_000


class CharacterNgrams(TransformerMixin, BaseEstimator):
    """The counts of scikit-learn's `char_wb`, which finds a word's n-grams again each time that it meets the word."""

    def fit(self, texts: Sequence[str], _: None = None) -> CharacterNgrams:
        self.fit_transform(texts)
        return self

    def fit_transform(self, texts: Sequence[str], _: None = None) -> sparse.csr_matrix:
        self.ngrams_ = CountVectorizer(analyzer="char_wb", ngram_range=(2, 5), dtype=np.float32)
        return self._count(texts, self.ngrams_.fit_transform)

    def transform(self, texts: Sequence[str]) -> sparse.csr_matrix:
        return self._count(texts, self.ngrams_.transform)

    def _count(self, texts: Sequence[str], count_ngrams: Any) -> sparse.csr_matrix:
        words = CountVectorizer(token_pattern=r"\S+", dtype=np.float32)
        return words.fit_transform(texts) @ count_ngrams(words.get_feature_names_out())


class Baseline:
    """TF-IDF of words, pairs of words and character 2- to 5-grams, with a linear SVM. It is fitted when it is made.

    Args:
        train: A text may be a string, and a pair a tuple. Of a very large set, a random sample is used.
        dev: For choosing the regularisation, and for calibration and thresholds as the model has them. Without it the
            logits are the SVM's margins.
        metric: What those choices aim at. By default, the task's deciding one.
    """

    def __init__(
        self,
        task: Task,
        train: LabelledTexts,
        dev: LabelledTexts | None = None,
        metric: str | None = None,
        tune_threshold: bool = False,
    ) -> None:
        self.evaluator = evaluator_for(task)
        self.train = _sample(train)
        self.calibration = Calibration()
        options = {"sublinear_tf": True, "dtype": np.float32}
        self._vectorizer = make_union(
            TfidfVectorizer(token_pattern=r"\w+|\S", ngram_range=(1, 2), **options),
            make_pipeline(CharacterNgrams(), TfidfTransformer(sublinear_tf=True)),
        )
        self.train_features = self.features(self.train.texts, fit=True)
        if dev is None:
            self.strength = self.evaluator.strengths[-1]
            self._model = self.evaluator.fit_linear(self.train_features, self.train.labels, self.strength)
        else:
            self._choose(dev, metric or self.evaluator.deciding_metric(self.train.labels), tune_threshold)

    def logits(self, texts: Texts) -> np.ndarray:
        return self.calibration.apply(self.evaluator.task, self._model.margins(self.features(texts)))

    def cross_validate(self, folds: Sequence[Fold], threshold_metric: str | None) -> np.ndarray:
        """The logits of the folds' unseen rows, by which it is also calibrated."""
        features, labels, parts = self.train_features, self.train.labels, []
        for seen, unseen in folds:
            parts.append(
                self.evaluator.fit_linear(features[seen], labels[seen], self.strength).margins(features[unseen])
            )
        margins, labels = np.concatenate(parts), np.concatenate([labels[fold.unseen] for fold in folds])
        self.calibration = self.evaluator.calibration(margins, labels, threshold_metric=threshold_metric)
        return self.calibration.apply(self.evaluator.task, margins)

    def features(self, texts: Texts, *, fit: bool = False) -> Any:
        """For two texts a and b: |a - b|, a * b, their cosine and how much each has alone."""
        flat = [text for row in texts for text in ([row] if isinstance(row, str) else row)]
        matrix = normalize((self._vectorizer.fit_transform if fit else self._vectorizer.transform)(flat), copy=False)
        matrix.sort_indices()  # Or every fit would sort a copy.
        if len(flat) == len(texts):
            return matrix
        a, b = matrix[::2], matrix[1::2]
        alone = [(one - one.multiply(other > 0)).power(2).sum(1) for one, other in ((a, b), (b, a))]
        return sparse.hstack([abs(a - b), a.multiply(b), a.multiply(b).sum(1), *alone], format="csr")

    def _choose(self, dev: LabelledTexts, metric: str, tune_threshold: bool) -> None:
        task, features, best = self.evaluator.task, self.features(dev.texts), -np.inf
        for strength in self.evaluator.strengths:
            model = self.evaluator.fit_linear(self.train_features, self.train.labels, strength)
            margins = model.margins(features)
            calibration = self.evaluator.calibration(
                margins, dev.labels, threshold_metric=metric if tune_threshold else None
            )
            predicted = task.decide(task.probabilities(calibration.apply(task, margins)))
            if (figure := self.evaluator.measure_decisions(predicted, dev.labels)[metric]) > best:
                best, self.strength, self._model, self.calibration = figure, strength, model, calibration


def _sample(rows: LabelledTexts) -> LabelledTexts:
    """All of them, in order, or as many at random as `MAX_ROWS` and `MAX_CHARACTERS` allow."""
    numbers = np.random.default_rng(0).permutation(len(rows.labels))[:MAX_ROWS]
    characters = np.cumsum([sum(map(len, rows.texts[number])) for number in numbers.tolist()])
    return rows.take(np.sort(numbers[: 1 + np.searchsorted(characters, MAX_CHARACTERS)]))
