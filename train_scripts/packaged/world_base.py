"""The base's third stage: it reads a translation, and learns what it makes of the English original."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import count
from random import Random

import numpy as np
import torch
import torch.nn.functional as F
from english_base import EnglishLoss, as_mail
from quick_teachers import QuickEncoder
from quick_training import Encoder, RowAdagrad, train
from sklearn.linear_model import Ridge
from sklearn.preprocessing import normalize
from torch import Tensor
from world_text import World

from hf_quasitree.augmentation.mail import MailWriter, phrases_by_language

_TEXTS_FOR_THE_MAP = 8000
_BATCH = 256
_ENGLISH_EVERY = 6  # Steps.
_NOISY_SHARE = 0.3
_SCALE = 20.0
_CONTRAST_WEIGHT = 0.1
_FEATURES_WEIGHT = 0.3
_GUESS_WEIGHT = 0.5


@dataclass
class Lessons:
    """One language's texts, each with the number of its row of targets."""

    texts: list[str]
    targets: np.ndarray


class WorldLoss:
    """Each call gives the loss of a batch in one language. A language with four times the text comes twice as often."""

    def __init__(self, encoder: Encoder, languages: Mapping[str, Lessons], targets: Tensor, first_guess: int) -> None:
        self.encoder = encoder
        self.languages = languages
        self.targets = targets
        self.first_guess = first_guess
        self.random = Random(0)
        self.weights = [len(own.texts) ** 0.5 for own in languages.values()]
        self.batches = {language: batches(len(own.texts)) for language, own in languages.items()}
        self.mail = {language: MailWriter(language, own.texts[::5]) for language, own in languages.items()}
        self.width = encoder.model.config.sentence_size
        self.variance = targets[:first_guess:10, self.width :].float().var(0).mean()

    def __call__(self) -> Tensor:
        (language,) = self.random.choices(list(self.languages), self.weights)
        lessons = self.languages[language]
        rows = next(self.batches[language])
        noisy_share = _NOISY_SHARE if language in phrases_by_language() else _NOISY_SHARE / 2
        texts = [lessons.texts[row] for row in rows]
        texts = [
            as_mail(text, self.mail[language], self.random) if self.random.random() < noisy_share else text
            for text in texts
        ]
        numbers = torch.from_numpy(lessons.targets[rows])
        found = self.encoder(texts)
        wanted = self.targets[numbers].float()

        cosines = self.encoder.model.embed(found) @ F.normalize(wanted[:, : self.width]).T
        contrast = F.cross_entropy(_SCALE * cosines, torch.arange(len(rows)), reduction="none")
        features = (found - wanted)[:, self.width :].square().mean(1) / self.variance
        losses = 1 - cosines.diagonal() + _CONTRAST_WEIGHT * contrast + _FEATURES_WEIGHT * features
        return (losses * torch.where(numbers < self.first_guess, 1.0, _GUESS_WEIGHT)).mean()


def batches(size: int, batch_size: int = _BATCH) -> Iterator[np.ndarray]:
    for epoch in count():
        yield from np.array_split(np.random.default_rng(epoch).permutation(size), size // batch_size)


def lessons_and_targets(
    english: Encoder, world: World, teacher: QuickEncoder
) -> tuple[dict[str, Lessons], Tensor, int]:
    """The targets are the English stage's features for the originals, and from a certain row on a guess at them.

    That guess, for a text with no translation, is a linear function of the multilingual teacher's vector.
    """
    originals = list(dict.fromkeys(original for pairs in world.pairs.values() for original, _ in pairs))
    row_of = {text: row for row, text in enumerate(originals)}
    targets = [english.in_bulk(originals)]
    some = Random(0).sample(range(len(originals)), _TEXTS_FOR_THE_MAP)
    asked = normalize(teacher.answers([originals[row] for row in some]).astype(np.float32))
    guess = Ridge(alpha=1.0).fit(asked, targets[0][some].float().numpy())

    languages = {}
    for language, pairs in world.pairs.items():
        alone = world.alone.get(language, [])
        first = sum(map(len, targets))
        if alone:
            targets.append(torch.from_numpy(guess.predict(normalize(teacher.answers(alone).astype(np.float32)))).half())
        numbers = [*(row_of[original] for original, _ in pairs), *range(first, first + len(alone))]
        languages[language] = Lessons([*(text for _, text in pairs), *alone], np.array(numbers))
    return languages, torch.cat(targets), len(originals)


def learn_world(
    encoder: Encoder,
    world_loss: WorldLoss,
    english_loss: EnglishLoss,
    uses: Counter[int],
    steps: int,
) -> None:
    """Only the tables learn, and English goes on too. The more that English `uses` a row, the less it moves."""
    model = encoder.model
    words = model.inputs.words
    model.requires_grad_(False)
    words.requires_grad_(True)
    earlier_steps = torch.full((words.table.num_embeddings,), 3.0)
    earlier_steps[list(uses)] += 0.5 * torch.tensor(list(uses.values()))
    optimizers = [
        RowAdagrad(words.table, 0.1, earlier_steps),
        RowAdagrad(words.ngrams, 0.1, earlier_steps=300),
    ]
    train(model, optimizers, lambda step: world_loss() if step % _ENGLISH_EVERY else english_loss(), steps)
