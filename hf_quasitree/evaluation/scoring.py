"""Scoring a finished checkpoint, and for pairs its accuracy by how far apart the two texts are."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from rapidfuzz.distance import Levenshtein

from ..data.examples import BadRows, Example, Text, as_string
from ..data.labels.readers import READERS
from ..data.splitting import identity
from ..serving.streams import Prediction, outputs_of
from ..serving.text_model import TextModel
from ..tasks.heads import Heads, Outputs
from ..text.tree import Tree
from ..text.words import spellings
from .abstaining import OffTopic
from .head_reviews import TextReview
from .labelled_texts import LabelledTexts
from .metrics import is_right
from .review import Review, Rivals, review

_BAND = 2
_LAST_BAND = 20
_DEV_SHARE = 0.1
_NO_ROWS = "There is no row to use. Give a file with labelled examples."


def as_rows(examples: Sequence[Example], heads: Heads) -> LabelledTexts:
    if not examples:
        raise ValueError(_NO_ROWS)
    labels = READERS[heads.kind].as_labels([example.label for example in examples], heads)
    return as_unlabelled_rows(examples)._replace(labels=labels.text, spans=labels.spans)


def as_unlabelled_rows(examples: Sequence[Example]) -> LabelledTexts:
    texts = [tuple(map(as_string, example.texts)) for example in examples]
    return LabelledTexts(texts, np.zeros(0), [example.place for example in examples])


def not_among(examples: Sequence[Example], train: LabelledTexts) -> list[Example]:
    """Those of which the training rows have no near copy."""
    seen = {frozenset(map(identity, texts)) for texts in train.texts}
    unseen = [one for one in examples if frozenset(identity(as_string(text)) for text in one.texts) not in seen]
    if examples and not unseen:
        raise ValueError("Every row is in --train_file too, so a figure would say nothing. Score other rows.")
    return unseen


def predict_examples(
    models: Sequence[TextModel], examples: Sequence[Example], bad_rows: BadRows, *, reparse: bool = False
) -> tuple[list[Example], list[Outputs]]:
    """The examples that all the models could use, and each model's outputs for them."""
    used = []
    outputs = []
    for predictions in zip(*(_predictions(model, examples, reparse) for model in models), strict=True):
        if refused := [example for example, _ in predictions if example.problem]:
            bad_rows.report(refused[0].place, refused[0].problem)
        else:
            used.append(predictions[0].example)
            outputs.append([own for _, own in predictions])
    if not used:
        raise ValueError(_NO_ROWS)
    return used, list(map(Outputs.join, zip(*outputs, strict=True)))


def _predictions(model: TextModel, examples: Sequence[Example], reparse: bool) -> Iterator[Prediction]:
    """Trees that the model cannot read, and with `reparse` all trees, give only their words."""

    def readable(text: Text) -> Text:
        if not isinstance(text, Tree):
            return text
        is_of_another_kind = model._tree == "dependency" and text.kind != "dependency"
        return as_string(text) if reparse or is_of_another_kind else text

    return outputs_of(model, (one._replace(texts=tuple(map(readable, one.texts))) for one in examples))


def review_checkpoint(
    heads: Heads, rows: LabelledTexts, outputs: Outputs, name: str, train: LabelledTexts | None, *, has_thresholds: bool
) -> Review:
    """Where the `train` rows are given, TF-IDF makes its choices on a tenth of them, as a run would."""
    trained_on = (train or rows).labels
    dev = None
    if train is not None and (held_out := int(_DEV_SHARE * len(train.labels))):
        order = np.random.default_rng(0).permutation(len(train.labels))
        dev = train.take(order[:held_out])
        train = train.take(order[held_out:])
    rivals = Rivals(train, dev, tune_threshold=has_thresholds, finds_mislabelled=True)
    return review(heads, rows, outputs, split=name, trained_on=trained_on, rivals=rivals)


def with_off_topic(found: Review, logits: np.ndarray) -> Review:
    """Adds what each cut-off does to off-topic rows, which have these `logits`, and to the others."""
    if found.text is None:
        raise ValueError("--off_topic needs rows that have one of the model's intents too. Add some.")
    task = found.text.evaluator.task

    def scores(probabilities: np.ndarray) -> np.ndarray:
        given = (task.names(label) for label in task.decide(probabilities))
        return np.where([names in ([], [task.none_label]) for names in given], -1, probabilities.max(axis=1))

    is_on_topic = [task.names(label) != [task.none_label] for label in found.text.rows.labels]
    curve = OffTopic.of(scores(found.text.probabilities[is_on_topic]), scores(task.probabilities(logits)))
    return replace(found, text=replace(found.text, off_topic=curve))


def by_edit_distance(found: TextReview) -> list[dict[str, Any]]:
    """Pairs' accuracy by the fewest words to insert, delete or replace.

    The bands are 0-2, 3-4, ..., 19-20 and 21+, so that the paper's "within distance 10" ends one.
    """
    distances = np.array([Levenshtein.distance(spellings(one), spellings(other)) for one, other in found.rows.texts])
    correct = is_right(found.predictions["model"], found.rows.labels)
    tops = np.clip(-(-distances // _BAND) * _BAND, _BAND, _LAST_BAND + _BAND)
    return [
        {
            "distance": f"{_LAST_BAND + 1}+" if top > _LAST_BAND else f"{top - _BAND + (top > _BAND)}-{top}",
            "examples": int((tops == top).sum()),
            "accuracy": float(correct[tops == top].mean()),
        }
        for top in np.unique(tops).tolist()
    ]


def plot_bands(bands: Sequence[dict[str, Any]], path: Path) -> None:
    try:
        from matplotlib.figure import Figure
    except ImportError as error:
        raise ImportError("--plot needs matplotlib: run `pip install matplotlib`.") from error
    figure = Figure(figsize=(8, 3.6), layout="constrained")
    axes = figure.subplots()
    ticks = [f"{band['distance']}\n({band['examples']:,})" for band in bands]
    axes.plot(ticks, [100 * band["accuracy"] for band in bands], marker="o")
    axes.set(xlabel="Word edit distance (pairs)", ylabel="Accuracy (%)")
    axes.grid(axis="y", alpha=0.3)
    figure.savefig(path)
