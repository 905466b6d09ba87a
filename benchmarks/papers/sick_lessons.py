"""Lessons for SICK: a teacher, which the Hub lacks, and new pairs of training sentences for it to label."""

from __future__ import annotations

import csv
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import permutations
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import AutoModelForSequenceClassification, AutoTokenizer, set_seed

from hf_quasitree.data.prepared_corpus import PreparedCorpus

from .teachers import fine_tune, make_once

START = "cross-encoder/nli-MiniLM2-L6-H768"

Pair = tuple[str, str]


def lesson_flags(data: Path, prepared_folder: Path, teachers: Path, bf16: bool) -> list[str]:
    prepared = PreparedCorpus.load(prepared_folder)

    def write_pairs(path: Path) -> None:
        splits = {name: list(map(tuple, split["texts"])) for name, split in prepared.splits.items()}
        pairs = near_pairs(splits["train"], [*splits["validation"], *splits["test"]])
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("sentence1", "sentence2"), *pairs])

    unlabelled = make_once(teachers / f"{prepared_folder.name}-pairs.csv", write_pairs)
    both = make_once(teachers / "sick", lambda folder: _fine_tune(data / "sick" / "SICK_train.txt", folder, bf16))
    return [f"--teacher={both / _name(str(prepared.facts.task))}", f"--unlabelled={unlabelled}"]


def near_pairs(train: Sequence[Pair], held_out: Iterable[Pair]) -> Iterator[Pair]:
    """The training pairs turned round, and every two sentences that share a partner in training.

    SICK's own pairs were made in much this way, so none is given that is held out, in either order.
    """
    partners = defaultdict(list)
    for first, second in train:
        partners[first].append(second)
        partners[second].append(first)
    seen = {*train, *(order for pair in held_out for order in (pair, pair[::-1]))}
    for sentence, others in partners.items():
        for pair in permutations([sentence, *others], 2):
            if pair not in seen and pair[0] != pair[1]:
                seen.add(pair)
                yield pair


def _name(task: str) -> str:
    return f"{Path(START).name}-sick-{task}"


def _fine_tune(train: Path, folder: Path, bf16: bool) -> None:
    """One model learns `START`'s three classes and, as a fourth output, the score. Each task gets a copy."""
    set_seed(0)
    tokenizer, model = AutoTokenizer.from_pretrained(START), AutoModelForSequenceClassification.from_pretrained(START)
    heads = _Heads(model.classifier.out_proj)
    model.classifier.out_proj = heads

    def encode(row: dict[str, str]) -> dict[str, Any]:
        """Scores are centred, since `--teacher` fits the scale."""
        labels = [model.config.label2id[row["entailment_judgment"].lower()], float(row["relatedness_score"]) - 3]
        return {**tokenizer(row["sentence_A"], row["sentence_B"]), "labels": list(map(float, labels))}

    with train.open(encoding="utf-8", newline="") as file:
        rows = list(map(encode, csv.DictReader(file, delimiter="\t")))
    fine_tune(model, tokenizer, rows, folder, _loss, bf16=bf16, learning_rate=5e-5, num_train_epochs=2)
    for task, head, names in (
        ("entailment", heads.classes, model.config.id2label),
        ("relatedness", heads.score, {0: "score"}),
    ):
        model.classifier.out_proj = head
        model.config.update({"id2label": names, "label2id": {name: index for index, name in names.items()}})
        for part in (model, tokenizer):
            part.save_pretrained(folder / _name(task))


class _Heads(nn.Module):
    def __init__(self, classes: nn.Linear) -> None:
        super().__init__()
        self.classes, self.score = classes, nn.Linear(classes.in_features, 1)

    def forward(self, features: Tensor) -> Tensor:
        return torch.cat([self.classes(features), self.score(features)], dim=1)


def _loss(output: Any, labels: Tensor, **_: Any) -> Tensor:
    classes, scores = labels.unbind(dim=1)
    return F.cross_entropy(output.logits[:, :-1], classes.long()) + F.mse_loss(output.logits[:, -1], scores)
