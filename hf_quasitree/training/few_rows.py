"""Learning from few rows: the labels' names count as rows, and cross-validation takes the place of a dev split."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import datasets
import numpy as np
from tqdm.auto import tqdm
from transformers import PreTrainedModel

from ..data.examples import Example
from ..data.prepared_corpus import PreparedCorpus
from ..data.rare_words import RareWords, texts_to_learn
from ..data.splitting import Fold, deal_folds, identity
from ..data.tokenizing import tokenize_examples
from ..fitting.held_out import HeldOut
from ..loop.throwaway import for_a_throwaway, train_quietly
from ..planning.plan import Plan, Stage
from .stages import Trained, run_stages
from .trainer_setup import make_trainer

_ROWS_A_NAME = 2
_BEFORE_CALIBRATION = (Stage.FIND_CENTRES, Stage.FIT_LINEAR_PATH)


def with_label_names(plan: Plan, prepared: PreparedCorpus) -> PreparedCorpus:
    """Adds the names and descriptions of the classes that have few rows to the training split, as rows of their own."""
    if not prepared.facts.label_texts:
        return prepared
    task = prepared.heads.task
    train = prepared.splits["train"]
    texts = []
    labels = []
    for name, own in prepared.facts.label_texts.items():
        texts += own * _ROWS_A_NAME
        labels += [task.only(task.labels.index(name))] * len(own) * _ROWS_A_NAME

    # Names are public. Hiding nothing still gives them the column `public_texts`, which the other rows have.
    hides_nothing = RareWords((), lambda word: True, "en") if "public_texts" in train.column_names else None
    examples = (Example("a label's name", (text,)) for text in texts)
    columns = tokenize_examples(
        examples, prepared.tokenizer, replace(plan.data, truncation=True), hides_nothing
    ).to_dict()
    columns["labels"] = labels
    if prepared.heads.spans:
        columns["spans"] = ["null"] * len(texts)  # A name teaches nothing about spans.
    joined = datasets.concatenate_datasets([train, datasets.Dataset.from_dict(columns, train.features)])
    return replace(prepared, splits={**prepared.splits, "train": joined})


def make_folds(prepared: PreparedCorpus) -> list[Fold]:
    """The folds of the training split. There are none if the run has a dev split, or too few rows to leave any out."""
    if "validation" in prepared.splits or not prepared.facts.has_rows:
        return []
    texts = texts_to_learn(prepared.splits["train"])
    identities = np.array([b"".join(sorted(map(identity, row))) for row in texts])
    return deal_folds(identities, prepared.heads.strata(prepared.labels("train")))


def cross_validate(
    plan: Plan, prepared: PreparedCorpus, folds: list[Fold], start_model: Callable[[PreparedCorpus], PreTrainedModel]
) -> HeldOut | None:
    """For each fold, trains a throwaway model as the run trained its own, and predicts the rows that it did not see."""
    if not folds:
        return None
    plan = replace(plan, training=for_a_throwaway(plan.training))
    train = prepared.splits["train"]
    parts = []
    for fold in tqdm(folds, "Cross-validating", leave=False, disable=plan.training.disable_tqdm or None):
        seen = with_label_names(plan, replace(prepared, splits={"train": train.select(fold.seen)}))
        trainer = make_trainer(plan, seen, start_model(seen))
        train_quietly(trainer)
        run_stages(Trained(plan, seen, trainer, {}), [stage for stage in plan.stages if stage in _BEFORE_CALIBRATION])
        parts.append(HeldOut.predict(trainer, seen, train.select(fold.unseen)))
    return HeldOut.join(parts)
