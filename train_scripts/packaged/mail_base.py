"""The base's last stage: it reads mail with disclaimers in ever new words, and gives the clean text's features."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from functools import cache
from random import Random

import torch
import torch.nn.functional as F
from english_base import EnglishLoss
from quick_training import Encoder, RowAdagrad, network_optimizer, train
from torch import Tensor

from hf_quasitree import QuasiTreeTokenizer
from hf_quasitree.augmentation.mail import MailWriter, phrases_by_language
from hf_quasitree.distillation.pieces import in_order
from hf_quasitree.text.special_tokens import SPECIAL_TOKENS

_SYNONYMS = 12
_SYNONYM_RATE = 0.35  # These two are shares of a disclaimer's words.
_ANY_WORD_RATE = 0.1
_MAILS = 64  # In a batch. The other texts stay clean, and hold the model where it is.
_CLEAN_TEXTS = 96
_ENGLISH_SHARE = 0.5
_TEACHERS_EVERY = 4  # Steps.


class Thesaurus:
    """The words whose rows lie nearest to a word's, among the English ones or among all."""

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
        english = self.vocabulary.rules.english_ids
        candidates = self.directions[:english] if number < english else self.directions
        return [self.pieces[other] for other in (candidates @ self.directions[number]).topk(_SYNONYMS).indices.tolist()]


class VariedMailWriter(MailWriter):
    """A few dozen disclaimers would be learned by heart, so here many of their words give way to others."""

    def __init__(self, language: str, texts: Sequence[str], thesaurus: Thesaurus) -> None:
        super().__init__(language, texts)
        self.thesaurus = thesaurus

    def any_mail(self, text: str, random: Random) -> str:
        (write,) = random.choices((self._with_notice, self.cluttered, self.forwarded, self.greeted), (4, 3, 2, 1))
        return write(text, random)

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


def learn_mail(
    encoder: Encoder,
    tokenizer: QuasiTreeTokenizer,
    english_loss: EnglishLoss,
    texts: Mapping[str, Sequence[str]],
    steps: int,
) -> None:
    """`texts` are sentences by language. Every few steps the teachers have their say on English again."""
    model = encoder.model
    before = copy.copy(encoder)
    before.model = copy.deepcopy(model)
    thesaurus = Thesaurus(model.get_input_embeddings().weight, tokenizer)
    writers = {code: VariedMailWriter(code, texts[code], thesaurus) for code in phrases_by_language()}
    width = model.config.sentence_size
    random = Random(0)

    def loss_of(step: int) -> Tensor:
        if step % _TEACHERS_EVERY == 0:
            return english_loss()
        language = "en" if random.random() < _ENGLISH_SHARE else random.choice(list(writers))
        clean = random.sample(texts[language], _MAILS) + random.sample(
            random.choice(list(texts.values())), _CLEAN_TEXTS
        )
        found = encoder([writers[language].any_mail(text, random) for text in clean[:_MAILS]] + clean[_MAILS:])
        wanted = before.in_bulk(clean).float()
        of_features = F.mse_loss(found[:, width:], wanted[:, width:]) / wanted[:, width:].var(0).mean()
        return 4 * (1 - torch.cosine_similarity(found[:, :width], wanted[:, :width]).mean()) + of_features

    words = model.inputs.words
    optimizers = [
        network_optimizer(model, rate=5e-4, muon_rate=0.0015),
        RowAdagrad(words.table, 0.03, earlier_steps=20),
        RowAdagrad(words.ngrams, 0.03, earlier_steps=50),
    ]
    train(model, optimizers, loss_of, steps)
