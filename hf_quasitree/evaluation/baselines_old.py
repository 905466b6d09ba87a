"""What a model must beat to be worth having: the majority class, and TF-IDF with a linear model."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge

from ..data.prepared import Prepared
from ..models.text_words import spellings
from .imbalance import best_margin
from .metrics import score_logits

MAX_ROWS = 200_000
_STRENGTHS = (0.3, 3.0, 30.0)


def score_baselines(prepared: Prepared, split: str, metric: str, *, tune_threshold: bool) -> dict[str, Any]:
    """Their metrics on `split`. TF-IDF's regularisation, and any threshold, are chosen by `metric` on dev."""
    names, train = prepared.facts["label_names"], prepared.splits["train"]
    rows = np.random.default_rng(0).permutation(len(train))[:MAX_ROWS]
    texts = {name: list(prepared.splits[name]["texts"]) for name in {"validation", split}}
    texts["train"] = train[np.sort(rows)]["texts"]
    labels = {name: prepared.labels(name) for name in texts}
    labels["train"] = labels["train"][np.sort(rows)]
    features = _features(texts)

    def score(logits: dict[str, np.ndarray], name: str) -> dict[str, float]:
        shift = [0, best_margin(logits["validation"], labels["validation"], metric)] if tune_threshold else 0
        return score_logits(logits[name] - shift, labels[name], names)

    fits = _fits(features, labels["train"], len(names))
    best = max(fits, key=lambda logits: score(logits, "validation")[metric])
    usual = np.log1p(np.bincount(labels["train"], minlength=len(names))) if names else [labels["train"].mean()]
    majority = score_logits(np.tile(usual, (len(labels[split]), 1)), labels[split], names)
    return {"majority": majority, "tfidf": {**score(best, split), "train_samples": len(rows)}}


def _features(texts: dict[str, list[list[str]]]) -> dict[str, Any]:
    """Words and pairs of words. For two texts a and b: |a - b|, a * b, their cosine and how much each has alone."""
    vectorizer = TfidfVectorizer(
        tokenizer=spellings, token_pattern=None, lowercase=False, ngram_range=(1, 2), sublinear_tf=True
    )
    features = {}
    for name in sorted(texts, key="train".__ne__):
        flat, width = [text for row in texts[name] for text in row], len(texts[name][0])
        features[name] = matrix = vectorizer.fit_transform(flat) if name == "train" else vectorizer.transform(flat)
        if width == 2:
            a, b = matrix[::2], matrix[1::2]
            alone = [(one - one.multiply(other > 0)).power(2).sum(1) for one, other in ((a, b), (b, a))]
            features[name] = sparse.hstack([abs(a - b), a.multiply(b), a.multiply(b).sum(1), *alone], format="csr")
    return features


def _fits(features: dict[str, Any], labels: np.ndarray, classes: int) -> Iterator[dict[str, np.ndarray]]:
    """The held-out logits at each strength."""
    held_out = {name: matrix for name, matrix in features.items() if name != "train"}
    for strength in _STRENGTHS:
        solver = {"solver": "liblinear", "dual": True, "random_state": 0} if classes == 2 else {}
        model = LogisticRegression(C=strength, max_iter=200, **solver) if classes else Ridge(1 / strength)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            model.fit(features["train"], labels)
        yield {name: _logits(model, matrix, classes) for name, matrix in held_out.items()}


def _logits(model: Any, matrix: Any, classes: int) -> np.ndarray:
    if not classes:
        return model.predict(matrix)[:, None]
    probabilities = np.zeros((matrix.shape[0], classes))  # A class may have no training row.
    probabilities[:, model.classes_] = model.predict_proba(matrix)
    return np.log(probabilities + 1e-30)
