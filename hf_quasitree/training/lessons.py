"""`--teacher`: learning from a larger classifier's answers, on the labelled rows and on others."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, cast

import datasets
import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn

from ..augmentation.altered_copies import MASK, augment
from ..data.arguments import ReadingArguments
from ..data.cache import cache_key
from ..data.examples import Example, as_string
from ..data.prepared_corpus import PreparedCorpus, portable
from ..data.rare_words import RareWords
from ..data.reading import read_examples
from ..data.tokenizing import as_lists, tokenize_examples
from ..distillation.label_matching import Groups
from ..distillation.teachers import ClassifierTeacher
from ..loop.trainer import QuasiTreeTrainer
from ..planning.plan import Settings
from ..tasks.heads import task_of
from ..tasks.task import Task
from ..text.padding import IGNORED
from .by_task import LabelCoach, coach

logger = logging.getLogger(__name__)

_MAX_LABELLED_WEIGHT = 10.0
_DEFAULT_COPIES, _DEFAULT_MAX_AUGMENTED = 5, 100_000


@dataclass(frozen=True)
class Lessons:
    rows: datasets.Dataset
    """Like a training split. `labels` has the `Coach.targets`."""
    groups: Groups | None
    """None with scores."""
    labelled: int
    facts: dict[str, Any]
    """For the results and the card."""

    @property
    def own_rows(self) -> datasets.Dataset:
        """The user's labelled and unlabelled rows, which come before the augmented ones."""
        return self.rows.select(range(self.labelled + self.facts["unlabelled"]))


def make_lessons(settings: Settings, prepared: PreparedCorpus) -> Lessons:
    task, train, training = prepared.task, prepared.splits["train"], settings.training
    teacher = ClassifierTeacher(str(settings.model.teacher), device=training.device, bf16=training.bf16)
    if (theirs := task_of_teacher(teacher)).kind != task.kind:
        raise ValueError(f"The teacher is for {theirs.kind}, and the data for {task.kind}. Choose another --teacher.")
    teaching = coach(task)
    groups = teaching.match(theirs, settings.model.teacher_labels)
    others, counts = _encode_other_rows(settings, prepared)
    dev_logits, logits = (_ask(teacher, rows) for rows in (prepared.splits["validation"], train))
    dev_labels, labels = prepared.labels("validation"), prepared.labels("train")
    if others:
        logits = np.concatenate([logits, _ask(teacher, others)])

    targets, metric = teaching.targets(groups, logits, labels), teaching.teacher_metric
    name, figure = portable(teacher.name), float(np.nan_to_num(teaching.teacher_figure(groups, dev_logits, dev_labels)))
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
        teaching = cast("LabelCoach", coach(self.model.head.task))
        output = model(**{**inputs, "labels": teaching.as_labels(true)})
        logits = output.logits[:, None].masked_fill(~self.members, -torch.inf).logsumexp(dim=2)
        divergence = teaching.divergence(logits, taught.clamp(min=0))
        return divergence + self.labelled_weight * (true[:, 0] != IGNORED).float().mean() * output.loss

    def _count_labels(self, batch: dict[str, Tensor]) -> Tensor:
        return super()._count_labels({"labels": batch["labels"]})


def task_of_teacher(teacher: ClassifierTeacher) -> Task:
    if not any(name.endswith("ForSequenceClassification") for name in teacher.config.architectures or ()):
        raise ValueError(f"--teacher {teacher.name} is not a classifier. Name one, or use `hf-quasitree distill`.")
    return task_of(vars(teacher.config))


def _encode_other_rows(settings: Settings, prepared: PreparedCorpus) -> tuple[datasets.Dataset | None, dict[str, int]]:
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

    examples, real = [], [text for row in _texts(prepared.splits["train"]) for text in row]
    for kind, example in candidates():
        texts = tuple(map(as_string, example.texts))
        if example.problem or texts not in seen:
            seen.add(texts)
            counts[kind] += not example.problem
            examples.append(example._replace(cells=None))
            real += texts if kind == "unlabelled" else ()
    hides = tokenizer.open_words and not data.keep_rare_words
    rare = RareWords(real, tokenizer._vocabulary.knows, tokenizer.language) if hides else None
    return tokenize_examples(examples, tokenizer, replace(data, truncation=True), rare) if examples else None, counts


def _texts(rows: datasets.Dataset) -> list[list[str]]:
    return rows.with_format("arrow")["texts"][:].to_pylist()


def _ask(teacher: ClassifierTeacher, rows: datasets.Dataset) -> np.ndarray:
    mask = teacher.tokenizer.mask_token or MASK
    return teacher.answers([[text.replace(MASK, mask) for text in row] for row in _texts(rows)]).astype(np.float32)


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
