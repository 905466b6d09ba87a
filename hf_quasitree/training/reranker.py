"""A whole run: mine, train the pair model, and weigh it against the retriever on shortlists that it has not seen."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from functools import partial
from itertools import chain
from random import Random
from typing import Any

import numpy as np
from scipy import optimize

from ..data.arguments import DataArguments
from ..data.labels.cells import label_key
from ..data.prepared_corpus import read_custom
from ..evaluation.calibration import fit_logistic
from ..evaluation.review import margin, verdict
from ..packaged import FORMAT_VERSION
from ..planning.flags import fields_for
from ..planning.plan import Settings
from ..searching.index import Index
from ..searching.reranker import evidence
from ..serving.with_torch import TorchModel
from .reranker_pairs import Pair, Questions, Shortlists, copies, order_lessons
from .run import run

logger = logging.getLogger(__name__)

_YES = {"1", "true", "yes", "duplicate", "is_duplicate", "paraphrase", "same", "similar", "equivalent", "match"}
_DEV_SHARE, _MOST_DEV_QUERIES, _MOST_QUERIES, _FEWEST_DUPLICATES = 0.2, 3000, 60_000, 20
_ABOUT_THE_FILE = (
    *("data", "train_file", "validation_file", "test_file", "dataset_config_name", "max_train_samples"),
    *("text_column", "text_pair_column", "label_column", "encoding", "delimiter", "header"),
)


def train_reranker(given: dict[str, Any]) -> dict[str, Any]:
    given = {"output_dir": "out/reranker"} | given
    pairs, random = _read_pairs(DataArguments(**fields_for(DataArguments, given))), Random(0)
    questions = Questions.of(pairs)
    index = Index(questions.texts, model=given.get("model_name_or_path", "base"), language=given.get("language"))

    queries = np.random.default_rng(0).permutation(questions.with_duplicates())
    groups = np.random.default_rng(0).permutation(np.unique(questions.groups[queries]))
    is_dev = np.isin(questions.groups, groups[: min(round(_DEV_SHARE * len(groups)), _MOST_DEV_QUERIES // 2)])
    dev = Shortlists.of(index, questions, queries[is_dev[queries]][:_MOST_DEV_QUERIES])
    mined = Shortlists.of(index, questions, queries[~is_dev[queries]][: min(_MOST_QUERIES, len(queries) // 2)])
    held_out = {questions.texts[number] for number in np.flatnonzero(is_dev)}
    texts = [text for text in questions.texts if text not in held_out]
    own = [pair for pair in dict.fromkeys(chain(pairs, mined.near_misses())) if held_out.isdisjoint(pair[:2])]
    lessons = order_lessons(texts, len(own), random) if index._model_language == "en" else ()
    train = [*own, *copies(texts, len(own), random), *lessons]
    logger.info(f"From {len(pairs):,} labelled pairs: {len(train):,} to learn from, with near misses and copies.")

    validation = [*(pair for pair in pairs if pair[2] and pair[0] in held_out), *dev.near_misses()]
    splits = {"train": _records(train, random), "validation": _records(validation, random)}
    defaults = {"task": "classification", "labels": ["different", "duplicate"], "skip_baselines": True}
    defaults |= {"text_noise": False, "class_weights": False, "tune_threshold": False}
    flags = defaults | {name: value for name, value in given.items() if name not in _ABOUT_THE_FILE}
    return run(Settings.from_values("custom", flags, splits), last_step=partial(_weigh, dev))


def _read_pairs(arguments: DataArguments) -> list[Pair]:
    corpus = read_custom(arguments, None, FORMAT_VERSION).with_all_splits(arguments.max_train_samples, keep_all=True)
    named = [number for number, name in enumerate(corpus.task.labels) if label_key(name) in _YES]
    if not (corpus.pairs and corpus.task.is_binary and len(named) == 1):
        raise ValueError(
            f"{corpus.name} must have two texts in each row, and the label 1 for duplicates and 0 for others."
        )
    rows = np.concatenate([rows for name, rows in corpus.splits.items() if name != "test"])
    labelled = zip(corpus.store.texts(rows), corpus.labels(rows).tolist(), strict=True)
    pairs = [(first, second, label == named[0]) for (first, second), label in labelled]
    if (count := sum(are_same and first != second for first, second, are_same in pairs)) < _FEWEST_DUPLICATES:
        raise ValueError(f"{corpus.name} has {count} pairs of duplicates. Give at least {_FEWEST_DUPLICATES}.")
    return pairs


def _records(pairs: Sequence[Pair], random: Random) -> list[dict[str, str]]:
    """Either text may be the query."""
    sides = ((random.sample(pair[:2], 2), "duplicate" if pair[2] else "different") for pair in pairs)
    return [{"text": first, "text_pair": second, "label": label} for (first, second), label in sides]


def _weigh(dev: Shortlists, model: TorchModel) -> dict[str, Any]:
    """Sets `reranking`: first the model's share, by how well it orders each shortlist, and then the calibration."""
    retrieved, log_odds, _ = evidence(model, dev.pairs, dev.scores).T
    starts = np.flatnonzero(np.diff(dev.queries, prepend=-1))
    can_be_right = np.add.reduceat(dev.are_same, starts) > 0

    def cost(weights: np.ndarray) -> float:
        odds = np.exp(weights[0] * (retrieved - 1) + weights[1] * log_odds)
        right, every = (np.add.reduceat(some, starts)[can_be_right] for some in (odds * dev.are_same, odds))
        return -np.log(right / every).sum() + ((weights - [20, 0.5]) ** 2 / [200, 0.5]).sum()

    weights = optimize.minimize(cost, [20, 0.5], bounds=[(1, 60), (0, 3)]).x
    combined = weights[0] * retrieved + weights[1] * log_odds
    centre = np.quantile(combined, 1 - dev.are_same.mean())
    scale, offsets, _ = fit_logistic((combined - centre)[:, None], dev.are_same[:, None])
    model.model.config.reranking = [*(scale * weights).tolist(), float((offsets or [0])[0] - scale * centre)]

    before, after = dev.first_is_right(retrieved), dev.first_is_right(combined)
    gains = after.astype(float) - before
    spread = margin(np.random.default_rng(0).choice(gains, (200, len(gains))).mean(axis=1))
    facts = {"queries": len(gains), "retriever": before.mean(), "reranker": after.mean(), "margin": spread}
    return {"reranking": facts | {"verdict": verdict(gains.mean(), spread)}}
