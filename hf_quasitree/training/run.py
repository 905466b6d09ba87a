"""A whole run: prepare, train, choose on dev, test, and leave a finished checkpoint."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..data.examples import Example
from ..data.prepared_corpus import PreparedCorpus, prepare
from ..data.splitting import Fold
from ..evaluation.evaluators import judge
from ..evaluation.labelled_texts import LabelledTexts
from ..evaluation.report import REPORT_FILES
from ..evaluation.review import Review, review
from ..loop.resuming import resumed_tokens
from ..messages import no_library_bars, say
from ..planning.plan import Settings
from ..publishing.cards import make_card
from ..serving.streams import logits_of
from ..serving.with_torch import TorchModel
from .few_rows import cross_validate, make_folds, with_names
from .finishing import finish
from .lessons import make_lessons
from .model_setup import build_model, make_config, open_tokenizer
from .output import Output, asks_for_steps
from .summary import announce, describe_run, summarize
from .trainer_setup import Build, make_trainer, what_a_resume_keeps
from .unlabelled import move_toward_the_texts, read_unlabelled, write_to_label

logger = logging.getLogger(__name__)

LastStep = Callable[[TorchModel], dict[str, Any]]
"""Sees the finished model before it is saved, and adds to the results."""

_ROWS_TO_DOUBT_A_LABEL = 6  # For each class.


def run(
    settings: Settings, build: Build = build_model, callbacks: Sequence[Any] = (), last_step: LastStep | None = None
) -> dict[str, Any]:
    """Returns what `all_results.json` holds."""
    with Output(
        settings.training,
        overwrite=settings.model.overwrite_output_dir,
        keep_steps=asks_for_steps(settings.given),
        prepare_only=settings.data.prepare_only,
        data=settings.data.data,
    ) as output:
        return _run(settings, output, build, callbacks, last_step)


def _run(
    settings: Settings, output: Output, build: Build, callbacks: Sequence[Any], last_step: LastStep | None
) -> dict[str, Any]:
    training, data = settings.training, settings.data
    prepared = prepare_data(settings)
    with no_library_bars():
        if data.prepare_only:
            if training.should_save:
                output.save_prepared(prepared)
                logger.info(f"Prepared. Train with the same flags and --data {output.folder}.")
            return {}
        with training.main_process_first(desc="adding training rows"):
            lessons = make_lessons(settings, prepared) if settings.model.teacher else None
        unlabelled = [] if lessons else read_unlabelled(settings, prepared)
        folds, to_learn = make_folds(prepared), with_names(settings, prepared)
        trainer = make_trainer(settings, to_learn, build, callbacks, lessons)
        results = output.train(trainer, what_a_resume_keeps(settings, prepared, lessons))
        if unlabelled and not folds and "validation" not in prepared.splits:
            move_toward_the_texts(TorchModel(trainer.model.eval(), prepared.tokenizer, True), to_learn, unlabelled)
        metric = judge(prepared.task).deciding_metric(prepared.labels("train"))
        held_out = cross_validate(settings, prepared, folds, build) if folds else None
        figures, logits = finish(settings, to_learn, trainer, held_out, metric)
        results.update(figures, **describe_run(settings, prepared, trainer), deciding_metric=metric)
        results.update({"teacher": lessons.facts} if lessons else {}, folds=len(folds))
        if training.should_save:
            results.update(last_step(TorchModel(trainer.model.eval(), prepared.tokenizer, True)) if last_step else {})
            findings = None if logits is None else _review(settings, prepared, logits, metric, folds)
            results.update(findings.results() if findings else {}, **_measure_on_raw_text(prepared, trainer.model))
            report = findings if settings.dataset == "custom" else None
            output.save(trainer, make_card(results), results, report)
            ending = f" {REPORT_FILES[0]} there shows its mistakes." if report else ""
            say(f"{summarize(results)}\nThe checkpoint is in {output.folder}.{ending}")
            if unlabelled:
                model = TorchModel(trainer.model.eval(), prepared.tokenizer, truncation=True)
                path = write_to_label(model, prepared, unlabelled, output.folder)
                say(f"Fill in the empty labels of {path}, and train on that file.")
    output.publish_if_asked(trainer)
    return results


def prepare_data(settings: Settings) -> PreparedCorpus:
    config = make_config(settings)  # Which checks it, before any long work.
    if settings.corpus:
        logger.info(announce(settings))
    with settings.training.main_process_first(desc="preparing the data"):  # The others then find it in the cache.
        return prepare(
            settings.dataset,
            settings.data,
            noun_chunks=bool(getattr(config, "phrase_size", 0)),
            corpus=settings.corpus,
            run_format=settings.run_format,
            base=settings.start.earlier_tokenizer,
            tokenizer=partial(open_tokenizer, settings) if settings.start.open_words else None,
            resumed_tokens=resumed_tokens(settings.training),
        )


def _scored_split(prepared: PreparedCorpus) -> str:
    return "test" if "test" in prepared.splits else "validation"


def _review(settings: Settings, prepared: PreparedCorpus, logits: np.ndarray, metric: str, folds: list[Fold]) -> Review:
    def rows(split: str) -> LabelledTexts:
        stored = prepared.splits[split].with_format("arrow")
        places = stored["place"][:].to_pylist() if "place" in stored.column_names else ()
        return LabelledTexts(stored["texts"][:].to_pylist(), prepared.labels(split), places)

    split, with_baselines = _scored_split(prepared), not settings.model.skip_baselines
    train = rows("train")
    if split in prepared.splits:
        scored = rows(split)
        origin = scored.origin(train, "test" if split == "test" else "dev")
    else:
        scored, origin = train.take(np.concatenate([fold.unseen for fold in folds])), "the data, by cross-validation"
    return review(
        prepared.task,
        scored,
        logits,
        split=origin,
        metric=metric,
        train=train if with_baselines else None,
        dev=rows("validation") if "validation" in prepared.splits else None,
        folds=folds,
        scores_folds=split not in prepared.splits,
        baselines=with_baselines,
        tune_threshold=settings.model.tune_threshold,
        find_mislabelled=settings.dataset == "custom"
        and len(train.labels) >= _ROWS_TO_DOUBT_A_LABEL * len(prepared.task.labels),
    )


def _measure_on_raw_text(prepared: PreparedCorpus, model: Any) -> dict[str, Any]:
    """Where raw text meets another parser than the data did."""
    split, tokenizer = _scored_split(prepared), prepared.tokenizer
    if (
        not (tokenizer.tree or tokenizer.noun_chunks)
        or prepared.facts["trees"] == tokenizer.parser
        or split not in prepared.splits
    ):
        return {}
    items = (Example("", tuple(texts)) for texts in prepared.splits[split]["texts"])
    try:
        logits = np.array([found.answer for found in logits_of(TorchModel(model.eval(), tokenizer, True), items)])
        return {"raw_text": judge(prepared.task).measure(logits, prepared.labels(split))}
    except (ImportError, OSError, ValueError) as error:  # The parser need not be on the machine that trains.
        logger.warning(f"Accuracy on raw text was not measured: {error}")
        return {}
