"""The base's last stage: it reads mail in many languages, and clean texts keep the features that they had."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from random import Random

import numpy as np
import torch
import torch.nn.functional as F
from mail_base import Thesaurus, VariedMailWriter, any_mail, distance, sentences_among
from quick_training import Encoder, RowAdagrad, network_optimizer, train
from torch import Tensor

from hf_quasitree.augmentation.mail import MailWriter, phrases_by_language

_MAILS = 64  # These two are in a batch.
_CLEAN_TEXTS = 128
_ENGLISH_MAILS = 0.7  # These two are shares of the batches.
_ENGLISH_CLEAN_TEXTS = 0.4
_FOREIGN_NOTICES = 0.12  # Of the English mails.
_DISTANCE_WEIGHT = 2.0
_GATE_WEIGHT = 0.02
_LOWEST_GATE = -6.0  # As a logit.


class WorldMailLoss:
    """Each call gives the loss of the next batch. `texts` are by language."""

    def __init__(self, encoder: Encoder, texts: Mapping[str, Sequence[str]], thesaurus: Thesaurus) -> None:
        self.encoder = encoder
        self.before = copy.copy(encoder)
        self.before.model = copy.deepcopy(encoder.model)
        self.texts = texts
        self.writers = {code: MailWriter(code, sentences_among(texts[code])) for code in phrases_by_language()}
        self.writers["en"] = VariedMailWriter(sentences_among(texts["en"]), thesaurus)
        self.random = Random(0)
        self.gates = torch.empty(0)
        encoder.model.get_submodule("pooling.weigh").register_forward_hook(self._keep_gates)

    def __call__(self) -> Tensor:
        random = self.random
        language = "en" if random.random() < _ENGLISH_MAILS else random.choice(list(self.writers))
        of_clean = "en" if random.random() < _ENGLISH_CLEAN_TEXTS else random.choice(list(self.texts))
        messages = random.sample(self.writers[language].texts, _MAILS)
        clean = random.sample(self.texts[of_clean], _CLEAN_TEXTS)
        mails = [self._mail(message, language) for message in messages]
        wanted = self.before.in_bulk(messages + clean).float()
        found = self.encoder(mails + clean)
        of_features = distance(found, wanted, self.encoder.model.config.sentence_size)
        return _DISTANCE_WEIGHT * of_features + _GATE_WEIGHT * self._gate_loss(messages, mails)

    def _mail(self, message: str, language: str) -> str:
        if language == "en" and self.random.random() < _FOREIGN_NOTICES:
            return self.random.choice(list(self.writers.values()))._with_notice(message, self.random)
        return any_mail(message, self.writers[language], self.random)

    def _gate_loss(self, messages: Sequence[str], mails: Sequence[str]) -> Tensor:
        """In a mail that starts with its message, every later word should get no weight in the pooling."""
        ends = self.encoder.reader.encode(messages).lengths
        lengths = self.encoder.reader.encode(mails).lengths
        starts_with_it = list(map(str.startswith, mails, messages))
        places = np.concatenate(list(map(np.arange, lengths)))
        is_clutter = np.repeat(starts_with_it, lengths) & (places > ends.repeat(lengths))
        return F.softplus(self.gates[: len(places)][torch.from_numpy(is_clutter)] - _LOWEST_GATE).mean()

    def _keep_gates(self, module: torch.nn.Module, inputs: tuple[Tensor], logits: Tensor) -> None:
        self.gates = logits[:, 0]


def learn_world_mail(encoder: Encoder, loss: WorldMailLoss, steps: int) -> None:
    words = encoder.model.inputs.words
    optimizers = [
        network_optimizer(encoder.model, rate=3e-4, muon_rate=0.0008),
        RowAdagrad(words.table, 0.03, earlier_steps=20),
        RowAdagrad(words.ngrams, 0.03, earlier_steps=50),
    ]
    train(encoder.model, optimizers, lambda _: loss(), steps)
