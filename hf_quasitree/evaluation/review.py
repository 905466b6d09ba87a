"""Everything that is known of a model's answers on labelled rows. A run's summary and the report both read from it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..data.splitting import Fold
from ..tasks.heads import UNKNOWN_INTENT, Heads, Labels, Outputs
from ..tasks.spans import Spans
from ..tasks.task import Task
from .baselines import Baseline
from .by_language import by_language
from .evaluators import evaluator_for
from .head_reviews import HeadReview, SpanReview, TextReview
from .labelled_texts import LabelledTexts
from .mistakes import find_mislabelled
from .spans import EntitiesByRow, RememberedSpans, SpanTally, as_spans, measure_spans

SPAN_METRIC = "f1"


@dataclass(frozen=True)
class Rivals:
    """What the baselines may learn from, and how they choose their settings. `Baseline` says more."""

    train: LabelledTexts | None = None
    """Without it there is only the majority baseline, which then takes the commonest label of the scored rows."""
    dev: LabelledTexts | None = None
    folds: Sequence[Fold] = ()
    """Folds of `train`, in place of `dev`."""
    scores_folds: bool = False
    """Whether the scored rows are the folds' unseen ones."""
    tune_threshold: bool = False
    finds_mislabelled: bool = False


@dataclass(frozen=True)
class Review:
    split: str
    """Where the rows are from, as in "test.csv"."""
    figures: dict[str, float]
    """The model's metrics, for all its heads."""
    text: TextReview | None
    spans: SpanReview | None

    @property
    def heads(self) -> list[HeadReview]:
        """The one whose metric decides comes first."""
        return [head for head in (self.spans, self.text) if head]

    @cached_property
    def languages(self) -> list[dict[str, dict[str, Any]]]:
        """For each of `heads`, its figures by language."""
        return list(map(by_language, self.heads))

    def results(self) -> dict[str, Any]:
        """For `all_results.json`. A tagger's are about its spans, and those about its intents stand under "intent"."""
        by_head = [head.results() for head in self.heads]
        for own, figures in zip(by_head, self.languages, strict=True):
            own.update({"by_language": figures} if figures else {})
        results = by_head[0]
        if self.spans and self.text:
            results["intent"] = intent = by_head[1]
            for name, figures in intent.get("baselines", {}).items():
                results["baselines"][name] = results["baselines"].get(name, {}) | _of_intents(figures)
            results.update({name: intent.pop(name) for name in ("off_topic", "off_topic_rows") if name in intent})
        return results


def measure(heads: Heads, outputs: Outputs, labels: Labels) -> dict[str, float]:
    """All the metrics that suit the heads. Those of a tagger's intents start with `intent_`."""
    if not heads.spans:
        return evaluator_for(heads.task).measure(outputs.logits, labels.text)
    return measure_spans(outputs.entities, labels.spans) | measure_intents(heads, outputs.logits, labels.text)


def measure_intents(heads: Heads, logits: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """On the rows that have an intent. In the accuracy, an intent that the model lacks counts as missed."""
    if not heads.text:
        return {}
    is_known = heads.text.is_known(labels)
    known = np.count_nonzero(is_known)
    unknown = np.count_nonzero(labels == UNKNOWN_INTENT)
    if not known:
        return {"intent_accuracy": 0.0} if unknown else {}
    figures = evaluator_for(heads.text).measure(logits[is_known], labels[is_known])
    figures["accuracy"] *= float(known / (known + unknown))
    return _of_intents(figures)


def text_metric(task: Task, labels: np.ndarray) -> str:
    """The metric by which to judge the head for whole texts, given the training labels."""
    return evaluator_for(task).deciding_metric(labels[task.is_known(labels)])


def review(
    heads: Heads, scored: LabelledTexts, outputs: Outputs, *, split: str, trained_on: np.ndarray, rivals: Rivals | None
) -> Review:
    """Judge a model's `outputs` for the `scored` rows. With no `rivals` there are no baselines.

    The labels that it was `trained_on` say which metric decides.
    """
    figures = measure(heads, outputs, Labels(scored.labels, scored.spans))
    spans = _review_spans(heads.spans, scored, outputs.entities, rivals) if heads.spans else None
    text = None
    if heads.text and heads.text.is_known(scored.labels).any():
        logits = outputs.logits[heads.text.is_known(scored.labels)]
        text = _review_text(
            heads.text, scored.known_to(heads.text), logits, text_metric(heads.text, trained_on), rivals
        )
    return Review(split, figures, text, spans)


def _review_text(
    task: Task, scored: LabelledTexts, logits: np.ndarray, metric: str, rivals: Rivals | None
) -> TextReview:
    evaluator = evaluator_for(task)
    train = rivals.train if rivals and rivals.train else scored
    by_predictor = {"model": logits}
    baseline_rows = 0
    mislabelled = None
    if rivals and rivals.train and task.is_known(train.labels).any():
        dev = rivals.dev.known_to(task) if rivals.dev and task.is_known(rivals.dev.labels).any() else None
        baseline = Baseline(task, train.known_to(task), dev, metric, rivals.tune_threshold)
        baseline_rows = len(baseline.train.labels)
        if rivals.folds:
            folds = _among(rivals.folds, task.is_known(train.labels))
            by_predictor["tfidf"] = baseline.cross_validate(folds, metric if rivals.tune_threshold else None)
        if not rivals.scores_folds:
            by_predictor["tfidf"] = baseline.logits(scored.texts)
        if rivals.finds_mislabelled:
            mislabelled = find_mislabelled(baseline, scored, dev or scored)
    if rivals:
        majority = evaluator.majority(train.known_to(task).labels)
        by_predictor["majority"] = np.broadcast_to(majority, (len(scored.labels), len(majority)))
    return TextReview(
        rows=scored,
        metric=metric,
        figures={name: evaluator.measure(own, scored.labels) for name, own in by_predictor.items()},
        baseline_rows=baseline_rows,
        evaluator=evaluator,
        probabilities=task.probabilities(logits),
        predictions={name: task.decide(task.probabilities(own)) for name, own in by_predictor.items()},
        mislabelled=mislabelled,
    )


def _review_spans(head: Spans, scored: LabelledTexts, entities: EntitiesByRow, rivals: Rivals | None) -> SpanReview:
    by_predictor = {"model": entities}
    baseline_rows = 0
    if rivals and rivals.train:
        train = rivals.train
        baseline_rows = len(train.labels)
        if rivals.scores_folds:
            turns = [(train.take(fold.seen), train.take(fold.unseen)) for fold in rivals.folds]
        else:
            turns = [(train, scored)]
        by_predictor["lookup"] = [own for seen, unseen in turns for own in _look_up(seen, unseen)]
    if rivals:
        by_predictor["majority"] = [[] for _ in scored.texts]
    return SpanReview(
        rows=scored,
        metric=SPAN_METRIC,
        figures={name: measure_spans(own, scored.spans) for name, own in by_predictor.items()},
        baseline_rows=baseline_rows,
        types=head.types,
        entities=entities,
        tallies={name: SpanTally(as_spans(own), scored.spans) for name, own in by_predictor.items()},
    )


def _look_up(train: LabelledTexts, scored: LabelledTexts) -> EntitiesByRow:
    remembered = RememberedSpans(train)
    return [remembered.entities(text) for (text,) in scored.texts]


def _among(folds: Sequence[Fold], is_kept: np.ndarray) -> list[Fold]:
    """The same folds, with only the kept rows, and those numbered anew."""
    numbers = is_kept.cumsum() - 1
    return [Fold(*(numbers[rows[is_kept[rows]]] for rows in fold)) for fold in folds]


def _of_intents(figures: Mapping[str, Any]) -> dict[str, float]:
    return {f"intent_{name}": value for name, value in figures.items() if isinstance(value, float)}
