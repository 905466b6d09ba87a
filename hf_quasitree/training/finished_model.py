"""The end of a run: compare the finished model with baselines, save it with its card and report, and tell the user."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import asdict

import numpy as np

from ..data.examples import Example
from ..data.prepared_corpus import PreparedCorpus
from ..data.splitting import Fold
from ..evaluation.labelled_texts import LabelledTexts
from ..evaluation.report import REPORT_FILES
from ..evaluation.review import SPAN_METRIC, Review, Rivals, measure, review, text_metric
from ..messages import say
from ..planning.plan import Plan
from ..publishing.cards import make_card
from ..serving.streams import outputs_of
from ..serving.with_torch import TorchModel
from ..tasks.heads import Outputs
from .hooks import Hooks
from .output import Output, Results
from .stages import Trained
from .summary import describe_run, summarize
from .teacher_rows import TeacherRows
from .unlabelled import write_to_label

logger = logging.getLogger(__name__)

_ROWS_A_CLASS_TO_FIND_MISLABELLED = 6


def save_finished_model(
    trained: Trained,
    prepared: PreparedCorpus,
    output: Output,
    hooks: Hooks,
    teacher_rows: TeacherRows | None,
    folds: Sequence[Fold] = (),
) -> Results:
    """Compares the model with baselines, saves it with its card and any report, and prints a summary.

    Returns the completed results. In distributed training, only the main process compares, saves and prints.
    `prepared` has only the user's rows, without those that `with_label_names` adds.
    """
    plan = trained.plan
    heads = prepared.heads
    results = trained.results
    results.update(describe_run(plan, prepared, trained.trainer.model), folds=len(folds))
    results["deciding_metric"] = SPAN_METRIC if heads.spans else text_metric(heads.task, prepared.labels("train").text)
    if teacher_rows:
        results["teacher"] = asdict(teacher_rows.facts)
    if not plan.training.should_save:
        return results

    if hooks.before_saving:
        results.update(hooks.before_saving(trained.classifier))
    report = None
    if trained.last_measured is not None:
        findings = _review(plan, prepared, trained.last_measured, folds)
        results.update(findings.results(), **_measure_on_raw_text(trained.classifier, prepared))
        report = findings if plan.dataset == "custom" else None
    output.save(trained.trainer, make_card(results), results, report)

    ending = f" {REPORT_FILES[0]} there shows its mistakes." if report else ""
    say(f"{summarize(results)}\nThe checkpoint is in {output.folder}.{ending}")
    if trained.unlabelled:
        path = write_to_label(trained.classifier, prepared, trained.unlabelled, output.folder)
        say(f"Fill in the empty labels of {path}, and train on that file.")
    return results


def _scored_split(prepared: PreparedCorpus) -> str | None:
    """The split that the report is about. None means the folds of cross-validation."""
    return next((name for name in ("test", "validation") if name in prepared.splits), None)


def _labelled_texts(prepared: PreparedCorpus, split: str) -> LabelledTexts:
    stored = prepared.splits[split].with_format("arrow")
    places = stored["place"][:].to_pylist() if "place" in stored.column_names else ()
    labels = prepared.labels(split)
    return LabelledTexts(stored["texts"][:].to_pylist(), labels.text, places, labels.spans)


def _review(plan: Plan, prepared: PreparedCorpus, outputs: Outputs, folds: Sequence[Fold]) -> Review:
    train = _labelled_texts(prepared, "train")
    split = _scored_split(prepared)
    if split:
        scored = _labelled_texts(prepared, split)
        origin = scored.origin(train, "test" if split == "test" else "dev")
    else:
        scored = train.take(np.concatenate([fold.unseen for fold in folds]))
        origin = "the data, by cross-validation"

    rivals = None
    if not plan.model.skip_baselines:
        has_enough_rows = len(train.labels) >= _ROWS_A_CLASS_TO_FIND_MISLABELLED * len(prepared.heads.labels)
        rivals = Rivals(
            train=train,
            dev=_labelled_texts(prepared, "validation") if "validation" in prepared.splits else None,
            folds=folds,
            scores_folds=split is None,
            tune_threshold=plan.model.tune_threshold,
            finds_mislabelled=plan.dataset == "custom" and has_enough_rows,
        )
    return review(prepared.heads, scored, outputs, split=origin, trained_on=train.labels, rivals=rivals)


def _measure_on_raw_text(classifier: TorchModel, prepared: PreparedCorpus) -> Results:
    """The figures that users will get from raw text, if the checkpoint's parser is not the one that parsed the data."""
    tokenizer = prepared.tokenizer
    split = _scored_split(prepared)
    needs_parser = tokenizer.tree or tokenizer.noun_chunks
    if not (split and needs_parser) or prepared.facts.trees == tokenizer.parser:
        return {}
    examples = (Example("", tuple(texts)) for texts in prepared.splits[split]["texts"])
    try:
        predictions = list(outputs_of(classifier, examples))
        if problems := [found.example.problem for found in predictions if found.example.problem]:
            raise ValueError(problems[0])
        outputs = Outputs.join([found.answer for found in predictions])
        return {"raw_text": measure(prepared.heads, outputs, prepared.labels(split))}
    except (ImportError, OSError, ValueError) as error:  # The parser need not be on the machine that trains.
        logger.warning(f"Accuracy on raw text was not measured: {error}")
        return {}
