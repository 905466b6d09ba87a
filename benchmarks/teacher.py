"""Lessons for SICK: a teacher, which the Hub lacks, and new pairs of training sentences for it to label."""

from __future__ import annotations

import csv
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import permutations
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from filelock import FileLock
from torch import Tensor, nn
from transformers import AutoModelForSequenceClassification, AutoTokenizer, Trainer, TrainingArguments, set_seed

from hf_quasitree.data.prepared import Prepared

START = "cross-encoder/nli-MiniLM2-L6-H768"
SCHEDULE = {"learning_rate": 5e-5, "warmup_steps": 0.1, "num_train_epochs": 2, "per_device_train_batch_size": 32}

Pair = tuple[str, str]


def lesson_flags(sick: Path, data: Path, work: Path, *, bf16: bool) -> list[str]:
    """The flags that teach a run on the prepared `data`. The teacher is fine-tuned on `sick`, unless that is done."""
    prepared, teachers = Prepared.load(data), work / "teachers"
    with FileLock(f"{teachers}.lock"), tempfile.TemporaryDirectory(dir=work) as draft:
        if not teachers.exists():
            _fine_tune(sick / "SICK_train.txt", Path(draft, "teachers"), bf16)
            Path(draft, "teachers").rename(teachers)
        if not (unlabelled := data.with_name(f"{data.name}-pairs.csv")).exists():
            splits = {name: list(map(tuple, split["texts"])) for name, split in prepared.splits.items()}
            pairs = near_pairs(splits["train"], [*splits["validation"], *splits["test"]])
            with unlabelled.open("w", encoding="utf-8", newline="") as file:
                csv.writer(file).writerows([("sentence1", "sentence2"), *pairs])
    return [f"--teacher={teachers / _name(prepared.facts['task'])}", f"--unlabelled={unlabelled}"]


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
    model.get_input_embeddings().requires_grad_(False)
    heads = _Heads(model.classifier.out_proj)
    model.classifier.out_proj = heads

    def encode(row: dict[str, str]) -> dict[str, Any]:
        """Scores are centred, since `--teacher` fits the scale."""
        labels = [model.config.label2id[row["entailment_judgment"].lower()], float(row["relatedness_score"]) - 3]
        return {**tokenizer(row["sentence_A"], row["sentence_B"]), "labels": list(map(float, labels))}

    with train.open(encoding="utf-8", newline="") as file:
        rows = list(map(encode, csv.DictReader(file, delimiter="\t")))
    arguments = TrainingArguments(
        str(folder),
        **SCHEDULE,
        bf16=bf16,
        use_cpu=not torch.cuda.is_available(),
        train_sampling_strategy="group_by_length",
        save_strategy="no",
        report_to="none",
    )
    Trainer(model, arguments, train_dataset=rows, processing_class=tokenizer, compute_loss_func=_loss).train()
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
