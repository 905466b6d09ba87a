"""What a run does after the training loop: fit the model's remaining parts, and measure it, stage by stage."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from ..data.prepared_corpus import PreparedCorpus
from ..evaluation.calibration import Calibration
from ..evaluation.evaluators import evaluator_for
from ..evaluation.review import measure, text_metric
from ..fitting.head_weights import adapt_to_unlabelled
from ..fitting.held_out import HeldOut
from ..fitting.linear_path import LinearFit, suits_linear_path
from ..fitting.off_topic import SHARE_OF_RIGHT_ANSWERS_LOST, SHARE_SCORED_DOWN, TopicBoundary, add_centres
from ..fitting.same_label import same_label
from ..fitting.spans import OUTSIDE, best_shift, fit_span_scores, with_shift
from ..fitting.unreadable import has_learned_unreadable_texts
from ..loop.trainer import QuasiTreeTrainer
from ..planning.plan import Plan, Stage
from ..serving.with_torch import TorchModel
from ..tasks.heads import Outputs
from ..tasks.task import Task
from .output import Results
from .trainer_setup import rows_to_evaluate

_MOST_ROWS_TO_GAIN_FROM_DEV = 20_000


@dataclass
class Trained:
    """A model that has come out of the training loop, with all that the stages read and change."""

    plan: Plan
    prepared: PreparedCorpus
    trainer: QuasiTreeTrainer
    results: Results
    unlabelled: Sequence[tuple[str, ...]] = ()
    cross_validated: HeldOut | None = None
    """For a run with no dev split, the predictions of cross-validation, if it had enough rows for that."""
    linear_fit: LinearFit | None = None
    last_measured: Outputs | None = None
    """The outputs for the last rows to be measured, which are those that the report is about."""

    @property
    def classifier(self) -> TorchModel:
        """The model as users will call it, with whatever the stages have fitted so far."""
        return TorchModel(self.trainer.model.eval(), self.prepared.tokenizer, truncation=True)

    @cached_property
    def held_out(self) -> HeldOut | None:
        """The predictions to calibrate on: those for dev, or else those of cross-validation.

        A stage that changes the model's logits changes these in the same way.
        """
        if "validation" in self.prepared.splits:
            return HeldOut.predict(self.trainer, self.prepared, self.prepared.splits["validation"])
        return self.cross_validated


def run_stages(trained: Trained, stages: Iterable[Stage]) -> None:
    """Every process runs these, so that each has the finished model."""
    for stage in stages:
        _STAGES[stage](trained)


def _adapt_to_unlabelled(trained: Trained) -> None:
    """Self-training: moves each class's weights in the head toward the `--unlabelled` texts that likely belong to it.

    It runs only if the labelled rows were too few for either a dev split or cross-validation.
    """
    if trained.unlabelled and not (trained.cross_validated or "validation" in trained.prepared.splits):
        adapt_to_unlabelled(trained.classifier, trained.prepared, [row[0] for row in trained.unlabelled])


def _find_centres(trained: Trained) -> None:
    add_centres(trained.classifier, trained.prepared.for_text_head())


def _fit_linear_path(trained: Trained) -> None:
    if not suits_linear_path(trained.classifier):
        return
    fit = LinearFit(
        trained.classifier,
        trained.prepared.for_text_head(),
        greetings=trained.plan.model.text_noise,
        keep_rare_words=trained.plan.data.keep_rare_words,
    )
    trained.linear_fit = fit
    trained.results.update(network_weight=fit.blend.network, linear_path_weight=fit.blend.linear)


def _balance_tags(trained: Trained) -> None:
    """Makes a tagger more or less ready to give spans, whichever gains F1 on the held-out rows."""
    held_out = trained.held_out
    head = trained.classifier.heads.spans
    if held_out and head:
        shift = best_shift(head, held_out.tags, held_out.labels.spans)
        with torch.no_grad():
            trained.trainer.model.span_head.tags.bias[head.labels.index(OUTSIDE)] -= shift
        trained.held_out = replace(held_out, tags=with_shift(head, held_out.tags, shift))


def _calibrate_spans(trained: Trained) -> None:
    held_out = trained.held_out
    head = trained.classifier.heads.spans
    if held_out and head:
        trained.trainer.model.span_head.calibrate(*fit_span_scores(head, held_out.tags, held_out.labels.spans))


def _calibrate_texts(trained: Trained) -> None:
    """Fits the scores of whole texts, any thresholds, and the distance at which a text counts as off-topic."""
    flags = trained.plan.model
    model = trained.trainer.model
    task = trained.prepared.heads.task
    held_out = trained.held_out
    if held_out is None or not task.is_known(held_out.labels.text).any():
        if model.config.centres:
            model.head.calibrate(*Calibration(), *TopicBoundary.guess(model.config.centres))
        return
    boundary = _topic_boundary(task, held_out)

    def with_off_topic(logits: np.ndarray) -> np.ndarray:
        return task.apply_off_topic(logits, boundary.margins(held_out.nearness), np) if boundary else logits

    # Without a threshold or a none label, being off-topic only scales the logits, so calibration can allow for it.
    logits = held_out.logits if flags.tune_threshold or task.none_label else with_off_topic(held_out.logits)
    is_known = task.is_known(held_out.labels.text)
    calibration = evaluator_for(task).calibration(
        logits[is_known],
        held_out.labels.text[is_known],
        calibrate=flags.calibrate,
        threshold_metric=text_metric(task, trained.prepared.labels("train").text) if flags.tune_threshold else None,
    )
    model.head.calibrate(*calibration, *(boundary or ()))
    trained.held_out = replace(held_out, logits=with_off_topic(calibration.apply(task, held_out.logits)))
    if task.is_binary and calibration.thresholds:
        trained.results["threshold"] = calibration.thresholds[1]


def _topic_boundary(task: Task, held_out: HeldOut) -> TopicBoundary | None:
    """Fits the off-topic threshold: a low quantile of on-topic held-out texts' cosines to their nearest centre.

    The centres are cluster means of the training texts' embeddings. Returns None if the model has none.
    """
    if not len(held_out.nearness):
        return None
    labels = held_out.labels.text
    if task.none_label:
        # A text that would get a wrong answer loses nothing by getting the none label.
        is_right = held_out.logits.argmax(axis=1) == labels
        nearness = held_out.nearness[is_right & (labels != task.labels.index(task.none_label))]
        share = SHARE_OF_RIGHT_ANSWERS_LOST
    else:
        nearness = held_out.nearness[task.is_known(labels)]
        share = SHARE_SCORED_DOWN
    if len(nearness) < 2:
        return TopicBoundary.guess(len(task.labels))
    return TopicBoundary.of(nearness, share)


def _doubt_unreadable(trained: Trained) -> None:
    prepared = trained.prepared
    if prepared.tokenizer.open_words:
        trained.trainer.model.config.doubts_unreadable = not has_learned_unreadable_texts(prepared)


def _find_same_label(trained: Trained) -> None:
    trained.trainer.model.config.same_label = same_label(trained.prepared)


def _measure_dev(trained: Trained) -> None:
    """Adds the `eval_*` figures. Cross-validation stands in for a missing dev split, and a missing test split too."""
    splits = trained.prepared.splits
    if "validation" in splits:
        _measure_split(trained, "validation", "eval")
    elif trained.held_out:
        heads = trained.classifier.heads
        trained.last_measured = trained.held_out.outputs(heads)
        figures = measure(heads, trained.last_measured, trained.held_out.labels)
        for prefix in ["eval"] if "test" in splits else ["eval", "test"]:
            _add_figures(trained, prefix, figures, len(trained.held_out.logits))


def _learn_from_dev(trained: Trained) -> None:
    """Refits the linear path (an n-gram SVM) with the dev rows added, and updates the head on them where it can.

    It runs only if the run split dev off the training data itself, and under 20,000 training rows remain.
    """
    prepared = trained.prepared
    has_few_rows = len(prepared.splits["train"]) < _MOST_ROWS_TO_GAIN_FROM_DEV
    if trained.linear_fit and prepared.facts.dev_is_held_out and has_few_rows and trained.linear_fit.dev_split:
        trained.linear_fit.learn_from_dev()
        trained.results["learned_from_dev"] = True


def _measure_test(trained: Trained) -> None:
    if "test" in trained.prepared.splits:
        _measure_split(trained, "test", "test")


def _measure_split(trained: Trained, name: str, prefix: str) -> None:
    """`Trainer` gives the loss and the metrics. A tagger's metrics are then taken again, from the raw texts."""
    prepared = trained.prepared
    split = prepared.splits[name]
    predicted = trained.trainer.predict(rows_to_evaluate(prepared, split), metric_key_prefix=prefix)
    trained.results.update(predicted.metrics)
    figures = {}
    if prepared.heads.spans:
        trained.last_measured = trained.classifier._outputs([text for (text,) in split["texts"]])
        figures = measure(prepared.heads, trained.last_measured, prepared.labels(name))
    else:
        trained.last_measured = Outputs(predicted.predictions)
    _add_figures(trained, prefix, figures, len(split))


def _add_figures(trained: Trained, prefix: str, figures: dict[str, float], rows: int) -> None:
    trained.results.update({f"{prefix}_{name}": value for name, value in figures.items()})
    trained.results[f"{prefix}_samples"] = rows


_STAGES: dict[Stage, Callable[[Trained], None]] = {
    Stage.ADAPT_TO_UNLABELLED: _adapt_to_unlabelled,
    Stage.FIND_CENTRES: _find_centres,
    Stage.FIT_LINEAR_PATH: _fit_linear_path,
    Stage.BALANCE_TAGS: _balance_tags,
    Stage.CALIBRATE_SPANS: _calibrate_spans,
    Stage.CALIBRATE_TEXTS: _calibrate_texts,
    Stage.DOUBT_UNREADABLE: _doubt_unreadable,
    Stage.FIND_SAME_LABEL: _find_same_label,
    Stage.MEASURE_DEV: _measure_dev,
    Stage.LEARN_FROM_DEV: _learn_from_dev,
    Stage.MEASURE_TEST: _measure_test,
}
