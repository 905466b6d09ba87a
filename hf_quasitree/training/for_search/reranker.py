"""`train reranker`: making training pairs, training a pair model on them, and blending its score with an Index's."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from functools import partial
from itertools import chain
from random import Random
from typing import Any

import numpy as np
from scipy import optimize

from ...augmentation.reranker_pairs import Pair, Questions, Shortlists, copies, word_order_pairs
from ...data.arguments import DataArguments
from ...data.custom import read_custom
from ...data.labels.cells import SAME, label_key
from ...evaluation.calibration import fit_logistic
from ...evaluation.head_reviews import margin, verdict
from ...planning.flags import fields_for
from ...planning.planner import plan_from_values
from ...searching.index import Index
from ...searching.reranker import evidence
from ...serving.with_torch import TorchModel
from ..hooks import Hooks
from ..output import Results
from ..run import run

logger = logging.getLogger(__name__)

_DEV_SHARE = 0.2
_MOST_DEV_QUERIES = 3000
_MOST_QUERIES = 60_000
_FEWEST_DUPLICATES = 20
_ABOUT_THE_FILE = (
    *("data", "train_file", "validation_file", "test_file", "dataset_config_name", "max_train_samples"),
    *("text_column", "text_pair_column", "label_column", "encoding", "delimiter", "header"),
)
_DEFAULTS = {
    "task": "classification",
    "labels": ["different", "duplicate"],
    "skip_baselines": True,
    "text_noise": False,
    "class_weights": False,
    "tune_threshold": False,
}


def train_reranker(given: dict[str, Any]) -> Results:
    """Trains and saves a pair classifier that reranks an Index's hits. Returns what `all_results.json` holds.

    `given` has the user's flags, which name labelled pairs. Hard negatives and synthetic pairs are added to those.
    Whole groups of duplicates are held out for dev, so that no held-out question is in a training pair.
    """
    given = {"output_dir": "out/reranker"} | given
    pairs = _read_pairs(DataArguments(**fields_for(DataArguments, given)))
    questions = Questions.of(pairs)
    index = Index(questions.texts, model=given.get("model_name_or_path", "base"), language=given.get("language"))

    queries = np.random.default_rng(0).permutation(questions.with_duplicates())
    groups = np.random.default_rng(0).permutation(np.unique(questions.groups[queries]))
    is_dev = np.isin(questions.groups, groups[: min(round(_DEV_SHARE * len(groups)), _MOST_DEV_QUERIES // 2)])
    dev = Shortlists.of(index, questions, queries[is_dev[queries]][:_MOST_DEV_QUERIES])
    mined = Shortlists.of(index, questions, queries[~is_dev[queries]][: min(_MOST_QUERIES, len(queries) // 2)])

    random = Random(0)
    held_out = {questions.texts[number] for number in np.flatnonzero(is_dev)}
    texts = [text for text in questions.texts if text not in held_out]
    real = [pair for pair in dict.fromkeys(chain(pairs, mined.near_misses())) if held_out.isdisjoint(pair[:2])]
    train = [*real, *copies(texts, len(real), random)]
    if index._are_english(texts):
        train += word_order_pairs(texts, len(real), random)
    logger.info(f"From {len(pairs):,} labelled pairs: {len(train):,} to learn from, with near misses and copies.")

    validation = [*(pair for pair in pairs if pair.are_same and pair.first in held_out), *dev.near_misses()]
    splits = {"train": _records(train, random), "validation": _records(validation, random)}
    flags = _DEFAULTS | {name: value for name, value in given.items() if name not in _ABOUT_THE_FILE}
    return run(plan_from_values("custom", flags, splits), Hooks(before_saving=partial(_fit_blend, dev)))


def _read_pairs(arguments: DataArguments) -> list[Pair]:
    """The user's labelled pairs, other than those of a test split."""
    corpus = read_custom(arguments).for_training(arguments.max_train_samples)
    heads = corpus.heads
    named = [number for number, name in enumerate(heads.labels) if label_key(name) in SAME]
    if not (corpus.pairs and heads.text and heads.text.is_binary and len(named) == 1):
        raise ValueError(
            f"{corpus.name} must have two texts in each row, and the label 1 for duplicates and 0 for others."
        )
    rows = np.concatenate([rows for name, rows in corpus.splits.items() if name != "test"])
    labelled = zip(corpus.store.texts(rows), corpus.labels(rows).text.tolist(), strict=True)
    pairs = [Pair(first, second, label == named[0]) for (first, second), label in labelled]
    count = sum(pair.are_same and pair.first != pair.second for pair in pairs)
    if count < _FEWEST_DUPLICATES:
        raise ValueError(f"{corpus.name} has {count} pairs of duplicates. Give at least {_FEWEST_DUPLICATES}.")
    return pairs


def _records(pairs: Sequence[Pair], random: Random) -> list[dict[str, str]]:
    """The pairs as rows of a table. Their texts are put in random order, since either may be the query."""
    records = []
    for pair in pairs:
        first, second = random.sample(pair[:2], 2)
        records.append({"text": first, "text_pair": second, "label": "duplicate" if pair.are_same else "different"})
    return records


def _fit_blend(dev: Shortlists, model: TorchModel) -> Results:
    """Fits a weighted sum of the Index's score and the model's log-odds, and stores it in `config.reranking`.

    The two weights are chosen to rank the hits of the dev queries well. The sum is then calibrated to a probability.
    Returns a `reranking` entry for the results: top-1 accuracy on those queries, with and without the reranker.
    """
    retrieved, log_odds, _ = evidence(model, dev.pairs, dev.scores).T
    starts = np.flatnonzero(np.diff(dev.queries, prepend=-1))
    can_be_right = np.add.reduceat(dev.are_same, starts) > 0

    def cost(weights: np.ndarray) -> float:
        odds = np.exp(weights[0] * (retrieved - 1) + weights[1] * log_odds)
        right = np.add.reduceat(odds * dev.are_same, starts)[can_be_right]
        every = np.add.reduceat(odds, starts)[can_be_right]
        return -np.log(right / every).sum() + ((weights - [20, 0.5]) ** 2 / [200, 0.5]).sum()

    weights = optimize.minimize(cost, [20, 0.5], bounds=[(1, 60), (0, 3)]).x
    combined = weights[0] * retrieved + weights[1] * log_odds
    centre = np.quantile(combined, 1 - dev.are_same.mean())
    scale, offsets, _ = fit_logistic((combined - centre)[:, None], dev.are_same[:, None])
    model.model.config.reranking = [*(scale * weights).tolist(), float((offsets or [0])[0] - scale * centre)]

    before = dev.first_is_right(retrieved)
    after = dev.first_is_right(combined)
    gains = after.astype(float) - before
    spread = margin(np.random.default_rng(0).choice(gains, (200, len(gains))).mean(axis=1))
    facts = {"queries": len(gains), "retriever": before.mean(), "reranker": after.mean(), "margin": spread}
    return {"reranking": facts | {"verdict": verdict(gains.mean(), spread)}}
