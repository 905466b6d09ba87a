"""The sentiment model's second stage: a translation learns to get the answer of its English original."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from base_texts import Pair
from quick_training import Encoder, RowAdagrad, network_optimizer, train
from torch import Tensor

from hf_quasitree import QuasiTreeForSequenceClassification

POLARITIES = torch.tensor([-1.0, -1, 0, 1, 1])
_BATCH = 256
_ENGLISH_SHARE = 0.3  # Of the batches.
_LEAST_INTEREST = 0.1


def learn_translations(
    model: QuasiTreeForSequenceClassification,
    encoder: Encoder,
    translations: Mapping[str, Sequence[Pair]],
    english: Sequence[str],
    is_english: Tensor,
    steps: int,
) -> None:
    """Pairs are drawn more often the stronger their English side's opinion is.

    The layers and the English rows learn too, slowly, since "die" and "war" are no bad words in German. The `english`
    texts keep their answers meanwhile.
    """
    pairs = {**translations, "en": [(text, text) for text in english]}
    originals = list(dict.fromkeys(original for own in pairs.values() for original, _ in own))
    row_of = {text: row for row, text in enumerate(originals)}
    rows = {language: np.array([row_of[original] for original, _ in own]) for language, own in pairs.items()}
    features = encoder.in_bulk(originals)
    variance = features[::10].float().var(0).mean()
    with torch.no_grad():
        chances = model.head(features.float())[0].softmax(1)
    interest = (_LEAST_INTEREST + (chances @ POLARITIES).square()).numpy()
    sums = {language: interest[own].cumsum() for language, own in rows.items()}
    sizes = np.array(list(map(len, translations.values())), float)
    shares = [*(1 - _ENGLISH_SHARE) * sizes / sizes.sum(), _ENGLISH_SHARE]
    random = np.random.default_rng(0)

    def loss_of(step: int) -> Tensor:
        model.eval()  # With no dropout.
        language = random.choice(list(pairs), p=shares)
        drawn = sums[language].searchsorted(random.uniform(0, sums[language][-1], _BATCH))
        found = encoder([pairs[language][row][1] for row in drawn])
        wanted = rows[language][drawn]
        of_features = F.mse_loss(found, features[wanted].float()) / variance
        return F.cross_entropy(model.head(found)[0], chances[wanted]) + of_features

    model.head.requires_grad_(False)
    optimizers = [
        network_optimizer(model.model, rate=7e-4, muon_rate=0),
        RowAdagrad(model.get_input_embeddings(), 0.06, earlier_steps=torch.where(is_english, 100.0, 3.0)),
    ]
    train(model, optimizers, loss_of, steps)
