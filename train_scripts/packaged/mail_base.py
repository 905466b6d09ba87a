"""The base's second stage: it reads mail with disclaimers in ever new words, and gives the clean text's features."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from random import Random

import torch
import torch.nn.functional as F
from english_base import EnglishLoss
from quick_training import Encoder, RowAdagrad, network_optimizer, train
from torch import Tensor

from hf_quasitree import QuasiTreeTokenizer
from hf_quasitree.augmentation.mail import MailWriter
from hf_quasitree.distillation.pieces import in_order
from hf_quasitree.text.special_tokens import SPECIAL_TOKENS

_SYNONYMS = 12
_SYNONYM_RATE = 0.35  # These two are shares of a disclaimer's words.
_ANY_WORD_RATE = 0.1
_MAILS = 64  # In a batch.
_MAIL_EVERY = 3  # Steps.
_MAIL_WEIGHT = 0.5


class Thesaurus:
    """The words whose rows lie nearest to a word's."""

    def __init__(self, table: Tensor, tokenizer: QuasiTreeTokenizer) -> None:
        self.vocabulary = tokenizer._vocabulary
        self.pieces = [*SPECIAL_TOKENS, *in_order(self.vocabulary)]
        self.directions = (
            F.normalize(table.detach()) * torch.tensor([piece.isalpha() for piece in self.pieces])[:, None]
        )
        self.near = cache(self._near)

    def _near(self, word: str) -> list[str]:
        number = self.vocabulary.ids.get(word.lower().strip(".,:"))
        if number is None or len(word) < 4:
            return [word]
        nearest = (self.directions @ self.directions[number]).topk(_SYNONYMS).indices
        return [self.pieces[other] for other in nearest.tolist()]


class VariedMailWriter(MailWriter):
    """A hundred disclaimers would be learned by heart, so here many of their words give way to others."""

    def __init__(self, texts: Sequence[str], thesaurus: Thesaurus) -> None:
        super().__init__("en", texts)
        self.thesaurus = thesaurus

    def _notice(self, random: Random) -> str:
        words = []
        for word in super()._notice(random).split():
            draw = random.random()
            if draw < _SYNONYM_RATE:
                word = random.choice(self.thesaurus.near(word))
            elif draw < _SYNONYM_RATE + _ANY_WORD_RATE:
                word = random.choice(random.choice(self.texts).split())
            words.append(word)
        return " ".join(words)


def any_mail(text: str, writer: MailWriter, random: Random) -> str:
    (write,) = random.choices((writer._with_notice, writer.cluttered, writer.forwarded, writer.greeted), (3, 3, 3, 1))
    return write(text, random)


def sentences_among(texts: Sequence[str]) -> list[str]:
    return [text for text in texts if 15 < len(text) < 150]


def distance(found: Tensor, wanted: Tensor, width: int) -> Tensor:
    """Between two batches of features, of which the first `width` are the embedding."""
    of_embeddings = 1 - torch.cosine_similarity(found[:, :width], wanted[:, :width]).mean()
    of_others = F.mse_loss(found[:, width:], wanted[:, width:]) / wanted[:, width:].var(0).mean()
    return 4 * of_embeddings + of_others


def learn_mail(encoder: Encoder, tokenizer: QuasiTreeTokenizer, english_loss: EnglishLoss, steps: int) -> None:
    """Between the batches of mail, the model goes on learning from the teachers."""
    model = encoder.model
    sentences = sentences_among(english_loss.texts)
    writer = VariedMailWriter(sentences, Thesaurus(model.get_input_embeddings().weight, tokenizer))
    random = Random(0)

    def mail_loss() -> Tensor:
        clean = random.sample(sentences, _MAILS)
        wanted = encoder.in_bulk(clean).float()
        model.train()
        found = encoder([any_mail(text, writer, random) for text in clean])
        return _MAIL_WEIGHT * distance(found, wanted, model.config.sentence_size)

    words = model.inputs.words
    optimizers = [
        network_optimizer(model, rate=1e-3, muon_rate=0.004),
        RowAdagrad(words.table, 0.05, earlier_steps=20),
        RowAdagrad(words.ngrams, 0.05, earlier_steps=20),
    ]
    train(model, optimizers, lambda step: english_loss() if (step + 1) % _MAIL_EVERY else mail_loss(), steps)
