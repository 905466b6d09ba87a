"""Learning from few rows: the labels' names count as rows, and cross-validation takes the place of dev."""

from __future__ import annotations

import logging
from copy import copy
from dataclasses import replace

import datasets
import numpy as np
from tqdm.auto import tqdm
from transformers import PrinterCallback, ProgressCallback

from ..data.examples import Example
from ..data.prepared_corpus import PreparedCorpus
from ..data.rare_words import RareWords, texts_to_learn
from ..data.splitting import Fold, deal_folds, identity
from ..data.tokenizing import tokenize_examples
from ..planning.plan import Settings
from .finishing import HeldOut, add_fitted_parts
from .trainer_setup import Build, make_trainer

logger = logging.getLogger(__name__)

_ROWS_A_NAME = 2


def with_names(settings: Settings, prepared: PreparedCorpus) -> PreparedCorpus:
    """With the labels' names and descriptions among the training rows. They are public, so no word is hidden."""
    task, train, texts = prepared.task, prepared.splits["train"], prepared.facts.get("label_texts", {})
    rows = [(text, task.only(task.labels.index(name))) for name, own in texts.items() for text in own * _ROWS_A_NAME]
    if not rows:
        return prepared
    examples = (Example("a label's name", (text,)) for text, _ in rows)
    public = RareWords((), lambda word: True, "en") if "public_texts" in train.column_names else None
    more = tokenize_examples(examples, prepared.tokenizer, replace(settings.data, truncation=True), public)
    columns = {**more.to_dict(), "labels": [label for _, label in rows]}
    joined = datasets.concatenate_datasets([train, datasets.Dataset.from_dict(columns, train.features)])
    return replace(prepared, splits={**prepared.splits, "train": joined})


def make_folds(prepared: PreparedCorpus) -> list[Fold]:
    """Empty if there is a dev split, or if the rows are too few to leave any out."""
    if "validation" in prepared.splits or not prepared.facts["has_rows"]:
        return []
    texts = texts_to_learn(prepared.splits["train"])
    identities = np.array([b"".join(sorted(map(identity, row))) for row in texts])
    return deal_folds(identities, prepared.task.strata(prepared.labels("train")))


def cross_validate(settings: Settings, prepared: PreparedCorpus, folds: list[Fold], build: Build) -> HeldOut:
    """Each fold's unseen rows, as a model that is trained like the run's own, on the others, answers them."""
    training, train, found = copy(settings.training), prepared.splits["train"], []
    vars(training).update(save_strategy="no", resume_from_checkpoint=None, push_to_hub=False, report_to=[])
    settings = replace(settings, training=training)
    for fold in tqdm(folds, "Cross-validating", leave=False, disable=training.disable_tqdm or None):
        own = with_names(settings, replace(prepared, splits={"train": train.select(fold.seen)}))
        trainer = make_trainer(settings, own, build)
        trainer.remove_callback(PrinterCallback)
        trainer.remove_callback(ProgressCallback)
        trainer.train()
        add_fitted_parts(settings, own, trainer)
        found.append(HeldOut.of(trainer, own, train.select(fold.unseen)))
    return HeldOut(*map(np.concatenate, zip(*found, strict=True)))
