"""What is fitted in one go before and after training: the head's starting point, and the linear path."""

from __future__ import annotations

import logging
from random import Random
from typing import Any

import datasets
import numpy as np
import torch
import torch.nn.functional as F
from scipy import optimize
from torch import Tensor

from ..data.prepared import Prepared
from ..inference.predictor import Predictor
from ..models.configuration_base import CALIBRATION_FIELDS
from ..models.encoder_text_pooling import EMBEDDING_LENGTH
from ..models.task import Task
from ..models.text_padding import NODE_FIELDS, Rows
from .batches import ArrayCollator
from .ngram_svm import NgramSVM
from .noise import Greeter

logger = logging.getLogger(__name__)

_MOST_ROWS, _MOST_ROWS_FOR_THE_HEAD = 100_000, 10_000
_MOST_LABELS = 500
_HEAD_PENALTY = 3.0


def some_rows(split: datasets.Dataset, limit: int = _MOST_ROWS) -> datasets.Dataset:
    """A fixed random subset of a large split."""
    return (
        split
        if len(split) <= limit
        else split.select(np.sort(np.random.default_rng(0).permutation(len(split))[:limit]))
    )


def start_head(model: Any, prepared: Prepared) -> None:
    """As a logistic regression on the sentence embeddings, so that training starts from all that the base knows."""
    if _reads_embeddings(model):
        rows, labels = _arrays(some_rows(prepared.splits["train"], _MOST_ROWS_FOR_THE_HEAD))
        torch.nn.init.zeros_(model.head.output.weight)
        embeddings = Predictor(model.eval(), prepared.tokenizer).compute(rows, embed=True)
        start = np.zeros((len(labels), len(prepared.task.labels)), np.float32)
        _move_head(model, embeddings, start, _standardised(model, labels))


class LinearFit:
    """Adds the linear path to a trained model: it is fitted to the training rows, then weighed on dev.

    With `greetings`, a quarter of the texts are also read between a greeting and a signature, so that those count less.
    """

    def __init__(self, model: Any, prepared: Prepared, *, greetings: bool) -> None:
        self.model, self.task = model.eval(), prepared.task
        self.predictor = Predictor(model, prepared.tokenizer, truncation=True)
        self.train, self.labels = _arrays(train := some_rows(prepared.splits["train"]))
        self.dev, self.dev_labels = _arrays(some_rows(prepared.splits["validation"]))
        self.labels, self.dev_labels = _standardised(model, self.labels), _standardised(model, self.dev_labels)
        self.lessons = [(self.train, self.labels)]
        if greetings and not prepared.tokenizer.pairs:
            texts, random = [text for (text,) in train["texts"][:]], Random(0)
            greeter = Greeter(prepared.tokenizer.language, texts)
            greeted = self.predictor.encode([[greeter(text, random) for text in texts[::4]]])
            self.lessons.append((greeted, self.labels[::4]))
        svm = NgramSVM(self.task, self.lessons)
        weights = _weigh(self._logits(self.dev), svm.margins(self.dev), self.dev_labels, self.task)
        self.network_weight, self.weight, offset = weights
        with torch.no_grad():
            model.head.output.weight *= self.network_weight
            model.head.output.bias.mul_(self.network_weight).add_(offset)
        self.biases: Any = 0.0
        self._build_in(svm)

    @staticmethod
    def suits(model: Any) -> bool:
        if model.config.num_labels > _MOST_LABELS or model.config.score_bins:
            logger.info(f"The linear path is left out: it is for up to {_MOST_LABELS} labels, and not for score_bins.")
            return False
        return True

    def learn_from_dev(self) -> None:
        """Once dev has served to choose and to measure, its rows teach the linear path and the head too."""
        config, head = self.model.config, self.model.head
        calibration = [getattr(config, name) for name in CALIBRATION_FIELDS]
        head.calibrate()
        self._build_in(NgramSVM(self.task, [*self.lessons, (self.dev, self.dev_labels)]))
        if _reads_embeddings(self.model):
            # The network's own logits. On the training rows it is held to what it says now.
            path, self.model.linear_path = self.model.linear_path, None
            train, dev = (self._logits(rows) - self.biases for rows in (self.train, self.dev))
            self.model.linear_path = path
            are_classes = self.task.kind == "classification"
            truth = np.eye(train.shape[1])[self.dev_labels] if are_classes else self.dev_labels.reshape(dev.shape)
            embeddings = np.concatenate([self.predictor.compute(rows, embed=True) for rows in (self.train, self.dev)])
            targets = np.concatenate([self.task.probabilities(train), truth]).astype(np.float32)
            _move_head(self.model, embeddings, np.concatenate([train, dev]).astype(np.float32), targets)
        head.calibrate(*calibration)

    def _logits(self, rows: Rows) -> np.ndarray:
        return _standardised(self.model, self.predictor.compute(rows))

    @torch.no_grad()
    def _build_in(self, svm: NgramSVM) -> None:
        model, biases = self.model, self.weight * svm.biases
        model.head.output.bias += torch.from_numpy(biases - self.biases).to(model.head.output.bias)
        model.linear_path, self.biases = svm.as_path(self.weight).to(model.device), biases
        model.config.linear_buckets = len(model.linear_path.table)


def _reads_embeddings(model: Any) -> bool:
    """Whether the logits are a linear function of features that start with the sentence embedding."""
    config = model.config
    is_linear = not (config.pairs or config.classifier_hidden_size or config.score_bins)
    return is_linear and config.pooling == "weighted"


def _standardised(model: Any, values: np.ndarray) -> np.ndarray:
    """Scores in standard deviations from their mean, which is how the head computes them. Anything else as it is."""
    return (values - model.config.score_mean) / model.config.score_deviation if model.head.task.is_score else values


def _move_head(model: Any, embeddings: np.ndarray, logits: np.ndarray, labels: np.ndarray) -> None:
    """Change the head's bias and its weights on the embeddings a little, to bring `logits` nearer to `labels`."""
    task, output, features = model.head.task, model.head.output, EMBEDDING_LENGTH * torch.from_numpy(embeddings)
    mean, start, targets = features.mean(0), torch.from_numpy(logits), torch.from_numpy(labels)
    features = features - mean  # Centred, they converge in a few dozen steps.
    weight, bias = (torch.zeros(shape, requires_grad=True) for shape in ((start.shape[1], len(mean)), start.shape[1]))
    optimizer = torch.optim.LBFGS([weight, bias], max_iter=40, line_search_fn="strong_wolfe")

    def objective() -> Tensor:
        optimizer.zero_grad()
        loss = _total_loss(task, start + F.linear(features, weight, bias), targets)
        loss = (loss + _HEAD_PENALTY * weight.square().sum()) / len(features)
        loss.backward()
        return loss

    optimizer.step(objective)
    with torch.no_grad():
        output.weight[:, : len(mean)] += weight.to(output.weight)
        output.bias += (bias - weight @ mean).to(output.bias)


def _total_loss(task: Task, logits: Tensor, labels: Tensor) -> Tensor:
    if task.is_score:
        return F.mse_loss(logits, labels.to(logits).view_as(logits), reduction="sum")
    if task.is_multi_label:
        return F.binary_cross_entropy_with_logits(logits, labels.to(logits), reduction="sum")
    return F.cross_entropy(logits, labels, reduction="sum")


def _arrays(split: datasets.Dataset) -> tuple[Rows, np.ndarray]:
    names = [name for name in split.column_names if name == "labels" or (name in NODE_FIELDS and name != "node_labels")]
    arrays = ArrayCollator(split.select_columns(names).with_format("arrow")[:])
    return arrays.rows, arrays.by_row["labels"]


def _weigh(network: np.ndarray, margins: np.ndarray, labels: np.ndarray, task: Task) -> list[float]:
    """The weights of the two and an offset, by their likelihood on dev. A prior decides where dev is small."""
    usual, leeway = np.array([0.7, 0.3 if task.is_score else 1.2, 0]), np.array([0.3, 0.6, 1])

    def cost(weights: np.ndarray) -> float:
        logits = weights[0] * network.astype(float) + weights[1] * margins + weights[2]
        loss = _total_loss(task, torch.from_numpy(logits), torch.from_numpy(labels)).item()
        return (loss + np.square((weights - usual) / leeway).sum() / 2) / len(labels)

    return optimize.minimize(cost, usual, bounds=[(0, None), (0, None), (None, None)]).x.tolist()
