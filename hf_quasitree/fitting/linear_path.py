"""What is fitted in one go before and after training: the head's starting point, and the linear path."""

from __future__ import annotations

import logging
import pickle
from random import Random
from typing import Any

import datasets
import numpy as np
import torch
import torch.nn.functional as F
from scipy import optimize
from sklearn.preprocessing import normalize
from torch import Tensor

from ..augmentation.noise import Greeter
from ..configuration.base import CALIBRATION_FIELDS
from ..data.prepared_corpus import PreparedCorpus
from ..data.privacy import TextCounter
from ..data.rare_words import texts_to_learn
from ..layers.head import Head
from ..layers.text_pooling import EMBEDDING_LENGTH
from ..loop.batches import ArrayCollator
from ..models.modeling_base import Batch
from ..serving.text_model import batches_by_length
from ..serving.with_torch import BATCH_NODES, TorchModel
from ..text.padding import NODE_FIELDS, NodeRows
from ..training.by_task import coach
from .ngram_svm import NgramSVM

logger = logging.getLogger(__name__)

_MOST_ROWS, _MOST_ROWS_FOR_THE_HEAD = 100_000, 10_000
_MOST_WORDS, WORDS_TO_EMBED, _FEWEST_ROWS = 1_000_000, 200_000, 500
_MOST_LABELS = 500
_HEAD_PENALTY = 3.0
_LOGITS_TO_COMPUTE, _FEWEST_HEAD_STEPS, _MOST_HEAD_STEPS = 200_000_000, 4, 40
_FEWEST_TO_GREET = 100  # Among fewer rows, a greeting would seem to tell the label.
_TRUST_WITHOUT_DEV = 0.7


def some_rows(split: datasets.Dataset, limit: int = _MOST_ROWS, words: int = _MOST_WORDS) -> datasets.Dataset:
    """A fixed random subset of a split that has more rows, or more words."""
    total = split.with_format("numpy")["length"][:].sum() if len(split) else 0
    limit = min(limit, max(words * len(split) // max(total, 1), _FEWEST_ROWS))
    return (
        split
        if len(split) <= limit
        else split.select(np.sort(np.random.default_rng(0).permutation(len(split))[:limit]))
    )


def start_head(model: Any, prepared: PreparedCorpus) -> None:
    """As a logistic regression on the sentence embeddings, so that training starts from all that the base knows.

    With few rows, that regression in turn starts from the nearest class mean. So it does with very many labels, where
    it has time for only a few steps.
    """
    if not reads_embeddings(model):
        return
    task = prepared.task
    rows, labels = arrays(some_rows(prepared.splits["train"], _MOST_ROWS_FOR_THE_HEAD, WORDS_TO_EMBED))
    torch.nn.init.zeros_(model.head.output.weight)
    embeddings = TorchModel(model.eval(), prepared.tokenizer)._compute(rows, embed=True)
    start = np.zeros((len(labels), len(task.labels)), np.float32)
    starts_from_means = "validation" not in prepared.splits or len(task.labels) > _MOST_LABELS
    if starts_from_means and (scale := coach(task).nearest_mean_scale):
        sums = [embeddings[task.target(labels, output)].sum(axis=0) for output in range(len(task.labels))]
        means = scale * normalize(np.array(sums))
        start = embeddings @ means.T
        model.head.output.weight.data[:, : means.shape[1]] = torch.from_numpy(means / EMBEDDING_LENGTH)
    _move_head(model, embeddings, start, model.head.standardised(labels))


class LinearFit:
    """Adds the linear path to a trained model: it is fitted to the training rows, then weighed on dev.

    With `greetings`, a quarter of the texts are also read between a greeting and a signature, so that those count less.
    `counter` has seen no text yet.
    """

    def __init__(self, model: Any, prepared: PreparedCorpus, counter: TextCounter, *, greetings: bool) -> None:
        self.model, self.task = model.eval(), prepared.task
        self.classifier = TorchModel(model, prepared.tokenizer, truncation=True)
        self.train, self.labels = arrays(train := some_rows(prepared.splits["train"]))
        self.labels = model.head.standardised(self.labels)
        self.counter = counter
        self.svm = svm = NgramSVM(self.task)
        svm.add(self.train, self.labels, counter.count_rows(texts_to_learn(train)))
        if greetings and len(train) >= _FEWEST_TO_GREET and not prepared.tokenizer.pairs:
            texts, random = [text for (text,) in texts_to_learn(train)], Random(0)
            greeter = Greeter(prepared.tokenizer.language, texts)
            greeted = self.classifier._encode([[greeter(text, random) for text in texts[::4]]])
            svm.add(greeted, self.labels[::4], None)
        svm.fit()
        weights = [1.0, coach(self.task).linear_weight * _TRUST_WITHOUT_DEV, 0.0]
        if "validation" in prepared.splits:
            self.dev_split = some_rows(prepared.splits["validation"])
            self.dev, dev_labels = arrays(self.dev_split)
            self.dev_labels = model.head.standardised(dev_labels)
            weights = _weigh(self._logits(self.dev), svm.margins(self.dev), self.dev_labels, model.head)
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
        texts = texts_to_learn(self.dev_split)
        if "public_texts" in self.dev_split.column_names:
            self.dev = self.classifier._encode(list(zip(*texts, strict=True)))
        self.svm.add(self.dev, self.dev_labels, self.counter.count_rows(texts))
        self.svm.fit()
        self._build_in(self.svm)
        if reads_embeddings(self.model):
            # The network's own logits. On the training rows it is held to what it says now.
            features = [self._features(rows) for rows in (self.train, self.dev)]
            train, dev = (head.standardised(head(own)[0].detach().cpu().numpy()) - self.biases for own in features)
            truth = np.column_stack([self.task.target(self.dev_labels, output) for output in range(dev.shape[1])])
            embeddings = self.model.base_model.embed(torch.cat(features)).cpu().numpy()
            targets = np.concatenate([self.task.probabilities(train), truth]).astype(np.float32)
            _move_head(self.model, embeddings, np.concatenate([train, dev]).astype(np.float32), targets)
        head.calibrate(*calibration)

    @torch.no_grad()
    def _features(self, rows: NodeRows) -> Tensor:
        """What the head reads."""
        batches, base, found = list(batches_by_length(rows.lengths, BATCH_NODES["cpu"])), self.model.base_model, []
        for numbers in batches:
            fields = {name: torch.from_numpy(field).to(base.device) for name, field in rows.pad(numbers).items()}
            forest = base.pack(batch := Batch._make(map(fields.get, Batch._fields)))
            words = base.inputs.read_each_word_once(batch.spelling(forest), forest)
            found.append(base.read_texts(words, batch, forest).features)
        return torch.cat(found)[np.concatenate(batches).argsort()]

    def _logits(self, rows: NodeRows) -> np.ndarray:
        return self.model.head.standardised(self.classifier._compute(rows))

    @torch.no_grad()
    def _build_in(self, svm: NgramSVM) -> None:
        model, biases = self.model, self.weight * svm.biases
        model.head.output.bias += torch.from_numpy(biases - self.biases).to(model.head.output.bias)
        model.linear_path, self.biases = svm.as_path(self.weight).to(model.device), biases
        model.config.linear_buckets = len(model.linear_path.table)


def reads_embeddings(model: Any) -> bool:
    """Whether the logits are a linear function of features that start with the sentence embedding."""
    config = model.config
    is_linear = not (config.pairs or config.classifier_hidden_size or config.score_bins)
    return is_linear and config.pooling == "weighted" and not config.tags_words


def _move_head(model: Any, embeddings: np.ndarray, logits: np.ndarray, labels: np.ndarray) -> None:
    """Change the head's bias and its weights on the embeddings a little, to bring `logits` nearer to `labels`."""
    output, features = model.head.output, EMBEDDING_LENGTH * torch.from_numpy(embeddings)
    mean, start, targets = features.mean(0), torch.from_numpy(logits), torch.from_numpy(labels)
    features = features - mean  # Centred, they converge in a few dozen steps.
    weight, bias = (torch.zeros(shape, requires_grad=True) for shape in ((start.shape[1], len(mean)), start.shape[1]))
    steps = min(max(_LOGITS_TO_COMPUTE // logits.size, _FEWEST_HEAD_STEPS), _MOST_HEAD_STEPS)
    optimizer = torch.optim.LBFGS([weight, bias], max_iter=steps, line_search_fn="strong_wolfe")

    def objective() -> Tensor:
        optimizer.zero_grad()
        loss = model.head.total_loss(start + F.linear(features, weight, bias), targets)
        loss = (loss + _HEAD_PENALTY * weight.square().sum()) / len(features)
        loss.backward()
        return loss

    optimizer.step(objective)
    with torch.no_grad():
        output.weight[:, : len(mean)] += weight.to(output.weight)
        output.bias += (bias - weight @ mean).to(output.bias)


def arrays(split: datasets.Dataset) -> tuple[NodeRows, np.ndarray]:
    """An encoded split's rows, and their labels."""
    columns = _in_memory(split, ["labels"])
    return columns.rows, columns.by_row["labels"]


def node_rows(split: datasets.Dataset) -> NodeRows:
    return _in_memory(split, []).rows


def _in_memory(split: datasets.Dataset, by_row: list[str]) -> ArrayCollator:
    by_node = [name for name in split.column_names if name in NODE_FIELDS and name != "node_labels"]
    # A copy maps the file anew, so the pages that scattered rows bring into memory leave with it.
    copy = pickle.loads(pickle.dumps(split.select_columns(by_node + by_row)))
    return ArrayCollator(copy.with_format("arrow")[:])


def _weigh(network: np.ndarray, margins: np.ndarray, labels: np.ndarray, head: Head) -> list[float]:
    """The weights of the two and an offset, by their likelihood on dev. A prior decides where dev is small."""
    usual, leeway = np.array([0.7, coach(head.task).linear_weight, 0]), np.array([0.3, 0.6, 1])

    def cost(weights: np.ndarray) -> float:
        logits = weights[0] * network.astype(float) + weights[1] * margins + weights[2]
        loss = head.total_loss(torch.from_numpy(logits), torch.from_numpy(labels)).item()
        return (loss + np.square((weights - usual) / leeway).sum() / 2) / len(labels)

    return optimize.minimize(cost, usual, bounds=[(0, None), (0, None), (None, None)]).x.tolist()
