"""The two parts of a classifier that are fitted in one go: the head's starting point, and the linear path."""

from __future__ import annotations

import logging
import warnings
from collections.abc import Iterator
from typing import Any

import datasets
import numpy as np
import torch
from scipy import optimize, sparse, special
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC, LinearSVR

from ..data.prepared import Prepared
from ..inference.answers import batches_by_length
from ..inference.predictor import Predictor
from ..models.encoder_text_pooling import EMBEDDING_LENGTH
from ..models.inputs_packing import Packing
from ..models.modeling_linear_path import LinearPath
from ..models.task import Task
from ..models.text_padding import NODE_FIELDS, Rows
from .batches import ArrayCollator

logger = logging.getLogger(__name__)

_MOST_ROWS, _MOST_ROWS_FOR_THE_HEAD = 100_000, 10_000
_MOST_LABELS = 500
_MOST_BUCKETS, _MOST_WEIGHTS = 2**18, 2**22
_HEAD_PENALTY = 3.0
_SVM_COST = 0.3


def some_rows(split: datasets.Dataset, limit: int = _MOST_ROWS) -> datasets.Dataset:
    """A fixed random subset of a large split."""
    return (
        split
        if len(split) <= limit
        else split.select(np.sort(np.random.default_rng(0).permutation(len(split))[:limit]))
    )


def start_head(model: Any, prepared: Prepared) -> None:
    """As a logistic regression on the sentence embeddings, so that training starts from all that the base knows."""
    head, config = model.head, model.config
    if getattr(config, "pooling", None) != "weighted" or config.pairs or config.classifier_hidden_size:
        return
    rows, labels = _arrays(some_rows(prepared.splits["train"], _MOST_ROWS_FOR_THE_HEAD))
    embeddings = EMBEDDING_LENGTH * torch.tensor(Predictor(model.eval(), prepared.tokenizer).compute(rows, embed=True))
    mean, targets, output = embeddings.mean(0), torch.from_numpy(labels), head.output
    # Centred features converge in a few dozen steps. The later ones are zeros, and so their weights stay.
    features = torch.nn.functional.pad(embeddings - mean, (0, output.in_features - len(mean)))
    torch.nn.init.zeros_(output.weight)
    optimizer = torch.optim.LBFGS(output.parameters(), max_iter=40, line_search_fn="strong_wolfe")
    losses_a_row = len(prepared.task.labels) if prepared.task.is_multi_label else 1

    def objective() -> torch.Tensor:
        optimizer.zero_grad()
        loss = losses_a_row * head(features, targets)[1] + _HEAD_PENALTY * output.weight.square().sum() / len(features)
        loss.backward()
        return loss

    optimizer.step(objective)
    optimizer.zero_grad()
    with torch.no_grad():
        output.bias -= output.weight[:, : len(mean)] @ mean


@torch.no_grad()
def add_linear_path(model: Any, prepared: Prepared) -> dict[str, float]:
    """Fit it to the training rows, then weigh it and the network on dev. Returns the two weights, as results."""
    task, config, head = prepared.task, model.config, model.head
    if len(task.labels) > _MOST_LABELS or config.score_bins:
        logger.info(f"The linear path is left out: it is for up to {_MOST_LABELS} labels, and not for score_bins.")
        return {}
    path = LinearPath(min(_MOST_BUCKETS, _MOST_WEIGHTS // (len(task.labels) + 1)), len(task.labels))
    (train, labels), (dev, dev_labels) = (_arrays(some_rows(prepared.splits[name])) for name in ("train", "validation"))
    network = Predictor(model.eval(), prepared.tokenizer).compute(dev)
    if task.is_score:  # Both parts give the score in standard deviations from its mean.
        labels, dev_labels, network = (
            (x - config.score_mean) / config.score_deviation for x in (labels, dev_labels, network)
        )
    counts = _count_ngrams(path, train)
    idf = _inverse_frequencies(counts)
    weights, biases = _fit_svm(_tf_idf(counts, idf), labels, task)
    margins = _tf_idf(_count_ngrams(path, dev), idf) @ weights + biases
    network_weight, linear_weight, offset = _weigh(network, margins, dev_labels, task)

    path.table.copy_(torch.from_numpy(np.column_stack([linear_weight * weights * idf[:, None], idf**2])))
    head.output.weight *= network_weight
    head.output.bias.mul_(network_weight).add_(torch.from_numpy(linear_weight * biases + offset).to(head.output.bias))
    model.linear_path, config.linear_buckets = path.to(model.device), len(path.table)
    return {"network_weight": network_weight, "linear_path_weight": linear_weight}


def _arrays(split: datasets.Dataset) -> tuple[Rows, np.ndarray]:
    names = [name for name in split.column_names if name == "labels" or (name in NODE_FIELDS and name != "node_labels")]
    arrays = ArrayCollator(split.select_columns(names).with_format("arrow")[:])
    return arrays.rows, arrays.by_row["labels"]


def _count_ngrams(path: LinearPath, rows: Rows) -> list[sparse.csr_matrix]:
    """For each of the path's two parts, `[rows, buckets]`."""
    batches = list(batches_by_length(rows.lengths, 8192))
    parts = zip(*(_count_batch(path, rows.pad(numbers)) for numbers in batches), strict=True)
    return [sparse.vstack(part, format="csr")[np.concatenate(batches).argsort()] for part in parts]


def _count_batch(path: LinearPath, arrays: dict[str, np.ndarray]) -> Iterator[sparse.csr_matrix]:
    batch = {name: torch.from_numpy(field) for name, field in arrays.items()}
    packing = Packing(batch["attention_mask"], batch.get("token_type_ids"))
    characters, positions = packing.pack(batch["character_ids"]), packing.pack(batch["word_positions"])
    matches = packing.pack(batch["exact_match"]) if "exact_match" in batch else None
    for bags in path.ngrams(characters, positions, matches, packing):
        buckets = bags.rows[bags.used] if bags.rows.ndim == 3 else bags.rows
        owners = (packing.segments // 3).repeat_interleave(bags.used.sum(1) * buckets.shape[1])
        entries = (np.ones(len(owners), np.float32), (owners.numpy(), buckets.flatten().numpy()))
        yield sparse.csr_matrix(entries, shape=(packing.batch, len(path.table)))


def _inverse_frequencies(counts: list[sparse.csr_matrix]) -> np.ndarray:
    """0 for an n-gram that no row has, so that it does not count."""
    rows, frequencies = counts[0].shape[0], (counts[0] + counts[1]).getnnz(axis=0)
    return np.where(frequencies > 0, 1 + np.log((1 + rows) / (1 + frequencies)), 0).astype(np.float32)


def _tf_idf(counts: list[sparse.csr_matrix], idf: np.ndarray) -> sparse.csr_matrix:
    """The features of which the path's logits are a linear function."""
    first, second = (sparse.diags((part @ idf**2).clip(min=1) ** -0.5) @ part @ sparse.diags(idf) for part in counts)
    return (first + second).tocsr()


def _fit_svm(features: sparse.csr_matrix, labels: np.ndarray, task: Task) -> tuple[np.ndarray, np.ndarray]:
    """One for each output: weights `[features, outputs]`, and biases."""
    seen = np.flatnonzero(features.getnnz(axis=0))
    weights, biases = np.zeros((features.shape[1], len(task.labels)), np.float32), np.zeros(len(task.labels))
    features = features[:, seen].astype(np.float64)
    for output in range(int(task.is_binary), len(task.labels)):
        targets = labels if task.is_score else labels[:, output] > 0.5 if task.is_multi_label else labels == output
        if (targets == targets[0]).all():
            biases[output] = 0 if task.is_score else 1 if targets[0] else -1
            continue
        svm = (LinearSVR if task.is_score else LinearSVC)(C=_SVM_COST, tol=0.3, dual=True, random_state=0)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            svm.fit(features, targets)
        weights[seen, output], biases[output] = svm.coef_.ravel(), svm.intercept_[0]
    if task.is_binary:
        weights[:, 0], biases[0] = -weights[:, 1], -biases[1]
    return weights, biases


def _weigh(network: np.ndarray, margins: np.ndarray, labels: np.ndarray, task: Task) -> list[float]:
    """The weights of the two and an offset, by their likelihood on dev. A prior decides where dev is small."""
    usual, leeway = np.array([0.7, 0.3 if task.is_score else 1.2, 0]), np.array([0.3, 0.6, 1])

    def cost(weights: np.ndarray) -> float:
        logits = weights[0] * network.astype(float) + weights[1] * margins + weights[2]
        if task.is_score:
            loss = np.square(logits[:, 0] - labels).sum()
        elif task.is_multi_label:
            loss = (np.logaddexp(0, logits) - labels * logits).sum()
        else:
            loss = -special.log_softmax(logits, axis=1)[np.arange(len(labels)), labels].sum()
        return (loss + np.square((weights - usual) / leeway).sum() / 2) / len(labels)

    return optimize.minimize(cost, usual, bounds=[(0, None), (0, None), (None, None)]).x.tolist()
