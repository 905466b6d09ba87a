"""`--teacher`: learning from a larger classifier's answers, on the labelled rows and on others."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import datasets
import numpy as np
import pyarrow as pa
import torch
import torch.nn.functional as F
from scipy.special import expit, logsumexp, softmax
from torch import Tensor, nn

from ..data.arguments import ReadingArguments
from ..data.cache import cache_key
from ..data.encoding import as_lists, encode_examples
from ..data.examples import Example, as_string
from ..data.prepared import Prepared, portable
from ..data.reading import read_examples
from ..models.task import Task
from ..models.text_padding import IGNORED
from .augmenting import MASK, augment
from .label_matching import Groups, match_labels
from .settings import Settings
from .teachers import ClassifierTeacher
from .trainer import QuasiTreeTrainer

logger = logging.getLogger(__name__)

_TEMPERATURE = 2.0
_MAX_LABELLED_WEIGHT = 10.0
_DEFAULT_COPIES, _DEFAULT_MAX_AUGMENTED = 5, 100_000


@dataclass(frozen=True)
class Lessons:
    rows: datasets.Dataset
    """Like a training split. `labels` has the true label, or -100, and then the teacher's probability of each group.
    With scores, it is the true score or else the teacher's."""
    groups: Groups | None
    """None with scores."""
    labelled: int
    facts: dict[str, Any]
    """For the results and the card."""


def make_lessons(settings: Settings, prepared: Prepared) -> Lessons:
    task, train, training = prepared.task, prepared.splits["train"], settings.training
    teacher = ClassifierTeacher(str(settings.model.teacher), device=training.device, bf16=training.bf16)
    groups = _check_teacher(teacher, task, settings.model.teacher_labels)
    others, counts = _encode_other_rows(settings, prepared)
    dev_logits, logits = (_ask(teacher, rows) for rows in (prepared.splits["validation"], train))
    dev_labels, labels = prepared.labels("validation"), prepared.labels("train")
    if others:
        logits = np.concatenate([logits, _ask(teacher, others)])

    if groups is None:  # The teacher's scale may be another, such as 0 to 1 for 1 to 5.
        line = np.polyfit(logits[: len(labels), 0], labels, 1)
        targets = np.append(labels, np.polyval(line, logits[len(labels) :, 0]))
        metric, figure = "pearson", np.corrcoef(dev_logits[:, 0], dev_labels)[0, 1]
    else:
        true = np.full((len(logits), labels[0].size), IGNORED)
        true[: len(labels)] = labels.reshape(len(labels), -1)
        targets = np.hstack([true, _probabilities(task, groups, logits)])
        metric, figure = "accuracy", _accuracy(task, groups, dev_logits, dev_labels)
    name, figure = portable(teacher.name), float(np.nan_to_num(figure))
    logger.info(
        f"{name} labels the training rows, {counts['unlabelled']:,} unlabelled and {counts['augmented']:,} augmented "
        f"ones. Its {metric} on dev is {figure:.3f}, on the labels that it shares with the data."
    )
    facts = {"name": name, **counts, "dev_metric": metric, "dev_figure": figure}
    return Lessons(_join(train, others, targets.astype(np.float32)), groups, len(train), facts)


class TaughtTrainer(QuasiTreeTrainer):
    """Adds the divergence from the teacher's answers on every row to the loss on the labelled ones.

    The divergence is over groups of labels, so a teacher of polarity says nothing of how positive a text is. Over an
    epoch the two losses weigh the same, unless the labelled rows are so few that this would make steps erratic.
    """

    def __init__(self, *args: Any, lessons: Lessons, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        assert lessons.groups is not None
        self.members = torch.from_numpy(lessons.groups.ours).to(self.args.device)
        self.labelled_weight = min(len(lessons.rows) / lessons.labelled, _MAX_LABELLED_WEIGHT)

    def _mean_loss(self, model: nn.Module, inputs: dict[str, Any]) -> Tensor:
        true, taught = inputs["labels"].tensor_split([-len(self.members)], dim=1)
        is_multi_label = self.model.head.task.is_multi_label
        output = model(**{**inputs, "labels": true if is_multi_label else true[:, 0].long()})
        logits = output.logits[:, None].masked_fill(~self.members, -torch.inf).logsumexp(dim=2)
        taught = taught.clamp(min=0)
        if is_multi_label:
            divergence = F.binary_cross_entropy_with_logits(logits, taught)
        else:
            softened = (logits / _TEMPERATURE).log_softmax(dim=1)
            divergence = _TEMPERATURE**2 * F.kl_div(softened, taught, reduction="batchmean")
        return divergence + self.labelled_weight * (true[:, 0] != IGNORED).float().mean() * output.loss

    def _count_labels(self, batch: dict[str, Tensor]) -> Tensor:
        return super()._count_labels({"labels": batch["labels"]})


def _check_teacher(teacher: ClassifierTeacher, task: Task, given: Sequence[str] | None) -> Groups | None:
    if not any(name.endswith("ForSequenceClassification") for name in teacher.config.architectures or ()):
        raise ValueError(f"--teacher {teacher.name} is not a classifier. Name one, or use `hf-quasitree distill`.")
    theirs = Task.from_config(vars(teacher.config))
    if theirs.kind != task.kind:
        raise ValueError(f"The teacher is for {theirs.kind}, and the data for {task.kind}. Choose another --teacher.")
    return None if task.is_score else match_labels(task.labels, theirs.labels, given)


def _encode_other_rows(settings: Settings, prepared: Prepared) -> tuple[datasets.Dataset | None, dict[str, int]]:
    """The unlabelled and augmented rows, less repeats and any row of a split, and how many there are of each."""
    flags, data, tokenizer = settings.model, settings.data, prepared.tokenizer
    seen = {tuple(row) for split in prepared.splits.values() for row in _texts(split)}
    counts = {"unlabelled": 0, "augmented": 0}

    def candidates() -> Iterator[tuple[str, Example]]:
        reading = ReadingArguments(data.text_column, data.text_pair_column, encoding=data.encoding)
        for file in flags.unlabelled or ():
            yield from (("unlabelled", example) for example in read_examples(file, reading, tokenizer.pairs))
        train, copies = _texts(prepared.splits["train"]), flags.augmented_copies
        if copies is None:
            copies = 0 if flags.unlabelled else min(_DEFAULT_COPIES, _DEFAULT_MAX_AUGMENTED // len(train))
        for row in augment(train, copies, seed=0):  # The same for every --seed, so that the answers are cached.
            yield "augmented", Example("an augmented row", row)

    examples = []
    for kind, example in candidates():
        texts = tuple(map(as_string, example.texts))
        if example.problem or texts not in seen:
            seen.add(texts)
            counts[kind] += not example.problem
            examples.append(example._replace(cells=None))
    return encode_examples(examples, tokenizer, replace(data, truncation=True)) if examples else None, counts


def _texts(rows: datasets.Dataset) -> list[list[str]]:
    return rows.with_format("arrow")["texts"][:].to_pylist()


def _ask(teacher: ClassifierTeacher, rows: datasets.Dataset) -> np.ndarray:
    mask = teacher.tokenizer.mask_token or MASK
    return teacher.answers([[text.replace(MASK, mask) for text in row] for row in _texts(rows)]).astype(np.float32)


def _probabilities(task: Task, groups: Groups, logits: np.ndarray) -> np.ndarray:
    grouped = np.stack([logsumexp(logits[:, members], axis=1) for members in groups.teachers], axis=1)
    return expit(grouped) if task.is_multi_label else softmax(grouped / _TEMPERATURE, axis=1)


def _accuracy(task: Task, groups: Groups, logits: np.ndarray, labels: np.ndarray) -> float:
    probabilities = _probabilities(task, groups, logits)
    if task.is_multi_label:
        return float(((probabilities > 0.5) == (labels @ groups.ours.T > 0)).all(axis=1).mean())
    is_right, is_shared = groups.ours[probabilities.argmax(axis=1), labels], groups.ours[:, labels].any(axis=0)
    return float(is_right.sum() / max(is_shared.sum(), 1))


def _join(train: datasets.Dataset, others: datasets.Dataset | None, labels: np.ndarray) -> datasets.Dataset:
    """Both stay in their files."""
    table = train.remove_columns("labels").with_format("arrow")[:].replace_schema_metadata()
    if others:
        rest = others.with_format("arrow")[:].replace_schema_metadata()
        if "node_labels" in table.column_names:
            lengths = rest["length"].to_numpy()
            rest = rest.append_column("node_labels", as_lists(np.full(lengths.sum(), IGNORED, np.int32), lengths))
        names = [name for name in rest.column_names if name in table.column_names]
        table = pa.concat_tables([table.select(names).cast(rest.select(names).schema), rest.select(names)])
    fingerprint = cache_key(train._fingerprint, others and others._fingerprint, float(labels.sum()))
    return datasets.Dataset(table.append_column("labels", as_lists(labels)), fingerprint=fingerprint)
