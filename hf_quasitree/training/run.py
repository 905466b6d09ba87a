"""A whole run: prepare, train, choose on dev, test, and leave a finished checkpoint."""

from __future__ import annotations

import json
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit
from transformers import set_seed

from ..data.prepared import Prepared
from ..evaluation.baselines import score_baselines
from ..evaluation.imbalance import best_margin, class_weights, deciding_metric, move_threshold
from ..evaluation.metrics import score_logits
from ..hub.cards import make_card
from ..hub.publishing import publish
from ..inference.predictor import Item, Predictor
from ..models.parser_builtin import PARSER_FILE
from ..models.processing_quasitree import QuasiTreeProcessor
from .building import build_model, fit_config, load_vectors, make_config
from .fine_tuning import load_base
from .optimizers import parse_ladder
from .plan import Plan
from .preparation import prepare
from .report import announce, describe_run, summarize
from .resuming import RESULTS, check_folder, clear_steps
from .streaming import Stream
from .trainer import QuasiTreeTrainer

logger = logging.getLogger(__name__)


def run(plan: Plan, build: Callable[[Any, Any], Any] = build_model) -> dict[str, Any]:
    """Returns what `all_results.json` holds. `build` makes the model from its config and the tokenizer."""
    folder, settings = Path(plan.training.output_dir), plan.training
    check_folder(folder, overwrite=plan.model.overwrite_output_dir, resume=settings.resume_from_checkpoint)
    config = make_config(plan)  # Which checks it, before any long work.
    if plan.corpus:
        logger.info(announce(plan))
    with settings.main_process_first(desc="preparing the data"):  # The others then find it in the cache.
        prepared = prepare(
            plan.dataset,
            plan.data,
            noun_chunks=bool(getattr(config, "phrase_size", 0)),
            corpus=plan.corpus,
            base=plan.base.tokenizer if plan.base else None,
        )
    if plan.data.prepare_only:
        if settings.should_save:
            prepared.save(folder)
            logger.info(f"Prepared. Train with the same flags and --data {folder}.")
        return {}

    trainer = make_trainer(plan, prepared, build)
    if settings.should_save and not settings.resume_from_checkpoint:
        clear_steps(folder)
    results = dict(trainer.train(resume_from_checkpoint=settings.resume_from_checkpoint).metrics)
    results.update(_evaluate(plan, prepared, trainer), **describe_run(plan, prepared, trainer))
    if settings.should_save:
        for stale in (RESULTS, PARSER_FILE):
            (folder / stale).unlink(missing_ok=True)
        trainer.model.save_pretrained(folder)
        QuasiTreeProcessor(prepared.tokenizer).save_pretrained(folder)
        results.update(_compare(plan, prepared, trainer.model, results["deciding_metric"]))
        make_card(results).save(folder / "README.md")
        (folder / RESULTS).write_text(json.dumps(results, indent=2, sort_keys=True) + "\n", encoding="utf-8")
        print(f"{summarize(results)}\nThe checkpoint is in {folder}.")
        if settings.push_to_hub and trainer.is_world_process_zero():
            commit = publish(folder, trainer.hub_model_id, token=settings.hub_token, revision=settings.hub_revision)
            print(f"Published to {commit.repo_url}")
    return results


def make_trainer(plan: Plan, prepared: Prepared, build: Callable[[Any, Any], Any] = build_model) -> QuasiTreeTrainer:
    names, train = prepared.facts["label_names"], prepared.splits["train"]
    if (plan.model.tune_threshold and len(names) != 2) or (plan.model.class_weights and not names):
        raise ValueError("--class_weights needs classes, and --tune_threshold exactly two. Leave the flag out.")
    set_seed(plan.training.seed)
    model = build(fit_config(plan, prepared), prepared.tokenizer)
    if plan.base:
        load_base(model, prepared.tokenizer, plan.base)
    else:
        load_vectors(model, prepared)
    return QuasiTreeTrainer(
        model=model,
        args=plan.training,
        train_dataset=Stream(train, plan.training.seed) if plan.data.streaming else train,
        eval_dataset=prepared.splits["validation"],
        processing_class=prepared.tokenizer,
        compute_metrics=lambda output: score_logits(output.predictions, output.label_ids, names),
        embedding_learning_rate=plan.model.embedding_learning_rate,
        optimizer_ladder=parse_ladder(plan.model.optimizer_ladder),
        ladder_patience=plan.model.ladder_patience,
        average_decay=plan.model.average_decay,
        class_weights=class_weights(prepared.labels("train"), len(names)) if plan.model.class_weights else None,
    )


def _evaluate(plan: Plan, prepared: Prepared, trainer: QuasiTreeTrainer) -> dict[str, Any]:
    """On all processes. Any threshold is chosen and built in first."""
    metric = deciding_metric(prepared.labels("train"), len(prepared.facts["label_names"]))
    results: dict[str, Any] = {"deciding_metric": metric}
    if plan.model.tune_threshold:
        dev = trainer.predict(prepared.splits["validation"])
        move_threshold(trainer.model, margin := best_margin(dev.predictions, dev.label_ids, metric))
        results["threshold"] = float(expit(margin))
    for split, prefix in (("validation", "eval"), ("test", "test")):
        if split in prepared.splits:
            output = trainer.predict(prepared.splits[split], metric_key_prefix=prefix)
            results.update(output.metrics, **{f"{prefix}_samples": len(output.label_ids)})
    return results


def _compare(plan: Plan, prepared: Prepared, model: Any, metric: str) -> dict[str, Any]:
    """The baselines and, where raw text meets another parser than the data did, the model on raw text."""
    split, facts, tokenizer = "test" if "test" in prepared.splits else "validation", prepared.facts, prepared.tokenizer
    results = {}
    if not plan.model.skip_baselines:
        results["baselines"] = score_baselines(prepared, split, metric, tune_threshold=plan.model.tune_threshold)
    if (tokenizer.tree or tokenizer.noun_chunks) and facts["trees"] != tokenizer.parser:
        items = (Item("", tuple(texts)) for texts in prepared.splits[split]["texts"])
        try:
            logits = np.array([found.logits for found in Predictor(model.eval(), tokenizer, True).predict(items)])
            results["raw_text"] = score_logits(logits, prepared.labels(split), facts["label_names"])
        except (ImportError, OSError, ValueError) as error:  # The parser need not be on the machine that trains.
            logger.warning(f"Accuracy on raw text was not measured: {error}")
    return results
