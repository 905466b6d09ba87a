"""t-SNE (van der Maaten and Hinton 2008), for the few thousand vectors of a map."""

from __future__ import annotations

import numpy as np

from .vectors import squared_distances

_PERPLEXITY = 30
_HALVINGS = 20
_LOG_SHARPNESS_RANGE = 16
_LEARNING_RATE = 50
_PHASES = ((12, 0.5, 100), (1, 0.8, 300))
"""The exaggeration, the momentum and the steps of each. In the first, clusters form, and in the second they spread."""


def tsne(vectors: np.ndarray) -> np.ndarray:
    """`[vectors, 2]`. It starts from random places, since copies of one text have no principal axes."""
    affinities = _affinities(vectors.astype(np.float32))
    places = 1e-4 * np.random.default_rng(0).standard_normal((len(vectors), 2), np.float32)
    for exaggeration, momentum, steps in _PHASES:
        attraction = exaggeration * affinities
        velocity = np.zeros_like(places)
        gains = np.ones_like(places)
        for _ in range(steps):
            gradient = _gradient(places, attraction)
            gains = np.where(gradient * velocity < 0, gains + 0.2, gains * 0.8).clip(min=0.01)
            velocity = momentum * velocity - _LEARNING_RATE * gains * gradient
            places += velocity
    return places


def _affinities(vectors: np.ndarray) -> np.ndarray:
    """How likely each pair is to be neighbours. Each vector's Gaussian is as sharp as gives it the perplexity."""
    distances = squared_distances(vectors)
    is_other = ~np.eye(len(vectors), dtype=bool)
    distances = (distances - distances.min(axis=1, keepdims=True, where=is_other, initial=np.inf)) * is_other
    wanted_entropy = np.log(min(_PERPLEXITY, len(vectors) / 4))
    log_sharpness = np.zeros((len(vectors), 1), np.float32)
    for halving in range(1, _HALVINGS + 1):
        exponents = np.exp(log_sharpness) * distances
        weights = np.exp(-exponents) * is_other
        totals = weights.sum(axis=1, keepdims=True)
        entropy = np.log(totals) + (weights * exponents).sum(axis=1, keepdims=True) / totals
        log_sharpness += np.sign(entropy - wanted_entropy) * _LOG_SHARPNESS_RANGE / 2**halving
    chances = weights / totals
    return (chances + chances.T) / (2 * len(vectors))


def _gradient(places: np.ndarray, attraction: np.ndarray) -> np.ndarray:
    closeness = 1 / (1 + squared_distances(places))
    np.fill_diagonal(closeness, 0)
    forces = (attraction - closeness / closeness.sum()) * closeness
    return 4 * (forces.sum(axis=1, keepdims=True) * places - forces @ places)
