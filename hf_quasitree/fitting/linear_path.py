"""Adding the linear path to a trained model: an SVM on n-grams, whose logits are added to the network's."""

from __future__ import annotations

import logging
from random import Random
from typing import NamedTuple

import datasets
import numpy as np
import torch
from scipy import optimize
from torch import Tensor

from ..augmentation.mail import MailWriter
from ..configuration.base import CALIBRATION_FIELDS
from ..data.prepared_corpus import PreparedCorpus
from ..data.rare_words import texts_to_learn
from ..layers.head import Head
from ..models.modeling_base import Batch
from ..serving.with_torch import TorchModel
from ..tasks.task import Task
from ..text.padding import NodeRows
from .head_weights import MANY_LABELS, move_head, reads_embeddings
from .ngram_svm import NgramSVM
from .rows import rows_and_labels, some_rows

logger = logging.getLogger(__name__)

_FEWEST_TO_GREET = 100  # Among fewer rows, a greeting would seem to tell the label.
_TRUST_WITHOUT_DEV = 0.7


class Blend(NamedTuple):
    """The logits are `network` times the network's, plus `linear` times the SVM's margins, plus `offset`."""

    network: float
    linear: float
    offset: float


def suits_linear_path(classifier: TorchModel) -> bool:
    if len(classifier.labels) > MANY_LABELS or classifier.model.config.score_bins:
        logger.info(f"The linear path is left out: it is for up to {MANY_LABELS} labels, and not for score_bins.")
        return False
    return True


class LinearFit:
    """Fits the SVM to the training rows, weighs it against the network on dev, and builds it into the model.

    With `greetings`, a quarter of the texts are also read between a greeting and a signature, so that those count less.
    """

    def __init__(
        self, classifier: TorchModel, prepared: PreparedCorpus, *, greetings: bool, keep_rare_words: bool
    ) -> None:
        self.classifier = classifier
        self.head: Head = classifier.model.head
        self.counter = prepared.text_counter(keep_rare_words=keep_rare_words)
        self.svm = NgramSVM(classifier.task)
        self.biases = np.zeros(len(classifier.labels), np.float32)

        train = some_rows(prepared.splits["train"])
        texts = texts_to_learn(train)
        self.train, labels = rows_and_labels(train)
        labels = self.head.standardised(labels)
        self.svm.add(self.train, labels, self.counter.count_rows(texts))
        if greetings and len(train) >= _FEWEST_TO_GREET and not classifier.pairs:
            self.svm.add(self._greeted_quarter([text for (text,) in texts]), labels[::4], None)
        self.svm.fit()

        self.blend = Blend(1.0, _usual_weight(classifier.task) * _TRUST_WITHOUT_DEV, 0.0)
        self.dev_split: datasets.Dataset = None
        if "validation" in prepared.splits:
            self.dev_split = some_rows(prepared.splits["validation"])
            dev, dev_labels = rows_and_labels(self.dev_split)
            logits = self.head.standardised(classifier.text_logits(dev))
            self.blend = _best_blend(logits, self.svm.margins(dev), self.head.standardised(dev_labels), self.head)
        with torch.no_grad():
            self.head.output.weight.mul_(self.blend.network)
            self.head.output.bias.mul_(self.blend.network).add_(self.blend.offset)
        self._build_in()

    def learn_from_dev(self) -> None:
        """Once dev has served to choose and to measure, its rows teach the linear path and the head too."""
        calibration = [getattr(self.head.config, name) for name in CALIBRATION_FIELDS]
        self.head.calibrate()
        texts = texts_to_learn(self.dev_split)
        dev, labels = rows_and_labels(self.dev_split)
        labels = self.head.standardised(labels)
        if "public_texts" in self.dev_split.column_names:  # Dev was encoded with its rare words.
            dev = self.classifier._encode(list(zip(*texts, strict=True)))
        self.svm.add(dev, labels, self.counter.count_rows(texts))
        self.svm.fit()
        self._build_in()
        if reads_embeddings(self.classifier):
            self._teach_head(dev, labels)
        self.head.calibrate(*calibration)

    def _greeted_quarter(self, texts: list[str]) -> NodeRows:
        mail = MailWriter(self.classifier.tokenizer.language, texts)
        random = Random(0)
        return self.classifier._encode([[mail.greeted(text, random) for text in texts[::4]]])

    def _teach_head(self, dev: NodeRows, labels: np.ndarray) -> None:
        """Moves the head toward dev's labels, while the training rows hold it to what it says of them now."""
        task = self.classifier.task
        model = self.classifier.model
        parts = [self.classifier.map_batches(rows, self._features) for rows in (self.train, dev)]
        features = torch.from_numpy(np.concatenate(parts)).to(model.device)
        with torch.no_grad():
            logits = self.head.standardised(self.head(features)[0].cpu().numpy()) - self.biases
        truth = np.column_stack([task.target(labels, output) for output in range(len(task.labels))])
        targets = np.concatenate([task.probabilities(logits[: len(self.train)]), truth])
        embeddings = model.base_model.embed(features).cpu().numpy()
        move_head(self.head, embeddings, logits.astype(np.float32), targets.astype(np.float32))

    def _features(self, fields: dict[str, Tensor]) -> Tensor:
        """What the head reads."""
        encoder = self.classifier.model.base_model
        batch = Batch.of(fields)
        packing = encoder.pack(batch)
        return encoder.read_texts(encoder.read_words(batch.spelling(packing)), batch, packing).features

    @torch.no_grad()
    def _build_in(self) -> None:
        """The SVM's weights become the model's linear path, and its biases join the head's."""
        model = self.classifier.model
        biases = self.blend.linear * self.svm.biases
        self.head.output.bias.add_(torch.from_numpy(biases - self.biases).to(self.head.output.bias))
        self.biases = biases
        model.linear_path = self.svm.as_path(self.blend.linear).to(model.device)
        model.config.linear_buckets = len(model.linear_path.table)


def _usual_weight(task: Task) -> float:
    """What the SVM's margins, or for a score the ridge regression's values, are usually worth."""
    return 1.2 if task.class_names else 0.3


def _best_blend(logits: np.ndarray, margins: np.ndarray, labels: np.ndarray, head: Head) -> Blend:
    """By its likelihood on dev. A prior decides where dev is small."""
    usual = np.array(Blend(0.7, _usual_weight(head.task), 0))
    leeway = np.array(Blend(0.3, 0.6, 1))

    def cost(values: np.ndarray) -> float:
        blend = Blend(*values)
        blended = blend.network * logits.astype(float) + blend.linear * margins + blend.offset
        loss = head.total_loss(torch.from_numpy(blended), torch.from_numpy(labels)).item()
        return (loss + np.square((values - usual) / leeway).sum() / 2) / len(labels)

    return Blend(*optimize.minimize(cost, usual, bounds=[(0, None), (0, None), (None, None)]).x.tolist())
