"""The base's first stage: it reads English, with typos and dressed as mail, and learns the teachers' embeddings."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count, islice
from random import Random

import numpy as np
import torch
from base_vocabulary import is_in_our_scripts
from near_misses import negated, renumbered, reordered
from quick_teachers import QuickEncoder
from quick_training import Encoder, RowAdagrad, network_optimizer, train
from torch import Tensor

from hf_quasitree import QuasiTreeModel
from hf_quasitree.augmentation.mail import MailWriter
from hf_quasitree.augmentation.noise import with_typos
from hf_quasitree.distillation.pieces import choose_pieces
from hf_quasitree.distillation.similarity import NearNeighbours, similarity_loss

PIECES = 28_000
_BATCH = 384
_TYPO_RATE = 0.5  # These four are shares of the texts.
_GREETING_RATE = 0.2
_CLUTTER_RATE = 0.14
_FORWARD_RATE = 0.01
_MISSES_OF_A_KIND = 3  # In a batch.
_LONGEST_MISS = 100  # In characters.
_MISS_WEIGHT = 0.04


class EnglishLoss:
    """Each call gives the loss of the next batch. Its texts lie in groups of neighbours, beside a few near misses."""

    def __init__(self, encoder: Encoder, texts: Sequence[str], vectors: np.ndarray, seed: int) -> None:
        self.encoder = encoder
        self.texts = texts
        self.vectors = vectors
        self.random = Random(seed)
        self.mail = MailWriter("en", texts)
        self.rows = self._rows(seed)
        short = [text for text in texts if len(text) <= _LONGEST_MISS]
        # With each kind goes the cosine that a text and its near miss may still have.
        self.misses = [
            ([(text, miss) for text in short[::4] if (miss := negated(text))], 0.75),
            ([(text, miss) for text in short if (miss := renumbered(text, self.random))], 0.92),
            ([(text, miss) for text in short if (miss := reordered(text))], 0.88),
        ]

    def __call__(self) -> Tensor:
        rows = list(islice(self.rows, _BATCH))
        noisy = [as_mail(self.texts[row], self.mail, self.random) for row in rows]
        pairs = [pair for own, _ in self.misses for pair in self.random.sample(own, _MISSES_OF_A_KIND)]
        limits = torch.tensor([limit for _, limit in self.misses]).repeat_interleave(_MISSES_OF_A_KIND)
        embeddings = self.encoder.model.embed(self.encoder(noisy + [text for pair in pairs for text in pair]))
        of_texts, of_misses = embeddings.tensor_split([len(rows)])
        too_near = ((of_misses[::2] * of_misses[1::2]).sum(1) - limits).relu().mean()
        return similarity_loss(of_texts, torch.from_numpy(self.vectors[rows])) + _MISS_WEIGHT * too_near

    def _rows(self, seed: int) -> Iterator[int]:
        groups = NearNeighbours(self.vectors, seed)
        for epoch in count():
            groups.set_epoch(epoch)
            yield from groups


def as_mail(text: str, mail: MailWriter, random: Random) -> str:
    """A text as it may reach an inbox. A single word is left as it is."""
    if " " not in text and len(text) < 8:
        return text
    if random.random() < _TYPO_RATE:
        text = with_typos(text, random)
    if " " not in text and text.isascii():
        return text
    if random.random() < _GREETING_RATE:
        text = mail.greeted(text, random)
    if random.random() < _CLUTTER_RATE:
        return mail.cluttered(text, random)
    return mail.forwarded(text, random) if random.random() < _FORWARD_RATE else text


def english_pieces(teacher: QuickEncoder, words: Counter[str]) -> list[str]:
    return list(filter(is_in_our_scripts, choose_pieces(teacher, words, PIECES)))


@torch.no_grad()
def turn_table(model: QuasiTreeModel) -> None:
    """Turns the principal components at random. All columns then vary alike, and lose least when rounded to 4 bits."""
    table = model.get_input_embeddings().weight
    width = table.shape[1]
    rotation = torch.linalg.qr(torch.randn(width, width)).Q
    table.copy_(table @ rotation)
    way_back = model.get_parameter("pooling.embed.weight")[:, :width]
    way_back.copy_(way_back @ rotation)


def learn_english(encoder: Encoder, texts: Sequence[str], vectors: np.ndarray, steps: int) -> None:
    model = encoder.model
    words = model.inputs.words
    loss = EnglishLoss(encoder, texts, vectors, seed=0)
    optimizers = [
        network_optimizer(model, rate=3e-3, muon_rate=0.01),
        RowAdagrad(words.table, 0.07, earlier_steps=3),
        RowAdagrad(words.ngrams, 0.07, earlier_steps=3),
    ]
    train(model, optimizers, lambda _: loss(), steps)
