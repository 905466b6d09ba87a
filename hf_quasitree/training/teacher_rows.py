"""`--teacher`: having a larger classifier label the training rows, unlabelled texts and altered copies of the rows."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import datasets
import numpy as np
import pyarrow as pa

from ..augmentation.altered_copies import MASK, augment
from ..data.arguments import ReadingArguments
from ..data.cache import cache_key
from ..data.examples import Example, as_string
from ..data.prepared_corpus import PreparedCorpus, portable
from ..data.rare_words import RareWords
from ..data.reading import read_examples
from ..data.tokenizing import as_lists, tokenize_examples
from ..distillation.targets import Targets, targets_for
from ..distillation.teachers import ClassifierTeacher
from ..planning.plan import Plan
from ..text.padding import IGNORED

logger = logging.getLogger(__name__)

_DEFAULT_COPIES = 5
_DEFAULT_MOST_AUGMENTED = 100_000


@dataclass(frozen=True)
class TeacherFacts:
    """What the results and the model card say of the teacher."""

    name: str
    unlabelled: int
    augmented: int
    dev_metric: str
    dev_figure: float


@dataclass(frozen=True)
class TeacherRows:
    """The rows to train on in place of the training split: the labelled, then the unlabelled, then the augmented."""

    rows: datasets.Dataset
    """Their `labels` column holds what `targets` made of the teacher's answers."""
    targets: Targets
    labelled: int
    facts: TeacherFacts

    @property
    def labelled_share(self) -> float:
        return self.labelled / len(self.rows)

    @property
    def own_rows(self) -> datasets.Dataset:
        """The rows that the user gave, labelled or not."""
        return self.rows.select(range(self.labelled + self.facts.unlabelled))


def ask_teacher(plan: Plan, prepared: PreparedCorpus) -> TeacherRows | None:
    """Has the teacher label the training, unlabelled and augmented rows, and returns them with their targets.

    It also scores the teacher on dev. Returns None if the run has no `--teacher`.
    """
    if not plan.model.teacher:
        return None
    training = plan.training
    with training.main_process_first(desc="asking the teacher"):  # The other processes then find it in the cache.
        teacher = ClassifierTeacher(plan.model.teacher, device=training.device, bf16=training.bf16)
        targets = targets_for(prepared.heads.task, teacher, plan.model.teacher_labels)
        train = prepared.splits["train"]
        others, counts = _encode_other_rows(plan, prepared)
        dev_logits = _logits(teacher, prepared.splits["validation"])
        logits = np.concatenate([_logits(teacher, rows) for rows in (train, others) if rows])

    figure = float(np.nan_to_num(targets.teachers_figure(dev_logits, prepared.labels("validation").text)))
    facts = TeacherFacts(portable(teacher.name), counts["unlabelled"], counts["augmented"], targets.metric, figure)
    logger.info(
        f"{facts.name} labels the training rows, {facts.unlabelled:,} unlabelled and {facts.augmented:,} augmented "
        f"ones. Its {facts.dev_metric} on dev is {figure:.3f}, on the labels that it shares with the data."
    )
    labels = targets.make(logits, prepared.labels("train").text).astype(np.float32)
    return TeacherRows(_join(train, others, labels), targets, len(train), facts)


def _encode_other_rows(plan: Plan, prepared: PreparedCorpus) -> tuple[datasets.Dataset | None, Counter[str]]:
    """The unlabelled and augmented rows, and a count of each kind. Repeats, and any split's rows, are left out."""
    tokenizer = prepared.tokenizer
    seen = {tuple(row) for split in prepared.splits.values() for row in _texts(split)}
    own_texts = [text for row in _texts(prepared.splits["train"]) for text in row]
    counts: Counter[str] = Counter()
    examples = []
    for kind, example in _candidates(plan, prepared):
        texts = tuple(map(as_string, example.texts))
        if example.problem:  # Encoding will report it.
            examples.append(example._replace(cells=None))
        elif texts not in seen:
            examples.append(example._replace(cells=None))
            seen.add(texts)
            counts[kind] += 1
            if kind == "unlabelled":
                own_texts += texts
    if not examples:
        return None, counts
    hides_words = tokenizer.open_words and not plan.data.keep_rare_words
    rare = RareWords(own_texts, tokenizer._vocabulary.knows, tokenizer.language) if hides_words else None
    return tokenize_examples(examples, tokenizer, replace(plan.data, truncation=True), rare), counts


def _candidates(plan: Plan, prepared: PreparedCorpus) -> Iterator[tuple[str, Example]]:
    """Each row that the teacher could label, with its kind: "unlabelled" or "augmented"."""
    flags = plan.model
    reading = ReadingArguments(plan.data.text_column, plan.data.text_pair_column, encoding=plan.data.encoding)
    for file in flags.unlabelled or ():
        for example in read_examples(file, reading, prepared.tokenizer.pairs):
            yield "unlabelled", example
    train = _texts(prepared.splits["train"])
    copies = flags.augmented_copies
    if copies is None:
        copies = 0 if flags.unlabelled else min(_DEFAULT_COPIES, _DEFAULT_MOST_AUGMENTED // len(train))
    for row in augment(train, copies, seed=0):  # The same for every --seed, so that the answers are cached.
        yield "augmented", Example("an augmented row", row)


def _texts(rows: datasets.Dataset) -> list[list[str]]:
    return rows.with_format("arrow")["texts"][:].to_pylist()


def _logits(teacher: ClassifierTeacher, rows: datasets.Dataset) -> np.ndarray:
    mask = teacher.tokenizer.mask_token or MASK
    return teacher.answers([[text.replace(MASK, mask) for text in row] for row in _texts(rows)]).astype(np.float32)


def _join(train: datasets.Dataset, others: datasets.Dataset | None, labels: np.ndarray) -> datasets.Dataset:
    """One data set of both, with these labels. It refers to their files, and copies no rows into memory."""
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
