"""`--unlabelled` with no teacher: reading those texts, and choosing the ones that a person should label next."""

from __future__ import annotations

import csv
from collections.abc import Sequence
from itertools import count, islice
from pathlib import Path

from sklearn.cluster import MiniBatchKMeans
from sklearn.preprocessing import normalize

from ..data.arguments import ReadingArguments
from ..data.examples import BadRows, as_string
from ..data.prepared_corpus import PreparedCorpus
from ..data.reading import read_examples
from ..data.splitting import identity
from ..formats.writing import spreadsheet_cell
from ..planning.plan import Plan
from ..serving.with_torch import TorchModel

_MOST_TEXTS = 50_000
_TO_LABEL = 100


def read_unlabelled(plan: Plan, prepared: PreparedCorpus) -> list[tuple[str, ...]]:
    """Up to 50,000 rows from each file, without near copies of each other or of any split's rows.

    A run with a teacher gets none, since there the teacher labels those files.
    """
    if plan.model.teacher or not plan.model.unlabelled:
        return []
    data = plan.data
    reading = ReadingArguments(data.text_column, data.text_pair_column, encoding=data.encoding)
    found = {}
    for file in plan.model.unlabelled:
        examples = BadRows(data.skip_bad_rows).without(read_examples(file, reading, prepared.tokenizer.pairs))
        for example in islice(examples, _MOST_TEXTS):
            texts = tuple(map(as_string, example.texts))
            found[tuple(map(identity, texts))] = texts
    for split in prepared.splits.values():
        for row in split["texts"]:
            found.pop(tuple(map(identity, row)), None)
    return list(found.values())


def write_to_label(model: TorchModel, prepared: PreparedCorpus, rows: Sequence[tuple[str, ...]], folder: Path) -> Path:
    """Writes a new table of up to 100 rows to label, followed by the rows that have a label. Returns its path."""
    header = ["text", "text_pair", "label", "suggested"] if model.pairs else ["text", "label", "suggested"]
    lines = [header, *_worth_labelling(model, rows), *_labelled(prepared)]
    paths = (folder / f"to-label-{number}.csv" for number in count(1))
    path = next(path for path in paths if not path.exists())
    with path.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        csv.writer(file).writerows(map(spreadsheet_cell, line) for line in lines)
    return path


def _worth_labelling(model: TorchModel, rows: Sequence[tuple[str, ...]]) -> list[list[str]]:
    """The typical row of each cluster, with the model's suggestion. Rows that the model is unsure of weigh more."""
    task = model.task
    embeddings = normalize(model.embed(rows))
    probabilities = model.predict_proba(rows)
    unsure = 1.01 - abs(2 * probabilities.max(axis=1).clip(0.5, 1) - 1)
    clusters = MiniBatchKMeans(min(_TO_LABEL, len(rows)), random_state=0).fit(embeddings, sample_weight=unsure)
    chosen = dict.fromkeys((clusters.cluster_centers_ @ embeddings.T).argmax(axis=1).tolist())
    suggested = task.decide(probabilities)
    return [[*rows[number], "", "|".join(task.names(suggested[number]))] for number in chosen]


def _labelled(prepared: PreparedCorpus) -> list[list[str]]:
    """The rows of the user's training file, including those that the run held out."""
    if not prepared.facts.has_rows:
        return []
    task = prepared.heads.task
    lines = []
    for name in prepared.splits:
        if name == "train" or name in prepared.facts.held_out:
            for texts, label in zip(prepared.splits[name]["texts"], prepared.labels(name).text, strict=True):
                lines.append([*texts, "|".join(task.names(label)), ""])
    return lines
