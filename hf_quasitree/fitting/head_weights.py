"""Setting the weights of the head for whole texts by a regression on the sentence embeddings."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from scipy.special import softmax
from sklearn.preprocessing import normalize
from torch import Tensor

from ..data.prepared_corpus import PreparedCorpus
from ..data.rare_words import RareWords
from ..layers.head import Head
from ..layers.text_pooling import EMBEDDING_LENGTH
from ..serving.with_torch import TorchModel
from .rows import WORDS_TO_EMBED, rows_and_labels, some_rows

MANY_LABELS = 500
_MOST_ROWS = 10_000
_NEAREST_MEAN_SCALE = 15.0
"""The factor that turns a text's cosines with the classes' mean embeddings into logits."""
_PENALTY = 3.0
_LOGITS_TO_COMPUTE = 200_000_000
_FEWEST_STEPS = 4
_MOST_STEPS = 40
_ROUNDS = 3
_PRIOR_TEXTS = 20


def reads_embeddings(classifier: TorchModel) -> bool:
    """Whether the logits for a text are a linear function of features that start with its sentence embedding."""
    config = classifier.model.config
    is_linear = not (config.pairs or config.classifier_hidden_size or config.score_bins)
    return bool(classifier.labels) and is_linear and config.pooling == "weighted"


def start_head(classifier: TorchModel, prepared: PreparedCorpus) -> None:
    """Fits a new head as a logistic regression, so that training starts from all that the base knows.

    With few rows, that regression in turn starts from the nearest class mean. So it does with very many labels, where
    it has time for only a few steps.
    """
    if not reads_embeddings(classifier):
        return
    task = classifier.task
    head = classifier.model.head
    rows, labels = rows_and_labels(some_rows(prepared.for_text_head().splits["train"], _MOST_ROWS, WORDS_TO_EMBED))
    embeddings = classifier._embed(rows)
    torch.nn.init.zeros_(head.output.weight)
    logits = np.zeros((len(labels), len(task.labels)), np.float32)
    has_few_rows = "validation" not in prepared.splits
    if task.has_one_class_a_row and (has_few_rows or len(task.labels) > MANY_LABELS):
        sums = [embeddings[task.target(labels, output)].sum(axis=0) for output in range(len(task.labels))]
        means = _NEAREST_MEAN_SCALE * normalize(np.array(sums))
        logits = embeddings @ means.T
        head.output.weight.data[:, : means.shape[1]] = torch.from_numpy(means / EMBEDDING_LENGTH)
    move_head(head, embeddings, logits, head.standardised(labels))


def move_head(head: Head, embeddings: np.ndarray, logits: np.ndarray, labels: np.ndarray) -> None:
    """Changes the head's bias and its weights on the embeddings a little, to bring `logits` nearer to `labels`."""
    features = EMBEDDING_LENGTH * torch.from_numpy(embeddings)
    mean = features.mean(0)
    features = features - mean  # Centred, they converge in a few dozen steps.
    start = torch.from_numpy(logits)
    targets = torch.from_numpy(labels)
    weight = torch.zeros(start.shape[1], len(mean), requires_grad=True)
    bias = torch.zeros(start.shape[1], requires_grad=True)
    steps = min(max(_LOGITS_TO_COMPUTE // logits.size, _FEWEST_STEPS), _MOST_STEPS)
    optimizer = torch.optim.LBFGS([weight, bias], max_iter=steps, line_search_fn="strong_wolfe")

    def objective() -> Tensor:
        optimizer.zero_grad()
        loss = head.total_loss(start + F.linear(features, weight, bias), targets)
        loss = (loss + _PENALTY * weight.square().sum()) / len(features)
        loss.backward()
        return loss

    optimizer.step(objective)
    with torch.no_grad():
        head.output.weight[:, : len(mean)] += weight.to(head.output.weight)
        head.output.bias.add_((bias - weight @ mean).to(head.output.bias))


def adapt_to_unlabelled(classifier: TorchModel, prepared: PreparedCorpus, texts: Sequence[str]) -> None:
    """Moves each class's mean embedding toward the texts that probably have the class, and its weights with it.

    That helps a classifier of single texts while it has only a name or a row for each class.
    """
    task = classifier.task
    if not (task.has_one_class_a_row and reads_embeddings(classifier)):
        return
    if prepared.facts.hides_rare_words:
        rare = RareWords(texts, prepared.tokenizer._vocabulary.knows, prepared.tokenizer.language)
        texts = [rare.hide([text])[0] for text in texts]
    embeddings = classifier.embed(texts)
    rows, labels = rows_and_labels(prepared.splits["train"])
    members = np.stack([task.target(labels, output) for output in range(len(task.labels))])
    has_rows = members.any(axis=1)
    means = normalize(members[has_rows] @ classifier._embed(rows))

    moved = means
    for _ in range(_ROUNDS):
        shares = softmax(_NEAREST_MEAN_SCALE * embeddings @ moved.T, axis=1)
        moved = normalize(means + shares.T @ embeddings / (shares.sum(axis=0)[:, None] + _PRIOR_TEXTS))
    weight = classifier.model.head.output.weight.data
    change = _NEAREST_MEAN_SCALE * (moved - means) / EMBEDDING_LENGTH
    weight[has_rows, : means.shape[1]] += torch.from_numpy(change).to(weight)
