"""`--unlabelled` with no teacher: texts that sharpen a model of hardly any rows, and those worth labelling next."""

from __future__ import annotations

import csv
from collections.abc import Sequence
from itertools import count, islice
from pathlib import Path

import numpy as np
import torch
from scipy.special import softmax
from sklearn.cluster import MiniBatchKMeans
from sklearn.preprocessing import normalize

from ..data.arguments import ReadingArguments
from ..data.examples import BadRows, as_string
from ..data.prepared_corpus import PreparedCorpus
from ..data.rare_words import RareWords
from ..data.reading import read_examples
from ..data.splitting import identity
from ..fitting.linear_path import arrays, reads_embeddings
from ..formats.writing import spreadsheet_cell
from ..layers.text_pooling import EMBEDDING_LENGTH
from ..planning.plan import Settings
from ..serving.with_torch import TorchModel
from .by_task import coach

_MOST_TEXTS, _TO_LABEL = 50_000, 100
_ROUNDS, _PRIOR_TEXTS = 3, 20


def read_unlabelled(settings: Settings, prepared: PreparedCorpus) -> list[tuple[str, ...]]:
    """Up to 50,000 from each file, less near copies of each other and of any split's rows."""
    data = settings.data
    reading = ReadingArguments(data.text_column, data.text_pair_column, encoding=data.encoding)
    found = {}
    for file in settings.model.unlabelled or ():
        examples = BadRows(data.skip_bad_rows).without(read_examples(file, reading, prepared.tokenizer.pairs))
        for example in islice(examples, _MOST_TEXTS):
            texts = tuple(map(as_string, example.texts))
            found[tuple(map(identity, texts))] = texts
    for row in (row for split in prepared.splits.values() for row in split["texts"]) if found else ():
        found.pop(tuple(map(identity, row)), None)
    return list(found.values())


def move_toward_the_texts(model: TorchModel, prepared: PreparedCorpus, rows: Sequence[tuple[str, ...]]) -> None:
    """Moves each class's weights as its mean embedding moves toward the texts that probably have it.

    That helps a classifier of single texts while it has only a name or a row for each class.
    """
    task, scale, texts = prepared.task, coach(prepared.task).nearest_mean_scale, [text for text, *_ in rows]
    if not (scale and reads_embeddings(model.model)):
        return
    if prepared.facts["hides_rare_words"]:
        rare = RareWords(texts, prepared.tokenizer._vocabulary.knows, prepared.tokenizer.language)
        texts = [rare.hide([text])[0] for text in texts]
    train, labels = arrays(prepared.splits["train"])
    members = np.stack([task.target(labels, output) for output in range(len(task.labels))])
    is_known, embeddings = members.any(axis=1), model.embed(texts)
    moved = means = normalize(members[is_known] @ model._compute(train, embed=True))
    for _ in range(_ROUNDS):
        shares = softmax(scale * embeddings @ moved.T, axis=1)
        moved = normalize(means + shares.T @ embeddings / (shares.sum(axis=0)[:, None] + _PRIOR_TEXTS))
    weight = model.model.head.output.weight.data
    weight[is_known, : means.shape[1]] += torch.from_numpy(scale * (moved - means) / EMBEDDING_LENGTH).to(weight)


def write_to_label(model: TorchModel, prepared: PreparedCorpus, rows: Sequence[tuple[str, ...]], folder: Path) -> Path:
    """A table of texts to label, and below them the rows that have a label. It takes a name that no file has yet.

    The texts are typical of clusters that are drawn toward what the model is unsure of.
    """
    task, embeddings = model.task, normalize(model.embed(rows))
    probabilities = model.predict_proba(rows)
    unsure = 1.01 - abs(2 * probabilities.max(axis=1).clip(0.5, 1) - 1)
    clusters = MiniBatchKMeans(min(_TO_LABEL, len(rows)), random_state=0).fit(embeddings, sample_weight=unsure)
    chosen = dict.fromkeys((clusters.cluster_centers_ @ embeddings.T).argmax(axis=1).tolist())
    lines = [[*rows[at], "", "|".join(task.names(task.decide(probabilities[at : at + 1])[0]))] for at in chosen]
    for name in prepared.splits if prepared.facts.get("has_rows", True) else ():
        if name == "train" or name in prepared.facts.get("held_out", ()):
            labelled = zip(prepared.splits[name]["texts"], prepared.labels(name), strict=True)
            lines += [[*texts, "|".join(task.names(label)), ""] for texts, label in labelled]
    paths = (folder / f"to-label-{number}.csv" for number in count(1))
    path = next(path for path in paths if not path.exists())
    with path.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        header = [*["text", "text_pair"][: 1 + model.pairs], "label", "suggested"]
        csv.writer(file).writerows(map(spreadsheet_cell, line) for line in [header, *lines])
    return path
